//! `onepen exec --mine`: a command's side copy, which holds the last commit and some sessions' work.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use onepen_client::{Link, list};
use onepen_protocol::{Version, WorkspacePath, history::SelectWork, printable};
use onepen_workspace::{LastLink, Located};

use super::{
    git::Checkout,
    selection,
    side_copy::{Contents, Head, SideCopy},
};
use crate::output::WARN;

const PACKAGE_MANAGERS: [&str; 14] = [
    "bun", "bundle", "composer", "mix", "npm", "pdm", "pip", "pip3", "pipenv", "pnpm", "pod",
    "poetry", "uv", "yarn",
];
const INSTALLING: [&str; 16] = [
    "add",
    "ci",
    "dedupe",
    "deps.get",
    "i",
    "install",
    "link",
    "prune",
    "rebuild",
    "remove",
    "require",
    "rm",
    "sync",
    "uninstall",
    "update",
    "upgrade",
];

/// A side copy that is up to date, and this process's alone.
pub struct Mine {
    copy: SideCopy,
    /// The working folder's counterpart.
    folder: PathBuf,
}

impl Mine {
    /// Brings the sessions' copy up to date for a command, and makes it this process's working
    /// folder. Words of the command that lead into the shared tree then lead into the copy.
    pub fn enter(
        link: &Link,
        request: SelectWork,
        partial: bool,
        words: &mut [OsString],
    ) -> anyhow::Result<Self> {
        let workspace = link.workspace();
        let mut checkout = Checkout::of(workspace)?;
        let name = format!("{:?}", Version::of(request.sessions.join("\0").as_bytes()));
        let mut copy = SideCopy::open(workspace, &name, "this session's other `--mine` command")?;

        let selection = selection::fetch_pages(link, &request)?;
        selection::check_whole(&selection, partial, "Nothing was run")?;
        let files = selection.files.iter().map(|selected| &selected.file);
        let dependent: Vec<_> = files.filter(|file| !file.needs.is_empty()).collect();
        if !dependent.is_empty() {
            let paths = list(dependent.iter().map(|file| &file.path));
            anstream::eprintln!(
                "{WARN}onepen:{WARN:#} your work builds on others' uncommitted lines, so the copy has those too, in {paths}."
            );
        }
        if selection.files.is_empty() {
            let names = list(request.sessions.iter().map(|name| printable(name)));
            anstream::eprintln!(
                "{WARN}onepen:{WARN:#} there is no uncommitted work of {names}, so the copy has only the last commit."
            );
        }
        let label = Version::of(&serde_json::to_vec(&selection)?).to_string();
        if !copy.holds(&label) {
            if checkout.is_read_only() {
                copy.take_new_objects(&mut checkout)?;
            }
            let selection = selection::complete(&mut checkout, link, &request, selection)?;
            let tree = selection::store(&mut checkout, &selection)?;
            copy.fill(
                &checkout,
                &Contents { head: Head::At(selection.head.as_deref()), tree: &tree },
            )?;
            copy.set_label(label)?;
        }
        copy.provide(&checkout, may_write_dependencies(words))?;

        let inside = match workspace.locate(&std::env::current_dir()?, ".", LastLink::Follow) {
            Ok(Located::Inside { path, .. }) => Some(path),
            _ => None,
        };
        let folder = inside
            .iter()
            .flat_map(WorkspacePath::names)
            .fold(copy.root(), |at, name| at.join(name));
        fs::create_dir_all(&folder)
            .and_then(|()| std::env::set_current_dir(&folder))
            .context("The side copy cannot be entered")?;
        words.iter_mut().for_each(|word| *word = copy.relocate(word));
        Ok(Self { copy, folder })
    }

    /// Changes the variables that would lead a command back into the shared tree.
    pub fn lead_into(&mut self, command: &mut Command) -> anyhow::Result<()> {
        self.copy.lead_into(command);
        self.copy.lead_python_into(command.env("PWD", &self.folder))
    }

    /// Looks for a program as a command in the copy would.
    pub fn find(&self, program: &Path) -> Option<PathBuf> {
        let path = self.copy.relocate(&std::env::var_os("PATH")?);
        which::which_in(program, Some(path), &self.folder).ok()
    }
}

/// Whether a command installs packages, or names a file in one.
fn may_write_dependencies(command: &[OsString]) -> bool {
    let text = command
        .iter()
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
        .replace('\\', "/");
    let words = text.split(|it: char| it.is_whitespace() || "/;&|()'\"".contains(it));
    let words: Vec<_> =
        words.map(|word| word.trim_end_matches(".cmd").trim_end_matches(".exe")).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    has(&PACKAGE_MANAGERS) && has(&INSTALLING)
        || words == ["yarn"]
        || has(&["patch-package", "site-packages"])
        || words.windows(2).any(|two| two[0] == "node_modules" && two[1] != ".bin")
}
