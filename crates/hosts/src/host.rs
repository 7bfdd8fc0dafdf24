//! What each host declares about itself.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use onepen_client::{INSTRUCTIONS, Tool, ToolCall};
use onepen_protocol::{Refusal, session::Who};
use onepen_text::Budget;
use onepen_workspace::Workspace;
use serde_json::{Map, Value};

use crate::context::Context;
use crate::finding::Finding;
use crate::hook::call::{Kind, ShownLines, Target, not_permitted};
use crate::hook::event::{Answer, Decision, Event, Moment};
use crate::hook::intent::Intent;
use crate::hook::log::{HookLog, notes};
use crate::hook::user_hook::UserHook;
use crate::settings::Edit;

/// How long a host is told to let one of onepen's tools run. It outlasts the longest `wait`.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(3700);

pub trait Host: Sync {
    /// Its name on onepen's command line, which is also its program's.
    fn name(&self) -> &'static str;

    /// What its makers call it.
    fn title(&self) -> &'static str;

    /// The version that the tests run.
    fn tested(&self) -> &'static str;

    /// Where its program is, if it is installed.
    fn program(&self) -> Option<PathBuf> {
        which::which(self.name()).ok()
    }

    /// The files that could switch its guard off, relative to a workspace's root. No agent may
    /// change them.
    fn guard_files(&self) -> &'static [&'static str];

    /// Whether two versions of a guard file differ only by approvals that the host saves there.
    fn only_approves(&self, _path: &str, _versions: [Option<&[u8]>; 2]) -> bool {
        false
    }

    /// Gives `command` the user's `args`, and whatever protects this one run. It may generate
    /// files with [`bundle`](crate::files::bundle), and changes no others.
    fn protect(&self, cx: &Context, args: Vec<OsString>, command: &mut Command) -> Result<()>;

    /// What protects the host in this project from now on.
    fn edits(&self, cx: &Context) -> Result<Vec<Edit>>;

    /// What the host cannot enforce, a sentence each.
    fn gaps(&self) -> &'static [&'static str];

    /// What stands between the host's set-up and its protection, if only the user can remove it.
    fn left_to_do(&self, _cx: &Context) -> Option<&'static str> {
        None
    }

    /// For a host that is set up: whatever else could leave it unprotected, tried if possible.
    fn check(&self, _cx: &Context) -> Vec<Finding> {
        Vec::new()
    }

    /// How it answers `onepen hook`, if that is how it is guarded.
    fn hooks(&self) -> Option<&dyn Hooks> {
        None
    }
}

/// A host that is guarded by hooks.
pub trait Hooks: Host {
    /// The events to hook, by the host's names.
    fn moments(&self) -> &'static [(&'static str, Moment)];

    /// What the host puts before the names of onepen's tools.
    fn prefix(&self) -> &'static str;

    /// What a tool other than onepen's can do.
    fn kind(&self, event: &Event) -> Kind;

    /// What the host's own modes and rules say to one of onepen's tools touching `targets`.
    fn permit(&self, event: &Event, tool: &Tool, targets: &[Target]) -> Result<Decision>;

    /// Whether the shell of the agent that makes this call may run in a sandbox.
    fn has_sandbox(&self, _event: &Event) -> Result<bool> {
        Ok(true)
    }

    /// Whether the host asks about this call only because it is onepen's tool, and not its own.
    fn needs_no_approval(&self, _event: &Event) -> Result<bool> {
        Ok(false)
    }

    /// After a shell command: whether it has succeeded, if the host says so.
    fn has_passed(&self, _event: &Event) -> Option<bool> {
        None
    }

    /// Completes an event before anything else sees it, and says which moment it really is.
    fn interpret(&self, _event: &mut Event, moment: Moment) -> Result<Moment> {
        Ok(moment)
    }

    /// Whether an MCP client of this name is the host.
    fn is_client(&self, _name: &str) -> bool {
        true
    }

    /// Whether it also starts the MCP servers that a project lists for another host.
    fn loads_other_hosts_servers(&self) -> bool {
        false
    }

    /// Called in `onepen mcp`, when the host has connected to it in `folder`.
    fn server_started(&self, _folder: &Path) -> Result<()> {
        Ok(())
    }

    /// Whether `onepen mcp` offers it this tool.
    fn offers(&self, _tool: &Tool) -> bool {
        true
    }

    /// Whether onepen has code inside the host that makes its own file tools write through onepen.
    fn has_adapter(&self) -> bool {
        false
    }

    /// Decides a call of the adapter's tool, which must not be a model's.
    fn permit_adapter(&self, _event: &Event) -> Decision {
        not_permitted("This tool is not for a model.")
    }

    /// Whether the adapter is sure to make the write of this call of the host's own writer.
    fn is_mediated(&self, _event: &Event) -> Result<bool> {
        Ok(false)
    }

    /// The user's hooks for this event that the host would run for its own writers, and does not
    /// run for onepen's.
    fn user_hooks(&self, _event: &Event, _intents: &[Intent]) -> Vec<UserHook> {
        Vec::new()
    }

    /// Whether the host runs hooks of the user's after a write that its adapter has made.
    fn runs_hooks_after(&self, _tool: &str, _folder: &Path) -> bool {
        false
    }

    /// Before a model request: how many messages it has, where the host has no event for a rewind.
    fn conversation_length(&self, _event: &Event) -> Option<usize> {
        None
    }

    /// After a tool: what it showed, if it is the host's own reader and no adapter reports that.
    fn shown_lines(&self, _event: &Event) -> Option<ShownLines> {
        None
    }

    /// Where the host's settings would cut a reply of `tool` that onepen's own limits allow.
    fn reply_limit(&self, _tool: &str, _folder: &Path) -> Option<Budget> {
        None
    }

    /// What the MCP server tells the model.
    fn instructions(&self) -> &'static str {
        INSTRUCTIONS
    }

    /// What the hook adds to that when a conversation begins.
    fn briefing(&self) -> Option<String> {
        let prefix = self.prefix();
        Some(format!(
            "Other agents share this checkout through onepen. Read its files with {prefix}read, and \
             change them with {prefix}edit, {prefix}apply_patch or {prefix}write. The built-in file \
             writers are denied here, and a built-in read does not count as having read a file. Use \
             the shell as usual; what a command drops of another agent's work is put back."
        ))
    }

    /// What a model is to do when the host's own writer is denied.
    fn instead(&self) -> String {
        let prefix = self.prefix();
        format!(
            "Read the file with {prefix}read, then use {prefix}edit, {prefix}apply_patch or {prefix}write."
        )
    }

    /// The text with which a turn begins.
    fn prompt<'a>(&self, event: &'a Event) -> &'a str {
        event.field("prompt").as_str().unwrap_or_default()
    }

    fn can_wake(&self) -> bool {
        self.has_adapter()
    }

    /// Begins a turn of the idle session `id`. An adapter looks for the note.
    fn wake(&self, id: &str, prompt: &str) -> Result<()> {
        HookLog::of(id)?.leave(notes::WAKE, "", prompt)
    }

    /// The folder in which the host started `onepen mcp`.
    fn project(&self, event: &Event) -> PathBuf {
        event.cwd.clone()
    }

    /// The id of the conversation that started this MCP server, where the host names it.
    fn first_session(&self) -> Option<String> {
        None
    }

    /// Whether every end of a turn has an event. If not, only its calls renew an agent's claims.
    fn reports_state(&self) -> bool {
        true
    }

    /// The variable in which its commands have the id of their conversation.
    fn session_variable(&self) -> Option<&'static str> {
        None
    }

    /// Whether the host's variables show that this process is a command of one of its agents.
    fn runs_this_command(&self) -> bool {
        self.session_variable().and_then(HookLog::session_named_by).is_some()
    }

    /// Whether, started as `run`, it passes its commands through `onepen exec`, which traces them.
    fn wraps_commands(&self, _cx: &Context, _run: &Command) -> bool {
        false
    }

    /// Who makes an MCP call, for a host that needs no stamp. It may refuse the call.
    fn caller(
        &self,
        _call: &mut ToolCall,
        _meta: &Map<String, Value>,
        _folder: &Path,
    ) -> Result<Option<Who>, Refusal> {
        Ok(None)
    }

    /// The process that runs `script`, for a host whose commands pass `onepen hook HOST --wrap`.
    fn wrap(&self, _script: OsString) -> Result<Command> {
        bail!("{} has no shell prefix", self.title())
    }

    /// For an adapter that can choose the host's shell: a stand-in for the `configured` one, or
    /// else the usual one, that runs commands under `onepen exec`.
    fn shell_wrapper(&self, _cx: &Context, _configured: Option<&str>) -> Result<Option<PathBuf>> {
        Ok(None)
    }

    /// Whether MCP calls say nothing of their caller, so that the hook must add it.
    fn needs_stamp(&self) -> bool {
        true
    }

    /// Whether a command's checkpoint is taken later, once the host has approved the command.
    fn checkpoints_later(&self, _event: &Event, _who: &Who, _at: &Workspace) -> Result<bool> {
        Ok(false)
    }

    /// Before a model request: the summary that stands for compacted turns, if there is one.
    fn summary<'a>(&self, _event: &'a Event) -> Option<&'a str> {
        None
    }

    fn render(&self, event: &Event, answer: &Answer) -> Value {
        answer.to_json(event)
    }
}
