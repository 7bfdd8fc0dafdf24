//! A hundred sessions for ten minutes, with messages, traced commands, branches, syncs and kills.
//!
//! Clients are killed throughout. The coordinator is killed only in the first third, since a leak
//! shows only in one that lives on.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    mcp::Reply,
    report::{Figure, Row, Target},
    rig::{Checkout, Counter, FILE_BYTES, Rig, memory, source},
};

const SESSIONS: usize = 100;
const FILES: usize = 10;

#[derive(Default)]
struct Tally {
    edits: usize,
    undone: usize,
    messages: usize,
    commands: usize,
    client_kills: usize,
}

pub fn run(rig: &Rig) -> Result<Vec<Row>> {
    let checkout = rig.checkout()?;
    (0..FILES).try_for_each(|number| {
        checkout.write(&format!("{number}.rs"), &source(FILE_BYTES, number as u64))
    })?;
    checkout.commit_all()?;
    checkout.git(&["init", "--quiet", "--bare", "../remote"])?;
    checkout.git(&["remote", "add", "origin", "../remote"])?;
    checkout.git(&["push", "--quiet", "--set-upstream", "origin", "HEAD:main"])?;
    let (start, length) = (Instant::now(), Duration::from_secs(rig.scale(600) as u64));
    let (mut total, mut kills, mut samples) = (Tally::default(), 0, Vec::new());
    thread::scope(|scope| {
        let checkout = &checkout;
        let sessions: Vec<_> = (0..SESSIONS)
            .map(|number| scope.spawn(move || session(checkout, number, start + length)))
            .collect();
        let shipping = scope.spawn(move || ship(checkout, start + length, length / 60));
        while start.elapsed() < length * 19 / 20 {
            thread::sleep(length / 120);
            let Some(pid) = checkout.coordinator()? else { continue };
            if start.elapsed() < length / 3 {
                kills += usize::from(
                    checkout.program("kill", &["-KILL", &pid.to_string()]).status()?.success(),
                );
            } else if start.elapsed() > length / 2 {
                samples.push([
                    memory(pid, "VmRSS")?,
                    fs::read_dir(format!("/proc/{pid}/fd"))?.count() as f64,
                ]);
            }
        }
        for session in sessions {
            let tally = session.join().expect("a session does not panic")?;
            total.edits += tally.edits;
            total.undone += tally.undone;
            total.messages += tally.messages;
            total.commands += tally.commands;
            total.client_kills += tally.client_kills;
        }
        shipping.join().expect("shipping does not panic")
    })?;
    let Tally { edits, undone, messages, commands, client_kills } = total;
    eprintln!(
        "{edits} edits, none lost, {undone} repeated after a kill; {messages} messages, {commands} commands, {kills} kills of the coordinator, {client_kills} of clients"
    );
    let (early, late) = samples.split_at(samples.len() / 2);
    let mean = |samples: &[[f64; 2]], which: usize| {
        samples.iter().map(|sample| sample[which]).sum::<f64>() / samples.len() as f64
    };
    let flat = Some(Target::AtMost(1.1));
    Ok(vec![
        Row::ratio(
            "The coordinator's memory, last quarter",
            mean(late, 0),
            ("third quarter", Figure::Bytes(mean(early, 0))),
            flat,
        ),
        Row::ratio(
            "Its open handles, last quarter",
            mean(late, 1),
            ("third quarter", Figure::Count(mean(early, 1))),
            flat,
        ),
    ])
}

/// Commits one session after another to a branch, has upstream take that, and syncs.
fn ship(checkout: &Checkout, end: Instant, pause: Duration) -> Result<()> {
    let (mut shipped, mut refused) = (0, 0);
    for number in (0..SESSIONS).take_while(|_| Instant::now() + pause < end) {
        thread::sleep(pause);
        let (session, branch) = (format!("s{number}"), format!("work{number}"));
        let commit =
            ["commit", "--session", &session, "--branch", &branch, "--partial", "-m", "work"];
        // A kill of the coordinator can end either command, and a session may have no work yet.
        let is_shipped = checkout.onepen(&commit).output()?.status.success()
            && checkout.git(&["push", "--quiet", "origin", &format!("{branch}:main")]).is_ok();
        let synced = checkout.onepen(&["sync"]).output()?;
        match is_shipped && synced.status.success() {
            true => shipped += 1,
            false => refused += 1,
        }
        eprint!("{}", String::from_utf8_lossy(&synced.stderr));
    }
    eprintln!("{shipped} branches were merged and synced, and {refused} were not");
    ensure!(shipped > refused, "most branches were not shipped");
    Ok(())
}

/// Each edit's old text is the session's last one, so a lost edit fails the next.
fn session(checkout: &Checkout, number: usize, end: Instant) -> Result<Tally> {
    let (name, file) = (format!("s{number}"), format!("{}.rs", number % FILES));
    let (mut random, mut counter, mut tally) =
        (fastrand::Rng::with_seed(number as u64), Counter::new(number / FILES), Tally::default());
    let mut mcp = checkout.reader(&name, &file)?;
    let notes = format!("notes-{number}.txt");
    while Instant::now() < end {
        thread::sleep(Duration::from_millis(random.u64(..800)));
        match random.u32(..200) {
            0 => {
                drop(mcp);
                mcp = checkout.reader(&name, &file)?;
                tally.client_kills += 1;
            }
            1..3 => {
                let script = format!("echo {} >> {notes}", counter.count);
                crate::rig::run(&mut checkout.onepen(&[
                    "exec",
                    "--session",
                    &name,
                    "--",
                    "sh",
                    "-c",
                    &script,
                ]))?;
                tally.commands += 1;
            }
            3..13 => {
                let message = json!({"to": "all", "text": format!("at {}", counter.count)});
                let Reply { text, is_error, .. } = mcp.try_call("message", message)?;
                // Just after a kill of the coordinator, a session may be the only one.
                ensure!(!is_error || text.starts_with("NOT_FOUND"), "message failed: {text}");
                tally.messages += usize::from(!is_error);
            }
            13..40 => drop(mcp.read(&file)?),
            _ => {
                let edit = counter.step();
                // A kill can undo an edit and say so. If it had landed, its repeat would fail.
                while let Err(error) = mcp.edit(&file, edit.clone()) {
                    let is_undone = error.to_string().contains("OPERATION_ABORTED");
                    ensure!(is_undone, "{name}'s edit {}: {error}", counter.count);
                    tally.undone += 1;
                }
                tally.edits += 1;
            }
        }
    }
    let lines = if tally.commands == 0 { 0 } else { checkout.text(&notes)?.lines().count() };
    ensure!(lines == tally.commands, "{notes} has {lines} lines of {}", tally.commands);
    counter.check(checkout, &file).map(|()| tally)
}
