//! DeepSeek Harness, which loads the plugin of `plugins/dsh` through a patch to its composition.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use onepen_protocol::printable;
use serde_json::json;

use crate::context::Context;
use crate::files;
use crate::finding::Finding;
use crate::host::Host;
use crate::plugin::{Plugin, plugin_file};
use crate::settings::{Addition, Edit};
use crate::system::{text_of, tilde_folder};

pub const PLUGIN: Plugin = Plugin {
    host: "dsh",
    home,
    // dsh reloads these at once.
    guarded: &[USER_PATCH, "profiles"],
    files: &[
        plugin_file!("dsh/index.mjs"),
        plugin_file!("dsh/agents.mjs"),
        plugin_file!("dsh/composition.mjs"),
        plugin_file!("dsh/files.mjs"),
        plugin_file!("dsh/guard.mjs"),
        plugin_file!("dsh/kinds.mjs"),
        plugin_file!("dsh/mutators.mjs"),
        plugin_file!("dsh/offer.mjs"),
        plugin_file!("dsh/origin.mjs"),
    ],
};

const INSTALLED: &str = "onepen/installed.mjs";

const USER_PATCH: &str = "cordis.patch.yml";

pub struct Dsh;

impl Host for Dsh {
    fn name(&self) -> &'static str {
        "dsh"
    }

    fn title(&self) -> &'static str {
        "DeepSeek Harness"
    }

    fn tested(&self) -> &'static str {
        "0.2.1-rc.2"
    }

    /// Its settings are all in the home folder.
    fn guard_files(&self) -> &'static [&'static str] {
        &[]
    }

    fn protect(&self, cx: &Context, args: Vec<OsString>, command: &mut Command) -> Result<()> {
        let plugin = file_url(&text_of(&PLUGIN.unpack()?)?);
        let rows = json!([
            {"id": "tools", "inject": ["onepen"]},
            {"id": "onepen-setup", "disabled": true},
            {"insert": [{"id": "onepen", "name": plugin, "config": {"bin": cx.exe}}]},
        ]);
        let patch = files::bundle(&[("onepen.yml", &rows.to_string())])?.join("onepen.yml");
        command.args(with_patch(args, patch));
        Ok(())
    }

    fn edits(&self, cx: &Context) -> Result<Vec<Edit>> {
        // Versions of dsh differ on where a relative name starts.
        let url = file_url(&text_of(&PLUGIN.home()?.join(INSTALLED))?);
        let rows = format!(
            "# onepen: `onepen setup dsh --remove` takes these rows out.\n\
             - {{ id: tools, inject: [onepen] }}\n\
             - insert: [{{ id: onepen-setup, name: \"{url}\" }}]\n"
        );
        let mut edits = PLUGIN.edits(cx, (INSTALLED, plugin_file!("dsh/installed.mjs").1))?;
        edits.push(Edit::new(PLUGIN.home()?.join(USER_PATCH), Addition::YamlRows(rows)));
        Ok(edits)
    }

    fn gaps(&self) -> &'static [&'static str] {
        &["A dsh plugin's own code can write files, as any other program can."]
    }

    /// A profile that gives the row `tools` an `inject` of its own stops each agent, with the reason.
    /// What is left to check is that dsh can read its settings at all.
    fn check(&self, _: &Context) -> Vec<Finding> {
        let Some(program) = self.program() else { return Vec::new() };
        match Command::new(program).args(["--profile", "headless", "--dump-config"]).output() {
            Ok(dump) if String::from_utf8_lossy(&dump.stdout).contains("id: onepen-setup") => {
                vec![Finding::fine("dsh", "It composes onepen's plugin into its profiles.")]
            }
            dump => {
                let cause = dump.map_or_else(
                    |error| error.to_string(),
                    |dump| String::from_utf8_lossy(&dump.stderr).into_owned(),
                );
                let cause = cause.lines().find(|line| line.contains("Error")).unwrap_or("no row");
                let text = format!(
                    "It does not load onepen's plugin ({}). See `dsh --profile headless --dump-config`.",
                    printable(cause)
                );
                vec![Finding::problem("dsh", text)]
            }
        }
    }
}

fn home() -> Result<PathBuf> {
    tilde_folder("DSH_HOME", ".dsh")
}

/// dsh takes its own flags first, or after a profile's bare name. The rest boots no profile.
fn with_patch(mut args: Vec<OsString>, patch: PathBuf) -> Vec<OsString> {
    let first = args.first().and_then(|word| word.to_str());
    if first != Some("plugin") && !args.iter().any(|word| word == "--dump-default-config") {
        let at = usize::from(first.is_some_and(|word| !word.starts_with('-')));
        args.splice(at..at, ["--patch".into(), patch.into()]);
    }
    args
}

/// Node.js imports a Windows path only as a URL, and reads `#`, `?` and `%` in any path as a URL's.
fn file_url(path: &str) -> String {
    let path = if path.starts_with('/') {
        path.to_owned()
    } else {
        let plain =
            path.replacen(r"\\?\UNC\", r"\\", 1).replacen(r"\\?\", "", 1).replace('\\', "/");
        plain.strip_prefix("//").map_or_else(|| format!("/{plain}"), String::from)
    };
    let escaped = path.bytes().map(|byte| match byte {
        b'/' | b':' | b'.' | b'-' | b'_' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    format!("file://{}", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unix_and_windows_paths_become_urls_that_node_imports() {
        for (path, url) in [
            ("/a b/é#1%.mjs", "file:///a%20b/%C3%A9%231%25.mjs"),
            (r"C:\Users\A B\i.mjs", "file:///C:/Users/A%20B/i.mjs"),
            (r"\\?\C:\i.mjs", "file:///C:/i.mjs"),
            (r"\\host\share\i.mjs", "file://host/share/i.mjs"),
            (r"\\?\UNC\host\share\i.mjs", "file://host/share/i.mjs"),
        ] {
            assert_eq!(file_url(path), url);
        }
    }

    #[test]
    fn the_patch_goes_where_each_form_of_the_command_takes_it() {
        for (given, expected) in [
            ("--profile headless web", "--patch P --profile headless web"),
            ("web --port 1", "web --patch P --port 1"),
            ("headless task", "headless --patch P task"),
            ("plugin --profile web add x", "plugin --profile web add x"),
            ("web --dump-default-config", "web --dump-default-config"),
        ] {
            let args = with_patch(given.split(' ').map(OsString::from).collect(), "P".into());
            assert_eq!(args, expected.split(' ').collect::<Vec<_>>());
        }
    }
}
