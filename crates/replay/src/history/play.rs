//! One session takes the work tree from one version to the next, as an agent would.

use std::{env, fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use onepen_testkit::{Mcp, Ran, Scratch};
use serde_json::{Value, json};

use super::{
    chain::{Files, Way, changed, lines},
    oracle,
};

/// What one `read` is asked for, well within what a reply holds.
const WINDOW_BYTES: usize = 20_000;
/// What a reply adds to each line.
const NUMBER_BYTES: usize = 12;

/// Make these files of the working folder as they are in another folder
#[derive(clap::Args)]
pub struct CopyArgs {
    from: PathBuf,
    paths: Vec<PathBuf>,
}

/// The shell command of a session. It is this program, so that it needs no `sh`.
pub fn copy(args: &CopyArgs) -> Result<ExitCode> {
    for path in &args.paths {
        if args.from.join(path).exists() {
            fs::create_dir_all(path.parent().context("a path names no file")?)?;
            fs::write(path, fs::read(args.from.join(path))?)?;
        } else {
            fs::remove_file(path)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs a command as `session`, which makes `new` of `old`.
pub fn by_shell(tree: &Scratch, session: &str, old: &Files, new: &Files) -> Result<Ran> {
    let source = tempfile::tempdir()?;
    oracle::write_all(source.path(), new)?;
    let mut command = tree.command(&["exec", "--session", session, "--"]);
    command.arg(env::current_exe()?).arg("copy").arg(source.path()).args(changed(old, new));
    Ok(Ran::of(&mut command))
}

/// Whether tools can write exactly these bytes. They keep a file's line endings and its BOM.
pub fn suits_tools(old: &Files, new: &Files) -> bool {
    let mut texts = changed(old, new).into_iter().flat_map(|path| [old.get(path), new.get(path)]);
    texts.all(|text| text.is_none_or(|text| !text.contains(['\r', '\u{feff}'])))
}

pub fn by_tools(agent: &mut Mcp, way: Way, old: &Files, new: &Files) -> Result<()> {
    let (mut patch_from, mut patch_to) = (Files::new(), Files::new());
    for path in changed(old, new) {
        let (old, new) = (old.get(path), new.get(path));
        old.into_iter().try_for_each(|text| read(agent, path, text))?;
        // An empty file has no text to match, and no hunk makes or deletes one.
        let has_lines = [old, new].into_iter().flatten().all(|text| !text.is_empty());
        match (way, old, new) {
            (Way::Patch, ..) if has_lines => {
                patch_from.extend(old.map(|text| (path.clone(), text.clone())));
                patch_to.extend(new.map(|text| (path.clone(), text.clone())));
            }
            (Way::Edit, Some(old), Some(new)) if has_lines => edit(agent, path, old, new)?,
            (_, _, Some(new)) => call(agent, "write", json!({"file_path": path, "content": new}))?,
            (_, _, None) => call(agent, "delete", json!({"file_path": path}))?,
        }
    }
    if patch_from == patch_to {
        return Ok(());
    }
    call(agent, "apply_patch", json!({"patch": oracle::diff(&patch_from, &patch_to, 3)?}))
}

fn call(agent: &mut Mcp, tool: &str, arguments: Value) -> Result<()> {
    let reply = agent.call(tool, arguments);
    ensure!(!reply.is_error, "{tool}: {}", reply.text);
    Ok(())
}

pub fn read(agent: &mut Mcp, path: &str, text: &str) -> Result<()> {
    let (lines, mut done) = (lines(text), 0);
    loop {
        let mut bytes = 0;
        let fitting = lines[done..].iter().take_while(|line| {
            bytes += line.len() + NUMBER_BYTES;
            bytes <= WINDOW_BYTES
        });
        let limit = fitting.count().max(1);
        call(agent, "read", json!({"file_path": path, "offset": done + 1, "limit": limit}))?;
        done += limit;
        if done >= lines.len() {
            return Ok(());
        }
    }
}

fn edit(agent: &mut Mcp, path: &str, old: &str, new: &str) -> Result<()> {
    for mut edit in edits(old, new, 0)? {
        edit["file_path"] = path.into();
        call(agent, "edit", edit)?;
    }
    Ok(())
}

/// One edit for each of git's hunks, with `context` lines around it, or as many as make it match once.
pub fn edits(old: &str, new: &str, context: usize) -> Result<Vec<Value>> {
    let file = |text: &str| Files::from([("file".to_owned(), text.to_owned())]);
    let mut edits = Vec::new();
    let (mut now, wanted) = (lines(old), lines(new));
    for header in oracle::diff(&file(old), &file(new), context)?.lines() {
        let ["@@", removed, added, ..] = header.split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        // All above this hunk is as in the new version already.
        let ((_, removed), (at, added)) = (range(removed)?, range(added)?);
        let (text, inserted) = (now.concat(), &wanted[at..at + added]);
        let (mut start, mut end) = (at, at + removed);
        while !matches_once(&text, &now[start..end].concat()) && end - start < now.len() {
            (start, end) = (start.saturating_sub(1), now.len().min(end + 1));
        }
        let old = now[start..end].concat();
        let new = [&now[start..at], inserted, &now[at + removed..end]].concat().concat();
        edits.push(json!({"old_string": old, "new_string": new}));
        now.splice(at..at + removed, inserted.iter().copied());
    }
    Ok(edits)
}

fn matches_once(text: &str, part: &str) -> bool {
    !part.trim().is_empty() && text.find(part) == text.rfind(part)
}

/// The index of the first line, and the count, of a hunk header's `-3,2` or `+3`.
fn range(side: &str) -> Result<(usize, usize)> {
    let (first, count) = side[1..].split_once(',').unwrap_or((&side[1..], "1"));
    let (first, count): (usize, usize) = (first.parse()?, count.parse()?);
    Ok((if count == 0 { first } else { first - 1 }, count))
}
