//! Files as people save them: an edit changes what it names and no other byte.

use serde_json::json;

use crate::scratch;

/// What is special, the file, the old text, the new text, and the file afterwards.
const EDITS: &[[&str; 5]] = &[
    ["replacement syntax", "sum: ?\n", "?", "$1 $& \\0", "sum: $1 $& \\0\n"],
    ["pattern syntax", "[a-z]+\nq\n", "[a-z]+", "any", "any\nq\n"],
    ["backslashes", "dir = here\n", "here", r"D:\temp\new", "dir = D:\\temp\\new\n"],
    ["removal", "red\ngreen\nblue\n", "green\n", "", "red\nblue\n"],
    ["no difference", "same\n", "same", "same", "same\n"],
    ["trailing blanks", "left \t\nright  \n", "left", "l", "l \t\nright  \n"],
    ["no final newline", "top\nend", "top", "first", "first\nend"],
    ["CRLF around a word", "up\r\ndown\r\n", "down", "out", "up\r\nout\r\n"],
    [
        "CRLF found by LF",
        "1\r\n2\r\n3\r\n",
        "2\n3",
        "two\nthree\nfour",
        "1\r\ntwo\r\nthree\r\nfour\r\n",
    ],
    ["CRLF found by CRLF", "1\r\n2\r\n", "1\r\n2", "3\r\n4", "3\r\n4\r\n"],
    ["a line added among CRLF", "1\r\n2\r\n", "2", "2\n3", "1\r\n2\r\n3\r\n"],
    ["LF found by CRLF", "1\n2\n", "1\r\n2", "3\r\n4", "3\n4\n"],
    ["mixed endings", "1\n2\r\n3\n4", "4", "5", "1\n2\r\n3\n5"],
    ["a line added among mixed endings", "1\n2\r\n3\n", "2", "2\n2b", "1\n2\r\n2b\r\n3\n"],
    ["a lone CR", "wait\rready\nnext\n", "next", "last", "wait\rready\nlast\n"],
    ["a BOM", "\u{feff}über\nalt\n", "alt", "neu", "\u{feff}über\nneu\n"],
    ["the word after a BOM", "\u{feff}start\n", "start", "go", "\u{feff}go\n"],
    ["wide characters", "天気: 🌧\n", "🌧", "🌞", "天気: 🌞\n"],
];

/// What is special, the file, the old text, and the refusal.
const REFUSALS: &[(&str, &[u8], &str, &str)] = &[
    ("two matches", b"go()\ngo()\n", "go()", "AMBIGUOUS_MATCH"),
    ("matches that overlap", b"la\nla\nla\n", "la\nla\n", "AMBIGUOUS_MATCH"),
    ("no old text", b"word\n", "", "INVALID_ARGUMENT"),
    ("one line of several differs", b"a\nport = 80\nz\n", "a\nport = 81\nz", "NO_MATCH"),
    ("spaces for a tab", b"\treturn\n", "  return", "NO_MATCH"),
    ("another Unicode form", "man\u{303}ana\n".as_bytes(), "ma\u{f1}ana", "NO_MATCH"),
    ("Latin-1", b"se\xf1or\nok\n", "ok", "UNSUPPORTED_ENCODING"),
    ("a NUL", b"ok\0\n", "ok", "UNSUPPORTED_ENCODING"),
];

#[test]
fn an_edit_changes_its_text_and_no_other_byte() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    for [case, before, old, new, after] in EDITS {
        tree.write(case, before);
        ann.read(case).ok();
        ann.edit(case, old, new).ok();
        assert_eq!(tree.read(case), *after, "{case}");
    }
}

#[test]
fn an_edit_that_does_not_match_exactly_once_leaves_the_file_alone() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    for (case, before, old, code) in REFUSALS {
        tree.write(case, before);
        ann.read(case);
        let refusal = ann.edit(case, old, "changed").refused(code);
        assert!(refusal.contains("Nothing was written."), "{refusal}");
        assert_eq!(tree.bytes(case), *before, "{case}");
    }
}

#[test]
fn replace_all_goes_left_to_right_and_needs_a_match() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    ann.write("rule", "-------\n").ok();
    let all =
        json!({"file_path": "rule", "old_string": "---", "new_string": "=", "replace_all": true});
    ann.call("edit", all.clone()).ok();
    ann.call("edit", all).refused("NO_MATCH");
    assert_eq!(tree.read("rule"), "==-\n");
}

#[test]
fn utf_16_stays_utf_16() {
    let utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let tree = scratch();
    tree.write("menu.rc", utf_16("\u{feff}Open\r\nClose\r\n"));
    let mut ann = tree.mcp("ann");
    assert_eq!(ann.read("menu.rc").ok(), "1\tOpen\n2\tClose");
    ann.edit("menu.rc", "Close", "Schließen").ok();
    assert_eq!(tree.bytes("menu.rc"), utf_16("\u{feff}Open\r\nSchließen\r\n"));
}

#[test]
fn a_declared_encoding_is_kept_and_a_character_that_it_lacks_is_named() {
    let tree = scratch();
    tree.write(".onepen.toml", "[encodings]\n\"old/**\" = \"windows-1252\"\n");
    tree.write("old/a.txt", b"se\xf1or\n");
    let mut ann = tree.mcp("ann");
    ann.read("old/a.txt").ok();
    ann.edit("old/a.txt", "señor", "señora é").ok();
    let refusal = ann.edit("old/a.txt", "é", "字").refused("UNSUPPORTED_ENCODING");
    assert!(refusal.contains('字'), "{refusal}");
    assert_eq!(tree.bytes("old/a.txt"), b"se\xf1ora \xe9\n");
}

#[test]
fn a_write_keeps_the_bom_and_line_endings_of_the_file_that_it_replaces() {
    let tree = scratch();
    tree.write("a.txt", "\u{feff}one\r\ntwo\r\n");
    let mut ann = tree.mcp("ann");
    ann.read("a.txt").ok();
    ann.write("a.txt", "one\n2\nthree\n").ok();
    assert_eq!(tree.read("a.txt"), "\u{feff}one\r\n2\r\nthree\r\n");
}
