//! What one agent's hooks leave for the processes that come after them.
//!
//! Each hook is a process of a few milliseconds, and the agent's receipts and claims live in
//! another, the MCP server. Files join them, so that a compaction is not missed while no
//! coordinator runs.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use onepen_protocol::Version;

use crate::files;

/// A log that nothing was added to for this long belongs to no running agent.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

/// A step in an agent's life. Each is one byte of a log, so appending needs no lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Step {
    Runs = b'r',
    Idles = b'i',
    AwaitsApproval = b'a',
    /// The model no longer has what it read.
    Forgets = b'f',
    Ends = b'e',
}

const STEPS: [Step; 5] = [Step::Runs, Step::Idles, Step::AwaitsApproval, Step::Forgets, Step::Ends];

pub struct HookLog {
    folder: PathBuf,
}

impl HookLog {
    /// The log of the session with this id. It creates nothing.
    pub fn of(id: &str) -> Result<Self> {
        Ok(Self { folder: files::store_path()?.join("agents").join(digest(id)) })
    }

    /// Whether `variable` holds the id of a session that has hooks.
    pub fn is_named_by(variable: &str) -> bool {
        std::env::var(variable).is_ok_and(|id| Self::of(&id).is_ok_and(|log| log.length() > 0))
    }

    /// Removes the logs of agents that are long gone.
    pub fn prune() -> Result<()> {
        for log in fs::read_dir(files::store()?.join("agents")).into_iter().flatten().flatten() {
            let changed = fs::metadata(log.path().join("steps")).and_then(|log| log.modified());
            if changed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                // Another hook may be removing it too.
                let _ = fs::remove_dir_all(log.path());
            }
        }
        Ok(())
    }

    pub fn record(&self, step: Step) -> Result<()> {
        let last = self.length().checked_sub(1).map(|mut from| self.steps_from(&mut from));
        if last != Some(vec![step]) {
            self.open("steps", File::options().append(true))?.write_all(&[step as u8])?;
        }
        Ok(())
    }

    /// How many steps there have been.
    pub fn length(&self) -> u64 {
        fs::metadata(self.folder.join("steps")).map_or(0, |log| log.len())
    }

    /// The steps after the first `read`, which then counts them too.
    pub fn steps_from(&self, read: &mut u64) -> Vec<Step> {
        let mut bytes = Vec::new();
        // A log that is not there has no steps.
        let _ = File::open(self.folder.join("steps")).and_then(|mut log| {
            log.seek(SeekFrom::Start(*read))?;
            log.read_to_end(&mut bytes)
        });
        *read += bytes.len() as u64;
        let step = |byte| STEPS.into_iter().find(|&step| step as u8 == byte);
        bytes.into_iter().filter_map(step).collect()
    }

    /// Keeps out the agent's other hooks that lock, until the returned file is dropped.
    pub fn lock(&self) -> Result<File> {
        let lock = self.open("lock", File::options().write(true))?;
        lock.lock()?;
        Ok(lock)
    }

    /// Leaves `text` under `kind` and `key`, in one step.
    pub fn leave(&self, kind: &str, key: &str, text: &str) -> Result<()> {
        let staged = format!("staged-{}", std::process::id());
        self.open(&staged, File::options().write(true).truncate(true))?
            .write_all(text.as_bytes())?;
        Ok(fs::rename(self.folder.join(staged), self.note(kind, key))?)
    }

    pub fn look(&self, kind: &str, key: &str) -> Option<String> {
        fs::read_to_string(self.note(kind, key)).ok()
    }

    /// Removes a note and returns it. Of several takers, one gets it.
    pub fn take(&self, kind: &str, key: &str) -> Option<String> {
        take(self.note(kind, key))
    }

    pub fn take_all(&self, kind: &str) -> Vec<String> {
        let notes = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let notes = notes.filter(|note| note.file_name().to_string_lossy().starts_with(kind));
        notes.filter_map(|note| take(note.path())).collect()
    }

    fn note(&self, kind: &str, key: &str) -> PathBuf {
        self.folder.join(format!("{kind}-{}", digest(key)))
    }

    fn open(&self, name: &str, options: &mut fs::OpenOptions) -> Result<File> {
        let path = self.folder.join(name);
        let opened = match options.create(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                files::store()?;
                fs::create_dir_all(&self.folder).and_then(|()| options.open(&path))
            }
            opened => opened,
        };
        opened.with_context(|| format!("cannot write {}", path.display()))
    }
}

fn take(note: PathBuf) -> Option<String> {
    let text = fs::read_to_string(&note).ok()?;
    fs::remove_file(note).ok().map(|()| text)
}

/// A host's id may hold any character, so it is never a file's name.
fn digest(text: &str) -> String {
    Version::of(text.as_bytes()).to_string()[..32].to_owned()
}
