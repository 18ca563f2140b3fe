//! Why a job failed, in one line, and whether two failures have the same cause.

const LONGEST: usize = 300;
/// The end of a stack trace is within this many lines of its message.
const LINES_SEARCHED: usize = 40;
const ALARMS: [&str; 12] = [
    "error",
    "exception",
    "fatal",
    "fail",
    "denied",
    "refused",
    "not found",
    "no such",
    "no space",
    "timed out",
    "cannot",
    "could not",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    pub text: String,
    /// Equal for failures that differ only in numbers, such as times, ports and ids.
    pub signature: String,
}

impl Cause {
    /// For what Weir itself saw, such as a lost worker.
    pub fn stated(text: &str) -> Self {
        let text = &text[..text.floor_char_boundary(LONGEST)];
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let words = words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        Self { text: text.into(), signature: words.collect::<Vec<_>>().join(" ") }
    }

    /// For a command that exited with an error. If its log names none, it shares a cause only with the same `job`.
    pub fn logged(job: &str, reason: &str, log_tail: &[u8]) -> Self {
        let log = String::from_utf8_lossy(log_tail);
        let is_frame = |line: &str| line.starts_with([' ', '\t']) && line.trim_start().starts_with("at ");
        let lines = log.split(['\n', '\r']).rev().filter(|line| !line.starts_with("weir: ") && !is_frame(line));
        let alarm = lines.take(LINES_SEARCHED).map(without_colours).find(|line| {
            let line = line.to_lowercase();
            ALARMS.iter().any(|alarm| line.contains(alarm))
        });
        match alarm {
            Some(line) => Self::stated(line.trim()),
            None => Self { text: reason.into(), signature: format!("{job}\n{reason}") },
        }
    }
}

fn without_colours(line: &str) -> String {
    let mut pieces = line.split('\x1b');
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, text)| text));
    std::iter::once(first).chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXITED: &str = "the command exited with code 1";

    fn logged(job: &str, log: &str) -> Cause {
        Cause::logged(job, EXITED, format!("{log}\nweir: {EXITED}\n").as_bytes())
    }

    #[test]
    fn the_cause_is_the_last_line_that_tells_of_an_error() {
        let trace =
            "error: retrying\n\x1b[1;31mjava.io.IOException: disk\x1b[0m\n\tat a.ErrorHandler.run(A.java:1)\nbye";
        assert_eq!(logged("a", trace).text, "java.io.IOException: disk");
    }

    #[test]
    fn failures_that_differ_only_in_numbers_share_a_cause() {
        let refused = |job, time, id| logged(job, &format!("{time} ERROR request {id}: connection refused")).signature;
        assert_eq!(refused("a", "02:00:01", "9f3a"), refused("b", "03:10:44", "c01d"));
        assert_ne!(refused("a", "02:00:01", "9f3a"), logged("a", "02:00:01 ERROR out of memory").signature);
    }

    #[test]
    fn jobs_that_fail_without_a_word_are_not_taken_for_one_cause() {
        assert_eq!(logged("a", "loading").text, EXITED);
        assert_eq!(logged("a", "loading"), logged("a", "saving"));
        assert_ne!(logged("a", "loading").signature, logged("b", "loading").signature);
    }
}
