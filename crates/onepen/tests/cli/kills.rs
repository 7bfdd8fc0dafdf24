//! The coordinator is killed over and over under four busy sessions.

use std::{
    fs,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use onepen_testkit::{Mcp, Scratch, until};
use serde_json::json;

use crate::scratch;

const NAMES: [&str; 4] = ["ann", "bob", "cy", "dee"];
const KILLS: u64 = 20;

/// What one session's acknowledged changes add up to.
#[derive(Clone, Debug, Default, PartialEq)]
struct Work {
    /// Its lines in the file that all share, each added above its anchor.
    lines: Vec<String>,
    /// The file that only it changes.
    own: Option<String>,
}

impl Work {
    fn on_disk(tree: &Scratch, name: &str) -> Self {
        let shared = tree.read("shared.txt");
        let lines = shared.lines().filter(|line| line.starts_with(name)).map(String::from);
        Self { lines: lines.collect(), own: fs::read_to_string(tree.path(name)).ok() }
    }
}

/// Makes one change of some kind, checks its reply against the disk, and says whether it landed.
fn change(tree: &Scratch, agent: &mut Mcp, name: &str, turn: usize, work: &mut Work) -> bool {
    let (line, anchor) = (format!("{name} {turn}"), format!("end of {name}"));
    let mut meant = work.clone();
    let reply = match (turn % 4, &work.own) {
        (0, _) => {
            meant.lines.push(line.clone());
            agent.edit("shared.txt", &anchor, &format!("{line}\n{anchor}"))
        }
        (2, Some(own)) => {
            meant.lines.push(line.clone());
            meant.own = Some(format!("{line}\n"));
            let patch = format!(
                "*** Begin Patch\n*** Update File: {name}\n@@\n-{own}+{line}\n\
                 *** Update File: shared.txt\n@@\n+{line}\n {anchor}\n*** End Patch\n"
            );
            agent.call("apply_patch", json!({"patch": patch}))
        }
        (3, Some(_)) if turn % 8 == 3 => {
            meant.own = None;
            agent.call("delete", json!({"file_path": name}))
        }
        _ => agent.write(name, meant.own.insert(format!("{line}\n"))),
    };
    if reply.is_error {
        let clean = ["OPERATION_ABORTED: ", "COORDINATOR_UNAVAILABLE: "];
        assert!(clean.iter().any(|code| reply.text.starts_with(code)), "{line}: {}", reply.text);
    } else {
        *work = meant;
    }
    assert_eq!(Work::on_disk(tree, name), *work, "{line}: {}", reply.text);
    !reply.is_error
}

/// Kills the work tree's coordinator as soon as it has one, which may still be starting.
fn kill_the_coordinator(tree: &Scratch) {
    let workspace = tree.workspace();
    let pid = || workspace.holder()?.pid;
    let mut victim = None;
    until("a coordinator runs", || {
        victim = pid();
        victim.is_some()
    });
    let kill = match (victim.unwrap(), cfg!(windows)) {
        (pid, true) => Command::new("taskkill").args(["/F", "/PID", &pid.to_string()]).output(),
        (pid, false) => Command::new("sh").args(["-c", &format!("kill -KILL {pid}")]).output(),
    };
    assert!(kill.unwrap().status.success());
    until("it has died", || pid() != victim);
}

#[test]
fn every_reply_agrees_with_the_disk_and_none_is_unknown() {
    let tree = &scratch();
    tree.write("shared.txt", NAMES.map(|name| format!("end of {name}\n")).concat());
    let agents = NAMES.map(|name| {
        let mut agent = tree.mcp(name);
        agent.read("shared.txt").ok();
        (name, agent)
    });
    let (replies, landed) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
    let start = Instant::now();
    thread::scope(|scope| {
        let killer = std::sync::Arc::new(scope.spawn(|| {
            for kill in 0..KILLS {
                // One kill in four follows the last at once, and so hits a start or a recovery.
                if kill % 4 != 3 {
                    let before = replies.load(SeqCst);
                    until("the sessions go on", || replies.load(SeqCst) > before + NAMES.len());
                    thread::sleep(Duration::from_millis(kill * 37 % 200));
                }
                kill_the_coordinator(tree);
            }
        }));
        for (name, mut agent) in agents {
            let killer = killer.clone();
            scope.spawn(move || {
                let mut work = Work::default();
                for turn in (0..).take_while(|_| !killer.is_finished()) {
                    let has_landed = change(tree, &mut agent, name, turn, &mut work);
                    landed.fetch_add(has_landed.into(), SeqCst);
                    replies.fetch_add(1, SeqCst);
                }
            });
        }
    });

    let (replies, landed) = (replies.load(SeqCst), landed.load(SeqCst));
    println!("{KILLS} kills in {:.1?}: {landed} of {replies} changes landed", start.elapsed());
    tree.mcp("eve").read("shared.txt").ok();
    let log = tree.log(&[]);
    assert_eq!(log.iter().filter(|change| change["outcome"] == "applied").count(), landed);
    assert!(landed > replies / 4, "only {landed} of {replies} changes landed");
    assert_eq!(tree.status()["frozen"], json!([]));
    let staging = tree.path(".git/onepen/staging");
    until("staging is empty", || fs::read_dir(&staging).unwrap().count() == 0);
}
