//! A survey: reads the files that may have changed, records who changed them, and has what may not
//! stand put back.
//!
//! The checkpoint takes a file's rightful version before that is put back. So after a crash or a
//! race in between, the next survey finds the same damage and judges it again.

mod observe;

use std::collections::{BTreeMap, HashSet};

pub(super) use observe::Change;
use onepen_protocol::{Refusal, WorkspacePath, change::Effect, records::OUTSIDE};
use onepen_tree::Stamp;

use super::{
    COMMAND, Touch, UNCERTAIN,
    blame::{Blame, blame},
    floor::{Deferred, Floor, Key},
    people::People,
    report::Topic,
    ruling::{Bench, Ruling},
    store::{self, Known, State},
    touch::STILL,
};
use crate::{
    Coordinator,
    journal::{
        Survives,
        changes::{self, FileRow, Head},
        contents,
    },
    locks::Hold,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Occasion<'a> {
    /// A command is about to start.
    Begin,
    /// This command has ended, or is becoming background.
    End(&'a Key),
    /// This background command has ended.
    LateEnd(&'a Key),
    /// A tool call needs the file.
    Touch(Touch),
    /// The last coordinator left commands unsettled.
    Restart,
    /// Only background commands run.
    Idle,
}

impl Occasion<'_> {
    /// Whether to put back now. A command that still runs may have set work aside for a moment.
    fn is_final_for(self, command: &Key) -> bool {
        matches!(self, Self::Touch(Touch::Write) | Self::Restart) || self == Occasion::End(command)
    }
}

impl Coordinator {
    /// Surveys the whole tree. Says whether all was put back that had to be.
    pub(super) fn survey_all(
        &self,
        floor: &mut Floor,
        occasion: Occasion,
    ) -> Result<bool, Refusal> {
        let mut paths = self.suspects(floor)?;
        // These wait for the next checkpoint. A secret that is ignored again by then is never read.
        paths.retain(|path| !floor.was_hidden(path));
        if let Occasion::End(key) = occasion
            && let Some(command) = floor.command(key)
        {
            command.outcome.retry();
        }
        let whole = self.survey(floor, paths, occasion)?;
        self.follow_head(floor, false)?;
        Ok(whole)
    }

    pub(super) fn survey(
        &self,
        floor: &mut Floor,
        mut paths: Vec<WorkspacePath>,
        occasion: Occasion,
    ) -> Result<bool, Refusal> {
        if occasion == Occasion::Idle {
            let root = self.commands.root()?;
            paths.retain(|path| {
                onepen_tree::now() - onepen_tree::Probe::take(root, path).changed
                    >= STILL.as_millis() as i64
            });
        }
        if paths.is_empty() {
            return Ok(true);
        }
        let hold = self.locks.take(paths.iter().map(|path| self.key(path)));
        paths.retain(|path| self.check_not_frozen(&self.key(path)).is_ok());
        // With the paths locked, no event can come that concerns them.
        let ledger = self.catch_up_ledger(None)?;
        let (head, whole) = (ledger.head.clone(), ledger.whole);
        drop(ledger);
        let changes = self.observe(floor, paths, whole)?;

        let people = People::new(self);
        let mut groups: BTreeMap<Option<Blame>, Vec<Change>> = BTreeMap::new();
        for mut change in changes {
            let deferred = floor.deferred.remove(&change.path);
            change.head = deferred.as_ref().map_or(&head, |deferred| &deferred.head).clone();
            let blamed = deferred.map(|deferred| deferred.blame);
            let blamed = blamed.or_else(|| {
                blame(floor, occasion, change.probe.changed, |a, b| people.are_kin(a, b))
            });
            groups.entry(blamed).or_default().push(change);
        }
        let mut whole = true;
        for (blame, changes) in groups {
            whole &= self.answer_for(floor, &hold, &people, blame, changes, occasion)?;
        }
        Ok(whole)
    }

    /// Judges and records the changes of one command, or of outside programs.
    fn answer_for(
        &self,
        floor: &mut Floor,
        hold: &Hold,
        people: &People,
        blame: Option<Blame>,
        changes: Vec<Change>,
        occasion: Occasion,
    ) -> Result<bool, Refusal> {
        let head = self.head_for(blame.as_ref())?;
        let mut rulings =
            Bench::new(self, people, floor, &head, blame.as_ref(), occasion).rule(changes)?;
        if let Some(blame) = blame.as_ref().filter(|blame| !occasion.is_final_for(&blame.command)) {
            let waits = |ruling: &Ruling| ruling.result != ruling.change.after;
            for Ruling { change, source, .. } in rulings.extract_if(.., |ruling| waits(ruling)) {
                for change in source.into_iter().chain([change]) {
                    floor
                        .deferred
                        .insert(change.path, Deferred { blame: blame.clone(), head: change.head });
                }
            }
        }
        let files: Vec<_> = rulings.iter().filter_map(file_row).collect();
        self.record(&head, &files, &mut rulings)?;
        for change in rulings.iter().flat_map(|ruling| ruling.source.iter().chain([&ruling.change]))
        {
            floor.accept(&change.path, change.after.map(|_| change.probe.stamp()));
        }
        self.landed(&head, &files);

        let put_back = self.restore(floor, hold, &head.session, &rulings);
        let actor = blame.as_ref().map_or("An outside program".into(), |_| {
            format!("{}'s command", people.name(&head.session))
        });
        let mut command = match occasion {
            Occasion::LateEnd(key) => floor.command(key),
            _ => blame.as_ref().and_then(|blame| floor.command(&blame.command)),
        };
        for ruling in &rulings {
            let path = &ruling.change.path;
            for (owner, topic) in &ruling.findings {
                let topic = match put_back.failed.get(path) {
                    Some(why) if topic.is_put_back() => Topic::NotPutBack(why.clone()),
                    _ => topic.clone(),
                };
                if let Some(owner) = owner {
                    self.tell_owner(owner, path, topic.for_owner(&actor, path, &head.id));
                }
                let Some(command) = &mut command else { continue };
                match (topic, owner) {
                    (topic, _) if !command.background => command.outcome.add(topic, path),
                    (Topic::Dropped(name), Some(owner))
                        if !people.are_kin(owner, &command.key.session) =>
                    {
                        let topic = Topic::DroppedLate { owner: name, change: head.id.clone() };
                        command.outcome.add(topic, path);
                    }
                    _ => {}
                }
            }
        }
        if let Some(command) = command.filter(|_| !rulings.is_empty()) {
            let is_its_own = blame.is_some() && !files.is_empty();
            command.outcome.changes.extend(is_its_own.then_some(head.id));
            command.outcome.put_backs.extend(put_back.ids);
            self.save_command(command, command.background)?;
        }
        Ok(put_back.failed.is_empty())
    }

    fn tell_owner(&self, owner: &str, path: &WorkspacePath, notice: Option<String>) {
        if let Some(text) = notice
            && let Some(presence) = self.room.lock().present.get_mut(owner)
        {
            presence.notices.post(self.next_seq(), &self.key(path), text);
        }
    }

    /// A command's first change has the command's own id.
    fn head_for(&self, blame: Option<&Blame>) -> Result<Head, Refusal> {
        let (session, kind) = match blame {
            Some(blame) => {
                (blame.command.session.as_str(), if blame.uncertain { UNCERTAIN } else { COMMAND })
            }
            None => (OUTSIDE, OUTSIDE),
        };
        let mut head = self.head(session, "", kind, None);
        head.id = match blame.map(|blame| &blame.command.id) {
            Some(id) if self.journal.read(|db| changes::find(db, session, id))?.is_none() => {
                id.clone()
            }
            _ => format!("{kind}-{:x}", head.seq),
        };
        Ok(head)
    }

    /// Records the change, and moves the checkpoint on to each file's rightful version.
    fn record(
        &self,
        head: &Head,
        files: &[FileRow],
        rulings: &mut [Ruling],
    ) -> Result<(), Refusal> {
        let (mut rows, mut parcels, mut blobs) = (Vec::new(), Vec::new(), Vec::new());
        let mut stored = HashSet::new();
        for ruling in rulings {
            let (change, work) = (&ruling.change, std::mem::take(&mut ruling.work));
            let stamp =
                if ruling.result == change.after { change.probe.stamp() } else { Stamp::UNSURE };
            let written = ruling.source.as_ref().unwrap_or(change).before.written;
            rows.push((
                change.path.clone(),
                Known { state: ruling.result, stamp: ruling.result.map(|_| stamp), written, work },
            ));
            if let Some(source) = &ruling.source {
                rows.push((
                    source.path.clone(),
                    Known { work: std::mem::take(&mut ruling.left_behind), ..Known::default() },
                ));
            }
            parcels.extend(ruling.parcel.take().map(|parcel| (change.path.clone(), parcel)));
            blobs.extend(ruling.made.take().filter(|blob| stored.insert(blob.version())));
        }
        let (head, files) = (head.clone(), files.to_vec());
        let _ledger = self.commands.ledger.lock();
        Ok(self.journal.write(Survives::PowerCut, move |db| {
            blobs.iter().try_for_each(|blob| contents::store(db, blob))?;
            rows.iter()
                .try_for_each(|(path, known)| store::set_known(db, path, known, head.seq))?;
            parcels
                .iter()
                .try_for_each(|(path, parcel)| store::set_parcel(db, path, parcel.as_ref()))?;
            if files.is_empty() { Ok(()) } else { changes::record(db, &head, &files, None) }
        })?)
    }
}

/// What the command did to the file, before anything is put back.
fn file_row(Ruling { change, source, .. }: &Ruling) -> Option<FileRow> {
    let (old, new) = (source.as_ref().unwrap_or(change).before.state, change.after);
    let effect = match (old, new) {
        _ if source.is_some() => Effect::Renamed,
        _ if old == new => return None,
        (None, _) => Effect::Created,
        (_, None) => Effect::Deleted,
        _ => Effect::Updated,
    };
    let mode = |state: Option<State>| {
        state.map(|state| state.mode).filter(|mode| *mode != store::MODE_UNKNOWN)
    };
    Some(FileRow {
        path: change.path.clone(),
        source: source.as_ref().map(|source| source.path.clone()),
        effect: Some(effect),
        old: old.map(|state| state.version),
        new: new.map(|state| state.version),
        old_mode: mode(old),
        new_mode: mode(new),
    })
}
