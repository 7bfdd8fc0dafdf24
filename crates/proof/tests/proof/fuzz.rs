//! Seeded fuzzing of frames and paths. `ONEPEN_FUZZ_ROUNDS` sets the length of a run.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
};

use fastrand::Rng;
use onepen_proof::{
    Caller, Case, Flavour, Link, Machine, Scenario,
    files::{files, write_tree},
    path,
    process::RealMachine,
    scenario::create,
};
use onepen_protocol::{
    Call, WorkspacePath,
    change::{MutationStatus, Outcome},
    claim::{ClaimFiles, RenewClaims},
    frame::{Frame, Response, next_frame},
    read::{ByteRange, ReadFile},
    records::{ListChanges, ListEvents},
    resolve::{ReadKept, ShowFreeze},
};
use onepen_workspace::{LastLink, Located, Workspace};
use serde_json::{Value, json};

use crate::support::{FILE, binary, rig};

fn rounds() -> impl Iterator<Item = Rng> {
    let rounds = std::env::var("ONEPEN_FUZZ_ROUNDS").map_or(2_000, |set| set.parse().unwrap());
    (0..rounds).map(Rng::with_seed)
}

#[test]
fn frames_are_the_lines_of_a_stream_however_it_is_cut_up() {
    for mut rng in rounds() {
        let stream: Vec<u8> =
            (0..rng.usize(..60)).map(|_| b"\n\r\0\xffab"[rng.usize(..6)]).collect();
        let (limit, mut source) =
            (rng.usize(..9), BufReader::with_capacity(rng.usize(1..9), &*stream));
        for line in stream.split_inclusive(|byte| *byte == b'\n') {
            let text = line.strip_suffix(b"\n");
            let expected = match text {
                _ if text.unwrap_or(line).len() > limit => Frame::TooLong(line[..=limit].into()),
                Some(text) => Frame::Line(text.into()),
                None => Frame::End,
            };
            let frame = next_frame(&mut source, limit).unwrap();
            assert_eq!(frame, expected, "{stream:?} with the limit {limit}");
            if let Frame::TooLong(_) = frame {
                source.skip_until(b'\n').unwrap();
            }
        }
        assert_eq!(next_frame(&mut source, limit).unwrap(), Frame::End);
    }
}

fn frame<C: Call>(params: C) -> Value {
    json!({ "method": C::METHOD, "params": params })
}

/// Puts an awkward value somewhere in `value`.
fn spoil(value: &mut Value, rng: &mut Rng) {
    let inside = match value {
        Value::Array(items) => rng.choice(items.iter_mut()),
        Value::Object(fields) => rng.choice(fields.values_mut()),
        _ => None,
    };
    if let Some(inside) = inside.filter(|_| rng.u8(..12) > 0) {
        return spoil(inside, rng);
    }
    let numbers = [0, 1, 2, 1 << 32, i64::MAX as u64, i64::MAX as u64 + 1, u64::MAX];
    *value = match rng.u8(..8) {
        0..3 if !value.is_string() => json!(rng.choice(numbers)),
        0..5 => json!(spelling(rng)),
        5 => json!([value.clone(), value.clone()]),
        _ => rng
            .choice([json!(null), json!(-1), json!(0.5), json!([]), json!({}), json!("")])
            .unwrap(),
    };
}

#[test]
fn a_real_coordinator_answers_every_mangled_frame_and_goes_on() {
    let mut machine = RealMachine::new(binary(), &Scenario::before());
    machine.start(None);
    let (mut caller, _) = Scenario::Replace.prepare(&machine);
    let claims = caller.claim("first", &["b.txt"], 60).unwrap();
    let file = path(FILE);
    let read = |offset, byte_range| ReadFile {
        path: path(FILE),
        offset,
        limit: offset,
        byte_range,
        max_bytes: Some(99),
        max_lines: None,
    };
    let mut seeds = vec![
        frame(read(Some(1), None)),
        frame(read(None, Some(ByteRange { start: 1, end: 5 }))),
        frame(ClaimFiles {
            request_id: "c".into(),
            paths: vec![path("c")],
            reason: None,
            ttl_seconds: Some(1),
            execution_epoch: None,
        }),
        frame(RenewClaims { claims }),
        frame(MutationStatus { id: "x".into() }),
        frame(ListChanges {
            sessions: vec!["ann".into()],
            path: Some(file.clone()),
            before: Some(9),
            limit: Some(1),
        }),
        frame(ListEvents { after: u64::from(u32::MAX) }),
        frame(ShowFreeze { path: file.clone() }),
        frame(ReadKept { path: file, version: "00".into() }),
    ];
    seeds.extend(Scenario::ALL.map(|scenario| frame(caller.request("", &scenario.actions()))));
    let Link::Socket(stream) = &mut caller.link else { unreachable!("a real coordinator") };
    for (round, mut rng) in rounds().enumerate() {
        let mut request = rng.choice(&seeds).unwrap().clone();
        for id in ["id", "requestId"]
            .iter()
            .filter_map(|id| request["params"].get(id).map(|_| *id))
            .collect::<Vec<_>>()
        {
            request["params"][id] = json!(round.to_string());
        }
        (0..rng.u8(1..3)).for_each(|_| spoil(&mut request, &mut rng));
        let mut bytes = serde_json::to_vec(&request).unwrap();
        let at = rng.usize(..bytes.len());
        match rng.u8(..12) {
            0 => bytes.truncate(at.max(1)),
            1 => bytes[at] = rng.u8(b'\n' + 1..),
            2 => drop(bytes.splice(at..at, [b'['; 500])),
            _ => {}
        }
        let _case = Case(String::from_utf8_lossy(&bytes).into_owned());
        stream.get_mut().write_all(&[&bytes, &b"\n"[..]].concat()).unwrap();
        let mut line = String::new();
        stream.read_line(&mut line).unwrap();
        let Response { result, error, .. } =
            serde_json::from_str::<Response<Value>>(&line).unwrap();
        assert!(result.is_some() != error.is_some(), "{line}");
        assert!(!line.contains("STORAGE_ERROR") && !line.contains("OUTCOME_UNKNOWN"), "{line}");
    }
    assert_eq!(machine.files()["src/kept.txt"], "kept\n");
    assert_eq!(caller.change("last", &[create("last.txt")]).refusal, None);
}

/// A path made of the pieces that have fooled other programs.
fn spelling(rng: &mut Rng) -> String {
    const PIECES: [&str; 26] = [
        "/", "/", "/", "/", "/", "..", "..", ".", "src", "a.txt", "in", "out", "loop", "up",
        ".git", ".GIT", "git~1", ".onepen", "\\", " ", ":", "\0", "\n", "\u{200c}", "e\u{301}",
        "nul",
    ];
    (0..rng.usize(1..9)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

#[test]
fn a_create_at_any_path_makes_that_one_file_or_nothing_and_never_one_of_git_s() {
    for flavour in Flavour::ALL {
        let rig = rig(flavour);
        let mut caller = Caller::join(&rig, "ann");
        for (round, mut rng) in rounds().enumerate() {
            let spelled = spelling(&mut rng);
            let Ok(parsed) = WorkspacePath::parse(&spelled) else { continue };
            assert!(!parsed.to_string().contains(char::is_control), "{spelled:?}");
            let result = caller.change(&round.to_string(), &[create(&spelled)]);
            if result.outcome == Outcome::Applied {
                let names = spelled.to_lowercase().replace('\u{200c}', "");
                let mut names = names.split('/').map(|name| name.trim_end_matches(['.', ' ']));
                assert!(
                    !names.any(|name| [".git", "git~1", ".onepen"].contains(&name)),
                    "{spelled:?}"
                );
                assert!(rig.disk.text(&spelled).is_some(), "{spelled:?}");
                let top = parsed.names().next().unwrap();
                rig.disk.remove(if top == "src" {
                    &spelled[..4 + spelled[4..].find('/').unwrap_or(spelled.len() - 4)]
                } else {
                    top
                });
            }
            assert_eq!(rig.files(), Scenario::before(), "{spelled:?}: {result:?}");
        }
    }
}

/// The OS is the oracle: where it can resolve a spelling, onepen must name the same file.
#[test]
fn a_spelling_is_located_where_the_os_finds_it_and_never_inside_when_it_is_outside() {
    let around = tempfile::tempdir().unwrap();
    let tree = ["a.txt", "w/.git/HEAD", "w/a.txt", "w/src/a.txt", "elsewhere/a.txt"];
    write_tree(around.path(), &files(&tree.map(|file| (file, "ref: refs/heads/main\n"))));
    #[cfg(unix)]
    for (link, target) in
        [("in", "src"), ("out", "../elsewhere"), ("loop", "loop"), ("src/up", "..")]
    {
        std::os::unix::fs::symlink(target, around.path().join("w").join(link)).unwrap();
    }
    let workspace = Workspace::discover(&around.path().join("w")).unwrap();
    let (root, real_root) = (workspace.root(), fs::canonicalize(workspace.root()).unwrap());
    let mut found = 0;
    for mut rng in rounds() {
        let spelled = format!("./{}", spelling(&mut rng));
        let _case = Case(format!("{spelled:?}"));
        let located = workspace.locate(root, &spelled, LastLink::Follow);
        let (Ok(real), Ok(located)) = (fs::canonicalize(root.join(&spelled)), located) else {
            continue;
        };
        found += 1;
        match located {
            Located::Inside { path, .. } => {
                assert_eq!(fs::canonicalize(root.join(path.as_str())).unwrap(), real)
            }
            Located::Root(_) => assert_eq!(real, real_root),
            Located::Outside(_) => assert!(!real.starts_with(&real_root)),
        }
    }
    assert!(found > 0);
}
