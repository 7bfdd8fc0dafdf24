//! Tells which of the person's alerts still hold.

use onepen_journal::{alerts, lineage};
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

/// An alert ends when its change is undone, and one of a drop when the work is back or committed.
fn holds(records: &Records, alert: &Alert) -> Result<bool, Refusal> {
    let db = records.source.db;
    let found = alert.change.as_ref().map(|id| lineage::with_id(db, id, 1)).transpose()?;
    let Some((seq, ..)) = found.into_iter().flatten().next() else { return Ok(true) };
    for path in &alert.paths {
        let act = lineage::after(db, "path", path, seq - 1)?.filter(|act| act.header.seq == seq);
        if act.map(|act| lineage::undone_by(db, &act)).transpose()?.flatten().is_some() {
            continue;
        }
        if alert.kind != AlertKind::Dropped {
            return Ok(true);
        }
        let is_still_gone = match records.get(path)? {
            Some(file) => file.has_dropped_at(seq) || file.changes().iter().any(|it| it.seq == seq),
            None => records.source.surroundings.is_ignored(path),
        };
        if is_still_gone {
            return Ok(true);
        }
    }
    Ok(false)
}
