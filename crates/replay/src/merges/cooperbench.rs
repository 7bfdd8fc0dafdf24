//! Reads CooperBench: `dataset/PROJECT/TASK/featureN/feature.patch`, and a `Dockerfile` in each task
//! that names its repository and commit.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{commits::files_at, play::Pair};
use crate::history::{chain::Files, oracle::write_all, repository::git};

pub fn load(folder: &Path, repositories: &Path, only: &str) -> Result<Vec<Pair>> {
    let dataset = Some(folder.join("dataset")).filter(|dataset| dataset.is_dir());
    let mut pairs = Vec::new();
    for project in folders(dataset.as_deref().unwrap_or(folder))? {
        for task in folders(&project)? {
            let recipe = fs::read_to_string(task.join("Dockerfile"))?;
            let after = |words: &str| recipe.split_once(words)?.1.split_whitespace().next();
            let (url, commit) = (after("git clone ").zip(after("git checkout ")))
                .with_context(|| format!("{} names no repository and commit", task.display()))?;
            let project = url.rsplit('/').next().unwrap_or(url).trim_end_matches(".git");
            let name = format!("{project}-{}", task.file_name().unwrap_or_default().display());
            let repository = repositories.join(project);
            if !name.contains(only) {
                continue;
            } else if repository.is_dir() {
                pairs.extend(of_task(&name, &task, &repository, commit)?);
            } else {
                println!("Left out {name}: clone {url} as {}", repository.display());
            }
        }
    }
    Ok(pairs)
}

fn folders(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.is_dir());
    paths.sort();
    Ok(paths)
}

fn of_task(name: &str, task: &Path, repository: &Path, commit: &str) -> Result<Vec<Pair>> {
    let patches = (1..).map(|number| task.join(format!("feature{number}/feature.patch")));
    let patches: Vec<_> = patches.take_while(|patch| patch.is_file()).collect();
    let mut paths = BTreeSet::new();
    for patch in &patches {
        let text = fs::read_to_string(patch)?;
        let named = text
            .lines()
            .filter_map(|line| line.strip_prefix("--- a/").or(line.strip_prefix("+++ b/")));
        paths.extend(named.map(|path| path.trim_end().to_owned()));
    }
    let base = files_at(repository, commit, &paths)?;
    let apply = |patch: &PathBuf| -> Result<Files> {
        let tree = tempfile::tempdir()?;
        write_all(tree.path(), &base)?;
        git(tree.path(), &["apply", &std::path::absolute(patch)?.to_string_lossy()])?;
        let read =
            |path: &String| Some((path.clone(), fs::read_to_string(tree.path().join(path)).ok()?));
        Ok(paths.iter().filter_map(read).collect())
    };
    let features = patches.iter().map(apply).collect::<Result<Vec<_>>>()?;
    let mut pairs = Vec::new();
    for (one, first) in (1..).zip(&features) {
        for (other, second) in (1..).zip(&features).skip(one) {
            let (base, first, second) = (base.clone(), first.clone(), second.clone());
            pairs.push(Pair { name: format!("{name}+{one}+{other}"), base, first, second });
        }
    }
    Ok(pairs)
}
