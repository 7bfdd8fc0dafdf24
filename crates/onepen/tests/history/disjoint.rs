//! Seeded sessions do disjoint work in shared files, against a model that knows whose each part is.
//!
//! `ONEPEN_TEST_SEEDS` asks for more seeds than the default.

use std::{collections::BTreeMap, fs};

use onepen_testkit::{Mcp, Scratch};
use serde_json::json;

use crate::{Dice, ONEPEN, commit_all, newest_id};

const SESSIONS: [&str; 3] = ["ann", "bob", "cat"];
const SHARED: [&str; 2] = ["a.txt", "src/b é.txt"];
const PARTS: usize = 9;
const CHANGES: usize = 24;

type Files = BTreeMap<String, String>;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ONEPEN_TEST_SEEDS").map_or(4, |count| count.parse().unwrap())
}

/// A stretch of a shared file that one session alone changes.
struct Part {
    owner: usize,
    /// Only its one line is rewritten, so other parts may touch it. Any other has lines around it.
    is_tight: bool,
    was: Vec<String>,
    is: Vec<String>,
}

struct Model {
    shared: [Vec<Part>; 2],
    /// Each session's own files, as they were and as they are.
    own: [[Files; 2]; 3],
    ending: &'static str,
    ends_open: bool,
}

impl Model {
    fn new(dice: &mut Dice) -> Self {
        let mut part = |at: usize| {
            let was = vec![format!("part {at} as it began")];
            Part { owner: dice.below(3), is_tight: dice.below(2) == 0, is: was.clone(), was }
        };
        let shared = [0, 1].map(|_| (0..PARTS).map(&mut part).collect());
        let own = SESSIONS.map(|name| {
            let file = |at| (format!("{name}/{at}.txt"), format!("{name}'s file {at}\n"));
            [0, 1].map(|_| (0..2).map(file).collect())
        });
        Self { shared, own, ending: ["\n", "\r\n"][dice.below(2)], ends_open: dice.below(2) == 0 }
    }

    /// The files with the work of the sessions that `has` picks.
    fn files(&self, has: impl Fn(usize) -> bool) -> Files {
        let mut files = Files::new();
        for (path, parts) in SHARED.iter().zip(&self.shared) {
            let mut lines = Vec::new();
            for (at, part) in parts.iter().enumerate() {
                lines.extend((!part.is_tight).then(|| format!("fn part_{at}() {{")));
                lines.extend(if has(part.owner) { &part.is } else { &part.was }.iter().cloned());
                lines.extend((!part.is_tight).then(|| "}".to_owned()));
            }
            let end = if self.ends_open { "" } else { self.ending };
            files.insert(path.to_string(), lines.join(self.ending) + end);
        }
        files.extend(
            (0..3).flat_map(|session| self.own[session][usize::from(has(session))].clone()),
        );
        files
    }

    /// Has one session make one change.
    fn change(&mut self, dice: &mut Dice, agents: &mut [Mcp; 3], serial: usize) {
        if dice.below(4) == 0 {
            let session = dice.below(3);
            let (agent, files) = (&mut agents[session], &mut self.own[session][1]);
            let fresh = format!("{}/made {serial}.txt", SESSIONS[session]);
            let old = files.keys().nth(dice.below(files.len() + 1)).cloned();
            let Some(old) = old else {
                agent.write(&fresh, &format!("made {serial}\n")).ok();
                return drop(files.insert(fresh, format!("made {serial}\n")));
            };
            agent.read(&old).ok();
            let text = files.remove(&old).unwrap();
            match dice.below(3) {
                0 => drop(agent.call("delete", json!({"file_path": old})).ok()),
                1 => {
                    agent.call("rename", json!({"from": old, "to": fresh})).ok();
                    files.insert(fresh, text);
                }
                _ => {
                    agent.write(&old, &format!("{text}more {serial}\n")).ok();
                    files.insert(old, format!("{text}more {serial}\n"));
                }
            }
            return;
        }
        let file = dice.below(2);
        let part = &mut self.shared[file][dice.below(PARTS)];
        let (line, at) =
            (format!("{} wrote {serial}", SESSIONS[part.owner]), dice.below(part.is.len() + 1));
        match dice.below(4) {
            _ if part.is_tight => part.is = vec![line],
            0 if at < part.is.len() => drop(part.is.remove(at)),
            1 if at < part.is.len() => part.is[at] = line,
            2 => drop(part.is.splice(at..at, [line + " {", String::new(), "}".into()])),
            _ => part.is.insert(at, line),
        }
        let agent = &mut agents[part.owner];
        agent.read(SHARED[file]).ok();
        agent.write(SHARED[file], &self.files(|_| true)[SHARED[file]]).ok();
    }
}

fn play(seed: u64) -> (Scratch, Model, Dice) {
    let (tree, mut dice) = (Scratch::new(ONEPEN), Dice(seed));
    let mut model = Model::new(&mut dice);
    model.files(|_| false).iter().for_each(|(path, text)| tree.write(path, text));
    commit_all(&tree);
    let mut agents = SESSIONS.map(|name| tree.mcp(name));
    (0..CHANGES).for_each(|serial| model.change(&mut dice, &mut agents, serial));
    assert_eq!(on_disk(&tree), model.files(|_| true), "seed {seed}");
    (tree, model, dice)
}

fn on_disk(tree: &Scratch) -> Files {
    let mut files = Files::new();
    for folder in ["", "src/", "ann/", "bob/", "cat/"] {
        for entry in fs::read_dir(tree.path(folder)).unwrap().map(Result::unwrap) {
            let path = format!("{folder}{}", entry.file_name().to_str().unwrap());
            files.extend(entry.path().is_file().then(|| (path.clone(), tree.read(&path))));
        }
    }
    files
}

fn in_head(tree: &Scratch) -> Files {
    let names = tree.git(&["ls-tree", "-rz", "--name-only", "HEAD"]);
    names.split_terminator('\0').map(|path| (path.into(), crate::in_head(tree, path))).collect()
}

#[test]
fn undoing_one_of_several_sessions_gives_the_bytes_of_its_never_having_worked() {
    for seed in seeds() {
        let (tree, model, _) = play(seed);
        for (undone, name) in SESSIONS.iter().enumerate() {
            let (ran, without) =
                (tree.run(&["undo", "--session", name]), model.files(|it| it != undone));
            assert_eq!(on_disk(&tree), without, "seed {seed}, {name}: {ran}");
            if without != model.files(|_| true) {
                tree.run(&["undo", &newest_id(&tree)]).ok();
                assert_eq!(on_disk(&tree), model.files(|_| true), "seed {seed}, {name} again");
            }
        }
    }
}

#[test]
fn committing_each_session_in_any_order_ends_at_the_work_tree() {
    for seed in seeds() {
        let (tree, model, mut dice) = play(seed + 1_000);
        let (mut waiting, mut done) = (vec![0, 1, 2], Vec::new());
        // Work that was undone and brought back is still its session's.
        if seed % 2 == 1
            && tree.run(&["undo", "--session", SESSIONS[dice.below(3)]]).code == Some(0)
        {
            tree.run(&["undo", &newest_id(&tree)]).ok();
        }
        while !waiting.is_empty() {
            done.push(waiting.remove(dice.below(waiting.len())));
            let ran =
                tree.run(&["commit", "--session", SESSIONS[done[done.len() - 1]], "-m", "work"]);
            assert_eq!(
                in_head(&tree),
                model.files(|it| done.contains(&it)),
                "seed {seed}, {done:?}: {ran}"
            );
        }
        assert_eq!(on_disk(&tree), model.files(|_| true), "seed {seed}");
        assert_eq!(tree.git(&["status", "--porcelain"]), "", "seed {seed}");
    }
}
