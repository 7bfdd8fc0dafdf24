//! Answers from the journal, the files and git, for a workspace that no coordinator serves.

use std::sync::Weak;

use onepen_journal::{self as journal, Db, checkpoint, format, history, work::Holds};
use onepen_ownership::{Change, Found};
use onepen_protocol::{
    Refusal,
    alert::Alerts,
    history::{ListWork, Works},
    records::Freeze,
};
use onepen_workspace::{JOURNAL, Workspace};

use crate::{
    clock::{Clock, SystemClock},
    history::work,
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
pub fn work_on_record(workspace: &Workspace) -> Result<Works, Refusal> {
    with_records(workspace, |records| work::list(records, &ListWork::default()))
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
