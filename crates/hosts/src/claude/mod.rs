//! Claude Code: a module makes its own file tools write through onepen, hooks guard its tools, and
//! a shell prefix runs its commands under `exec`.

mod approvals;
mod commit;
mod rules;
mod shell;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use onepen_client::{Access, SHORT_INSTRUCTIONS, Tool};
use onepen_protocol::session::Who;
use onepen_text::Budget;
use onepen_workspace::Workspace;
use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::files;
use crate::finding::Finding;
use crate::hook::call::{Kind, Target, not_permitted};
use crate::hook::clear;
use crate::hook::event::{Decision, Event, Moment};
use crate::hook::line::try_line;
use crate::hook::log::{HookLog, notes};
use crate::host::{Hooks, Host};
use crate::settings::{self, Addition, Edit};
use crate::system::{is_switched_on, user_folder, working_folder};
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

/// The plugin that holds the module. Claude Code loads one of a project only once that is trusted,
/// so `setup` puts it among the user's, where it does nothing in a project without onepen's server.
const PLUGIN: [(&str, &str); 3] = [
    (
        ".claude-plugin/plugin.json",
        "{\"name\": \"onepen\", \"description\":\n\"Written by onepen, which also removes it.\"}\n",
    ),
    ("hooks/hooks.json", "{\"modules\": [\"./onepen.mjs\"]}\n"),
    ("hooks/onepen.mjs", include_str!("module.mjs")),
];

/// Its own checkpoints know nothing of onepen's writes, so it would report a restore that it had
/// not made. The module offers to take the edits back instead.
const NO_CHECKPOINTS: (&str, &str) = ("CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING", "1");

/// It cuts the middle out of a tool's error above 10,000 characters.
const REFUSAL_LIMIT: Budget = Budget { bytes: 9_500, lines: usize::MAX };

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

    fn only_approves(&self, path: &str, versions: [Option<&[u8]>; 2]) -> bool {
        path == SETTINGS && approvals::are_all_that_differs(versions)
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
        let mut plugin = json!({"modules": ["./onepen.mjs"]});
        // A plugin carries the hooks, because a second `--settings` would replace the user's.
        if rules.limits_sources() || !has_guard(cx, &folder) {
            plugin["hooks"] = hooks(cx).into();
        }
        let [manifest, (list, _), module] = PLUGIN;
        let bundle = files::bundle(&[
            manifest,
            (list, &plugin.to_string()),
            module,
            ("servers.json", &servers(cx).to_string()),
        ])?;
        command.arg("--plugin-dir").arg(&bundle).envs([NO_CHECKPOINTS]);
        // Without the `=`, this flag would take the user's prompt for one more file.
        let mut servers = OsString::from("--mcp-config=");
        servers.push(bundle.join("servers.json"));
        command.arg(servers).args(args).env(rules::ARGS_VARIABLE, json!(words).to_string());
        command.envs(shell::prefix(cx, &rules)?.map(|prefix| (shell::PREFIX_VARIABLE, prefix)));
        Ok(())
    }

    fn edits(&self, cx: &Context) -> Result<Vec<Edit>> {
        let mut settings = json!({"enabledMcpjsonServers": ["onepen"], "hooks": hooks(cx)});
        settings["env"] = json!({NO_CHECKPOINTS.0: NO_CHECKPOINTS.1});
        if let Some(prefix) = shell::prefix(cx, &Rules::load(cx.root(), &[])?)? {
            settings["env"][shell::PREFIX_VARIABLE] = json!(prefix);
        }
        // A project's shared list of servers stays as it is; the user's own has a part for each.
        // A new list would also hide Copilot CLI's own from it.
        let hides_a_list = cx.root().join(".github/mcp.json").exists();
        let server = if hides_a_list || cx.is_tracked(".mcp.json")? {
            let projects = json!({"projects": {rules::project_key(cx.root()): servers(cx)}});
            Edit::new(rules::state_file()?, Addition::Json(projects))
        } else {
            Edit::new(".mcp.json", Addition::Json(servers(cx)))
        };
        let folder = user_folder("CLAUDE_CONFIG_DIR", ".claude")?.join("skills").join("onepen");
        let plugin =
            PLUGIN.map(|(name, text)| Edit::new(folder.join(name), Addition::File(text.into())));
        Ok([server, Edit::new(SETTINGS, Addition::Json(settings))]
            .into_iter()
            .chain(plugin)
            .collect())
    }

    fn gaps(&self) -> &'static [&'static str] {
        &[
            "Started with --bare or --safe-mode, it runs no hooks and is not protected.",
            "In its sandbox, or with a shell prefix of your own, its commands are traced only under `onepen run`.",
            "It shows no language server's findings after an edit.",
            "After `setup`, on Windows or outside git, it is protected only when started at the project's root. `run` has no such limit.",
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
        if tool.access == Access::Commits {
            return Ok(commit::decide(&Rules::of_running(&self.project(event))?, event));
        }
        if targets.is_empty() && tool.access != Access::Writes {
            return Ok(Decision::Allow);
        }
        Rules::of_running(&self.project(event))?.decide(event, tool, targets)
    }

    fn has_sandbox(&self, event: &Event) -> Result<bool> {
        let rules = Rules::of_running(&self.project(event))?;
        Ok(rules.has_sandbox() || shell::has_users_prefix(&rules))
    }

    fn has_passed(&self, event: &Event) -> Option<bool> {
        Some(event.name != "PostToolUseFailure")
    }

    fn interpret(&self, event: &mut Event, moment: Moment) -> Result<Moment> {
        if event.name == "SessionStart" {
            shell::keep_git_shim_first()?;
        }
        let process = env::var("CLAUDE_PID").ok().map(|pid| format!("claude process {pid}"));
        clear::follow(event, moment, process)
    }

    fn is_client(&self, name: &str) -> bool {
        name == "claude-code"
    }

    fn has_adapter(&self) -> bool {
        true
    }

    fn permit_adapter(&self, event: &Event) -> Decision {
        if event.call().starts_with("toolu_plugin_") {
            Decision::Allow
        } else {
            not_permitted("This tool is not for a model.")
        }
    }

    /// A module that did not load fails open, so it announces each call before the hook sees it.
    fn is_mediated(&self, event: &Event) -> Result<bool> {
        Ok(HookLog::of(event.agent())?.look(notes::ANNOUNCED, &event.call()).is_some())
    }

    fn runs_hooks_after(&self, tool: &str, folder: &Path) -> bool {
        Rules::of_running(folder).is_ok_and(|rules| rules.has_hooks("PostToolUse", tool))
    }

    fn reply_limit(&self, tool: &str, _: &Path) -> Option<Budget> {
        Tool::named(tool).is_none_or(|tool| tool.access == Access::Writes).then_some(REFUSAL_LIMIT)
    }

    fn instructions(&self) -> &'static str {
        SHORT_INSTRUCTIONS
    }

    fn briefing(&self) -> Option<String> {
        None
    }

    fn project(&self, event: &Event) -> PathBuf {
        env::var_os("CLAUDE_PROJECT_DIR").map_or_else(|| event.cwd.clone(), PathBuf::from)
    }

    fn first_session(&self) -> Option<String> {
        env::var(shell::SESSION_VARIABLE).ok()
    }

    fn session_variable(&self) -> Option<&'static str> {
        Some(shell::SESSION_VARIABLE)
    }

    fn wraps_commands(&self, cx: &Context, run: &Command) -> bool {
        let words: Vec<_> = run.get_args().map(|arg| arg.to_string_lossy().into_owned()).collect();
        let rules = working_folder().and_then(|folder| Rules::load(&folder, &words));
        rules.is_ok_and(|rules| {
            !rules.has_sandbox() && shell::prefix(cx, &rules).is_ok_and(|it| it.is_some())
        })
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
    let mut handler = json!({"type": "command", "command": cx.exe, "args": ["hook", "claude"]});
    // Copilot CLI loads these hooks too, and would drop the `args`. It runs one of these instead.
    (handler["bash"], handler["powershell"]) = (json!("exit 0"), json!("exit 0"));
    handler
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
