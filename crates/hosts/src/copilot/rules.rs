//! Holds onepen's tools to what Copilot CLI allows its own writers.
//!
//! It asks about an MCP tool unless all tools are allowed, so only the rest is decided here.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use globset::GlobBuilder;
use onepen_client::{Access, Tool};
use onepen_protocol::Code;
use onepen_workspace::Workspace;

use super::config::{self, Flags, SHELLS, WRITERS, strings};
use super::events::{has_just_viewed, is_planning};
use crate::hook::call::{Target, not_permitted};
use crate::hook::event::{Decision, Event};
use crate::system::shown;

/// What the model sees in the place of a secret. A hook sees the secret.
const MASK: &str = "******";

pub fn decide(event: &Event, tool: &Tool, targets: &[Target]) -> Result<Decision> {
    let flags = Flags::of_running();
    // A hook's approval would override the user's own rule on onepen's tools.
    let has_own_rule = flags.values("--deny-tool").any(|rule| parts(rule).0 == "onepen");
    let allow = if has_own_rule { Decision::Leave } else { Decision::Allow };
    if matches!(tool.access, Access::Reads | Access::Coordinates) {
        return Ok(allow);
    }
    if is_planning(event)? {
        return Ok(not_permitted("Plan mode allows no change."));
    }
    let commits = tool.access == Access::Commits;
    if flags.leave_out(if commits { &SHELLS } else { &WRITERS }) {
        return Ok(not_permitted("Copilot CLI's own tool for this is left out of this run."));
    }
    if commits {
        return Ok(if flags.values("--deny-tool").any(covers_git_commit) {
            not_permitted("Copilot CLI may not run `git commit`.")
        } else if flags.values("--allow-tool").any(covers_git_commit) {
            allow
        } else {
            Decision::Leave
        });
    }
    let fenced = fenced_by_sandbox(&event.cwd, &flags)?;
    for path in targets.iter().flat_map(Target::paths) {
        let is_fenced = fenced.iter().any(|folder| path.starts_with(folder));
        if is_fenced || flags.values("--deny-tool").any(|rule| is_write_of(rule, path)) {
            return Ok(not_permitted(format!("Copilot CLI may not write {}.", shown(path))));
        }
    }
    if let ([target], "write" | "delete") = (targets, tool.name) {
        let unread =
            |what: &str, hint| Decision::Deny(Code::ReadRequired.refuse(what, hint).to_string());
        if has_just_viewed(event, &target.resolved)? {
            let what = "This call was made before you saw what the view beside it shows.";
            return Ok(unread(what, "Make it again, if that leaves it right."));
        }
        if masks_a_secret(event.argument("content").unwrap_or_default(), &target.resolved) {
            let what =
                "The content has stars where the file holds a secret that you were not shown.";
            return Ok(unread(what, "Edit the other lines."));
        }
    }
    let paths = || targets.iter().flat_map(Target::paths);
    if let Some(path) = paths().find(|path| !is_in_reach(path, &event.cwd, &flags)) {
        return Ok(Decision::Ask(format!("{} is outside the allowed folders.", shown(path))));
    }
    let is_allowed = |path| flags.values("--allow-tool").any(|rule| is_write_of(rule, path));
    Ok(if paths().all(is_allowed) { allow } else { Decision::Leave })
}

/// The kind of a rule `kind(argument)`, and its argument if it has one.
fn parts(rule: &str) -> (&str, Option<&str>) {
    let split = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
    split.map_or((rule, None), |(kind, argument)| (kind, Some(argument)))
}

fn covers_git_commit(rule: &str) -> bool {
    let (kind, command) = parts(rule);
    let command = command.map(|command| command.trim_end_matches(":*"));
    kind == "shell" && matches!(command, None | Some("git" | "git commit"))
}

/// A rule's path or pattern is the whole of the file's, or its last parts.
fn is_write_of(rule: &str, path: &Path) -> bool {
    let given = match parts(rule) {
        ("write", Some(given)) => given.strip_prefix("./").unwrap_or(given),
        (kind, _) => return kind == "write",
    };
    let start = if Path::new(given).is_absolute() { "" } else { "**/" };
    let given = given.replace(MAIN_SEPARATOR, "/");
    [globset::escape(&given), given].iter().any(|pattern| {
        let glob = GlobBuilder::new(&format!("{start}{pattern}"))
            .literal_separator(true)
            .case_insensitive(!cfg!(target_os = "linux"))
            .build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(dunce::simplified(path)))
    })
}

fn is_in_reach(path: &Path, folder: &Path, flags: &Flags) -> bool {
    let given = flags.values("--add-dir").map(|added| folder.join(added));
    let temporary = (!flags.has_any(&["--disallow-temp-dir"])).then(env::temp_dir);
    let allowed = given.chain([folder.to_owned()]).chain(temporary);
    flags.has_any(&["--allow-all", "--allow-all-paths", "--yolo"])
        || allowed.flat_map(dunce::canonicalize).any(|it| dunce::simplified(path).starts_with(it))
}

/// The paths that its sandbox keeps its own writers from.
fn fenced_by_sandbox(folder: &Path, flags: &Flags) -> Result<Vec<PathBuf>> {
    let settings = config::settings(Workspace::discover(folder)?.root())?;
    if !config::has_sandbox(&settings, flags) {
        return Ok(Vec::new());
    }
    let policies = settings.iter().map(|it| &it["sandbox"]["userPolicy"]["filesystem"]);
    let listed =
        policies.flat_map(|it| strings(&it["readonlyPaths"]).chain(strings(&it["deniedPaths"])));
    let placed = listed.map(|path| match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    });
    // The working folder's own grant is the narrower one.
    Ok(placed.filter(|path| path.starts_with(folder)).collect())
}

/// Whether `content` has a line of the file as the model saw it, with a mask in the place of a part.
fn masks_a_secret(content: &str, file: &Path) -> bool {
    if !content.contains(MASK) {
        return false;
    }
    let present = fs::read_to_string(file).unwrap_or_default();
    let mut masked = content.lines().filter_map(|line| {
        let (before, after) = (line.split_once(MASK)?.0, line.rsplit_once(MASK)?.1);
        // A row of stars is no mask.
        (!line.contains("*******")).then_some((line, before, after))
    });
    masked.any(|(line, before, after)| {
        !present.lines().any(|it| it == line)
            && present.lines().any(|it| it.starts_with(before) && it.ends_with(after))
    })
}
