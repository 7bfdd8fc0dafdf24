use onepen_ownership::{Change, Event};

use crate::File;

#[test]
fn neighbouring_edits_and_removals_keep_their_own_owners() {
    let file = File::new("a\nb\nc\nd\n")
        .tool("ann", "a\nc\nd\n")
        .tool("bob", "a\nd\n")
        .tool("cy", "a\nD\n");
    let commits = ["ann", "bob", "cy"].map(|session| file.select(session).unwrap());
    assert_eq!(commits, ["a\nc\nd\n", "a\nb\nd\n", "a\nb\nc\nD\n"]);
}

#[test]
fn a_rewritten_line_is_committed_as_its_first_author_wrote_it() {
    let file = File::new("x = 1\n").tool("ann", "x = 2\n").tool("bob", "x = 3\n");
    assert_eq!(file.blame(), "bob");
    assert_eq!(file.select("ann").unwrap(), "x = 2\n");
    assert_eq!(file.select("bob").unwrap_err(), ["ann"]);
    assert_eq!(
        (file.undo("ann").unwrap_err(), file.undo("bob").unwrap()),
        ("bob".into(), "x = 2\n".into())
    );
    assert_eq!(file.head("x = 2\n").select("bob").unwrap(), "x = 3\n");
}

#[test]
fn formatting_goes_with_the_lines_that_it_lays_out_and_binds_nobody() {
    let file = File::new("x=1\nend\n")
        .tool("ann", "x=1\nend\nf(a,b)\n")
        .command("bob", "x = 1\nend\nf(\n a,\n b\n)\n");
    assert_eq!(file.blame(), "bob - ann ann ann ann");
    assert_eq!(file.select("ann").unwrap(), "x=1\nend\nf(\n a,\n b\n)\n");
    assert_eq!(file.select("bob").unwrap(), "x = 1\nend\n");
    assert_eq!(file.undo("ann").unwrap(), "x = 1\nend\n");
    assert_eq!(file.record.work().len(), 1);
}

#[test]
fn only_spacing_quotes_trailing_commas_and_the_order_of_imports_are_formatting() {
    for (before, after, is_work) in [
        ("f(a,b)\n", "f(\n  a,\n  b,\n)\n", false),
        ("say('hi')\n", "say(\"hi\")\n", false),
        ("import b\nimport a\n", "import a\nimport b\n", false),
        ("if (i < n) go()\n", "if (i <= n) go()\n", true),
        ("one()\ntwo()\n", "two()\none()\n", true),
        ("say('a b')\n", "say('a  b')\n", true),
        ("go()\r\n", "go()\n", true),
    ] {
        let file = File::new(before).command("bob", after);
        assert_eq!(!file.record.work().is_empty(), is_work, "{after:?}");
        assert_eq!(File::new(before).tool("bob", after).record.work().len(), 1, "{after:?}");
    }
}

#[test]
fn spacing_that_has_meaning_in_a_kind_of_file_is_work() {
    for (path, before, after, is_work) in [
        ("Dockerfile.dev", "RUN rm -rf / tmp\n", "RUN rm -rf /tmp\n", true),
        ("GNUmakefile", "a:\n    echo\n", "a:\n\techo\n", true),
        ("a.css", ".a .b { color: red }\n", ".a.b { color: red }\n", true),
        ("a.css", ".a .b,.c{color:red}\n", ".a .b,\n.c {\n  color: red\n}\n", false),
        ("a.json", "{\"a\": 1,}\n", "{\"a\": 1}\n", true),
        ("a.json", "{\"a\":1}\n", "{\n  \"a\": 1\n}\n", false),
        ("a.js", "return\n  5\n", "return 5\n", true),
        ("a.js", "s.split(/ ,/)\n", "s.split(/,/)\n", true),
        ("a.js", "f(a/b,c/d)\n", "f(a / b, c / d)\n", false),
        ("a.js", "s = `\n a\n`\n", "s = `\na\n`\n", true),
        ("a.rb", "puts 'hi #{n}'\n", "puts \"hi #{n}\"\n", true),
        ("a.c", "#define F (x) x\n", "#define F(x) x\n", true),
        ("a.py", "S = \"\"\"\na   b\n\"\"\"\nx=1\n", "S = \"\"\"\na b\n\"\"\"\nx=1\n", true),
        ("a.py", "S = \"\"\"\na b\n\"\"\"\nx=1\n", "S = \"\"\"\na b\n\"\"\"\nx = 1\n", false),
        ("a.py", "\"\"\"Does\nthis.  \n\"\"\"\n", "\"\"\"Does\nthis.\n\"\"\"\n", false),
        ("a.sql", "delete from t -- old where x\n", "delete from t -- old\nwhere x\n", true),
        ("a.sh", "a \\ \n b\n", "a \\\n b\n", true),
        ("a.html", "<p>a<b>c</b></p>\n", "<p>a <b>c</b></p>\n", true),
        ("requirements.txt", "flask requests\n", "flask\nrequests\n", true),
    ] {
        let [before, after] = [before, after]
            .map(|text| onepen_ownership::Snapshot { path: path.into(), ..crate::snapshot(text) });
        let mut file =
            File { record: onepen_ownership::TrackedFile::new(Some(&before), false), seq: 0 };
        let change = file.change("bob");
        file.record.apply(Event::Found(onepen_ownership::Found::unguarded(&change, Some(&after))));
        assert_eq!(!file.record.work().is_empty(), is_work, "{path}");
    }
}

#[test]
fn work_ends_with_its_commit_and_returns_when_that_is_taken_back() {
    let file = File::new("a\nb\n")
        .tool("ann", "one\na\nb\n")
        .tool("bob", "one\na\nb\ntwo\n")
        .head("one\na\nb\n");
    assert_eq!(file.blame(), "- - - bob");
    assert_eq!(file.head("a\nb\n").blame(), "ann - - bob");
}

#[test]
fn the_second_of_two_commits_that_were_seen_as_one_can_be_taken_back() {
    let file = File::new("a\n").tool("ann", "one\n").tool("bob", "two\n").head("two\n");
    assert_eq!(file.head("one\n").blame(), "bob");
}

#[test]
fn a_stash_and_its_pop_keep_every_owner() {
    let both = "one\na\nb\ntwo\n";
    let mut file = File::new("a\nb\n")
        .tool("ann", "one\na\nb\n")
        .tool("bob", both)
        .command("outside", "a\nb\n");
    assert!(file.record.changes().is_empty());
    let (change, to) = (file.change("outside"), crate::snapshot(both));
    file.record.apply(Event::Found(onepen_ownership::Found::unguarded(&change, Some(&to))));
    assert_eq!(file.blame(), "ann - - bob");
}

#[test]
fn uncommitted_work_is_carried_onto_a_new_head() {
    for (old, work, new, want) in [
        ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n"),
        ("a\nb\n", "A\nb\n", "a\nb\nc\n", "A\nb\nc\n"),
        ("a\n", "a\nf(x,y)\n", "a\nf(x, y)\n", "a\nf(x, y)\n"),
    ] {
        assert_eq!(
            crate::text(File::new(old).tool("ann", work).head(new).record.caught_up()),
            want
        );
    }
    let file = File::new("x = 1\n").tool("ann", "x = 2\n").head("x = 3\n");
    assert_eq!(
        (crate::text(file.record.caught_up()), file.record.overriding().len()),
        ("x = 2\n".into(), 1)
    );
}

#[test]
fn an_adopted_change_is_its_new_owners_alone() {
    let mut file = File::new("a\n").tool("ann", "a\nb\n");
    let was = file.record.changes()[0].clone();
    let became = Change { actor: "bob".to_owned().into(), ..was.clone() };
    file.record.apply(Event::Adopted { was: &was, became: &became });
    assert_eq!(["ann", "bob"].map(|session| file.select(session).unwrap()), ["a\n", "a\nb\n"]);
}

#[test]
fn a_damaged_record_is_not_taken_for_another() {
    let file = File::new("a\nb\n").tool("ann", "a\nc\n");
    let encoded = file.record.encode();
    assert!(onepen_ownership::TrackedFile::decode(&encoded, b"a\n").is_none());
    for length in 0..encoded.len() {
        assert!(onepen_ownership::TrackedFile::decode(&encoded[..length], b"a\nc\n").is_none());
    }
}
