//! Real ext4 under a real coordinator, with the tree on one loop image and the state on another.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use fastrand::Rng;
use onepen_protocol::{
    Code, Version,
    change::Outcome,
    records::{ChangeRecord, ListChanges},
    session::Heartbeat,
};

use crate::{
    Case, Crashes, Ext4, Link, Machine, Scenario,
    process::RealMachine,
    scenario::{EDITED, OLD},
};

/// More boundaries than any scenario has, so that some cuts come after the reply.
const BOUNDARIES: [usize; 2] = [20, 14];

fn volumes() -> io::Result<[Ext4; 2]> {
    let volume =
        || Ext4::new(24).map_err(|error| io::Error::other(format!("{error} (run as root)")));
    Ok([volume()?, volume()?])
}

/// Crashes scenarios at random boundaries until the power has been cut `cuts` times.
pub fn cut_power(binary: &Path, cuts: usize, seed: u64) -> io::Result<Crashes> {
    let (volumes, mut rng, mut crashes) = (volumes()?, Rng::with_seed(seed), Crashes::default());
    rename_an_unflushed_file(&mut crashes, &volumes, binary)?;
    for settled in [false, true] {
        overwrite_in_a_command(&volumes, binary, settled)?;
    }
    let mut boundaries = Scenario::ALL.map(|_| BOUNDARIES[0]);
    for (at, scenario) in Scenario::ALL.into_iter().enumerate().cycle() {
        if crashes.cuts >= cuts {
            break;
        }
        let mut machine = RealMachine::on(&volumes, rng.u64(..), binary, &Scenario::before());
        let traps = [rng.usize(..=boundaries[at]), rng.usize(..BOUNDARIES[1])];
        // The first crash is sometimes a mere kill, whose recovery then has to do the flushing.
        let first = rng.u8(..4) > 0;
        let cuts = [first, rng.u8(..3) == 0, !first];
        if !crashes.case(&mut machine, scenario, traps, cuts)[0] {
            boundaries[at] = traps[0];
        }
    }
    Ok(crashes)
}

/// Most editors do not flush, yet an acknowledged rename vouches for the file's bytes.
fn rename_an_unflushed_file(
    crashes: &mut Crashes,
    volumes: &[Ext4; 2],
    binary: &Path,
) -> io::Result<()> {
    let mut machine = RealMachine::on(volumes, 0, binary, &Scenario::before());
    let source = machine.root().join("src/a.txt");
    fs::remove_file(&source)?;
    fs::write(source, OLD)?;
    crashes.case(&mut machine, Scenario::Rename, [usize::MAX; 2], [true, false, false]);
    Ok(())
}

/// History knows what a shell command destroyed, and once it is `settled`, also who ran it and
/// what it wrote.
fn overwrite_in_a_command(volumes: &[Ext4; 2], binary: &Path, settled: bool) -> io::Result<()> {
    let _case = Case(format!("a command overwrites a file, settled: {settled}"));
    let mut machine = RealMachine::on(volumes, 0, binary, &Scenario::before());
    machine.start(None);
    let (mut caller, _) = Scenario::Replace.prepare(&machine);
    caller.begin_command("command");
    fs::write(machine.root().join("src/a.txt"), EDITED)?;
    volumes[0].sync()?;
    if settled {
        caller.settle_command("command");
    }
    machine.kill();
    fs::write(machine.root().join("src/a.txt"), "saved later\n")?;
    volumes[0].sync()?;
    machine.cut_power();

    machine.start(None);
    caller.rejoin(&machine);
    caller.begin_command("next");
    let changes = Link::person(&machine).ask(ListChanges::default()).changes;
    let old = Some(Version::of(OLD.as_bytes()));
    let record = changes.iter().find(|change| change.files.iter().any(|file| file.old == old));
    let is_whole = |record: &ChangeRecord| {
        record.id == "command" && record.files[0].new == Some(Version::of(EDITED.as_bytes()))
    };
    assert!(record.is_some_and(|record| !settled || is_whole(record)), "{changes:?}");
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trouble {
    /// This many blocks are left on the tree's volume (0) or the state's (1).
    Full(usize, u64),
    ReadOnlyTree,
    ReadOnlyState,
}

/// Tries each scenario on volumes that are full or read-only, and again once they are not.
/// Returns the number of cases.
pub fn refuse_writes(binary: &Path) -> io::Result<usize> {
    use Trouble::{Full, ReadOnlyState, ReadOnlyTree};
    let troubles = [Full(0, 0), Full(0, 1), Full(1, 0), Full(1, 20), ReadOnlyTree, ReadOnlyState];
    let volumes = volumes()?;
    for trouble in troubles {
        for scenario in Scenario::ALL {
            let _case = Case(format!("{scenario:?} with {trouble:?}"));
            // Nothing of the last case may still hold blocks, and free them once the volume is full.
            volumes.iter().try_for_each(Ext4::boot)?;
            suffer(
                RealMachine::on(&volumes, 0, binary, &Scenario::before()),
                &volumes,
                scenario,
                trouble,
            )?;
        }
    }
    volumes.iter().try_for_each(Ext4::boot)?;
    run_a_command_with_little_room(&volumes, binary)?;
    Ok(troubles.len() * Scenario::ALL.len())
}

/// The `git` shim is a copy of the binary here, which must leave the journal its room.
fn run_a_command_with_little_room(volumes: &[Ext4; 2], binary: &Path) -> io::Result<()> {
    let _case = Case("a command, with less room for the state than the binary takes".into());
    let mut machine = RealMachine::on(volumes, 0, binary, &Scenario::before());
    machine.start(None);
    let (mut caller, _) = Scenario::Replace.prepare(&machine);
    let filler = fill(&volumes[1], 256)?;
    let started = caller.begin_command("command");
    fs::write(machine.root().join("src/a.txt"), EDITED)?;
    caller.settle_command("command");
    let git = Path::new(&started.git_shim.expect("a folder with the shim")).join("git");
    assert_eq!(fs::metadata(git)?.len(), fs::metadata(binary)?.len());
    fs::remove_file(filler)
}

fn suffer(
    mut machine: RealMachine,
    volumes: &[Ext4; 2],
    scenario: Scenario,
    trouble: Trouble,
) -> io::Result<()> {
    machine.start(None);
    let (mut caller, request) = scenario.prepare(&machine);
    let mut told = None;
    if trouble == Trouble::ReadOnlyState {
        // A volume cannot turn read-only under an open journal.
        machine.kill();
        volumes[1].set_read_only(true)?;
        let report = machine.spawn(None, true).report().unwrap_or_default();
        assert!(report.starts_with("STORAGE_ERROR"), "{report}");
        volumes[1].set_read_only(false)?;
        machine.start(None);
        caller.rejoin(&machine);
    } else {
        let filler = match trouble {
            Trouble::Full(volume, spare) => Some(fill(&volumes[volume], spare)?),
            _ => volumes[0].set_read_only(true).map(|()| None)?,
        };
        let reply = caller.link.call(request.clone());
        caller.link.ask(Heartbeat {});
        told = reply.as_ref().ok().map(|result| result.outcome);
        let code = reply.map_or_else(Some, |result| result.refusal).map(|refusal| refusal.code);
        let must_fail = match trouble {
            Trouble::Full(0, 0) => scenario != Scenario::Delete,
            Trouble::Full(_, spare) => spare == 0,
            _ => true,
        };
        match code {
            None => assert!(!must_fail, "the volume took the change"),
            Some(code) => {
                assert!(matches!(code, Code::StorageError | Code::OutcomeUnknown), "{code}")
            }
        }
        filler.map_or_else(|| volumes[0].set_read_only(false), fs::remove_file)?;
        volumes.iter().try_for_each(Ext4::sync)?;
    }
    Link::person(&machine).ask(onepen_protocol::change::Reconcile {});
    let verdict = scenario.verdict(&machine, told);
    assert_ne!(verdict, Some(Outcome::Unknown), "it stayed frozen");
    scenario.finish(&machine, &mut caller, &request, verdict);
    Ok(())
}

/// Takes all but `spare` blocks of a volume, and returns the file that holds them.
fn fill(volume: &Ext4, spare: u64) -> io::Result<std::path::PathBuf> {
    let path = volume.path().join("filler");
    let mut file = File::create(&path)?;
    // A flush gives back the blocks that ext4 had set aside, so one round does not fill it.
    for chunk in [1 << 20, 4096, 4096] {
        let zeros = vec![0; chunk];
        while file.write_all(&zeros).is_ok() {}
        volume.sync()?;
    }
    file.set_len(file.metadata()?.len() - spare * 4096)?;
    volume.sync().map(|()| path)
}
