//! Small pieces of a reply's wording, and the room that a reply has.

use std::{
    fmt::Display,
    time::{Duration, UNIX_EPOCH},
};

use onepen_protocol::{WallMs, claim::ClaimInfo, limits, printable};

/// A list names this many, and counts the rest.
const LISTED: usize = 8;
const CUT: &str = " [cut]";

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a, b, c", or the first few "and 12 more".
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// How long ago a time was, such as "3 hours ago".
pub fn ago(at: WallMs) -> String {
    let then = UNIX_EPOCH + Duration::from_millis(at.try_into().unwrap_or(0));
    let minutes = then.elapsed().unwrap_or_default().as_secs() as usize / 60;
    match minutes {
        0 => "just now".into(),
        1..120 => format!("{} ago", count(minutes, "minute")),
        120..2_880 => format!("{} ago", count(minutes / 60, "hour")),
        _ => format!("{} ago", count(minutes / 1_440, "day")),
    }
}

/// Lines with no control character but tabs, and without the last break.
pub(crate) fn printable_lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// A peer's words inside one of onepen's sentences.
pub(crate) fn quoted(text: &str) -> String {
    let budget = ReplyBudget { bytes: limits::SUMMARY_BYTES + CUT.len(), lines: 1 };
    format!("\"{}\"", budget.clip(printable(text).replace('"', "\\\"")))
}

/// A claim's time left and its reason, in parentheses.
pub(crate) fn terms(claim: &ClaimInfo) -> String {
    let reason = claim.reason.as_deref().map(|reason| format!("{}, ", quoted(reason)));
    format!("({}{} s left)", reason.unwrap_or_default(), claim.expires_in_seconds)
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReplyBudget {
    pub bytes: usize,
    pub lines: usize,
}

impl ReplyBudget {
    /// A whole reply, less the line that says that mail did not fit.
    pub const REPLY: Self =
        Self { bytes: limits::REPLY_BYTES - 200, lines: limits::REPLY_LINES - 3 };

    /// Spends what `text` and a line break take, if they fit.
    pub fn spend(&mut self, text: &str) -> bool {
        let bytes = self.bytes.checked_sub(text.len() + 1);
        let lines = self.lines.checked_sub(memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1);
        let Some((bytes, lines)) = bytes.zip(lines) else { return false };
        *self = Self { bytes, lines };
        true
    }

    /// Cuts text that no receipt covers down to this room.
    pub fn clip(self, mut text: String) -> String {
        let too_many = text.match_indices('\n').nth(self.lines.saturating_sub(1));
        let end = too_many.map_or(text.len(), |(at, _)| at);
        if end < text.len() || text.len() > self.bytes {
            text.truncate(text.floor_char_boundary(end.min(self.bytes.saturating_sub(CUT.len()))));
            text.push_str(CUT);
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipped_text_fits_and_says_that_it_was_cut() {
        let budget = ReplyBudget { bytes: 11, lines: 2 };
        assert_eq!(budget.clip("a\nb".into()), "a\nb");
        assert_eq!(budget.clip("a\nb\nc".into()), "a\nb [cut]");
        assert_eq!(budget.clip("é".repeat(6)), "éé [cut]");
    }

    #[test]
    fn a_long_list_counts_what_it_leaves_out() {
        assert_eq!(list(1..=3), "1, 2, 3");
        assert_eq!(list(1..=10), "1, 2, 3, 4, 5, 6, 7, 8 and 2 more");
    }
}
