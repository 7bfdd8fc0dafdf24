use onepen_work::{Author, Lines, rebase, select};

use crate::File;

impl File {
    /// Each removed and added line, with its owner.
    fn blame(&self) -> Vec<String> {
        let (head, text) = (Lines::new(&self.head), Lines::new(&self.text));
        let mut blame = Vec::new();
        for part in self.work.parts(&self.head, &self.text) {
            let who = part.owner.map_or("nobody".into(), |owner| owner.session);
            for (sign, lines) in [('-', head.get(part.removed)), ('+', text.get(part.added))] {
                blame.extend(
                    String::from_utf8_lossy(lines)
                        .lines()
                        .map(|line| format!("{who} {sign}{line}")),
                );
            }
        }
        blame
    }
}

#[test]
fn neighbouring_edits_and_removals_keep_their_own_owners() {
    let file = File::new("a\nb\nc\nd\n")
        .tool("ann", "a\nc\nd\n")
        .tool("bob", "a\nd\n")
        .tool("cy", "a\nD\n");
    let mut blame = file.blame();
    blame.sort();
    assert_eq!(blame, ["ann -b", "bob -c", "cy +D", "cy -d"]);
}

#[test]
fn a_tool_call_takes_the_line_that_it_replaces() {
    let file = File::new("x = 1\n").tool("ann", "x = 2\n").tool("bob", "x = 3\n");
    assert_eq!(file.blame(), ["bob -x = 1", "bob +x = 3"]);
}

#[test]
fn a_formatter_leaves_lines_their_owners_and_takes_the_rest() {
    let file =
        File::new("x=1\n").tool("ann", "x=1\nf(a,b)\n").command("bob", "x = 1\nf(\n a,\n b\n)\n");
    assert_eq!(
        file.blame(),
        ["bob -x=1", "bob +x = 1", "ann +f(", "ann + a,", "ann + b", "ann +)"]
    );
}

#[test]
fn moved_lines_keep_their_owner() {
    let file = File::new("a\nb\nc\nd\n")
        .tool("ann", "fn z() {\n}\na\nb\nc\nd\n")
        .command("bob", "a\nb\nc\nd\nfn z() {\n}\n");
    assert_eq!(file.blame(), ["ann +fn z() {", "ann +}"]);
}

#[test]
fn an_outside_program_ends_the_work_whose_words_it_changes() {
    let file = File::new("").tool("ann", "x=1\ny=1\n").by(Author::Outside, "x = 1\ny=2\n");
    assert_eq!(file.blame(), ["ann +x = 1", "nobody +y=2"]);
}

#[test]
fn work_that_reached_head_does_not_return_when_head_moves_back() {
    let mut file = File::new("a\nb\n").tool("ann", "one\na\nb\ntwo\n");
    file.work = file.work.uncommitted(Some(b"one\na\nb\n"), Some(&file.text));
    assert_eq!(file.blame(), ["nobody +one", "ann +two"]);
}

#[test]
fn uncommitted_changes_are_carried_onto_a_new_head() {
    for (old, text, new, want, overrides) in [
        ("a\nb\n", "A\nb\n", "a\nB\n", "A\nB\n", false),
        ("x = 1\n", "x = 2\n", "x = 3\n", "x = 2\n", true),
        ("a\n", "a\nf(x,y)\n", "a\nf(x, y)\n", "a\nf(x, y)\n", false),
        ("a\n", "a\nann\nbob\n", "a\nbob\n", "a\nann\nbob\n", false),
        ("a\n", "a\nmine\n", "a\ntheirs\n", "a\ntheirs\nmine\n", false),
        ("a\nb\n", "A\r\nb\r\n", "a\nb\nc\n", "A\r\nb\r\nc\r\n", false),
    ] {
        let rebased = rebase(old.as_bytes(), text.as_bytes(), new.as_bytes());
        assert_eq!(
            (String::from_utf8(rebased.bytes).unwrap().as_str(), rebased.overrides),
            (want, overrides)
        );
    }
}

/// Replaces, adds or removes a few lines, many of which repeat.
fn edited(random: &mut fastrand::Rng, text: &[u8]) -> Vec<u8> {
    const COMMON: [&str; 6] =
        ["}\n", "\n", "return x;\n", "if a {\n", "let x = 1;\n", "let y = x;\n"];
    let mut lines: Vec<_> =
        text.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
    let start = random.usize(..=lines.len());
    let end = lines.len().min(start + random.usize(..3));
    let new = (0..random.usize(..4)).map(|_| match random.bool() {
        true => COMMON[random.usize(..COMMON.len())].into(),
        false => format!("call_{}(x);\n", random.u32(..)).into_bytes(),
    });
    lines.splice(start..end, new.collect::<Vec<_>>());
    lines.concat()
}

fn random_file(seed: u64, sessions: &[&str]) -> (fastrand::Rng, File) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut file = File::new((0..20).fold(Vec::new(), |text, _| edited(&mut random, &text)));
    for _ in 0..random.usize(1..6) {
        let text = edited(&mut random, &file.text);
        file = file.tool(sessions[random.usize(..sessions.len())], text);
    }
    (random, file)
}

#[test]
fn a_checkout_over_any_edits_of_one_session_is_undone_to_the_byte() {
    for seed in 0..2_000 {
        let (_, file) = random_file(seed, &["ann"]);
        let restored = file.judge(&[], &file.head).restored.unwrap_or(file.head.clone());
        assert_eq!(
            String::from_utf8_lossy(&restored),
            String::from_utf8_lossy(&file.text),
            "seed {seed}: {:?}",
            file.blame()
        );
    }
}

#[test]
fn a_reflow_of_any_edits_drops_nothing() {
    for seed in 0..1_000 {
        let (mut random, file) = random_file(seed, &["ann", "cy"]);
        let reflow = |&byte: &u8| match (byte, random.u8(..4)) {
            (b' ', 0) => b'\n',
            (b'\n', 0) => b' ',
            _ => byte,
        };
        let after: Vec<_> = file.text.iter().map(reflow).collect();
        let same_words = |text: &[u8]| {
            text.iter().filter(|byte| byte.is_ascii_alphanumeric()).copied().collect::<Vec<_>>()
        };
        if same_words(&file.text) != same_words(&file.head) {
            let verdict = file.judge(&[], &after);
            assert!(verdict.restored.is_none(), "seed {seed}");
        }
    }
}

#[test]
fn the_parts_of_any_history_lead_from_head_to_the_file() {
    for seed in 0..1_000 {
        let (mut random, file) = random_file(seed, &["ann", "bob", "cy"]);
        let after = edited(&mut random, &file.text);
        file.judge(&[&file.head], &after);
        let file = file.command("bob", after);
        let parts = file.work.parts(&file.head, &file.text);
        assert_eq!(select(&file.head, &file.text, &parts, |_| true), file.text, "seed {seed}");
        assert_eq!(select(&file.head, &file.text, &parts, |_| false), file.head, "seed {seed}");
    }
}
