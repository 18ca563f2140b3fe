//! The condition under which a node runs.

use serde::{Deserialize, Serialize};

/// What a node asks of its parents, once all of them have finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Macro {
    #[default]
    AllSuccess,
    AllDone,
    AllFailed,
    OneSuccess,
    OneFailed,
}

impl Macro {
    pub fn is_met(self, succeeded: usize, failed: usize) -> bool {
        match self {
            Self::AllSuccess => failed == 0,
            Self::AllDone => true,
            Self::AllFailed => succeeded == 0,
            Self::OneSuccess => succeeded > 0,
            Self::OneFailed => failed > 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    pub text: String,
    pub status_macro: Macro,
}
