//! Remembers when each session's commands last passed, to say what others have changed since.

use std::collections::HashMap;

use onepen_journal::{lineage, sessions};
use onepen_protocol::{
    Refusal, Version,
    history::{ChangedBy, ChangedSince, CommandEnded, ListWork},
    records::PERSON,
};

use crate::{
    caller::Caller,
    history::{History, work},
};

/// How many different commands are remembered for a session, and for how many sessions.
const COMMANDS: usize = 64;
const SESSIONS: usize = 1_024;
/// How many of the newest changes to files are looked at.
const ACTS: usize = 10_000;

impl History {
    pub(crate) fn command_ended(
        &self,
        caller: &Caller,
        CommandEnded { text, passed }: CommandEnded,
    ) -> Result<ChangedSince, Refusal> {
        let (id, text) = (&caller.session()?.id, Version::of(text.as_bytes()));
        let mut all = self.passes.lock();
        if passed {
            if all.len() >= SESSIONS {
                all.clear();
            }
            let passes = all.entry(id.clone()).or_default();
            passes.retain(|(other, _)| *other != text);
            passes.push_front((text, self.shared.last_seq()));
            passes.truncate(COMMANDS);
            return Ok(ChangedSince::default());
        }
        // An `ls` that has passed meanwhile says nothing about the tests.
        let last = all.get(id).and_then(|it| it.iter().find(|pass| pass.0 == text).or(it.front()));
        let since = last.map(|(_, seq)| *seq);
        drop(all);
        let own = self.shared.journal.read(|db| sessions::top_of(db, id))?;
        let own = own.map_or_else(|| id.clone(), |top| top.id);
        let changed = match since {
            Some(seq) => self.changed_since(seq, &own)?,
            None => self.others_work(&own)?,
        };
        Ok(ChangedSince { has_passed: since.is_some(), changed })
    }

    fn changed_since(&self, seq: u64, own: &str) -> Result<Vec<ChangedBy>, Refusal> {
        let db = self.shared.journal.reader()?;
        let (mut changed, mut names) = (Vec::<ChangedBy>::new(), HashMap::new());
        let mut listed = std::collections::HashSet::new();
        for act in lineage::since(&db, seq, ACTS)? {
            let actor = act.header.actor;
            if !names.contains_key(&actor) {
                let name = match sessions::top_of(&db, actor.id())? {
                    Some(top) => (top.id != own).then_some(top.name),
                    None => Some(PERSON.to_owned()),
                };
                names.insert(actor.clone(), name);
            }
            let (Some(name), path) = (&names[&actor], act.file.path) else { continue };
            if !listed.insert((name.clone(), path.clone()))
                || self.shared.surroundings.is_ignored(&path)
            {
                continue;
            }
            match changed.iter_mut().find(|it| it.session == *name) {
                Some(known) => known.paths.push(path),
                None => changed.push(ChangedBy { session: name.clone(), paths: vec![path] }),
            }
        }
        Ok(changed)
    }

    fn others_work(&self, own: &str) -> Result<Vec<ChangedBy>, Refusal> {
        let mut all = self.tracker.read(|records| work::list(records, &ListWork::default()))?.work;
        all.retain(|work| work.session_id != own);
        all.sort_by_key(|work| std::cmp::Reverse(work.at));
        let changed = all.into_iter().map(|work| ChangedBy {
            session: work.session,
            paths: work.files.into_iter().map(|file| file.path).collect(),
        });
        Ok(changed.collect())
    }
}
