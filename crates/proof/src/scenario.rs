//! The changes that are crashed and failed at every step, and what must hold afterwards.

use std::time::Instant;

use onepen_protocol::{
    Code,
    change::{Action, ApplyFileChange, Hunk, HunkLine, MutationStatus, Outcome},
    records::ListChanges,
    resolve::Choice,
    session::Heartbeat,
};

use crate::{
    Caller, Link, Machine,
    files::{Files, files},
    path,
    process::PATIENCE,
};

const ID: &str = "the-change";
pub const OLD: &str = "one\ntwo\nthree\n";
/// [`OLD`] after [`edit`]. The edit would apply again, so one that was made twice shows.
pub const EDITED: &str = "one\ntwo\nmore\nthree\n";

pub fn edit(file: &str) -> Action {
    Action::Edit { path: path(file), old: "two".into(), new: "two\nmore".into(), all: false }
}

pub fn create(file: &str) -> Action {
    Action::Create { path: path(file), content: EDITED.into() }
}

pub fn delete(file: &str) -> Action {
    Action::Delete { path: path(file), expect: None }
}

pub fn rename(from: &str, to: &str) -> Action {
    Action::Rename { from: path(from), to: path(to) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scenario {
    Create,
    Replace,
    Delete,
    Rename,
    MoveAndEdit,
    ThreeFiles,
}

impl Scenario {
    pub const ALL: [Self; 6] = [
        Self::Create,
        Self::Replace,
        Self::Delete,
        Self::Rename,
        Self::MoveAndEdit,
        Self::ThreeFiles,
    ];

    /// The tree that every scenario starts from.
    pub fn before() -> Files {
        files(&[("src/a.txt", OLD), ("src/kept.txt", "kept\n"), ("b.txt", "other\n")])
    }

    pub fn actions(self) -> Vec<Action> {
        match self {
            Self::Create => vec![create("new/deep/c.txt")],
            Self::Replace => vec![edit("src/a.txt")],
            Self::Delete => vec![delete("src/a.txt")],
            Self::Rename => vec![rename("src/a.txt", "new/c.txt")],
            Self::MoveAndEdit => {
                let lines = vec![HunkLine::Keep("two".into()), HunkLine::Add("more".into())];
                let hunks = vec![Hunk { lines, ..Hunk::default() }];
                vec![Action::Patch { path: path("src/a.txt"), hunks, move_to: Some(path("c.txt")) }]
            }
            Self::ThreeFiles => vec![edit("src/a.txt"), delete("b.txt"), create("new/c.txt")],
        }
    }

    pub fn after(self) -> Files {
        let (gone, made): (&[&str], &[_]) = match self {
            Self::Create => (&[], &[("new/deep/c.txt", EDITED)]),
            Self::Replace => (&[], &[("src/a.txt", EDITED)]),
            Self::Delete => (&["src/a.txt"], &[]),
            Self::Rename => (&["src/a.txt"], &[("new/c.txt", OLD)]),
            Self::MoveAndEdit => (&["src/a.txt"], &[("c.txt", EDITED)]),
            Self::ThreeFiles => (&["b.txt"], &[("src/a.txt", EDITED), ("new/c.txt", EDITED)]),
        };
        let kept = Self::before().into_iter().filter(|(path, _)| !gone.contains(&path.as_str()));
        kept.chain(files(made)).collect()
    }

    /// A session that has read the tree, and the change that it is about to send.
    pub fn prepare(self, machine: &impl Machine) -> (Caller, ApplyFileChange) {
        let mut caller = Caller::join(machine, "ann");
        for file in ["src/a.txt", "b.txt"] {
            caller.read(file).unwrap();
        }
        // Its record is flushed with this, so that its receipts outlive a power cut.
        caller.link.ask(MutationStatus { id: "never-sent".into() });
        let request = caller.request(ID, &self.actions());
        (caller, request)
    }

    /// The journal's word on the change, once it is known to agree with the bytes and with what
    /// the caller was `told`. `None` if the change never reached the journal.
    pub fn verdict(self, machine: &impl Machine, told: Option<Outcome>) -> Option<Outcome> {
        let mut person = Link::person(machine);
        let changes = person.ask(ListChanges::default()).changes;
        let verdict = changes.iter().find(|change| change.id == ID).map(|change| change.outcome);
        let frozen = person.frozen();
        assert_eq!(verdict == Some(Outcome::Unknown), !frozen.is_empty(), "{verdict:?} {frozen:?}");
        match verdict {
            Some(Outcome::Applied) => assert_eq!(machine.files(), self.after(), "applied"),
            Some(Outcome::Rejected) | None => assert_eq!(machine.files(), Self::before(), "undone"),
            Some(Outcome::Unknown) => {
                let unwitnessed = self == Self::Rename && machine.files() == self.after();
                assert!(unwitnessed, "frozen outside the one named window: {frozen:?}");
            }
        }
        if told.is_some_and(|told| told != Outcome::Unknown) {
            assert_eq!(verdict, told, "an acknowledged outcome was lost");
        }
        verdict
    }

    /// Checks that a retry agrees with the verdict, that the work can be finished, and that it
    /// leaves one event and no litter.
    pub fn finish(
        self,
        machine: &impl Machine,
        caller: &mut Caller,
        request: &ApplyFileChange,
        verdict: Option<Outcome>,
    ) {
        let mut person = Link::person(machine);
        if verdict.is_some_and(|verdict| verdict != Outcome::Unknown) {
            assert_eq!(machine.litter(), [""; 0], "recovery left litter");
        }
        let retry = caller.link.ask(request.clone());
        assert_eq!(retry.outcome, verdict.unwrap_or(Outcome::Applied), "the retry: {retry:?}");
        match retry.outcome {
            Outcome::Applied => assert_eq!(retry.files.len(), request.actions.len()),
            Outcome::Rejected => {
                assert_eq!(machine.files(), Self::before(), "a rejected change acted on a retry");
                let again = caller.change("a-new-id", &request.actions);
                assert_eq!(again.refusal, None, "the same work under a new id");
            }
            Outcome::Unknown => {
                assert_eq!(caller.read("src/a.txt").unwrap_err().code, Code::ResourceRecovering);
                person.resolve(&path("src/a.txt"), Choice::New);
            }
        }
        // The clean-up follows the reply, and another thread may have taken it on.
        let asked = Instant::now();
        while !machine.litter().is_empty() && asked.elapsed() < PATIENCE {
            person.ask(Heartbeat {});
        }
        assert_eq!(machine.files(), self.after(), "in the end");
        assert_eq!(machine.litter(), [""; 0], "litter in the end");
        let events = person.events().into_iter().filter(|event| event.change.id == ID);
        let kind =
            if retry.outcome == Outcome::Rejected { "change.rejected" } else { "file.changed" };
        assert_eq!(events.map(|event| event.kind).collect::<Vec<_>>(), [kind]);
    }
}
