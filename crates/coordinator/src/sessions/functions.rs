//! Finds out when two sessions have uncommitted changes in one function.
//!
//! A change is only noted until another session changes its file, so one that works alone costs no
//! parse. Like every notice, this does not outlast the coordinator.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use onepen_journal::{
    Actor, ChangeKind,
    changes::{ChangeHeader, FileRow},
    checkpoint, lineage, sessions, work,
};
use onepen_protocol::{Version, WorkspacePath};
use onepen_text::Document;
use parking_lot::Mutex;

use crate::shared::Shared;

/// Past this many files, the half that was changed longest ago is forgotten.
const FILES_KEPT: usize = 2_000;
/// Of one file. Each may cost a parse of its place, once.
const CHANGES_KEPT: usize = 64;
/// A change of more files is a sweep of a formatter or of git.
const FILES_PER_CHANGE: usize = 100;
/// The tracker is seldom more than a few events behind.
const UNTRACKED_EVENTS: usize = 256;

#[derive(Default)]
pub(crate) struct ChangedFunctions(Mutex<HashMap<WorkspacePath, File>>);

#[derive(Default)]
struct File {
    changes: VecDeque<Noted>,
    /// Each function, with the ids of two sessions that were told of it.
    told: HashSet<(String, BTreeSet<String>)>,
}

struct Noted {
    seq: u64,
    session: String,
    versions: [Option<Version>; 2],
    /// Found when first needed.
    functions: Option<Vec<String>>,
}

/// Functions that two sessions have changed, of which they have not been told.
pub(crate) struct Overlap {
    pub path: WorkspacePath,
    /// The id and the name of each.
    pub sessions: [(String, String); 2],
    pub functions: BTreeSet<String>,
}

impl ChangedFunctions {
    /// Takes in a change that has landed, whose paths are locked.
    pub(crate) fn note(
        &self,
        shared: &Shared,
        head: &ChangeHeader,
        rows: &[FileRow],
    ) -> onepen_journal::Result<Vec<Overlap>> {
        let is_work = matches!(
            head.kind,
            ChangeKind::Write | ChangeKind::Edit | ChangeKind::Patch | ChangeKind::Command
        );
        let mut overlaps = Vec::new();
        if head.kind == ChangeKind::Undo {
            // The tracker may not know of it yet by the time of the next change.
            let undone = shared.journal.read(|db| lineage::targets(db, head.seq))?;
            let mut files = self.0.lock();
            for row in rows {
                if let Some(file) = files.get_mut(&row.path) {
                    file.changes.retain(|change| !undone.contains(&change.seq));
                }
            }
        }
        if !is_work || !head.actor.is_session() || rows.len() > FILES_PER_CHANGE {
            return Ok(overlaps);
        }
        for row in rows {
            if row.new.is_none()
                || row.new == row.old
                || !onepen_syntax::is_parsed(row.path.as_str(), 0)
            {
                continue;
            }
            // It is taken out, so that no other file's change waits for the parser.
            let mut file = self.0.lock().remove(row.old_path()).unwrap_or_default();
            let (session, versions) = (head.actor.id().to_owned(), [row.old, row.new]);
            let mut own = Noted { seq: head.seq, session, versions, functions: None };
            overlaps.extend(file.overlaps(shared, &row.path, &mut own)?);
            file.changes.push_front(own);
            file.changes.truncate(CHANGES_KEPT);
            self.keep(row.path.clone(), file);
        }
        Ok(overlaps)
    }

    fn keep(&self, path: WorkspacePath, file: File) {
        let mut files = self.0.lock();
        files.insert(path, file);
        if files.len() > FILES_KEPT {
            let newest = |file: &File| file.changes.front().map(|change| change.seq);
            let mut seqs: Vec<_> = files.values().map(newest).collect();
            let median = *seqs.select_nth_unstable(FILES_KEPT / 2).1;
            files.retain(|_, file| newest(file) > median);
        }
    }
}

impl File {
    fn overlaps(
        &mut self,
        shared: &Shared,
        path: &WorkspacePath,
        own: &mut Noted,
    ) -> onepen_journal::Result<Vec<Overlap>> {
        let me = own.session.clone();
        let pair = |other: &str| BTreeSet::from([me.clone(), other.to_owned()]);
        let mut common = Vec::new();
        for other in self.changes.iter_mut().filter(|other| other.session != me) {
            let (seq, session) = (other.seq, other.session.clone());
            for name in own.functions(shared, path) {
                if other.functions(shared, path).contains(name)
                    && !self.told.contains(&(name.clone(), pair(&session)))
                {
                    common.push((seq, session.clone(), name.clone()));
                }
            }
        }
        if common.is_empty() {
            return Ok(Vec::new());
        }
        let open = uncommitted(shared, path)?;
        let is_open = |seq, session: &str| open.get(&seq).is_some_and(|it| it.id() == session);
        self.changes.retain(|change| is_open(change.seq, &change.session));
        let mut names: HashMap<String, BTreeSet<String>> = HashMap::new();
        for (seq, session, name) in common {
            if is_open(own.seq, &me) && is_open(seq, &session) {
                self.told.insert((name.clone(), pair(&session)));
                names.entry(session).or_default().insert(name);
            }
        }
        let overlap = |(other, functions): (String, _)| {
            let named = |id: &String| {
                shared.journal.read(|db| sessions::name_of(db, id)).map(|name| (id.clone(), name))
            };
            Ok(Overlap { path: path.clone(), sessions: [named(&me)?, named(&other)?], functions })
        };
        names.into_iter().map(overlap).collect()
    }
}

impl Noted {
    fn functions(&mut self, shared: &Shared, path: &WorkspacePath) -> &[String] {
        let versions = self.versions;
        self.functions.get_or_insert_with(|| {
            let text = |version: Option<Version>| {
                let Some(version) = version else { return Some(String::new()) };
                let (blob, encoding) =
                    (shared.contents(version)?, shared.settings.encoding_of(path));
                Some(Document::decode(blob.bytes(), encoding).ok()?.text().to_owned())
            };
            let [Some(before), Some(after)] = versions.map(text) else { return Vec::new() };
            onepen_syntax::review(path.as_str(), &before, &after).functions
        })
    }
}

/// The changes of a file that are still somebody's work, by seq. That leaves out what is committed,
/// undone or only formatting. Those that the tracker has yet to take in are work too.
fn uncommitted(
    shared: &Shared,
    path: &WorkspacePath,
) -> onepen_journal::Result<HashMap<u64, Actor>> {
    shared.journal.read(|db| {
        let events = lineage::events_after(db, checkpoint::cursor(db)?.event, UNTRACKED_EVENTS)?;
        let headers = events.into_iter().flat_map(|(_, header)| header);
        let untracked = headers.filter(|it| !it.kind.is_scanned()).map(|it| (it.seq, it.actor));
        let record = work::load(db, path)?;
        let tracked = record.iter().flat_map(|file| file.work());
        Ok(untracked.chain(tracked.map(|it| (it.seq, it.actor.clone()))).collect())
    })
}
