//! The keeper: starts the command inside the filter, and answers its held calls.

use std::{
    collections::BTreeSet,
    env,
    fs::{self, File},
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    process::Command,
    sync::{Arc, LazyLock, mpsc},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec},
    io::Errno,
};

use crate::{
    call::{self, Call, Write},
    children::Children,
    filter, outside,
    platform::{self, Listener, Spare},
    process::Process,
    report::{REPORTS_VARIABLE, Report},
    set_id,
};

/// The first Linux that tells when a filter has no process left, and can hand one a descriptor.
const OLDEST_KERNEL: [u32; 2] = [5, 9];
/// How often the keeper does what is due.
const TICK: Duration = Duration::from_secs(1);

/// Decides on writes. While it thinks, every other write of the command waits.
pub trait Observer {
    /// The arguments with which this binary is the service that the observer asks. Its own writes
    /// must not wait for the observer, so it may have itself [started outside](crate::start_outside).
    fn service(&self) -> &'static [&'static str];

    /// Whether the writes of one call may go ahead. If not, the call fails with `EACCES`.
    fn admit(&mut self, writer: Process, writes: &[Write]) -> bool;

    /// Says whether every write comes to [`admit`](Self::admit) from now on. The first call
    /// precedes the command, and the others come about once a second.
    fn set_sees_all(&mut self, sees_all: bool);

    /// Says that the last process in the filter has ended.
    fn end(&mut self);
}

/// Runs `command` for the [`Kept`](crate::Kept) that started this process, and returns when the
/// last process in the filter has ended. `state` is a folder for the set-id programs' shims.
///
/// On an error before the command has started, the caller runs it untraced.
pub fn keep(mut command: Command, state: &Path, observer: &mut dyn Observer) -> io::Result<()> {
    let reports = env::var(REPORTS_VARIABLE).ok().and_then(|number| number.parse().ok());
    let reports = Arc::new(platform::adopt(reports.ok_or(io::ErrorKind::InvalidInput)?)?);
    let architecture = check_system()?;
    LazyLock::force(&call::VOLUME);
    let inherited = call::inherited()?;
    let descriptors = platform::inherited_descriptors()?;
    rustix::thread::set_name(c"trace-keeper")?;
    platform::outlive_signals();
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    // A filter holds for one thread and what it starts, so the other threads stay outside.
    let children = Arc::new(Children::default());
    let (installed, installation) = mpsc::channel();
    let (go, awaited) = mpsc::channel::<Command>();
    let (has_started, start) = mpsc::channel();
    thread::Builder::new().spawn({
        let (children, reports) = (children.clone(), reports.clone());
        move || {
            installed.send(Listener::install(&filter::program(architecture))).ok()?;
            let child = children.start(&mut awaited.recv().ok()?, &reports)?;
            has_started.send(child).ok()?;
            // A program that asks to die with its parent, as bubblewrap does, dies with this thread.
            children.await_end(child);
            Some(())
        }
    })?;
    let listener = installation.recv().map_err(io::Error::other)??;
    let spare = Spare::start(&listener)?;
    command.env_remove(REPORTS_VARIABLE);
    if listener.costs_privileges {
        command.envs(set_id::path_with_shims(state).map(|path| ("PATH", path)));
    }
    observer.set_sees_all(true);
    observer.admit(Process::this(), &inherited);

    let reaper = children.clone();
    thread::Builder::new().spawn(move || reaper.reap_for_ever())?;
    thread::Builder::new().spawn({
        let (children, reports) = (children.clone(), reports.clone());
        move || {
            let started = start.recv().ok();
            if let Err(error) = step_aside(&descriptors) {
                tracing::warn!(%error, "the keeper still holds something of its caller's");
            }
            started.inspect(|child| outside::follow_caller(&children, *child, &reports));
        }
    })?;
    go.send(command).map_err(io::Error::other)?;

    let mut keeper = Keeper {
        listener,
        spare,
        observer,
        children,
        reports,
        hidden: BTreeSet::new(),
        is_shimming: true,
    };
    keeper.listen()?;
    keeper.observer.end();
    keeper.children.await_all();
    keeper.spare.dismiss();
    Ok(())
}

fn check_system() -> io::Result<u32> {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();
    let release: Vec<u32> = release.split(['.', '-']).map_while(|it| it.parse().ok()).collect();
    // In a sandbox, `/proc` may be that of another pid namespace, or its memory out of reach.
    let is_own_proc = fs::read_link("/proc/self")? == Path::new(&std::process::id().to_string());
    let probe = [0_u8];
    platform::read_memory(std::process::id(), probe.as_ptr().addr() as u64, &mut [0])?;
    match filter::ARCHITECTURE {
        Some(architecture) if is_own_proc && release[..] >= OLDEST_KERNEL[..] => Ok(architecture),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Lets go of what the command has inherited. A host waits until every copy of its pipes is
/// closed, and may kill the whole group while a daemon in another still needs its answers.
fn step_aside(descriptors: &[i32]) -> io::Result<()> {
    platform::release(descriptors)?;
    rustix::process::setpgid(None, None)?;
    env::set_current_dir("/")
}

struct Keeper<'a> {
    listener: Listener,
    spare: Spare,
    observer: &'a mut dyn Observer,
    children: Arc<Children>,
    reports: Arc<File>,
    /// The processes whose writes cannot be seen.
    hidden: BTreeSet<Process>,
    /// Every process with a sandbox of its own bears the mark, so others may have programs started.
    is_shimming: bool,
}

impl Keeper<'_> {
    fn listen(&mut self) -> io::Result<()> {
        let timeout = Timespec::try_from(TICK).map_err(io::Error::other)?;
        let mut ticked = Instant::now();
        loop {
            self.listener.show_life();
            let mut awaited = [
                PollFd::new(&self.listener, PollFlags::IN),
                PollFd::new(&self.spare, PollFlags::IN),
            ];
            match rustix::event::poll(&mut awaited, Some(&timeout)) {
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            let [calls, spare] = awaited.map(|awaited| awaited.revents());
            if !spare.is_empty() {
                self.spare = Spare::start(&self.listener)?;
            }
            if calls.contains(PollFlags::IN) {
                // There is none if a signal has ended the call meanwhile.
                if let Some(held) = self.listener.receive() {
                    self.answer(&held);
                }
            } else if calls.contains(PollFlags::HUP) {
                return Ok(());
            }
            if ticked.elapsed() >= TICK {
                self.hidden.retain(|process| process.is_running());
                self.observer.set_sees_all(self.hidden.is_empty());
                ticked = Instant::now();
            }
        }
    }

    fn answer(&mut self, held: &libc::seccomp_notif) {
        let process = Process(held.pid);
        match call::read(process, &held.data) {
            Call::Writes(writes) => {
                if !writes.is_empty() && !self.observer.admit(process, &writes) {
                    return self.listener.refuse(held.id, Errno::ACCESS);
                }
            }
            Call::Executes(program) => {
                if self.listener.costs_privileges && set_id::is_privileged(&program) {
                    Report::unprivileged(&self.reports, &program.canonicalize().unwrap_or(program));
                }
            }
            Call::Confines => self.is_shimming &= process.mark_confined().is_ok(),
            Call::Hides => self.hide(process),
            Call::WantsKeeper => match self.connect(process) {
                Ok(line) => return self.listener.hand_over(held.id, &line),
                Err(error) => tracing::info!(%error, "a program stays inside the filter"),
            },
        }
        self.listener.allow(held.id);
    }

    fn hide(&mut self, thread: Process) {
        if self.hidden.insert(thread.leader().unwrap_or(thread)) {
            self.observer.set_sees_all(false);
        }
    }

    /// The shim's end of a line on which it can have one program started.
    fn connect(&mut self, shim: Process) -> io::Result<OwnedFd> {
        if !self.is_shimming || !shim.is_as_free_as_keeper() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let ((ours, its), children) = (UnixStream::pair()?, self.children.clone());
        let service = self.observer.service();
        thread::Builder::new().spawn(move || {
            if let Err(error) = outside::serve(&children, shim, ours, service) {
                tracing::warn!(%error, "a program was not started outside the filter");
            }
        })?;
        // The shim lasts as long as its program, which runs outside the filter.
        self.hide(shim);
        Ok(its.into())
    }
}
