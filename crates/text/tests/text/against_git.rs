//! Compares with the real git, on this repository's own source with seeded edits.
#![allow(clippy::disallowed_methods, reason = "git needs real files")]

use std::{
    cell::Cell,
    fs,
    path::Path,
    process::{Command, Output},
};

use fastrand::Rng;
use onepen_text::merge;

use crate::random::{for_seeds, fuzz_rounds, patched, pick};

const SOURCES: &[&str] = &[
    include_str!("../../src/hunks.rs"),
    include_str!("../../src/merge.rs"),
    include_str!("../../src/patch/unified.rs"),
    include_str!("../../src/diff/align.rs"),
];

fn git(folder: &Path, files: &[(&str, &str)], args: &str) -> Output {
    for (name, text) in files {
        fs::write(folder.join(name), text).unwrap();
    }
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", "none");
    git.current_dir(folder).args(args.split(' ')).output().unwrap()
}

/// Changes, removes and inserts lines. The inserted ones are real code from another file.
fn edit(rng: &mut Rng, text: &str, who: &str) -> String {
    let mut lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
    let donor: Vec<_> = include_str!("../../src/window.rs").split_inclusive('\n').collect();
    for _ in 0..rng.usize(1..6) {
        let at = rng.usize(..lines.len());
        let from = rng.usize(..donor.len() - 8);
        let pasted = donor[from..from + rng.usize(1..8)].iter().map(|&line| line.to_owned());
        let removed = at..lines.len().min(at + rng.usize(1..5));
        match rng.usize(..4) {
            0 => lines[at] = format!("{} // {who}\n", lines[at].trim_end()),
            1 => drop(lines.drain(removed)),
            2 => drop(lines.splice(at..at, pasted)),
            _ => drop(lines.splice(removed, pasted)),
        }
    }
    lines.concat()
}

#[test]
fn where_git_merges_cleanly_the_bytes_are_the_same_or_rarely_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (clean, refused, beyond) = (Cell::new(0), Cell::new(0), Cell::new(0));
    let rounds = fuzz_rounds().div_ceil(40);
    for_seeds(rounds, |rng| {
        let base = pick(rng, SOURCES);
        let shared = if rng.u8(..4) == 0 { edit(rng, base, "both") } else { base.to_owned() };
        let ending = if rng.u8(..4) == 0 { "\r\n" } else { "\n" };
        let [base, mine, theirs] = [base, &edit(rng, &shared, "me"), &edit(rng, &shared, "them")]
            .map(|text| text.replace('\n', ending));
        let files = [("base", &*base), ("mine", &mine), ("theirs", &theirs)];
        let by_git = git(folder.path(), &files, "merge-file -p mine base theirs");
        let count = |counter: &Cell<u64>| counter.update(|count| count + 1);
        match (by_git.status.success(), merge(&base, &mine, &theirs)) {
            (true, Ok(ours)) => {
                assert_eq!(ours, String::from_utf8(by_git.stdout).unwrap());
                count(&clean);
            }
            (true, Err(_)) => count(&refused),
            (false, Ok(_)) => count(&beyond),
            (false, Err(_)) => {}
        }
    });
    let [clean, refused, beyond] = [clean, refused, beyond].map(Cell::into_inner);
    println!("of {rounds}: {clean} as git, {refused} refused by us alone, {beyond} by git alone");
    assert!(clean > rounds / 2 && refused * 50 <= clean);
}

#[test]
fn a_diff_from_git_applies() {
    let folder = tempfile::tempdir().unwrap();
    for_seeds(60, |rng| {
        let base = pick(rng, SOURCES);
        let ending = if rng.bool() { "\r\n" } else { "\n" };
        let [old, new] = [base, &edit(rng, base, "me")].map(|text| {
            let text = if rng.bool() { text } else { text.trim_end() };
            text.replace('\n', ending)
        });
        let args = format!("diff --no-index -U{} old new", rng.usize(..4));
        let diff = git(folder.path(), &[("old", &old), ("new", &new)], &args).stdout;
        assert!(old == new || patched(&old, str::from_utf8(&diff).unwrap()) == Ok(new));
    });
}

#[test]
fn a_diff_from_git_that_converts_line_endings_converts_them() {
    let folder = tempfile::tempdir().unwrap();
    for_seeds(20, |rng| {
        let old = pick(rng, SOURCES).replace('\r', "");
        let mut texts = [edit(rng, &old, "me").replace('\r', "").replace('\n', "\r\n"), old];
        rng.shuffle(&mut texts);
        let [old, new] = texts;
        let files = [("old", &*old), ("new", &new)];
        let diff = git(folder.path(), &files, "diff --no-index old new").stdout;
        assert!(patched(&old, str::from_utf8(&diff).unwrap()) == Ok(new));
    });
}
