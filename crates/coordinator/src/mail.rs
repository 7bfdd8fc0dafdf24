//! Messages between sessions, which are durable, and notices, which are a courtesy and are not.

use std::collections::{BTreeMap, HashSet};

use onepen_protocol::{
    Code, Done, Refusal,
    change::Effect,
    limits,
    mail::{AckMail, FetchMail, Mail, Notice, SendMessage, Sent},
    printable,
    records::OUTSIDE,
    session::State,
};

use crate::{
    Coordinator,
    journal::{
        self, Survives,
        changes::{FileRow, Head},
        messages, sessions,
    },
    names::ALL,
    rpc::{Caller, check_id},
};

/// The files of which one session gets notices. It bounds a session that reads a whole tree.
const WATCHED_FILES: usize = 10_000;
/// The notices that may wait for one session. The oldest give way.
const NOTICES_KEPT: usize = 100;
/// The messages of one fetch, and their text, which together fit one reply.
const MESSAGES_PER_FETCH: usize = 20;
const MESSAGE_BYTES_PER_FETCH: usize = 2 * limits::MESSAGE_BYTES;

/// The topic of the notice of a change of branch. A file's topic is its key, which has no NUL.
const BRANCH: &str = "\0branch";

/// What one session has yet to be told.
#[derive(Default)]
pub(crate) struct Notices {
    watched: HashSet<String>,
    /// The branch that it last knew of.
    pub branch: Option<String>,
    /// By id, each with its topic.
    waiting: BTreeMap<u64, (String, String)>,
}

impl Notices {
    pub(crate) fn on_branch(branch: Option<String>) -> Self {
        Self { branch, ..Self::default() }
    }

    pub(crate) fn watch(&mut self, key: String) {
        if self.watched.len() < WATCHED_FILES {
            self.watched.insert(key);
        }
    }

    /// Drops the notice on a topic, since the session has learnt of it some other way.
    pub(crate) fn clear(&mut self, topic: &str) {
        self.waiting.retain(|_, (other, _)| other != topic);
    }

    /// Adds a line, in the place of any that waits on the same topic. `id` is a new seq.
    pub(crate) fn post(&mut self, id: u64, topic: &str, text: String) {
        self.clear(topic);
        self.waiting.insert(id, (topic.to_owned(), text));
        if self.waiting.len() > NOTICES_KEPT {
            self.waiting.pop_first();
        }
    }
}

impl Coordinator {
    /// Tells those who have read these files that a change has landed on them.
    pub(crate) fn spread(&self, head: &Head, files: &[FileRow]) {
        let present =
            self.room.lock().present.get(&head.session).map(|presence| presence.row.name.clone());
        let author = match present {
            Some(name) => name,
            None if head.session == OUTSIDE => "An outside program".into(),
            None => self
                .journal
                .read(|db| sessions::name_of(db, &head.session))
                .unwrap_or_else(|_| "Another session".into()),
        };
        let mut room = self.room.lock();
        for file in files {
            let (path, was) = (&file.path, file.source.as_ref().unwrap_or(&file.path));
            let text = match file.effect {
                Some(Effect::Created) => format!("{author} created {path}."),
                Some(Effect::Updated) => format!("{author} changed {path} since you read it."),
                Some(Effect::Deleted) => format!("{author} deleted {path}."),
                Some(Effect::Renamed) => format!("{author} renamed {was} to {path}."),
                Some(Effect::Unchanged) | None => continue,
            };
            let key = self.key(was);
            for (id, presence) in &mut room.present {
                if *id == head.session {
                    presence.changed(path);
                } else if presence.notices.watched.contains(&key) {
                    presence.notices.post(self.next_seq(), &key, text.clone());
                }
            }
        }
    }

    /// Whether notices or messages wait for the caller's session. It looks at the branch first.
    pub(crate) fn has_mail(&self, caller: &Caller) -> bool {
        let Some(session) = &caller.session else { return false };
        let branch = self.surroundings.branch();
        let mut room = self.room.lock();
        let Some(presence) = room.present.get_mut(&session.id) else { return false };
        let notices = &mut presence.notices;
        if let Some(now) = branch.filter(|now| notices.branch.as_ref() != Some(now)) {
            let text = format!(
                "The checkout is now on {}. Files that you read before may differ.",
                printable(&now)
            );
            if notices.branch.replace(now).is_some() && !notices.watched.is_empty() {
                notices.post(self.next_seq(), BRANCH, text);
            }
        }
        presence.unread_messages > 0 || !notices.waiting.is_empty()
    }

    pub(crate) fn fetch_mail(&self, caller: &Caller, _: FetchMail) -> Result<Mail, Refusal> {
        let id = &caller.session()?.id;
        self.has_mail(caller);
        let (mut messages, unread) = self.journal.read(|db| {
            Ok((messages::unread(db, id, MESSAGES_PER_FETCH)?, messages::count_unread(db, id)?))
        })?;
        let mut bytes = 0;
        messages.retain(|message| {
            bytes += message.text.len();
            bytes <= MESSAGE_BYTES_PER_FETCH
        });
        let mut mail =
            Mail { notices: Vec::new(), more: unread.saturating_sub(messages.len()), messages };
        if let Some(presence) = self.room.lock().present.get(id) {
            let waiting = presence.notices.waiting.iter().take(limits::NOTICES_PER_REPLY);
            mail.notices =
                waiting.map(|(&id, (_, text))| Notice { id, text: text.clone() }).collect();
            mail.more += presence.notices.waiting.len() - mail.notices.len();
        }
        Ok(mail)
    }

    pub(crate) fn ack_mail(
        &self,
        caller: &Caller,
        AckMail { notices, messages }: AckMail,
    ) -> Result<Done, Refusal> {
        let id = caller.session()?.id.clone();
        Refusal::check_limit(
            "The call",
            messages.len(),
            "messages",
            limits::UNREAD_MESSAGES,
            "Acknowledge those that you fetched.",
        )?;
        if let Some(presence) = self.room.lock().present.get_mut(&id) {
            presence.notices.waiting.retain(|id, _| !notices.contains(id));
        }
        if !messages.is_empty() {
            let _roll = self.lock_roll();
            self.journal.write(Survives::Kill, move |db| {
                messages.iter().try_for_each(|&message| messages::mark_shown(db, &id, message))
            })?;
            self.count_unread(caller.id())?;
        }
        Ok(Done {})
    }

    pub(crate) fn send_message(
        &self,
        caller: &Caller,
        SendMessage { request_id, to, text }: SendMessage,
    ) -> Result<Sent, Refusal> {
        check_id("The request's id", &request_id)?;
        Refusal::check_limit(
            "The message",
            text.len(),
            "bytes",
            limits::MESSAGE_BYTES,
            "Shorten it, or put the details in a file.",
        )?;
        if text.trim().is_empty() {
            return Err(Code::InvalidArgument
                .refuse("The message is empty.", "Say what the other session should know."));
        }
        let _roll = self.lock_roll();
        let mut recipients =
            self.journal.read(|db| messages::recipients(db, caller.id(), &request_id))?;
        if recipients.is_empty() {
            recipients = self.recipients(caller, &to)?;
            let (sender, each, at) =
                (caller.id().to_owned(), recipients.clone(), self.clock.wall());
            self.journal.write(Survives::PowerCut, move |db| {
                each.iter().try_for_each(|recipient| {
                    messages::store(db, (&sender, &request_id), recipient, &text, at)
                })
            })?;
        }
        let mut sent = Sent { to: Vec::new(), later: Vec::new() };
        for id in &recipients {
            let name = self.journal.read(|db| sessions::name_of(db, id))?;
            if self.count_unread(id)? != State::Running {
                sent.later.push(name.clone());
            }
            sent.to.push(name);
        }
        self.stirred.notify_all();
        Ok(sent)
    }

    /// The ids of the sessions that `to` names and that have room for a message.
    fn recipients(&self, caller: &Caller, to: &str) -> Result<Vec<String>, Refusal> {
        let others: Vec<_> = {
            let room = self.room.lock();
            let others = room.present.values().filter(|presence| presence.row.id != caller.id());
            others.map(|presence| (presence.row.id.clone(), presence.unread_messages)).collect()
        };
        if to == ALL {
            if others.is_empty() {
                return Err(Code::NotFound.refuse(
                    "No other session is live.",
                    "There is nobody to tell: go on with your work.",
                ));
            }
            let open: Vec<_> = others
                .into_iter()
                .filter(|(_, unread)| *unread < limits::UNREAD_MESSAGES)
                .map(|(id, _)| id)
                .collect();
            return if open.is_empty() {
                check_room("Every other session", limits::UNREAD_MESSAGES).map(|()| open)
            } else {
                Ok(open)
            };
        }
        Refusal::check_limit(
            "The recipient's name",
            to.len(),
            "bytes",
            limits::ID_BYTES,
            "Call `sessions` for the names.",
        )?;
        let Some(session) = self.journal.read(|db| sessions::by_name_or_id(db, to))? else {
            return Err(Code::NotFound.refuse(
                format!("No session is called \"{}\".", printable(to)),
                "Call `sessions` for the names.",
            ));
        };
        if session.id == caller.id() {
            return Err(Code::InvalidArgument.refuse(
                format!("You are {}.", session.name),
                "Call `sessions` for the others' names.",
            ));
        }
        check_room(
            &session.name,
            self.journal.read(|db| messages::count_unread(db, &session.id))?,
        )?;
        Ok(vec![session.id])
    }

    /// Brings a live session's count of unread messages up to date, and returns its state.
    fn count_unread(&self, id: &str) -> journal::Result<State> {
        let unread = self.journal.read(|db| messages::count_unread(db, id))?;
        let mut room = self.room.lock();
        let Some(presence) = room.present.get_mut(id) else { return Ok(State::Offline) };
        presence.unread_messages = unread;
        Ok(presence.state(self.clock.now()))
    }
}

fn check_room(who: &str, unread: usize) -> Result<(), Refusal> {
    Refusal::check_limit(
        &format!("With this one, {who}"),
        unread + 1,
        "unread messages",
        limits::UNREAD_MESSAGES,
        "Wait until some are read.",
    )
}
