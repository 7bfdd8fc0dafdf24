//! Work in submodules and other work trees inside this one. Each has its own coordinator.

use onepen_client::Link;
use onepen_protocol::{
    Refusal, WorkspacePath,
    history::{FileDiff, FindSessions, LeftOut, Omission, SelectWork},
};

use super::sandbox;

pub(super) struct Nested {
    pub link: Link,
    pub place: WorkspacePath,
    /// Those of the wanted sessions that it knows.
    pub sessions: Vec<String>,
}

/// The work trees within `paths` in which any of `sessions` has been, or with none named, all.
pub(super) fn find(
    outer: &Link,
    sessions: &[String],
    paths: &[WorkspacePath],
) -> anyhow::Result<Vec<Nested>> {
    let mut trees = outer.workspace().served_below();
    trees.retain(|(place, _)| paths.is_empty() || paths.iter().any(|path| path.contains(place)));
    if trees.is_empty() {
        return Ok(Vec::new());
    }
    // A subagent may have been where its parent has not.
    let mut wanted = FindSessions { sessions: sessions.to_vec() };
    wanted.sessions.extend(sandbox::ask(outer, &wanted)?.ids);
    let mut found = Vec::new();
    for (place, tree) in trees {
        let link = outer.for_workspace(tree);
        let known = sandbox::ask(&link, &wanted)?.ids;
        if sessions.is_empty() || !known.is_empty() {
            found.push(Nested { link, place, sessions: known });
        }
    }
    Ok(found)
}

/// The work trees that hold some of the work which `request` selects in the one around them.
pub(super) fn left_out(outer: &Link, request: &SelectWork) -> anyhow::Result<Vec<LeftOut>> {
    let mut left_out = Vec::new();
    for Nested { link, place, sessions } in find(outer, &request.sessions, &request.paths)? {
        let there = sandbox::ask(&link, &SelectWork { sessions, ..SelectWork::default() })?;
        if !there.files.is_empty() || !there.left_out.is_empty() {
            left_out.push(LeftOut { why: Omission::Nested, path: place });
        }
    }
    Ok(left_out)
}

impl Nested {
    /// Spells the files' paths from the root of the work tree around this one.
    pub(super) fn place_all(&self, files: &mut [FileDiff]) -> Result<(), Refusal> {
        let mut paths =
            files.iter_mut().flat_map(|file| file.from.iter_mut().chain([&mut file.path]));
        paths.try_for_each(|path| path.put_below(&self.place))
    }
}
