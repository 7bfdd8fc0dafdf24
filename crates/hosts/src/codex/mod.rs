//! Codex: hooks guard its tools and settle its commands, since its sandbox refuses sockets.

mod commit;
mod sandbox;
mod transcript;
mod trust;
mod user_hooks;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use onepen_client::{Access, TOOLS, Tool, ToolCall};
use onepen_protocol::{Refusal, session::Who};
use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::finding::Finding;
use crate::hook::call::{Kind, Target, not_permitted};
use crate::hook::deadline::TIMEOUT;
use crate::hook::event::{Decision, Event, Moment};
use crate::hook::intent::Intent;
use crate::hook::line::{shell_line, try_line};
use crate::hook::user_hook::UserHook;
use crate::host::{CALL_TIMEOUT, Hooks, Host};
use crate::settings::{self, Addition, Edit};
use crate::{files, npm_shim};
use trust::{HOOKS_FILE, user_config};

/// The file from which Codex says that hooks given with `-c` come.
const FLAGS_FILE: &str =
    if cfg!(windows) { r"C:\<session-flags>\config.toml" } else { "/<session-flags>/config.toml" };

/// Tools that change no file, or only through calls that are hooked too. Hooks get a namespace
/// and a name joined, so these are the starts of names.
const HARMLESS: &str = "clock close_agent collaboration list_ multi_agent read_mcp_resource \
    request_ resume_agent send_ spawn_agent tool_search update_plan view_image wait web";

/// The starts of flags that switch onepen's hooks off, replace them, or hand the work to a Codex
/// that onepen did not start.
const UNGUARDED_FLAGS: [&str; 4] =
    ["--disable hooks ", "-c features.hooks false ", "-c hooks", "--remote "];

/// Codex reckons four bytes a token, and this leaves room for its own wrapping.
const REPLY_TOKENS: usize = onepen_protocol::limits::REPLY_BYTES / 2;

pub struct Codex;

impl Host for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    fn tested(&self) -> &'static str {
        "0.177.3"
    }

    fn guard_files(&self) -> &'static [&'static str] {
        &[".codex/config.toml", HOOKS_FILE]
    }

    fn protect(&self, cx: &Context, args: Vec<OsString>, command: &mut Command) -> Result<()> {
        let plain = |word: &OsString| {
            let word = word.to_string_lossy().replace(' ', "").replacen("--config", "-c", 1);
            word.strip_prefix("-c").map_or_else(|| word.clone(), |value| format!("-c {value}"))
        };
        let line = args.iter().map(plain).collect::<Vec<_>>().join(" ").replace('=', " ");
        let line = format!(" {} ", line.split_whitespace().collect::<Vec<_>>().join(" "));
        if let Some(flag) = UNGUARDED_FLAGS.iter().find(|flag| line.contains(&format!(" {flag}"))) {
            bail!("with `{}`, Codex does not run onepen's hooks. Leave it out.", flag.trim_end());
        }
        let mut overrides = vec![("mcp_servers.onepen".to_owned(), server(cx))];
        overrides.push(("features.hooks".to_owned(), json!(true)));
        let file = trust::hooks_file(cx);
        let (present, mut state) = (files::json(&file), json!({}));
        for (name, group) in groups(cx) {
            state[trust::key(Path::new(FLAGS_FILE), name, (0, 0))] = trust::entry(name, &group);
            overrides.push((format!("hooks.{name}"), json!([group])));
            // Codex may or may not load a set-up's copy of the hook, so this run does without it.
            let copies = present["hooks"][name].as_array().into_iter().flatten().enumerate();
            for (index, _) in copies.filter(|(_, group)| is_ours(group)) {
                state[trust::key(&file, name, (index, 0))] = json!({"enabled": false});
            }
        }
        overrides.push(("hooks.state".to_owned(), state));
        let mut flags = Vec::new();
        for (key, value) in overrides {
            flags.extend(["-c".into(), format!("{key}={}", settings::inline_toml(&value)?).into()]);
        }
        command.args(with_flags(args, flags));
        Ok(())
    }

    fn edits(&self, cx: &Context) -> Result<Vec<Edit>> {
        ensure!(
            cx.workspace.main_checkout().is_none(),
            "in a linked worktree, Codex takes its hooks from the main checkout. Start it here with \
             `onepen run codex`."
        );
        let file = trust::hooks_file(cx);
        let present = files::json(&file);
        let (mut hooks, mut state) = (json!({}), json!({}));
        for (name, group) in groups(cx) {
            // Trust goes by position. An earlier set-up's hook is taken out, and this one appended.
            let list = present["hooks"][name].as_array().map_or(&[][..], Vec::as_slice);
            let others = list.iter().filter(|it| !is_ours(it)).count();
            let index = list.iter().position(|it| *it == group).unwrap_or(others);
            state[trust::key(&file, name, (index, 0))] = trust::entry(name, &group);
            hooks[name] = json!([group]);
        }
        let server = json!({"mcp_servers": {"onepen": server(cx)}});
        Ok(vec![
            Edit::new(".codex/config.toml", Addition::Toml(server)),
            Edit::new(HOOKS_FILE, Addition::Json(json!({"hooks": hooks}))),
            Edit::new(user_config()?, Addition::Toml(json!({"hooks": {"state": state}}))),
        ])
    }

    fn gaps(&self) -> &'static [&'static str] {
        &[
            "Its commands are traced only under `onepen run`, on Linux. Otherwise, who wrote a file while one ran or waited for approval may be uncertain.",
            "A command that the model leaves running is settled only when it is polled, or the turn ends.",
            "An edit that its sandbox forbids is refused, where Codex itself would offer to ask you.",
        ]
    }

    fn left_to_do(&self, cx: &Context) -> Option<&'static str> {
        trust::obstacle(cx)
    }

    fn check(&self, cx: &Context) -> Vec<Finding> {
        vec![try_line(cx, self, "apply_patch")]
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }
}

impl Hooks for Codex {
    fn moments(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("SessionStart", Moment::Begins),
            ("SubagentStart", Moment::Begins),
            ("UserPromptSubmit", Moment::TurnBegins),
            ("PreToolUse", Moment::BeforeTool),
            ("PermissionRequest", Moment::AwaitsApproval),
            ("PostToolUse", Moment::AfterTool),
            ("PostCompact", Moment::Compacts),
            ("Stop", Moment::TurnEnds),
            ("Interrupt", Moment::TurnEnds),
            // A subagent that has stopped can be given another task.
            ("SubagentStop", Moment::TurnEnds),
            ("SessionEnd", Moment::Ends),
        ]
    }

    fn prefix(&self) -> &'static str {
        "mcp__onepen__"
    }

    fn kind(&self, event: &Event) -> Kind {
        let command = event.argument("command").unwrap_or_default();
        match event.tool_name.as_str() {
            "apply_patch" => Kind::patch(command),
            // Codex takes this form of a command for a call of its own writer.
            "Bash" if let Some(patch) = patch_in(command) => Kind::patch(patch),
            name if name.starts_with("mcp__") => Kind::Foreign,
            name if HARMLESS.split(' ').any(|start| name.starts_with(start)) => Kind::Harmless,
            _ => Kind::Command,
        }
    }

    /// The sandbox's rules come with the MCP call, and are applied there.
    fn permit(&self, event: &Event, tool: &Tool, _: &[Target]) -> Result<Decision> {
        let plans = event.permission_mode == "plan"
            && matches!(tool.access, Access::Writes | Access::Commits);
        match tool.access {
            _ if plans => Ok(not_permitted("Codex is in plan mode.")),
            Access::Commits => commit::permit(event),
            _ => Ok(Decision::Leave),
        }
    }

    fn needs_no_approval(&self, event: &Event) -> Result<bool> {
        Ok(event.tool_name.strip_prefix(self.prefix()) == Some("commit")
            && commit::runs_unasked(event)?)
    }

    fn has_passed(&self, event: &Event) -> Option<bool> {
        let path = event.field("transcript_path").as_str()?;
        let status = transcript::exit_status(Path::new(path), event.tool_use_id.as_ref()?);
        let status = status.inspect_err(|error| tracing::debug!(%error, "no transcript")).ok()?;
        Some(status? == 0)
    }

    fn user_hooks(&self, event: &Event, intents: &[Intent]) -> Vec<UserHook> {
        user_hooks::passed_over(event, intents)
    }

    fn can_wake(&self) -> bool {
        true
    }

    fn wake(&self, id: &str, prompt: &str) -> Result<()> {
        let Some(program) = self.program() else { bail!("`codex` is not on PATH") };
        let mut queue = npm_shim::command(&program)?;
        let ended = queue.args(["queue", "--thread", id, "--message", prompt]).output()?;
        ensure!(ended.status.success(), "`codex queue` ended with {}", ended.status);
        Ok(())
    }

    fn session_variable(&self) -> Option<&'static str> {
        Some("CODEX_THREAD_ID")
    }

    fn caller(
        &self,
        call: &mut ToolCall,
        meta: &Map<String, Value>,
        folder: &Path,
    ) -> Result<Option<Who>, Refusal> {
        sandbox::check(call, meta, folder)?;
        call.sandboxed = !sandbox::is_off(meta);
        let id = |name| meta.get(name).and_then(Value::as_str).map(String::from);
        Ok(id("threadId").map(|thread| {
            let parent = id("sessionId").filter(|session| *session != thread);
            Who { id: Some(thread), parent, ..Who::default() }
        }))
    }

    fn needs_stamp(&self) -> bool {
        false
    }
}

fn is_ours(group: &Value) -> bool {
    group.to_string().contains(" hook codex")
}

fn patch_in(command: &str) -> Option<&str> {
    const END: &str = "*** End Patch";
    let start = command.find("*** Begin Patch")?;
    let end = start + command[start..].find(END)? + END.len();
    let is_call = |word: &str| word.starts_with("apply_patch") || word.starts_with("applypatch");
    command[..start].split_whitespace().any(is_call).then(|| &command[start..end])
}

/// Codex drops the `-c` flags before a subcommand if there are any after it, so onepen's go
/// beside the user's last one.
fn with_flags(mut args: Vec<OsString>, flags: Vec<OsString>) -> Vec<OsString> {
    let is_config = |word: &OsString| {
        word.to_str().is_some_and(|word| word.starts_with("-c") || word.starts_with("--config"))
    };
    let end = args.iter().position(|word| word == "--").unwrap_or(args.len());
    let at = args[..end].iter().rposition(is_config).unwrap_or(0);
    args.splice(at..at, flags);
    args
}

fn server(cx: &Context) -> Value {
    // An unknown model, or the user's settings, would cut replies that receipts cover.
    let tools = TOOLS.iter().filter(|tool| tool.is_file_tool());
    let tools =
        tools.map(|tool| (tool.name.to_owned(), json!({"output_token_limit": REPLY_TOKENS})));
    let tools = tools.chain([("commit".to_owned(), json!({"approval_mode": "prompt"}))]);
    json!({
        "command": cx.exe,
        "args": ["mcp", "--host", "codex"],
        "env_vars": ["CODEX_HOME", "ONEPEN_HOME", "ONEPEN_SESSION", "XDG_STATE_HOME"],
        "required": true,
        "tool_timeout_sec": CALL_TIMEOUT.as_secs(),
        // Each call is held to the sandbox instead, as Codex's own writer is.
        "default_tools_approval_mode": "approve",
        // A script may keep a result to itself, and a receipt must cover what the model saw.
        "omit_tools_from": ["code_mode", "deferred"],
        "tools": Map::from_iter(tools),
    })
}

fn groups(cx: &Context) -> impl Iterator<Item = (&'static str, Value)> {
    Codex.moments().iter().map(|&(name, moment)| {
        // Codex waits no longer than this for the hooks that end something.
        let hurried = matches!(name, "Interrupt" | "SessionEnd");
        let timeout = if hurried { 3 } else { TIMEOUT.as_secs() };
        let command = shell_line(cx, &Codex, moment);
        (name, json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]}))
    })
}
