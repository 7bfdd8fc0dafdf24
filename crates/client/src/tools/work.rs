//! `diff` and `commit`: a session's own uncommitted work.

use std::process::Command;

use onepen_protocol::{
    Code, Refusal, WorkspacePath,
    change::Effect,
    command::SESSION_VARIABLE,
    history::{FileDiff, ShowDiff},
};
use onepen_workspace::{LastLink, Shell, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Arguments, Context, Route};
use crate::{
    Start,
    own_command::{Ran, run_own_command},
    words::{count, printable_lines},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    /// Only these files or folders
    #[serde(default)]
    paths: Vec<String>,
}

impl Arguments for Diff {
    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let mut route = Route::new(context);
        let paths = resolve(&mut route, &self.paths)?;
        let workspace = route.workspace()?;
        let _turn = context.take_turn(&workspace, &[])?;
        let sessions = vec![context.session.connect()?.id];
        let request = ShowDiff { sessions, paths, ..ShowDiff::default() };
        let diffs = workspace.ask(&request, &context.call.cancel)?;
        let mut parts = Vec::new();
        if diffs.files.is_empty() {
            parts.push("You have no uncommitted work there.".to_owned());
        }
        if !diffs.uncertain.is_empty() {
            parts.push(format!(
                "Left out, since another may have made them: {}. `onepen diff --uncertain` shows them.",
                count(diffs.uncertain.len(), "change")
            ));
        }
        parts.extend(diffs.files.iter().map(|file| unified(file, &|path| workspace.show(path))));
        Ok(Answer::text(parts.join("\n")))
    }
}

fn unified(file: &FileDiff, show: &dyn Fn(&WorkspacePath) -> String) -> String {
    let side = |path, absent_if| match file.effect == absent_if {
        true => "/dev/null".to_owned(),
        false => show(path),
    };
    let old = side(file.from.as_ref().unwrap_or(&file.path), Effect::Created);
    let mut lines = vec![format!("--- {old}\n+++ {}", side(&file.path, Effect::Deleted))];
    lines.extend(file.hidden.map(|hidden| format!("({})", hidden.reason())));
    lines.extend((!file.hunks.is_empty()).then(|| printable_lines(&file.hunks)));
    lines.join("\n")
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    message: String,
    /// A branch of your own, for a pull request. The checkout stays as it is
    branch: Option<String>,
    /// Only these files or folders
    #[serde(default)]
    paths: Vec<String>,
}

impl Arguments for Commit {
    fn run(self, context: &Context) -> Result<Answer, Refusal> {
        let mut route = Route::new(context);
        let paths = resolve(&mut route, &self.paths)?;
        let workspace = route.workspace()?;
        check_commits_are_allowed(workspace.link.workspace())?;
        let Start::With(binary) = context.session.start() else {
            let message = "This session may start no program.";
            return Err(Code::PermissionDenied.refuse(message, "Run `onepen commit` in a shell."));
        };
        let _turn = context.take_turn(&workspace, &[])?;
        let me = context.session.connect()?;
        let mut command = Command::new(binary);
        command.current_dir(workspace.link.workspace().root()).env(SESSION_VARIABLE, &me.name);
        command.args(["commit", &format!("--session={}", me.id)]);
        command.arg(format!("--message={}", self.message));
        command.args(
            self.branch.iter().filter(|it| !it.is_empty()).map(|it| format!("--branch={it}")),
        );
        command.args(context.call.sandboxed.then_some("--confined"));
        command.arg("--").args(paths.iter().map(WorkspacePath::as_str));

        let Ran { output, refusal } = run_own_command(&mut command)?;
        let output = printable_lines(&output);
        let Some(refusal) = refusal else { return Ok(Answer::text(output)) };
        let mut text = refusal.to_string();
        if refusal.hint.contains("`--") {
            text += " Those are flags of `onepen commit`, for your shell.";
        }
        let text = format!("{text}\n{output}").trim_end().to_owned();
        Ok(Answer { code: Some(refusal.code), ..Answer::text(text) })
    }
}

/// A commit's hooks run any program, as a shell does.
fn check_commits_are_allowed(workspace: &Workspace) -> Result<(), Refusal> {
    if workspace.settings()?.shell == Shell::Deny {
        let message = "`commit` is off here: .onepen.toml has shell = \"deny\".";
        return Err(Code::PermissionDenied.refuse(message, "Ask the user to commit."));
    }
    Ok(())
}

/// A model may say `.` for all of its work.
fn resolve(route: &mut Route, spelled: &[String]) -> Result<Vec<WorkspacePath>, Refusal> {
    if spelled.iter().any(|path| route.session.is_own_root(path)) {
        return Ok(Vec::new());
    }
    spelled.iter().map(|path| route.path(path, LastLink::Keep)).collect()
}
