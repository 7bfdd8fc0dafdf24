//! What a model is told along with a shell command's result.

use std::path::Path;

use onepen_protocol::{
    history::{ChangedBy, CommandEnded},
    mail::{AckMail, FetchMail},
    printable,
    records::PERSON,
};

use crate::{Link, MARK, list, quote};

/// Under what every host passes from a hook to the model. The rest comes with a tool's reply.
const MAIL_BYTES: usize = 6_000;
/// How many others a failure's note names.
const NAMED: usize = 3;
const GIT_MOVES: &str = "add checkout cherry-pick clean commit merge pull push rebase reset restore revert stash switch";

/// For the link's session: what may explain a failure, and then its mail. `passed` is `None` where
/// the host does not say.
pub fn after_command(link: &Link, text: &str, passed: Option<bool>) -> Vec<String> {
    let passed = passed.filter(|_| !manages_work(text));
    let ended = passed.map(|passed| link.call(&CommandEnded { text: text.into(), passed }));
    let mut lines = match ended {
        Some(Ok(since)) if !since.changed.is_empty() => explain(&since.changed, since.has_passed),
        Some(Err(refusal)) => {
            tracing::debug!(code = %refusal.code, "a command's end was not noted");
            return Vec::new();
        }
        _ => Vec::new(),
    };
    if passed.is_none() || link.has_mail() {
        lines.extend(take_mail(link));
    }
    lines
}

/// Whether a command runs onepen, or has git move work about. Those give their own reasons, and
/// none of them belongs in a side copy.
fn manages_work(text: &str) -> bool {
    text.split(['\n', ';', '&', '|', '(', '\'', '"']).any(|command| {
        let mut words = command.split_whitespace();
        match words.next().and_then(|program| Path::new(program).file_stem()?.to_str()) {
            Some("git") => words.any(|word| GIT_MOVES.split(' ').any(|it| it == word)),
            program => program == Some("onepen"),
        }
    })
}

fn explain(changed: &[ChangedBy], has_passed: bool) -> Vec<String> {
    let clause = |ChangedBy { session, paths }: &ChangedBy| {
        let name = if session == PERSON { "the user".to_owned() } else { printable(session) };
        format!("{name} changed {}", list(paths))
    };
    let mut clauses: Vec<_> = changed.iter().take(NAMED).map(clause).collect();
    clauses.extend((changed.len() > NAMED).then(|| "others changed more".to_owned()));
    let since = if has_passed { "your last passing command" } else { "the last commit" };
    vec![
        format!("{MARK} Since {since}, {}.", clauses.join("; ")),
        format!(
            "{MARK} If that may be the cause, leave it, and test your work alone: `onepen exec --mine -- COMMAND`."
        ),
    ]
}

/// The notices and messages that wait for the link's session, which then count as shown. Mail that
/// cannot be had now stays with the coordinator.
pub fn take_mail(link: &Link) -> Vec<String> {
    let taken = link.call(&FetchMail {}).and_then(|mail| {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        let mut fits = |text: String| {
            bytes += text.len();
            (bytes <= MAIL_BYTES).then(|| lines.push(text)).is_some()
        };
        let notices = mail.notices.iter().take_while(|it| fits(format!("{MARK} {}", it.text)));
        let notices = notices.map(|notice| notice.id).collect();
        let messages = mail.messages.iter().take_while(|message| fits(quote(message)));
        let shown = AckMail { notices, messages: messages.map(|message| message.id).collect() };
        if !lines.is_empty() {
            link.call(&shown)?;
        }
        Ok(lines)
    });
    taken.unwrap_or_else(|refusal| {
        tracing::debug!(code = %refusal.code, "mail stays with the coordinator");
        Vec::new()
    })
}
