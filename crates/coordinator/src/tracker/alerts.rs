//! Tells which of the person's alerts still hold.

use onepen_journal::{alerts, checkpoint, lineage};
use onepen_protocol::{
    Refusal,
    alert::{Alert, AlertKind, Alerts},
};

use crate::tracker::records::Records;

/// The alerts that are looked at for one listing.
const LISTED: usize = 200;

pub(crate) fn standing(records: &Records) -> Result<Alerts, Refusal> {
    let mut standing = Vec::new();
    for alert in alerts::newest(records.source.db, records.source.now, LISTED)? {
        if holds(records, &alert)? {
            standing.push(alert);
        }
    }
    Ok(Alerts { alerts: standing })
}

/// An alert ends when its change is undone or the work is committed, and one of a drop when the work
/// is back.
fn holds(records: &Records, alert: &Alert) -> Result<bool, Refusal> {
    let db = records.source.db;
    let found = alert.change.as_ref().map(|id| lineage::with_id(db, id, 1)).transpose()?;
    let Some((seq, ..)) = found.into_iter().flatten().next() else { return Ok(true) };
    for path in &alert.paths {
        let act = lineage::after(db, "path", path, seq - 1)?.filter(|act| act.header.seq == seq);
        if act.as_ref().map(|act| lineage::undone_by(db, act)).transpose()?.flatten().is_some() {
            continue;
        }
        let stands = match (alert.kind, records.get(path)?) {
            (AlertKind::Dropped, Some(file)) => {
                file.has_dropped_at(seq) || file.changes().iter().any(|it| it.seq == seq)
            }
            (AlertKind::Dropped, None) => {
                let now = checkpoint::last_version(db, path)?;
                records.source.surroundings.is_ignored(path)
                    && act.is_none_or(|act| act.file.old != now)
            }
            (_, file) => !file.is_some_and(|file| file.is_committed_since(alert.at)),
        };
        if stands {
            return Ok(true);
        }
    }
    Ok(false)
}
