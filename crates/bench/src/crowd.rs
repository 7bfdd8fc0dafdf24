//! Many sessions at once.

use std::{
    io::{Read, Write},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use onepen_workspace::Workspace;
use serde_json::json;

use crate::{
    mcp::Mcp,
    report::{Figure, Row, Target},
    rig::{Checkout, Counter, FILE_BYTES, Rig, source},
    sample::in_turns,
};

const SESSIONS: usize = 32;
const BURST: Duration = Duration::from_millis(700);

struct Writer {
    mcp: Mcp,
    file: String,
    counter: Counter,
}

impl Writer {
    fn new(checkout: &Checkout, file: &str, number: usize) -> Result<Self> {
        Ok(Self {
            mcp: checkout.reader(&format!("s{number}"), file)?,
            file: file.into(),
            counter: Counter::new(number),
        })
    }

    fn edit(&mut self) -> Result<f64> {
        self.mcp.edit(&self.file, self.counter.step())
    }
}

/// Keeps a thread busy with each worker for a moment, and returns the seconds a piece of work.
fn burst<W: Send>(
    checkout: &Checkout,
    workers: &mut [W],
    work: impl Fn(&mut W) -> Result<f64> + Sync,
) -> Result<f64> {
    checkout.await_rest()?;
    let (start, work) = (Instant::now(), &work);
    let done: Result<usize> = thread::scope(|scope| {
        let busy = move |worker: &mut W| {
            let mut done = 0;
            while start.elapsed() < BURST {
                work(worker)?;
                done += 1;
            }
            Ok(done)
        };
        let threads: Vec<_> =
            workers.iter_mut().map(|worker| scope.spawn(move || busy(worker))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a worker does not panic")).sum()
    });
    Ok(start.elapsed().as_secs_f64() / done? as f64)
}

fn rate(work: &str, seconds: f64, (name, base): (&'static str, f64), least: f64) -> Row {
    Row::ratio(
        work,
        1.0 / seconds,
        (name, Figure::PerSecond(1.0 / base)),
        Some(Target::AtLeast(least)),
    )
}

pub fn own_files(rig: &Rig) -> Result<Vec<Row>> {
    let (checkout, text) = (rig.checkout()?, source(FILE_BYTES, 1));
    let (mut writers, mut floors) = (Vec::new(), Vec::new());
    for number in 0..SESSIONS {
        checkout.write(&format!("{number}.rs"), &source(FILE_BYTES, number as u64))?;
        writers.push(Writer::new(&checkout, &format!("{number}.rs"), number)?);
        floors.push(format!("floor{number}.rs"));
    }
    checkout.commit_all()?;
    let mut floor = || burst(&checkout, &mut floors, |file| checkout.floor(file, &text));
    let [floor, ours] = in_turns(
        rig.scale(9),
        1,
        [&mut floor, &mut || burst(&checkout, &mut writers, Writer::edit)],
    )?;
    writers.iter().try_for_each(|writer| writer.counter.check(&checkout, &writer.file))?;
    Ok(vec![rate(
        "32 sessions on their own files",
        ours.median(),
        ("floor, 32 threads", floor.median()),
        0.5,
    )])
}

pub fn one_file(rig: &Rig) -> Result<Vec<Row>> {
    let checkout = rig.checkout()?;
    ["shared.rs", "alone.rs"]
        .iter()
        .try_for_each(|file| checkout.write(file, &source(FILE_BYTES, 1)))?;
    checkout.commit_all()?;
    let mut crowd = (0..SESSIONS)
        .map(|number| Writer::new(&checkout, "shared.rs", number))
        .collect::<Result<Vec<_>>>()?;
    let mut alone = [Writer::new(&checkout, "alone.rs", SESSIONS)?];
    let [one, all] = in_turns(
        rig.scale(9),
        1,
        [&mut || burst(&checkout, &mut alone, Writer::edit), &mut || {
            burst(&checkout, &mut crowd, Writer::edit)
        }],
    )?;
    crowd.iter().try_for_each(|writer| writer.counter.check(&checkout, "shared.rs"))?;
    let counts = || crowd.iter().map(|writer| writer.counter.count as f64);
    let most = ("the luckiest", Figure::Count(counts().fold(0.0, f64::max)));
    Ok(vec![
        rate("32 sessions on one file", all.median(), ("one session", one.median()), 1.0),
        Row::ratio(
            "Edits of the least lucky of them",
            counts().fold(f64::MAX, f64::min),
            most,
            Some(Target::AtLeast(0.5)),
        ),
    ])
}

/// Times one session's edits beside a client that has stopped reading, and beside one that floods.
pub fn bad_clients(rig: &Rig) -> Result<Vec<Row>> {
    const HELLO: &str = "{\"method\":\"hello\",\"params\":{\"protocol\":1}}\n";
    let checkout = rig.checkout()?;
    ["a.rs", "b.rs"].iter().try_for_each(|file| checkout.write(file, &source(FILE_BYTES, 1)))?;
    let writer = std::cell::RefCell::new(Writer::new(&checkout, "a.rs", 0)?);
    let edits = || Ok(in_turns(1, 50, [&mut || writer.borrow_mut().edit()])?[0].median());
    let workspace = Workspace::discover(&checkout.root)?;
    let connect = || workspace.connect()?.ok_or_else(|| anyhow::anyhow!("no coordinator listens"));
    // Each asks for more of the timed session's own file than a socket or a pipe holds.
    let reads = "{\"method\":\"readFile\",\"params\":{\"path\":\"a.rs\"}}\n".repeat(100);

    let mut beside_stalled = || {
        let (mut raw, mut mcp) = (connect()?, checkout.mcp("stalled")?);
        raw.write_all(format!("{HELLO}{reads}").as_bytes())?;
        for _ in 0..20 {
            let line =
                mcp.line("tools/call", json!({"name": "read", "arguments": {"file_path": "a.rs"}}));
            mcp.requests.write_all(line.as_bytes())?;
        }
        edits()
    };
    let mut beside_flood = || {
        let (raw, over) = (connect()?, AtomicBool::new(false));
        raw.set_timeout(Some(Duration::from_millis(50)))?;
        (&raw).write_all(HELLO.as_bytes())?;
        thread::scope(|scope| {
            // A time-out only lets each look at `over` again.
            scope.spawn(|| {
                while !over.load(Ordering::SeqCst) {
                    let _ = (&raw).write_all(reads.as_bytes());
                }
            });
            scope.spawn(|| {
                let mut replies = vec![0; 1 << 16];
                while !over.load(Ordering::SeqCst) {
                    let _ = (&raw).read(&mut replies);
                }
            });
            let seconds = edits();
            over.store(true, Ordering::SeqCst);
            seconds
        })
    };
    let [alone, stalled, flooded] =
        in_turns(rig.scale(9), 1, [&mut || edits(), &mut beside_stalled, &mut beside_flood])?;
    Ok(vec![
        Row::time(
            "An edit beside clients that stop reading",
            stalled.median(),
            ("alone", alone.median()),
            1.5,
        ),
        Row::time(
            "An edit beside a client that floods",
            flooded.median(),
            ("alone", alone.median()),
            1.5,
        ),
    ])
}
