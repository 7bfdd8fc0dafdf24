//! Where operating systems differ: readers beside a replacement, held files, and spellings.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use onepen_testkit::{Ran, Scratch};

use crate::{ONEPEN, folder_of_git, scratch};

#[test]
fn eight_servers_make_400_edits_to_crlf_files_and_no_reader_finds_one_missing_or_torn() {
    const FILES: [&str; 2] = ["a.txt", "src/b.txt"];
    const AGENTS: usize = 8;
    const LINES: usize = 200;
    let content = |state| (0..LINES).map(|n| format!("{state} {n:03}\r\n")).collect::<String>();
    let (before, after) = (content("todo"), content("done"));
    let tree = scratch();
    FILES.iter().for_each(|file| tree.write(file, &before));

    // Each agent has every eighth line, so nearly every edit meets a changed neighbour.
    let work = |agent: usize| {
        let mut server = tree.mcp(&format!("agent{agent}"));
        FILES.iter().for_each(|file| drop(server.read(file).ok()));
        for n in (agent..LINES).step_by(AGENTS) {
            for file in FILES {
                server.edit(file, &format!("todo {n:03}\n"), &format!("done {n:03}\n")).ok();
            }
        }
    };
    let finished = AtomicBool::new(false);
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut midway = 0;
            while !finished.load(Ordering::Acquire) {
                for file in FILES {
                    let found = fs::read_to_string(tree.path(file)).unwrap();
                    assert_eq!(found.replace("todo", "done"), after);
                    midway += usize::from(found != before && found != after);
                }
            }
            midway
        });
        let agents: Vec<_> = (0..AGENTS).map(|agent| scope.spawn(move || work(agent))).collect();
        let failed = agents.into_iter().filter_map(|agent| agent.join().err()).count();
        finished.store(true, Ordering::Release);
        assert_eq!(failed, 0);
        assert!(reader.join().unwrap() > 0, "the reader never looked during the edits");
    });
    FILES.iter().for_each(|file| assert_eq!(tree.read(file), after));
    assert_eq!(tree.log(&[]).len(), 400);
}

#[test]
fn doctor_warns_of_a_cloud_synced_workspace_and_state() {
    let tree = Scratch::at(ONEPEN, "OneDrive - Work");
    let doctor = || Ran::of(tree.command(&["doctor"]).env("PATH", folder_of_git())).ok();
    // The first run makes the state.
    doctor();
    let report = doctor();
    for what in ["The workspace ", "The state "] {
        let warns = |line: &str| line.contains(what) && line.contains("cloud-synced");
        assert!(report.lines().any(warns), "{report}");
    }
}

#[cfg(windows)]
mod windows {
    use std::{fs::File, os::windows::fs::OpenOptionsExt};

    use serde_json::json;

    use crate::{lines, scratch, two_readers};

    const FILE_SHARE_READ: u32 = 1;

    #[test]
    fn a_patch_that_meets_a_held_file_changes_nothing_and_lands_once_it_is_free() {
        let tree = scratch();
        let [mut ann, _] = two_readers(&tree, 1);
        let patch = json!({"patch": "*** Begin Patch\n*** Add File: docs/new.txt\n+new\n\
            *** Update File: notes.txt\n@@\n-line 1 of the file\n+one\n*** End Patch\n"});
        let mut options = File::options();
        let held = options.read(true).share_mode(FILE_SHARE_READ).open(tree.path("notes.txt"));

        let refusal = ann.call("apply_patch", patch.clone()).refused("PERMISSION_DENIED");
        assert!(
            refusal.contains("notes.txt") && refusal.contains("keeps the file open"),
            "{refusal}"
        );
        assert_eq!((tree.read("notes.txt"), tree.exists("docs")), (lines(1), false));

        drop(held);
        ann.call("apply_patch", patch).ok();
        assert_eq!(tree.read("notes.txt") + &tree.read("docs/new.txt"), "one\nnew\n");
    }

    #[test]
    fn a_claim_binds_every_spelling_of_its_file() {
        let tree = scratch();
        let [mut ann, mut bob] = two_readers(&tree, 1);
        ann.call("claim_files", json!({"paths": ["notes.txt", "new folder/é.txt"]})).ok();
        let full = tree.path("notes.txt").to_str().unwrap().to_owned();
        let git_bash = format!("/{}{}", full[..1].to_lowercase(), full[2..].replace('\\', "/"));
        let relative = ["NOTES.TXT", r".\a\..\notes.txt", r"NEW FOLDER\É.TXT"].map(String::from);
        let absolute = [full.to_uppercase(), full.to_lowercase(), format!(r"\\?\{full}"), git_bash];
        for spelled in relative.iter().chain(&absolute) {
            bob.write(spelled, "mine\n").refused("FILE_BUSY");
        }
        for spelled in ["notes.txt.", "notes.txt ", "notes.txt:x", "nul", r"GIT~1\config"] {
            bob.write(spelled, "mine\n").refused("PATH_NOT_ALLOWED");
        }
        assert_eq!(tree.read("notes.txt"), lines(1));
    }

    #[test]
    fn every_tool_works_on_a_path_of_more_than_260_characters() {
        let tree = scratch();
        let mut ann = tree.mcp("ann");
        let folder = ["a long name"; 30].join(r"\");
        let [first, second] = ["a.txt", "b.txt"].map(|name| format!(r"{folder}\{name}"));
        ann.write(&first, "one\r\n").ok();
        ann.edit(tree.path(&first).to_str().unwrap(), "one", "two").ok();
        ann.call("rename", json!({"from": first, "to": second})).ok();
        assert!(ann.read(&second).ok().contains("two"));
        ann.call("delete", json!({"file_path": second})).ok();
        assert_eq!(tree.path(&folder).read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_rename_of_letter_case_alone_changes_the_stored_name() {
        let tree = scratch();
        let [mut ann, _] = two_readers(&tree, 1);
        ann.call("rename", json!({"from": "notes.txt", "to": "Notes.TXT"})).ok();
        assert!(tree.path("notes.txt").canonicalize().unwrap().ends_with("Notes.TXT"));
        ann.edit("notes.txt", "line 1", "one").ok();
    }

    #[test]
    fn an_edit_under_another_spelling_leaves_the_name_as_it_was() {
        let tree = scratch();
        let [mut ann, _] = two_readers(&tree, 1);
        ann.edit("NOTES.TXT", "line 1", "one").ok();
        assert!(tree.path("notes.txt").canonicalize().unwrap().ends_with("notes.txt"));
        assert_eq!(tree.log(&[])[0]["paths"], json!(["notes.txt"]));
    }
}
