//! Gives a side copy the tree's installed dependencies, without an install.
//!
//! The files of packages are hard links, which cost next to no time or room. What package managers
//! and tools rewrite in place is copied, with the tree's path changed to the copy's. Links are made
//! anew, so that those to the project's own packages lead into the copy.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    path::{Component, Path, PathBuf},
};

use onepen_git::missing_is_fine;
use onepen_protocol::printable;
use serde::{Deserialize, Serialize};

use super::{environment::Relocation, local_files::is_virtual_environment, walk::stamp_of};
use crate::output::WARN;

/// A folder with no more files than this is simply copied.
const FEW_FILES: usize = 200;
/// No larger file is searched for the tree's path.
const SCRIPT_BYTES: u64 = 1 << 20;
/// At the top of a folder. They were made from everybody's work.
const CACHES: [&str; 6] = [".cache", ".tmp", ".vite", ".vite-temp", ".vitest", "__pycache__"];
/// The hidden folders of `node_modules` that hold packages.
const STORES: [&str; 4] = [".bun", ".deno", ".pnpm", ".store"];

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Provided {
    /// Of the original.
    stamp: u64,
    /// Of the copy, if it is one file. A command may have changed it there.
    copy_stamp: Option<u64>,
    shares_files: bool,
}

/// Removes a path from the copy, and makes it anew if the tree has it.
pub(super) struct Step {
    pub path: String,
    stamp: Option<u64>,
    may_share: bool,
}

pub(super) fn plan(
    at: &Relocation,
    wanted: BTreeSet<String>,
    provided: &BTreeMap<String, Provided>,
    installs: bool,
) -> io::Result<Vec<Step>> {
    let gone = provided.keys().filter(|path| !wanted.contains(*path));
    let mut steps: Vec<_> =
        gone.map(|path| Step { path: path.clone(), stamp: None, may_share: false }).collect();
    for path in wanted {
        let Some(stamp) = missing_is_fine(stamp(&at.shared.join(&path)))? else { continue };
        let is_there = at.copy.join(&path).symlink_metadata().is_ok();
        let is_due = match provided.get(&path) {
            Some(known) => {
                !is_there
                    || known.stamp != stamp
                    || known.copy_stamp != file_stamp(&at.copy.join(&path))
                    || (installs && known.shares_files)
            }
            // It is committed, or was installed in the copy.
            None => !is_there,
        };
        // The package that it belongs to may be another's work, or a link in the commit.
        let parent = at.copy.join(&path).parent().map(Path::to_owned).unwrap_or_default();
        let has_place = dunce::canonicalize(&parent).is_ok_and(|found| found == parent)
            || (parent.symlink_metadata().is_err() && !path.ends_with("node_modules"));
        if is_due && has_place {
            steps.push(Step { path, stamp: Some(stamp), may_share: !installs });
        }
    }
    Ok(steps)
}

fn file_stamp(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok().filter(fs::Metadata::is_file).map(|found| stamp_of("", &found))
}

/// It changes when a file does, or when packages are installed in a folder.
fn stamp(original: &Path) -> io::Result<u64> {
    let found = fs::symlink_metadata(original)?;
    if !found.is_dir() {
        return Ok(stamp_of("", &found));
    }
    let mut sum = 1_u64;
    for folder in [original.to_owned()].into_iter().chain(site_packages(original)) {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !CACHES.contains(&&*name) {
                sum = sum.wrapping_add(stamp_of(&name, &entry.metadata()?));
            }
        }
    }
    Ok(sum)
}

fn site_packages(folder: &Path) -> Vec<PathBuf> {
    if !is_virtual_environment(folder) {
        return Vec::new();
    }
    let versions =
        fs::read_dir(folder.join("lib")).into_iter().flatten().flatten().map(|it| it.path());
    let places = versions.chain([folder.join("Lib")]).map(|it| it.join("site-packages"));
    places.filter(|it| it.is_dir()).collect()
}

impl Step {
    pub(super) fn take(&self, at: &Relocation) -> io::Result<Option<Provided>> {
        let (original, copy) = (at.shared.join(&self.path), at.copy.join(&self.path));
        remove(&copy)?;
        let Some(stamp) = self.stamp else { return Ok(None) };
        fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
        let mut files = Vec::new();
        mirror_folders(at, &original, &copy, &mut Vec::new(), &mut files)?;
        // On macOS a copy is a clone, which costs as little as a link and shares nothing.
        let mut may_share = self.may_share && files.len() > FEW_FILES && !cfg!(target_os = "macos");
        let (is_python, mut shares_files) = (is_virtual_environment(&original), false);
        for names in &files {
            let [from, to] = [&original, &copy]
                .map(|top| names.iter().fold(top.clone(), |at, name| at.join(name)));
            let is_rewritten =
                if is_python { is_pythons_own(names) } else { is_managers_own(names) };
            if may_share && !is_rewritten {
                match fs::hard_link(&from, &to) {
                    Ok(()) => {
                        shares_files = true;
                        continue;
                    }
                    Err(error) => may_share = error.kind() != io::ErrorKind::CrossesDevices,
                }
            }
            // An install that runs in the tree meanwhile also changes the stamp.
            missing_is_fine(copy_file(at, &from, &to, is_rewritten && !names.is_empty()))?;
        }
        if shares_files {
            warn(&format!(
                "the copy shares the files in {} with the tree, as hard links. An install gets files of its own, but a program that rewrites one in place changes both.",
                self.path
            ));
        }
        Ok(Some(Provided { stamp, copy_stamp: file_stamp(&copy), shares_files }))
    }
}

/// Makes the folders and links, and lists the files by their names from the top.
fn mirror_folders(
    at: &Relocation,
    from: &Path,
    to: &Path,
    names: &mut Vec<String>,
    files: &mut Vec<Vec<String>>,
) -> io::Result<()> {
    let kind = fs::symlink_metadata(from)?.file_type();
    if kind.is_symlink() {
        return link(&link_target(at, from)?, from, to);
    }
    if !kind.is_dir() {
        files.extend(kind.is_file().then(|| names.clone()));
        return Ok(());
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if names.is_empty() && CACHES.contains(&&*name) {
            continue;
        }
        names.push(name);
        if entry.file_type()?.is_file() {
            files.push(names.clone());
        } else {
            missing_is_fine(mirror_folders(
                at,
                &entry.path(),
                &to.join(entry.file_name()),
                names,
                files,
            ))?;
        }
        names.pop();
    }
    Ok(())
}

/// Where a link's counterpart leads: into the copy if it leads into the tree, and else where it does.
fn link_target(at: &Relocation, link: &Path) -> io::Result<PathBuf> {
    let target = fs::read_link(link)?;
    let mut full = link.parent().unwrap_or(link).to_owned();
    for name in dunce::simplified(&target).components() {
        match name {
            Component::ParentDir => drop(full.pop()),
            name => full.push(name),
        }
    }
    Ok(match full.strip_prefix(&at.shared) {
        Ok(_) if target.is_relative() && cfg!(unix) => target,
        Ok(inside) => at.copy.join(inside),
        Err(_) => full,
    })
}

#[cfg(unix)]
fn link(target: &Path, _original: &Path, name: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, name)
}

/// A junction, like the ones that npm and pnpm make, needs no privilege.
#[cfg(windows)]
fn link(target: &Path, original: &Path, name: &Path) -> io::Result<()> {
    if original.is_dir() {
        junction::create(target, name)
    } else {
        std::os::windows::fs::symlink_file(target, name)
    }
}

/// In `node_modules` and its like: all that is no part of a package.
fn is_managers_own(names: &[String]) -> bool {
    match names {
        [] | [_] => true,
        [.., folder, _] if folder == ".bin" => true,
        [top, _] if STORES.contains(&&**top) => true,
        [top, ..] => top.starts_with('.') && !STORES.contains(&&**top),
    }
}

/// In a virtual environment: its settings and scripts, and the pointers of editable installs.
fn is_pythons_own(names: &[String]) -> bool {
    match names {
        [] | [_] => true,
        [top, _] if top == "bin" || top == "Scripts" => true,
        [.., folder, name] => {
            folder == "site-packages" && !name.ends_with(".so") || name == "direct_url.json"
        }
    }
}

fn copy_file(at: &Relocation, from: &Path, to: &Path, may_name_tree: bool) -> io::Result<()> {
    let found = fs::metadata(from)?;
    if may_name_tree && found.len() <= SCRIPT_BYTES {
        let bytes = fs::read(from)?;
        let text = String::from_utf8_lossy(&bytes);
        match at.text(&text) {
            Some(text) if str::from_utf8(&bytes).is_ok() => {
                fs::write(to, text)?;
                return fs::set_permissions(to, found.permissions());
            }
            Some(_) if from.extension().is_some_and(|it| it == "exe") => {
                return relocate_launcher(&bytes, to);
            }
            _ => {}
        }
    }
    fs::copy(from, to)?;
    // Python trusts a compiled file by its source's time.
    if !found.permissions().readonly() {
        fs::File::options().write(true).open(to)?.set_modified(found.modified()?)?;
    }
    Ok(())
}

/// A Python script on Windows is a program that holds its interpreter's path, and then the script
/// as a zip file. Python runs such a file itself, so a batch file beside it takes its place.
fn relocate_launcher(bytes: &[u8], to: &Path) -> io::Result<()> {
    let archive = to.with_extension("launcher");
    fs::write(&archive, bytes)?;
    fs::write(to.with_extension("cmd"), "@\"%~dp0python.exe\" \"%~dpn0.launcher\" %*\r\n")
}

/// Removes a file, a link or a folder, if there is one.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match missing_is_fine(fs::symlink_metadata(path))? {
        None => Ok(()),
        Some(found) if found.is_dir() || (found.is_symlink() && cfg!(windows)) => {
            fs::remove_dir_all(path).or_else(|error| fs::remove_file(path).map_err(|_| error))
        }
        Some(_) => fs::remove_file(path),
    }
}

/// Says something before the command runs.
pub(super) fn warn(line: &str) {
    if let Err(error) = writeln!(anstream::stderr(), "{WARN}onepen:{WARN:#} {}", printable(line)) {
        tracing::debug!(%error, "nobody reads stderr");
    }
}
