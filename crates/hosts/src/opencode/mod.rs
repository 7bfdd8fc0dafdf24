//! OpenCode: a plugin stands in for its file writers, and hands each call and turn to the hook.

mod shell;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use onepen_client::{SHORT_INSTRUCTIONS, Tool};
use onepen_protocol::session::Who;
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

/// OpenCode loads every script in its folder of plugins, so the plugin's other parts are beside it.
const PLUGIN: [(&str, &str); 5] = [
    ("plugins/onepen.js", include_str!("plugins/onepen.js")),
    ("onepen/formatters.js", include_str!("onepen/formatters.js")),
    ("onepen/server.js", include_str!("onepen/server.js")),
    ("onepen/undo.js", include_str!("onepen/undo.js")),
    ("onepen/writers.js", include_str!("onepen/writers.js")),
];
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
            ".opencode/onepen/formatters.js",
            ".opencode/onepen/server.js",
            ".opencode/onepen/undo.js",
            ".opencode/onepen/writers.js",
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
        let parts = plugin(cx);
        let plugin = files::bundle(&parts.each_ref().map(|(name, text)| (*name, text.as_str())))?;
        let plugin = plugin.join("plugins").join("onepen.js");
        let config = Addition::Json(json!({"plugin": [text_of(&plugin)?]}));
        let config = config.add_to(env::var(CONFIG_VARIABLE).ok().as_deref());
        command.args(args).env(CONFIG_VARIABLE, config.context(CONFIG_VARIABLE)?);
        Ok(())
    }

    fn edits(&self, cx: &Context) -> Result<Vec<Edit>> {
        let edit = |(name, text)| Edit::new(format!(".opencode/{name}"), Addition::File(text));
        Ok(plugin(cx).map(edit).into())
    }

    fn gaps(&self) -> &'static [&'static str] {
        &[
            "Started with --pure, it loads no plugin and is not protected.",
            "It shows no language server's findings after an edit, and no list of a session's changed files.",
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
        findings.push(if config.is_some_and(|config| config["onepen"] == true) {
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

    /// The plugin asks OpenCode itself. The one of an earlier set-up left that to this hook.
    fn permit(&self, event: &Event, _: &Tool, targets: &[Target]) -> Result<Decision> {
        Ok(match targets.is_empty() || self.is_mediated(event)? {
            true => Decision::Leave,
            false => {
                not_permitted("onepen's plugin is out of date: it needs `onepen setup opencode`.")
            }
        })
    }

    fn has_passed(&self, event: &Event) -> Option<bool> {
        Some(event.field("exit").as_i64()? == 0)
    }

    fn has_adapter(&self) -> bool {
        true
    }

    /// The plugin says whether the tool of this name is its own.
    fn is_mediated(&self, event: &Event) -> Result<bool> {
        Ok(event.field("is_onepens") == true)
    }

    fn instructions(&self) -> &'static str {
        SHORT_INSTRUCTIONS
    }

    fn instead(&self) -> String {
        "Another plugin has replaced it, or onepen's is out of date. Ask the user to run `onepen doctor`.".into()
    }

    fn wraps_commands(&self, _: &Context, _: &Command) -> bool {
        shell::wrappable(None).is_some()
    }

    fn shell_wrapper(&self, cx: &Context, configured: Option<&str>) -> Result<Option<PathBuf>> {
        shell::wrappable(configured).map(|shell| shell::wrapper(cx, &shell)).transpose()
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

fn plugin(cx: &Context) -> [(&'static str, String); 5] {
    PLUGIN.map(|(name, text)| (name, text.replace("\"ONEPEN_BINARY\"", &json!(cx.exe).to_string())))
}
