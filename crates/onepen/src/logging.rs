//! Writes `tracing` events and panics to the log in the workspace's state folder.
//!
//! A log is attached to bug reports, so an event names paths, sessions, ids and codes, and never a
//! file's contents, a command line or a message. A `Refusal`'s message may quote lines: log its code.
//!
//! Every process appends to the one file. Nothing is opened before the first event, and a workspace
//! without a state folder has no log.

use std::{
    fmt::{self, Write as _},
    fs::{self, File},
    io::{self, Write as _},
    panic,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use onepen_protocol::printable;
use onepen_workspace::Workspace;
use tracing::{Event, Metadata, Subscriber, field::Field, level_filters::LevelFilter, span};

pub const LEVEL_VARIABLE: &str = "ONEPEN_LOG";
const NEWER: &str = "onepen.log";
const OLDER: &str = "onepen.old.log";
/// At this size the newer file replaces the older. It holds several thousand verdicts.
const FILE_BYTES: u64 = 1 << 20;
/// The rest of an event is cut off, so that one event cannot push out all others.
const EVENT_BYTES: usize = 2_000;

/// Starts the log of this process.
pub fn start() {
    let log = Log { level: level().unwrap_or(LevelFilter::INFO), state: OnceLock::new() };
    tracing::subscriber::set_global_default(log).expect("only `main` starts the log");
    log_panics();
}

/// The level that is asked for. `None` if the variable names none.
pub fn level() -> Option<LevelFilter> {
    match std::env::var_os(LEVEL_VARIABLE) {
        Some(name) if !name.is_empty() => name.to_str()?.parse().ok(),
        _ => Some(LevelFilter::INFO),
    }
}

/// The last `count` lines of the log in a state folder, oldest first.
pub fn last_lines(state: &Path, count: usize) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    for name in [OLDER, NEWER] {
        match fs::read(state.join(name)) {
            Ok(bytes) => lines.extend(String::from_utf8_lossy(&bytes).lines().map(printable)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(lines.split_off(lines.len().saturating_sub(count)))
}

fn log_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        // A message that was formatted may quote what the code worked on, such as a file's line.
        let literal = panic.payload().downcast_ref::<&'static str>();
        let at = panic.location().map(ToString::to_string);
        tracing::error!(at, reason = literal, "panicked");
        print(panic);
    }));
}

struct Log {
    level: LevelFilter,
    /// Set once the workspace has a state folder, which its first coordinator makes.
    state: OnceLock<PathBuf>,
}

impl Log {
    fn state(&self) -> Option<&PathBuf> {
        self.state.get().or_else(|| {
            let found = Workspace::discover(&std::env::current_dir().ok()?).ok()?.state_dir()?;
            Some(self.state.get_or_init(|| found))
        })
    }
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        // Libraries log what they carry: the MCP library, each tool call's arguments.
        metadata.is_event()
            && *metadata.level() <= self.level
            && metadata.target().starts_with("onepen")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level)
    }

    fn event(&self, event: &Event<'_>) {
        if let Some(state) = self.state() {
            // A log that cannot be written has nowhere to say so, and must fail no work.
            append(state, &line(event)).unwrap_or_default();
        }
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

fn line(event: &Event<'_>) -> String {
    let mut text = String::new();
    event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
        let written = match field.name() {
            "message" => write!(text, " {value:?}"),
            name => write!(text, " {name}={value:?}"),
        };
        if written.is_err() {
            text.push('?');
        }
    });
    let text = printable(&text[..text.floor_char_boundary(EVENT_BYTES)]);
    let (level, target) = (event.metadata().level(), event.metadata().target());
    format!("{:.3} {level:<5} {} {target}:{text}\n", jiff::Timestamp::now(), std::process::id())
}

/// The file is opened for each line, so that a long-lived process follows another's rotation.
fn append(state: &Path, line: &str) -> io::Result<()> {
    let path = state.join(NEWER);
    if fs::metadata(&path).is_ok_and(|file| file.len() >= FILE_BYTES) {
        match fs::rename(&path, state.join(OLDER)) {
            // Another process has just done it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            renamed => renamed?,
        }
    }
    let mut options = File::options();
    // On Windows the file inherits the state folder's access list, which names its owner alone.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path)?.write_all(line.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines that `work` leaves in a new log.
    fn logged(work: impl FnOnce()) -> (Vec<String>, u64) {
        let state = tempfile::tempdir().unwrap();
        let log = Log { level: LevelFilter::INFO, state: state.path().to_owned().into() };
        tracing::subscriber::with_default(log, work);
        let files = fs::read_dir(state.path()).unwrap();
        let bytes = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        (last_lines(state.path(), usize::MAX).unwrap(), bytes)
    }

    #[test]
    fn a_full_log_drops_its_oldest_lines() {
        let (lines, bytes) = logged(|| {
            (0..3_000).for_each(|number| tracing::info!(number, long = "é".repeat(5_000)));
        });
        assert!((FILE_BYTES..2 * FILE_BYTES + 5_000).contains(&bytes), "{bytes}");
        for (line, number) in lines.iter().rev().zip((0..3_000).rev()) {
            assert!(line.contains(&format!(" number={number} ")), "{line}");
        }
    }

    #[test]
    fn an_event_is_one_line_and_libraries_are_left_out() {
        let (lines, _) = logged(|| {
            tracing::warn!(path = %"a\nb\u{1b}", "cannot read");
            tracing::debug!("too fine");
            tracing::error!(target: "rmcp::service", "a tool's arguments");
        });
        let [line] = &lines[..] else { panic!("{lines:?}") };
        assert!(line.ends_with(r"logging::tests: cannot read path=a\nb\u{1b}"), "{line}");
    }

    #[test]
    fn a_panic_leaves_its_place_and_none_of_the_text_that_it_worked_on() {
        log_panics();
        let (lines, _) = logged(|| {
            let line = String::from("password é");
            panic::catch_unwind(|| line[..10].len()).unwrap_err();
            panic::catch_unwind(|| panic!("a rule is broken")).unwrap_err();
        });
        assert_eq!(lines.len(), 2);
        assert!(lines.iter().all(|line| line.contains("panicked") && line.contains("logging.rs:")));
        assert!(!lines[0].contains("password"), "{lines:?}");
        assert!(lines[1].contains("a rule is broken"), "{lines:?}");
    }
}
