//! Notices a whole-file write that is not the whole file: models like to abridge what they keep.

use crate::{Diff, lines::lines};

/// A comment that replaces fewer lines than this may well be meant.
const ABRIDGED_LINES_MIN: usize = 3;
/// A write that leaves a third of a file, and loses this many lines, is worth a word.
const LOST_LINES_MIN: usize = 10;
/// A longer comment is about the code, not in its place.
const PLACEHOLDER_WORDS_MAX: usize = 12;

const COMMENT_MARKS: &[&str] = &["#", "//", "/*", "{/*", "<!--", "--", ";", "%", "[", "(", "<"];
/// What a placeholder starts with, and what it then says of that.
const SUBJECTS: &[&str] = &[
    "rest",
    "remainder",
    "remaining",
    "existing",
    "previous",
    "original",
    "other",
    "others",
    "everything",
    "keep",
    "unchanged",
    "same",
    "truncated",
    "omitted",
];
const PREDICATES: &[&str] = &[
    "unchanged",
    "same",
    "omitted",
    "elided",
    "truncated",
    "untouched",
    "before",
    "brevity",
    "here",
    "continues",
];
const WHOLES: &[&str] = &["file", "code", "content", "contents", "implementation", "document"];

/// A new line that only says that others are left out, and how many lines would go in its place.
pub fn placeholder<'a>(old: &str, new: &'a str) -> Option<(&'a str, usize)> {
    if count_filled(old) < ABRIDGED_LINES_MIN || !lines(new).any(is_placeholder) {
        return None;
    }
    Diff::new(old, new).hunks().iter().find_map(|hunk| {
        let (gone, added) = (&old[hunk.old.clone()], &new[hunk.new.clone()]);
        let line = lines(added).find(|line| is_placeholder(line))?.trim();
        // Blank lines and brackets that happen to match can cut what is lost into several hunks.
        let lost = |old, new| (count_filled(old) + 1).saturating_sub(count_filled(new));
        let lost = lost(gone, added).max(lost(old, new));
        (lost >= ABRIDGED_LINES_MIN && !lines(old).any(|had| had.trim() == line))
            .then_some((line, lost))
    })
}

/// A clause on what looks wrong with `new` as all of a file that was `old`.
pub fn doubt(old: &str, new: &str) -> Option<String> {
    let (before, after) = (lines(old).count(), lines(new).count());
    if after * 3 <= before && before - after >= LOST_LINES_MIN {
        return Some(format!("went from {before} lines to {after}"));
    }
    if before >= after + LOST_LINES_MIN
        && let Some(lost) = replaced_by_a_comment(old, new)
    {
        return Some(format!("now has only a comment where it had {lost} lines"));
    }
    let is_numbered = |text: &str| {
        let number = |line: &str| line.trim_start().split_once('\t')?.0.parse::<usize>().ok();
        lines(text).zip(1..).all(|(line, wanted)| number(line) == Some(wanted))
    };
    if after > 1 && is_numbered(new) && !is_numbered(old) {
        return Some("now starts each line with its number, as `read` shows it".into());
    }
    let wrappings = ["```", "*** Begin Patch", "diff --git ", "--- a/", "@@ -"];
    let wrapping =
        wrappings.iter().find(|start| new.starts_with(**start) && !old.contains(**start));
    match wrapping {
        Some(start) if before > 0 => Some(format!("now starts with \"{}\"", start.trim_end())),
        _ => None,
    }
}

fn replaced_by_a_comment(old: &str, new: &str) -> Option<usize> {
    let is_comment =
        |text: &str| ["# ", "//", "/*", "<!--", "-- "].iter().any(|it| text.starts_with(it));
    Diff::new(old, new).hunks().iter().find_map(|hunk| {
        let (lost, added) = (count_filled(&old[hunk.old.clone()]), &new[hunk.new.clone()]);
        (lost >= LOST_LINES_MIN && count_filled(added) == 1 && is_comment(added.trim()))
            .then_some(lost)
    })
}

fn count_filled(text: &str) -> usize {
    lines(text).filter(|line| !line.trim().is_empty()).count()
}

fn is_placeholder(line: &str) -> bool {
    let line = line.trim();
    let comment = COMMENT_MARKS.iter().find_map(|mark| line.strip_prefix(mark));
    let said = comment.unwrap_or(line).trim_start_matches([' ', '/', '*', '#']);
    let after_dots = said.strip_prefix("...").or(said.strip_prefix('…'));
    if comment.is_none() && after_dots.is_none() {
        return false;
    }
    // Dots that touch a name spread it, and after a bracket or alone they may be code.
    let is_in_code =
        comment.is_none() || line.starts_with(['[', '(', '<']) && !line.starts_with("<!");
    if after_dots.is_some_and(|rest| is_in_code && !rest.starts_with(' ')) {
        return false;
    }
    let said = said.to_lowercase();
    let words = said.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| !["", "the", "all", "your", "of"].contains(word));
    let words: Vec<_> = words.take(PLACEHOLDER_WORDS_MAX + 1).collect();
    let has = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let is_about_the_rest = match words[..] {
        ["rest" | "remainder" | "existing" | "remaining", whole] => WHOLES.contains(&whole),
        [first, ..] if SUBJECTS.contains(&first) || WHOLES.contains(&first) => has(PREDICATES),
        _ => false,
    };
    words.len() <= PLACEHOLDER_WORDS_MAX
        && (is_about_the_rest || after_dots.is_some() && (!is_in_code || has(SUBJECTS)))
}
