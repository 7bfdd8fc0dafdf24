//! Sessions' uncommitted work: in sum for `status`, as a diff, and as files for a commit. It needs
//! only the records, so the answers are the same with a coordinator and without one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use onepen_journal::{
    Actor,
    changes::FileRow,
    sessions,
    work::{Brief, Holds},
};
use onepen_ownership::{Change, Event, LINK_MODE, Lines, Snapshot, TrackedFile};
use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::Effect,
    history::{
        Diffs, FileDiff, Hidden, ListWork, SelectWork, Selected, Selection, SessionWork, ShowDiff,
        WorkedOn, Works,
    },
    resolve::KeptBytes,
};

use crate::{
    history::{
        choice::{Choice, is_file_within},
        showing::Showing,
        veto,
    },
    surroundings::InCommit,
    tracker::records::Records,
};

/// A page of a selection ends once it holds this much.
const PAGE_BYTES: usize = 16 << 20;

/// Some work that changes a file for git.
struct Picked {
    /// Where git will have the file, or has it if it is deleted.
    path: WorkspacePath,
    /// Where git has it now, if the work moves it.
    from: Option<WorkspacePath>,
    selection: onepen_ownership::Selection,
}

impl Picked {
    fn of(
        path: &WorkspacePath,
        selection: onepen_ownership::Selection,
    ) -> Result<Option<Self>, Refusal> {
        let [old, new] =
            [&selection.before, &selection.after].map(|it| Some(it.as_ref()?.path.as_str()));
        // The deletion of a file that had moved is on record under its committed name.
        if selection.before == selection.after || (new.is_none() && old != Some(path.as_str())) {
            return Ok(None);
        }
        let from = old.filter(|old| new.is_some_and(|new| new != *old)).map(WorkspacePath::parse);
        let path = new.map_or(Ok(path.clone()), WorkspacePath::parse)?;
        Ok(Some(Self { path, from: from.transpose()?, selection }))
    }

    /// What git has at the path before this work.
    fn replaced(&self) -> Option<&Snapshot> {
        if self.from.is_some() { None } else { self.selection.before.as_ref() }
    }

    fn sets_mode(&self) -> bool {
        let modes = self.replaced().zip(self.selection.after.as_ref());
        modes.is_none_or(|(old, new)| (old.mode ^ new.mode) & (LINK_MODE | 0o100) != 0)
    }

    fn effect(&self) -> Effect {
        match (self.replaced(), &self.selection.after) {
            (None, _) => Effect::Created,
            (_, None) => Effect::Deleted,
            _ => Effect::Updated,
        }
    }

    fn summary(&self, records: &Records, uncertain: bool) -> Result<WorkedOn, Refusal> {
        let (db, selection) = (records.source.db, &self.selection);
        let mut needs = BTreeSet::new();
        for actor in selection.needs.iter().map(|change| &change.actor).collect::<BTreeSet<_>>() {
            needs.insert(
                sessions::top_of(db, actor.id())?.map_or(actor.id().to_owned(), |top| top.name),
            );
        }
        let (added, removed) = match (&self.from, &selection.after) {
            (Some(_), Some(moved)) => (Lines::new(&moved.bytes).count(), 0),
            _ => (selection.added, selection.removed),
        };
        let (path, effect, needs) = (self.path.clone(), self.effect(), needs.into_iter().collect());
        Ok(WorkedOn { path, effect, added, removed, needs, uncertain, not_kept: false })
    }
}

/// What has become of a file whose bytes are not on record.
fn effect_unread(file: &TrackedFile) -> Effect {
    if file.committed_name().is_some() { Effect::Updated } else { Effect::Created }
}

/// Whether git would take a file's work. Git ignores no file that it tracks.
fn is_committable(records: &Records, path: &WorkspacePath, file: &TrackedFile) -> bool {
    let surroundings = records.source.surroundings;
    (surroundings.repository().is_some() && file.committed_name() == Some(path.as_str()))
        || !surroundings.is_ignored(path)
}

fn committable(records: &Records, path: &WorkspacePath) -> Result<Option<TrackedFile>, Refusal> {
    Ok(records.get(path)?.filter(|file| is_committable(records, path, file)))
}

pub(super) fn list(records: &mut Records, request: &ListWork) -> Result<Works, Refusal> {
    // The session at the top of each actor's line, by its name and id.
    let mut tops: HashMap<Actor, SessionWork> = HashMap::new();
    let mut all: BTreeMap<(String, String), SessionWork> = BTreeMap::new();
    let least = if request.person { Holds::PersonsWork } else { Holds::SessionsWork };
    let Brief { paths, counts } = match request.brief {
        true => records.brief_paths()?,
        false => Brief { paths: records.paths(least)?, counts: Vec::new() },
    };
    for path in paths {
        let Some(file) = committable(records, &path)? else { continue };
        let mut changes = file.changes();
        changes.extend(file.unreadable());
        changes.retain(|change| request.person || change.actor.is_session());
        for actor in changes.iter().map(|change| &change.actor) {
            if !tops.contains_key(actor) {
                let top = sessions::top_of(records.source.db, actor.id())?;
                let person = || (Actor::Person.into(), Actor::Person.into(), None);
                let (session, session_id, task) =
                    top.map_or_else(person, |top| (top.name, top.id, top.task));
                tops.insert(
                    actor.clone(),
                    SessionWork { session, session_id, task, at: 0, files: Vec::new(), more: 0 },
                );
            }
        }
        let families: BTreeMap<_, _> =
            changes.iter().map(|it| (&tops[&it.actor].session_id, &tops[&it.actor])).collect();
        for (id, top) in families {
            let is_own =
                |change: &Change| tops.get(&change.actor).is_some_and(|top| top.session_id == *id);
            let picked =
                file.select(&is_own).map(|it| Picked::of(&path, it)).transpose()?.flatten();
            let not_kept = file.unreadable().is_some_and(is_own);
            let uncertain = file.work().into_iter().any(|it| is_own(it) && it.is_uncertain());
            let summary = match picked {
                Some(picked) => WorkedOn { not_kept, ..picked.summary(records, uncertain)? },
                None if not_kept => {
                    let (path, effect, needs) = (path.clone(), effect_unread(&file), Vec::new());
                    WorkedOn { path, effect, added: 0, removed: 0, needs, uncertain, not_kept }
                }
                None => continue,
            };
            let work = all.entry((top.session.clone(), id.clone())).or_insert_with(|| top.clone());
            work.at =
                changes.iter().filter(|it| is_own(it)).map(|it| it.at).fold(work.at, i64::max);
            work.files.push(summary);
        }
    }
    for work in all.values_mut() {
        work.files.sort_by(|a, b| a.path.cmp(&b.path));
        let is_own = |actor| tops.get(actor).is_some_and(|top| top.session_id == work.session_id);
        let own = || counts.iter().filter(|(actor, ..)| is_own(actor));
        if own().any(|(.., is_cut)| *is_cut) {
            work.more =
                own().map(|(_, count, _)| count).sum::<usize>().saturating_sub(work.files.len());
        }
    }
    Ok(Works { work: all.into_values().collect() })
}

/// Each diff starts from what the work builds on, so it shows no other's lines.
pub(super) fn diff(
    records: &mut Records,
    request: &ShowDiff,
    for_session: bool,
) -> Result<Diffs, Refusal> {
    let mut choice =
        Choice::new(records.source.db, &request.sessions, request.uncertain)?.with_likely();
    let (mut showing, mut files) = (Showing::new(records.source, for_session), Vec::new());
    for path in choice.paths(records)? {
        let file =
            committable(records, &path)?.filter(|file| is_file_within(&request.paths, &path, file));
        let Some(file) = file else { continue };
        let uncertain = choice.note_left_out(&path, &file);
        if file.unreadable().is_some_and(|change| choice.takes(change)) {
            let row = FileRow { effect: Some(effect_unread(&file)), ..FileRow::named(path) };
            files.push(FileDiff { hidden: Some(Hidden::NotKept), ..showing.file(&row, None) });
            continue;
        }
        let Some(selection) = file.select(&|change| choice.takes(change)) else { continue };
        let Some(picked) = Picked::of(&path, selection)? else { continue };
        let [before, after] =
            [&picked.selection.before, &picked.selection.after].map(Option::as_ref);
        let row = FileRow {
            effect: Some(if picked.from.is_some() { Effect::Renamed } else { picked.effect() }),
            new_mode: if picked.sets_mode() { after.map(|it| it.mode) } else { None },
            source: picked.from.clone(),
            ..FileRow::named(picked.path.clone())
        };
        let shown = showing.file(&row, Some([before, after].map(|it| Some(&it?.bytes[..]))));
        files.push(FileDiff {
            needs: picked.summary(records, uncertain)?.needs,
            uncertain,
            ..shown
        });
    }
    let moved: HashSet<_> = files.iter().filter_map(|file| file.from.clone()).collect();
    files.retain(|file| file.effect != Effect::Deleted || !moved.contains(&file.path));
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(Diffs { files, uncertain: choice.uncertain_ids(records.source.db)?, ..Diffs::default() })
}

/// Selects from the records of `paths`.
pub(super) fn select(
    records: &mut Records,
    request: &SelectWork,
    mut choice: Choice,
    paths: &BTreeSet<WorkspacePath>,
) -> Result<Selection, Refusal> {
    let base = request.base.as_ref().map(KeptBytes::bytes).transpose().map_err(|_| {
        Code::InvalidArgument.refuse("`base` is not in hex.", "Correct it, and send it again.")
    })?;
    let (mut all, mut size) = (Selection { head: records.head.clone(), ..Selection::default() }, 0);
    for path in paths.iter().filter(|path| request.after.as_ref().is_none_or(|after| after < *path))
    {
        let file = records.get(path)?.filter(|file| is_file_within(&request.paths, path, file));
        let Some(mut file) = file else { continue };
        if !is_committable(records, path, &file) {
            let is_left_out =
                file.current().is_some() && file.work().into_iter().any(|it| choice.takes(it));
            all.ignored.extend(is_left_out.then(|| path.clone()));
            continue;
        }
        if let Some((bytes, committed)) = base.clone().zip(file.committed().or(file.current())) {
            let to = Snapshot { bytes, ..committed };
            file.apply(Event::Head { to: Some(&to), converts: false, at: records.source.now });
        }
        let uncertain = choice.note_left_out(path, &file);
        let selected = veto::select(records.source, path, &file, &|change| choice.takes(change))?;
        let Some((selection, fault)) = selected else { continue };
        let (crlf, has_stored_form) = (!file.converts(), file.has_stored_form());
        if request.committing {
            // One that needs others' work is refused, and must not pass for the next commit.
            file.apply(Event::Committing(selection.needs.is_empty().then_some(&selection)));
            records.put(path, file);
        }
        let Some(picked) = Picked::of(path, selection)? else { continue };
        if (has_stored_form || picked.replaced().is_none())
            && let InCommit::Opaque { is_too_large: true, .. } =
                records.in_commit(all.head.as_deref(), &picked.path)?
        {
            return Err(Code::TooLarge.refuse(
                format!("What `HEAD` has for {} is too large to compare with.", picked.path),
                "Commit that file with git, or name only the other paths.",
            ));
        }
        let after = picked.selection.after.as_ref();
        all.files.push(Selected {
            file: picked.summary(records, uncertain)?,
            content: after.map(|after| KeptBytes::new(&after.bytes)),
            mode: after.map(|after| after.mode),
            sets_mode: picked.sets_mode(),
            fault: fault.map(|fault| fault.to_string()),
            crlf: crlf
                && picked
                    .replaced()
                    .is_some_and(|old| old.bytes.windows(2).any(|two| two == b"\r\n")),
        });
        size += after.map_or(0, |after| after.bytes.len());
        if size >= PAGE_BYTES {
            all.more = Some(path.clone());
            break;
        }
    }
    all.files.sort_by(|a, b| a.file.path.cmp(&b.file.path));
    all.uncertain = choice.uncertain_ids(records.source.db)?;
    Ok(Selection { left_out: choice.left_out, ..all })
}
