//! Answers from the journal, the files and git, for a workspace that no coordinator serves,
//! or for a process that may not reach it.

use std::sync::Weak;

use onepen_journal::{
    self as journal, Db, checkpoint, format, history, lineage, sessions, work::Holds,
};
use onepen_ownership::{Change, Found};
use onepen_protocol::{
    Call, Code, Refusal, Version, WorkspacePath,
    alert::Alerts,
    history::{
        Diffs, FindSessions, LeftOut, ListWork, Omission, SelectWork, Selection, SessionIds,
        ShowDiff, Works,
    },
    records::Freeze,
};
use onepen_tree::Stamp;
use onepen_workspace::{JOURNAL, Workspace};

use crate::{
    clock::{Clock, SystemClock},
    history::{
        choice::{Choice, is_within},
        work,
    },
    server::checkout::Checkout,
    surroundings::Surroundings,
    tracker::{
        alerts, catch_up_alone,
        records::{Records, Source, snapshot},
    },
};

pub fn freezes_on_record(workspace: &Workspace) -> Result<Vec<Freeze>, Refusal> {
    inspect(workspace, history::freezes)
}

/// Checks that the workspace's journal, if it has one, is whole and of a format that is known.
pub fn check_journal(workspace: &Workspace) -> Result<(), Refusal> {
    inspect(workspace, format::check_integrity)
}

/// Every session's uncommitted work.
pub fn work_on_record(workspace: &Workspace, request: &ListWork) -> Result<Works, Refusal> {
    request.answer(workspace)
}

/// A question that the records can answer with no coordinator.
pub trait OnRecord: Call {
    fn answer(&self, workspace: &Workspace) -> Result<Self::Reply, Refusal>;
}

impl OnRecord for ListWork {
    fn answer(&self, workspace: &Workspace) -> Result<Works, Refusal> {
        with_records(workspace, |records| work::list(records, self))
    }
}

impl OnRecord for FindSessions {
    fn answer(&self, workspace: &Workspace) -> Result<SessionIds, Refusal> {
        inspect(workspace, |db| find_sessions(db, self))
    }
}

impl OnRecord for ShowDiff {
    fn answer(&self, workspace: &Workspace) -> Result<Diffs, Refusal> {
        if self.change.is_some() {
            return Err(Code::CoordinatorUnavailable.refuse(
                "This process may not connect to the coordinator, which shows single changes.",
                "Leave out the id to see uncommitted work, or run it outside the sandbox.",
            ));
        }
        with_records(workspace, |records| work::diff(records, self, true))
    }
}

impl OnRecord for SelectWork {
    fn answer(&self, workspace: &Workspace) -> Result<Selection, Refusal> {
        with_records(workspace, |records| {
            let choice =
                Choice::new(records.source.db, &self.sessions, self.uncertain)?.with_likely();
            let paths = choice.paths(records)?;
            let mut selection = work::select(records, self, choice, &paths)?;
            // As after `sed -i … && onepen commit`: only its settling will show whose that is.
            let mut unsettled = unsettled(workspace, records.source)?;
            unsettled.retain(|path| is_within(&self.paths, path));
            let left_out = |path| LeftOut { why: Omission::BeingWritten, path };
            selection.left_out.extend(unsettled.into_iter().map(left_out));
            Ok(selection)
        })
    }
}

pub(super) fn find_sessions(db: &Db, request: &FindSessions) -> journal::Result<SessionIds> {
    let families = request.sessions.iter().map(|word| sessions::family(db, word));
    Ok(SessionIds { ids: families.collect::<Result<Vec<_>, _>>()?.concat() })
}

/// The files that have changed since the last checkpoint, and not by any change on record.
fn unsettled(workspace: &Workspace, source: Source) -> Result<Vec<WorkspacePath>, Refusal> {
    if !checkpoint::cursor(source.db)?.whole {
        return Ok(Vec::new());
    }
    let checkout = Checkout::new(workspace, source.settings, Weak::new());
    let mut tree = onepen_tree::Tree::new(workspace.root(), workspace.git_dir(), false);
    checkpoint::each_file(source.db, |path, stamp, _| tree.accept(&path, Some(Stamp(stamp))))?;
    tree.look();
    let mut paths = Vec::new();
    for path in tree.suspects().filter(|path| !path.is_private() && !checkout.is_ignored(path)) {
        let found = checkout.read(&path).map(|(bytes, _)| Version::of(&bytes));
        let last = lineage::before(source.db, &path, lineage::LATEST, 1)?.pop();
        if found != checkpoint::last_version(source.db, &path)?
            && last.is_none_or(|act| act.at_path(&path).1 != found)
        {
            paths.push(path);
        }
    }
    Ok(paths)
}

/// What the person has yet to learn of.
pub fn alerts_on_record(workspace: &Workspace) -> Result<Alerts, Refusal> {
    with_records(workspace, |records| alerts::standing(records))
}

/// Without a journal, the answer is the default.
fn inspect<T: Default>(
    workspace: &Workspace,
    query: impl FnOnce(&Db) -> journal::Result<T>,
) -> Result<T, Refusal> {
    let Some(path) = workspace.state_dir().map(|state| state.join(JOURNAL)) else {
        return Ok(T::default());
    };
    let Some(db) = format::inspect(&path)? else { return Ok(T::default()) };
    query(&db).map_err(|error| format::refuse(&path, &error))
}

/// Asks the records as a coordinator would have them after its start. Nothing is saved.
fn with_records<T: Default>(
    workspace: &Workspace,
    question: impl FnOnce(&mut Records) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let db =
        workspace.state_dir().map(|state| format::inspect(&state.join(JOURNAL))).transpose()?;
    let Some(db) = db.flatten() else { return Ok(T::default()) };
    format::hold_still(&db)?;
    let settings = workspace.settings().unwrap_or_default();
    let (checkout, now) =
        (Checkout::new(workspace, &settings, Weak::new()), SystemClock::default().wall());
    let source = Source { db: &db, surroundings: &checkout, settings: &settings, now };
    let mut cursor = checkpoint::cursor(&db)?;
    let mut records = Records::new(source, cursor.head.clone());
    catch_up_alone(&mut records, &mut cursor)?;

    let (mut paths, head) =
        (records.paths(Holds::DroppedWork)?, checkout.repository().map(|git| git.head()));
    let head = head.transpose()?.flatten();
    if head != cursor.head {
        paths.extend(records.concerned_by(records.changed_until(head.as_deref())?.as_deref())?);
    }
    records.head = head;
    let change = Change::new(u64::MAX, now, journal::Actor::Outside);
    for path in paths {
        let Some(file) = records.get(&path)? else { continue };
        let found = match checkout.read(&path) {
            Some((bytes, mode)) => {
                Some(snapshot(&path, &bytes, mode.or(file.current().map(|it| it.mode))))
            }
            None if file.unreadable().is_some() => file.current(),
            None => None,
        };
        if found != file.current() || records.head != cursor.head {
            let (found, paths) = (Found::unguarded(&change, found.as_ref()), (&path, &path));
            let advanced = records.advance_to_found(file, paths, cursor.head.as_deref(), found)?;
            records.put_advanced(paths, advanced);
        }
    }
    question(&mut records)
}
