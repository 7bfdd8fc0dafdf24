//! GitHub Copilot CLI: hooks guard its tools and settle its commands, and its own reader earns
//! receipts. No hook runs between an approval and a write, so onepen's tools make the changes.

mod config;
mod events;
mod record;
mod rules;
mod user_hooks;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use onepen_client::{Access, SHORT_INSTRUCTIONS, TOOLS, Tool, new_id};
use onepen_text::Budget;
use onepen_workspace::Workspace;
use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::finding::Finding;
use crate::hook::call::{Kind, ShownLines, Target};
use crate::hook::deadline::TIMEOUT;
use crate::hook::event::{Answer, Decision, Event, Moment};
use crate::hook::intent::Intent;
use crate::hook::line::{shell_line, try_line};
use crate::hook::log::HookLog;
use crate::hook::user_hook::UserHook;
use crate::host::{CALL_TIMEOUT, Hooks, Host};
use crate::settings::{Addition, Edit};
use crate::system::{text_of, working_folder};
use crate::{files, setup};
use config::{ARGS_VARIABLE, Flags, LOCAL_SETTINGS, PID_VARIABLE, RUN_VARIABLE, SETTINGS, WRITERS};

/// Built-in tools that change no file of a workspace, or only through calls that are hooked too.
/// A hook hears of some under Claude Code's names.
const HARMLESS: &str = "Agent AskUserQuestion Glob Grep Read Skill TodoWrite WebFetch WebSearch \
    exit_plan_mode fetch_copilot_cli_documentation list_agents list_bash list_powershell \
    read_agent read_bash read_powershell report_intent session_store_sql skill sql stop_bash \
    stop_powershell store_memory task_complete tool_search_tool vote_memory write_agent";

const PREFIX: &str = "onepen-";
const SESSION_VARIABLE: &str = "COPILOT_AGENT_SESSION_ID";
/// The note that names the folder of a conversation's `onepen mcp`.
const FOLDER: &str = "folder";

/// Above this, or what the variable says, it puts a tool's reply in a file and shows only the start.
const REPLY_BYTES: (&str, usize) = ("COPILOT_LARGE_OUTPUT_THRESHOLD_BYTES", 20 << 10);

const HOOKS_OFF: &str = "Copilot CLI's settings switch hooks off, so onepen cannot guard it. \
    Remove `disableAllHooks`.";

const UNTRUSTED: &str = "Copilot CLI loads a project's hooks only if you trust its folder. Start \
    `copilot` here once, and have it remember that you do.";

pub struct Copilot;

impl Host for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn title(&self) -> &'static str {
        "Copilot CLI"
    }

    fn tested(&self) -> &'static str {
        "1.0.102"
    }

    fn guard_files(&self) -> &'static [&'static str] {
        &[SETTINGS, LOCAL_SETTINGS]
    }

    fn protect(&self, cx: &Context, args: Vec<OsString>, command: &mut Command) -> Result<()> {
        ensure!(!config::disables_hooks(cx.root())?, "{HOOKS_OFF}");
        // A plugin's hooks need no trust. Its servers would start in its own folder.
        let bundle = files::bundle(&[
            ("plugin/plugin.json", &json!({"name": "onepen"}).to_string()),
            ("plugin/hooks.json", &json!({"version": 1, "hooks": hooks(cx)}).to_string()),
            ("servers.json", &servers(cx).to_string()),
        ])?;
        let mut servers = OsString::from("--additional-mcp-config=@");
        servers.push(bundle.join("servers.json"));
        command.arg("--plugin-dir").arg(bundle.join("plugin")).arg(servers);
        let flags = Flags(args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect());
        // Such a list leaves out every other tool, and its writers are denied.
        if flags.values("--available-tools").any(|tool| WRITERS.contains(&tool)) {
            let ours: Vec<_> = TOOLS.iter().map(|tool| format!("{PREFIX}{}", tool.name)).collect();
            command.arg(format!("--available-tools={}", ours.join(",")));
        }
        command.env(ARGS_VARIABLE, json!(flags.0).to_string());
        command.env(RUN_VARIABLE, new_id()).args(args);
        Ok(())
    }

    fn edits(&self, cx: &Context) -> Result<Vec<Edit>> {
        Ok(vec![
            // VS Code would load a file in .github/hooks as well.
            Edit::new(LOCAL_SETTINGS, Addition::Json(json!({"hooks": hooks(cx)}))),
            // Claude Code would load a project's .mcp.json as well, and that hides .github/mcp.json.
            Edit::new(config::user()?.join("mcp-config.json"), Addition::Json(servers(cx))),
        ])
    }

    fn gaps(&self) -> &'static [&'static str] {
        &[
            "A plugin's hooks for its own edit and create, and an organisation's path rules, miss onepen's tools.",
            "After `setup` it is not protected in a folder that you do not trust, and on Windows and macOS rules given as flags miss onepen's tools. `run` has neither limit.",
        ]
    }

    fn left_to_do(&self, cx: &Context) -> Option<&'static str> {
        match config::disables_hooks(cx.root()) {
            Ok(true) => Some(HOOKS_OFF),
            _ => (!config::trusts(cx.root())).then_some(UNTRUSTED),
        }
    }

    fn check(&self, cx: &Context) -> Vec<Finding> {
        vec![try_line(cx, self, "Write")]
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }
}

impl Hooks for Copilot {
    fn moments(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("SessionStart", Moment::Begins),
            ("UserPromptSubmit", Moment::TurnBegins),
            ("PreToolUse", Moment::BeforeTool),
            ("Notification", Moment::AwaitsApproval),
            ("PostToolUse", Moment::AfterTool),
            ("PostToolUseFailure", Moment::AfterTool),
            // It compacts in the background, and keeps all that comes after this.
            ("PreCompact", Moment::Compacts),
            ("Stop", Moment::TurnEnds),
            ("SubagentStop", Moment::Ends),
            ("SessionEnd", Moment::Ends),
        ]
    }

    fn prefix(&self) -> &'static str {
        PREFIX
    }

    fn kind(&self, event: &Event) -> Kind {
        match event.tool_name.as_str() {
            // Its apply_patch comes as an `Edit` whose input is the patch.
            "Edit" | "Write" => match event.tool_input.as_str() {
                Some(patch) => Kind::patch(patch),
                None => Kind::file(event.argument("path")),
            },
            name if name.contains('-') => Kind::Foreign,
            name if HARMLESS.split(' ').any(|harmless| harmless == name) => Kind::Harmless,
            _ => Kind::Command,
        }
    }

    fn permit(&self, event: &Event, tool: &Tool, targets: &[Target]) -> Result<Decision> {
        rules::decide(event, tool, targets)
    }

    fn has_sandbox(&self, event: &Event) -> Result<bool> {
        let settings = config::settings(Workspace::discover(&event.cwd)?.root())?;
        Ok(config::has_sandbox(&settings, &Flags::of_running()))
    }

    fn has_passed(&self, event: &Event) -> Option<bool> {
        events::exit_status(event).map(|status| status == "0")
    }

    fn user_hooks(&self, event: &Event, intents: &[Intent]) -> Vec<UserHook> {
        user_hooks::passed_over(event, intents).unwrap_or_else(|error| {
            tracing::warn!(%error, "the user's hooks were not found");
            Vec::new()
        })
    }

    fn interpret(&self, event: &mut Event, moment: Moment) -> Result<Moment> {
        events::interpret(event, moment)
    }

    fn is_client(&self, name: &str) -> bool {
        name == "copilot-cli"
    }

    fn loads_other_hosts_servers(&self) -> bool {
        true
    }

    /// Only its own reader loads a folder's instructions, and keeps to excluded content.
    fn offers(&self, tool: &Tool) -> bool {
        !(tool.is_file_tool() && tool.access == Access::Reads) && is_protected()
    }

    fn shown_lines(&self, event: &Event) -> Option<ShownLines> {
        events::shown_lines(event)
    }

    fn reply_limit(&self, _: &str, _: &Path) -> Option<Budget> {
        let given = env::var(REPLY_BYTES.0).ok().and_then(|bytes| bytes.parse().ok());
        let bytes = given.filter(|bytes| *bytes > 0).unwrap_or(REPLY_BYTES.1);
        Some(Budget { bytes, lines: usize::MAX })
    }

    fn instructions(&self) -> &'static str {
        ""
    }

    /// It passes no server's instructions on.
    fn briefing(&self) -> Option<String> {
        let instead = self.instead();
        Some(format!("{SHORT_INSTRUCTIONS} The built-in file writers are denied here. {instead}"))
    }

    fn instead(&self) -> String {
        format!("View a file, then use {PREFIX}edit, {PREFIX}apply_patch or {PREFIX}write.")
    }

    fn server_started(&self, folder: &Path) -> Result<()> {
        match env::var(SESSION_VARIABLE) {
            Ok(id) if is_protected() => HookLog::of(&id)?.leave(FOLDER, "", &text_of(folder)?),
            _ => Ok(()),
        }
    }

    /// After `/cd` the server stays where it was.
    fn project(&self, event: &Event) -> PathBuf {
        let log = HookLog::of(events::conversation(event)).ok();
        log.and_then(|log| log.look(FOLDER, "")).map_or_else(|| event.cwd.clone(), PathBuf::from)
    }

    /// It does not say when a turn is interrupted.
    fn reports_state(&self) -> bool {
        false
    }

    fn session_variable(&self) -> Option<&'static str> {
        Some(SESSION_VARIABLE)
    }

    fn runs_this_command(&self) -> bool {
        env::var_os(SESSION_VARIABLE).is_some() && env::var_os("COPILOT_CLI").is_some()
    }

    fn render(&self, event: &Event, answer: &Answer) -> Value {
        // Its own format has Claude Code's members, at the top.
        let members = answer.to_json(event)["hookSpecificOutput"].as_object().cloned();
        let mut members = members.unwrap_or_default();
        if let Some(input) = members.remove("updatedInput") {
            members.insert("modifiedArgs".into(), input);
        }
        members.into()
    }
}

/// Whether the Copilot CLI that started this server is to be guarded. It starts one in any project.
fn is_protected() -> bool {
    let is_set_up = || {
        let cx = Context::new(Workspace::discover(&working_folder()?)?)?;
        setup::is_set_up(&cx, &Copilot)
    };
    env::var_os(ARGS_VARIABLE).is_some()
        || is_set_up().unwrap_or_else(|error| {
            tracing::debug!(%error, "this folder counts as not set up");
            false
        })
}

fn servers(cx: &Context) -> Value {
    let (args, timeout) = (["mcp", "--host", "copilot"], CALL_TIMEOUT.as_millis() as u64);
    json!({"mcpServers": {"onepen": {"command": cx.exe, "args": args, "timeout": timeout}}})
}

fn hooks(cx: &Context) -> Map<String, Value> {
    let entry = |&(name, moment): &(&str, Moment)| {
        let mut hook = json!({"type": "command", "timeoutSec": TIMEOUT.as_secs()});
        let line = shell_line(cx, &Copilot, moment);
        if cfg!(windows) {
            hook["powershell"] = json!(line);
        } else {
            hook["bash"] = json!(format!("{PID_VARIABLE}=$PPID {line}"));
        }
        if name == "Notification" {
            hook["matcher"] = json!("permission_prompt");
        }
        (name.to_owned(), json!([hook]))
    };
    Copilot.moments().iter().map(entry).collect()
}
