//! OpenCode: a small plugin connects the tools, and hands each call and turn to the hook.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use globset::GlobBuilder;
use onepen_client::{Access, Tool};
use onepen_protocol::{printable, session::Who};
use onepen_workspace::Workspace;
use serde_json::{Value, json};

use crate::context::Context;
use crate::files;
use crate::finding::Finding;
use crate::hook::call::{Kind, Target, not_permitted};
use crate::hook::event::{Answer, Decision, Event, Moment};
use crate::hook::line::try_line;
use crate::host::{Hooks, Host};
use crate::settings::{Addition, Edit};
use crate::system::text_of;

const PLUGIN: &str = include_str!("plugin.js");
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// Built-in tools that change no file of a workspace, or only through calls that are hooked too.
const HARMLESS: &str = "batch codesearch glob grep invalid list list_mcp_resource_templates \
    list_mcp_resources lsp plan_enter plan_exit question read read_mcp_resource skill task \
    todoread todowrite webfetch websearch";

pub struct OpenCode;

impl Host for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn tested(&self) -> &'static str {
        "1.19.5"
    }

    fn guard_files(&self) -> &'static [&'static str] {
        &[
            ".opencode/opencode.json",
            ".opencode/plugins/onepen.js",
            "opencode.json",
            "opencode.jsonc",
        ]
    }

    fn protect(&self, cx: &Context, args: Vec<OsString>, command: &mut Command) -> Result<()> {
        ensure!(
            !args.iter().any(|word| word == "--pure") && env::var_os("OPENCODE_PURE").is_none(),
            "with --pure or OPENCODE_PURE, OpenCode loads no plugin, so onepen cannot guard it."
        );
        let attaches =
            |word: &OsString| word.to_str().is_some_and(|word| word.starts_with("--attach"));
        ensure!(
            args.first().is_none_or(|word| word != "attach") && !args.iter().any(attaches),
            "an attached OpenCode works in its server. Start that with `onepen run opencode serve`, \
             and attach without onepen."
        );
        let plugin = files::bundle(&[("onepen.js", &plugin(cx))])?.join("onepen.js");
        let config = Addition::Json(json!({"plugin": [text_of(&plugin)?]}));
        let config = config.add_to(env::var(CONFIG_VARIABLE).ok().as_deref());
        command.args(args).env(CONFIG_VARIABLE, config.context(CONFIG_VARIABLE)?);
        Ok(())
    }

    fn edits(&self, cx: &Context) -> Result<Vec<Edit>> {
        Ok(vec![Edit::new(".opencode/plugins/onepen.js", Addition::File(plugin(cx)))])
    }

    fn gaps(&self) -> &'static [&'static str] {
        &[
            "Started with --pure, it loads no plugin and is not protected.",
            "If any `edit` rule says \"ask\", it asks before every edit. A `read` rule that says \"ask\" refuses onepen's read.",
            "It prunes old results without notice, so a read can count for longer than the model has it.",
        ]
    }

    /// OpenCode skips a plugin that fails to load, so it is asked whether this one did.
    fn check(&self, cx: &Context) -> Vec<Finding> {
        let mut findings = vec![try_line(cx, self, "write")];
        let Some(program) = self.program() else { return findings };
        let mut ask = Command::new(program);
        let config =
            ask.args(["debug", "config"]).current_dir(cx.root()).stdin(Stdio::null()).output();
        let config = config.ok().and_then(|it| serde_json::from_slice::<Value>(&it.stdout).ok());
        findings.push(if config.is_some_and(|config| config["mcp"]["onepen"].is_object()) {
            Finding::fine(self.name(), "It loads onepen's plugin.")
        } else {
            let text =
                "It does not load onepen's plugin. See `opencode debug config --print-logs`.";
            Finding::problem(self.name(), text)
        });
        findings
    }

    fn hooks(&self) -> Option<&dyn Hooks> {
        Some(self)
    }
}

impl Hooks for OpenCode {
    fn moments(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("chat.message", Moment::TurnBegins),
            ("tool.execute.before", Moment::BeforeTool),
            ("permission.asked", Moment::AwaitsApproval),
            ("shell.env", Moment::ToolApproved),
            ("tool.execute.after", Moment::AfterTool),
            ("session.compacted", Moment::Compacts),
            ("session.idle", Moment::TurnEnds),
            ("session.deleted", Moment::Ends),
        ]
    }

    fn prefix(&self) -> &'static str {
        "onepen_"
    }

    fn kind(&self, event: &Event) -> Kind {
        match event.tool_name.as_str() {
            "write" | "edit" | "multiedit" => Kind::file(event.argument("filePath")),
            "apply_patch" | "patch" => Kind::patch(event.argument("patchText").unwrap_or_default()),
            "bash" => Kind::Command,
            name if HARMLESS.split(' ').any(|harmless| harmless == name) => Kind::Harmless,
            // Nothing in a name tells a new built-in tool from a plugin's or a server's.
            _ => Kind::Foreign,
        }
    }

    /// The plugin sends the agent's rules and the session's. The last that matches decides.
    fn permit(&self, event: &Event, tool: &Tool, targets: &[Target]) -> Result<Decision> {
        let rules = event.field("rules").as_array().context("the plugin sent no rules")?;
        let action = |permission: &str, subjects: &[&Path]| {
            let rule = rules.iter().rev().find(|rule| {
                is_match(&rule["permission"], Path::new(permission))
                    && subjects.iter().any(|subject| is_match(&rule["pattern"], subject))
            });
            rule.and_then(|rule| rule["action"].as_str()).unwrap_or("ask")
        };
        let permission = if tool.access == Access::Writes { "edit" } else { "read" };
        let will_ask = action(&event.tool_name, &[Path::new("*")]) == "ask";
        let top = Path::new(event.field("worktree").as_str().unwrap_or_default());
        let top = dunce::canonicalize(top).unwrap_or_default();
        for path in targets.iter().flat_map(Target::paths) {
            let shown = printable(&path.to_string_lossy());
            let says = |what| format!("OpenCode's `{permission}` permission {what} {shown}.");
            match action(permission, &[path.strip_prefix(&top).unwrap_or(path)]) {
                "allow" => {}
                "ask" if will_ask => {}
                "ask" => return Ok(not_permitted(says("must be asked, by its own tool, for"))),
                _ => return Ok(not_permitted(says("denies"))),
            }
        }
        Ok(Decision::Leave)
    }

    fn checkpoints_later(&self, _: &Event, _: &Who, _: &Workspace) -> Result<bool> {
        Ok(true)
    }

    fn render(&self, event: &Event, answer: &Answer) -> Value {
        let mut rendered = answer.to_json(event);
        rendered["hookSpecificOutput"]["environment"] = json!(answer.environment);
        rendered
    }
}

fn plugin(cx: &Context) -> String {
    PLUGIN.replace("\"ONEPEN_BINARY\"", &json!(cx.exe).to_string())
}

/// In OpenCode's patterns `*` is any text, `?` any character, and all else is itself.
fn is_match(pattern: &Value, subject: &Path) -> bool {
    let pattern = pattern.as_str().unwrap_or_default().replace('\\', "/");
    let mut glob = String::new();
    for c in pattern.chars() {
        match c {
            '*' if glob.ends_with('*') => {}
            '*' | '?' => glob.push(c),
            _ => glob += &globset::escape(c.encode_utf8(&mut [0; 4])),
        }
    }
    let built = GlobBuilder::new(&glob).case_insensitive(cfg!(windows)).build();
    glob == "*" || built.is_ok_and(|glob| glob.compile_matcher().is_match(subject))
}
