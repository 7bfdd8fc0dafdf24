//! The coordinator as a process: lock, recover, listen, and leave.
//!
//! Each connection has a thread, which holds nothing while it waits for its client. So a client
//! that stops reading or writing holds up nobody else.

pub(crate) mod checkout;
pub(crate) mod rpc;

use std::{
    io::{self, BufRead, BufReader, Write},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use onepen_disk::Disk;
use onepen_protocol::{
    Code, GuardFiles, Refusal,
    frame::{Frame, next_frame},
    limits, printable,
};
use onepen_workspace::{Holder, JOURNAL, OccupyError, Stream, Workspace};
use parking_lot::RwLock;

use self::{checkout::Checkout, rpc::Connection};
use crate::{
    clock::SystemClock,
    coordinator::{Coordinator, Parts},
    failure::{AbortOnPanic, OrLog},
};

/// How often the coordinator does what is due, and asks whether it should leave.
const TICK: Duration = Duration::from_millis(250);
/// Freed memory is given back only so often, since taking it again costs time.
const TICKS_PER_TRIM: u8 = 4;
/// After reading what commands have just written, the coordinator rests this many times as long.
const REST_PER_READING: u32 = 3;
/// Each costs a thread and a handle. A client past the limit finds its connection closed.
const CONNECTIONS: usize = 2_000;
/// How long a leaving coordinator waits for clients to take its last replies.
const LAST_REPLIES: Duration = Duration::from_secs(1);

/// How [`serve`] ended.
#[derive(Debug)]
pub enum Served {
    /// It served, and left for this reason, which is a clause.
    Left(&'static str),
    /// Another coordinator has the workspace.
    Held(Holder),
}

/// Serves `workspace` until it is stopped, or has had no connection for `idle`.
/// `listening` is called once, when clients can connect.
pub fn serve(
    workspace: &Workspace,
    guard_files: GuardFiles,
    idle: Option<Duration>,
    listening: impl FnOnce(),
) -> Result<Served, Refusal> {
    serve_with(workspace, guard_files, idle, |disk| disk, listening)
}

/// As [`serve`], with the disk that `wrap_disk` makes of the real one.
pub fn serve_with(
    workspace: &Workspace,
    guard_files: GuardFiles,
    idle: Option<Duration>,
    wrap_disk: impl FnOnce(Arc<dyn Disk>) -> Arc<dyn Disk>,
    listening: impl FnOnce(),
) -> Result<Served, Refusal> {
    onepen_workspace::raise_file_limits();
    onepen_workspace::share_one_heap();
    let settings = workspace.settings()?;
    let lock = match workspace.occupy() {
        Ok(lock) => Arc::new(lock),
        Err(OccupyError::Held(holder)) => return Ok(Served::Held(holder)),
        Err(OccupyError::Refused(refusal)) => return Err(refusal),
    };
    let disk = onepen_disk::open(workspace.root(), lock.staging_dir())
        .map_err(|error| cannot("open the workspace", &error))?;
    let checkout = Checkout::new(workspace, &settings, Arc::downgrade(&lock));
    let coordinator = Coordinator::open(Parts {
        disk: wrap_disk(disk),
        clock: Arc::new(SystemClock::default()),
        surroundings: Arc::new(checkout),
        settings,
        guard_files,
        journal: lock.state_dir().join(JOURNAL),
        threaded: true,
    })?;
    let listener = lock.listen().map_err(|error| cannot("listen", &error))?;
    let server = Arc::new(Server {
        coordinator,
        workspace: workspace.clone(),
        connections: AtomicUsize::new(0),
        leaving: OnceLock::new(),
        working: RwLock::new(()),
        replying: RwLock::new(()),
    });
    let ticker =
        server.spawn(Server::keep_time).map_err(|error| cannot("start a thread", &error))?;
    let follower =
        server.spawn(Server::follow_writes).map_err(|error| cannot("start a thread", &error))?;
    listening();

    let mut last_company = Instant::now();
    let reason = loop {
        if let Some(reason) = server.leaving.get() {
            break *reason;
        }
        match listener.accept(TICK) {
            Ok(Some(stream)) => {
                last_company = Instant::now();
                server.admit(stream);
            }
            Ok(None) if server.connections.load(Ordering::SeqCst) > 0 => {
                last_company = Instant::now()
            }
            Ok(None) if idle.is_some_and(|idle| last_company.elapsed() >= idle) => {
                server.leaving.get_or_init(|| "it was idle");
            }
            Ok(None) => {}
            // Out of handles, most likely. Some will be closed.
            Err(error) => {
                tracing::warn!(%error, "a connection could not be accepted");
                thread::sleep(TICK);
            }
        }
    };
    let is_intact = server.coordinator.shared.surroundings.is_intact();
    drop(listener);
    ticker.thread().unpark();
    server.coordinator.shell.wake();
    drop(server.working.write());
    server.coordinator.tidy();
    drop(server.replying.try_write_for(LAST_REPLIES));
    for thread in [ticker, follower] {
        thread.join().expect("a panic aborts the process");
    }
    if is_intact {
        server.coordinator.history.close();
    }
    Ok(Served::Left(reason))
}

fn cannot(what: &str, error: &dyn std::error::Error) -> Refusal {
    Code::CoordinatorUnavailable.refuse(
        format!("The coordinator cannot {what}: {}.", printable(&error.to_string())),
        "Run `onepen doctor`.",
    )
}

struct Server {
    coordinator: Arc<Coordinator>,
    workspace: Workspace,
    connections: AtomicUsize,
    /// Why the coordinator is leaving. Once it is set, no work begins.
    leaving: OnceLock<&'static str>,
    /// Shared by all who may write, so that the locks outlast the last write.
    working: RwLock<()>,
    replying: RwLock<()>,
}

impl Server {
    fn spawn(
        self: &Arc<Self>,
        run: impl FnOnce(&Self) + Send + 'static,
    ) -> io::Result<thread::JoinHandle<()>> {
        let server = self.clone();
        thread::Builder::new().spawn(move || {
            let _abort = AbortOnPanic;
            run(&server);
        })
    }

    /// Runs `work`, unless the coordinator is leaving.
    fn work<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let _working = self.working.read();
        self.leaving.get().is_none().then(work)
    }

    fn leave(&self, reason: &'static str) {
        self.coordinator.sessions.leave();
        if self.leaving.set(reason).is_ok() {
            // This wakes the listener. If it fails, the next tick does.
            self.workspace.connect().or_log("the listener was not woken");
        }
    }

    fn keep_time(&self) {
        for tick in (0..TICKS_PER_TRIM).cycle().take_while(|_| self.leaving.get().is_none()) {
            thread::park_timeout(TICK);
            if !self.coordinator.shared.surroundings.is_intact() {
                self.leave("its workspace or its state was moved or deleted");
            }
            self.work(|| self.coordinator.tick());
            if tick == 0 {
                onepen_workspace::release_free_memory();
            }
        }
    }

    fn follow_writes(&self) {
        let shell = &self.coordinator.shell;
        while self.leaving.get().is_none() {
            let Some(wakeup) = shell.await_commands(TICK) else { continue };
            let began = Instant::now();
            let followed = self.work(|| shell.follow_writes().or_log("new writes were not read"));
            thread::sleep((began.elapsed() * REST_PER_READING).min(TICK));
            if followed != Some(Some(true)) {
                wakeup.wait(TICK / 5);
            }
        }
    }

    fn admit(self: &Arc<Self>, stream: Stream) {
        let converse = move |server: &Self| {
            let mut connection = Some(server.coordinator.connect());
            // A broken connection is the client's to report.
            if let Some(Err(error)) = connection.as_mut().map(|it| server.converse(&stream, it)) {
                tracing::debug!(%error, "a connection broke");
            }
            server.work(|| drop(connection.take()));
            // Hanging up writes to the journal, which is no longer this coordinator's.
            std::mem::forget(connection);
            server.connections.fetch_sub(1, Ordering::SeqCst);
        };
        if self.connections.fetch_add(1, Ordering::SeqCst) >= CONNECTIONS
            || self.spawn(converse).is_err()
        {
            self.connections.fetch_sub(1, Ordering::SeqCst);
        }
    }

    fn converse(&self, mut stream: &Stream, connection: &mut Connection) -> io::Result<()> {
        let mut requests = BufReader::with_capacity(32 << 10, stream);
        loop {
            let line = match next_frame(&mut requests, limits::FRAME_BYTES)? {
                Frame::Line(line) => line,
                Frame::TooLong(start) => {
                    drop(start);
                    let message = format!(
                        "The request is longer than the limit of {} bytes.",
                        limits::FRAME_BYTES
                    );
                    stream.write_all(&rpc::frame(
                        Err(Code::TooLarge.refuse(message, "Split the change.")),
                        false,
                    ))?;
                    requests.skip_until(b'\n')?;
                    continue;
                }
                Frame::End => return Ok(()),
            };
            // Without a reply, the client sends its request again to the next coordinator.
            let Some((reply, replying)) =
                self.work(|| (connection.answer(&line), self.replying.read()))
            else {
                return Ok(());
            };
            drop(line);
            let sent = stream.write_all(&reply);
            drop(replying);
            if connection.asked_to_stop() {
                self.leave("it was asked to stop");
            }
            self.work(|| self.coordinator.tidy());
            sent?;
        }
    }
}
