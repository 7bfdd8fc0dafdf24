//! `mutation_status`.

use std::sync::Arc;

use onepen_protocol::{
    Refusal,
    change::{FindChange, MutationStatus, Outcome},
    printable,
    records::ChangeRecord,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Arguments, Context};
use crate::{words::list, workspace_session::WorkspaceSession};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    /// The change's id
    id: String,
}

impl Arguments for Status {
    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        context.let_later_calls_start();
        let (workspace, record) = match find(context, &self.id)? {
            Some(found) => found,
            None => settle(context, &self.id)?,
        };
        let id = printable(&record.id);
        let mut lines = vec![match record.outcome {
            Outcome::Applied => format!("Change {id} was applied."),
            Outcome::Rejected => {
                format!("Change {id} was rejected: it changed nothing, and never will.")
            }
            Outcome::Unknown => {
                format!("The outcome of change {id} is unknown, so its paths are frozen.")
            }
        }];
        if workspace.link.session_id().is_some_and(|own| own != record.session_id) {
            lines.push(format!("Session: {}", printable(&record.session)));
        }
        if !record.paths.is_empty() {
            lines.push(format!(
                "Paths: {}",
                list(record.paths.iter().map(|path| workspace.show(path)))
            ));
        }
        lines.extend(record.refusal.map(|refusal| format!("Reason: {refusal}")));
        Ok(Answer::text(lines.join("\n")))
    }
}

/// Looks for the change wherever it can be. The agent's earlier process may have made it, as
/// another session, or in a nested work tree that this one has not used.
fn find(
    context: &Context,
    id: &str,
) -> Result<Option<(Arc<WorkspaceSession>, ChangeRecord)>, Refusal> {
    let (session, cancel) = (context.session, &context.call.cancel);
    let ask = |workspace: Arc<WorkspaceSession>| {
        let found = workspace.ask(&FindChange { id: id.into() }, cancel)?;
        Ok::<_, Refusal>(found.change.map(|record| (workspace, record)))
    };
    let home = session.home()?;
    if let Some(found) = ask(home.clone())? {
        return Ok(Some(found));
    }
    for (_, workspace) in home.link.workspace().served_below() {
        if let Some(found) = ask(session.in_workspace(workspace)?)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Records in every workspace that the change cannot act any more, unless it has just arrived.
fn settle(context: &Context, id: &str) -> Result<(Arc<WorkspaceSession>, ChangeRecord), Refusal> {
    let request = MutationStatus { id: id.into() };
    let mut workspace = context.session.home()?;
    let mut record = workspace.ask(&request, &context.call.cancel)?;
    for nested in context.session.workspaces().into_iter().skip(1) {
        if record.paths.is_empty() {
            record = nested.ask(&request, &context.call.cancel)?;
            workspace = nested;
        }
    }
    Ok((workspace, record))
}
