//! Claude Code's settings, and what they forbid onepen's own file tools.
//!
//! With the module, Claude Code applies its rules itself. Where that cannot load, the model uses
//! onepen's tools, in whose calls Claude Code knows no path: a rule such as `Read(.env)` would mean
//! nothing. Only what forbids is copied here. Unless edits are accepted, it asks about a write as
//! about any MCP tool's call.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::gitignore::GitignoreBuilder;
use onepen_client::{Access, Tool};
use onepen_protocol::printable;
use onepen_workspace::Workspace;
use serde_json::{Value, json};

use crate::hook::call::{Target, not_permitted};
use crate::hook::event::{Decision, Event};
use crate::hook::user_hook::matches;
use crate::system::{shown, user_folder};
use crate::{files, settings};

/// Holds the arguments that `onepen run` gave Claude Code, as JSON.
pub const ARGS_VARIABLE: &str = "ONEPEN_CLAUDE_ARGS";

pub const SETTINGS: &str = ".claude/settings.local.json";

const MANAGED: &str = if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// Names that configure other programs. Claude Code asks for them even when it accepts edits.
const SENSITIVE: &str = ".bash_profile .bashrc .cargo .claude .claude.json .devcontainer .envrc \
    .gitconfig .gitmodules .husky .idea .mcp.json .npmrc .pre-commit-config.yaml .profile .ripgreprc \
    .vscode .yarnrc .yarnrc.yml .zprofile .zshenv .zshrc";

/// Built-in subagents that have every tool but the file writers.
const READERS: [&str; 2] = ["Explore", "Plan"];

pub struct Rules {
    project: PathBuf,
    /// From the weakest to the strongest.
    sources: Vec<Source>,
    args: Vec<String>,
}

struct Source {
    settings: Value,
    /// What a pattern that starts with one `/` is relative to.
    anchor: PathBuf,
    /// It is a project's that the user has not trusted, so it allows nothing.
    is_untrusted: bool,
}

/// The file in which Claude Code keeps the user's MCP servers.
pub fn state_file() -> Result<PathBuf> {
    Ok(user_folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"))
}

/// A folder's name under `projects` in that file.
pub fn project_key(folder: &Path) -> String {
    folder.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

impl Rules {
    /// The rules of the Claude Code that runs this hook.
    pub fn of_running(project: &Path) -> Result<Self> {
        let own = env::var("CLAUDE_PID").ok().and_then(|pid| {
            let line = std::fs::read(format!("/proc/{pid}/cmdline")).ok()?;
            Some(String::from_utf8_lossy(&line).split('\0').map(String::from).collect())
        });
        let given = || serde_json::from_str(&env::var(ARGS_VARIABLE).ok()?).ok();
        let args: Vec<String> = own.or_else(given).unwrap_or_default();
        Self::load(project, &args)
    }

    pub fn load(project: &Path, args: &[String]) -> Result<Self> {
        let project = dunce::canonicalize(project)?;
        let mut rules = Self { project: project.clone(), sources: Vec::new(), args: args.to_vec() };
        let user = user_folder("CLAUDE_CONFIG_DIR", ".claude")?;
        rules.read(&user.join("settings.json"), &user)?;
        let (users, workspace) = (rules.sources.len(), Workspace::around(&project));
        // Its worktrees share the local settings of the main checkout.
        if let Some((workspace, main)) =
            workspace.iter().find_map(|it| Some((it, it.main_checkout()?)))
        {
            rules.read(&main.join(SETTINGS), workspace.root())?;
        }
        let root = workspace.as_ref().map(Workspace::root).filter(|root| *root != project);
        for folder in root.into_iter().chain([project.as_path()]) {
            for name in ["settings.json", "settings.local.json"] {
                rules.read(&folder.join(".claude").join(name), folder)?;
            }
        }
        let trusted = files::json(&state_file()?);
        let trusts =
            |it: &Path| trusted["projects"][project_key(it)]["hasTrustDialogAccepted"] == true;
        let is_untrusted = !project.ancestors().any(trusts);
        rules.sources.iter_mut().skip(users).for_each(|source| source.is_untrusted = is_untrusted);
        for given in rules.flag(&["--settings"]).into_iter().take(1) {
            if given.trim_start().starts_with('{') {
                rules.add(settings::parse_json(&given)?, &project);
            } else {
                let file = project.join(given);
                rules.read(&file, file.parent().unwrap_or(&project))?;
            }
        }
        let denied = rules.flag(&["--disallowedTools", "--disallowed-tools"]).join(" ");
        let allowed = rules.flag(&["--allowedTools", "--allowed-tools"]).join(" ");
        let permissions =
            json!({"permissions": {"deny": split_rules(&denied), "allow": split_rules(&allowed)}});
        rules.add(permissions, &project);
        let managed = Path::new(MANAGED);
        let parts = managed.join("managed-settings.d").read_dir().into_iter().flatten().flatten();
        let parts =
            parts.map(|part| part.path()).filter(|part| part.extension() == Some("json".as_ref()));
        for file in [managed.join("managed-settings.json")].into_iter().chain(parts) {
            rules.read(&file, &project)?;
        }
        Ok(rules)
    }

    fn read(&mut self, file: &Path, anchor: &Path) -> Result<()> {
        if let Some(text) = files::read(file)? {
            let settings = settings::parse_json(&text);
            self.add(settings.with_context(|| format!("cannot read {}", file.display()))?, anchor);
        }
        Ok(())
    }

    fn add(&mut self, settings: Value, anchor: &Path) {
        self.sources.push(Source { settings, anchor: anchor.to_owned(), is_untrusted: false });
    }

    /// The words that follow a flag, up to the next flag.
    fn flag(&self, names: &[&str]) -> Vec<String> {
        let (mut values, mut is_open) = (Vec::new(), false);
        for word in self.args.iter().take_while(|word| *word != "--") {
            match word.split_once('=') {
                Some((name, value)) if names.contains(&name) => {
                    values.push(value.to_owned());
                    is_open = false;
                }
                _ if word.starts_with('-') => is_open = names.contains(&word.as_str()),
                _ if is_open => values.push(word.clone()),
                _ => {}
            }
        }
        values
    }

    /// The strongest source's value for a switch.
    fn is_on(&self, pointer: &str) -> bool {
        let mut values =
            self.sources.iter().filter_map(|it| it.settings.pointer(pointer)?.as_bool());
        values.next_back().unwrap_or(false)
    }

    pub fn disable_hooks(&self) -> bool {
        self.is_on("/disableAllHooks") || self.is_on("/allowManagedHooksOnly")
    }

    pub fn has_sandbox(&self) -> bool {
        self.sources.iter().any(|source| source.settings["sandbox"]["enabled"] == true)
    }

    pub fn allows_all_in_sandbox(&self) -> bool {
        let asks =
            |source: &Source| source.settings["sandbox"]["autoAllowBashIfSandboxed"] == false;
        self.is_on("/sandbox/enabled") && !self.sources.iter().any(asks)
    }

    /// The rules of `allow`, `ask` or `deny` that Claude Code heeds.
    pub fn in_force(&self, list: &'static str) -> impl Iterator<Item = &str> {
        let heeded = self.entries(list).filter(move |(it, _)| list != "allow" || !it.is_untrusted);
        heeded.map(|(_, rule)| rule)
    }

    /// The values that the settings give an environment variable.
    pub fn variable(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.sources.iter().filter_map(move |source| source.settings["env"][name].as_str())
    }

    pub fn limits_sources(&self) -> bool {
        self.args.iter().any(|word| word == "--restricted" || word.starts_with("--setting-sources"))
    }

    pub fn decide(&self, event: &Event, tool: &Tool, targets: &[Target]) -> Result<Decision> {
        let writes = tool.access == Access::Writes;
        if writes && event.permission_mode == "plan" {
            return Ok(not_permitted("Claude Code is in plan mode."));
        }
        if writes && self.lacks(event, &["Edit", "Write"]) {
            return Ok(not_permitted("This agent has been given no tool that writes files."));
        }
        // A file that may not be read may not be edited, and `Edit` rules are for every writer.
        let forbidding: &[&str] = match tool.name {
            "read" => &["Read"],
            "edit" => &["Read", "Edit"],
            _ => &["Read", "Edit", "Write"],
        };
        let paths: Vec<_> = targets.iter().flat_map(Target::paths).collect();
        let forbids = |list| {
            paths
                .iter()
                .find_map(|path| Some((self.matching(list, forbidding, path).next()?.1, path)))
        };
        let says = |rule: &str, path: &Path| {
            printable(&format!("Claude Code's rule {rule} covers {}.", path.display()))
        };
        if let Some((rule, path)) = forbids("deny") {
            return Ok(not_permitted(says(rule, path)));
        }
        if let Some((rule, path)) = forbids("ask") {
            return Ok(Decision::Ask(says(rule, path)));
        }
        if writes && let Some(path) = paths.iter().find(|path| self.is_sensitive(path)) {
            return Ok(Decision::Ask(format!("{} configures other programs.", shown(path))));
        }
        if writes && paths.iter().any(|path| self.has_left(&event.cwd, path)) {
            return Ok(not_permitted(
                "This agent works in a worktree, and that file is not in it.",
            ));
        }
        if writes && ["Edit", "Write"].iter().any(|tool| self.has_hooks("PreToolUse", tool)) {
            return Ok(Decision::Ask("Your hooks for Edit and Write do not see this call.".into()));
        }
        let is_free = (!writes || event.permission_mode == "acceptEdits")
            && paths.iter().all(|path| path.starts_with(&self.project));
        Ok(if is_free { Decision::Allow } else { Decision::Leave })
    }

    /// Whether `folder` is in one of the project's worktrees, and `path` in the project outside it.
    fn has_left(&self, folder: &Path, path: &Path) -> bool {
        Workspace::around(folder).is_some_and(|tree| {
            tree.main_checkout().is_some_and(|main| path.starts_with(main))
                && !path.starts_with(tree.root())
        })
    }

    /// Whether the settings have a hook of the user's for this event of `tool`.
    pub fn has_hooks(&self, event: &str, tool: &str) -> bool {
        let lists = self.sources.iter().filter_map(|it| it.settings["hooks"][event].as_array());
        let is_ours = |group: &Value| group["hooks"][0]["args"] == json!(["hook", "claude"]);
        lists.flatten().any(|group| matches(group, tool) && !is_ours(group))
    }

    /// Whether the agent only reads, or has been given none of these tools.
    pub fn lacks(&self, event: &Event, wanted: &[&str]) -> bool {
        let is_wanted = |name: &String| name == "default" || wanted.contains(&name.as_str());
        let tools = self.flag(&["--tools"]);
        event.agent_type.as_deref().is_some_and(|agent| READERS.contains(&agent))
            || !tools.is_empty() && !split_rules(&tools.join(" ")).iter().any(is_wanted)
    }

    fn is_sensitive(&self, path: &Path) -> bool {
        let below = path.strip_prefix(&self.project).unwrap_or(path);
        let below = below.strip_prefix(".claude/worktrees").unwrap_or(below);
        below.iter().any(|name| SENSITIVE.split(' ').any(|it| name.eq_ignore_ascii_case(it)))
    }

    fn entries(&self, list: &'static str) -> impl Iterator<Item = (&Source, &str)> {
        self.sources.iter().flat_map(move |source| {
            let entries = source.settings["permissions"][list].as_array().into_iter().flatten();
            entries.filter_map(move |entry| Some((source, entry.as_str()?)))
        })
    }

    /// The rules of `list` that are about one of `tools`, and cover `path`.
    fn matching<'a>(
        &'a self,
        list: &'static str,
        tools: &'a [&str],
        path: &'a Path,
    ) -> impl Iterator<Item = (&'a Source, &'a str)> {
        self.entries(list).filter(move |(source, rule)| {
            match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
                Some((tool, pattern)) => {
                    tools.contains(&tool) && self.covers(source, pattern, path)
                }
                None => tools.contains(rule),
            }
        })
    }

    /// Patterns are those of `.gitignore`, after a start that says what they are relative to.
    fn covers(&self, source: &Source, pattern: &str, path: &Path) -> bool {
        let (base, pattern) = match pattern.as_bytes() {
            // On Windows, `//c/` is the drive `C:`.
            [b'/', b'/', drive, b'/', ..] if cfg!(windows) => {
                (format!("{}:\\", *drive as char).into(), &pattern[3..])
            }
            [b'/', b'/', ..] => (path.ancestors().last().unwrap_or(path).to_owned(), &pattern[1..]),
            [b'~', b'/', ..] => (env::home_dir().unwrap_or_default(), &pattern[1..]),
            [b'/', ..] => (source.anchor.clone(), pattern),
            _ => (self.project.clone(), pattern.trim_start_matches("./")),
        };
        let Ok(below) = path.strip_prefix(dunce::canonicalize(&base).unwrap_or(base)) else {
            return false;
        };
        let mut builder = GitignoreBuilder::new("");
        let built = builder.case_insensitive(!cfg!(target_os = "linux"));
        let built = built.and_then(|it| it.add_line(None, pattern)).and_then(|it| it.build());
        built.is_ok_and(|glob| glob.matched_path_or_any_parents(below, false).is_ignore())
    }
}

/// Splits at commas and spaces, but not at those inside a rule's parentheses.
fn split_rules(text: &str) -> Vec<String> {
    let mut is_inside = false;
    let parts = text.split(|c: char| {
        is_inside = c == '(' || is_inside && c != ')';
        !is_inside && (c == ',' || c == ' ')
    });
    parts.filter(|part| !part.is_empty()).map(String::from).collect()
}
