//! Gemini CLI's modes and policies for its own file tools, applied to onepen's.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use ignore::gitignore::Gitignore;
use onepen_client::{Access, TOOLS, Tool};
use onepen_protocol::printable;
use regex_automata::meta::Regex;
use serde_json::{Value, json};

use super::config::{PREFIX, SYSTEM, settings, user};
use crate::files;
use crate::hook::call::{GIT_COMMIT, Target, not_permitted};
use crate::hook::event::Decision;
use crate::system::text_of;

/// Holds the policies that `onepen run` saw among Gemini CLI's arguments, as JSON.
const GIVEN_VARIABLE: &str = "ONEPEN_GEMINI_POLICIES";

/// Reading needs no approval, and writing none where edits are accepted. Any rule of the user's
/// own has a higher priority, and plan mode's denial stands because no rule here names that mode.
pub fn ours() -> String {
    let names = |accesses: &[Access]| {
        let tools = TOOLS.iter().filter(|tool| accesses.contains(&tool.access));
        json!(tools.map(|tool| format!("{PREFIX}{}", tool.name)).collect::<Vec<_>>())
    };
    let rule = "[[rule]]\ndecision = \"allow\"\npriority = 0";
    format!(
        "# Written by onepen, which also removes it.\n\n\
         {rule}\ntoolName = {}\n\n{rule}\ntoolName = {}\nmodes = [\"autoEdit\"]\n",
        names(&[Access::Reads, Access::Coordinates]),
        names(&[Access::Writes])
    )
}

/// Adds onepen's policy to those that this run would have had, and tells the hook of the user's.
pub fn add_to_run(folder: &Path, args: &[OsString], command: &mut Command) -> Result<()> {
    let words: Vec<_> = args.iter().map(|word| word.to_string_lossy()).collect();
    let given = |flag: &str| -> Vec<String> {
        let values =
            words.iter().enumerate().filter_map(|(at, word)| match word.strip_prefix(flag)? {
                "" => words.get(at + 1).map(|value| &**value),
                rest => rest.strip_prefix('='),
            });
        values.flat_map(|value| value.split(',')).map(|path| path.trim().to_owned()).collect()
    };
    let mut paths =
        vec![text_of(&files::bundle(&[("onepen.toml", &ours())])?.join("onepen.toml"))?];
    // The flag replaces `policyPaths`, which replaces the user's folder of policies.
    if given("--policy").is_empty() {
        let settings = settings(folder)?;
        let own = listed(&settings[..1], "/policyPaths");
        ensure!(
            listed(&settings[1..], "/policyPaths").is_empty(),
            "this project sets `policyPaths`, which onepen may not load for you. Give them with --policy."
        );
        if own.is_empty() {
            paths.push(text_of(&user()?.join("policies"))?);
        }
        paths.extend(own.into_iter().map(String::from));
    }
    ensure!(
        !paths.iter().any(|path| path.contains(',')),
        "Gemini CLI cannot be given a policy whose path has a comma. Use `onepen setup gemini`."
    );
    command.args(paths.iter().map(|path| format!("--policy={path}")));
    command.env(
        GIVEN_VARIABLE,
        json!([given("--policy"), given("--admin-policy")].concat()).to_string(),
    );
    Ok(())
}

fn listed<'a>(settings: &'a [Value], pointer: &str) -> Vec<&'a str> {
    let lists = settings.iter().filter_map(|settings| settings.pointer(pointer)?.as_array());
    lists.flatten().filter_map(Value::as_str).collect()
}

/// What the user's settings and policies would say if the built-in tool touched `targets`.
pub fn decide(folder: &Path, tool: &Tool, targets: &[Target]) -> Result<Decision> {
    let builtin = match tool.name {
        "read" => "read_file",
        "edit" => "replace",
        _ => "write_file",
    };
    let settings = settings(folder)?;
    if let Some(denial) = leaves_out(&settings, builtin) {
        return Ok(denial);
    }
    let included = listed(&settings, "/context/includeDirectories").into_iter().chain(["."]);
    let folders = included.filter_map(|it| dunce::canonicalize(place(folder, it)).ok());
    let (folders, rules): (Vec<_>, _) = (folders.collect(), rules_in_force(folder, &settings)?);

    let mut decision = Decision::Leave;
    for path in targets.iter().flat_map(Target::paths) {
        let shown = printable(&path.to_string_lossy());
        let Some(relative) = folders.iter().rev().find_map(|it| path.strip_prefix(it).ok()) else {
            return Ok(not_permitted(format!("{shown} is outside Gemini CLI's folders.")));
        };
        if relative.iter().any(|name| is_blocked(&name.to_string_lossy().to_lowercase())) {
            return Ok(not_permitted(format!("Gemini CLI keeps its file tools from {shown}.")));
        }
        if tool.name == "read"
            && let Some(list) = ignoring(&settings, path, relative)
        {
            return Ok(not_permitted(format!(
                "Gemini CLI reads no file that {list} covers, such as {shown}."
            )));
        }
        let covering =
            rules.iter().filter(|rule| [path, relative].iter().any(|it| covers(rule, builtin, it)));
        let why = format!("A policy of Gemini CLI's for {builtin} covers {shown}.");
        match covering.max_by_key(|rule| rule["priority"].as_i64()).map(|rule| &rule["decision"]) {
            Some(verdict) if verdict == "deny" => return Ok(not_permitted(why)),
            Some(verdict) if verdict == "ask_user" => decision = Decision::Ask(why),
            _ => {}
        }
    }
    Ok(decision)
}

/// What they would say to `git commit`. Without their word, Gemini CLI asks as it would for that.
pub fn decide_commit(folder: &Path) -> Result<Decision> {
    const SHELL: &str = "run_shell_command";
    let settings = settings(folder)?;
    if let Some(denial) = leaves_out(&settings, SHELL) {
        return Ok(denial);
    }
    let arguments = format!("{{\0\"command\":{}\0}}", json!(GIT_COMMIT));
    let covering = rules_in_force(folder, &settings)?.into_iter().filter(|rule| {
        let prefixes = &rule["commandPrefix"];
        let mut each = prefixes.as_array().into_iter().flatten().chain([prefixes]);
        let pattern =
            rule["commandRegex"].as_str().map(|it| Regex::new(&format!("^(?:{it})")).ok());
        applies(rule, SHELL, &arguments)
            && (prefixes.is_null()
                || each.any(|it| it.as_str().is_some_and(|it| GIT_COMMIT.starts_with(it))))
            && pattern.is_none_or(|it| it.is_some_and(|regex| regex.is_match(GIT_COMMIT)))
    });
    let why = "A policy of Gemini CLI's covers `git commit`.".to_owned();
    Ok(match covering.max_by_key(|rule| rule["priority"].as_i64()) {
        Some(rule) if rule["decision"] == "deny" => not_permitted(why),
        Some(rule) if rule["decision"] == "ask_user" => Decision::Ask(why),
        _ => Decision::Leave,
    })
}

fn leaves_out(settings: &[Value], builtin: &str) -> Option<Decision> {
    let core = listed(settings, "/tools/core");
    let is_out = listed(settings, "/tools/exclude").contains(&builtin)
        || !core.is_empty() && !core.contains(&builtin);
    is_out.then(|| not_permitted(format!("Gemini CLI's settings leave out {builtin}.")))
}

fn place(folder: &Path, path: &str) -> PathBuf {
    match path.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => folder.join(path),
    }
}

fn rules_in_force(folder: &Path, settings: &[Value]) -> Result<Vec<Value>> {
    let given = env::var(GIVEN_VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok());
    let given: Vec<String> = given.unwrap_or_default();
    let mut policies =
        ["/policyPaths", "/adminPolicyPaths"].map(|it| listed(settings, it)).concat();
    policies.extend(given.iter().map(String::as_str));
    let standard = [user()?.join("policies"), Path::new(SYSTEM).join("policies")];
    Ok(rules(policies.into_iter().map(|path| place(folder, path)).chain(standard)))
}

/// Names that Gemini CLI lets no file tool touch, whatever the settings say.
fn is_blocked(name: &str) -> bool {
    match name.strip_prefix(".env.") {
        Some(rest) => !["example", "sample", "template", "dist"].contains(&rest),
        None => {
            matches!(name, ".env" | ".git" | "node_modules")
                || name.starts_with("gha-creds-") && name.ends_with(".json")
        }
    }
}

/// The kind of ignore file that keeps `read_file` from `path`, which is `relative` to its folder.
fn ignoring(settings: &[Value], path: &Path, relative: &Path) -> Option<&'static str> {
    let lists = [(".geminiignore", "respectGeminiIgnore"), (".gitignore", "respectGitIgnore")];
    lists.into_iter().find_map(|(list, switch)| {
        let is_on =
            settings.iter().rev().find_map(|it| it["context"]["fileFiltering"][switch].as_bool());
        let folders = path.ancestors().skip(1).take(relative.components().count());
        let mut verdicts = folders.filter_map(|folder| {
            let (patterns, _) = Gitignore::new(folder.join(list));
            let verdict = patterns.matched_path_or_any_parents(path, false);
            (!verdict.is_none()).then(|| verdict.is_ignore())
        });
        (is_on != Some(false) && verdicts.next()?).then_some(list)
    })
}

/// The rules in each file, or in each folder's files.
fn rules(places: impl Iterator<Item = PathBuf>) -> Vec<Value> {
    let files = places.flat_map(|place| match place.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![place],
    });
    let files = files.filter(|file| file.extension() == Some("toml".as_ref()));
    files
        .flat_map(|file| files::toml(&file)["rule"].as_array().cloned().unwrap_or_default())
        .collect()
}

fn covers(rule: &Value, builtin: &str, path: &Path) -> bool {
    applies(rule, builtin, &format!("{{\0\"file_path\":{}\0}}", json!(path.to_string_lossy())))
}

fn applies(rule: &Value, builtin: &str, arguments: &str) -> bool {
    let names = &rule["toolName"];
    let is_named =
        names == builtin || names.as_array().is_some_and(|it| it.contains(&json!(builtin)));
    // A hook is not told the mode. So a rule for some modes forbids in all, and allows in none.
    let is_in_mode = rule["modes"].as_array().is_none_or(|modes| {
        modes.is_empty() || rule["decision"] != "allow" && modes.iter().any(|mode| mode != "plan")
    });
    let pattern = rule["argsPattern"].as_str();
    is_named
        && is_in_mode
        && rule["mcpName"].is_null()
        && pattern.is_none_or(|it| Regex::new(it).is_ok_and(|regex| regex.is_match(arguments)))
}
