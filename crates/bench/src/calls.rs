//! One session's calls, one at a time.

use anyhow::Result;
use serde_json::json;

use crate::{
    report::{Figure, Row, Target},
    rig::{Counter, FILE_BYTES, Rig, source},
    sample::in_turns,
};

pub fn edit(rig: &Rig) -> Result<Vec<Row>> {
    let (checkout, text) = (rig.checkout()?, source(FILE_BYTES, 1));
    ["ours.rs", "peer.rs", "floor.rs"].iter().try_for_each(|file| checkout.write(file, &text))?;
    checkout.commit_all()?;
    let (mut ours, mut peer) = (checkout.reader("ann", "ours.rs")?, checkout.peer()?);
    let (mut our_count, mut peer_count) = (Counter::new(40), Counter::new(40));
    let mut peer_edit = || {
        let (old, new) = peer_count.step();
        peer.call("edit_file", json!({"path": checkout.root.join("peer.rs"), "edits": [{"oldText": old, "newText": new}]}))
    };
    let [floor, ours, peer] = in_turns(
        rig.scale(150),
        20,
        [
            &mut || checkout.floor("floor.rs", &text),
            &mut || ours.edit("ours.rs", our_count.step()),
            &mut peer_edit,
        ],
    )?;
    our_count.check(&checkout, "ours.rs")?;
    peer_count.check(&checkout, "peer.rs")?;
    Ok(vec![
        Row::time(
            "Durable edit of a 15 KB file, median",
            ours.median(),
            ("floor", floor.median()),
            2.0,
        ),
        Row::ratio(
            "The same, beside the peer",
            ours.median(),
            ("peer", Figure::Seconds(peer.median())),
            Some(Target::AtMost(1.0)),
        ),
        Row::time(
            "Durable edit, 99th percentile",
            ours.percentile(99),
            ("floor", floor.percentile(99)),
            3.0,
        ),
    ])
}

pub fn read(rig: &Rig) -> Result<Vec<Row>> {
    let checkout = rig.checkout()?;
    checkout.write("a.rs", &source(FILE_BYTES, 1))?;
    let (mut ours, mut peer) = (checkout.mcp("ann")?, checkout.peer()?);
    let mut peer_read = || peer.call("read_text_file", json!({"path": checkout.root.join("a.rs")}));
    let [ours, peer] = in_turns(rig.scale(150), 20, [&mut || ours.read("a.rs"), &mut peer_read])?;
    Ok(vec![Row::time("Read of that file", ours.median(), ("peer", peer.median()), 0.5)])
}

pub fn many_files(rig: &Rig) -> Result<Vec<Row>> {
    let checkout = rig.checkout()?;
    let (mut many, mut single) = (checkout.mcp("ann")?, checkout.mcp("bob")?);
    let mut files = Vec::new();
    for number in 0..100 {
        let (file, text) =
            (format!("src/part{}/file{number}.rs", number % 10), source(FILE_BYTES, number));
        let line =
            text.lines().find(|line| line.contains(&Counter::new(40).text())).unwrap_or_default();
        checkout.write(&file, &text)?;
        many.read(&file)?;
        files.push((file, line.to_owned()));
    }
    checkout.write("single.rs", &source(FILE_BYTES, 100))?;
    checkout.commit_all()?;
    single.read("single.rs")?;
    let (mut count, mut single_count) = (Counter::new(40), Counter::new(40));
    let mut patch = || {
        let (old, new) = count.step();
        let mut patch = "*** Begin Patch\n".to_owned();
        for (file, line) in &mut files {
            let before = std::mem::replace(line, line.replace(&old, &new));
            patch += &format!("*** Update File: {file}\n@@\n-{before}\n+{line}\n");
        }
        many.call("apply_patch", json!({"patch": patch + "*** End Patch\n"}))
    };
    // The first few edits after a patch would pay for its clean-up.
    let mut edit = || {
        Ok(in_turns(1, 15, [&mut || single.edit("single.rs", single_count.step())])?[0].median())
    };
    let [patch, edit] = in_turns(rig.scale(30), 1, [&mut patch, &mut edit])?;
    files.iter().try_for_each(|(file, _)| count.check(&checkout, file))?;
    Ok(vec![Row::time(
        "A change of 100 such files",
        patch.median(),
        ("one edit", edit.median()),
        25.0,
    )])
}
