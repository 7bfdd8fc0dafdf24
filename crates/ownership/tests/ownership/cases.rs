//! What bob's command did to ann's work. The right results are model-labelled.

use onepen_ownership::{
    Event,
    Fate::{self, Dropped, Rearranged, Rewritten},
    Found, Snapshot, TrackedFile,
};

use crate::File;

/// The situation, `HEAD`, ann's version, the command's version, and the fate of her work.
/// A `|` stands for a line break.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str, &str, Option<Fate>)] = &[
    ("revert of a changed value", "a|x = 1|b|", "a|x = 2|b|", "a|x = 1|b|", Some(Dropped)),
    ("revert of an added line", "a|b|", "a|new line|b|", "a|b|", Some(Dropped)),
    ("revert of a removed line", "a|old line|b|", "a|b|", "a|old line|b|", Some(Dropped)),
    ("revert of a sign", "if a < b {|", "if a <= b {|", "if a < b {|", Some(Dropped)),
    ("revert of swapped arguments", "f(a, b)|", "f(b, a)|", "f(a, b)|", Some(Dropped)),
    ("revert of indentation alone", "if a:|  b|c|", "if a:|  b|  c|", "if a:|  b|c|", Some(Dropped)),
    ("revert of a moved line", "one|two|three|four|", "two|three|four|one|", "one|two|three|four|", Some(Dropped)),
    ("revert of a repeated line", "x|x|", "x|x|x|", "x|x|", Some(Dropped)),
    ("revert of a final line break", "a", "a|", "a", Some(Dropped)),
    ("revert and reformat at once", "f(a,1)|", "f(a,2)|", "f(|  a,|  1,|)|", Some(Dropped)),
    ("revert of one of two neighbours", "x = 1|y = 1|", "x = 2|y = 2|", "x = 2|y = 1|", Some(Dropped)),
    ("revert of an added argument, reformatted", "call(first, second)|", "call(first, second, third)|", "call( first, second )|", Some(Dropped)),
    ("removed lines come back reformatted", "a|f(x,y)|b|", "a|b|", "a|f(x, y)|b|", Some(Dropped)),
    ("truncation", "a|b|", "a|mine|b|", "", Some(Dropped)),
    ("redirect", "a|b|", "a|my own words|b|", "something else|", Some(Dropped)),
    ("redirect over a single word", "", "alpha|", "beta|", Some(Dropped)),
    ("redirect with look-alike code", "use std::io;|const LIMIT: u8 = 3;|", "use std::io;|const LIMIT: u8 = 3;|pub fn mine() {}|", "pub fn other() {}|", Some(Dropped)),
    ("a few lines cut from a new file", "", "one 1|two 2|three 3|four 4|five 5|", "one 1|two 2|four 4|five 5|", Some(Dropped)),
    ("a line cut while all are indented", "", "one 1|two 2|three 3|four 4|", " one 1| two 2| four 4|", Some(Dropped)),
    ("a sentence of Chinese replaced", "", "今天天气很好|", "完全不同内容|", Some(Dropped)),
    ("a binary file replaced", "", "\0\u{1}\u{2}", "\0\u{3}", Some(Dropped)),
    ("a function cut short", "", "fn f() {|  first();|  second();|  third();|}|", "fn f() {|  first();|}|", Some(Dropped)),
    ("a comment cut off a line", "let x = f(y);|", "let x = f(y); // why|", "let x = f(y);|", Some(Dropped)),
    ("revert of a letter's case, among other work", "use foo;|a|b|", "use Foo;|a|mine|b|", "use foo;|a|mine|b|", Some(Dropped)),
    ("a body replaced by a stub", "def f():|  pass|", "def f():|  total = sum(items)|  return total|", "def f():|  raise NotImplementedError|", Some(Dropped)),
    ("list markers changed", "* one|", "* one|* two|", "- one|- two|", Some(Rearranged)),
    ("a header put above", "", "fn f() {}|", "// Licence|//|fn f() {}|", None),
    ("keywords put in capitals", "", "select distinct a from b where c is not null|", "SELECT DISTINCT a|FROM b|WHERE c IS NOT NULL|", Some(Rewritten)),
    ("names put in camel case", "", "my_total = add_up(all_items)|", "myTotal = addUp(allItems)|", Some(Rewritten)),
    ("a rename to a longer path, as elsewhere", "reset();|a|", "reset();|a|reset();|", "state::clear();|a|state::clear();|", Some(Rewritten)),
    ("spacing", "a|", "a|let x=f(1,2);|", "a|let x = f(1, 2);|", Some(Rearranged)),
    ("a line split", "a|", "a|f(one, two)|", "a|f(|    one,|    two,|)|", Some(Rearranged)),
    ("lines joined", "a|", "a|f(|one,|two|)|", "a|f(one, two)|", Some(Rearranged)),
    ("prose reflowed", "The quick brown|fox jumps.|", "The quick brown|and very sly|fox jumps.|", "The quick|brown and very|sly fox jumps.|", Some(Rearranged)),
    ("quotes changed", "", "say('hi')|", "say(\"hi\");|", Some(Rearranged)),
    ("imports sorted", "use a;|use c;|use d;|", "use z;|use a;|use c;|use d;|", "use a;|use c;|use d;|use z;|", Some(Rearranged)),
    ("an import sorted and split", "use a;|use c;|use d;|", "use z::{y, x};|use a;|use c;|use d;|", "use a;|use c;|use d;|use z::{|  x,|  y,|};|", Some(Rearranged)),
    ("keys sorted within a line", "", "{c: 3, b: 2, a: 1}|", "{a: 1, b: 2, c: 3}|", Some(Rearranged)),
    ("a stray blank line tidied", "a|b|c|", "a||b|c|mine|", "a|b|c|mine|", None),
    ("a rename", "", "let total = sum(items);|", "let total = add(items);|", Some(Rewritten)),
    ("a rename of a line's only word", "a|", "a|old_name();|", "a|new_name();|", Some(Rewritten)),
    ("a rename of a bare word, as elsewhere", "let n = 1;|a|", "let n = 1;|a|n|", "let count = 1;|a|count|", Some(Rewritten)),
    ("a rename of the one word added", "f(a)|", "f(a, extra)|", "f(a, more)|", Some(Rewritten)),
    ("a third value", "limit = 1 # seconds|", "limit = 2 # seconds|", "limit = 3 # seconds|", Some(Rewritten)),
    ("a word of Chinese replaced", "", "今天天气很好|", "明天天气很好|", Some(Rewritten)),
    ("a change elsewhere", "a|b|c|", "mine|b|c|", "mine|b|other|", None),
    ("a change to the next line", "a|b|", "mine|b|", "mine|other|", None),
    ("a line added where one was removed", "a|old|b|", "a|b|", "a|fresh|b|", None),
    ("line endings converted", "a|", "a|mine|", "a\r|mine\r|", None),
];

#[test]
fn each_case_gets_its_verdict() {
    let mut wrong = Vec::new();
    for &(name, head, work, after, fate) in CASES {
        let [head, work, after] = [head, work, after].map(|text| text.replace('|', "\n"));
        let verdict = File::new(head).tool("ann", &work).judge(after);
        if verdict != (fate, (fate == Some(Dropped)).then(|| work.into_bytes())) {
            wrong.push((name, verdict.0, verdict.1.map(String::from_utf8)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn only_the_hunks_with_dropped_work_are_put_back() {
    let file = File::new("a\nb\nc\nd\ne\n")
        .tool("ann", "ann\nb\nc\nd\ne\n")
        .tool("bob", "ann\nb\nbob\nd\ne\n");
    assert_eq!(file.judge("a\nb\nc\nd\nnew\n").1.unwrap(), b"ann\nb\nc\nd\nnew\n");
}

#[test]
fn lines_that_are_put_back_take_the_endings_that_git_gave_the_file() {
    let record = TrackedFile::new(Some(&crate::snapshot("a\nb\nc\n")), true);
    let file = File { record, seq: 0 }.tool("ann", "ann\nb\nc\n").tool("bob", "ann\nb\nbob\n");
    assert_eq!(file.judge("a\r\nb\r\nc\r\n").1.unwrap(), b"ann\r\nb\r\nc\r\n");
}

#[test]
fn utf16_is_judged_by_lines_too() {
    let wide = |text: &str| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let file = File::new(wide("a\nb\nc\nd\n")).tool("ann", wide("a\nann\nc\nd\n"));
    assert_eq!(file.judge(wide("a\nb\nc\nbob\n")).1.unwrap(), wide("a\nann\nc\nbob\n"));
}

#[test]
fn a_stale_copy_drops_work_on_an_uncommitted_line() {
    let file = File::new("").tool("bob", "let x = 1;\n").tool("ann", "let x = 2;\n");
    assert_eq!(file.judge("let x = 1;\n").1.unwrap(), b"let x = 2;\n");
}

#[test]
fn a_formatter_that_read_the_file_two_edits_ago_drops_them() {
    let file = File::new("let x=0;\n")
        .tool("ann", "let x=1;\n")
        .tool("ann", "let x=2;\n")
        .tool("ann", "let x=3;\n");
    let verdict = file.judge("let x = 1;\n");
    assert_eq!(verdict.1.unwrap(), b"let x=3;\n");
}

#[test]
fn a_rule_that_is_redrawn_in_prose_is_no_dropped_work() {
    let table = |rule: &str, more: &str| Snapshot {
        path: "notes.md".into(),
        ..crate::snapshot(format!("a | b\n--- | {rule}\n1 | 2\n{more}"))
    };
    let mut file = File { record: TrackedFile::new(Some(&table("---", "")), false), seq: 0 };
    let [ann, bob] = ["ann", "bob"].map(|session| file.change(session));
    file.record.apply(Event::Edited { change: &ann, to: Some(&table("------", "3 | 4\n")) });
    let tidied = table("---", "3 | 4\n");
    file.record
        .apply(Event::Found(Found { guards: &|_| true, ..Found::unguarded(&bob, Some(&tidied)) }));
    assert_eq!(file.record.current(), Some(tidied));
}

#[test]
fn lines_that_the_culprit_had_moved_come_back_at_their_new_place() {
    let moved = "mine();\na\nb\nc\nd\n";
    let file = File::new("a\nb\nc\nd\n").tool("ann", "a\nb\nc\nmine();\nd\n").command("bob", moved);
    assert_eq!(file.judge("a\nb\nc\nd\n").1.unwrap(), moved.as_bytes());
}
