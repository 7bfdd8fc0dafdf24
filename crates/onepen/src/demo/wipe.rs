//! The second act: one agent's command runs `git checkout .` over another's edits, and over a file
//! that the person saves while that command runs.

use std::{env, process::Stdio, thread, time::Duration};

use anstream::println;
use anyhow::Result;

use super::{
    checkout::{Checkout, Waiting, Way, output},
    edits::{Edit, NOTES},
    table,
};
use crate::output::FAINT;

const NOTE_LINES: usize = 10;

/// How far into the command the person saves. The command stands for a build or a test run.
const SAVE_AFTER: Duration = Duration::from_secs(1);

pub fn run(checkouts: &[Checkout]) -> Result<()> {
    let notes: Vec<_> = (1..=NOTE_LINES).map(|number| format!("- My idea {number}\n")).collect();
    let story = format!(
        "agent-0 has made its edits. While agent-1 runs a script, you save {NOTE_LINES} lines\n\
         in your editor. The script ends in `git checkout .`."
    );
    table::begin("\nA wipe.", &story, ["written", "on disk", "lost"]);
    for checkout in checkouts {
        output(&mut checkout.agent(0))?;
        let count = || Ok::<_, anyhow::Error>(Edit::found(|file| checkout.read(file))?.len());
        let edits = count()?;
        let told = wipe(checkout, &notes.concat())?;
        let saved = checkout.read(NOTES)?;
        let notes_kept = notes.iter().filter(|note| saved.contains(*note)).count();
        for (whose, made, kept) in
            [("agent-0's", edits, count()?), ("yours", NOTE_LINES, notes_kept)]
        {
            table::row(
                &format!("{}: {whose}", checkout.way.label()),
                [made, kept, made - kept],
                "",
            );
            table::expect(checkout.way == Way::Plain || kept == made)?;
        }
        if checkout.way == Way::Onepen {
            println!("\n{FAINT}agent-1 was told:{FAINT:#}");
            told.lines().take(2).for_each(|line| println!("{FAINT}  {line}{FAINT:#}"));
        }
    }
    Ok(())
}

/// Returns what the wiping agent was told.
fn wipe(checkout: &Checkout, notes: &str) -> Result<String> {
    let mut script = match checkout.way {
        Way::Plain => checkout.onepen("demo --wipe"),
        Way::Onepen => {
            let mut exec = checkout.onepen("exec --session agent-1 --");
            exec.arg(env::current_exe()?).args(["demo", "--wipe"]);
            exec
        }
    };
    let mut script = Waiting::start(script.stderr(Stdio::piped()))?;
    thread::sleep(SAVE_AFTER);
    checkout.save(NOTES, &(checkout.read(NOTES)? + notes))?;
    script.release();
    Ok(String::from_utf8_lossy(&script.child.wait_with_output()?.stderr).into_owned())
}
