//! Moves `HEAD` and replaces the index as one step, whoever is killed meanwhile.
//!
//! An index that lags behind `HEAD` holds the new commit's reverse, for the next `git commit` to
//! take. So the new index is prepared first, and git's own `index.lock` is held from before `HEAD`
//! moves until that index is in place. The lock names the move, so that a successor can end it.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::run::{Error, Git, Result};

/// In the git folder. It has a folder for each move, with the three files that follow.
const MOVES: &str = "onepen-moves";
const RECORD: &str = "record.json";
const INDEX: &str = "index";
const INDEX_BEFORE: &str = "index-before";
const LOCK: &str = "index.lock";
/// What the lock holds before the move's id.
const LOCK_MARK: &str = "onepen move ";
/// How long another git may keep the index locked.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadMove {
    /// The full name of the branch that `HEAD` must be on. `None` if it must be detached.
    pub branch: Option<String>,
    pub old: Option<String>,
    pub new: String,
    /// For the reflog.
    pub reason: String,
}

/// A move that is written down in the git folder, which proves the right to change that.
pub struct PreparedMove {
    pub head_move: HeadMove,
    id: String,
    git: Git,
    git_dir: PathBuf,
    folder: PathBuf,
}

/// A move that holds the index's lock. It must be finished or abandoned.
#[must_use]
pub struct LockedMove {
    prepared: PreparedMove,
    /// Locked for as long as this process lives to end the move.
    _record: File,
}

impl PreparedMove {
    /// Starts from a copy of the index, which the caller then changes through [`Self::index`].
    /// Callers take turns.
    pub fn new(root: &Path, git_dir: &Path, id: &str, head_move: HeadMove) -> Result<Self> {
        let (moves, folder) = (git_dir.join(MOVES), folder_of(git_dir, id)?);
        if locked_for(git_dir).is_none() {
            // Callers that were killed have left what is there.
            missing_is_fine(fs::remove_dir_all(&moves))?;
        }
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(RECORD), serde_json::to_vec(&head_move).map_err(io::Error::from)?)?;
        if let Some(mut index) = missing_is_fine(File::open(git_dir.join(INDEX)))? {
            let mut copy = File::create(folder.join(INDEX))?;
            io::copy(&mut index, &mut copy)?;
            // By this time git tells which files are too young for their own times to be trusted.
            copy.set_modified(index.metadata()?.modified()?)?;
            fs::copy(folder.join(INDEX), folder.join(INDEX_BEFORE))?;
        }
        Self::open(root, git_dir, id)
    }

    pub fn open(root: &Path, git_dir: &Path, id: &str) -> Result<Self> {
        let folder = folder_of(git_dir, id)?;
        let head_move =
            serde_json::from_slice(&read(&folder.join(RECORD))?).map_err(io::Error::from)?;
        let (id, git, git_dir) = (id.to_owned(), Git::confined(root), git_dir.to_owned());
        Ok(Self { head_move, id, git, git_dir, folder })
    }

    /// Git on the index that is to be.
    pub fn index(&self) -> Git {
        self.git.with("GIT_INDEX_FILE", self.folder.join(INDEX))
    }

    /// `None` if `HEAD` or the index has changed since the move was prepared.
    pub fn lock(self) -> Result<Option<LockedMove>> {
        let record = File::open(self.folder.join(RECORD))?;
        record.lock_shared()?;
        if self.folder.join(INDEX).is_file() {
            File::options().write(true).open(self.folder.join(INDEX))?.sync_all()?;
        }
        let (path, start) = (self.git_dir.join(LOCK), Instant::now());
        let mut lock = loop {
            match File::create_new(&path) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(error.into());
                }
                Err(_) if start.elapsed() > PATIENCE => return Err(Error::IndexLocked(path)),
                Err(_) => thread::sleep(POLL),
                Ok(lock) => break lock,
            }
        };
        let marked = write!(lock, "{LOCK_MARK}{}", self.id);
        drop(lock);
        let locked = LockedMove { prepared: self, _record: record };
        match marked.map_err(Error::from).and_then(|()| locked.prepared.is_current()) {
            Ok(true) => Ok(Some(locked)),
            stale => locked.abandon().and(stale).map(|_| None),
        }
    }

    fn is_current(&self) -> Result<bool> {
        let [now, before] = [self.git_dir.join(INDEX), self.folder.join(INDEX_BEFORE)]
            .map(|index| missing_is_fine(read(&index)));
        Ok(now? == before?
            && self.git.look_up(&["symbolic-ref", "--quiet", "HEAD"])? == self.head_move.branch
            && self.git.resolve("HEAD")? == self.head_move.old)
    }
}

impl LockedMove {
    /// The move whose process died while it held the lock, if there is one.
    pub fn interrupted(root: &Path, git_dir: &Path) -> Result<Option<Self>> {
        let Some(id) = locked_for(git_dir) else { return Ok(None) };
        let prepared = PreparedMove::open(root, git_dir, &id)?;
        let record = File::open(prepared.folder.join(RECORD))?;
        let is_dead = record.try_lock().is_ok() && locked_for(git_dir) == Some(id);
        Ok(is_dead.then_some(Self { prepared, _record: record }))
    }

    pub fn id(&self) -> &str {
        &self.prepared.id
    }

    pub fn head_move(&self) -> &HeadMove {
        &self.prepared.head_move
    }

    /// A failure to move `HEAD` abandons the move. After any other the lock stays.
    pub fn finish(self) -> Result<()> {
        let PreparedMove { head_move, git, git_dir, folder, .. } = &self.prepared;
        let HeadMove { old, new, reason, .. } = head_move;
        let old = old.as_deref().unwrap_or("");
        let moved = git.ask(&["update-ref", "-m", reason, "--", "HEAD", new, old]);
        if let Err(error) = moved
            && git.resolve("HEAD")?.as_ref() != Some(new)
        {
            return self.abandon().and(Err(error));
        }
        missing_is_fine(fs::rename(folder.join(INDEX), git_dir.join(INDEX)))?;
        self.abandon()
    }

    /// Gives the lock back.
    pub fn abandon(self) -> Result<()> {
        let Self { prepared, _record: record } = self;
        fs::remove_file(prepared.git_dir.join(LOCK))?;
        drop(record);
        if let Err(error) = fs::remove_dir_all(&prepared.folder) {
            tracing::debug!(%error, "the next move of HEAD removes this one's files");
        }
        Ok(())
    }
}

fn folder_of(git_dir: &Path, id: &str) -> io::Result<PathBuf> {
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(io::Error::other("the id of a move of `HEAD` has letters and digits only"));
    }
    Ok(git_dir.join(MOVES).join(id))
}

/// The id of the move that holds the index's lock.
fn locked_for(git_dir: &Path) -> Option<String> {
    let lock = String::from_utf8(read(&git_dir.join(LOCK)).ok()?).ok()?;
    lock.strip_prefix(LOCK_MARK).map(String::from)
}

/// A FIFO in the file's place would block for ever.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    if fs::metadata(path)?.is_file() {
        fs::read(path)
    } else {
        Err(io::ErrorKind::InvalidData.into())
    }
}

/// For a step on a file that need not exist.
pub fn missing_is_fine<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
