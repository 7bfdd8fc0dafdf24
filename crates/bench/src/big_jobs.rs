//! What a big job costs, and what it costs the other sessions.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::{
    report::{Figure, Row},
    rig::{Checkout, Counter, FILE_BYTES, Rig, run, source},
    sample::{Times, in_turns, timed},
};

const FOLDERS: usize = 50;

fn shell(checkout: &Checkout, session: &str, script: &str) -> Command {
    checkout.onepen(&["exec", "--session", session, "--", "sh", "-c", script])
}

/// A script that makes `count` small files in `build`.
fn build(count: usize) -> String {
    let each = count.div_ceil(FOLDERS);
    format!(
        "for n in $(seq {FOLDERS}); do mkdir -p build/$n; \
         seq -f \"output $n %g\" {each} | split -l 1 -a 4 - build/$n/; done"
    )
}

/// Bob edits, asks for the status and runs a command, while Ann's command makes 50,000 files and is
/// settled.
pub fn beside_a_build(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for trace in [true, false] {
        let checkout = rig.checkout()?;
        checkout.write(".onepen.toml", &format!("trace = {trace}\n"))?;
        checkout.write("a.rs", &source(FILE_BYTES, 1))?;
        checkout.commit_all()?;
        let (mut bob, mut counter) = (checkout.reader("bob", "a.rs")?, Counter::new(0));
        let mut edit = || bob.edit("a.rs", counter.step());
        let mut status = || timed(|| run(&mut checkout.onepen(&["status"])));
        let mut exec = || timed(|| run(&mut shell(&checkout, "bob", "true")));
        let alone = in_turns(rig.scale(30), 1, [&mut edit, &mut status, &mut exec])?;

        let mut job = shell(&checkout, "ann", &build(rig.scale(50_000)));
        let (mut job, mut beside) = (job.stderr(Stdio::null()).spawn()?, [const { Vec::new() }; 3]);
        // The first command waits for the job's head start, as it does for any command's.
        exec()?;
        while beside[0].is_empty() || job.try_wait()?.is_none() {
            for (times, seconds) in beside.iter_mut().zip([edit()?, status()?, exec()?]) {
                times.push(seconds);
            }
        }
        ensure!(job.wait()?.success(), "the build has failed");
        let (beside, how) = (beside.map(Times::of), if trace { "traced" } else { "untraced" });
        let calls = ["An edit", "`status`", "`exec -- true`"];
        for (call, (beside, alone)) in calls.iter().zip(beside.iter().zip(&alone)) {
            let work = format!("{call} beside a build of 50,000 files, {how}");
            rows.push(Row::time(work, beside.median(), ("alone", alone.median()), 3.0));
        }
        let slowest = beside.iter().map(|times| times.percentile(100)).fold(0.0, f64::max);
        rows.push(Row::plain("The slowest of those calls", Figure::Seconds(slowest)));
        if trace {
            checkout.await_rest()?;
            let git_status = ["status", "--untracked-files=all"];
            let mut git = || timed(|| checkout.git(&git_status));
            let [git, ours] = in_turns(rig.scale(10), 1, [&mut git, &mut status])?;
            let work = "`status` beside those files";
            rows.push(Row::time(work, ours.median(), ("`git status -uall`", git.median()), 2.0));
            rows.push(commit_of_one(rig, &checkout)?);
        }
    }
    Ok(rows)
}

fn commit_of_one(rig: &Rig, checkout: &Checkout) -> Result<Row> {
    let commit = |counter: &mut Counter, session, commit: &dyn Fn() -> Result<String>| {
        checkout.reader(session, "a.rs")?.edit("a.rs", counter.step())?;
        timed(commit)
    };
    let (mut ours, mut gits) = (Counter::new(10), Counter::new(20));
    run(&mut checkout.onepen(&["commit", "--session", "bob", "-m", "work"]))?;
    let by_onepen = || run(&mut checkout.onepen(&["commit", "--session", "cy", "-m", "work"]));
    let by_git = || checkout.git(&["commit", "-m", "work", "a.rs"]);
    let [ours, git] = in_turns(
        rig.scale(10),
        1,
        [&mut || commit(&mut ours, "cy", &by_onepen), &mut || commit(&mut gits, "di", &by_git)],
    )?;
    Ok(Row::time("A commit of one file beside them", ours.median(), ("git", git.median()), 2.0))
}

/// A checkout with `count` committed files of about `bytes` each in `src`, all read once.
fn with_files(rig: &Rig, count: usize, bytes: usize) -> Result<Checkout<'_>> {
    let checkout = rig.checkout()?;
    for number in 0..count {
        let file = format!("src/part{}/file{number}.rs", number % FOLDERS);
        checkout.write(&file, &source(bytes, number as u64))?;
    }
    checkout.commit_all()?;
    run(&mut shell(&checkout, "ann", "true"))?;
    Ok(checkout)
}

/// Changes the first line of every file.
const CHANGE_ALL: &str = "find src* -type f | xargs sed -i '1s/^/x/'";

pub fn big_commit(rig: &Rig) -> Result<Vec<Row>> {
    let [ours, gits] = [(); 2].map(|()| with_files(rig, rig.scale(5_000), 2_000));
    let (ours, gits) = (ours?, gits?);
    gits.stop()?;
    let mut by_onepen = || {
        run(&mut shell(&ours, "ann", CHANGE_ALL))?;
        ours.await_rest()?;
        let seconds = timed(|| run(&mut ours.onepen(&["commit", "--session", "ann", "-m", "all"])));
        ensure!(ours.git(&["status", "--porcelain"])?.is_empty(), "the commit lacks some files");
        ours.await_rest().and(seconds)
    };
    let mut by_git = || {
        run(&mut gits.program("sh", &["-c", CHANGE_ALL]))?;
        timed(|| gits.git(&["commit", "--all", "-m", "all"]))
    };
    let [ours, git] = in_turns(rig.scale(3), 1, [&mut by_onepen, &mut by_git])?;
    Ok(vec![Row::time("A commit of 5,000 files", ours.median(), ("git", git.median()), 2.0)])
}

/// Each script is run over some files, and over ten times as many or as large.
pub fn settling(rig: &Rig) -> Result<Vec<Row>> {
    let moves = format!("mv src* src$$; {CHANGE_ALL}");
    let replaces = "for f in $(find src -type f); do \
                    head -c $(wc -c <$f) /dev/urandom >${f%.*}.$$; rm $f; done";
    let mut rows = Vec::new();
    for (what, script, small, large) in [
        ("changes 3,000 files", CHANGE_ALL, (300, 2_000), (3_000, 2_000)),
        ("changes 10 files of 2 MB", CHANGE_ALL, (10, 200_000), (10, 2_000_000)),
        ("moves and changes 3,000 files", &moves, (300, 2_000), (3_000, 2_000)),
        ("replaces 30 binaries of 1 MB", replaces, (3, 1_000_000), (30, 1_000_000)),
    ] {
        let [small, large] =
            [small, large].map(|(count, bytes)| with_files(rig, rig.scale(count), bytes));
        let (small, large) = (small?, large?);
        let time = |checkout: &Checkout| timed(|| run(&mut shell(checkout, "ann", script)));
        let [small, large] =
            in_turns(rig.scale(3), 1, [&mut || time(&small), &mut || time(&large)])?;
        let work = format!("A command that {what}");
        rows.push(Row::time(work, large.median(), ("a tenth", small.median()), 12.0));
    }
    Ok(rows)
}

/// Ann reformats a JSON file of 400,000 lines, and Bob wipes that.
pub fn reformat_and_wipe(rig: &Rig) -> Result<Vec<Row>> {
    let (checkout, lines) = (rig.checkout()?, rig.scale(400_000));
    let members = (0..lines).map(|number| format!("  \"k{number}\": {},\n", number * 7 % 1_000));
    checkout.write("a.json", &format!("{{\n{}  \"last\": 0\n}}\n", String::from_iter(members)))?;
    checkout.commit_all()?;
    run(&mut shell(&checkout, "ann", "sed -i 's/^  /    /; s/last/end/' a.json"))?;
    shell(&checkout, "bob", "git checkout .").output()?;
    ensure!(checkout.text("a.json")?.contains("\"end\""), "the wipe was not put back");
    checkout.await_rest()?;
    let peak = checkout.coordinator_memory("VmHWM")?;
    checkout.stop()?;
    Ok(vec![
        Row::at_most(
            "Peak memory when 400,000 lines are reformatted and wiped",
            Figure::Bytes(peak),
            200e6,
        ),
        Row::plain("The state after that", Figure::Bytes(checkout.state_bytes()?)),
    ])
}
