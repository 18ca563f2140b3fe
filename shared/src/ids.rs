//! Identifiers, each with a type of its own so that one cannot be passed for another.

use serde::{Deserialize, Serialize};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = std::num::ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

number!(
    /// One run of a flow.
    RunId(i64)
);
number!(
    /// A job or embedded flow, by its position in a flow's plan.
    NodeId(u32)
);
number!(
    /// A worker. It keeps its id for as long as its folder exists.
    WorkerId(i32)
);
number!(
    /// The binding of one attempt to one worker. Tickets only ever rise, across leaders too.
    Ticket(i64)
);

number!(
    /// A schedule of a flow.
    ScheduleId(i32)
);
number!(
    /// A series of runs over past dates.
    BackfillId(i32)
);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One attempt of one job of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    pub run: RunId,
    pub node: NodeId,
    /// From 0.
    pub attempt: u32,
}
