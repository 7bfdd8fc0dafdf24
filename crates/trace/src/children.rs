//! The keeper's children: those that it starts and reports on, and the orphans that it inherits.

use std::{
    collections::HashMap, fs::File, io, os::fd::AsRawFd, process::Command, sync::Arc, thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::{platform, report::Report};

/// How soon the reaper looks again when there is no child at all.
const CHILDLESS_PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(crate) struct Children {
    /// Where to report each one's end. The reaper takes no child while this is locked.
    started: Mutex<HashMap<i32, Arc<File>>>,
    ended: Condvar,
}

impl Children {
    /// Starts a program, and reports on it as [`Kept`](crate::Kept) expects.
    pub(crate) fn start(&self, command: &mut Command, reports: &Arc<File>) -> Option<i32> {
        platform::before_exec(command, reports.as_raw_fd(), |pid| Report::Forked.with(pid));
        let mut started = self.started.lock();
        match command.spawn() {
            Ok(child) => {
                started.insert(child.id() as i32, reports.clone());
                Some(child.id() as i32)
            }
            Err(error) => {
                Report::Failed.send(reports, error.raw_os_error().unwrap_or(libc::EINVAL), &[]);
                None
            }
        }
    }

    /// Lets a child run on by itself.
    pub(crate) fn disown(&self, child: i32) {
        self.started.lock().remove(&child);
        self.ended.notify_all();
    }

    /// Kills a child that has not ended, and so whose pid is still its own.
    pub(crate) fn kill(&self, child: i32) -> io::Result<()> {
        let started = self.started.lock();
        match Pid::from_raw(child) {
            Some(pid) if started.contains_key(&child) => {
                Ok(rustix::process::kill_process(pid, Signal::KILL)?)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn reap_for_ever(&self) {
        loop {
            // The child stays until its end is reported, so a keeper that is killed in between
            // leaves the status to the caller.
            let Ok((child, status)) = platform::await_any_child() else {
                thread::sleep(CHILDLESS_PAUSE);
                continue;
            };
            let mut started = self.started.lock();
            let taken = if libc::WIFSTOPPED(status) {
                if let (Some(reports), libc::SIGTSTP) =
                    (started.get(&child), libc::WSTOPSIG(status))
                {
                    Report::Suspended.send(reports, 0, &[]);
                }
                WaitIdOptions::STOPPED
            } else {
                if let Some(reports) = started.remove(&child) {
                    Report::Ended.send(&reports, status, &[]);
                }
                WaitIdOptions::EXITED
            };
            let take =
                |pid| rustix::process::waitid(WaitId::Pid(pid), taken | WaitIdOptions::NOHANG);
            if let Some(Err(error)) = Pid::from_raw(child).map(take) {
                tracing::debug!(%error, "a child was reaped elsewhere");
            }
            self.ended.notify_all();
        }
    }

    pub(crate) fn await_end(&self, child: i32) {
        self.ended.wait_while(&mut self.started.lock(), |started| started.contains_key(&child));
    }

    /// Waits until the end of every started program is reported.
    pub(crate) fn await_all(&self) {
        self.ended.wait_while(&mut self.started.lock(), |started| !started.is_empty());
    }
}
