//! Each session's uncommitted work: in sum for `status`, and as files for a commit.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    fs,
};

use onepen_git::{Committed, Repository};
use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::Effect,
    history::{ListWork, SelectWork, Selected, Selection, SessionWork, WorkedOn, Works},
    resolve::KeptBytes,
};
use onepen_text::Document;
use onepen_work::{Author, Work, likeness};
use onepen_workspace::{GitRules, Workspace};

use super::{
    LATEST,
    diff::effect,
    is_within,
    pick::{Attributed, Choice, Origins, Picked, moved_alone},
    trail::{HOPS_READ, MOVES, bytes, since_head},
};
use crate::{
    Coordinator,
    commands::{custody, ownership::WorkedFile},
    journal::{
        self, Db,
        contents::{self, Blob},
        lineage,
    },
    records::inspect,
    rpc::Caller,
};

/// A page of a selection ends once it holds this much.
const PAGE_BYTES: usize = 16 << 20;

/// Sums up work by the session at the top of each owner's line.
#[derive(Default)]
struct Tally {
    in_git: bool,
    tops: BTreeMap<String, (String, String)>,
    /// By name and id.
    files: BTreeMap<(String, String), Vec<WorkedOn>>,
}

impl Tally {
    fn add(
        &mut self,
        db: &Db,
        path: &WorkspacePath,
        [head, text]: [Option<&[u8]>; 2],
        work: &Work,
    ) -> journal::Result<()> {
        let mut families: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for id in work.owners().map(|owner| &owner.session).collect::<BTreeSet<_>>() {
            if !self.tops.contains_key(id) {
                self.tops.insert(id.clone(), lineage::top_of(db, id)?);
            }
            families.entry(self.tops[id].clone()).or_default().push(id.clone());
        }
        let attributed = Attributed::new(head, text, work);
        for ((id, name), family) in families {
            let choice = Choice::Family { ids: &family, with_uncertain: true };
            let Some(picked) = attributed.pick(&choice) else { continue };
            let name_of = |id: &String| self.tops.get(id).map_or(id, |(_, name)| name).clone();
            let mut file = worked_on(path, head, &picked, name_of);
            if !self.in_git && !std::mem::take(&mut file.needs).is_empty() {
                file.effect = Effect::Updated;
            }
            self.files.entry((name, id)).or_default().push(file);
        }
        Ok(())
    }

    fn finish(self) -> Works {
        let work = self.files.into_iter().map(|((session, session_id), files)| SessionWork {
            session,
            session_id,
            files,
        });
        Works { work: work.collect() }
    }
}

fn worked_on(
    path: &WorkspacePath,
    head: Option<&[u8]>,
    picked: &Picked,
    name_of: impl Fn(&String) -> String,
) -> WorkedOn {
    WorkedOn {
        path: path.clone(),
        effect: effect([head, picked.content.as_deref()]),
        added: picked.added.len(),
        removed: picked.removed,
        needs: picked.needs.iter().map(name_of).collect::<BTreeSet<_>>().into_iter().collect(),
        uncertain: picked.uncertain,
    }
}

/// For showing the work in a file that git stores in another form: what the file held before that
/// work, to stand for what `HEAD` has, and the work as it differs from that.
fn unfiltered(
    db: &Db,
    path: &WorkspacePath,
    [head, text]: [Option<&[u8]>; 2],
    work: &Work,
    is_filtered: impl FnOnce() -> bool,
) -> journal::Result<Option<(Blob, Work)>> {
    let is_unlike = head.zip(text).is_some_and(|(head, text)| likeness(head, text) < 0.5);
    let oldest = work.owners().map(|owner| owner.seq).min();
    let Some(oldest) = oldest.filter(|_| is_unlike && is_filtered()) else { return Ok(None) };
    let old = lineage::before(db, path, oldest + 1, 1)?.pop().and_then(|act| act.file.old);
    let base = old.map(|version| contents::load(db, version)).transpose()?.flatten();
    Ok(base.map(|base| {
        let work = work.uncommitted(Some(base.bytes()), text);
        (base, work)
    }))
}

/// Every session's uncommitted work, from the journal, the files and git, without a coordinator.
pub fn work_on_record(workspace: &Workspace) -> Result<Works, Refusal> {
    let settings = workspace.settings().unwrap_or_default();
    let rules = GitRules::new(workspace, &settings);
    let mut git = workspace.git_dir().map(|dir| Repository::new(workspace.root(), dir));
    let mut tally = Tally { in_git: git.is_some(), ..Tally::default() };
    let head = git.as_mut().map(Repository::head).transpose()?.flatten();
    let mut commit = head.zip(git.map(|git| git.objects(settings.max_file_bytes)));
    inspect(workspace, |db| {
        let files = custody::work_on_record(db)?;
        for (path, known, work) in files {
            let head = match &mut commit {
                Some((commit, objects)) => {
                    objects.stored(commit, &path).map_err(std::io::Error::other)?
                }
                None => Committed::Absent,
            };
            let on_disk = workspace.root().join(path.as_str());
            let text = match fs::symlink_metadata(&on_disk) {
                Ok(file) if file.is_file() && file.len() <= settings.max_file_bytes => {
                    fs::read(on_disk).ok()
                }
                Ok(_) => bytes(&known).map(<[u8]>::to_vec),
                Err(_) => None,
            };
            let sides = [head.bytes(), text.as_deref()];
            let work = match bytes(&known) {
                known if known == sides[1] => work,
                known => work.carry(known, sides[1], Author::Outside),
            };
            if is_committable(&head, || rules.is_ignored(&path)) {
                let work = work.uncommitted(sides[0], sides[1]);
                let is_filtered = commit.as_mut().map(|(_, objects)| objects.is_filtered(&path));
                let is_filtered =
                    is_filtered.transpose().map_err(std::io::Error::other)? == Some(true);
                match unfiltered(db, &path, sides, &work, || is_filtered)? {
                    Some((base, work)) => {
                        tally.add(db, &path, [Some(base.bytes()), sides[1]], &work)?;
                    }
                    None => tally.add(db, &path, sides, &work)?,
                }
            }
        }
        Ok(())
    })?;
    Ok(tally.finish())
}

/// Git ignores no file that it tracks.
fn is_committable(head: &Committed, is_ignored: impl FnOnce() -> bool) -> bool {
    match head {
        Committed::Bytes(_) => true,
        Committed::Absent => !is_ignored(),
        Committed::Unknown => false,
    }
}

impl Coordinator {
    pub(crate) fn list_work(&self, _: &Caller, _: ListWork) -> Result<Works, Refusal> {
        let mut tally = Tally { in_git: self.is_in_git(), ..Tally::default() };
        self.each_shown_file(
            |_| true,
            |WorkedFile { path, head, text, work, .. }| {
                if is_committable(&head, || self.surroundings.is_ignored(&path)) {
                    self.journal
                        .read(|db| tally.add(db, &path, [head.bytes(), bytes(&text)], &work))?;
                }
                Ok(())
            },
        )?;
        Ok(tally.finish())
    }

    /// As [`each_worked_file`](Self::each_worked_file), with filtered files made comparable.
    pub(super) fn each_shown_file(
        &self,
        wanted: impl Fn(&WorkspacePath) -> bool,
        mut each: impl FnMut(WorkedFile) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        // Looking is no reason to survey the tree under a running command.
        if !self.command_is_running() {
            self.notice_commits()?;
        }
        let shown = |mut file: WorkedFile| {
            let (path, sides) = (&file.path, [file.head.bytes(), bytes(&file.text)]);
            let is_filtered = || self.is_filtered(path);
            let found =
                self.journal.read(|db| unfiltered(db, path, sides, &file.work, is_filtered));
            if let Some((base, work)) = found? {
                (file.head, file.work) = (Committed::Bytes(base.bytes().to_vec()), work);
            }
            each(file)
        };
        self.each_worked_file(wanted, shown).map(drop)
    }

    /// The chosen work in a file, if there is any and git would take it.
    pub(super) fn committable(&self, file: &WorkedFile, choice: &Choice) -> Option<Picked> {
        if !is_committable(&file.head, || self.surroundings.is_ignored(&file.path)) {
            return None;
        }
        let (text, work) = (bytes(&file.text), &file.work);
        let mut picked = Attributed::new(file.head.bytes(), text, work).pick(choice)?;
        if let Some(text) = text.filter(|_| file.head == Committed::Absent)
            && work.owners().any(|owner| !choice.takes(Some(owner)))
            && let Some(Committed::Bytes(source)) = self.committed_source(file)
        {
            picked.content = Some(moved_alone(&source, text, work, choice));
        }
        Some(picked)
    }

    /// What `HEAD` has under a name from which a file was moved, if that can be compared with it.
    fn committed_source(&self, file: &WorkedFile) -> Option<Committed> {
        let now = file.text.as_ref().map(Blob::version);
        let hops = self.ancestry(&file.path, (LATEST, now), MOVES).ok()?;
        let sources = hops.iter().rev().filter_map(|hop| hop.act.as_ref()?.file.source.as_ref());
        let mut head = self.head_files();
        let mut found = sources.map(|source| (source, head.get(source)));
        let (source, committed) = found.find(|(_, it)| *it != Committed::Absent)?;
        (!self.is_filtered(source)).then_some(committed)
    }

    pub(crate) fn select_work(
        &self,
        caller: &Caller,
        request: SelectWork,
    ) -> Result<Selection, Refusal> {
        let SelectWork { sessions, paths, uncertain, after, base, committing } = request;
        let base = base.map(|base| base.bytes()).transpose().map_err(|_| {
            Code::InvalidArgument.refuse("`base` is not in hex.", "Correct it, and send it again.")
        })?;
        let family = self.families(&sessions)?;
        let choice = Choice::Family { ids: &family, with_uncertain: uncertain };
        self.look_at_own_command(caller)?;
        self.notice_commits()?;
        let open = LazyCell::new(|| self.changes_with_work());
        let is_open = |seq| open.as_ref().is_none_or(|open| open.contains(&seq));
        let (mut selection, mut size, mut left_out) = (Selection::default(), 0, BTreeSet::new());
        selection.head = self.each_worked_file(
            |path| is_within(&paths, path) && after.as_ref().is_none_or(|after| after < path),
            |mut file| {
                if size >= PAGE_BYTES {
                    selection.more = selection.files.last().map(|last| last.file.path.clone());
                    return Ok(());
                }
                if let Some(base) = base.as_ref().filter(|_| file.head != Committed::Absent) {
                    file.work =
                        self.work_in(&file.path)?.uncommitted(Some(base), bytes(&file.text));
                    file.head = Committed::Bytes(base.clone());
                    if committing {
                        self.upkeep.committing.lock().insert(file.path.clone(), family.clone());
                    }
                }
                if file.head == Committed::Unknown
                    && file.work.owners().any(|owner| choice.names(&owner.session))
                {
                    return Err(Code::TooLarge.refuse(
                        format!(
                            "What `HEAD` has for {} is too large, or cannot be read.",
                            file.path
                        ),
                        "Commit that file with git, or name only the other paths.",
                    ));
                }
                left_out.extend(choice.leaves_out(&file.work));
                let Some(mut picked) = self.committable(&file, &choice) else { return Ok(()) };
                picked.needs.extend(self.overwritten(&file, &picked.added, &choice, &is_open)?);
                size += picked.content.as_ref().map_or(0, Vec::len);
                let head = file.head.bytes();
                selection.files.push(Selected {
                    file: worked_on(&file.path, head, &picked, |id| self.name(id)),
                    content: picked.content.as_deref().map(KeptBytes::new),
                    mode: file.mode,
                    sets_mode: picked.sets_mode,
                    crlf: head.is_some_and(|head| head.windows(2).any(|two| two == b"\r\n")),
                });
                Ok(())
            },
        )?;
        selection.uncertain = self.ids_of(left_out)?;
        Ok(selection)
    }

    pub(super) fn ids_of(&self, seqs: BTreeSet<u64>) -> Result<Vec<String>, Refusal> {
        let ids = seqs.into_iter().map(|seq| self.journal.read(|db| lineage::id_of(db, seq)));
        Ok(ids.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }

    /// The seqs of the changes of which something is uncommitted. `None` if that cannot be read.
    fn changes_with_work(&self) -> Option<BTreeSet<u64>> {
        let files = self.journal.read(custody::work_on_record).ok()?;
        Some(files.iter().flat_map(|(.., work)| work.owners()).map(|owner| owner.seq).collect())
    }

    /// What is left of the work in a file that was just committed in a form that cannot be compared
    /// with it. Unless some sessions' work was selected for that commit, it took all.
    pub(crate) fn left_out_of_commit(&self, path: &WorkspacePath, mut work: Work) -> Work {
        let family = self.upkeep.committing.lock().remove(path);
        work.retain(|owner| family.as_ref().is_some_and(|ids| !ids.contains(&owner.session)));
        work
    }

    /// The ids of those whose uncommitted lines the chosen `lines` have replaced, or whose
    /// uncommitted commands have reworded them.
    fn overwritten(
        &self,
        file: &WorkedFile,
        lines: &[usize],
        choice: &Choice,
        is_open: &dyn Fn(u64) -> bool,
    ) -> Result<BTreeSet<String>, Refusal> {
        let now = file.text.as_ref().map(Blob::version);
        let hops = self.trail(&file.path, (LATEST, now), HOPS_READ)?;
        let encoding = self.settings.encoding_of(&file.path);
        let decode = |bytes: Option<&[u8]>| {
            Some(Document::decode(bytes.unwrap_or_default(), encoding).ok()?.text().to_owned())
        };
        let text = |version| decode(bytes(&self.blob(version)?));
        let Some(head) = decode(file.head.bytes()) else { return Ok(BTreeSet::new()) };
        let (mut origins, mut last) = (Origins::new(&head), None);
        for hop in since_head(&hops, &file.head) {
            let old = last.or_else(|| text(hop.old));
            last = text(hop.new);
            match old.zip(last.as_ref()) {
                Some((old, new)) => origins.step(hop, [&old, new], choice, is_open),
                // What cannot be followed is held against nobody.
                None => origins.start_afresh(last.as_deref()),
            }
        }
        Ok(lines.iter().filter_map(|line| origins.replaces(*line)).map(str::to_owned).collect())
    }
}
