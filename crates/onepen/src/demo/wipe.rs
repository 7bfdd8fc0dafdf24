//! The demo's second act: one agent edits, and another runs `git checkout .`.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use anstream::println;
use anyhow::ensure;
use onepen_workspace::Workspace;

use super::{Edit, FILES};
use crate::output::{BAD, FAINT, GOOD};

pub fn run(scratch: &Path, edits: &[Edit]) -> anyhow::Result<()> {
    if which::which("git").is_err() {
        println!("\n{FAINT}With git installed, this also shows `git checkout .`.{FAINT:#}");
        return Ok(());
    }
    let edits: Vec<_> = edits.iter().filter(|edit| edit.agent() == 0).collect();
    println!("\nOne agent makes {} edits, and another runs `git checkout .`.\n", edits.len());
    for (label, way) in [("in a plain shell", "plain"), ("through onepen", "onepen")] {
        let tree = scratch.join(format!("wipe-{way}"));
        let said = wipe(scratch, &tree, way);
        if tree.join(".git").exists() {
            crate::stop::stop(&Workspace::discover(&tree)?)?;
        }
        let (said, mut lost) = (said?, 0);
        for edit in &edits {
            let on_disk = fs::read_to_string(tree.join(edit.file))?;
            lost += usize::from(!on_disk.lines().any(|line| line == edit.edited()));
        }
        let (made, style) = (edits.len(), if lost == 0 { GOOD } else { BAD });
        println!("{label:<24}{made:>13}{:>10}{style}{lost:>7}{style:#}", made - lost);
        said.lines().take(1).for_each(|line| println!("{FAINT}{line}{FAINT:#}"));
        ensure!(
            lost == 0 || way == "plain",
            "Through onepen, {lost} edits were lost. That is a fault: run `onepen doctor`."
        );
    }
    Ok(())
}

/// Returns what the second agent was told.
fn wipe(scratch: &Path, tree: &Path, way: &str) -> anyhow::Result<String> {
    fs::create_dir(tree)?;
    FILES.iter().try_for_each(|(file, text)| fs::write(tree.join(file), text))?;
    let (git, onepen) = (Path::new("git"), std::env::current_exe()?);
    let run = |program: &Path, words: &str| {
        let mut command = Command::new(program);
        // The user's repository, hooks and signing keys have no part in this.
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.to_string_lossy().starts_with("GIT_")) {
            command.env_remove(name);
        }
        command
            .args(words.split(' '))
            .current_dir(tree)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", scratch.join("no-settings"))
            .env("ONEPEN_HOME", scratch.join("state"))
            .stdin(Stdio::null())
            .output()
    };
    for (program, words) in [
        (git, "init -q"),
        (git, "add ."),
        (git, "-c user.name=demo -c user.email=demo@example.invalid commit -qm Start"),
        (&onepen, &format!("demo --agent 0 --way {way}")),
    ] {
        let output = run(program, words)?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "The demo's `{words}` failed: {said}");
    }
    let output = match way {
        "plain" => run(git, "checkout -q .")?,
        _ => run(&onepen, "exec --session agent-1 -- git checkout -q .")?,
    };
    Ok(String::from_utf8_lossy(&output.stderr).into_owned())
}
