//! Reads the files that may have changed, and notes for each change who made it.

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeSet,
};

use onepen_journal::{
    Actor, ChangeKind, changes,
    lineage::{self, LATEST},
    work,
};
use onepen_ownership::{Change, Event, Found, Lines};
use onepen_protocol::{Refusal, WorkspacePath};
use onepen_tree::{Notice, Stamp};

use crate::{
    failure::OrLog,
    shell::{
        Shell,
        attribution::{Author, Evidence, Writer, attribute, follows_stash},
        running::RunningCommands,
        unjudged::Unjudged,
    },
    surroundings::InCommit,
    tracker::{
        records::{Records, snapshot},
        sighting::{Scanned, Sighting},
    },
};

/// The files that are remembered as changed while no command runs.
const CHANGED_MEANWHILE: usize = 1_000;
/// How far back a file's last change by onepen is looked for.
const RECENT_CHANGES: usize = 8;

impl Shell {
    /// Takes in the system's notices so far. Returns the paths that they name.
    pub(super) fn hear(&self, running: &mut RunningCommands) -> Result<BTreeSet<String>, Refusal> {
        let (news, now) = (self.tracker.glance(), self.tracker.work_tree()?.now());
        for (path, notice) in &news.notices {
            if *notice == Notice::Closed && !running.announcements.is_open(path) {
                self.doubt_writer(running, path)?;
            }
            running.announcements.hear(path, *notice, now);
            if running.commands.is_empty() && running.changed_meanwhile.len() < CHANGED_MEANWHILE {
                running.changed_meanwhile.insert(path.clone());
            }
        }
        if news.has_gaps {
            running.announcements.hear_gap();
        }
        Ok(news.notices.into_iter().map(|(path, _)| path).collect())
    }

    /// A file was closed once more than traced commands opened it. If nothing was written since it
    /// was read, somebody else had it open at the same time, and may have made that version.
    fn doubt_writer(&self, running: &mut RunningCommands, path: &str) -> Result<(), Refusal> {
        let Ok(path) = WorkspacePath::parse(path) else { return Ok(()) };
        let Some(file) = running.unjudged.get(&path) else { return Ok(()) };
        let Author::Certain(writer) = file.author.clone() else { return Ok(()) };
        if file.was_announced
            && self.tracker.work_tree()?.probe(&path).same_as(&file.sighting.probe)
            && let Some(file) = running.unjudged.take(&path)
        {
            let author = Author::Uncertain { candidates: vec![writer], is_likely: false };
            running.unjudged.insert(Unjudged { author, ..file });
        }
        Ok(())
    }

    /// Notes every change that was made before this call.
    pub(super) fn observe_all(&self, running: &mut RunningCommands) -> Result<(), Refusal> {
        let mut paths = self.tracker.dirty_paths()?;
        paths.retain(|path| !self.tracker.awaits_checkpoint(path));
        self.observe(running, paths)?;
        running.git_was_stopped = self.git_is_stopped();
        Ok(())
    }

    pub(super) fn observe(
        &self,
        running: &mut RunningCommands,
        paths: Vec<WorkspacePath>,
    ) -> Result<(), Refusal> {
        let due =
            paths.iter().filter(|path| running.unjudged.get(path).is_some()).cloned().collect();
        let mut overtaking = Vec::new();
        for mut file in self.read(running, paths, &due)? {
            let path = file.sighting.path.clone();
            // A tool that has written the file since has displaced what was waiting.
            let version = |file: &Unjudged| file.sighting.before.state.map(|state| state.version);
            match running.unjudged.take(&path).filter(|old| version(old) == version(&file)) {
                Some(old) if old.sighting.after == file.sighting.after => {
                    let sighting = Sighting { probe: file.sighting.probe, ..old.sighting };
                    file = Unjudged { sighting, ..old };
                }
                Some(old) if old.is_continued_by(&file) => file = old.continued_by(file),
                Some(old) => {
                    running.unjudged.insert(Unjudged { is_overtaken: true, ..old });
                    overtaking.push(file);
                    continue;
                }
                None => {}
            }
            let Sighting { before, after, has_record, .. } = &file.sighting;
            if before.state.is_some() || after.is_some() || *has_record {
                running.unjudged.insert(file);
            }
        }
        if !overtaking.is_empty() {
            self.record_overtaken(running, overtaking)?;
        }
        self.note_running(running);
        Ok(())
    }

    /// Has the files judged again that wait for git to finish, with `writer` as their author.
    pub(super) fn observe_conflicts(
        &self,
        running: &mut RunningCommands,
        writer: Option<Writer>,
    ) -> Result<(), Refusal> {
        let mut paths = self.shared.journal.read(work::pre_conflict_paths)?;
        paths.retain(|path| running.unjudged.get(path).is_none());
        for mut file in self.read(running, paths.clone(), &BTreeSet::from_iter(paths))? {
            if file.sighting.after == file.sighting.before.state {
                file.author = writer.clone().map_or(Author::Outside, Author::Certain);
            }
            running.unjudged.insert(file);
        }
        Ok(())
    }

    /// The files that differ from the checkpoint or are `due`.
    fn read(
        &self,
        running: &mut RunningCommands,
        mut paths: Vec<WorkspacePath>,
        due: &BTreeSet<WorkspacePath>,
    ) -> Result<Vec<Unjudged>, Refusal> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let hold = self.shared.locks.take(paths.iter().map(|path| self.shared.key(path)));
        paths.retain(|path| self.writer.check_not_frozen(&self.shared.key(path)).is_ok());
        self.hear(running)?;
        let Scanned { changed, unreadable, nested, destroyed, unsteady } =
            self.tracker.scan(paths.clone(), due, running.unjudged.room())?;
        changed.iter().for_each(|sighting| self.tracker.accept(sighting));
        // What was read may already hold the writes that are heard of only now.
        let heard = self.hear(running)?;

        let db = self.shared.journal.reader()?;
        let records = RefCell::new(None);
        let (now, has_notices) = (self.tracker.work_tree()?.now(), self.tracker.is_watched());
        let stashed = self.shared.surroundings.repository().and_then(|git| git.stashed_at());
        let note = |running: &RunningCommands, sighting: Sighting| {
            let accounts = OnceCell::new();
            // A file that git is writing may be found empty.
            let is_half_stashed = sighting.blob.as_ref().is_some_and(|it| it.bytes().is_empty())
                && follows_stash(sighting.probe.changed, stashed);
            let git_accounts_for_it = || {
                is_half_stashed
                    || *accounts.get_or_init(|| {
                        let answer = self.tracker.head().and_then(|head| {
                            let mut records = records.borrow_mut();
                            let new = || Records::new(self.tracker.source(&db), head);
                            self.git_accounts_for(records.get_or_insert_with(new), &sighting)
                        });
                        answer.or_log("a file was not compared with git's").unwrap_or(false)
                    })
            };
            let (announcements, name) = (&running.announcements, sighting.path.as_str());
            let is_as_published =
                || self.is_as_published(&sighting.path).or_log("a change was not read");
            let (announced, has_stray_write) =
                match announcements.was_only_replaced(name) && is_as_published() == Some(true) {
                    true => (announcements.writers(name), false),
                    false => announcements.evidence(name),
                };
            let evidence = Evidence {
                path: &sighting.path,
                changed: sighting.probe.changed,
                found: now,
                is_made_or_deleted: sighting.before.state.is_some() != sighting.after.is_some(),
                stashed,
                announced: &announced,
                has_stray_write,
                git_accounts_for_it: &git_accounts_for_it,
            };
            let mut untraced =
                running.untraced(evidence.changed, has_notices, self.shared.clock.now());
            // Only a new file's time tells who came too late. An older one may have had two
            // writers, and a deletion has its folder's time.
            if sighting.before.state.is_none()
                && sighting.after.is_some()
                && evidence.changed <= now
            {
                untraced.retain(|writer| !running.had_ended(writer.key(), evidence.changed));
            }
            let author = match running.unsettled().next_back() {
                // It is in sight again, since a command has removed the `.git` above it.
                Some(newest) if sighting.before.stamp == Some(Stamp::OUT_OF_REACH.0) => {
                    Author::Certain(newest.writer())
                }
                _ => attribute(&evidence, &untraced),
            };
            let may_be_gits = match author.writers() {
                _ if !announced.is_empty() => announced.iter().any(|writer| writer.git.is_some()),
                writers => !running.git_was_stopped || writers.iter().any(Writer::runs_git),
            };
            let missed = running.put_backs.missed_by(&sighting, &author);
            let missing =
                missed.iter().flat_map(|it| &it.owners).map(|it| (it.clone(), None)).collect();
            let made_from = missed.and_then(|put_back| put_back.replaced);
            let git_was_stopped = running.git_was_stopped;
            Unjudged {
                was_announced: !announced.is_empty(),
                may_be_gits,
                git_was_stopped,
                missing,
                made_from,
                ..Unjudged::new(sighting, author, now)
            }
        };
        let [changed, unreadable, nested, destroyed] = [changed, unreadable, nested, destroyed]
            .map(|found| Vec::from_iter(found.into_iter().map(|it| note(running, it))));
        for file in unreadable.iter().chain(&nested) {
            running.unjudged.take(&file.sighting.path);
        }
        self.note_out_of_reach(running, unreadable, nested, destroyed)?;
        drop(hold);

        paths.retain(|path| !heard.contains(path.as_str()) && !unsteady.contains(path));
        paths.iter().for_each(|path| running.announcements.note_read(path.as_str()));
        Ok(changed)
    }

    /// Whether the file at a locked path is the very one that onepen last put there. Whatever else
    /// has been moved to that name is then gone again.
    fn is_as_published(&self, path: &WorkspacePath) -> Result<bool, Refusal> {
        let db = self.shared.journal.reader()?;
        let acts = lineage::before(&db, path, LATEST, RECENT_CHANGES)?;
        let is_own = |kind: ChangeKind| kind == ChangeKind::PutBack || !kind.is_scanned();
        let Some(last) = acts.iter().rfind(|act| is_own(act.header.kind)) else { return Ok(false) };
        let steps = changes::intent(&db, last.header.seq)?.and_then(|intent| intent.steps);
        let own = steps.iter().flatten().filter(|step| step.site().path == *path);
        let published = own.filter_map(|step| Some(step.staged()?.identity)).next_back();
        Ok(published.is_some() && self.shared.capture(path) == Some(published))
    }

    /// Records the versions that these have replaced, and lets these wait in their place.
    fn record_overtaken(
        &self,
        running: &mut RunningCommands,
        files: Vec<Unjudged>,
    ) -> Result<(), Refusal> {
        let paths: Vec<_> = files.iter().map(|file| file.sighting.path.clone()).collect();
        let mut judged = self.judge(running, paths, |_| true)?;
        for mut file in files {
            let Some(earlier) = judged.overtaken.remove(&file.sighting.path) else { continue };
            file.sighting.before.state = earlier.rightful;
            (file.sighting.head, file.sighting.has_record) = (earlier.head, true);
            file.written_over = Some(earlier.found);
            if !earlier.missing.is_empty() {
                (file.missing, file.made_from) = (earlier.missing, earlier.found);
            }
            running.unjudged.insert(file);
        }
        Ok(())
    }

    /// Whether a version is what `HEAD` has, or only takes back or brings back recorded changes.
    fn git_accounts_for(
        &self,
        records: &mut Records,
        sighting: &Sighting,
    ) -> Result<bool, Refusal> {
        let (path, head) = (&sighting.path, records.head.clone());
        let Some(after) = sighting.after else { return Ok(true) };
        let blob = sighting.blob.clone().or_else(|| self.shared.contents(after.version));
        let Some(blob) = blob else { return Ok(false) };
        match records.in_commit(head.as_deref(), path)? {
            InCommit::File { bytes, .. }
                if Lines::new(&bytes).same_as(&Lines::new(blob.bytes())) =>
            {
                return Ok(true);
            }
            InCommit::Opaque { .. } => return Ok(true),
            _ => {}
        }
        if blob.bytes().split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<<")) {
            return Ok(true);
        }
        let Some(mut file) = records.get(path)? else { return Ok(false) };
        if head != sighting.head {
            records.follow(&mut file, path, None)?;
        }
        let change = Change::new(u64::MAX, records.source.now, Actor::Outside);
        let found = snapshot(path, blob.bytes(), Some(after.mode));
        file.apply(Event::Found(Found::unguarded(&change, Some(&found))));
        Ok(!file.changes().contains(&&change))
    }

    pub(super) fn git_is_stopped(&self) -> bool {
        self.shared.surroundings.repository().is_some_and(|git| git.is_stopped())
    }
}
