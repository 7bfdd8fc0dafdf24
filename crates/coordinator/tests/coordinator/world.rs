//! A coordinator in a scratch folder, and agents that keep receipts as a client does.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use onepen_coordinator::{
    Checkout, Clock, Connection, Coordinator, Parts, Repository, Surroundings, WorkTree,
};
use onepen_protocol::{
    Call, Code, PROTOCOL, Refusal, WorkspacePath,
    change::{Action, ApplyFileChange, ChangeResult, Outcome},
    claim::{ClaimFiles, Claimed, Fence},
    mail::{AckMail, FetchMail},
    read::{ReadFile, Receipt},
    session::{Hello, Role, Welcome, Who},
};
use onepen_workspace::Settings;
use parking_lot::Mutex;

#[derive(Default)]
pub struct Outside {
    pub now: Mutex<Duration>,
    pub branch: Mutex<String>,
    /// Set before a restart, it lets commands run.
    pub checkout: OnceLock<Checkout>,
}

impl Clock for Outside {
    fn now(&self) -> Duration {
        *self.now.lock()
    }
    fn wall(&self) -> i64 {
        1_800_000_000_000 + self.now().as_millis() as i64
    }
}

impl Surroundings for Outside {
    fn is_ignored(&self, path: &WorkspacePath) -> bool {
        path.as_str() == ".env"
    }
    fn branch(&self) -> Option<String> {
        Some(self.branch.lock().clone())
    }
    fn work_tree(&self) -> Option<&dyn WorkTree> {
        self.checkout.get()?.work_tree()
    }
    fn repository(&self) -> Option<&dyn Repository> {
        self.checkout.get()?.repository()
    }
    fn is_intact(&self) -> bool {
        true
    }
}

pub struct World {
    pub coordinator: Arc<Coordinator>,
    pub outside: Arc<Outside>,
    folder: tempfile::TempDir,
}

fn open(folder: &tempfile::TempDir, outside: &Arc<Outside>, settings: &str) -> Arc<Coordinator> {
    let parts = Parts {
        guard_files: onepen_protocol::GuardFiles {
            of_hosts: vec![".host/settings.json"],
            ..Default::default()
        },
        disk: onepen_disk::open(&folder.path().join("tree"), &folder.path().join("staging"))
            .unwrap(),
        clock: outside.clone(),
        surroundings: outside.clone(),
        settings: Settings::parse(settings).unwrap(),
        journal: folder.path().join("journal.db"),
        threaded: false,
    };
    Coordinator::open(parts).unwrap()
}

impl World {
    pub fn with(files: &[(&str, &str)]) -> Self {
        Self::configured("", files)
    }

    pub fn configured(settings: &str, files: &[(&str, &str)]) -> Self {
        let (folder, outside) = (tempfile::tempdir().unwrap(), Arc::default());
        fs::create_dir(folder.path().join("tree")).unwrap();
        fs::create_dir(folder.path().join("staging")).unwrap();
        let world = Self { coordinator: open(&folder, &outside, settings), outside, folder };
        files.iter().for_each(|(name, text)| world.save(name, text));
        world
    }

    pub fn restart(&mut self) {
        self.coordinator = open(&self.folder, &self.outside, "");
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join("tree").join(name)
    }

    /// Writes a file as an editor would, without onepen.
    pub fn save(&self, name: &str, text: &str) {
        fs::create_dir_all(self.file(name).parent().unwrap()).unwrap();
        fs::write(self.file(name), text).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap()
    }

    pub fn pass(&self, seconds: u64) {
        *self.outside.now.lock() += Duration::from_secs(seconds);
    }

    pub fn hello(&self, role: Role) -> Result<Agent, Refusal> {
        let mut connection = self.coordinator.connect();
        let welcome = connection.call(Hello { protocol: PROTOCOL, role })?;
        Ok(Agent { connection, welcome, receipts: Vec::new(), claims: Vec::new(), calls: 0 })
    }

    pub fn join(&self, who: Who) -> Agent {
        self.hello(Role::Session { who, resume: None, watching: Vec::new() }).unwrap()
    }

    pub fn agent(&self, name: &str) -> Agent {
        self.join(Who { name: Some(name.into()), ..Who::default() })
    }

    /// An agent that has read all of a file.
    pub fn reader(&self, name: &str, file: &str) -> Agent {
        let mut agent = self.agent(name);
        agent.read(file).unwrap();
        agent
    }

    /// The same incarnation on a new connection, with all that it holds.
    pub fn resume(&self, agent: &Agent) -> Result<Agent, Refusal> {
        let who = Who {
            id: agent.welcome.session.as_ref().map(|session| session.id.clone()),
            ..Who::default()
        };
        let resumed = self.hello(Role::Session {
            who,
            resume: agent.welcome.incarnation.clone(),
            watching: Vec::new(),
        })?;
        Ok(Agent {
            receipts: agent.receipts.clone(),
            claims: agent.claims.clone(),
            calls: agent.calls,
            ..resumed
        })
    }
}

pub struct Agent {
    pub connection: Connection,
    pub welcome: Welcome,
    pub receipts: Vec<Receipt>,
    pub claims: Vec<Fence>,
    calls: usize,
}

pub fn path(name: &str) -> WorkspacePath {
    WorkspacePath::parse(name).unwrap()
}

pub fn edit(name: &str, old: &str, new: &str) -> Action {
    Action::Edit { path: path(name), old: old.into(), new: new.into(), all: false }
}

pub fn write(name: &str, content: &str) -> Action {
    Action::Write { path: path(name), content: content.into() }
}

pub fn delete(name: &str) -> Action {
    Action::Delete { path: path(name), expect: None }
}

pub fn rename(from: &str, to: &str) -> Action {
    Action::Rename { from: path(from), to: path(to) }
}

pub fn patch(body: &str) -> Vec<Action> {
    let action = |file| match file {
        onepen_text::FilePatch::Add { path: name, content, .. } => {
            Action::Create { path: path(&name), content }
        }
        onepen_text::FilePatch::Update { path: name, move_to, hunks } => {
            Action::Patch { path: path(&name), hunks, move_to: move_to.as_deref().map(path) }
        }
        onepen_text::FilePatch::Delete { path: name, .. } => delete(&name),
    };
    onepen_text::parse_patch(&format!("*** Begin Patch\n{body}*** End Patch\n"))
        .unwrap()
        .into_iter()
        .map(action)
        .collect()
}

/// `count` lines that read `line 1`, `line 2` and so on, each ending in a full stop.
pub fn lines(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}.\n")).collect()
}

/// All that a model is told of a change.
pub fn told(result: &ChangeResult) -> String {
    let shown = result.shown.iter().map(|shown| shown.text.clone());
    result.refusal.iter().map(Refusal::to_string).chain(shown).collect::<Vec<_>>().join("\n")
}

impl Agent {
    pub fn call<C: Call>(&mut self, params: C) -> Result<C::Reply, Refusal> {
        self.connection.call(params)
    }

    pub fn name(&self) -> &str {
        &self.welcome.session.as_ref().unwrap().name
    }

    pub fn next_id(&mut self) -> String {
        self.calls += 1;
        format!(
            "{}-{}",
            self.welcome.incarnation.as_ref().map_or(0, |incarnation| incarnation.number),
            self.calls
        )
    }

    pub fn read(&mut self, name: &str) -> Result<(), Refusal> {
        self.read_lines(name, 1, None)
    }

    pub fn read_lines(
        &mut self,
        name: &str,
        offset: usize,
        limit: Option<usize>,
    ) -> Result<(), Refusal> {
        let read = self.call(ReadFile {
            path: path(name),
            offset: Some(offset),
            limit,
            byte_range: None,
            max_bytes: None,
            max_lines: None,
        });
        if read.as_ref().map_or_else(|refusal| refusal.code == Code::NotFound, |read| read.complete)
        {
            self.receipts.retain(|receipt| receipt.path.as_str() != name);
        }
        self.receipts.push(read?.receipt);
        Ok(())
    }

    pub fn request(&mut self, actions: Vec<Action>) -> ApplyFileChange {
        ApplyFileChange {
            id: self.next_id(),
            actions,
            receipts: self.receipts.clone(),
            claims: self.claims.clone(),
            umask: None,
            with_texts: false,
            planned_early: false,
        }
    }

    pub fn change(&mut self, actions: Vec<Action>) -> ChangeResult {
        let request = self.request(actions);
        let result = self.call(request).unwrap();
        for file in &result.files {
            self.receipts.retain(|receipt| {
                receipt.path != file.path && Some(&receipt.path) != file.from.as_ref()
            });
            self.receipts.extend(file.receipts.clone());
        }
        self.receipts.extend(result.shown.iter().filter_map(|shown| shown.receipt.clone()));
        self.claims.retain(|claim| !result.lost_claims.contains(claim));
        result
    }

    /// Makes a change that must land, and returns what the model is told.
    #[track_caller]
    pub fn lands(&mut self, action: Action) -> String {
        let result = self.change(vec![action]);
        assert_eq!(result.outcome, Outcome::Applied, "{}", told(&result));
        told(&result)
    }

    #[track_caller]
    pub fn refused(&mut self, code: Code, action: Action) -> String {
        let result = self.change(vec![action]);
        assert_eq!(
            (result.outcome, result.refusal.as_ref().map(|refusal| refusal.code)),
            (Outcome::Rejected, Some(code)),
            "{}",
            told(&result)
        );
        told(&result)
    }

    pub fn wish(&mut self, names: &[&str]) -> ClaimFiles {
        let paths = names.iter().copied().map(path).collect();
        ClaimFiles {
            request_id: self.next_id(),
            paths,
            reason: Some("tidying".into()),
            ttl_seconds: None,
            execution_epoch: None,
        }
    }

    pub fn claim(&mut self, names: &[&str]) -> Result<Claimed, Refusal> {
        let wish = self.wish(names);
        self.call(wish).inspect(|claimed| self.claims.extend(claimed.claims.clone()))
    }

    /// The notices and messages that wait, which are then acknowledged.
    pub fn mail(&mut self) -> Vec<String> {
        let mail = self.call(FetchMail {}).unwrap();
        let (notices, messages) = (
            mail.notices.iter().map(|notice| notice.id),
            mail.messages.iter().map(|message| message.id),
        );
        self.call(AckMail { notices: notices.collect(), messages: messages.collect() }).unwrap();
        let messages =
            mail.messages.iter().map(|message| format!("{}: {}", message.from, message.text));
        mail.notices.into_iter().map(|notice| notice.text).chain(messages).collect()
    }
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
