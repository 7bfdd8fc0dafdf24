use onepen_text::{FilePatch, Miss, locate_hunks, parse_patch};

use crate::random::patched;

fn update(text: &str, hunks: &str) -> Result<String, Miss> {
    patched(text, &format!("*** Begin Patch\n*** Update File: f\n{hunks}\n*** End Patch"))
}

fn why(text: &str, hunks: &str) -> String {
    match update(text, hunks) {
        Err(Miss::Absent { hunk: Some(hunk), differs: Some(differs), .. }) => {
            format!("{hunk}: {differs}")
        }
        other => panic!("{other:?}"),
    }
}

const TWINS: &str =
    "class A:\n  def f():\n    go\nclass B:\n  def f():\n    go\n  def g():\n    go\n";

#[test]
fn a_hunk_matches_whole_lines_exactly() {
    assert_eq!(update("ab\nb\n", "-b\n+c").unwrap(), "ab\nc\n");
    assert_eq!(
        why("a\n  next\n", "@@\n-a\n@@\n-next"),
        r#"2: Line 2 has "  next" where the old text has "next": the whitespace differs."#
    );
    assert!(why("limit = 10\n", "-limit = 1").contains("limit = 10"));
}

#[test]
fn equal_matches_are_ambiguous_until_the_patch_chooses() {
    let changed =
        |hunks: &str| update(TWINS, hunks).map(|text| text.lines().position(|line| line == "!"));
    assert!(matches!(changed("-    go\n+!"), Err(Miss::Ambiguous { hunk: Some(1), count: 3, .. })));
    assert!(matches!(changed("@@ def f():\n-    go\n+!"), Err(Miss::Ambiguous { .. })));
    assert_eq!(changed("@@ class A:\n-    go\n+!"), Ok(Some(2)));
    assert_eq!(changed("@@ class B:\n@@ def f():\n-    go\n+!"), Ok(Some(5)));
    assert_eq!(changed("@@ def g():\n   def g():\n-    go\n+!"), Ok(Some(7)));
    assert_eq!(changed("-    go\n+!\n*** End of File"), Ok(Some(7)));
    assert_eq!(changed("@@ -6 +6 @@\n-    go\n+!"), Ok(Some(5)));
    assert_eq!(changed("-  def g():\n+  def h():\n@@\n-    go\n+!"), Ok(Some(7)));
}

#[test]
fn an_anchor_counts_wherever_the_hunk_before_was() {
    let changed = |before: &str, anchor: &str| {
        let text = update(TWINS, &format!("{before}\n@@ {anchor}\n-    go\n+!")).unwrap();
        text.lines().position(|line| line == "!").unwrap()
    };
    assert_eq!(changed("-class B:\n+class C:", "class A:"), 2);
    assert_eq!(changed("-class B:\n+class C:", "def f():"), 5);
    assert_eq!(changed("@@ class B:\n-    go\n+    stop", "class B:"), 7);
}

#[test]
fn a_wrong_line_number_is_harmless_and_chooses_nothing() {
    assert_eq!(update("a\nb\n", "@@ -70,9 +70,9 @@\n-b\n+c").unwrap(), "a\nc\n");
    assert!(matches!(update("b\na\nb\n", "@@ -2 +2 @@\n-b"), Err(Miss::Ambiguous { .. })));
}

#[test]
fn line_numbers_of_another_version_choose_nothing() {
    for hunk in ["@@ -1 +0,0 @@\n-b\n", "@@ -1,0 +2 @@\n+c\n"] {
        let files = parse_patch(&format!("--- f\n+++ f\n{hunk}")).unwrap();
        let [FilePatch::Update { hunks, .. }] = &files[..] else { panic!() };
        assert!(locate_hunks("b\nb\n", hunks, true).is_ok());
        assert!(locate_hunks("b\nb\n", hunks, false).is_err());
    }
}

#[test]
fn a_hunk_that_only_adds_goes_below_its_anchor_or_at_the_end() {
    assert_eq!(update("a\nb\n", "@@ a\n+c").unwrap(), "a\nc\nb\n");
    assert_eq!(update("a\nb\n", "@@\n+c").unwrap(), "a\nb\nc\n");
    assert_eq!(update("", "+c").unwrap(), "c\n");
    assert!(matches!(update("a\na\n", "@@ a\n+c"), Err(Miss::Ambiguous { count: 2, .. })));
}

#[test]
fn a_hunk_in_the_wrong_place_says_so() {
    assert!(why("a\nb\n", "-a\n*** End of File").contains("not at the end"));
    assert!(why("a\nb\n", "@@ b\n-a").contains("above the line"));
    assert!(why("a\nb\n", "@@ z\n-a").contains("\"z\", which is not there"));
    assert_eq!(why("a\nb\nc\n", "-a\n-b\n@@\n-b\n-c"), "2: It overlaps hunk 1.");
}

#[test]
fn hunks_may_share_context_and_come_in_any_order() {
    assert_eq!(update("a\nb\nc\n", "-a\n+A\n b\n@@\n b\n-c\n+C").unwrap(), "A\nb\nC\n");
    assert_eq!(update("a\nb\nc\n", "-c\n+C\n@@\n-a\n+A").unwrap(), "A\nb\nC\n");
}

#[test]
fn endings_and_the_final_newline_stay() {
    assert_eq!(
        update("a\r\nb\nc\r\n", " a\n+1\n b\n-c\n+2\n+3").unwrap(),
        "a\r\n1\r\nb\n2\r\n3\r\n"
    );
    assert_eq!(update("a\r\nb", "-b\n+c\n+d").unwrap(), "a\r\nc\r\nd");
    assert_eq!(update("a\r\nb", " b\n+c").unwrap(), "a\r\nb\r\nc");
    assert_eq!(update("a\r\nb", "-b").unwrap(), "a");
    assert_eq!(update("a\nb", "-a\n+A\n@@\n-b").unwrap(), "A");
    assert_eq!(update("a\nb", "-b\n+B\n@@\n+c").unwrap(), "a\nB\nc");
}

#[test]
fn an_empty_context_line_past_the_end_is_forgiven() {
    assert_eq!(update("a\nb\n", "-b\n+c\n ").unwrap(), "a\nc\n");
}
