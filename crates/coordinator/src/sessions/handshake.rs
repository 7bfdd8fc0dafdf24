//! The handshake: which session a connection is, and when an incarnation begins and ends.

use onepen_protocol::{
    Code, Done, PROTOCOL, RELEASE, Refusal, WorkspacePath,
    session::{Hello, Incarnation, ReleaseSession, Role, SessionRef, State, Welcome, Who},
};

use onepen_journal::{
    Survives, messages,
    sessions::{self, SessionRow},
};

use crate::{
    caller::{Caller, check_id},
    failure::OrLog,
    locks::Hold,
    sessions::{
        Sessions,
        live::{Presence, superseded},
        names,
        notices::Notices,
    },
};

/// The host of a session that names none.
const ANY_HOST: &str = "agent";

impl Sessions {
    /// Serialises what must agree between the journal and the live sessions: names, incarnations and the
    /// counts of unread messages.
    pub(crate) fn lock_roster(&self) -> Hold<'_> {
        self.shared.locks.take(["\0roster".to_owned()])
    }

    pub(crate) fn greet(
        &self,
        Hello { protocol, role }: Hello,
        methods: &[&str],
    ) -> Result<(Caller, Welcome), Refusal> {
        // A person may speak any protocol, so that a newer release can ask this one to stop.
        if protocol != PROTOCOL && !matches!(role, Role::Person) {
            return Err(Code::CoordinatorUnavailable.refuse(
                format!("The coordinator (onepen {RELEASE}) speaks protocol {PROTOCOL}, and this client {protocol}."),
                "Run `onepen stop`, and use one release of onepen in this workspace.",
            ));
        }
        let (row, execution_epoch) = match role {
            Role::Person => (None, None),
            Role::For { who } => (Some(self.act_for(&who)?), None),
            Role::Session { who, resume, watching } => {
                let (row, execution_epoch) = self.arrive(&who, resume.as_ref(), &watching)?;
                (Some(row), Some(execution_epoch))
            }
        };
        let incarnation = execution_epoch
            .and(row.as_ref())
            .map(|row| self.shared.signer.incarnation(&row.id, row.incarnation));
        let session = row.map(|row| SessionRef { id: row.id, name: row.name });
        let caller = Caller {
            session: session.clone(),
            connection: self.shared.next_seq(),
            ran_command: Default::default(),
            incarnation: incarnation.as_ref().map(|incarnation| incarnation.number),
        };
        let welcome = Welcome {
            protocol: PROTOCOL,
            release: RELEASE.into(),
            capabilities: methods.iter().map(|&method| method.into()).collect(),
            pid: std::process::id(),
            epoch: self.shared.epoch,
            journal: self.shared.journal_id.clone(),
            session,
            incarnation,
            execution_epoch,
            claim_ttl_seconds: self.shared.settings.claim_ttl.as_secs(),
            auto_renew: self.shared.settings.auto_renew,
            atomic_exchange: self.shared.disk.volume().exchange,
        };
        Ok((caller, welcome))
    }

    fn act_for(&self, who: &Who) -> Result<SessionRow, Refusal> {
        if let Some(row) = self.on_record(who)? {
            return Ok(row);
        }
        let _roster = self.lock_roster();
        self.on_record(who)?.map_or_else(|| self.enrol(who, None), Ok)
    }

    fn arrive(
        &self,
        who: &Who,
        resume: Option<&Incarnation>,
        watching: &[WorkspacePath],
    ) -> Result<(SessionRow, u64), Refusal> {
        let _roster = self.lock_roster();
        let known = self.on_record(who)?;
        let resumed = resume.filter(|resume| {
            let id = known.as_ref().map(|row| &row.id).or(who.id.as_ref());
            id.is_some_and(|id| self.shared.signer.incarnation(id, resume.number) == **resume)
        });
        let row = match (known, resumed) {
            (Some(row), Some(resumed)) if row.incarnation == resumed.number => row,
            (Some(row), Some(resumed)) if row.incarnation > resumed.number => {
                return Err(superseded(&row.name));
            }
            (Some(row), None)
                if who.id.is_none() && self.live.lock().present.contains_key(&row.id) =>
            {
                self.enrol(who, None)?
            }
            (known, _) => self.enrol(who, known)?,
        };
        let unread_messages = self.shared.journal.read(|db| messages::count_unread(db, &row.id))?;
        let (branch, id) = (self.shared.surroundings.branch(), row.id.clone());
        if !self.live.lock().expected.contains(&id) {
            let connect = move |db: &_| sessions::set_connected(db, &id, true);
            self.shared.journal.write(Survives::Kill, connect).or_log("an arrival was not saved");
        }

        let mut live = self.live();
        live.expected.remove(&row.id);
        if live.present.get(&row.id).is_some_and(|older| older.row.incarnation != row.incarnation) {
            live.present.remove(&row.id);
            self.vacate(&mut live, &row.id);
        }
        let presence = live.present.entry(row.id.clone()).or_insert_with(|| Presence {
            row: SessionRow { last_seen: self.shared.clock.wall(), ..row.clone() },
            connections: 0,
            state: State::Running,
            execution_epoch: self.shared.next_seq(),
            heard: self.shared.clock.now(),
            waited: None,
            recent: Default::default(),
            notices: Notices::on_branch(branch),
            unread_messages,
            claim_results: Default::default(),
        });
        presence.connections += 1;
        watching.iter().for_each(|path| presence.notices.watch(self.shared.key(path)));
        Ok((row, presence.execution_epoch))
    }

    /// The session that `who` names, if there is one yet.
    fn on_record(&self, who: &Who) -> Result<Option<SessionRow>, Refusal> {
        for id in who.id.iter().chain(&who.parent) {
            check_id("The session's id", id)?;
            names::check_not_reserved(id)?;
        }
        who.name.iter().try_for_each(|name| names::check("The session's name", name))?;
        who.host.iter().try_for_each(|host| names::check("The host's name", host))?;
        Ok(self.shared.journal.read(|db| match (&who.id, &who.name) {
            (Some(id), _) => sessions::by_id(db, id),
            (None, Some(name)) => sessions::by_name(db, name),
            (None, None) => Ok(None),
        })?)
    }

    /// Records a new incarnation of `known`, or of a new session.
    fn enrol(&self, who: &Who, known: Option<SessionRow>) -> Result<SessionRow, Refusal> {
        let incarnation = self.shared.next_seq();
        let (id, name, host, parent, task) = match known {
            Some(row) => (Some(row.id), Some(row.name), Some(row.host), row.parent, row.task),
            None => (who.id.clone(), None, None, None, None),
        };
        let id = id.unwrap_or_else(|| format!("{}-{incarnation:x}", self.shared.journal_id));
        let host = who.host.clone().or(host).unwrap_or_else(|| ANY_HOST.into());
        let name = match who.name.clone().or(name) {
            Some(name) if self.live.lock().name_is_live(&name, &id) => {
                self.unused_name(2, |number| format!("{name}-{number}"))?
            }
            Some(name) => name,
            None => self.unused_name(
                self.shared.journal.read(|db| sessions::count_of_host(db, &host))?,
                |index| names::default_name(&host, index),
            )?,
        };
        let row = SessionRow {
            id,
            name,
            host,
            parent: who.parent.clone().or(parent),
            task,
            incarnation,
            last_seen: self.shared.clock.wall(),
        };
        let saved = row.clone();
        // The flush of its first change covers this too, and until then it has nothing to lose.
        self.shared.journal.write(Survives::Kill, move |db| sessions::save(db, &saved))?;
        Ok(row)
    }

    /// The first name that no session has had, so that `undo --session NAME` means one agent.
    fn unused_name(
        &self,
        mut index: usize,
        name: impl Fn(usize) -> String,
    ) -> Result<String, Refusal> {
        while self.shared.journal.read(|db| sessions::by_name(db, &name(index)))?.is_some() {
            index += 1;
        }
        Ok(name(index))
    }

    pub(crate) fn hang_up(&self, caller: &Caller) {
        let mut live = self.live();
        let Ok(presence) = live.own(caller) else { return };
        presence.connections -= 1;
        if presence.connections > 0 {
            return;
        }
        live.present.remove(caller.id());
        self.vacate(&mut live, caller.id());
        let is_expected = live.is_leaving;
        drop(live);
        let (id, at) = (caller.id().to_owned(), self.shared.clock.wall());
        // Nobody is left to tell of a failure, and the time on record is only somewhat older.
        self.shared
            .journal
            .write(Survives::Kill, move |db| {
                sessions::set_connected(db, &id, is_expected)?;
                sessions::set_last_seen(db, &id, at)
            })
            .or_log("a session's last time was not saved");
    }

    pub(crate) fn release_session(
        &self,
        caller: &Caller,
        _: ReleaseSession,
    ) -> Result<Done, Refusal> {
        let _roster = self.lock_roster();
        let mut live = self.live();
        // With a number that nobody holds, the incarnation cannot be resumed.
        let ended =
            SessionRow { incarnation: self.shared.next_seq(), ..live.own(caller)?.row.clone() };
        live.present.remove(caller.id());
        self.vacate(&mut live, caller.id());
        drop(live);
        self.shared.journal.write(Survives::Kill, move |db| {
            sessions::set_connected(db, &ended.id, false)?;
            sessions::save(db, &ended)
        })?;
        Ok(Done {})
    }
}
