use std::ops::Range;

use fastrand::Rng;
use onepen_protocol::Ranges;
use onepen_text::{Budget, Diff, same_lines, whole_lines};

use crate::random::{REPEATED, ROOMY, edited, for_seeds, patched, string_of, with_lf};

const LINES: &[&str] = &["a\n", "a\r\n", "b\n", "é\r\n", "\n", "\r\n", "c"];

fn pair(rng: &mut Rng) -> (String, String) {
    let old = string_of(rng, LINES, 0..20);
    let new = edited(rng, &old, LINES, 0..5);
    (old, new)
}

/// How many lines the diff removes, once it is seen to turn `old` into `new`.
pub fn checked_removals(old: &str, new: &str) -> usize {
    let diff = Diff::new(old, new);
    let (mut old_done, mut new_done) = (0, 0);
    for (index, hunk) in diff.hunks().iter().enumerate() {
        assert!(index == 0 || hunk.old.start > old_done);
        assert!(!hunk.old.is_empty() || !hunk.new.is_empty());
        assert!(same_lines(&old[old_done..hunk.old.start], &new[new_done..hunk.new.start]));
        assert_eq!(whole_lines(old, &hunk.old), hunk.old);
        assert_eq!(whole_lines(new, &hunk.new), hunk.new);
        (old_done, new_done) = (hunk.old.end, hunk.new.end);
    }
    assert!(same_lines(&old[old_done..], &new[new_done..]));
    diff.hunks().iter().map(|hunk| old[hunk.old.clone()].lines().count()).sum()
}

fn fewest_removals(old: &str, new: &str) -> usize {
    let (old, new) = (with_lf(old), with_lf(new));
    let mut kept = vec![0; new.lines().count() + 1];
    for line in old.split_inclusive('\n') {
        let above = kept.clone();
        for (y, other) in new.split_inclusive('\n').enumerate() {
            kept[y + 1] = if line == other { above[y] + 1 } else { kept[y].max(above[y + 1]) };
        }
    }
    old.lines().count() - kept[kept.len() - 1]
}

#[test]
fn a_light_change_gets_a_shortest_diff() {
    for_seeds(3_000, |rng| {
        let (old, new) = pair(rng);
        assert_eq!(checked_removals(&old, &new), fewest_removals(&old, &new), "{old:?} {new:?}");
    });
}

#[test]
fn a_heavy_change_gets_a_right_diff_that_is_nearly_shortest() {
    for_seeds(30, |rng| {
        let numbered: Vec<_> = (0..rng.usize(..2) * 900).map(|n| format!("{n}\n")).collect();
        let mut lines: Vec<_> = numbered.iter().map(String::as_str).collect();
        lines.extend(REPEATED.repeat(100));
        let old = string_of(rng, &lines, 300..400);
        let new = edited(rng, &old, &lines, 60..120);
        assert!(checked_removals(&old, &new) <= fewest_removals(&old, &new) * 5 / 4);
    });
}

#[test]
fn knowledge_is_carried_to_unchanged_lines_alone() {
    let diff = Diff::new("one\ntwo\nthree\nfour\n", "zero\none\r\n2\nthree\r\nfour\n");
    assert_eq!(diff.carry(&Ranges::of(1..16)), vec![(6, 10), (12, 21)].into());
    for_seeds(1_000, |rng| {
        let (old, new) = pair(rng);
        let diff = Diff::new(&old, &new);
        let added: Ranges = diff.hunks().iter().map(|hunk| hunk.new.clone()).collect();
        assert_eq!(diff.carry(&Ranges::of(0..old.len())), added.missing(&(0..new.len())));
    });
}

#[test]
fn a_range_maps_back_only_to_equal_lines_and_always_if_no_hunk_touches_it() {
    for_seeds(1_000, |rng| {
        let (old, new) = pair(rng);
        let diff = Diff::new(&old, &new);
        let splits_crlf = |at: usize| new[..at].ends_with('\r');
        let offsets: Vec<_> =
            (0..=new.len()).filter(|&at| new.is_char_boundary(at) && !splits_crlf(at)).collect();
        for _ in 0..20 {
            let [a, b] = [(); 2].map(|()| offsets[rng.usize(..offsets.len())]);
            let range = a.min(b)..a.max(b);
            let lines = whole_lines(&new, &range);
            let touches = |new: &Range<usize>| new.start < lines.end && lines.start < new.end;
            match diff.to_old(&range) {
                Some(was) => {
                    assert!(same_lines(&old[was.clone()], &new[range.clone()]));
                    assert!(
                        lines.is_empty() || same_lines(&old[whole_lines(&old, &was)], &new[lines]),
                        "{old:?} {new:?} {range:?}"
                    );
                }
                None => assert!(
                    diff.hunks().iter().any(|hunk| touches(&hunk.new)),
                    "{old:?} {new:?} {range:?}"
                ),
            }
        }
    });
}

#[test]
fn lines_on_either_side_of_an_inserted_function_are_unchanged() {
    let (old, new) = ("a {\n}\n\nc {\n}\n", "a {\n}\n\nb {\n}\n\nc {\n}\n");
    let diff = Diff::new(old, new);
    for text in ["a {\n}\n\n", "}\n\nc {"] {
        let [was, is] = [old, new].map(|file| file.find(text).map(|at| at..at + text.len()));
        assert_eq!(diff.to_old(&is.unwrap()), was);
    }
    assert_eq!(diff.to_old(&(0..new.len())), None);
}

#[test]
fn half_is_left_counts_lines_that_are_not_blank() {
    assert!(Diff::new("a\n\n\n\nb\n", "a\n").half_is_left());
    assert!(!Diff::new("a\n\n\nb\nc\n", "a\n\n\n").half_is_left());
    assert!(Diff::new("\n", "x\n").half_is_left());
}

#[test]
fn a_diff_shows_as_unified_hunks() {
    let diff = Diff::new("a\nb\nc\nd\ne\nf\ng\nh", "A\nb\nC\nd\ne\nf\ng\nh\n");
    let shown = diff.render(1, 0, &mut { ROOMY });
    let hunks = "@@ -1,4 +1,4 @@\n-a\n+A\n b\n-c\n+C\n d\n\
                 @@ -7,2 +7,2 @@\n g\n-h\n\\ No newline at end of file\n+h";
    assert_eq!((shown.text.as_str(), shown.whole), (hunks, true));
    assert_eq!(shown.shown, vec![(0, 8), (12, 16)].into());
}

#[test]
fn the_nearest_hunk_gets_the_room() {
    let diff = Diff::new("a\n.\nb\n.\nc\n", "A\n.\nB\n.\nC\n");
    let shown = diff.render(0, 4, &mut Budget { bytes: 1_000, lines: 4 });
    assert_eq!((shown.text.as_str(), shown.whole), ("@@ -3 +3 @@\n-b\n+B", false));
}

#[test]
fn a_change_in_a_huge_line_shows_its_place() {
    let [old, new] = [1, 2].map(|value| format!("{0}key={value}{0}\n", "-".repeat(50_000)));
    let shown = Diff::new(&old, &new).render(3, 0, &mut Budget { bytes: 12_000, lines: 300 });
    assert!(shown.text.contains("key=1") && shown.text.contains("key=2"));
    assert_eq!((shown.shown, shown.whole), (Ranges::of(49_804..50_204), false));
}

#[test]
fn a_shown_diff_is_a_patch_that_gives_the_new_text() {
    for_seeds(3_000, |rng| {
        let (old, new) = pair(rng);
        let shown = Diff::new(&old, &new).render(rng.usize(..4), rng.usize(..40), &mut { ROOMY });
        if !same_lines(&old, &new) {
            let result = patched(&old, &format!("--- f\n+++ f\n{}\n", shown.text));
            assert_eq!(
                result.as_deref().map(with_lf),
                Ok(with_lf(&new)),
                "{old:?}\n{}",
                shown.text
            );
        }
    });
}

#[test]
fn a_shown_diff_claims_only_what_it_shows_within_its_budget() {
    let long = "é".repeat(600);
    for_seeds(2_000, |rng| {
        let old = string_of(rng, &[LINES, &[&long]].concat(), 0..40);
        let new = edited(rng, &old, &[LINES, &[&long]].concat(), 0..9);
        let before = Budget { bytes: rng.usize(..3_000), lines: rng.usize(..30) };
        let (diff, mut left) = (Diff::new(&old, &new), before);
        let shown = diff.render(2, rng.usize(..=new.len()), &mut left);
        assert!(shown.text.len() <= before.bytes - left.bytes);
        assert_eq!(shown.text.lines().count(), before.lines - left.lines);
        assert!(!shown.whole || shown.text == diff.render(2, 0, &mut { ROOMY }).text);
        let rows = shown
            .text
            .lines()
            .filter(|row| row.starts_with([' ', '+']) && !row.ends_with("shown)"));
        let visible: String = rows.map(|row| row[1..].replace('…', "")).collect();
        let claimed: String = shown.shown.iter().map(|part| &new[part]).collect();
        assert_eq!(visible, claimed.replace(['\r', '\n'], ""));
    });
}

#[test]
fn the_splices_of_a_diff_turn_one_text_into_the_other() {
    for_seeds(3_000, |rng| {
        let [old, new] = [(); 2].map(|()| string_of(rng, &["a", "é", "è", "\n", "\r\n"], 0..16));
        assert_eq!(onepen_text::splice(&old, &Diff::new(&old, &new).splices()), new);
    });
}
