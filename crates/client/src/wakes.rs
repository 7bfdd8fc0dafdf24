//! When an idle agent is worth a turn that its user has not asked for.
//!
//! A person's message always is. So is the end of a claim that kept the agent out, and a peer's
//! message if the settings say so. Those two are capped, or agents could keep each other awake.

use std::sync::Arc;

use onepen_protocol::{
    Refusal, WorkspacePath,
    claim::ClaimInfo,
    mail::FetchMail,
    records::{GetStatus, PERSON},
};

use crate::{mail::MARK, words::list, workspace_session::WorkspaceSession};

/// How often claims that end may wake an agent between two of its user's prompts.
const CLAIM_WAKES: u64 = 5;

#[derive(Default)]
pub(crate) struct Wakes {
    blocked: Vec<(Arc<WorkspaceSession>, WorkspacePath)>,
    /// No message wakes twice.
    last_message: u64,
    by_peers: u64,
    by_claims: u64,
}

impl Wakes {
    pub fn reset(&mut self) {
        *self = Self { last_message: self.last_message, ..Self::default() };
    }

    pub fn is_blocked(&self) -> bool {
        !self.blocked.is_empty()
    }

    pub fn set_blocked(
        &mut self,
        workspace: &Arc<WorkspaceSession>,
        path: WorkspacePath,
        is: bool,
    ) {
        self.blocked.retain(|(known, blocked)| !Arc::ptr_eq(known, workspace) || *blocked != path);
        if is {
            self.blocked.push((workspace.clone(), path));
        }
    }

    pub fn prompt(&mut self, home: &WorkspaceSession) -> Result<Option<String>, Refusal> {
        let mut messages = home.link.tell(&FetchMail {})?.messages;
        messages.retain(|message| message.id > self.last_message);
        if let Some(last) = messages.last() {
            let is_persons = messages.iter().any(|message| message.from == PERSON);
            if is_persons || self.by_peers < home.link.workspace().settings()?.peer_wakes {
                self.by_peers += u64::from(!is_persons);
                self.last_message = last.id;
                return Ok(Some(format!("{MARK} A message has come for you.")));
            }
        }
        if !self.is_blocked() || self.by_claims == CLAIM_WAKES {
            return Ok(None);
        }
        for paths in self.blocked.chunk_by(|(one, _), (other, _)| Arc::ptr_eq(one, other)) {
            let covers = |claim: &ClaimInfo| {
                paths
                    .iter()
                    .any(|(_, path)| claim.path.contains(path) || path.contains(&claim.path))
            };
            if paths[0].0.link.tell(&GetStatus {})?.claims.iter().any(covers) {
                return Ok(None);
            }
        }
        self.by_claims += 1;
        let paths = list(self.blocked.drain(..).map(|(workspace, path)| workspace.show(&path)));
        Ok(Some(format!(
            "{MARK} No claim keeps you from {paths} now. Go on, if that work is still wanted."
        )))
    }
}
