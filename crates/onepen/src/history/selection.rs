//! `HEAD` with some sessions' work alone, as files and as a git tree.

use std::collections::HashSet;

use onepen_client::{Link, list};
use onepen_git::Entry;
use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::Effect,
    history::{LeftOut, SelectWork, Selected, Selection},
    resolve::KeptBytes,
};

use super::{git::Checkout, nested, sandbox, show};
use crate::output::WARN;

/// How often the work is asked for again because `HEAD` moved meanwhile.
const TRIES: usize = 5;

pub(super) fn fetch(
    checkout: &mut Checkout,
    link: &Link,
    request: &SelectWork,
) -> anyhow::Result<Selection> {
    let pages = fetch_pages(link, request)?;
    Ok(complete(checkout, link, request, pages)?)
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
    let files = selection.files.iter().map(|selected| &selected.file);
    let is_left_out = |path: &WorkspacePath| selection.left_out.iter().any(|it| it.path == *path);
    let likely = files.filter(|file| file.uncertain).map(|file| &file.path);
    let likely: Vec<_> = likely.filter(|path| !is_left_out(path)).collect();
    if !likely.is_empty() {
        anstream::eprintln!(
            "{WARN}Taken,{WARN:#} though it is not certain who wrote it: {}.",
            list(likely)
        );
    }
    Ok(())
}

/// The selection as the coordinator sees it. This runs no git.
pub(super) fn fetch_pages(link: &Link, request: &SelectWork) -> anyhow::Result<Selection> {
    'again: for _ in 0..TRIES {
        let mut all = sandbox::ask(link, request)?;
        while let Some(last) = all.more.take() {
            let page = sandbox::ask(link, &SelectWork { after: Some(last), ..request.clone() })?;
            if page.head != all.head {
                continue 'again;
            }
            all.files.extend(page.files);
            all.uncertain.extend(page.uncertain);
            all.left_out.extend(page.left_out);
            all.ignored.extend(page.ignored);
            all.more = page.more;
        }
        all.left_out.extend(nested::left_out(link, request)?);
        return Ok(all);
    }
    Err(head_keeps_moving().into())
}

pub(super) fn head_keeps_moving() -> Refusal {
    Code::PathChanged
        .refuse("`HEAD` keeps moving, so nothing was changed.", "Try again when git is done.")
}

/// Adds what only the user's git knows: its filters, its spelling of names, and what it passes over.
pub(super) fn complete(
    checkout: &mut Checkout,
    link: &Link,
    request: &SelectWork,
    mut all: Selection,
) -> Result<Selection, Refusal> {
    let (Some(head), false) = (all.head.clone(), all.files.is_empty()) else { return Ok(all) };
    let ignores_case = checkout.git.is_on("core.ignoreCase", false)?;
    let deleted = all.files.iter().filter(|it| it.content.is_none());
    let deleted: HashSet<_> = deleted.map(|it| it.file.path.clone()).collect();
    let mut files = Vec::new();
    for selected in all.files {
        let (path, objects) = (selected.file.path.clone(), &mut checkout.trees.objects);
        let mut in_git = path.clone();
        if ignores_case {
            let spelled = WorkspacePath::parse(&objects.spelling(&head, &path)?)?;
            // If the work deletes the other spelling, it renames the file.
            if !deleted.contains(&spelled) {
                in_git = spelled;
            }
        }
        let is_opaque = in_git != path
            || selected.file.effect == Effect::Updated && objects.is_filtered(&path)?;
        if !is_opaque || !objects.entry(&head, &in_git)?.is_some_and(|entry| entry.is_blob()) {
            files.push(respelled(selected, &in_git));
            continue;
        }
        // The coordinator cannot compare the file with what git stores, but it can with its checkout.
        let base = checkout
            .git
            .pipe(&["cat-file", "--filters", &format!("{head}:{}", in_git.as_str())], &[])?;
        let (paths, base) = (vec![path], Some(KeptBytes::new(&base)));
        let again = sandbox::ask(link, &SelectWork { paths, base, ..request.clone() })?;
        if again.head != all.head {
            return Err(head_keeps_moving());
        }
        files.extend(
            again.files.into_iter().map(|it| respelled(Selected { crlf: false, ..it }, &in_git)),
        );
    }
    all.files = files;
    leave_out_skipped(checkout, &mut all)?;
    Ok(all)
}

fn respelled(mut selected: Selected, path: &WorkspacePath) -> Selected {
    selected.file.path = path.clone();
    selected
}

/// `git add` takes no file that is outside a sparse checkout, or marked as the user's own.
fn leave_out_skipped(checkout: &Checkout, selection: &mut Selection) -> Result<(), Refusal> {
    let index = checkout.git.index_entries()?;
    let skipped: HashSet<_> = index.iter().filter(|it| it.is_skipped).map(|it| &*it.path).collect();
    let left_out = selection.files.extract_if(.., |it| skipped.contains(it.file.path.as_str()));
    let changed: Vec<_> =
        left_out.filter(|it| it.content.is_some()).map(|it| it.file.path).collect();
    if !changed.is_empty() {
        anstream::eprintln!(
            "{WARN}Left out,{WARN:#} since git is told to pass over them (`skip-worktree` or `assume-unchanged`): {}.",
            list(changed)
        );
    }
    Ok(())
}

/// Stores the selection, and returns its tree.
pub(super) fn store(checkout: &mut Checkout, selection: &Selection) -> anyhow::Result<String> {
    let Checkout { git, trees, .. } = checkout;
    let head = trees.root_of(selection.head.as_deref())?;
    let mut known = None;
    let mut has_modes = || match known {
        Some(has_modes) => Ok(has_modes),
        None => git.is_on("core.fileMode", true).inspect(|has_modes| known = Some(*has_modes)),
    };
    let (mut entries, mut unstored, mut contents) = (Vec::new(), Vec::new(), Vec::new());
    for Selected { file, content, mode, sets_mode, crlf, .. } in &selection.files {
        let (path, was) = (file.path.as_str(), trees.objects.entry(&head, &file.path)?);
        let was = was.filter(Entry::is_blob).map(|was| was.mode);
        let Some(content) = content else {
            entries.extend(was.map(|_| (path.to_owned(), None)));
            continue;
        };
        let is_executable = mode.is_some_and(|mode| mode & 0o100 != 0);
        let wanted = if is_executable { Entry::EXECUTABLE } else { Entry::FILE };
        let mode = match was {
            _ if *mode == Some(Entry::LINK) => Entry::LINK,
            // Without links, git checks one out as a file that holds its target.
            Some(Entry::LINK) if !git.is_on("core.symlinks", true)? => Entry::LINK,
            None | Some(Entry::LINK) if is_executable && has_modes()? => Entry::EXECUTABLE,
            None | Some(Entry::LINK) => Entry::FILE,
            Some(was) if was != wanted && *sets_mode && has_modes()? => wanted,
            Some(was) => was,
        };
        let bytes = content.bytes()?;
        let is_raw = *crlf || mode == Entry::LINK;
        let cleaned = if is_raw { Some(bytes) } else { trees.objects.clean(&file.path, bytes)? };
        if let Some(cleaned) = cleaned {
            unstored.push((path.to_owned(), mode));
            contents.push(cleaned);
        } else {
            let store =
                ["-c", "core.safecrlf=false", "hash-object", "-w", "--stdin", "--path", path];
            let object = git.ask_with(&store, &content.bytes()?)?;
            entries.push((path.to_owned(), Some(Entry { mode, object })));
        }
    }
    let stored = unstored.into_iter().zip(trees.store(&contents)?);
    entries.extend(stored.map(|((path, mode), object)| (path, Some(Entry { mode, object }))));
    Ok(trees.with_entries(&head, &entries)?)
}
