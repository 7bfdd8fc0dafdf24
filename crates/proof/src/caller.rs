//! A client that speaks the bare RPC, so that a test decides every retry itself.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
};

use onepen_protocol::{
    Call, Code, PROTOCOL, Refusal, WorkspacePath,
    change::{Action, ApplyFileChange, ChangeResult},
    claim::{ClaimFiles, Fence},
    command::{BeginCommand, Begun, SettleCommand, Started},
    frame::{Request, Response},
    read::{FileRead, ReadFile, Receipt},
    records::{Event, Freeze, GetStatus, ListEvents},
    resolve::{Choice, Dilemma, ResolveFreeze, ShowFreeze},
    session::{Hello, Incarnation, Role, Who},
};
use onepen_workspace::Stream;

use crate::{Machine, rig::Wire};

pub fn path(text: &str) -> WorkspacePath {
    WorkspacePath::parse(text).unwrap()
}

/// One connection to a coordinator.
pub enum Link {
    InProcess(Wire),
    Socket(BufReader<Stream>),
}

impl Link {
    /// `None` if the coordinator died before it replied.
    pub fn try_call<C: Call>(&mut self, params: C) -> Option<Result<C::Reply, Refusal>> {
        let stream = match self {
            Self::InProcess(wire) => return wire.call(params),
            Self::Socket(stream) => stream,
        };
        let request = serde_json::to_string(&Request { method: C::METHOD.into(), params }).unwrap();
        stream.get_mut().write_all(format!("{request}\n").as_bytes()).ok()?;
        let mut line = String::new();
        stream.read_line(&mut line).ok()?;
        let response: Response<C::Reply> = serde_json::from_str(line.strip_suffix('\n')?).unwrap();
        Some(response.result.ok_or_else(|| response.error.expect("a result or an error")))
    }

    #[track_caller]
    pub fn call<C: Call>(&mut self, params: C) -> Result<C::Reply, Refusal> {
        self.try_call(params).expect("the coordinator replies")
    }

    /// A call that must succeed.
    #[track_caller]
    pub fn ask<C: Call>(&mut self, params: C) -> C::Reply {
        match self.call(params) {
            Ok(reply) => reply,
            Err(refusal) => panic!("{} was refused: {refusal}", C::METHOD),
        }
    }

    pub fn person(machine: &impl Machine) -> Self {
        let mut link = machine.connect();
        link.ask(Hello { protocol: PROTOCOL, role: Role::Person });
        link
    }

    pub fn frozen(&mut self) -> Vec<Freeze> {
        self.ask(GetStatus {}).frozen
    }

    pub fn events(&mut self) -> Vec<Event> {
        let mut all: Vec<Event> = Vec::new();
        loop {
            let page = self.ask(ListEvents { after: all.last().map_or(0, |last| last.id) }).events;
            if page.is_empty() {
                return all;
            }
            all.extend(page);
        }
    }

    /// Looks at a freeze and ends it, as a person does.
    #[track_caller]
    pub fn resolve(&mut self, path: &WorkspacePath, keep: Choice) -> Dilemma {
        let dilemma = self.ask(ShowFreeze { path: path.clone() });
        self.ask(ResolveFreeze { path: path.clone(), keep, seen: dilemma.seen });
        dilemma
    }
}

/// One incarnation of a session, with the receipts and claims that it was given.
pub struct Caller {
    pub link: Link,
    pub receipts: BTreeMap<WorkspacePath, Vec<Receipt>>,
    pub claims: Vec<Fence>,
    /// The epoch of the coordinator that it joined last.
    pub epoch: u64,
    who: Who,
    incarnation: Option<Incarnation>,
}

impl Caller {
    pub fn join(machine: &impl Machine, name: &str) -> Self {
        let mut caller = Self {
            link: machine.connect(),
            receipts: BTreeMap::new(),
            claims: Vec::new(),
            epoch: 0,
            who: Who { id: Some(name.into()), name: Some(name.into()), ..Who::default() },
            incarnation: None,
        };
        caller.greet();
        caller
    }

    /// Goes on after a restart. Says whether as the same incarnation: a power cut can take one
    /// that has changed nothing yet.
    #[track_caller]
    pub fn rejoin(&mut self, machine: &impl Machine) -> bool {
        let before = self.incarnation.clone();
        self.link = machine.connect();
        self.greet();
        self.incarnation == before
    }

    #[track_caller]
    fn greet(&mut self) {
        let (who, resume) = (self.who.clone(), self.incarnation.take());
        let role = Role::Session { who, resume, watching: Vec::new() };
        let welcome = self.link.ask(Hello { protocol: PROTOCOL, role });
        (self.incarnation, self.epoch) = (welcome.incarnation, welcome.epoch);
    }

    pub fn read(&mut self, file: &str) -> Result<FileRead, Refusal> {
        self.read_lines(file, None, None)
    }

    pub fn read_lines(
        &mut self,
        file: &str,
        offset: Option<usize>,
        limit: Option<usize>,
    ) -> Result<FileRead, Refusal> {
        let window = ReadFile {
            path: path(file),
            offset,
            limit,
            byte_range: None,
            max_bytes: None,
            max_lines: None,
        };
        let read = self.link.call(window);
        let held = self.receipts.entry(path(file)).or_default();
        match &read {
            Ok(read) if read.complete => *held = vec![read.receipt.clone()],
            Ok(read) => held.push(read.receipt.clone()),
            Err(refusal) if refusal.code == Code::NotFound => held.clear(),
            Err(_) => {}
        }
        read
    }

    /// Claims paths, and returns the claims.
    pub fn claim(&mut self, id: &str, paths: &[&str], seconds: u64) -> Result<Vec<Fence>, Refusal> {
        let claimed = self.link.call(ClaimFiles {
            request_id: id.into(),
            paths: paths.iter().copied().map(path).collect(),
            reason: None,
            ttl_seconds: Some(seconds),
            execution_epoch: None,
        })?;
        self.claims.retain(|old| claimed.claims.iter().all(|new| new.path != old.path));
        self.claims.extend(claimed.claims.clone());
        Ok(claimed.claims)
    }

    /// Asks until a shell command may start.
    #[track_caller]
    pub fn begin_command(&mut self, id: &str) -> Started {
        let begin = BeginCommand { id: id.into(), ..BeginCommand::default() };
        loop {
            if let Begun::Started(started) = self.link.ask(begin.clone()) {
                return started;
            }
        }
    }

    /// Asks until a shell command is settled.
    #[track_caller]
    pub fn settle_command(&mut self, id: &str) {
        while self.link.ask(SettleCommand { id: id.into() }).pending {}
    }

    /// A change with the receipts and claims that go with its paths.
    pub fn request(&self, id: &str, actions: &[Action]) -> ApplyFileChange {
        let paths = || actions.iter().flat_map(Action::paths);
        let applies = |claim: &&Fence| paths().any(|path| claim.path.contains(path));
        ApplyFileChange {
            id: id.into(),
            actions: actions.to_vec(),
            receipts: paths()
                .filter_map(|path| self.receipts.get(path))
                .flatten()
                .cloned()
                .collect(),
            claims: self.claims.iter().filter(applies).cloned().collect(),
            umask: None,
            with_texts: false,
            planned_early: false,
        }
    }

    /// Makes a change, and takes in its result.
    #[track_caller]
    pub fn change(&mut self, id: &str, actions: &[Action]) -> ChangeResult {
        let result = self.link.ask(self.request(id, actions));
        self.learn(&result);
        result
    }

    pub fn learn(&mut self, result: &ChangeResult) {
        for file in &result.files {
            self.receipts.retain(|path, _| Some(path) != file.from.as_ref());
            self.receipts.insert(file.path.clone(), file.receipts.clone());
        }
        for receipt in result.shown.iter().filter_map(|shown| shown.receipt.clone()) {
            self.receipts.entry(receipt.path.clone()).or_default().push(receipt);
        }
        self.claims.retain(|claim| !result.lost_claims.contains(claim));
    }
}
