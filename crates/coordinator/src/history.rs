//! Shows, undoes and picks out what sessions did, and keeps the store small.

mod adopt;
mod blame;
mod choice;
mod diff;
mod explain;
mod forget;
mod log;
mod merge_in;
pub(crate) mod on_record;
mod passes;
mod revert;
mod search;
mod showing;
mod undo;
mod upkeep;
mod veto;
mod work;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use onepen_journal::{changes, lineage, sessions};
use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath,
    history::{
        FindSessions, LeftOut, ListWork, Omission, SelectWork, Selection, SessionIds, Works,
    },
    printable,
};
use parking_lot::Mutex;

use self::choice::{Choice, is_within};
use crate::{
    caller::{Caller, check_id},
    sessions::{Sessions, families},
    settling::Settling,
    shared::Shared,
    tracker::{Tracker, records::Records},
    write::Writer,
};

/// A shorter word must be a whole id.
const ID_START_BYTES: usize = 4;
/// The changes that are looked at for one start of an id.
const NAMESAKES: usize = 1_000;

/// By session: a hash of each command's text, and the last seq when it passed. Newest first.
type Passes = HashMap<String, VecDeque<(Version, u64)>>;

pub(crate) struct History {
    pub shared: Arc<Shared>,
    pub sessions: Arc<Sessions>,
    pub writer: Arc<Writer>,
    pub tracker: Arc<Tracker>,
    pub settling: Arc<dyn Settling>,
    /// The newest event at the last tick and when the log was last emptied, and the ticks since
    /// all upkeep was done.
    pub upkeep: Mutex<[u64; 3]>,
    pub passes: Mutex<Passes>,
}

impl History {
    pub(crate) fn list_work(&self, _: &Caller, request: ListWork) -> Result<Works, Refusal> {
        self.settling.refresh(&[], self.tracker.watched_paths(None)?)?;
        self.tracker.read(|records| work::list(records, &request))
    }

    pub(crate) fn find_sessions(
        &self,
        _: &Caller,
        request: FindSessions,
    ) -> Result<SessionIds, Refusal> {
        Ok(self.shared.journal.read(|db| on_record::find_sessions(db, &request))?)
    }

    pub(crate) fn select_work(
        &self,
        caller: &Caller,
        request: SelectWork,
    ) -> Result<Selection, Refusal> {
        let db = self.shared.journal.reader()?;
        let mut choice = Choice::new(&db, &request.sessions, request.uncertain)?.with_likely();
        choice.left_out = self.refresh(caller, &request.sessions)?;
        choice.left_out.retain(|LeftOut { path, .. }| is_within(&request.paths, path));
        let paths = self.tracker.read(|records| choice.paths(records))?;
        let select = |records: &mut Records| work::select(records, &request, choice, &paths);
        match request.committing {
            // The commit outlasts a power cut, so what the records know by now must too.
            true => self
                .tracker
                .amend(&paths, |records| Ok((select(records)?, Some(Box::new(|_| Ok(())))))),
            false => self.tracker.read(select),
        }
    }

    /// Brings the record up to date for a question about these sessions, with what their commands
    /// and the caller's have changed so far, as in `sed -i … && onepen commit`. Returns what
    /// the commands of others than the caller have not finished.
    fn refresh(&self, caller: &Caller, named: &[String]) -> Result<Vec<LeftOut>, Refusal> {
        let db = self.shared.journal.reader()?;
        let mut family = families::named(&db, named)?;
        let paths = self.tracker.watched_paths(Choice::new(&db, named, true)?.actors())?;
        self.settling.refresh(&[&family[..], &[caller.id().to_owned()]].concat(), paths)?;
        family.retain(|id| id != caller.id());
        let mut unfinished = Vec::new();
        for (session, id) in self.settling.unfinished_changes(&family) {
            let Some((seq, _)) = changes::find(&db, &session, &id)? else { continue };
            let files = changes::files(&db, seq)?.into_iter();
            unfinished
                .extend(files.map(|file| LeftOut { why: Omission::BeingWritten, path: file.path }));
        }
        Ok(unfinished)
    }

    /// Runs `erase` while no scan runs and these paths are locked. It is told whether a command is
    /// in the foreground, and says whether it has let go of a file.
    fn between_scans(
        &self,
        paths: &[WorkspacePath],
        mut erase: impl FnMut(bool) -> Result<bool, Refusal>,
    ) -> Result<(), Refusal> {
        self.settling
            .between_scans(&mut |command_runs| self.tracker.erase(paths, || erase(command_runs)))
    }

    /// The seq of the change that `word` names, among those of `sessions` if any are given.
    fn find_change(&self, word: &str, sessions: &[String]) -> Result<u64, Refusal> {
        check_id("The change's id", word)?;
        let family = families::named(&*self.shared.journal.reader()?, sessions)?;
        let mut found = self.shared.journal.read(|db| lineage::with_id(db, word, NAMESAKES))?;
        found.retain(|(.., session)| family.is_empty() || family.contains(session));
        if word.len() < ID_START_BYTES || found.iter().any(|(_, id, _)| id == word) {
            found.retain(|(_, id, _)| id == word);
        }
        if found.iter().any(|(.., session)| sessions.contains(session)) {
            found.retain(|(.., session)| sessions.contains(session));
        }
        match &found[..] {
            [(seq, ..)] => Ok(*seq),
            [] => Err(Code::NotFound.refuse(
                format!("No change has the id {word}."),
                "`onepen log` lists the ids. Put a session after `--session`, and a path after `--`.",
            )),
            [(_, first, a), (_, second, b), ..] => Err(Code::InvalidArgument.refuse(
                format!(
                    "{word} fits several changes, such as {first} by {} and {second} by {}.",
                    self.name(a)?,
                    self.name(b)?
                ),
                "Give more of the id, or add `--session NAME`.",
            )),
        }
    }

    fn name(&self, session: &str) -> Result<String, Refusal> {
        Ok(printable(&self.shared.journal.read(|db| sessions::name_of(db, session))?))
    }

    /// Whether history must not show the caller what a file held.
    fn is_secret_from(&self, caller: &Caller, path: &WorkspacePath) -> bool {
        caller.session.is_some() && self.shared.surroundings.is_ignored(path)
    }
}
