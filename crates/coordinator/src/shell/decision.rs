//! What the policy has made of one file's change.

use onepen_journal::{Actor, checkpoint::FileState};

use crate::{
    shell::{attribution::Author, moves::Move, report::Topic},
    tracker::records::Update,
};

/// Something to tell.
pub(super) struct Finding {
    /// Whose work or claim it concerns.
    pub owner: Option<Actor>,
    pub topic: Topic,
    /// Whose doing it is. `None` if that was told already.
    pub author: Option<Author>,
}

pub(super) struct Decision {
    pub change: Move,
    /// What the path should hold. If that is not what it holds, it is put back.
    pub result: Option<FileState>,
    /// The records of `result`.
    pub update: Update,
    pub findings: Vec<Finding>,
}

impl Decision {
    pub(super) fn is_put_back(&self) -> bool {
        self.result != self.change.file.sighting.after
    }

    /// Whose work is put back, each with who dropped it.
    pub(super) fn missing(&self) -> Vec<(Actor, Option<Author>)> {
        let is_work = |it: &&Finding| matches!(it.topic, Topic::PutBack(_) | Topic::Restored(_));
        let findings = self.findings.iter().filter(is_work);
        findings.filter_map(|it| Some((it.owner.clone()?, it.author.clone()))).collect()
    }
}
