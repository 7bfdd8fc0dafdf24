use onepen_protocol::Code;
use onepen_text::{FilePatch, parse_patch};

use crate::random::patched;

pub const ENVELOPE: &str = "apply_patch <<'PATCH'
*** Begin Patch
*** Add File: docs/new file.md
+# Title
+
+*** End Patch

*** Update File: src/app.py
*** Move to: src/main.py
@@ class App:
@@   def run(self):
 a

-b
+c
*** End of File
*** Delete File: old.txt
*** End Patch
PATCH
";

pub const GIT: &str = concat!(
    r#"From 1f0c Mon Sep 17 00:00:00 2001
Subject: [PATCH] tidy

- a list in the message
---
 4 files changed

diff --git "a/caf\303\251 \"x\".txt" "b/caf\303\251 \"x\".txt"
new file mode 100644
index 0000000..3b18e51
--- /dev/null
+++ "b/caf\303\251 \"x\".txt"
@@ -0,0 +1,2 @@
+one
+two
\ No newline at end of file
diff --git a/empty b/file b/empty b/file
new file mode 100644
diff --git a/from here b/to there
similarity index 100%
rename from from here
rename to to there
diff --git i/gone w/gone
deleted file mode 100644
--- i/gone
+++ /dev/null
@@ -1,2 +0,0 @@
-a
-b
diff --git a/a/x b/a/x
--- a/a/x
+++ b/a/x
@@ -1,2 +1,2 @@ section
 a
-b
+c
"#,
    "-- \n2.47.0\n"
);

/// One line for each file.
fn summary(patch: &str) -> Vec<String> {
    let describe = |file| match file {
        FilePatch::Add { path, content, .. } => format!("add {path}: {content}"),
        FilePatch::Delete { path, expect } => {
            format!("delete {path}: {}", expect.unwrap_or_default())
        }
        FilePatch::Update { path, move_to, hunks } => {
            let sizes: Vec<_> = hunks.iter().map(|hunk| hunk.lines.len()).collect();
            format!("update {path}>{}: {sizes:?}", move_to.unwrap_or_default())
        }
    };
    parse_patch(patch).unwrap().into_iter().map(describe).collect()
}

#[test]
fn an_envelope_adds_updates_moves_and_deletes() {
    let files = [
        "add docs/new file.md: # Title\n\n*** End Patch\n",
        "update src/app.py>src/main.py: [4]",
        "delete old.txt: ",
    ];
    assert_eq!(summary(ENVELOPE), files);
    assert_eq!(summary(&ENVELOPE.replace('\n', "\r\n")), files);
}

#[test]
fn a_mail_from_git_adds_renames_deletes_and_updates() {
    let files = [
        "add café \"x\".txt: one\ntwo",
        "add empty b/file: ",
        "update from here>to there: []",
        "delete gone: a\nb\n",
        "update a/x>: [3]",
    ];
    assert_eq!(summary(GIT), files);
    assert_eq!(summary(&GIT.replace('\n', "\r\n")), files);
}

#[test]
fn a_new_file_gets_the_endings_that_its_lines_have() {
    assert_eq!(summary("--- /dev/null\n+++ b/f\n@@ -0,0 +1,2 @@\n+a\r\n+b\n"), ["add f: a\r\nb\n"]);
}

#[test]
fn plain_headers_name_one_file() {
    for (old, new, file) in [
        ("f.orig\t2026-01-02 03:04:05 +0000", "f\t2026-01-02 03:04:06 +0000", "update f>: [1]"),
        ("f", "f.new", "update f>: [1]"),
        ("a/f", "a/f", "update a/f>: [1]"),
        ("/abs/my f", "/abs/my f", "update /abs/my f>: [1]"),
        ("a/f", "b/g", "update f>g: [1]"),
        ("a/f\t1970-01-01 01:00:00.000000000 +0100", "b/f", "add f: x\n"),
    ] {
        assert_eq!(
            summary(&format!("```diff\n--- {old}\n+++ {new}\n@@ -1 +1 @@\n+x\n```\n")),
            [file]
        );
    }
}

#[test]
fn wrong_or_missing_counts_do_not_matter() {
    for header in ["@@ -1 +1 @@", "@@ -1,3 +1,3 @@", "@@ -1,40 +1,2 @@", "@@ ... @@", "@@"] {
        let file = |name| format!("--- a/{name}\n+++ b/{name}\n{header}\n a\n-b\n+c\n");
        assert_eq!(summary(&(file("f") + &file("g"))), ["update f>: [3]", "update g>: [3]"]);
    }
}

#[test]
fn what_follows_a_hunk_is_wrapping_only_if_it_cannot_be_a_line_of_it() {
    let diff = |header| format!("--- a/f\n+++ b/f\n{header}\n a\n-b\n+c\n");
    let right = diff("@@ -1,2 +1,2 @@");
    for patch in [format!("{right}Done.\n"), format!("{right}\n\nDone."), right.trim_end().into()] {
        assert_eq!(summary(&patch), ["update f>: [3]"]);
    }
    for wrong in ["@@ -1,3 +1,4 @@", "@@ -1 +1 @@", "@@"].map(diff) {
        for (above, below) in [
            ("```diff\n", "```\nDone.\n"),
            ("", "```"),
            ("git apply <<'EOF'\n", "EOF\n"),
            ("", "*** End Patch\n"),
        ] {
            assert_eq!(summary(&format!("{above}{wrong}{below}")), ["update f>: [3]"]);
        }
        assert_eq!(summary(&format!("{wrong}diff -u a/f b/f\n{wrong}")), ["update f>: [3, 3]"]);
        for rest in ["2)\n    return a\n", "\tf()", "\nmain()\n", "```\nmake\n```\n", "EOF\n"] {
            let refusal = parse_patch(&format!("{wrong}{rest}")).unwrap_err();
            assert!(refusal.message.contains("has no prefix"), "{refusal}");
        }
    }
}

#[test]
fn changed_lines_that_look_like_headers_are_lines() {
    let patch = "--- f\n+++ f\n@@ -1 +1 @@\n--- old\n+++ new\n@@ -3 +2,0 @@\n-- \n";
    assert_eq!(patched("-- old\nx\n- \n", patch).unwrap(), "++ new\nx\n");
}

#[test]
fn a_bom_in_a_diff_is_no_part_of_the_first_line() {
    assert_eq!(
        patched("a\n", "--- f\n+++ f\n@@ -1 +1 @@\n-\u{feff}a\n+\u{feff}b\n").unwrap(),
        "b\n"
    );
}

#[test]
fn two_updates_of_one_file_are_one() {
    let part =
        |line| format!("*** Begin Patch\n*** Update File: f\n\n@@\n-{line}\n*** End Patch\n");
    assert_eq!(summary(&(part("a") + &part("b"))), ["update f>: [1, 1]"]);
}

#[test]
fn a_patch_that_is_not_understood_whole_is_refused_by_line() {
    for (patch, says) in [
        ("", "names no file"),
        ("*** Begin Patch\n*** End Patch", "names no file"),
        ("@@ -1 +1 @@\n-a\n", "Line 1 "),
        ("*** Begin Patch\n*** Add File: f\n+a\n", "stops at line 3"),
        ("*** Begin Patch\n*** Add File: f\na\n*** End Patch", "Line 3 "),
        ("*** Begin Patch\n*** Add File:\n*** End Patch", "no path"),
        ("*** Begin Patch\n*** Edit File: f\n*** End Patch", "Line 2 "),
        ("*** Begin Patch\n*** Update File: f\n*** End Patch", "no hunk"),
        (
            "*** Begin Patch\n*** Update File: f\n-a\n\u{1b}b\n*** End Patch",
            "Line 4 of the patch, \"\\u{1b}b\"",
        ),
        ("*** Begin Patch\n*** Delete File: f\n*** End Patch\n+a", "after the end"),
        ("--- f\n+++ f\n@@ -1,3 +1,3 @@\n-a\nb\n+c\n", "Line 5 "),
        ("--- /dev/null\n+++ f\n@@ -0,0 +1,3 @@\n+a\nb\nc\n", "Line 5 "),
        ("--- f\n+++ f\n@@ -1,3 +1,3 @@\n-a\n-b\n+two\n+th", "no line break"),
        ("--- /dev/null\n+++ f\n@@ -0,0 +1,9 @@\n+a\n\n+b", "no line break"),
        ("--- f\n+++ f\n", "no hunk"),
        ("--- /dev/null\n+++ /dev/null\n@@\n+a\n", "no path"),
        ("--- /dev/null\n+++ f\n@@\n-a\n", "old lines"),
        ("--- f\n+++ /dev/null\n@@\n a\n-b\n", "keeps lines"),
        ("--- \"f\\9\"\n+++ f\n@@\n-a\n", "no path"),
        ("diff --git a/f b/f\nold mode 100644\nnew mode 100755\n", "mode"),
        ("diff --git a/f b/g\ncopy from f\ncopy to g\n", "copies"),
        ("diff --git a/f b/f\nnew file mode 120000\n", "link"),
        ("diff --git a/f b/f\nindex 1..2\nBinary files a/f and b/f differ\n", "binary"),
    ] {
        let refusal = parse_patch(patch).unwrap_err();
        assert!(
            refusal.code == Code::InvalidArgument && refusal.message.contains(says),
            "{refusal}"
        );
    }
}
