use onepen_text::{Diff, merge};

use crate::random::{REPEATED, edited, for_seeds, pick, string_of, with_lf};

/// The merge, which must not depend on who came first.
#[track_caller]
fn merged(base: &str, one: &str, other: &str) -> Option<String> {
    let result = merge(base, one, other).ok();
    assert_eq!(result, merge(base, other, one).ok());
    result
}

#[test]
fn changes_to_neighbouring_lines_merge() {
    assert_eq!(merged("a\nb\n", "A\nb\n", "a\nB\n").unwrap(), "A\nB\n");
    assert_eq!(merged("a\nb\n", "a\n+\nb\n", "a\nB\n").unwrap(), "a\n+\nB\n");
    assert_eq!(merged("a\nb\n", "a\n+\nb\n", "b\n").unwrap(), "+\nb\n");
}

#[test]
fn an_added_line_takes_the_endings_of_a_file_that_was_rewritten_with_others() {
    assert_eq!(merged("a\r\n", "a\r\n+\r\n", "b\nc\n").unwrap(), "b\nc\n+\n");
}

#[test]
fn an_equal_change_is_made_once() {
    assert_eq!(merged("a\nb\nc\n", "a\n+\nb\nC\n", "a\n+\nb\nc\n").unwrap(), "a\n+\nb\nC\n");
    assert_eq!(merged("a\nb\n", "A\nB\n", "A\nb\n").unwrap(), "A\nB\n");
}

#[test]
fn an_insertion_that_both_made_is_never_doubled() {
    assert_eq!(merged("a\nb\n", "a\n+\nb\n", "a\n+\nB\n"), None);
    assert_eq!(merged("a\nb\n", "a\n+\nb\n", "A\n+\nb\n"), None);
}

#[test]
fn added_lines_do_not_pass_into_another_block() {
    let base = "def f():\n  a\ndef g():\n  b\ndef h():\n  c\n";
    let (longer, decorated) =
        (base.replace("  b\n", "  b\n  more\n"), base.replace("def g", "@x\ndef g"));
    let without_g = base.replace("def g():\n  b\n", "");
    assert_eq!(merged(base, &longer, &without_g), None);
    assert_eq!(merged(base, &decorated, &without_g), None);
    assert_eq!(merged(base, &longer, &base.replace("  b\n", "  B\ndef new():\n  n\n")), None);
    let rewritten = |text: &str| text.replace("def g():\n  b\n", "def g(\n  x,\n):\n  B\n");
    assert_eq!(merged(base, &longer, &rewritten(base)), Some(rewritten(&longer)));
}

#[test]
fn overlap_is_a_conflict_that_names_their_lines() {
    let theirs = "new\na\nTHEIRS\nc\nd\n";
    let conflicts = merge("a\nb\nc\nd\n", "a\nMINE\nc\nD\n", theirs).unwrap_err();
    assert_eq!(conflicts.into_iter().map(|range| &theirs[range]).collect::<Vec<_>>(), ["THEIRS\n"]);
    assert_eq!(merged("a\n", "a\n1\n", "a\n2\n"), None);
    assert_eq!(merged("a\nb\n", "a\n+\nb\n", ""), None);
    assert_eq!(merged("a\nb\n", "a\n", "a\nB\n"), None);
}

#[test]
fn a_conversion_of_endings_merges_with_an_edit() {
    assert_eq!(
        merged("a\nb\nc\n", "a\r\nb\r\nc\r\n", "a\nB\n+\nc\n").unwrap(),
        "a\r\nB\r\n+\r\nc\r\n"
    );
}

#[test]
fn a_line_added_below_one_that_lost_its_break_stays_a_line() {
    assert_eq!(merged("a\r\nb\r\n", "a\r\nB", "a\r\nb\r\nc\r\n").unwrap(), "a\r\nB\r\nc\r\n");
}

#[test]
fn eight_sessions_on_neighbouring_repeated_lines_are_never_refused() {
    for_seeds(1_500, |rng| {
        let kinds = &REPEATED[..rng.usize(1..=REPEATED.len())];
        let base: Vec<_> = (0..rng.usize(8..30)).map(|_| pick(rng, kinds)).collect();
        let first = rng.usize(..=base.len() - 8);
        let mut lines: Vec<_> = (first..first + 8).collect();
        rng.shuffle(&mut lines);
        let marks: Vec<_> = (0..base.len()).map(|line| format!("session {line}\n")).collect();
        let (view, mut now) = (base.concat(), base.clone());
        for line in lines {
            let (before, mut mine) = (now.concat(), base.clone());
            let at = |lines: &[&str]| lines[..line].concat().len()..lines[..=line].concat().len();
            assert_eq!(Diff::new(&view, &before).to_old(&at(&now)), Some(at(&base)));
            (mine[line], now[line]) = (&marks[line], &marks[line]);
            assert_eq!(merge(&view, &mine.concat(), &before), Ok(now.concat()));
        }
    });
}

#[test]
fn eight_sessions_that_each_grow_their_own_function_are_never_refused() {
    for_seeds(500, |rng| {
        let function = |n: usize, body: &str| format!("fn f{n}() {{\n{body}}}\n\n");
        let base: Vec<_> = (0..8).map(|n| function(n, &string_of(rng, REPEATED, 0..3))).collect();
        let mut order: Vec<_> = (0..8).collect();
        rng.shuffle(&mut order);
        let mut now = base.clone();
        for n in order {
            let (before, mut mine) = (now.concat(), base.clone());
            mine[n] = function(n, &format!("work {n}\n{}", string_of(rng, REPEATED, 0..4)));
            now[n].clone_from(&mine[n]);
            assert_eq!(merge(&base.concat(), &mine.concat(), &before), Ok(now.concat()));
        }
    });
}

#[test]
fn a_merge_loses_no_new_line_and_revives_no_removed_one() {
    for_seeds(3_000, |rng| {
        let line = |n| if rng.bool() { format!("base {n}\n") } else { pick(rng, REPEATED).into() };
        let base: String = (0..12).map(line).collect();
        let mine = edited(rng, &base, &["mine\n", "both\n", "}\n", "\r\n"], 0..3);
        let theirs = edited(rng, &base, &["theirs\n", "both\n", "}\n", "\r\n"], 0..3);
        assert_eq!(merge(&base, &mine, &base).as_ref(), Ok(&mine));
        assert_eq!(merge(&base, &base, &theirs).as_ref(), Ok(&theirs));
        assert_eq!(merge(&base, &mine, &mine).as_ref(), Ok(&mine));
        let [result, swapped] = [merge(&base, &mine, &theirs), merge(&base, &theirs, &mine)]
            .map(|result| result.as_deref().ok().map(with_lf));
        assert_eq!(result, swapped);
        let Some(result) = result else { return };
        let count = |text: &str, line: &str| text.matches(line).count();
        assert_eq!(count(&result, "mine"), count(&mine, "mine"));
        assert_eq!(count(&result, "theirs"), count(&theirs, "theirs"));
        for line in base.split_inclusive('\n').filter(|line| line.starts_with("base")) {
            assert!(count(&result, line) <= count(&mine, line).min(count(&theirs, line)));
        }
    });
}
