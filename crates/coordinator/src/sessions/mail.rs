//! Messages between sessions, which are durable, and notices, which are a courtesy and are not.

use onepen_protocol::{
    Code, Done, Refusal, WorkspacePath,
    change::Effect,
    claim::LostClaim,
    limits,
    mail::{AckMail, FetchMail, Mail, Notice, SendMessage, Sent},
    printable,
    session::State,
};

use onepen_journal::{
    Actor, Survives,
    changes::{ChangeHeader, FileRow},
    messages, sessions,
};

use crate::{
    caller::{Caller, check_id},
    failure::OrLog,
    sessions::{Sessions, functions::Overlap, live::LiveSessions, names::ALL},
};

/// The messages of one fetch, and their text, which together fit one reply.
const MESSAGES_PER_FETCH: usize = 20;
const MESSAGE_BYTES_PER_FETCH: usize = 2 * limits::MESSAGE_BYTES;

/// How many functions a notice names.
const FUNCTIONS_NAMED: usize = 5;

/// The topic of the notice of a change of branch. A file's topic is its key, which has no NUL.
const BRANCH: &str = "\0branch";

impl Sessions {
    /// Tells those who have read these files that a change has landed on them.
    pub(crate) fn spread(&self, head: &ChangeHeader, files: &[FileRow]) {
        let present =
            self.live.lock().present.get(head.actor.id()).map(|presence| presence.row.name.clone());
        let author = match present {
            Some(name) => name,
            None if head.actor == Actor::Outside => "An outside program".into(),
            None => self
                .shared
                .journal
                .read(|db| sessions::name_of(db, head.actor.id()))
                .or_log("a session's name was not read")
                .unwrap_or_else(|| "Another session".into()),
        };
        let overlaps = self.functions.note(&self.shared, head, files);
        let mut live = self.live.lock();
        for overlap in overlaps.or_log("changed functions were not compared").iter().flatten() {
            self.tell_both(&mut live, overlap);
        }
        for file in files {
            let (path, was) = (&file.path, file.source.as_ref().unwrap_or(&file.path));
            let text = match file.effect {
                Some(Effect::Created) => format!("{author} created {path}."),
                Some(Effect::Updated) => format!("{author} changed {path} since you read it."),
                Some(Effect::Deleted) => format!("{author} deleted {path}."),
                Some(Effect::Renamed) => format!("{author} renamed {was} to {path}."),
                Some(Effect::Unchanged) | None => continue,
            };
            let key = self.shared.key(was);
            for (id, presence) in &mut live.present {
                if id == head.actor.id() {
                    presence.changed(path);
                } else if presence.notices.watched.contains(&key) {
                    presence.notices.post(self.shared.next_seq(), &key, text.clone());
                }
            }
        }
    }

    fn tell_both(&self, live: &mut LiveSessions, Overlap { path, sessions, functions }: &Overlap) {
        let names: Vec<_> =
            functions.iter().take(FUNCTIONS_NAMED).map(|it| format!("`{it}`")).collect();
        let more = match functions.len() - names.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        for ((id, _), (_, other)) in sessions.iter().zip(sessions.iter().rev()) {
            let Some(presence) = live.present.get_mut(id) else { continue };
            let text = format!(
                "You and {other} have both changed {}{more} in {path}. Check that the changes fit together.",
                names.join(", ")
            );
            presence.notices.post(self.shared.next_seq(), &format!("\0{text}"), text);
        }
    }

    /// Tells a session something about a file, in the place of any older notice of it.
    pub(crate) fn tell(&self, session: &str, path: &WorkspacePath, text: String) {
        if let Some(presence) = self.live.lock().present.get_mut(session) {
            presence.notices.post(self.shared.next_seq(), &self.shared.key(path), text);
        }
    }

    /// As [`tell`](Self::tell), but reading the file does not take the notice back.
    pub(crate) fn tell_of_loss(&self, session: &str, path: &WorkspacePath, text: String) {
        if let Some(presence) = self.live.lock().present.get_mut(session) {
            let key = self.shared.key(path);
            presence.notices.clear(&key);
            presence.notices.post(self.shared.next_seq(), &format!("{key}//loss"), text);
        }
    }

    /// Signs the caller up for notices of a file. If it is now `up_to_date`, it needs no older one.
    pub(crate) fn saw(&self, caller: &Caller, key: String, up_to_date: bool) {
        if let Ok(presence) = self.live.lock().own(caller) {
            if up_to_date {
                presence.notices.clear(&key);
            }
            presence.notices.watch(key);
        }
    }

    /// Whether notices or messages wait for the caller's session. It looks at the branch first.
    pub(crate) fn has_mail(&self, caller: &Caller) -> bool {
        let Some(session) = &caller.session else { return false };
        let branch = self.shared.surroundings.branch();
        let mut live = self.live.lock();
        let has_freed = caller.incarnation.is_some() && live.claims.freed.has_news(&session.id);
        let Some(presence) = live.present.get_mut(&session.id) else { return false };
        let notices = &mut presence.notices;
        if let Some(now) = branch.filter(|now| notices.branch.as_ref() != Some(now)) {
            let text = format!(
                "The checkout is now on {}. Files that you read before may differ.",
                printable(&now)
            );
            if notices.branch.replace(now).is_some() && !notices.watched.is_empty() {
                notices.post(self.shared.next_seq(), BRANCH, text);
            }
        }
        has_freed || presence.unread_messages > 0 || !notices.waiting.is_empty()
    }

    pub(crate) fn fetch_mail(&self, caller: &Caller, _: FetchMail) -> Result<Mail, Refusal> {
        let id = &caller.session()?.id;
        self.has_mail(caller);
        let (mut messages, unread) = self.shared.journal.read(|db| {
            Ok((messages::unread(db, id, MESSAGES_PER_FETCH)?, messages::count_unread(db, id)?))
        })?;
        let mut bytes = 0;
        messages.retain(|message| {
            bytes += message.text.len();
            bytes <= MESSAGE_BYTES_PER_FETCH
        });
        let mut mail =
            Mail { more: unread.saturating_sub(messages.len()), messages, ..Mail::default() };
        let mut live = self.live.lock();
        // A command that acts for the session has no claims to forget.
        if caller.incarnation.is_some() {
            let lost = |claim| LostClaim { claim, code: Code::LeaseExpired, freed: true };
            mail.lost = live.claims.freed.fetch(id).into_iter().map(lost).collect();
        }
        if let Some(presence) = live.present.get(id) {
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
        if let Some(presence) = self.live.lock().present.get_mut(&id) {
            presence.notices.waiting.retain(|id, _| !notices.contains(id));
        }
        if !messages.is_empty() {
            let _roster = self.lock_roster();
            self.shared.journal.write(Survives::Kill, move |db| {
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
        let _roster = self.lock_roster();
        let mut recipients =
            self.shared.journal.read(|db| messages::recipients(db, caller.id(), &request_id))?;
        if recipients.is_empty() {
            recipients = self.recipients(caller, &to)?;
            let (sender, each, at) =
                (caller.id().to_owned(), recipients.clone(), self.shared.clock.wall());
            self.shared.journal.write(Survives::PowerCut, move |db| {
                each.iter().try_for_each(|recipient| {
                    messages::store(db, (&sender, &request_id), recipient, &text, at)
                })
            })?;
        }
        let mut sent = Sent { to: Vec::new(), later: Vec::new() };
        for id in &recipients {
            let name = self.shared.journal.read(|db| sessions::name_of(db, id))?;
            if self.count_unread(id)? != State::Running {
                sent.later.push(name.clone());
            }
            sent.to.push(name);
        }
        self.wakeup.notify_all();
        Ok(sent)
    }

    /// The ids of the sessions that `to` names and that have room for a message.
    fn recipients(&self, caller: &Caller, to: &str) -> Result<Vec<String>, Refusal> {
        let others: Vec<_> = {
            let live = self.live.lock();
            let others = live.present.values().filter(|presence| presence.row.id != caller.id());
            let others = others.map(|presence| (presence.row.id.clone(), presence.unread_messages));
            // Just after a restart, a live session may not have found the new coordinator yet.
            let expected = live.expected.iter().filter(|id| *id != caller.id());
            others.chain(expected.map(|id| (id.clone(), 0))).collect()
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
        let Some(session) = self.shared.journal.read(|db| sessions::by_name_or_id(db, to))? else {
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
            self.shared.journal.read(|db| messages::count_unread(db, &session.id))?,
        )?;
        Ok(vec![session.id])
    }

    /// Brings a live session's count of unread messages up to date, and returns its state.
    fn count_unread(&self, id: &str) -> onepen_journal::Result<State> {
        let unread = self.shared.journal.read(|db| messages::count_unread(db, id))?;
        let mut live = self.live.lock();
        let Some(presence) = live.present.get_mut(id) else { return Ok(State::Offline) };
        presence.unread_messages = unread;
        Ok(presence.state(self.shared.clock.now()))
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
