//! Makes files what their rulings say, through the writer.

use std::collections::HashMap;

use onepen_disk::{Dir, Disk, Entry, Walk};
use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::{ChangeResult, Outcome},
    limits,
};
use onepen_tree::Stamp;

use super::{PUT_BACK, floor::Floor, ruling::Ruling, store::MODE_UNKNOWN};
use crate::{Coordinator, locks::Hold, target, writer::Plan};

const UMASK: u32 = 0o022;
/// Empty folders are removed from a file's place down to this depth.
const FOLDER_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct PutBack {
    /// The ids of the changes that were made.
    pub ids: Vec<String>,
    /// Why a path is still as the command left it.
    pub failed: HashMap<WorkspacePath, String>,
}

impl Coordinator {
    pub(super) fn restore(
        &self,
        floor: &mut Floor,
        hold: &Hold,
        session: &str,
        rulings: &[Ruling],
    ) -> PutBack {
        let mut done = PutBack::default();
        let mut waiting: Vec<_> =
            rulings.iter().filter(|ruling| ruling.result != ruling.change.after).collect();
        for ruling in &waiting {
            floor.accept(&ruling.change.path, ruling.result.map(|_| Stamp::UNSURE));
            floor.tree.iter_mut().for_each(|tree| tree.suspect(ruling.change.path.as_str()));
        }
        // A file whose way is blocked gets a second turn, when what blocked it is gone.
        for is_last_turn in [false, true] {
            let (mut plans, mut size) = (Vec::new(), 0);
            for ruling in std::mem::take(&mut waiting) {
                if is_last_turn {
                    self.remove_empty_folders(&ruling.change.path);
                }
                match self.plan_put_back(ruling) {
                    Ok((plan, bytes)) => {
                        plans.push(plan);
                        size += bytes;
                    }
                    Err(_) if !is_last_turn => waiting.push(ruling),
                    Err(refusal) => {
                        drop(done.failed.insert(ruling.change.path.clone(), refusal.message))
                    }
                }
                if plans.len() == limits::CHANGE_FILES || size >= limits::CHANGE_BYTES / 4 {
                    self.publish_plans(hold, session, &std::mem::take(&mut plans), &mut done);
                    size = 0;
                }
            }
            self.publish_plans(hold, session, &plans, &mut done);
        }
        done
    }

    /// The plan, and how many bytes it holds.
    fn plan_put_back(&self, ruling: &Ruling) -> Result<(Plan, usize), Refusal> {
        let path = &ruling.change.path;
        let target = self.look_patiently(path)?;
        if target.blob().map(|blob| blob.version())
            != ruling.change.after.map(|after| after.version)
        {
            return Err(target::changed(path));
        }
        let found = target.blob().map_or(0, |blob| blob.bytes().len());
        let Some(result) = ruling.result else { return Ok((Plan::Delete { target }, found)) };
        let lost = || {
            Code::StorageError.refuse("Its bytes are gone from history.", "Run `onepen doctor`.")
        };
        let content = self.contents(result.version).ok_or_else(lost)?;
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
    fn publish_plans(&self, hold: &Hold, session: &str, plans: &[Plan], done: &mut PutBack) {
        if plans.is_empty() {
            return;
        }
        let mut head = self.head(session, "", PUT_BACK, None);
        head.id = format!("{PUT_BACK}-{:x}", head.seq);
        let landed = ChangeResult::bare(head.id.clone(), Outcome::Applied, None);
        let written = self.write(hold, head, plans, UMASK, landed);
        match written.and_then(|result| result.refusal.map_or(Ok(result.id), Err)) {
            Ok(id) => done.ids.push(id),
            Err(refusal) if plans.len() > 1 && refusal.code != Code::OutcomeUnknown => {
                let (first, second) = plans.split_at(plans.len() / 2);
                [first, second]
                    .iter()
                    .for_each(|half| self.publish_plans(hold, session, half, done));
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
            for name in disk.list(&folder)?.iter().filter(|_| depth > 0) {
                remove(disk, folder.entry(name), depth - 1)?;
            }
            // Windows does not remove a folder while a handle pins it.
            drop(folder);
            disk.remove_dir(entry)
        }
        if let Some(entry) = Walk::to(&*self.disk, path).ok().as_ref().and_then(Walk::entry) {
            let _ = remove(&*self.disk, entry, FOLDER_DEPTH);
        }
    }
}
