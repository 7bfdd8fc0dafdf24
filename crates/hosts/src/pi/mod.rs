//! pi, which loads the plugin of `plugins/pi` as an extension.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::context::Context;
use crate::files;
use crate::host::Host;
use crate::plugin::{Plugin, plugin_file};
use crate::settings::Edit;
use crate::system::{text_of, tilde_folder};

pub const PLUGIN: Plugin = Plugin {
    host: "pi",
    home,
    // Its settings can switch an extension off.
    guarded: &[INSTALLED, "settings.json"],
    files: &[
        plugin_file!("pi/index.mjs"),
        plugin_file!("pi/agent.mjs"),
        plugin_file!("pi/edits.mjs"),
        plugin_file!("pi/files.mjs"),
        plugin_file!("pi/guard.mjs"),
        plugin_file!("pi/shell.mjs"),
    ],
};

/// pi loads a project's extensions only once that is trusted, and the user's always.
const INSTALLED: &str = "extensions/onepen.js";

/// These start no agent, and pi knows them only as its first word.
const SUBCOMMANDS: [&str; 8] =
    ["auth", "config", "install", "list", "mcp", "remove", "uninstall", "update"];

pub struct Pi;

impl Host for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn title(&self) -> &'static str {
        "pi"
    }

    fn tested(&self) -> &'static str {
        "1.11.0"
    }

    fn guard_files(&self) -> &'static [&'static str] {
        &[".pi/settings.json"]
    }

    fn protect(&self, cx: &Context, args: Vec<OsString>, command: &mut Command) -> Result<()> {
        if !args.first().is_some_and(|first| SUBCOMMANDS.iter().any(|name| first == name)) {
            let plugin = json!(text_of(&PLUGIN.unpack()?)?);
            let config = json!({"bin": cx.exe, "host": "pi"});
            // Only the file that pi itself loads can import pi's package.
            let entry = format!(
                "import * as host from \"@earendil-works/pi-coding-agent\";\n\
                 import {{ apply }} from {plugin};\n\
                 export default (pi) => apply(pi, host, {config});\n"
            );
            let bundle = files::bundle(&[("onepen.js", &entry)])?;
            command.arg("--extension").arg(bundle.join("onepen.js"));
        }
        command.args(args);
        Ok(())
    }

    fn edits(&self, cx: &Context) -> Result<Vec<Edit>> {
        PLUGIN.edits(cx, (INSTALLED, plugin_file!("pi/installed.js").1))
    }

    fn gaps(&self) -> &'static [&'static str] {
        &[
            "An extension's own code can write files, as any other program can.",
            "After `setup` it is not protected when started with --no-extensions or another agent folder. `run` has no such limit.",
        ]
    }
}

fn home() -> Result<PathBuf> {
    tilde_folder("PI_CODING_AGENT_DIR", ".pi/agent")
}
