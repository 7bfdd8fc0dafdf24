//! Has the files read that may have changed, records who changed them, and has what may not stand
//! put back.
//!
//! The checkpoint takes a file's rightful version before that is put back. So after a crash or a
//! race in between, the next scan finds the same damage and judges it again.

use std::collections::{BTreeMap, BTreeSet};

use onepen_journal::{
    Actor, ChangeKind, Db, Survives,
    changes::{self, ChangeHeader, FileRow},
    checkpoint::{self, FileState, LastSeen, MODE_UNKNOWN},
    work,
};
use onepen_ownership::Change;
use onepen_protocol::{Refusal, WallMs, WorkspacePath, change::Effect};
use onepen_tree::Stamp;

use crate::{
    locks::Hold,
    sessions::families::Families,
    settling::Touch,
    shell::{
        Shell,
        attribution::attribute,
        policy::{Decision, Policy},
        report::Topic,
        running::{Attribution, Deferred, HEAD_START, RunningCommands, STILL, ScanReason},
    },
    tracker::{
        records::Records,
        sighting::{Scanned, Sighting},
    },
};

/// What a scan has found of one command's doing, or of outside programs'.
#[derive(Default)]
struct Group {
    changed: Vec<Sighting>,
    unreadable: Vec<Sighting>,
}

impl Shell {
    /// The paths that are judged again at every scan: they wait for a command's end, or for git.
    fn due_paths(&self, running: &RunningCommands) -> Result<BTreeSet<WorkspacePath>, Refusal> {
        let in_conflict = self.shared.journal.read(work::pre_conflict_paths)?;
        Ok(in_conflict.into_iter().chain(running.deferred.keys().cloned()).collect())
    }

    pub(super) fn dirty_paths(
        &self,
        running: &RunningCommands,
    ) -> Result<Vec<WorkspacePath>, Refusal> {
        self.tracker.dirty_paths(&self.due_paths(running)?)
    }

    /// Scans the whole tree. Says whether all was put back that had to be.
    pub(super) fn scan_all(
        &self,
        running: &mut RunningCommands,
        reason: ScanReason,
    ) -> Result<bool, Refusal> {
        let mut paths = self.dirty_paths(running)?;
        // These wait for the next checkpoint. A secret that is ignored again by then is never read.
        paths.retain(|path| !self.tracker.was_hidden(path));
        if let ScanReason::End(key) = reason
            && let Some(command) = running.command(key)
        {
            command.outcome.retry();
        }
        let whole = self.scan(running, paths, reason)?;
        self.follow_head(running, false)?;
        Ok(whole)
    }

    /// Ends the work that has reached `HEAD`. `whole` says that every file has been read by now.
    pub(super) fn follow_head(
        &self,
        running: &mut RunningCommands,
        whole: bool,
    ) -> Result<(), Refusal> {
        self.tracker.follow_head(|paths| {
            self.scan(running, self.tracker.stale(paths)?, ScanReason::Touch(Touch::Read))?;
            Ok(running.deferred.keys().cloned().collect())
        })?;
        if whole { self.tracker.mark_whole() } else { Ok(()) }
    }

    pub(super) fn scan(
        &self,
        running: &mut RunningCommands,
        mut paths: Vec<WorkspacePath>,
        reason: ScanReason,
    ) -> Result<bool, Refusal> {
        let tree = self.tracker.work_tree()?;
        if reason == ScanReason::Idle {
            paths.retain(|path| {
                tree.now() - tree.probe(path).changed >= STILL.as_millis() as WallMs
            });
        }
        if paths.is_empty() {
            return Ok(true);
        }
        let hold = self.shared.locks.take(paths.iter().map(|path| self.shared.key(path)));
        paths.retain(|path| self.writer.check_not_frozen(&self.shared.key(path)).is_ok());
        let Scanned { changed, unreadable, nested } =
            self.tracker.scan(paths, &self.due_paths(running)?)?;

        let families = Families::new(&self.sessions);
        for sighting in nested {
            let keeps = self.waits_for_nested(running, &families, &sighting)?;
            self.tracker.keep_nested(sighting, keeps)?;
        }
        let mut groups: BTreeMap<Option<Attribution>, Group> = BTreeMap::new();
        let author = |running: &RunningCommands, sighting: &Sighting| {
            attribute(running, reason, (sighting.probe.changed, tree.now()), |a, b| {
                families.same_family(a, b)
            })
        };
        for mut sighting in changed {
            let author = match running.deferred.remove(&sighting.path) {
                Some(Deferred { author, head }) => {
                    sighting.head = head;
                    Some(author)
                }
                None => author(running, &sighting),
            };
            groups.entry(author).or_default().changed.push(sighting);
        }
        for sighting in unreadable {
            if let Some(author) = author(running, &sighting) {
                groups.entry(Some(author)).or_default().unreadable.push(sighting);
            }
        }
        let mut whole = true;
        for (author, group) in groups {
            whole &= self.answer_for(running, &hold, &families, author, group, reason)?;
        }
        Ok(whole)
    }

    /// Judges and records the changes of one command, or of outside programs.
    fn answer_for(
        &self,
        running: &mut RunningCommands,
        hold: &Hold,
        families: &Families,
        author: Option<Attribution>,
        group: Group,
        reason: ScanReason,
    ) -> Result<bool, Refusal> {
        let (header, db) = (self.header_for(author.as_ref())?, self.shared.journal.reader()?);
        let mut policy = self.policy(running, (families, &db), &header, author.as_ref(), reason)?;
        for sighting in &group.unreadable {
            let command = author.as_ref().and_then(|author| running.command(&author.command));
            if policy.note_unreadable(sighting)?
                && let Some(command) = command
            {
                command.outcome.add(Topic::Unreadable, &sighting.path);
            }
        }
        let mut updates = vec![policy.records.take_update()?];
        let mut decisions = policy.decide(group.changed)?;
        if let Some(author) = author.as_ref().filter(|author| !reason.is_final_for(&author.command))
        {
            for Decision { sighting, source, .. } in
                decisions.extract_if(.., |it| it.result != it.sighting.after)
            {
                for Sighting { path, head, .. } in source.into_iter().chain([sighting]) {
                    running.deferred.insert(path, Deferred { author: author.clone(), head });
                }
            }
        }
        let files: Vec<_> = decisions.iter().filter_map(file_row).collect();
        updates.extend(decisions.iter_mut().map(|decision| std::mem::take(&mut decision.update)));
        let (seen, recorded) =
            (Vec::from_iter(decisions.iter().flat_map(last_seen)), (header.clone(), files.clone()));
        let record = move |db: &Db| {
            let (header, files) = recorded;
            seen.iter().try_for_each(|(path, seen)| {
                checkpoint::set_last_seen(db, path, seen, header.seq)
            })?;
            if files.is_empty() { Ok(()) } else { changes::record(db, &header, &files, None) }
        };
        self.tracker.save(Survives::PowerCut, updates, Box::new(record))?;
        decisions
            .iter()
            .flat_map(|it| it.source.iter().chain([&it.sighting]))
            .for_each(|it| self.tracker.accept(it));
        self.writer.landed(&header, &files);

        let put_back = self.restore(hold, &header.actor, &decisions);
        let actor = match author {
            Some(_) => format!("{}'s command", families.name(header.actor.id())),
            None => "An outside program".into(),
        };
        let mut command = match reason {
            ScanReason::LateEnd(key) => running.command(key),
            _ => author.as_ref().and_then(|author| running.command(&author.command)),
        };
        for Decision { sighting: Sighting { path, .. }, findings, .. } in &decisions {
            for (owner, topic) in findings {
                let topic = match put_back.failed.get(path) {
                    Some(why) if topic.is_put_back() => Topic::NotPutBack(why.clone()),
                    _ => topic.clone(),
                };
                if let Some((owner, text)) =
                    owner.as_ref().zip(topic.for_owner(&actor, path, &header.id))
                {
                    self.sessions.tell(owner, path, text);
                }
                let Some(command) = &mut command else { continue };
                match (topic, owner) {
                    (topic, _) if !command.background => command.outcome.add(topic, path),
                    (Topic::Dropped(name), Some(owner))
                        if !families.same_family(owner, &command.key.session) =>
                    {
                        let topic = Topic::DroppedLate { owner: name, change: header.id.clone() };
                        command.outcome.add(topic, path);
                    }
                    _ => {}
                }
            }
        }
        if let Some(command) = command
            && !decisions.is_empty()
        {
            command
                .outcome
                .changes
                .extend((author.is_some() && !files.is_empty()).then_some(header.id));
            command.outcome.put_backs.extend(put_back.ids);
            self.save_command(command, command.background)?;
        }
        Ok(put_back.failed.is_empty())
    }

    fn policy<'a>(
        &'a self,
        running: &RunningCommands,
        (families, db): (&'a Families, &'a Db),
        header: &ChangeHeader,
        author: Option<&Attribution>,
        reason: ScanReason,
    ) -> Result<Policy<'a>, Refusal> {
        let command =
            author.and_then(|author| running.foreground().find(|it| it.key == author.command));
        let now = self.tracker.work_tree()?.now();
        let was_brief = command.is_some_and(|command| {
            reason == ScanReason::End(&command.key)
                && now - command.stamped < HEAD_START.as_millis() as WallMs
        });
        let mut change = Change::new(header.seq, header.at, header.actor.clone());
        change
            .candidates
            .extend(author.iter().flat_map(|author| &author.others).cloned().map(Actor::from));
        Ok(Policy {
            shell: self,
            families,
            records: Records::new(self.tracker.source(db), self.tracker.head()?),
            began: command.map_or(header.at, |command| command.started),
            runs_git: command.is_some_and(|command| command.begin.label.contains("git")),
            is_doubtful: change.is_uncertain() && !was_brief,
            change,
            running: running.foreground().map(|command| command.key.session.clone()).collect(),
            unmerged: None,
            sparse: None,
        })
    }

    /// A command's first change has the command's own id.
    fn header_for(&self, author: Option<&Attribution>) -> Result<ChangeHeader, Refusal> {
        let (actor, kind) = match author {
            Some(Attribution { command, others }) => {
                let kind =
                    if others.is_empty() { ChangeKind::Command } else { ChangeKind::Uncertain };
                (command.session.clone().into(), kind)
            }
            None => (Actor::Outside, ChangeKind::Outside),
        };
        let mut header = self.shared.header(actor, "", kind, None);
        let is_used = |id| self.shared.journal.read(|db| changes::find(db, header.actor.id(), id));
        header.id = match author.map(|author| &author.command.id) {
            Some(id) if is_used(id)?.is_none() => id.clone(),
            _ => format!("{kind}-{:x}", header.seq),
        };
        Ok(header)
    }

    /// Whether to remember a file whose folder has become a work tree of its own: a command did
    /// that, and changed the file, which held another's guarded work. Both are told, once.
    fn waits_for_nested(
        &self,
        running: &mut RunningCommands,
        families: &Families,
        Sighting { path, before, .. }: &Sighting,
    ) -> Result<bool, Refusal> {
        let file = self.shared.journal.read(|db| work::load(db, path))?.unwrap_or_default();
        let guarded =
            file.work().into_iter().filter(|it| families.guards(it, self.shared.clock.wall()));
        let mut owners: BTreeSet<_> = guarded.map(|change| change.actor.id()).collect();
        if before.stamp == Some(Stamp::OUT_OF_REACH.0) {
            return Ok(!owners.is_empty());
        }
        let newest = running.commands.iter_mut().rfind(|command| !command.background);
        let Some((command, state)) = newest.zip(before.state) else { return Ok(false) };
        owners.retain(|owner| !families.same_family(owner, &command.key.session));
        if owners.is_empty()
            || self.tracker.work_tree()?.nested_version(path) == Some(state.version)
        {
            return Ok(false);
        }
        for owner in owners {
            let (topic, actor) =
                (Topic::Nested(families.name(owner)), format!("{}'s command", command.name));
            topic
                .for_owner(&actor, path, &command.key.id)
                .into_iter()
                .for_each(|text| self.sessions.tell(owner, path, text));
            command.outcome.add(topic, path);
        }
        Ok(true)
    }
}

/// The checkpoint's rows for each file's rightful version.
fn last_seen(
    Decision { sighting, source, result, .. }: &Decision,
) -> impl Iterator<Item = (WorkspacePath, LastSeen)> {
    let stamp = if *result == sighting.after { sighting.probe.stamp() } else { Stamp::UNSURE };
    let written = source.as_ref().unwrap_or(sighting).before.written;
    let seen = LastSeen { state: *result, stamp: result.map(|_| stamp.0), written };
    let gone = source.iter().map(|source| (source.path.clone(), LastSeen::default()));
    gone.chain([(sighting.path.clone(), seen)])
}

/// What the command did to the file, before anything is put back.
fn file_row(Decision { sighting, source, .. }: &Decision) -> Option<FileRow> {
    let (old, new) = (source.as_ref().unwrap_or(sighting).before.state, sighting.after);
    let effect = match (old, new) {
        _ if source.is_some() => Effect::Renamed,
        _ if old == new => return None,
        (None, _) => Effect::Created,
        (_, None) => Effect::Deleted,
        _ => Effect::Updated,
    };
    let mode = |state: Option<FileState>| {
        state.map(|state| state.mode).filter(|mode| *mode != MODE_UNKNOWN)
    };
    Some(FileRow {
        path: sighting.path.clone(),
        source: source.as_ref().map(|source| source.path.clone()),
        effect: Some(effect),
        old: old.map(|state| state.version),
        new: new.map(|state| state.version),
        old_mode: mode(old),
        new_mode: mode(new),
    })
}
