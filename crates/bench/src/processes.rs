//! What a process of onepen's costs: to start, to wrap a command, and to keep.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::{
    report::{Figure, Row},
    rig::{Counter, FILE_BYTES, Rig, memory as memory_of, run, source},
    sample::{in_turns, timed},
};

pub fn exec(rig: &Rig) -> Result<Vec<Row>> {
    let checkout = rig.checkout()?;
    for number in 0..rig.scale(100_000) {
        checkout.write(
            &format!("part{}/group{}/file{number}.rs", number % 50, number % 2_000),
            &source(400, number as u64),
        )?;
    }
    checkout.commit_all()?;
    let _live = checkout.reader("ann", "part0/group0/file0.rs")?;
    let mut ours =
        || timed(|| run(&mut checkout.onepen(&["exec", "--session", "ann", "--", "true"])));
    let first = ours()?;
    let [git, ours] = in_turns(
        rig.scale(10),
        3,
        [&mut || timed(|| checkout.git(&["status", "--porcelain"])), &mut ours],
    )?;
    Ok(vec![
        Row::time(
            "`exec -- true` on 100,000 files, warm",
            ours.median(),
            ("`git status`", git.median()),
            0.25,
        ),
        Row::ratio(
            "The first `exec`, which reads them all",
            first,
            ("`git status`", Figure::Seconds(git.median())),
            None,
        ),
        Row::at_most(
            "The coordinator's peak memory there",
            Figure::Bytes(checkout.coordinator_memory("VmHWM")?),
            100e6,
        ),
    ])
}

pub fn start(rig: &Rig) -> Result<Vec<Row>> {
    let fresh = || {
        let checkout = rig.checkout()?;
        checkout.write("a.rs", &source(FILE_BYTES, 1)).map(|()| checkout)
    };
    // With no coordinator and no state: the server starts one, which makes its journal.
    let mut ours = || {
        let checkout = fresh()?;
        let mut mcp = None;
        timed(|| mcp.insert(checkout.mcp("ann")?).read("a.rs"))
    };
    let mut peer = || {
        let checkout = fresh()?;
        let mut mcp = None;
        timed(|| {
            mcp.insert(checkout.peer()?)
                .call("read_text_file", json!({"path": checkout.root.join("a.rs")}))
        })
    };
    let [ours, peer] = in_turns(rig.scale(15), 1, [&mut ours, &mut peer])?;

    let checkout = fresh()?;
    let _live = checkout.reader("ann", "a.rs")?;
    let event = json!({
        "hook_event_name": "PreToolUse",
        "session_id": "s",
        "cwd": checkout.root,
        "permission_mode": "acceptEdits",
        "tool_name": "mcp__onepen__edit",
        "tool_input": {"file_path": checkout.root.join("a.rs"), "old_string": "a", "new_string": "b"},
    });
    let mut hook = || {
        let (seconds, said) = fed(&mut checkout.onepen(&["hook", "claude"]), &event.to_string())?;
        ensure!(said.contains("\"allow\""), "the hook said {said:?}");
        Ok(seconds)
    };
    let [hook, nothing] = in_turns(
        rig.scale(20),
        10,
        [&mut hook, &mut || Ok(fed(&mut checkout.program("/bin/true", &[]), "")?.0)],
    )?;
    Ok(vec![
        Row::time(
            "Cold start to the first read's reply",
            ours.median(),
            ("peer", peer.median()),
            0.25,
        ),
        Row::time("A hook call", hook.median(), ("`/bin/true`", nothing.median()), 3.0),
    ])
}

/// Runs a command on some input, and returns its seconds and all that it wrote.
fn fed(command: &mut Command, input: &str) -> Result<(f64, String)> {
    let mut said = Vec::new();
    let seconds = timed(|| {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        child.stdin.take().context("no pipe")?.write_all(input.as_bytes())?;
        let output = child.wait_with_output()?;
        said = [output.stdout, output.stderr].concat();
        Ok(())
    })?;
    Ok((seconds, String::from_utf8(said)?))
}

pub fn memory(rig: &Rig) -> Result<Vec<Row>> {
    let checkout = rig.checkout()?;
    let mut sessions = Vec::new();
    for number in 0..rig.scale(100) {
        let file = format!("{number}.rs");
        checkout.write(&file, &source(FILE_BYTES, number as u64))?;
        let mut mcp = checkout.reader(&format!("s{number}"), &file)?;
        mcp.edit(&file, Counter::new(0).step())?;
        sessions.push(mcp);
    }
    let mut peer = checkout.peer()?;
    peer.call("read_text_file", json!({"path": checkout.root.join("0.rs")}))?;
    let server = memory_of(sessions[0].pid(), "VmRSS")?;
    let unshared = memory_of(sessions[0].pid(), "RssAnon")?;
    Ok(vec![
        Row::at_most("Resident memory of `onepen mcp`, idle", Figure::Bytes(server), 10e6),
        Row::ratio(
            "The same, beside the peer",
            server,
            ("peer", Figure::Bytes(memory_of(peer.pid(), "VmRSS")?)),
            None,
        ),
        Row::ratio(
            "The part of it that servers do not share",
            unshared,
            ("peer", Figure::Bytes(memory_of(peer.pid(), "RssAnon")?)),
            None,
        ),
        Row::at_most(
            "Of the coordinator with 100 sessions, idle",
            Figure::Bytes(checkout.coordinator_memory("VmRSS")?),
            40e6,
        ),
    ])
}
