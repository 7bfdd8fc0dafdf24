//! Records a great many new files in parts, so that nobody else waits for all of them.
//!
//! Only new files are treated so. They drop nobody's work, and whoever touches one has it recorded
//! first, as with any other.

use std::collections::HashMap;

use onepen_protocol::Refusal;

use crate::shell::{Shell, attribution::Key, running::RunningCommands, unjudged::Unjudged};

/// Up to this many new files of one author stay one change, which one `undo` takes back.
const WHOLE_FILES: usize = 2_000;
/// The files that are read or recorded while others wait.
pub(super) const PART_FILES: usize = 250;

impl Shell {
    /// Records one part, if an author has too many new files waiting. Says whether it did. All that
    /// has changed must have been read, since a deletion could turn a new file into a move.
    pub(super) fn record_part(&self, running: &mut RunningCommands) -> Result<bool, Refusal> {
        if running.unjudged.len() <= WHOLE_FILES {
            return Ok(false);
        }
        let is_moved_away = |file: &Unjudged| file.sighting.after.is_none();
        let last = running.unjudged.iter().rfind(|file| file.is_new());
        let Some(author) = last.map(|file| file.author.clone()) else { return Ok(false) };
        let own = || running.unjudged.iter().filter(|file| file.author.is_same(&author));
        if running.is_in_git_run(&author)
            || own().any(is_moved_away)
            || own().filter(|file| file.is_new()).nth(WHOLE_FILES).is_none()
        {
            return Ok(false);
        }
        let part = own().filter(|file| file.is_new()).take(PART_FILES);
        let (part, waiting) =
            (part.map(|it| it.sighting.path.clone()).collect(), running.unjudged.len());
        self.judge(running, part, |_| false)?;
        Ok(running.unjudged.len() < waiting)
    }
}

/// Says whether a file is one of many that a running command has made, and so is left to that one.
pub(super) fn left_to_its_maker(running: &RunningCommands) -> impl Fn(&Unjudged) -> bool {
    let mut made: HashMap<&Key, usize> = running.unsettled().map(|it| (it.key(), 0)).collect();
    for writer in
        running.unjudged.iter().filter(|it| it.is_new()).flat_map(|it| it.author.writers())
    {
        made.entry(writer.key()).and_modify(|count| *count += 1);
    }
    made.retain(|_, count| *count > PART_FILES);
    move |file| file.is_new() && file.author.writers().iter().any(|it| made.contains_key(it.key()))
}
