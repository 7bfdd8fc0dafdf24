//! Records the changes that were found, and has what may not stand put back.
//!
//! The checkpoint takes a file's rightful version before that is put back. So after a crash or a
//! race in between, the next scan finds the same damage and judges it again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use onepen_journal::{
    Actor, ChangeKind, Db, Survives,
    changes::{self, ChangeHeader, FileRow},
    checkpoint::{self, FileState, LastSeen, MODE_UNKNOWN},
    contents,
};
use onepen_protocol::{Refusal, WorkspacePath, change::Effect};
use onepen_tree::Stamp;

use crate::{
    locks::Hold,
    sessions::families::Families,
    shell::{
        Shell,
        attribution::Author,
        decision::Decision,
        moves::{Move, pair_moves},
        policy::Policy,
        running::RunningCommands,
        unjudged::{RecentPutBack, Unjudged},
    },
};

/// How often a put-back is tried.
const PUT_BACKS: usize = 3;

#[derive(Default)]
pub(super) struct Judged {
    /// A put-back is to be tried again.
    pub has_failed: bool,
    pub overtaken: HashMap<WorkspacePath, Overtaken>,
}

/// A version that was recorded when the file already had another.
pub(super) struct Overtaken {
    pub found: Option<FileState>,
    pub rightful: Option<FileState>,
    /// The commit that the file's record now follows.
    pub head: Option<String>,
    pub missing: Vec<(Actor, Option<Author>)>,
}

impl Shell {
    /// Ends the work that has reached `HEAD`.
    pub(super) fn follow_head(&self, running: &mut RunningCommands) -> Result<(), Refusal> {
        let taken = self.tracker.follow_head(|paths| {
            self.observe(running, self.tracker.stale(paths.clone())?)?;
            let is_ready = |file: &Unjudged| {
                paths.contains(&file.sighting.path) && !running.is_in_git_run(&file.author)
            };
            self.judge(running, running.unjudged.paths(is_ready), |_| false)?;
            Ok(running.unjudged.paths(|_| true).into_iter().collect())
        })?;
        self.tell_of_commit(running, &taken)
    }

    /// Judges the changes that wait at these paths. One that would be put back waits on, unless it
    /// `is_final` and no git that still runs has made it.
    pub(super) fn judge(
        &self,
        running: &mut RunningCommands,
        paths: Vec<WorkspacePath>,
        is_final: impl Fn(&Unjudged) -> bool,
    ) -> Result<Judged, Refusal> {
        let files = paths.iter().filter_map(|path| running.unjudged.get(path));
        let chosen: BTreeSet<_> = files.clone().map(|file| file.sighting.path.clone()).collect();
        // The other half of a move is judged along with it.
        let movers = files.filter(|file| may_be_move(file)).map(|file| file.author.identity());
        let deleters = running.unjudged.deletions().map(|file| file.author.identity());
        let movers = &BTreeSet::from_iter(movers) & &BTreeSet::from_iter(deleters);
        let mut paths = chosen.clone();
        if !movers.is_empty() {
            let is_half = |it: &Unjudged| may_be_move(it) && movers.contains(&it.author.identity());
            paths.extend(running.unjudged.paths(is_half));
        }
        if paths.is_empty() {
            return Ok(Judged::default());
        }
        let judged = self.judge_all(running, (&paths, &chosen), &is_final);
        if judged.is_err() {
            paths.iter().for_each(|path| self.tracker.suspect(path));
        }
        self.note_running(running);
        judged
    }

    /// Of `paths`, only the `chosen` ones and the other halves of their moves are judged.
    fn judge_all(
        &self,
        running: &mut RunningCommands,
        (paths, chosen): (&BTreeSet<WorkspacePath>, &BTreeSet<WorkspacePath>),
        is_final: &dyn Fn(&Unjudged) -> bool,
    ) -> Result<Judged, Refusal> {
        let hold = self.shared.locks.take(paths.iter().map(|path| self.shared.key(path)));
        // With the paths locked, no event can come that concerns them.
        drop(self.tracker.catch_up()?);
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in paths {
            let seen = self.shared.journal.read(|db| checkpoint::last_seen(db, path))?;
            let Some(file) = running.unjudged.take(path) else { continue };
            let [known, before] =
                [seen.state, file.sighting.before.state].map(|it| Some(it?.version));
            if before.is_none() && self.tracker.was_hidden(path) {
                tracing::debug!(%path, "a new file is ignored by now");
            } else if known == before
                && self.writer.check_not_frozen(&self.shared.key(path)).is_ok()
            {
                groups.entry(file.author.identity()).or_default().push(file);
            } else {
                self.tracker.doubt(path, seen.stamp.is_some());
            }
        }
        let (families, mut judged) = (Families::new(&self.sessions), Judged::default());
        for files in groups.into_values() {
            let author = files[0].author.clone();
            let is_free = self.may_be_moved(&families, &author)?;
            let mut moves = pair_moves(&self.shared, files, is_free);
            let is_chosen = |it: &Move| it.files().any(|file| chosen.contains(&file.sighting.path));
            moves.extract_if(.., |it| !is_chosen(it)).for_each(|left| let_wait(running, left));
            if !moves.is_empty() {
                self.answer_for(running, (&hold, &families), moves, is_final, &mut judged)?;
            }
        }
        Ok(judged)
    }

    /// Judges and records the changes of one author.
    fn answer_for(
        &self,
        running: &mut RunningCommands,
        (hold, families): (&Hold, &Families),
        moves: Vec<Move>,
        is_final: &dyn Fn(&Unjudged) -> bool,
        judged: &mut Judged,
    ) -> Result<(), Refusal> {
        let author = moves[0].file.author.clone();
        let blobs = moves.iter().flat_map(Move::files).filter_map(|it| it.sighting.blob.clone());
        let blobs: Vec<_> = blobs.collect();
        if !blobs.is_empty() {
            let store = move |db: &Db| blobs.iter().try_for_each(|blob| contents::store(db, blob));
            self.shared.journal.write(Survives::Kill, store)?;
        }
        let (header, db) = (self.header_for(&author)?, self.shared.journal.reader()?);
        let policy = Policy::new(self, (families, &db), &header, &running.put_backs)?;
        let head = policy.records.head.clone();
        let mut decisions = policy.decide(moves)?;
        let is_in_git_run = running.is_in_git_run(&author);
        let is_due = |file: &Unjudged| file.is_overtaken || (is_final(file) && !is_in_git_run);
        let waits = |it: &mut Decision| it.is_put_back() && !it.change.files().any(is_due);
        decisions.extract_if(.., waits).for_each(|decision| let_wait(running, decision.change));
        if decisions.is_empty() {
            return Ok(());
        }
        let files: Vec<_> = decisions.iter().filter_map(file_row).collect();
        let updates = decisions.iter_mut().map(|it| std::mem::take(&mut it.update)).collect();
        let seen = Vec::from_iter(decisions.iter().flat_map(last_seen));
        let secrets = self.copies_of_secrets(&decisions)?;
        let recorded = (header.clone(), files.clone());
        let record = move |db: &Db| {
            let (header, files) = recorded;
            for (path, seen) in &seen {
                checkpoint::set_last_seen(db, path, seen, header.seq)?;
            }
            secrets.iter().try_for_each(|version| contents::mark_secret(db, *version))?;
            if files.is_empty() { Ok(()) } else { changes::record(db, &header, &files, None) }
        };
        self.tracker.save(Survives::PowerCut, updates, Box::new(record))?;
        self.writer.landed(&header, &files);

        let now = self.tracker.work_tree()?.now();
        for decision in &mut decisions {
            let (missing, rightful) = (decision.missing(), decision.result);
            let is_put_back = decision.is_put_back();
            let Move { source, file } = &decision.change;
            if let Some(source) = source.as_ref().filter(|source| source.is_overtaken) {
                let gone =
                    Overtaken { found: None, rightful: None, head: head.clone(), missing: vec![] };
                judged.overtaken.insert(source.sighting.path.clone(), gone);
            }
            let path = file.sighting.path.clone();
            if file.is_overtaken {
                let (found, head) = (file.sighting.after, head.clone());
                judged.overtaken.insert(path, Overtaken { found, rightful, head, missing });
                // It is put back, and reported, if the next version still lacks it.
                decision.findings.retain(|finding| !finding.topic.is_put_back());
            } else if is_put_back {
                let owners = missing.into_iter().map(|(owner, _)| owner).collect();
                let (seq, may_be_persons) = (header.seq, file.author.presumed().is_none());
                running.put_backs.note(
                    path,
                    RecentPutBack {
                        owners,
                        replaced: file.sighting.after,
                        seq,
                        at: now,
                        may_be_persons,
                    },
                );
            }
        }
        let blamed = if author.is_uncertain() { Actor::Outside } else { header.actor.clone() };
        let put_back = self.restore(hold, &blamed, &decisions);
        let goes_on = |it: &mut Decision| {
            let file = &it.change.file;
            put_back.failed.contains_key(&file.sighting.path)
                && file.put_backs_tried + 1 < PUT_BACKS
        };
        for decision in decisions.extract_if(.., goes_on) {
            judged.has_failed = true;
            running.unjudged.insert(to_try_again(decision, head.clone()));
        }
        let recorded = (!files.is_empty()).then_some(&header);
        self.tell_of(running, families, (&author, recorded), &decisions, &put_back)
    }

    /// A command's first change has the command's own id.
    pub(super) fn header_for(&self, author: &Author) -> Result<ChangeHeader, Refusal> {
        let kind = match author {
            Author::Outside => ChangeKind::Outside,
            Author::Certain(_) => ChangeKind::Command,
            Author::Uncertain { .. } => ChangeKind::Uncertain,
        };
        let key = author.writers().first().map(|writer| writer.key());
        let actor = key.map_or(Actor::Outside, |key| key.session.clone().into());
        let mut header = self.shared.header(actor, "", kind, None);
        let is_used = |id| self.shared.journal.read(|db| changes::find(db, header.actor.id(), id));
        header.id = match key {
            Some(key) if is_used(&key.id)?.is_none() => key.id.clone(),
            _ => format!("{kind}-{:x}", header.seq),
        };
        Ok(header)
    }
}

fn let_wait(running: &mut RunningCommands, Move { source, file }: Move) {
    source.into_iter().chain([file]).for_each(|file| running.unjudged.insert(file));
}

/// A change that is on record, and whose put-back has failed. Most likely the file changed again.
fn to_try_again(decision: Decision, head: Option<String>) -> Unjudged {
    let (missing, mut file) = (decision.missing(), decision.change.file);
    (file.sighting.before.state, file.sighting.head) = (decision.result, head);
    file.sighting.has_record = true;
    let (written_over, put_backs_tried) = (Some(file.sighting.after), file.put_backs_tried + 1);
    Unjudged { missing, made_from: file.sighting.after, written_over, put_backs_tried, ..file }
}

fn may_be_move(file: &Unjudged) -> bool {
    file.sighting.before.state.is_some() != file.sighting.after.is_some()
}

/// The checkpoint's rows for each file's rightful version.
fn last_seen(decision: &Decision) -> impl Iterator<Item = (WorkspacePath, LastSeen)> {
    let Move { source, file } = &decision.change;
    let is_on_disk = !decision.is_put_back() && !file.is_overtaken;
    let stamp = if is_on_disk { file.sighting.probe.stamp() } else { Stamp::UNSURE };
    let written = decision.change.from().before.written;
    let seen =
        LastSeen { state: decision.result, stamp: decision.result.map(|_| stamp.0), written };
    let gone = source.iter().map(|source| (source.sighting.path.clone(), LastSeen::default()));
    gone.chain([(file.sighting.path.clone(), seen)])
}

/// What the author did to the file, before anything is put back.
fn file_row(Decision { change, .. }: &Decision) -> Option<FileRow> {
    let Move { source, file } = change;
    let first = source.as_ref().unwrap_or(file);
    let (old, new) =
        (first.written_over.unwrap_or(first.sighting.before.state), file.sighting.after);
    let effect = match (old, new) {
        _ if source.is_some() => Effect::Renamed,
        _ if old == new => return None,
        (None, _) => Effect::Created,
        (_, None) => Effect::Deleted,
        _ => Effect::Updated,
    };
    let mode = |it: Option<FileState>| it.map(|it| it.mode).filter(|mode| *mode != MODE_UNKNOWN);
    Some(FileRow {
        path: file.sighting.path.clone(),
        source: source.as_ref().map(|source| source.sighting.path.clone()),
        effect: Some(effect),
        old: old.map(|state| state.version),
        new: new.map(|state| state.version),
        old_mode: mode(old),
        new_mode: mode(new),
    })
}
