//! Each session's uncommitted work: in sum for `status`, and as files for a commit.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::Effect,
    history::{ListWork, SelectWork, Selected, Selection, SessionWork, WorkedOn, Works},
    resolve::KeptBytes,
};
use onepen_text::Document;
use onepen_tree::{Committed, Git};
use onepen_work::{Author, Work};
use onepen_workspace::{GitRules, Workspace};

use super::{
    LATEST,
    diff::effect,
    is_within,
    pick::{Attributed, Choice, Origins, Picked},
    trail::{HOPS_READ, bytes, since_head},
};
use crate::{
    Coordinator,
    commands::{custody, ownership::WorkedFile},
    journal::{self, Db, contents::Blob, lineage},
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
            let Some(picked) = attributed.pick(&Choice::Family(&family)) else { continue };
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
    }
}

/// Every session's uncommitted work, from the journal, the files and git, without a coordinator.
pub fn work_on_record(workspace: &Workspace) -> Result<Works, Refusal> {
    let settings = workspace.settings().unwrap_or_default();
    let rules = GitRules::new(workspace, &settings);
    let mut git = workspace.git_dir().map(|dir| Git::new(workspace.root(), dir));
    let mut tally = Tally { in_git: git.is_some(), ..Tally::default() };
    inspect(workspace, |db| {
        let files = custody::work_on_record(db)?;
        let mut commit = (git.as_mut().filter(|_| !files.is_empty()))
            .and_then(|git| Some((git.head()?, git.objects(settings.max_file_bytes))));
        for (path, known, work) in files {
            let head = commit
                .as_mut()
                .map_or(Committed::Absent, |(commit, objects)| objects.get(commit, &path));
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
                tally.add(db, &path, sides, &work.uncommitted(sides[0], sides[1]))?;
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
        self.each_worked_file(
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

    /// The chosen work in a file, if there is any and git would take it.
    pub(super) fn committable(&self, file: &WorkedFile, choice: &Choice) -> Option<Picked> {
        is_committable(&file.head, || self.surroundings.is_ignored(&file.path)).then(|| {
            Attributed::new(file.head.bytes(), bytes(&file.text), &file.work).pick(choice)
        })?
    }

    pub(crate) fn select_work(
        &self,
        caller: &Caller,
        request: SelectWork,
    ) -> Result<Selection, Refusal> {
        let SelectWork { sessions, paths, after, base, committing } = request;
        let base = base.map(|base| base.bytes()).transpose().map_err(|_| {
            Code::InvalidArgument.refuse("`base` is not in hex.", "Correct it, and send it again.")
        })?;
        let family = self.families(&sessions)?;
        let choice = Choice::Family(&family);
        self.look_at_own_command(caller)?;
        let (mut selection, mut size, mut uncertain) = (Selection::default(), 0, BTreeSet::new());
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
                let own = || file.work.owners().filter(|owner| choice.names(&owner.session));
                if file.head == Committed::Unknown && own().next().is_some() {
                    return Err(Code::TooLarge.refuse(
                        format!(
                            "What `HEAD` has for {} is too large, or cannot be read.",
                            file.path
                        ),
                        "Commit that file with git, or name only the other paths.",
                    ));
                }
                uncertain.extend(own().filter(|owner| owner.uncertain).map(|owner| owner.seq));
                let Some(mut picked) = self.committable(&file, &choice) else { return Ok(()) };
                picked.needs.extend(self.overwritten(&file, &picked.added, &choice)?);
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
        for seq in uncertain {
            selection.uncertain.extend(self.journal.read(|db| lineage::id_of(db, seq))?);
        }
        Ok(selection)
    }

    /// What is left of the work in a file that was just committed in a form that cannot be compared
    /// with it. Unless some sessions' work was selected for that commit, it took all.
    pub(crate) fn left_out_of_commit(&self, path: &WorkspacePath, mut work: Work) -> Work {
        let family = self.upkeep.committing.lock().remove(path);
        work.retain(|owner| family.as_ref().is_some_and(|ids| !ids.contains(&owner.session)));
        work
    }

    /// The ids of those whose uncommitted lines the chosen `lines` have replaced.
    fn overwritten(
        &self,
        file: &WorkedFile,
        lines: &[usize],
        choice: &Choice,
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
                Some((old, new)) => origins.step(hop, &old, new, choice),
                // What cannot be followed is held against nobody.
                None => origins.start_afresh(last.as_deref()),
            }
        }
        Ok(lines.iter().filter_map(|line| origins.replaces(*line)).map(str::to_owned).collect())
    }
}
