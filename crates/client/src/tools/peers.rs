//! `sessions` and `message`.

use onepen_protocol::{
    Refusal,
    history::{ListWork, SessionWork},
    mail::SendMessage,
    printable,
    session::{ListSessions, SessionInfo, State},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Arguments, Context};
use crate::{
    new_id,
    words::{ago, list, quoted, terms},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sessions {
    /// Tell the others, in a line, what you are working on
    task: Option<String>,
}

impl Arguments for Sessions {
    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        context.let_later_calls_start();
        let workspace = context.session.home()?;
        let mut sessions =
            workspace.ask(&ListSessions { task: self.task }, &context.call.cancel)?.sessions;
        let me = workspace.link.last_welcome().and_then(|welcome| welcome.session).map(|me| me.id);
        let is_me = |session: &SessionInfo| Some(&session.id) == me.as_ref();
        sessions.sort_by_key(|session| !is_me(session));

        let mut lines = Vec::new();
        for session in &sessions {
            let mut facts: Vec<_> = is_me(session).then(|| "you".to_owned()).into_iter().collect();
            facts.extend(Some(printable(&session.host)).filter(|host| !host.is_empty()));
            let parent = sessions.iter().find(|parent| Some(&parent.id) == session.parent.as_ref());
            facts.extend(parent.map(|parent| format!("subagent of {}", parent.name)));
            facts.push(state_name(session.state).into());
            lines.push(format!("{} ({})", session.name, facts.join(", ")));

            let claims =
                session.claims.iter().map(|claim| format!("{} {}", claim.path, terms(claim)));
            let fields = [
                ("task", session.task.as_deref().map(quoted).unwrap_or_default()),
                ("claims", list(claims)),
                ("waits for", list(&session.waiting_for)),
                ("recent files", list(&session.recent_files)),
            ];
            let given = fields.into_iter().filter(|(_, text)| !text.is_empty());
            lines.extend(given.map(|(label, text)| format!("  {label}: {text}")));
        }
        if sessions.iter().all(is_me) {
            lines.push("No other session is here.".into());
        }
        let mut left = workspace.ask(&ListWork::default(), &context.call.cancel)?.work;
        left.retain(|work| sessions.iter().all(|session| session.id != work.session_id));
        for SessionWork { session, task, at, files, .. } in left {
            lines.push(format!("{session} (offline, last change {})", ago(at)));
            lines.extend(task.map(|task| format!("  task: {}", quoted(&task))));
            lines.push(format!("  uncommitted: {}", list(files.iter().map(|file| &file.path))));
        }
        Ok(Answer::text(lines.join("\n")))
    }
}

/// A session's state as people and models read it.
pub fn state_name(state: State) -> &'static str {
    match state {
        State::Running => "running",
        State::Idle => "idle",
        State::AwaitingApproval => "awaiting approval",
        State::Offline => "offline",
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// A session's name, or `all`
    to: String,
    text: String,
}

impl Arguments for Message {
    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        context.let_later_calls_start();
        let request = SendMessage { request_id: new_id(), to: self.to, text: self.text };
        let sent = context.session.home()?.ask(&request, &context.call.cancel)?;
        Ok(Answer::text(match sent.later.is_empty() {
            true => format!("Sent to {}.", list(&sent.to)),
            false => format!(
                "Sent to {}. Expect no answer soon from {}: a message wakes nobody.",
                list(&sent.to),
                list(&sent.later)
            ),
        }))
    }
}
