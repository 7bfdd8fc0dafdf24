//! Claude Code: hooks guard its tools, and a shell prefix runs its commands under `exec`.

mod rules;
mod shell;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use onepen_client::Tool;
use onepen_protocol::session::Who;
use onepen_workspace::Workspace;
use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::files;
use crate::finding::Finding;
use crate::hook::call::{Kind, Target};
use crate::hook::event::{Decision, Event, Moment};
use crate::hook::line::try_line;
use crate::hook::log::HookLog;
use crate::host::{Hooks, Host};
use crate::settings::{self, Addition, Edit};
use crate::system::{is_switched_on, working_folder};
use rules::{Rules, SETTINGS};

/// Built-in tools that change no file of a workspace, or only through calls that are hooked too.
const HARMLESS: &str = "Agent AskUserQuestion CronCreate CronDelete CronList EnterPlanMode \
    ExitPlanMode Glob Grep ListAgents ListMcpResourcesTool LSP PushNotification Read \
    ReadMcpResourceTool ReadNotifications ReportFindings ScheduleWakeup SendMessage Skill \
    StructuredOutput Task TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite \
    ToolSearch WebFetch WebSearch Workflow";

/// With one of these flags, or the variable that stands for it, Claude Code runs no hooks.
const UNGUARDED: [(&str, &str); 2] =
    [("--bare", "CLAUDE_CODE_SIMPLE"), ("--safe-mode", "CLAUDE_CODE_SAFE_MODE")];

const NOT_JSON: &str = "Claude Code ignores .claude/settings.local.json, and so onepen's hooks, while \
    that file is not plain JSON. Take its comments and trailing commas out.";

const HOOKS_OFF: &str = "Claude Code's settings switch hooks off, so onepen cannot guard it. \
    Remove `disableAllHooks` or `allowManagedHooksOnly`.";

pub struct Claude;

impl Host for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn tested(&self) -> &'static str {
        "2.1.358"
    }

    fn guard_files(&self) -> &'static [&'static str] {
        &[".mcp.json", ".claude/settings.json", SETTINGS]
    }

    fn protect(&self, cx: &Context, args: Vec<OsString>, command: &mut Command) -> Result<()> {
        let words: Vec<_> = args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect();
        for (flag, variable) in UNGUARDED {
            ensure!(
                !words.iter().any(|word| word == flag) && !is_switched_on(variable),
                "with {flag} or {variable}, Claude Code runs no hooks, so onepen cannot guard it. \
                 Leave it out."
            );
        }
        let folder = working_folder()?;
        let rules = Rules::load(&folder, &words)?;
        if rules.disable_hooks() {
            bail!(HOOKS_OFF);
        }
        let bundle = files::bundle(&[
            (".claude-plugin/plugin.json", r#"{"name": "onepen"}"#),
            ("hooks/hooks.json", &json!({"hooks": hooks(cx)}).to_string()),
            ("servers.json", &servers(cx).to_string()),
        ])?;
        // A plugin carries the hooks, because a second `--settings` would replace the user's.
        if rules.limits_sources() || !has_guard(cx, &folder) {
            command.arg("--plugin-dir").arg(&bundle);
        }
        // Without the `=`, this flag would take the user's prompt for one more file.
        let mut servers = OsString::from("--mcp-config=");
        servers.push(bundle.join("servers.json"));
        command.arg(servers).args(args).env(rules::ARGS_VARIABLE, json!(words).to_string());
        command.envs(shell::prefix(cx, &rules)?.map(|prefix| (shell::PREFIX_VARIABLE, prefix)));
        Ok(())
    }

    fn edits(&self, cx: &Context) -> Result<Vec<Edit>> {
        let mut settings = json!({"enabledMcpjsonServers": ["onepen"], "hooks": hooks(cx)});
        if let Some(prefix) = shell::prefix(cx, &Rules::load(cx.root(), &[])?)? {
            settings["env"] = json!({shell::PREFIX_VARIABLE: prefix});
        }
        // A project's shared list of servers stays as it is; the user's own has a part for each.
        let server = if cx.is_tracked(".mcp.json")? {
            let projects = json!({"projects": {rules::project_key(cx.root()): servers(cx)}});
            Edit::new(rules::state_file()?, Addition::Json(projects))
        } else {
            Edit::new(".mcp.json", Addition::Json(servers(cx)))
        };
        Ok(vec![server, Edit::new(SETTINGS, Addition::Json(settings))])
    }

    fn gaps(&self) -> &'static [&'static str] {
        &[
            "Started with --bare or --safe-mode, it runs no hooks and is not protected.",
            "In its sandbox, on Windows, or with a shell prefix of your own, a command that waits over 30 s for approval is recorded but not put back.",
            "A custom subagent that is denied Edit must also be denied mcp__onepen.",
            "After `setup`, on Windows or outside git, it is protected only when started at the project's root. `run` has no such limit.",
            #[cfg(not(target_os = "linux"))]
            "After `setup`, rules that are given as flags, such as --disallowedTools, miss onepen's tools. `run` has no such limit.",
        ]
    }

    fn left_to_do(&self, cx: &Context) -> Option<&'static str> {
        if cx.root().join(SETTINGS).exists() && local_settings(cx.root()).is_none() {
            return Some(NOT_JSON);
        }
        Rules::load(cx.root(), &[]).is_ok_and(|rules| rules.disable_hooks()).then_some(HOOKS_OFF)
    }

    fn check(&self, cx: &Context) -> Vec<Finding> {
        vec![try_line(cx, self, "Write")]
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }
}

impl Hooks for Claude {
    fn moments(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("SessionStart", Moment::Begins),
            ("SubagentStart", Moment::Begins),
            ("UserPromptSubmit", Moment::TurnBegins),
            ("PreToolUse", Moment::BeforeTool),
            ("PermissionRequest", Moment::AwaitsApproval),
            ("PostToolUse", Moment::AfterTool),
            ("PostToolUseFailure", Moment::AfterTool),
            ("PostCompact", Moment::Compacts),
            ("Stop", Moment::TurnEnds),
            ("StopFailure", Moment::TurnEnds),
            // An interrupted turn has no `Stop`, but its idle prompt is announced.
            ("Notification", Moment::TurnEnds),
            ("SubagentStop", Moment::Ends),
            ("SessionEnd", Moment::Ends),
        ]
    }

    fn prefix(&self) -> &'static str {
        "mcp__onepen__"
    }

    fn kind(&self, event: &Event) -> Kind {
        match event.tool_name.as_str() {
            "Write" | "Edit" | "MultiEdit" => Kind::file(event.argument("file_path")),
            "NotebookEdit" => Kind::file(event.argument("notebook_path")),
            name if name.starts_with("mcp__") => Kind::Foreign,
            name if HARMLESS.split(' ').any(|harmless| harmless == name) => Kind::Harmless,
            _ => Kind::Command,
        }
    }

    fn permit(&self, event: &Event, tool: &Tool, targets: &[Target]) -> Result<Decision> {
        if targets.is_empty() {
            return Ok(Decision::Allow);
        }
        Rules::of_running(&self.project(event))?.decide(event, tool, targets)
    }

    fn project(&self, event: &Event) -> PathBuf {
        env::var_os("CLAUDE_PROJECT_DIR").map_or_else(|| event.cwd.clone(), PathBuf::from)
    }

    fn first_session(&self) -> Option<String> {
        env::var(shell::SESSION_VARIABLE).ok()
    }

    fn runs_this_command(&self) -> bool {
        HookLog::is_named_by(shell::SESSION_VARIABLE)
    }

    fn wrap(&self, script: OsString) -> Result<Command> {
        shell::wrap(script)
    }

    fn checkpoints_later(&self, event: &Event, who: &Who, at: &Workspace) -> Result<bool> {
        shell::announce(event, who, at, &Rules::of_running(&self.project(event))?)
    }
}

/// A folder's own settings as Claude Code reads them, which is strictly.
fn local_settings(folder: &Path) -> Option<Value> {
    let text = files::read(&folder.join(SETTINGS)).ok()??;
    serde_json::from_str(text.trim_start_matches(settings::BOM)).ok()
}

/// Whether a Claude Code that starts in `folder` is sure to load the guard of a set-up.
fn has_guard(cx: &Context, folder: &Path) -> bool {
    let settings = local_settings(folder).unwrap_or_default();
    let groups = settings["hooks"]["PreToolUse"].as_array();
    groups.is_some_and(|groups| groups.contains(&hooks(cx)["PreToolUse"][0]))
}

fn servers(cx: &Context) -> Value {
    json!({"mcpServers": {"onepen": {"command": cx.exe, "args": ["mcp", "--host", "claude"]}}})
}

/// With `args`, a hook starts without a shell, and so without the shell prefix.
fn handler(cx: &Context) -> Value {
    json!({"type": "command", "command": cx.exe, "args": ["hook", "claude"]})
}

fn hooks(cx: &Context) -> Map<String, Value> {
    let group = |&(name, moment): &(&str, Moment)| {
        let mut group = json!({"hooks": [handler(cx)]});
        if moment == Moment::BeforeTool {
            group["hooks"][0]["onFailure"] = json!("block");
        } else if name == "Notification" {
            group["matcher"] = json!("idle_prompt");
        }
        (name.to_owned(), json!([group]))
    };
    Claude.moments().iter().map(group).collect()
}
