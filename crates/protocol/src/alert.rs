//! What the person must learn of: work that was dropped, put back or destroyed.

use serde::{Deserialize, Serialize};

use crate::{Done, WallMs, WorkspacePath, method};

/// For a person: lists the last week's alerts that are not dismissed or undone, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListAlerts {}
method!("listAlerts": ListAlerts => Alerts);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Alerts {
    pub alerts: Vec<Alert>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    pub id: u64,
    pub at: WallMs,
    pub kind: AlertKind,
    /// A sentence, with no command in it.
    pub text: String,
    /// The change whose undo reverses what happened, if any does.
    pub change: Option<String>,
    /// The name of the session that did it, if that is certain.
    pub session: Option<String>,
    /// The first few.
    pub paths: Vec<WorkspacePath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AlertKind {
    /// The work is gone from the tree. Undoing the change brings it back.
    Dropped,
    /// The work is back in the tree. Undoing the change discards it.
    PutBack,
    /// No copy was kept.
    Destroyed,
}

/// For a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DismissAlerts {
    pub ids: Vec<u64>,
}
method!("dismissAlerts": DismissAlerts => Done);

/// Tells the person that the caller's command has removed a work tree with others' work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReportRemovedTree {
    pub path: String,
    /// The names of the sessions that had work there.
    pub owners: Vec<String>,
}
method!("reportRemovedTree": ReportRemovedTree => Done);
