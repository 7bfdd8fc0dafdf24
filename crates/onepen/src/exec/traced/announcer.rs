//! The keeper's side of the talk with the coordinators: it announces each write in their trees.
//!
//! Whatever goes wrong here, the write goes ahead. A coordinator takes a closed connection to mean
//! that it no longer hears of every write.

use std::time::{Duration, Instant};

use onepen_client::{Link, Start};
use onepen_protocol::{
    Call, WorkspacePath,
    command::{
        AnnounceWrites, Announced, COMMAND_VARIABLE, Coverage, TraceCommand, WriteKind, Writer,
    },
};
use onepen_trace::{Kind, Observer, Process, Write};
use onepen_workspace::Workspace;

use super::plan::Plan;

pub const SERVICE: &[&str] = &["serve", "--background"];
/// The longest that a write waits for a coordinator.
const ANSWER_WAIT: Duration = Duration::from_secs(4);
/// How long a coordinator that has not answered is left alone.
const SILENT_PAUSE: Duration = Duration::from_secs(60);
/// How long it is believed that nobody watches a folder. A claim there takes this long to hold.
const UNWATCHED_FOR: Duration = Duration::from_secs(1);

pub struct Announcer {
    plan: Plan,
    /// Innermost first.
    trees: Vec<Tree>,
    coverage: Coverage,
    has_started: bool,
    /// The last thread that wrote, and who it is. `None` stands for a coordinator.
    last: Option<(Process, Option<Writer>)>,
}

struct Tree {
    workspace: Workspace,
    /// On it, the coordinator knows that the command is traced.
    link: Option<Link>,
    silent_until: Option<Instant>,
    unwatched: Vec<(WorkspacePath, Instant)>,
}

impl Announcer {
    pub fn new(plan: Plan) -> Self {
        let tree =
            |workspace| Tree { workspace, link: None, silent_until: None, unwatched: Vec::new() };
        let mut trees: Vec<_> =
            plan.roots.iter().filter_map(|root| Workspace::around(root)).map(tree).collect();
        trees.sort_by(|a, b| b.workspace.root().cmp(a.workspace.root()));
        Self { plan, trees, coverage: Coverage::Whole, has_started: false, last: None }
    }

    /// The tree and the path of a write that some coordinator may care about.
    fn locate(&self, write: &Write) -> Option<(usize, Announced)> {
        let (at, below) = self.trees.iter().enumerate().find_map(|(at, tree)| {
            Some((at, write.path.strip_prefix(tree.workspace.root()).ok()?))
        })?;
        let path = WorkspacePath::parse(below.to_str()?).ok()?;
        let is_unwatched = |(folder, since): &(WorkspacePath, Instant)| {
            folder.contains(&path) && since.elapsed() < UNWATCHED_FOR
        };
        if self.trees[at].unwatched.iter().any(is_unwatched) || path.is_private() {
            return None;
        }
        let kind = match write.kind {
            Kind::Open => WriteKind::Open,
            Kind::Move => WriteKind::Move,
            Kind::Alter => WriteKind::Alter,
            Kind::MoveFolder => WriteKind::MoveFolder,
        };
        Some((at, Announced { path, kind }))
    }

    fn identify(&mut self, thread: Process) -> Option<Writer> {
        if self.last.as_ref().is_none_or(|(last, _)| *last != thread) {
            // One that a sandboxed process has started could not be moved out of the filter.
            let pid = thread.leader().map(Process::id);
            let serves = |tree: &Tree| tree.workspace.holder().is_some_and(|it| it.pid == pid);
            let writer = (pid.is_none() || !self.trees.iter().any(serves)).then(|| Writer {
                command: thread.inherited(COMMAND_VARIABLE),
                session: self
                    .plan
                    .session_variable
                    .as_ref()
                    .and_then(|name| thread.inherited(name)),
                is_git: false,
            });
            self.last = Some((thread, writer));
        }
        let writer = self.last.as_ref()?.1.clone()?;
        Some(Writer { is_git: thread.runs("git"), ..writer })
    }

    fn tell_coverage(&mut self, at: usize) {
        let (tree, Plan { id, role, .. }) = (&mut self.trees[at], &self.plan);
        let trace =
            TraceCommand { id: id.clone(), coverage: self.coverage, starts: !self.has_started };
        if tree.call(&trace).is_none()
            && tree.silent_until.is_none_or(|until| until < Instant::now())
        {
            tree.link = Some(Link::new(tree.workspace.clone(), role.clone(), Start::Never));
            tree.call(&trace);
        }
    }
}

impl Tree {
    fn call<C: Call>(&mut self, call: &C) -> Option<C::Reply> {
        let asked = Instant::now();
        let answer = self.link.as_ref()?.call_once(call, ANSWER_WAIT);
        if let Err(refusal) = &answer {
            tracing::debug!(code = %refusal.code, "a traced command's writes go unannounced");
            self.link = None;
            if asked.elapsed() >= ANSWER_WAIT {
                self.silent_until = Some(Instant::now() + SILENT_PAUSE);
            }
        }
        answer.ok()
    }
}

impl Observer for Announcer {
    fn service(&self) -> &'static [&'static str] {
        SERVICE
    }

    fn admit(&mut self, thread: Process, writes: &[Write]) -> bool {
        let located: Vec<_> = writes.iter().filter_map(|write| self.locate(write)).collect();
        if located.is_empty() {
            return true;
        }
        let Some(writer) = self.identify(thread) else { return true };
        for at in 0..self.trees.len() {
            let here = located.iter().filter(|(tree, _)| *tree == at);
            let writes: Vec<_> = here.map(|(_, write)| write.clone()).collect();
            if writes.is_empty() {
                continue;
            }
            let call = AnnounceWrites { id: self.plan.id.clone(), writer: writer.clone(), writes };
            let admitted = self.trees[at].call(&call).or_else(|| {
                self.tell_coverage(at);
                self.trees[at].call(&call)
            });
            let Some(admitted) = admitted else { continue };
            if admitted.refused {
                return false;
            }
            let unwatched = &mut self.trees[at].unwatched;
            unwatched.retain(|(_, since)| since.elapsed() < UNWATCHED_FOR);
            unwatched.extend(admitted.unwatched.into_iter().map(|folder| (folder, Instant::now())));
        }
        true
    }

    fn set_sees_all(&mut self, sees_all: bool) {
        self.coverage = if sees_all { Coverage::Whole } else { Coverage::Partial };
        (0..self.trees.len()).for_each(|at| self.tell_coverage(at));
        self.has_started = true;
    }

    fn end(&mut self) {
        for tree in &mut self.trees {
            tree.call(&TraceCommand {
                id: self.plan.id.clone(),
                coverage: Coverage::Ended,
                starts: false,
            });
        }
    }
}
