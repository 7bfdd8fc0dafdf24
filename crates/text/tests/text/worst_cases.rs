//! Inputs so large that a quadratic step would keep these tests from ending in any useful time.
//! The benchmarks measure how time grows.

use fastrand::Rng;
use onepen_protocol::Ranges;
use onepen_text::{Budget, Diff, Miss, excerpt, locate_edit, matches, merge, name_lines};

use crate::{
    diffs::checked_removals,
    random::{applied, edited, patched, string_of},
};

const REPLY: Budget = Budget { bytes: 12_000, lines: 300 };

#[test]
fn a_periodic_needle_is_counted_in_one_pass() {
    let text = "ab".repeat(500_000);
    assert_eq!(matches(&text, &"ab".repeat(250_000)).count(), 250_001);
    let miss = locate_edit(&text, &("ab".repeat(250_000) + "c"), "", false, usize::MAX);
    assert!(matches!(miss, Err(Miss::Absent { nearest: Some(_), .. })));
}

#[test]
fn every_match_in_one_huge_line_is_replaced_mapped_and_shown() {
    let line = format!("{}\r\n", format!("{:x<40}", "key").repeat(200_000));
    let sites = locate_edit(&line, "key", "\n", true, usize::MAX).unwrap();
    let ranges: Ranges = sites.iter().map(|site| site.matched.clone()).collect();
    let before = format!("gone\n{line}");
    let diff = Diff::new(&before, &line);
    assert!(ranges.iter().all(|range| diff.to_old(&range) == Some(range.start + 5..range.end + 5)));
    assert_eq!(name_lines(&line, &ranges), "line 1");
    assert!(!excerpt(&line, &ranges, 2, &mut { REPLY }).whole);
    assert!(applied(&line, sites) == line.replace("key", "\r\n"));
}

#[test]
fn edits_among_identical_lines_stay_where_they_were_made() {
    let with = |marks: &[(usize, &'static str)]| {
        let mut lines = vec!["}\n"; 100_000];
        for &(first, mark) in marks {
            lines[first..].iter_mut().step_by(30).for_each(|line| *line = mark);
        }
        lines.concat()
    };
    let (mine, theirs) = ((5, "mine\n"), (6, "theirs\n"));
    assert!(merge(&with(&[]), &with(&[mine]), &with(&[theirs])) == Ok(with(&[mine, theirs])));
}

#[test]
fn two_total_rewrites_conflict() {
    let mut rng = Rng::with_seed(1);
    let [base, mine, theirs] =
        [(); 3].map(|()| string_of(&mut rng, &["a\n", "b\n", "c\n"], 20_000..20_001));
    assert!(merge(&base, &mine, &theirs).is_err());
}

#[test]
fn scattered_edits_in_a_file_without_one_unique_line_get_a_short_diff() {
    let mut rng = Rng::with_seed(2);
    let old = include_str!("../../src/merge.rs").repeat(200);
    let new = edited(&mut rng, &old, &["new\n", "}\n"], 1_200..1_201);
    assert!(checked_removals(&old, &new) <= 2 * 1_200);
    assert!(!Diff::new(&old, &new).render(3, old.len() / 2, &mut { REPLY }).whole);
}

#[test]
fn a_patch_of_many_hunks_or_of_one_periodic_hunk_is_placed_in_one_pass() {
    let text: String = (0..30_000).map(|n| format!("}}\n{n}\n")).collect();
    let hunks: String = (0..30_000).map(|n| format!("@@\n }}\n-{n}\n")).collect();
    assert!(patched(&text, &format!("--- f\n+++ f\n{hunks}")) == Ok("}\n".repeat(30_000)));
    let miss =
        patched(&"}\n".repeat(100_000), &format!("--- f\n+++ f\n@@\n{}", "-}\n".repeat(50_000)));
    assert!(matches!(miss, Err(Miss::Ambiguous { count: 50_001, .. })));
}
