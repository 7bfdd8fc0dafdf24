//! The first act: all agents edit at once.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{
    checkout::{Checkout, Waiting, Way},
    edits::{AGENTS, Edit, FILES},
    table,
};

pub fn run(checkouts: &[Checkout]) -> Result<()> {
    let (edits, files) = (Edit::all().len(), FILES.len());
    table::begin(
        "A race.",
        &format!(
            "{AGENTS} agents make {edits} edits at once in {files} files, each to a line of its own."
        ),
        ["acknowledged", "on disk", "lost"],
    );
    for checkout in checkouts {
        let (done, took) = race(checkout)?;
        let found = Edit::found(|file| checkout.read(file))?;
        let kept = found.iter().filter(|edit| done.contains(&edit.number)).count();
        let took = format!("{:>7.1} s", took.as_secs_f64());
        table::row(checkout.way.label(), [done.len(), kept, done.len() - kept], &took);
        table::expect(checkout.way == Way::Plain || kept == edits)?;
    }
    Ok(())
}

/// Lets the agents go once all are ready, and returns the edits that they report as done.
fn race(checkout: &Checkout) -> Result<(Vec<usize>, Duration)> {
    let agents = (0..AGENTS).map(|number| Waiting::start(&mut checkout.agent(number)));
    let mut agents = agents.collect::<Result<Vec<_>>>()?;
    let start = Instant::now();
    agents.iter_mut().for_each(Waiting::release);
    let mut done = Vec::new();
    for Waiting { mut child, printed } in agents {
        for line in printed {
            done.push(line?.parse()?);
        }
        ensure!(child.wait()?.success(), "One of the demo's agents failed.");
    }
    Ok((done, start.elapsed()))
}
