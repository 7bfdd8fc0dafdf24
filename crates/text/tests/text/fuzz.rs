//! Mutates patches, then parses and applies them. `ONEPEN_FUZZ_ROUNDS` sets how many.

use fastrand::Rng;
use onepen_protocol::{
    Code,
    change::{Hunk, HunkLine},
};
use onepen_text::{FilePatch, Miss, locate_hunks, parse_patch};

use crate::{
    patches::{ENVELOPE, GIT},
    random::{applied, for_seeds, fuzz_rounds, pick, string_of},
};

const SEEDS: &[&str] = &[
    ENVELOPE,
    GIT,
    "*** Begin Patch\n*** Update File: f\n@@ a\n-b\n+c\n@@\n a\n+é\n@@\n-a\n \n*** End Patch\n",
    "--- a/f\n+++ b/f\n@@ -1,0 +2 @@\n+é\n@@ -2,2 +3 @@\n a\n-b\n\\ No newline\n+c\n\\ No newline\n",
];

/// Separated by bars.
const TOKENS: &str = "\n|\r\n|\r| |\t|+|-|@@|\\|\"|é|\u{feff}|\0|a/|b/|0|,|18446744073709551615|\
    /dev/null|\\303|--- |+++ |*** |*** End of File\n|-a\n|-b\n|+\n|@@\n|@@ b\n|\\ No newline\n";

fn mutate(rng: &mut Rng, patch: &str) -> String {
    if rng.bool() {
        let start = patch.floor_char_boundary(rng.usize(..=patch.len()));
        let end = patch.floor_char_boundary(start + rng.usize(..4));
        let tokens = string_of(rng, &TOKENS.split('|').collect::<Vec<_>>(), 0..3);
        return [&patch[..start], &tokens, &patch[end..]].concat();
    }
    let mut lines: Vec<_> = patch.split_inclusive('\n').collect();
    let donor: Vec<_> = pick(rng, SEEDS).split_inclusive('\n').collect();
    let start = rng.usize(..=lines.len());
    let end = lines.len().min(start + rng.usize(..3));
    lines
        .splice(start..end, donor[rng.usize(..donor.len())..].iter().copied().take(rng.usize(..3)));
    lines.concat()
}

/// Applies `hunks` to a file that is likely to hold their old lines.
fn apply_somewhere(rng: &mut Rng, hunks: &[Hunk]) {
    let (mut text, mut growth) = (String::new(), 0);
    for hunk in hunks {
        text.extend(hunk.after.iter().map(|anchor| format!("{anchor}\n")));
        for line in &hunk.lines {
            match line {
                HunkLine::Keep(line) => text.extend([line, "\n"]),
                HunkLine::Remove(line) => {
                    text.extend([line, "\n"]);
                    growth -= visible(line);
                }
                HunkLine::Add(line) => growth += visible(line),
            }
        }
    }
    if rng.bool() {
        text = string_of(rng, &["a\n", "b\r\n", "\n", "é"], 0..6);
    }
    if rng.bool() {
        text.pop();
    }
    match locate_hunks(&text, hunks, rng.bool()) {
        Ok(sites) => {
            assert_eq!(sites.len(), hunks.len());
            assert_eq!(visible(&applied(&text, sites)), visible(&text) + growth);
        }
        Err(Miss::Absent { nearest, .. }) => {
            assert!(text.get(nearest.unwrap_or_default()).is_some())
        }
        Err(Miss::Ambiguous { count, first, .. }) => assert!(count > 1 && first.len() > 1),
        Err(Miss::TooLarge) => panic!("a patch has no size limit of its own"),
    }
}

fn visible(text: &str) -> isize {
    text.bytes().filter(|byte| !b"\r\n".contains(byte)).count().cast_signed()
}

#[test]
fn a_mutated_patch_is_refused_in_one_line_or_applies_soundly() {
    for_seeds(fuzz_rounds(), |rng| {
        let mut patch = pick(rng, SEEDS).to_owned();
        for _ in 0..rng.usize(1..5) {
            patch = mutate(rng, &patch);
        }
        match parse_patch(&patch) {
            Ok(files) => {
                for file in files {
                    let (FilePatch::Add { path, .. }
                    | FilePatch::Update { path, .. }
                    | FilePatch::Delete { path, .. }) = &file;
                    assert!(!path.is_empty());
                    if let FilePatch::Update { hunks, .. } = &file {
                        apply_somewhere(rng, hunks);
                    }
                }
            }
            Err(refusal) => {
                assert_eq!(refusal.code, Code::InvalidArgument);
                assert!(refusal.message.len() < 600 && !refusal.message.contains(char::is_control));
            }
        }
    });
}
