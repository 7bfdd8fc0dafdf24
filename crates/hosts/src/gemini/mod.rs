//! Gemini CLI: hooks guard its tools and settle its commands, and a policy gives onepen's tools
//! the approvals that its own have.

mod config;
mod home;
mod output;
mod policy;
mod user_hooks;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use onepen_client::{Access, SHORT_INSTRUCTIONS, Tool};
use onepen_text::Budget;
use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::finding::Finding;
use crate::hook::call::{Kind, ShownLines, Target};
use crate::hook::clear;
use crate::hook::deadline::TIMEOUT;
use crate::hook::event::{Answer, Decision, Event, Moment};
use crate::hook::intent::Intent;
use crate::hook::line::{shell_line, try_line};
use crate::hook::user_hook::UserHook;
use crate::host::{CALL_TIMEOUT, Hooks, Host};
use crate::settings::{Addition, Edit};
use crate::system::{is_switched_on, working_folder};
use crate::{files, setup};
use config::{PREFIX, SETTINGS, settings, user};

/// Built-in tools that change no file of a workspace, or only through calls that are hooked too.
const HARMLESS: &str = "activate_skill ask_user complete_task enter_plan_mode exit_plan_mode \
    get_internal_docs glob google_web_search grep_search invoke_agent list_background_processes \
    list_directory list_mcp_resources read_background_output read_file read_many_files \
    read_mcp_resource update_topic web_fetch write_todos";

pub struct Gemini;

impl Host for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn tested(&self) -> &'static str {
        "0.72.0"
    }

    fn guard_files(&self) -> &'static [&'static str] {
        &[SETTINGS]
    }

    fn protect(&self, cx: &Context, mut args: Vec<OsString>, command: &mut Command) -> Result<()> {
        let folder = working_folder()?;
        ensure!(!disable_hooks(&folder)?, "{HOOKS_OFF}");
        let is_contained = find_flag(&args, 's', "sandbox").is_some()
            || is_switched_on("GEMINI_SANDBOX")
            || settings(&folder)?
                .iter()
                .any(|it| !matches!(it["tools"]["sandbox"], Value::Null | Value::Bool(false)));
        ensure!(
            !is_contained,
            "with --sandbox, GEMINI_SANDBOX or `tools.sandbox`, all of Gemini CLI runs where onepen \
             cannot guard it. Use `security.toolSandboxing`, which confines its commands."
        );
        let is_on = |it: &Value| it["general"]["checkpointing"]["enabled"].as_bool();
        ensure!(
            settings(&folder)?.iter().rev().find_map(is_on) != Some(true),
            "Gemini CLI's /restore would wipe other agents' work. Switch `general.checkpointing` \
             off, as `onepen setup gemini` does for this project; `onepen undo` takes its place."
        );
        policy::add_to_run(&folder, &args, command)?;
        // A project's settings count only in the folder that holds them.
        if !(setup::is_in_place(cx, self)? && dunce::canonicalize(&folder)? == cx.root()) {
            let mut server = server(cx);
            server["cwd"] = json!("${workspacePath}");
            let manifest =
                json!({"name": "onepen", "version": "1", "mcpServers": {"onepen": server}});
            let bundle = files::bundle(&[
                ("extension/gemini-extension.json", &manifest.to_string()),
                ("extension/hooks/hooks.json", &json!({"hooks": hooks(cx)}).to_string()),
            ])?;
            home::lend(&bundle, command)?;
            // A list of extensions leaves out every other one.
            if let Some(at) = find_flag(&args, 'e', "extensions") {
                args.insert(at, "--extensions=onepen".into());
            }
        }
        command.args(args);
        Ok(())
    }

    fn edits(&self, cx: &Context) -> Result<Vec<Edit>> {
        let mut settings = json!({"mcpServers": {"onepen": server(cx)}, "hooks": hooks(cx)});
        // Its /restore puts back the whole tree, and removes every file that is new.
        settings["general"] = json!({"checkpointing": {"enabled": false}});
        Ok(vec![
            Edit::new(SETTINGS, Addition::Json(settings)),
            // It ignores a project's policies.
            Edit::new(user()?.join("policies").join("onepen.toml"), Addition::File(policy::ours())),
        ])
    }

    fn gaps(&self) -> &'static [&'static str] {
        &[
            "Its subagents cannot be told from their parent, so what one has read counts for all.",
            "It shortens and masks old results as its context fills, without notice, so a read can count for longer than the model has it.",
            "Its commands are traced only under `onepen run`, on Linux. Otherwise, who wrote a file while one ran or waited for approval may be uncertain.",
            "It is not protected in a folder that you do not trust, nor with --sandbox.",
            "After `setup` it is protected only when started at the project's root, and path rules given with --policy miss onepen's tools. `run` has neither limit.",
        ]
    }

    fn left_to_do(&self, cx: &Context) -> Option<&'static str> {
        disable_hooks(cx.root()).unwrap_or(false).then_some(HOOKS_OFF)
    }

    fn check(&self, cx: &Context) -> Vec<Finding> {
        vec![try_line(cx, self, "write_file")]
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }
}

impl Hooks for Gemini {
    fn moments(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("SessionStart", Moment::Begins),
            ("BeforeAgent", Moment::TurnBegins),
            // `PreCompress` comes before every request, whether or not anything is compressed.
            ("BeforeModel", Moment::BeforeModel),
            ("BeforeTool", Moment::BeforeTool),
            ("Notification", Moment::AwaitsApproval),
            ("AfterTool", Moment::AfterTool),
            ("AfterAgent", Moment::TurnEnds),
            ("SessionEnd", Moment::Ends),
        ]
    }

    fn prefix(&self) -> &'static str {
        PREFIX
    }

    fn kind(&self, event: &Event) -> Kind {
        match event.tool_name.as_str() {
            "write_file" | "replace" => Kind::file(event.argument("file_path")),
            name if name.starts_with("mcp_") || name.starts_with("discovered_tool_") => {
                Kind::Foreign
            }
            name if name.starts_with("tracker_") => Kind::Harmless,
            name if HARMLESS.split(' ').any(|harmless| harmless == name) => Kind::Harmless,
            _ => Kind::Command,
        }
    }

    fn permit(&self, event: &Event, tool: &Tool, targets: &[Target]) -> Result<Decision> {
        if tool.access == Access::Commits {
            policy::decide_commit(&event.cwd)
        } else if targets.is_empty() {
            Ok(Decision::Leave)
        } else {
            policy::decide(&event.cwd, tool, targets)
        }
    }

    fn has_sandbox(&self, event: &Event) -> Result<bool> {
        let all = config::all_settings(&self.project(event));
        Ok(all.iter().any(|settings| settings["security"]["toolSandboxing"] == true))
    }

    /// Its result has a line with the exit status, unless that is 0.
    fn has_passed(&self, event: &Event) -> Option<bool> {
        let result = event.field("tool_response")["llmContent"].as_str()?;
        Some(!result.lines().rev().take(5).any(|line| line.starts_with("Exit Code: ")))
    }

    /// A hook is told nothing of its process. But a person clears one terminal at a time.
    fn interpret(&self, event: &mut Event, moment: Moment) -> Result<Moment> {
        let terminal = format!("gemini in {}", event.cwd.display());
        clear::follow(event, moment, Some(terminal))
    }

    fn user_hooks(&self, event: &Event, intents: &[Intent]) -> Vec<UserHook> {
        user_hooks::passed_over(event, intents)
    }

    fn conversation_length(&self, event: &Event) -> Option<usize> {
        event.field("llm_request")["messages"].as_array().map(Vec::len)
    }

    fn shown_lines(&self, event: &Event) -> Option<ShownLines> {
        output::shown_lines(event)
    }

    fn reply_limit(&self, _: &str, folder: &Path) -> Option<Budget> {
        output::reply_limit(folder)
    }

    fn instructions(&self) -> &'static str {
        SHORT_INSTRUCTIONS
    }

    /// Only its own reader loads a folder's instructions.
    fn briefing(&self) -> Option<String> {
        Some(format!("The built-in file writers are denied in this checkout. {}", self.instead()))
    }

    fn instead(&self) -> String {
        format!(
            "Read a file with read_file, then use {PREFIX}edit, {PREFIX}apply_patch or {PREFIX}write."
        )
    }

    /// What hooks have added comes first.
    fn prompt<'a>(&self, event: &'a Event) -> &'a str {
        let prompt = event.field("prompt").as_str().unwrap_or_default();
        prompt.rsplit_once("</hook_context>").map_or(prompt, |(_, prompt)| prompt)
    }

    /// It does not say when a turn is interrupted.
    fn reports_state(&self) -> bool {
        false
    }

    fn runs_this_command(&self) -> bool {
        std::env::var_os("GEMINI_CLI").is_some()
    }

    fn summary<'a>(&self, event: &'a Event) -> Option<&'a str> {
        let messages = event.field("llm_request")["messages"].as_array()?;
        let mut opening = messages.iter().take(3).filter_map(|message| message["content"].as_str());
        opening.find(|text| text.contains("<state_snapshot>"))
    }

    fn render(&self, event: &Event, answer: &Answer) -> Value {
        let mut rendered = answer.to_json(event);
        if let Some(input) = &answer.input {
            rendered["hookSpecificOutput"]["tool_input"] = input.clone();
        }
        match &answer.decision {
            Decision::Deny(why) => return json!({"decision": "deny", "reason": why}),
            Decision::Ask(why) => {
                rendered["decision"] = json!("ask");
                rendered["systemMessage"] = json!(why);
            }
            Decision::Allow | Decision::Leave => {}
        }
        rendered
    }
}

const HOOKS_OFF: &str =
    "Gemini CLI's settings switch onepen's hooks off. Switch them on under `hooksConfig`.";

/// Where a flag is first given, as `--long`, `--long=value`, `-s`, `-s=value` or in a cluster.
fn find_flag(args: &[OsString], short: char, long: &str) -> Option<usize> {
    args.iter().take_while(|word| *word != "--").position(|word| {
        let word = word.to_string_lossy();
        let (name, value) = word.split_once('=').unwrap_or((&word, ""));
        let is_cluster = |it: &str| it.contains(short) && it.chars().all(char::is_alphabetic);
        value != "false"
            && (name.strip_prefix("--") == Some(long)
                || name.strip_prefix('-').is_some_and(is_cluster))
    })
}

fn disable_hooks(folder: &Path) -> Result<bool> {
    Ok(settings(folder)?.iter().map(|settings| &settings["hooksConfig"]).any(|config| {
        let disabled = config["disabled"].as_array();
        config["enabled"] == false || disabled.is_some_and(|names| names.contains(&json!("onepen")))
    }))
}

fn server(cx: &Context) -> Value {
    let mut server = json!({"command": cx.exe, "args": ["mcp", "--host", "gemini"]});
    server["timeout"] = json!(CALL_TIMEOUT.as_millis() as u64);
    // An extension's server gets none of the user's variables.
    let kept = ["GEMINI_CLI_HOME", "ONEPEN_HOME", "XDG_STATE_HOME"]
        .map(|name| (name, format!("${{{name}:-}}")));
    server["env"] = kept.into_iter().collect();
    server
}

fn hooks(cx: &Context) -> Map<String, Value> {
    let group = |&(name, moment): &(&str, Moment)| {
        let command = shell_line(cx, &Gemini, moment);
        let timeout = TIMEOUT.as_millis() as u64;
        let hook =
            json!({"name": "onepen", "type": "command", "command": command, "timeout": timeout});
        (name.to_owned(), json!([{"hooks": [hook]}]))
    };
    Gemini.moments().iter().map(group).collect()
}
