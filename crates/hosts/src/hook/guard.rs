//! Decides each tool call: through onepen, checked like a command, harmless, or denied.

use std::path::{Path, PathBuf};

use anyhow::Result;
use onepen_client::{Access, Tool};
use onepen_protocol::{Code, command::Sort, printable};
use onepen_workspace::{LastLink, Located, Shell};
use serde_json::json;

use super::call::{Kind, STAMP, Target};
use super::event::{Answer, Decision};
use super::invocation::Hook;
use super::place::Place;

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
        match self.host.kind(self.event) {
            Kind::Harmless => Ok(Answer::default()),
            Kind::Writer(_) if self.host.is_mediated(self.event)? => Ok(Answer::default()),
            Kind::Writer(files) if self.is_unshared(&files)? => Ok(Answer::default()),
            Kind::Writer(_) => deny(
                format!("{shown} would write past onepen, in a checkout that agents share."),
                self.host.instead(),
            ),
            Kind::Command if self.workspace.settings()?.shell == Shell::Deny => deny(
                format!("{shown} is off here: .onepen.toml has shell = \"deny\"."),
                "Use the file tools, or ask the user.".into(),
            ),
            Kind::Command
                if self.host.checkpoints_later(self.event, &self.who, &self.workspace)? =>
            {
                Ok(Answer::default())
            }
            Kind::Command => self.checkpoint(self.event.sort()),
            Kind::Foreign => {
                let settings = self.workspace.settings()?;
                if settings.allows_server_tool(name) {
                    return self.checkpoint(Sort::Tool);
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
            let resolved = |last| self.resolve(&project, &file, last);
            targets.push(Target {
                spelled: resolved(LastLink::Keep)?,
                resolved: resolved(LastLink::Follow)?,
            });
        }
        let mut answer = Answer::decide(self.host.permit(self.event, tool, &targets)?);
        if !matches!(answer.decision, Decision::Deny(_))
            && let Some(decision) = self.ask_user_hooks()?
        {
            answer.decision = decision;
        }
        if self.host.needs_stamp() && !matches!(answer.decision, Decision::Deny(_)) {
            let mut stamp = json!(self.who);
            if tool.access == Access::Commits {
                stamp["unconfined"] = json!(!self.host.has_sandbox(self.event)?);
            }
            input.insert(STAMP.to_owned(), stamp);
            answer.input = Some(input.into());
        }
        Ok(answer)
    }

    fn is_unshared(&self, files: &[String]) -> Result<bool> {
        Ok(matches!(Place::of_all(&self.workspace, &self.event.cwd, files)?, Place::Unshared))
    }

    /// Where `file` leads.
    fn resolve(&self, folder: &Path, file: &str, last: LastLink) -> Result<PathBuf> {
        Ok(match self.workspace.locate(folder, file, last)? {
            Located::Inside { workspace, path } => workspace.root().join(path.as_str()),
            Located::Root(workspace) => workspace.root().to_owned(),
            Located::Outside(path) => path,
        })
    }
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().ok() == other.canonicalize().ok()
}
