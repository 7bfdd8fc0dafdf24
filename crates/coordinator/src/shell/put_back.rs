//! Makes files what their decisions say, through the writer.

use std::collections::HashMap;

use onepen_disk::{Dir, Disk, Entry, Walk};
use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::{ChangeResult, Outcome},
    limits,
};

use onepen_journal::{Actor, ChangeKind, checkpoint::MODE_UNKNOWN};

use crate::{
    failure::OrLog,
    locks::Hold,
    shell::{Shell, decision::Decision},
    target,
    write::plan::Plan,
};

/// What a change holds open for each file, beside its folders.
const HANDLES_PER_FILE: usize = 2;
const UMASK: u32 = 0o022;
/// Empty folders are removed from a file's place down to this depth.
const FOLDER_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct PutBack {
    /// The id of the change that has put each path back.
    pub ids: HashMap<WorkspacePath, String>,
    /// Why a path is still as the command left it.
    pub failed: HashMap<WorkspacePath, String>,
}

impl Shell {
    pub(super) fn restore(&self, hold: &Hold, actor: &Actor, decisions: &[Decision]) -> PutBack {
        let mut done = PutBack::default();
        let mut waiting: Vec<_> = decisions
            .iter()
            .filter(|it| it.is_put_back() && !it.change.file.is_overtaken)
            .collect();
        for decision in &waiting {
            self.tracker.doubt(&decision.change.file.sighting.path, decision.result.is_some());
        }
        // A file whose way is blocked gets a second turn, when what blocked it is gone.
        for is_last_turn in [false, true] {
            let (mut plans, mut size, mut handles) = (Vec::new(), 0, 0);
            for decision in std::mem::take(&mut waiting) {
                if is_last_turn {
                    self.remove_empty_folders(&decision.change.file.sighting.path);
                }
                match self.plan_put_back(decision) {
                    Ok((plan, bytes)) => {
                        plans.push(plan);
                        size += bytes;
                        handles +=
                            decision.change.file.sighting.path.names().count() + HANDLES_PER_FILE;
                    }
                    Err(_) if !is_last_turn => waiting.push(decision),
                    Err(refusal) => drop(
                        done.failed
                            .insert(decision.change.file.sighting.path.clone(), refusal.message),
                    ),
                }
                if plans.len() == limits::CHANGE_FILES
                    || size >= limits::CHANGE_BYTES / 4
                    || handles >= onepen_workspace::open_file_limit() / 2
                {
                    self.publish_plans(hold, actor, &std::mem::take(&mut plans), &mut done);
                    (size, handles) = (0, 0);
                }
            }
            self.publish_plans(hold, actor, &plans, &mut done);
        }
        done
    }

    /// The plan, and how many bytes it holds.
    fn plan_put_back(&self, decision: &Decision) -> Result<(Plan, usize), Refusal> {
        let path = &decision.change.file.sighting.path;
        let target = self.shared.look_patiently(path)?;
        if target.blob().map(|blob| blob.version())
            != decision.change.file.sighting.after.map(|after| after.version)
        {
            return Err(target::changed(path));
        }
        let found = target.blob().map_or(0, |blob| blob.bytes().len());
        let Some(result) = decision.result else { return Ok((Plan::Delete { target }, found)) };
        let lost = || {
            Code::StorageError.refuse("Its bytes are gone from history.", "Run `onepen doctor`.")
        };
        let content = self.shared.contents(result.version).ok_or_else(lost)?;
        let size = found + content.bytes().len();
        Ok((
            Plan::Put {
                target,
                content,
                mode: Some(result.mode).filter(|mode| *mode != MODE_UNKNOWN),
            },
            size,
        ))
    }

    /// Makes one change of all the plans. If that is refused, no file keeps the others back.
    fn publish_plans(&self, hold: &Hold, actor: &Actor, plans: &[Plan], done: &mut PutBack) {
        if plans.is_empty() {
            return;
        }
        let mut head = self.shared.header(actor.clone(), "", ChangeKind::PutBack, None);
        head.id = format!("{}-{:x}", head.kind, head.seq);
        let landed = ChangeResult::bare(head.id.clone(), Outcome::Applied, None);
        let written = self.writer.write(hold, head, plans, UMASK, landed);
        match written.and_then(|result| result.refusal.map_or(Ok(result.id), Err)) {
            Ok(id) => done.ids.extend(plans.iter().map(|plan| (plan.row().path, id.clone()))),
            Err(refusal) if plans.len() > 1 && refusal.code != Code::OutcomeUnknown => {
                let (first, second) = plans.split_at(plans.len() / 2);
                [first, second].iter().for_each(|half| self.publish_plans(hold, actor, half, done));
            }
            Err(refusal) => done
                .failed
                .extend(plans.iter().map(|plan| (plan.row().path, refusal.message.clone()))),
        }
    }

    /// A folder that is not empty stays, and the put-back then says so.
    fn remove_empty_folders(&self, path: &WorkspacePath) {
        fn remove(disk: &dyn Disk, entry: Entry, depth: usize) -> onepen_disk::Result<()> {
            let folder: Dir = disk.open_dir(entry)?;
            if depth > 0 {
                disk.list(&folder)?
                    .iter()
                    .try_for_each(|name| remove(disk, folder.entry(name), depth - 1))?;
            }
            // Windows does not remove a folder while a handle pins it.
            drop(folder);
            disk.remove_dir(entry)
        }
        if let Some(entry) = Walk::to(&*self.shared.disk, path).ok().as_ref().and_then(Walk::entry)
        {
            remove(&*self.shared.disk, entry, FOLDER_DEPTH)
                .or_log("a folder is in a put-back's way");
        }
    }
}
