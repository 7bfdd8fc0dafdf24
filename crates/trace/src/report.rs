//! What the keeper tells whoever had it start a program.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{
            ffi::{OsStrExt, OsStringExt},
            process::ExitStatusExt,
        },
    },
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    io::{Errno, FdFlags},
    process::{Pid, Signal, WaitOptions},
};

use crate::process::Process;

/// Tells the keeper which of its descriptors takes the reports.
pub(crate) const REPORTS_VARIABLE: &str = "ONEPEN_KEEPER_REPORTS";

/// A keeper with nothing left to keep is gone well within this.
const LEAVING: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// A report is its kind and a number.
#[derive(Clone, Copy)]
pub(crate) enum Report {
    /// The pid. The child itself says so, before its program runs.
    Forked = 1,
    /// The error for which the program could not be run.
    Failed,
    /// The wait status.
    Ended,
    /// The program has suspended itself, as one that reads Ctrl-Z itself does.
    Suspended,
    /// The length of the path that follows, of a program that ran without its privileges.
    Unprivileged,
}

impl Report {
    pub(crate) fn with(self, number: i32) -> [u8; 5] {
        let [a, b, c, d] = number.to_ne_bytes();
        [self as u8, a, b, c, d]
    }

    /// Whoever asked for the reports may have gone, as when a daemon outlives its command.
    pub(crate) fn send(self, mut to: &File, number: i32, rest: &[u8]) {
        if let Err(error) = to.write_all(&[&self.with(number), rest].concat()) {
            tracing::debug!(%error, "nobody takes the keeper's report");
        }
    }

    pub(crate) fn unprivileged(to: &File, program: &Path) {
        let path = program.as_os_str().as_bytes();
        Self::Unprivileged.send(to, path.len() as i32, path);
    }
}

/// A program that a keeper has started for this process. If this is dropped before the program
/// ends, as when this process is killed, the keeper kills the program.
pub struct Kept {
    reports: File,
    pid: i32,
    keeper: Option<Child>,
    unprivileged: BTreeSet<PathBuf>,
}

impl Kept {
    /// Runs `keeper`, a program that calls [`keep`](crate::keep). `None` if tracing could not
    /// start, and then the command has not run.
    pub fn start(keeper: &mut Command) -> io::Result<Option<Self>> {
        // If the keeper is killed, the command becomes this process's child.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let (reports, sender) = io::pipe()?;
        rustix::io::fcntl_setfd(&sender, FdFlags::empty())?;
        let mut keeper = keeper.env(REPORTS_VARIABLE, sender.as_raw_fd().to_string()).spawn()?;
        drop(sender);
        match Self::hear(OwnedFd::from(reports).into()) {
            Some(mut kept) => {
                kept.keeper = Some(keeper);
                Ok(Some(kept))
            }
            None => keeper.wait().map(|_| None),
        }
    }

    pub(crate) fn hear(reports: File) -> Option<Self> {
        let mut kept = Self { reports, pid: 0, keeper: None, unprivileged: BTreeSet::new() };
        let (kind, pid) = kept.next()?;
        kept.pid = pid;
        (kind == Report::Forked as u8).then_some(kept)
    }

    pub fn id(&self) -> u32 {
        self.pid as u32
    }

    /// The program's status, or why it could not be run.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        while let Some((kind, number)) = self.next() {
            if kind == Report::Ended as u8 {
                return Ok(ExitStatus::from_raw(number));
            } else if kind == Report::Failed as u8 {
                return Err(io::Error::from_raw_os_error(number));
            } else if kind == Report::Unprivileged as u8 {
                let mut path = vec![0; number as usize];
                self.reports.read_exact(&mut path)?;
                self.unprivileged.insert(OsString::from_vec(path).into());
            } else if Process(self.id()).is_stopped() {
                // The shell watches only this process. If the whole group was suspended, this
                // process reads the report when both run again.
                rustix::process::kill_process(rustix::process::getpid(), Signal::TSTP)?;
            }
        }
        // The keeper is dead. Its children are handed over by the time it can be reaped.
        if let Some(mut keeper) = self.keeper.take() {
            keeper.wait()?;
        }
        loop {
            match rustix::process::waitpid(Pid::from_raw(self.pid), WaitOptions::empty()) {
                Ok(Some((_, status))) => return Ok(ExitStatus::from_raw(status.as_raw())),
                Ok(None) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// The set-id programs that ran inside the filter, and so without their privileges.
    pub fn unprivileged(&self) -> impl Iterator<Item = &Path> {
        self.unprivileged.iter().map(PathBuf::as_path)
    }

    /// `None` once the keeper is gone.
    fn next(&mut self) -> Option<(u8, i32)> {
        let mut report = [0; 5];
        self.reports.read_exact(&mut report).ok()?;
        let [kind, number @ ..] = report;
        Some((kind, i32::from_ne_bytes(number)))
    }
}

impl Drop for Kept {
    /// Reaps the keeper unless it stays for a daemon. A container's first process may never do so.
    fn drop(&mut self) {
        let Some(keeper) = &mut self.keeper else { return };
        let hang_up = &mut [PollFd::new(&self.reports, PollFlags::empty())];
        if rustix::event::poll(hang_up, Some(&LEAVING)) == Ok(1)
            && let Err(error) = keeper.wait()
        {
            tracing::debug!(%error, "the keeper cannot be reaped");
        }
    }
}
