//! `HEAD` with some sessions' work alone, as files and as a git index.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::Path,
};

use onepen_client::Link;
use onepen_git::{Entry, Git};
use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::Effect,
    history::{LeftOut, SelectWork, Selected, Selection},
    resolve::KeptBytes,
};
use tempfile::TempDir;

use super::{nested, show};

/// How often the work is asked for again because `HEAD` moved meanwhile.
const TRIES: usize = 5;

pub(super) fn fetch(link: &Link, git: &Git, request: &SelectWork) -> anyhow::Result<Selection> {
    for _ in 0..TRIES {
        if let Some(mut selection) = fetch_once(link, git, request.clone())? {
            selection.left_out.extend(nested::left_out(link, request)?);
            return Ok(selection);
        }
    }
    Err(Code::PathChanged.refuse("`HEAD` keeps moving.", "Try again when git is done.").into())
}

/// Stops if some of the work is left out, unless the selection may be `partial`.
pub(super) fn check_whole(
    selection: &Selection,
    partial: bool,
    outcome: &str,
) -> Result<(), Refusal> {
    if !partial {
        LeftOut::check(&selection.left_out, outcome)?;
    }
    show::left_out(&selection.left_out);
    Ok(())
}

/// `None` if `HEAD` has moved between two replies.
fn fetch_once(
    link: &Link,
    git: &Git,
    mut request: SelectWork,
) -> anyhow::Result<Option<Selection>> {
    let mut all = link.call(&request)?;
    while let Some(last) = all.more.take() {
        request.after = Some(last);
        let page = link.call(&request)?;
        if page.head != all.head {
            return Ok(None);
        }
        all.files.extend(page.files);
        all.uncertain.extend(page.uncertain);
        all.left_out.extend(page.left_out);
        all.more = page.more;
    }
    let Some(head) = &all.head else { return Ok(Some(all)) };
    // What git stores for a filtered file cannot be compared with the file, but its checkout can.
    for path in filtered(git, &all.files)? {
        let base =
            git.pipe(&["cat-file", "--filters", &format!("{head}:{}", path.as_str())], &[])?;
        let (paths, base) = (vec![path.clone()], Some(KeptBytes::new(&base)));
        let again = link.call(&SelectWork { paths, base, after: None, ..request.clone() })?;
        if again.head != all.head {
            return Ok(None);
        }
        all.files.retain(|selected| selected.file.path != path);
        all.files.extend(again.files.into_iter().map(|file| Selected { crlf: false, ..file }));
    }
    all.files.sort_by(|a, b| a.file.path.cmp(&b.file.path));
    Ok(Some(all))
}

/// The selection for the present `HEAD`, if that has its files as its own commit does.
pub(super) fn onto_head(git: &Git, selection: Selection) -> Option<Selection> {
    let head = git.resolve("HEAD").ok()??;
    let question = ["diff-tree", "-r", "-z", "--name-only", selection.head.as_ref()?, &head];
    let changed = String::from_utf8(git.pipe(&question, &[]).ok()?).ok()?;
    let changed: HashSet<_> = changed.split('\0').collect();
    let is_apart = selection.files.iter().all(|it| !changed.contains(it.file.path.as_str()));
    is_apart.then_some(Selection { head: Some(head), ..selection })
}

/// Those of the changed files that git stores in another form, line endings aside.
fn filtered(git: &Git, files: &[Selected]) -> anyhow::Result<Vec<WorkspacePath>> {
    let changed = files.iter().filter(|selected| selected.file.effect == Effect::Updated);
    let names: String = changed.flat_map(|selected| [selected.file.path.as_str(), "\0"]).collect();
    let question = ["check-attr", "-z", "--stdin", "filter", "working-tree-encoding", "ident"];
    let answer = String::from_utf8(git.pipe(&question, names.as_bytes())?)?;
    let fields: Vec<_> = answer.split('\0').collect();
    let set = fields.chunks_exact(3).filter(|three| !matches!(three[2], "unspecified" | "unset"));
    let mut paths =
        set.map(|three| WorkspacePath::parse(three[0])).collect::<Result<Vec<_>, _>>()?;
    paths.dedup();
    Ok(paths)
}

/// An index of its own that holds a selection.
pub(super) struct Staged {
    pub git: Git,
    _folder: TempDir,
}

pub(super) fn stage(git: &Git, git_dir: &Path, selection: &Selection) -> anyhow::Result<Staged> {
    let folder = tempfile::Builder::new().prefix("onepen-").tempdir()?;
    let index = folder.path().join("index");
    // Starting from the real index only spares git from reading every file again.
    let _ = fs::copy(git_dir.join("index"), &index);
    let git = git.with("GIT_INDEX_FILE", index);
    match &selection.head {
        Some(head) => git.ask(&["read-tree", "--reset", head])?,
        None => git.ask(&["read-tree", "--empty"])?,
    };
    let committed: HashMap<_, _> =
        git.index_entries()?.into_iter().map(|it| (it.path, it.entry)).collect();
    let (has_modes, has_links) =
        (git.is_on("core.fileMode", true)?, git.is_on("core.symlinks", true)?);
    let (mut removed, mut entries) = (Vec::new(), Vec::new());
    for Selected { file, content, mode, sets_mode, crlf } in &selection.files {
        let (path, was) = (file.path.as_str(), committed.get(file.path.as_str()));
        let Some(content) = content else {
            removed.extend(was.map(|_| (path.into(), None)));
            continue;
        };
        let kept = was.map(|was| was.mode).filter(|mode| *mode != Entry::LINK || !has_links);
        let mode = match (*mode, kept) {
            (Some(Entry::LINK), _) => Entry::LINK,
            (_, Some(kept)) if !(*sets_mode && has_modes) => kept,
            (Some(mode), _) if mode & 0o100 != 0 && has_modes => Entry::EXECUTABLE,
            _ => Entry::FILE,
        };
        let named = format!("--path={path}");
        let form = if *crlf || mode == Entry::LINK { "--no-filters" } else { &named };
        // A changed file comes with the line endings that git stores, which is no cause for alarm.
        let quiet: &[&str] = if was.is_some() { &["-c", "core.safecrlf=false"] } else { &[] };
        let options = [quiet, &["hash-object", "-w", "--stdin", form]].concat();
        let object = git.ask_with(&options, &content.bytes()?)?;
        entries.push((path.to_owned(), Some(Entry { mode, object })));
    }
    git.update_index(&[removed, entries].concat())?;
    Ok(Staged { git, _folder: folder })
}
