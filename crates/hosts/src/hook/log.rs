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
    /// The user has begun a turn.
    Prompted = b'p',
    /// A [`notes::READ`] waits.
    HasRead = b'h',
}

const STEPS: [Step; 7] = [
    Step::Runs,
    Step::Idles,
    Step::AwaitsApproval,
    Step::Forgets,
    Step::Ends,
    Step::Prompted,
    Step::HasRead,
];

/// The kinds of notes that more than one part of onepen uses. None starts with another's name.
pub mod notes {
    /// By call: when the adapter said that it would make the call's write.
    pub const ANNOUNCED: &str = "announced";
    /// The id of the session that this conversation continues.
    pub const CONTINUES: &str = "continues";
    /// How many messages the first request of the last turn had.
    pub const LENGTH: &str = "length";
    /// By call: what the host's own reader showed.
    pub const READ: &str = "read";
    /// The first line of the first prompt.
    pub const TASK: &str = "task";
    /// The changes that the host's undo has taken back.
    pub const UNDONE: &str = "undone";
    /// The prompt that the adapter is to submit.
    pub const WAKE: &str = "wake";
}

#[derive(Clone)]
pub struct HookLog {
    folder: PathBuf,
}

impl HookLog {
    /// The log of the session with this id. It creates nothing.
    pub fn of(id: &str) -> Result<Self> {
        Ok(Self { folder: files::store_path()?.join("agents").join(digest(id)) })
    }

    /// The id of the session of the conversation that the host calls `id`.
    pub fn session_of(id: &str) -> String {
        let earlier = Self::of(id).ok().and_then(|log| log.look(notes::CONTINUES, ""));
        earlier.unwrap_or_else(|| id.to_owned())
    }

    /// The session of the conversation whose id is in `variable`, if that has hooks.
    pub fn session_named_by(variable: &str) -> Option<String> {
        let id = Self::session_of(&std::env::var(variable).ok()?);
        (Self::of(&id).ok()?.length() > 0).then_some(id)
    }

    /// Removes the logs of agents that are long gone.
    pub fn prune() -> Result<()> {
        for log in fs::read_dir(files::store()?.join("agents")).into_iter().flatten().flatten() {
            let changed = fs::metadata(log.path().join("steps")).or_else(|_| log.metadata());
            let changed = changed.and_then(|log| log.modified());
            if changed.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR))
                && let Err(error) = fs::remove_dir_all(log.path())
            {
                // Another hook may be removing it too.
                tracing::debug!(%error, "an old hook log stays");
            }
        }
        Ok(())
    }

    pub fn record(&self, step: Step) -> Result<()> {
        let last = self.length().checked_sub(1).map(|mut from| self.steps_from(&mut from));
        if step == Step::HasRead || last != Some(vec![step]) {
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
        let ended = File::open(self.folder.join("steps")).and_then(|mut log| {
            log.seek(SeekFrom::Start(*read))?;
            log.read_to_end(&mut bytes)
        });
        // A log that is not there has no steps.
        if let Err(error) = ended
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(%error, "a hook log cannot be read");
        }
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
        let staged = format!("staged-{}", onepen_client::new_id());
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

    pub fn note(&self, kind: &str, key: &str) -> PathBuf {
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
