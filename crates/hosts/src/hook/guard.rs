//! Decides each tool call: through onepen, checked like a command, harmless, or denied.

use std::path::{Path, PathBuf};

use anyhow::Result;
use onepen_client::Tool;
use onepen_protocol::{Code, printable};
use onepen_workspace::{LastLink, Located, Shell, Workspace};
use serde_json::json;

use super::call::{Kind, STAMP, Target};
use super::event::{Answer, Decision};
use super::invocation::Hook;

impl Hook<'_> {
    pub(super) fn guard(&self) -> Result<Answer> {
        let name = &self.event.tool_name;
        // Another server's name and tool can add up to the name of one of onepen's tools.
        let servers = [
            &self.event.field("mcp_server")["name"],
            &self.event.field("mcp_context")["server_name"],
        ];
        if let Some(tool) = name.strip_prefix(self.host.prefix()).and_then(Tool::named)
            && servers.iter().all(|&server| server.is_null() || server == "onepen")
        {
            return self.pass_on(tool);
        }
        let shown = printable(name);
        let deny = |what: String, hint: String| {
            Ok(Answer::decide(Decision::Deny(
                Code::UnmediatedWriteDenied.refuse(what, hint).to_string(),
            )))
        };
        let prefix = self.host.prefix();
        let instead = format!(
            "Read the file with {prefix}read, then use {prefix}edit, {prefix}apply_patch or {prefix}write."
        );
        match self.host.kind(self.event) {
            Kind::Harmless => Ok(Answer::default()),
            Kind::Writer(files) if self.are_all_elsewhere(&files)? => Ok(Answer::default()),
            Kind::Writer(_) => deny(
                format!("{shown} would write past onepen, in a checkout that agents share."),
                instead,
            ),
            Kind::Command if self.workspace.settings()?.shell == Shell::Deny => {
                deny(format!("{shown} is off here: .onepen.toml has shell = \"deny\"."), instead)
            }
            Kind::Command
                if self.host.checkpoints_later(self.event, &self.who, &self.workspace)? =>
            {
                Ok(Answer::default())
            }
            Kind::Command => self.checkpoint(),
            Kind::Foreign => {
                let settings = self.workspace.settings()?;
                if settings.allows_server_tool(name) {
                    return self.checkpoint();
                }
                let line = json!([settings.allow_tools(), std::slice::from_ref(name)].concat());
                deny(
                    format!("{shown} could write past onepen, and .onepen.toml does not allow it."),
                    format!("The user can allow it in .onepen.toml: allow_tools = {line}"),
                )
            }
        }
    }

    /// Lets one of onepen's tools do what the host's own may, and tells the server who calls.
    fn pass_on(&self, tool: &Tool) -> Result<Answer> {
        let mut input = self.event.tool_input.as_object().cloned().unwrap_or_default();
        input.remove(STAMP);
        let project = self.host.project(self.event);
        let mut targets = Vec::new();
        for file in tool.files(&input.clone().into())? {
            if Path::new(&file).is_relative() && !is_same_folder(&self.event.cwd, &project) {
                let what =
                    format!("\"{}\" is ambiguous after a change of folder.", printable(&file));
                Err(Code::InvalidArgument.refuse(what, "Give an absolute path."))?;
            }
            let resolved = |last| self.resolve(&project, &file, last).map(|(path, _)| path);
            targets.push(Target {
                spelled: resolved(LastLink::Keep)?,
                resolved: resolved(LastLink::Follow)?,
            });
        }
        let mut answer = Answer::decide(self.host.permit(self.event, tool, &targets)?);
        if self.host.needs_stamp() && !matches!(answer.decision, Decision::Deny(_)) {
            input.insert(STAMP.to_owned(), json!(self.who));
            answer.input = Some(input.into());
        }
        Ok(answer)
    }

    fn are_all_elsewhere(&self, files: &[String]) -> Result<bool> {
        let state = dunce::canonicalize(onepen_workspace::state_home()?)?;
        for file in files {
            // A writer may follow a link, or replace it.
            for last in [LastLink::Follow, LastLink::Keep] {
                let (path, is_ours) = self.resolve(&self.event.cwd, file, last)?;
                if is_ours
                    || path.starts_with(&state)
                    || Workspace::around(&path).is_some_and(|other| !is_only_dotfiles(&other))
                {
                    return Ok(false);
                }
            }
        }
        Ok(!files.is_empty())
    }

    /// Where `file` leads, and whether that is in this workspace or one nested in it.
    fn resolve(&self, folder: &Path, file: &str, last: LastLink) -> Result<(PathBuf, bool)> {
        Ok(match self.workspace.locate(folder, file, last)? {
            Located::Inside { workspace, path } => (workspace.root().join(path.as_str()), true),
            Located::Root(workspace) => (workspace.root().to_owned(), true),
            Located::Outside(path) => (path, false),
        })
    }
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().ok() == other.canonicalize().ok()
}

/// A home folder that is kept in git holds the hosts' plan files, and no agents' shared work.
fn is_only_dotfiles(workspace: &Workspace) -> bool {
    std::env::home_dir().is_some_and(|home| is_same_folder(&home, workspace.root()))
        && workspace.state_dir().is_none()
}
