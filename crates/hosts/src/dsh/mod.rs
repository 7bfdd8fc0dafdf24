//! DeepSeek Harness, which loads the plugin of `plugins/dsh` through a patch to its composition.
//!
//! dsh has no settings of a project's own. So `setup` patches the user's, and leaves a mark beside
//! them for each project; agents in unmarked projects run as they did.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result};
use onepen_protocol::{Version, printable};
use serde_json::json;

use crate::context::Context;
use crate::files;
use crate::finding::Finding;
use crate::host::Host;
use crate::settings::{Addition, Edit};
use crate::system::{text_of, user_folder};

macro_rules! plugin_file {
    ($name:literal) => {
        ($name, include_str!(concat!("../../../../plugins/dsh/", $name)))
    };
}

const PLUGIN: &[(&str, &str)] = &[
    plugin_file!("bridge.mjs"),
    plugin_file!("cards.mjs"),
    plugin_file!("composition.mjs"),
    plugin_file!("guard.mjs"),
    plugin_file!("index.mjs"),
    plugin_file!("origin.mjs"),
    plugin_file!("sessions.mjs"),
    plugin_file!("tools.mjs"),
];

const INSTALLED: (&str, &str) = plugin_file!("installed.mjs");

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
        "0.1.0-rc.8"
    }

    /// Its settings are all in the home folder.
    fn guard_files(&self) -> &'static [&'static str] {
        &[]
    }

    fn protect(&self, cx: &Context, args: Vec<OsString>, command: &mut Command) -> Result<()> {
        let plugin = file_url(&text_of(&unpack()?)?);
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
        let (name, source) = INSTALLED;
        let source = source.replace("\"ONEPEN_BINARY\"", &json!(cx.exe).to_string());
        let note = format!("onepen protects dsh in this project:\n{}\n", cx.root().display());
        let installed = home()?.join("onepen").join(name);
        // Versions of dsh differ on where a relative name starts.
        let url = file_url(&text_of(&installed)?);
        let rows = format!(
            "# onepen: `onepen setup dsh --remove` takes these rows out.\n\
             - {{ id: tools, inject: [onepen] }}\n\
             - insert: [{{ id: onepen-setup, name: \"{url}\" }}]\n"
        );
        Ok(vec![
            Edit::new(installed, Addition::File(source)),
            Edit::new(mark(cx.root())?, Addition::File(note)),
            Edit::new(home()?.join(USER_PATCH), Addition::YamlRows(rows)),
        ])
    }

    fn gaps(&self) -> &'static [&'static str] {
        &["A dsh plugin's own code can write files, as any other program can."]
    }

    /// A profile that gives the row `tools` an `inject` of its own stops at start, with the reason.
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

/// Puts this binary's plugin on disk, and returns its entry module.
pub fn unpack() -> Result<PathBuf> {
    Ok(files::bundle(PLUGIN)?.join("index.mjs"))
}

/// Whether `path` is in a project where `onepen setup dsh` was run.
pub fn is_in_set_up_project(path: &Path) -> Result<bool> {
    for folder in path.ancestors() {
        if mark(folder)?.try_exists()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a change to this resolved path could switch the plugin off. dsh reloads its settings at once.
pub fn is_guard_file(path: &Path) -> Result<bool> {
    let home = home()?;
    let guards =
        [home.join(USER_PATCH), home.join("profiles"), home.join("onepen"), files::store_path()?];
    // Resolving gives the true case only of names that exist, and many volumes ignore it.
    let folded = |path: &Path| PathBuf::from(resolved(path).as_os_str().to_ascii_lowercase());
    let path = folded(path);
    Ok(guards.iter().any(|guard| path.starts_with(folded(guard))))
}

/// `path` with the links of its existing part followed.
fn resolved(path: &Path) -> PathBuf {
    let existing =
        |base: &Path| Some(fs::canonicalize(base).ok()?.join(path.strip_prefix(base).ok()?));
    path.ancestors().find_map(existing).unwrap_or_else(|| path.to_owned())
}

/// In one spelling, so that every project adds the same rows. dsh does not start with two of one id.
fn home() -> Result<PathBuf> {
    let given = PathBuf::from(env::var_os("DSH_HOME").unwrap_or_default());
    let home = match given.strip_prefix("~") {
        // dsh expands the tilde itself.
        Ok(rest) => env::home_dir().context("there is no home folder")?.join(rest),
        Err(_) => user_folder("DSH_HOME", ".dsh")?,
    };
    Ok(dunce::simplified(&resolved(&home)).to_owned())
}

fn mark(root: &Path) -> Result<PathBuf> {
    let digest = Version::of(root.as_os_str().as_encoded_bytes()).to_string();
    Ok(home()?.join("onepen").join(format!("project-{}.txt", &digest[..16])))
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
