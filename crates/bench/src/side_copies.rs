//! `exec --mine` against a new work tree with an install, on real projects from their registries.

use std::{path::Path, process::Command};

use anyhow::{Context, Result};

use crate::{
    report::{Figure, Row, Target},
    rig::{Checkout, Rig, run},
    sample::{in_turns, timed},
};

struct Project {
    name: &'static str,
    /// Scripts for `sh`: one puts the source in the working folder, and one installs what it needs.
    fetch: &'static str,
    install: &'static str,
    /// It fails unless the dependencies are there.
    check: &'static [&'static str],
}

const PROJECTS: [Project; 2] = [
    Project {
        name: "Express",
        fetch: "tar xzf $(npm pack --silent express@5.1.0) --strip-components 1 && rm *.tgz &&
                npm install --package-lock-only --silent",
        install: "npm ci --prefer-offline --no-audit --silent",
        check: &["node_modules/.bin/mocha", "--version"],
    },
    Project {
        name: "Flask",
        fetch: "python3 -m pip download --quiet --no-deps --no-binary flask flask==3.1.2 &&
                tar xzf flask-*.tar.gz --strip-components 1 && rm flask-*.tar.gz",
        install: "python3 -m venv .venv && .venv/bin/pip install --quiet --editable . pytest==8.4.2",
        check: &[".venv/bin/pytest", "--version"],
    },
];

pub fn mine(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for project in &PROJECTS {
        rows.extend(measure(rig, project).context(project.name)?);
    }
    Ok(rows)
}

fn measure(rig: &Rig, project: &Project) -> Result<[Row; 4]> {
    let checkout = rig.checkout()?;
    script(&checkout.root, project.fetch)?;
    checkout.write(".gitignore", "node_modules\n.venv\n__pycache__\n")?;
    checkout.commit_all()?;
    script(&checkout.root, project.install)?;
    let exec = |more: &[&str], command: &[&str]| {
        timed(|| {
            run(checkout.onepen(&["exec", "--session", "ann"]).args(more).arg("--").args(command))
        })
    };
    let edit = || exec(&[], &["sh", "-c", "echo more >> README.md"]);
    edit()?;

    let other = checkout.root.with_file_name("other");
    let work_tree = timed(|| {
        checkout.git(&["worktree", "add", "--quiet", "../other"])?;
        script(&other, project.install)
    })?;
    let first = exec(&["--mine"], &["true"])?;
    let copy = run(&mut checkout.onepen(&["exec", "--session", "ann", "--mine", "--", "pwd"]))?;
    let copy = Path::new(copy.trim_end()).parent().context("the copy has no folder")?.to_owned();
    let [copy_bytes, work_tree_bytes] = [copy, other].map(|it| new_bytes(&checkout, &it));
    exec(&["--mine"], project.check)?;

    let [status, plain, same, edited] = in_turns(
        rig.scale(10),
        3,
        [
            &mut || timed(|| checkout.git(&["status", "--porcelain"])),
            &mut || exec(&[], &["true"]),
            &mut || exec(&["--mine"], &["true"]),
            &mut || edit().and_then(|_| exec(&["--mine"], &["true"])),
        ],
    )?;
    let (name, against) = (project.name, "`git worktree add` and an install");
    let later = |work: String, seconds: f64| {
        Row::time(work, seconds - plain.median(), ("`git status`", status.median()), 2.0)
    };
    Ok([
        Row::time(format!("The first `--mine` in {name}"), first, (against, work_tree), 0.2),
        Row::ratio(
            "The room that it takes",
            copy_bytes?,
            (against, Figure::Bytes(work_tree_bytes?)),
            Some(Target::AtMost(0.2)),
        ),
        later("What a later `--mine` adds to `exec`".into(), same.median()),
        later("The same after an edit".into(), edited.median()),
    ])
}

/// With the user's own settings, which say where the registry and its cache are.
fn script(folder: &Path, text: &str) -> Result<String> {
    run(Command::new("sh").args(["-c", text]).current_dir(folder))
}

/// What a folder takes beyond the tree, since `du` counts a file with two names once.
fn new_bytes(checkout: &Checkout, folder: &Path) -> Result<f64> {
    let listing = run(Command::new("du").arg("-sk").arg(&checkout.root).arg(folder))?;
    let size = listing.lines().last().and_then(|line| line.split('\t').next());
    Ok(size.context("du has printed nothing")?.parse::<f64>()? * 1024.0)
}
