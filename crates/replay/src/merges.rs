//! Plays two changes of one base as two sessions, in each way that a tool offers, beside git.

mod commits;
mod cooperbench;
mod judge;
mod play;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;

use crate::history::{
    chain::Files,
    oracle::{Pick, write_all},
};
use judge::{Parsers, missing_line};
use play::{Pair, Sessions, Way};

/// Play CooperBench's pairs of features as two sessions, beside `git merge-file`
#[derive(clap::Args)]
pub struct PairsArgs {
    /// CooperBench, or its folder `dataset`
    cooperbench: PathBuf,
    /// A folder of clones of its projects, by their names. A task without one is left out
    #[arg(long, value_name = "FOLDER")]
    repositories: PathBuf,
    /// Only the tasks whose names have this in them
    #[arg(long, default_value = "")]
    only: String,
    #[command(flatten)]
    options: Options,
}

/// Play a repository's merge commits as two sessions, beside `git merge-file`
#[derive(clap::Args)]
pub struct MergesArgs {
    repository: PathBuf,
    /// How many merges to play, newest first, of those in which both sides changed one file
    #[arg(long, default_value_t = 200)]
    count: usize,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
struct Options {
    /// How the second session makes its change
    #[arg(long, value_delimiter = ',', default_value = "write,patch,edits,edit")]
    ways: Vec<Way>,
    /// Save the files of each pair that lands here, to run its project's tests on
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
}

pub fn pairs(onepen: &Path, args: &PairsArgs) -> Result<ExitCode> {
    run(
        onepen,
        &cooperbench::load(&args.cooperbench, &args.repositories, &args.only)?,
        &args.options,
    )
}

pub fn merges(onepen: &Path, args: &MergesArgs) -> Result<ExitCode> {
    run(onepen, &commits::load(&args.repository, args.count)?, &args.options)
}

fn run(onepen: &Path, pairs: &[Pair], options: &Options) -> Result<ExitCode> {
    let (mut tally, mut failures) = (BTreeMap::<String, usize>::new(), 0);
    let mut parsers = Parsers::default();
    // A coordinator that has seen many pairs would spend its time on their history.
    for pairs in pairs.chunks(10) {
        let mut sessions = Sessions::start(onepen);
        for pair in pairs {
            let mut count = |what: String| *tally.entry(what).or_default() += 1;
            let by_git = Pick { from: &pair.base, to: &pair.second, onto: &pair.first }.by_git()?;
            let harm_by_git = by_git.as_ref().map(|files| parsers.harm(pair, files)).transpose()?;
            count(match &harm_by_git {
                None => "git: conflicts".into(),
                Some(None) => "git: merges".into(),
                Some(Some(_)) => "git: merges, and breaks the code".into(),
            });
            let save = |by: &str, files: &Files| match &options.save {
                Some(folder) => write_all(&folder.join(by).join(&pair.name), files),
                None => Ok(()),
            };
            by_git.iter().try_for_each(|files| save("Git", files))?;
            for &way in &options.ways {
                let played = sessions.play(pair, way)?;
                let mut faults = Vec::new();
                faults.extend(
                    missing_line(&pair.base, &pair.first, &played.files)
                        .map(|line| ("changed a peer's line", line)),
                );
                if let Some(refusal) = played.refusal {
                    count(format!("{way:?}: refused"));
                    if harm_by_git == Some(None) {
                        faults.push(("refused what git merges", refusal));
                    }
                } else {
                    count(format!("{way:?}: landed"));
                    faults.extend(
                        missing_line(&pair.base, &pair.second, &played.files)
                            .map(|line| ("lost a line", line)),
                    );
                    faults.extend(
                        parsers.harm(pair, &played.files)?.map(|harm| ("broke the code", harm)),
                    );
                    if by_git.as_ref().is_some_and(|files| *files != played.files) {
                        faults.push(("gave other bytes than git", String::new()));
                    }
                    save(&format!("{way:?}"), &played.files)?;
                }
                for (fault, detail) in faults {
                    println!(
                        "{}, {way:?}: {fault}: {}",
                        pair.name,
                        detail.lines().next().unwrap_or("")
                    );
                    count(format!("{way:?}: FAILED, {fault}"));
                    failures += 1;
                }
            }
        }
    }
    println!();
    tally.iter().for_each(|(what, count)| println!("{count:>6}  {what}"));
    println!("pairs: {} played, {failures} faults", pairs.len());
    Ok(if failures == 0 && !pairs.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
