//! Seeded histories of text whose lines repeat, so that diffs are ambiguous. Git is the judge.

use std::{collections::BTreeMap, fs, process::Command};

use fastrand::Rng;

use crate::{File, text};

const SESSIONS: [&str; 3] = ["ann", "bob", "cy"];

/// Replaces, adds or removes a few lines, many of which repeat.
fn edited(random: &mut Rng, text: &str) -> String {
    const COMMON: [&str; 6] =
        ["}\n", "\n", "return x;\n", "if a {\n", "let x = 1;\n", "let y = x;\n"];
    let mut lines: Vec<_> = text.split_inclusive('\n').map(String::from).collect();
    let start = random.usize(..=lines.len());
    let end = lines.len().min(start + random.usize(..3));
    let new = (0..random.usize(..4)).map(|_| match random.u8(..3) {
        0 => format!("call_{}(x);\n", random.u32(..)),
        _ => COMMON[random.usize(..COMMON.len())].into(),
    });
    lines.splice(start..end, new.collect::<Vec<_>>());
    lines.concat()
}

/// The sessions work one after the other. Returns the file, and each version from `HEAD`'s on.
fn chain(seed: u64) -> (Rng, File, Vec<String>) {
    let mut random = Rng::with_seed(seed);
    let mut versions = vec![(0..60).fold(String::new(), |text, _| edited(&mut random, &text))];
    let mut file = File::new(&versions[0]);
    for session in SESSIONS {
        let mut version = versions[versions.len() - 1].clone();
        for _ in 0..random.usize(1..3) {
            version = edited(&mut random, &version);
            file = file.tool(session, &version);
        }
        versions.push(version);
    }
    (random, file, versions)
}

/// `ours` with what changed from `base` to `theirs`, if git can do that.
fn merged_by_git(sides @ [_ours, _base, _theirs]: [&String; 3]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let names = ["ours", "base", "theirs"];
    names
        .iter()
        .zip(sides)
        .for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let merge = Command::new("git")
        .args(["merge-file", "-p"])
        .args(names)
        .current_dir(&folder)
        .output()
        .unwrap();
    merge.status.success().then(|| String::from_utf8(merge.stdout).unwrap())
}

/// How often each line is in `ours`, once what changed from `base` to `theirs` is applied.
fn counts([ours, base, theirs]: [&String; 3]) -> BTreeMap<&str, isize> {
    let mut counts = BTreeMap::new();
    for (text, sign) in [(ours, 1), (base, -1), (theirs, 1)] {
        text.lines().for_each(|line| *counts.entry(line).or_default() += sign);
    }
    counts.retain(|_, count| *count != 0);
    counts
}

#[test]
fn commits_in_order_give_each_version_byte_for_byte() {
    for seed in 0..2_000 {
        let (_, mut file, versions) = chain(seed);
        for (session, version) in SESSIONS.iter().zip(&versions[1..]) {
            assert_eq!(file.select(session).as_ref(), Ok(version), "seed {seed}: {session}");
            let selection = file.record.select(&crate::by(session));
            file.record.apply(onepen_ownership::Event::Committing(selection.as_ref()));
            file = file.head(version);
            assert_eq!(text(file.record.current()), versions[3], "seed {seed}");
        }
        assert!(file.record.changes().is_empty(), "seed {seed}");
    }
}

#[test]
fn any_other_commit_or_undo_is_gits_result_or_has_each_line_once() {
    let mut by_git = 0;
    for seed in 0..200 {
        let (_, file, versions) = chain(seed);
        let [head, ann, bob, cy] = [0, 1, 2, 3].map(|at| &versions[at]);
        for (result, sides) in [
            (file.select("bob").ok(), [head, ann, bob]),
            (file.select("cy").ok(), [head, bob, cy]),
            (file.undo("ann").ok(), [cy, ann, head]),
            (file.undo("bob").ok(), [cy, bob, ann]),
        ] {
            // Git takes two removals of one line for the same change, and so leaves a line too many.
            let gits = merged_by_git(sides).filter(|gits| counts([gits; 3]) == counts(sides));
            by_git += usize::from(gits.is_some());
            match (gits, result) {
                (Some(gits), result) => assert_eq!(result, Some(gits), "seed {seed}: {sides:?}"),
                (None, Some(result)) => {
                    assert_eq!(counts([&result; 3]), counts(sides), "seed {seed}")
                }
                (None, None) => {}
            }
        }
    }
    assert!(by_git > 500, "git merged only {by_git}");
}

#[test]
fn a_checkout_over_any_edits_is_undone_to_the_byte() {
    for seed in 0..2_000 {
        let (mut random, _, versions) = chain(seed);
        let mut file = File::new(&versions[0]);
        for _ in 0..random.usize(1..6) {
            let next = edited(&mut random, &text(file.record.current()));
            file = file.tool(["ann", "cy"][random.usize(..2)], next);
        }
        let restored = file.judge(&versions[0]).1.unwrap_or(versions[0].clone().into());
        assert_eq!(
            String::from_utf8(restored).unwrap(),
            text(file.record.current()),
            "seed {seed}"
        );
    }
}

#[test]
fn a_reflow_of_any_edits_drops_nothing() {
    for seed in 0..1_000 {
        let (mut random, file, versions) = chain(seed);
        let reflow = |byte: u8| match (byte, random.u8(..4)) {
            (b' ', 0) => b'\n',
            (b'\n', 0) => b' ',
            _ => byte,
        };
        let after: Vec<_> = versions[3].bytes().map(reflow).collect();
        assert_eq!(file.judge(&after).1, None, "seed {seed}");
    }
}

#[test]
fn the_record_of_any_history_gives_head_and_the_file() {
    for seed in 0..2_000 {
        let (mut random, mut file, mut versions) = chain(seed);
        let (mut head, mut tree) = (versions[0].clone(), versions[3].clone());
        for _ in 0..8 {
            let mut next = versions[random.usize(..versions.len())].clone();
            if random.bool() {
                next = edited(&mut random, &next);
            }
            let session = SESSIONS[random.usize(..3)];
            (file, head, tree) = match random.u8(..3) {
                0 => (file.head(&next), next.clone(), tree),
                1 => (file.tool(session, &next), head, next.clone()),
                _ => (file.command(session, &next), head, next.clone()),
            };
            if random.u8(..4) == 0 {
                file.record.prune(1);
            }
            assert_eq!(
                [&text(file.record.committed()), &text(file.record.current())],
                [&head, &tree],
                "seed {seed}"
            );
            versions.push(next);
        }
    }
}
