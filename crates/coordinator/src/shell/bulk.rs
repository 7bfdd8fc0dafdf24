//! Records a great many new files in parts, so that nobody else waits for all of them.
//!
//! Only new files are treated so. They drop nobody's work, and whoever touches one has it recorded
//! first, as with any other.

use onepen_protocol::Refusal;

use crate::shell::{
    Shell,
    attribution::{Author, Key},
    command::Command,
    running::RunningCommands,
    unjudged::Unjudged,
};

/// Up to this many new files of one author stay one change, which one `undo` takes back.
const WHOLE_FILES: usize = 2_000;
/// The files that are read while others wait.
pub(super) const PART_FILES: usize = 250;
/// The files that are recorded while others wait, which takes longer.
const RECORDED_FILES: usize = 100;

impl Shell {
    /// Records one part, if too many new files are waiting. Says whether it did. All that has changed
    /// must have been read, since a deletion could turn a new file into a move.
    ///
    /// A command that has `ended` may share its files with several others that ran beside it. Each
    /// such lot is then a part, however small.
    pub(super) fn record_part(
        &self,
        running: &mut RunningCommands,
        ended: Option<&Key>,
    ) -> Result<bool, Refusal> {
        let waiting = running.unjudged.len();
        if waiting <= WHOLE_FILES {
            return Ok(false);
        }
        let now = self.tracker.work_tree()?.now();
        let is_due = |file: &&Unjudged| {
            let is_alone = file.author.writers().len() == 1;
            let is_over =
                |key| file.author.involves(key) && (is_alone || running.has_paused(file, now));
            file.is_new() && ended.is_none_or(is_over)
        };
        let (due, mut tried) = (|| running.unjudged.iter().filter(is_due), Vec::<&Author>::new());
        let part = due().find_map(|Unjudged { author, .. }| {
            if tried.iter().any(|it| it.is_same(author)) {
                return None;
            }
            tried.push(author);
            if running.is_in_git_run(author)
                || running.unjudged.deletions().any(|file| file.author.is_same(author))
            {
                return None;
            }
            let own = due().filter(|file| file.author.is_same(author));
            let own: Vec<_> = own.take(WHOLE_FILES + 1).collect();
            let count = match own.len() > WHOLE_FILES {
                true => RECORDED_FILES,
                false => ended.and(author.is_uncertain().then_some(own.len()))?,
            };
            Some(own[..count].iter().map(|file| file.sighting.path.clone()).collect())
        });
        let Some(part) = part else { return Ok(false) };
        self.judge(running, part, |_| false)?;
        Ok(running.unjudged.len() < waiting)
    }
}

/// Says whether a file is one of many that a running command has made, and so is left to that one.
pub(super) fn left_to_its_maker(running: &RunningCommands) -> impl Fn(&Unjudged) -> bool {
    let is_maker = |command: &&Command| {
        let mut made =
            running.unjudged.iter().filter(|it| it.is_new() && it.author.involves(command.key()));
        made.nth(PART_FILES).is_some()
    };
    let makers: Vec<_> = running.unsettled().filter(is_maker).map(Command::key).collect();
    move |file| file.is_new() && makers.iter().any(|key| file.author.involves(key))
}
