//! `cargo xtask mutants`: takes each flush and each check out in turn, and demands that a test
//! goes red.
//!
//! A scratch copy of the project holds all the mutants, each behind a switch, so one build serves.

mod table;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use table::MUTANTS;

use crate::project::{self, root};
use crate::proof;

/// The variable that names the one mutant which is switched on.
const SWITCH: &str = "ONEPEN_MUTANT";

#[derive(clap::Args)]
pub struct Args {
    /// Run only the mutants whose names hold one of these words
    names: Vec<String>,
}

struct Mutant {
    name: &'static str,
    /// Below `crates/`.
    file: &'static str,
    /// Text that the file holds once, spacing aside. The expression in «guillemets» is taken out.
    quote: &'static str,
    instead: &'static str,
    judge: Judge,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Judge {
    /// The tests of `crates/proof` that this filter picks.
    Tests(&'static str),
    /// Real power cuts, which need root.
    Volumes,
}

impl Mutant {
    /// Where in its file's `source` the expression is.
    fn span(&self, source: &str) -> Result<Range<usize>> {
        let squeezed = |text: &str| text.replace(|it: char| it.is_ascii_whitespace(), "");
        let parts: Vec<_> = self.quote.split(['«', '»']).map(squeezed).collect();
        let found: Vec<_> =
            squeezed(source).match_indices(&parts.concat()).map(|it| it.0).collect();
        let (&[at], [before, expression, _]) = (&found[..], &parts[..]) else {
            let Self { name, file, quote, .. } = self;
            bail!(
                "crates/{file} must hold {quote} once: see \"{name}\" in xtask/src/mutants/table.rs"
            );
        };
        let places = source.bytes().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace());
        let places: Vec<_> = places.map(|(place, _)| place).skip(at + before.len()).collect();
        Ok(places[0]..places[expression.len() - 1] + 1)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let wanted = |mutant: &&Mutant| args.names.iter().any(|word| mutant.name.contains(word));
    let mut chosen: Vec<_> =
        MUTANTS.iter().filter(|it| args.names.is_empty() || wanted(it)).collect();
    chosen.dedup_by_key(|mutant| mutant.name);
    ensure!(!chosen.is_empty(), "no mutant has such a name");
    let copy = root().join("target/mutants");
    mirror(&copy)?;
    let (tests, binary) = (build(&copy)?, copy.join("target/debug/onepen-proof"));
    let verdict = |judge, mutant| match judge {
        Judge::Tests(filter) => failure(Command::new(&tests).arg(filter), mutant),
        Judge::Volumes => failure(Command::new(&binary).args(["power-cut", "--cuts=60"]), mutant),
    };
    for judge in chosen.iter().map(|mutant| mutant.judge).collect::<BTreeSet<_>>() {
        if let Some(failure) = verdict(judge, "")? {
            bail!("with no mutant, this fails: {failure}");
        }
    }

    let mut caught = 0;
    for Mutant { name, judge, .. } in &chosen {
        let failure = verdict(*judge, name)?;
        caught += usize::from(failure.is_some());
        match failure {
            Some(test) => println!("caught    {name:<38} {test}"),
            None => println!("SURVIVED  {name}"),
        }
    }
    println!("{caught} of {} mutants were caught", chosen.len());
    ensure!(caught == chosen.len(), "write a test for each survivor");
    Ok(())
}

/// The source of `file` with a switch around each expression that a mutant takes out.
fn with_switches(file: &str, mut source: String) -> Result<String> {
    let mut insertions = Vec::new();
    for mutant in MUTANTS.iter().filter(|mutant| mutant.file == file) {
        let (Mutant { name, instead, .. }, span) = (mutant, mutant.span(&source)?);
        let is_on = format!("::std::env::var({SWITCH:?}).as_deref() == Ok({name:?})");
        insertions.push((span.start, span.len(), format!("(if {is_on} {{ {instead} }} else {{ ")));
        insertions.push((span.end, 0, " })".into()));
    }
    if !insertions.is_empty() {
        insertions.push((0, 0, "#![allow(unused)] ".into()));
    }
    // From the end, and the inner of two that start together first.
    insertions.sort_by_key(|(at, length, _)| (Reverse(*at), *length));
    insertions.iter().for_each(|(at, _, text)| source.insert_str(*at, text));
    Ok(source)
}

/// Copies the project, leaving equal files alone so that an earlier run's build still serves.
fn mirror(copy: &Path) -> Result<()> {
    for file in project::files(&["."])? {
        let (mut bytes, to) = (fs::read(root().join(&file))?, copy.join(&file));
        if let Some(file) = file.strip_prefix("crates/").filter(|file| file.ends_with(".rs")) {
            bytes = with_switches(file, String::from_utf8(bytes)?)?.into();
        }
        if fs::read(&to).ok().as_ref() != Some(&bytes) {
            fs::create_dir_all(to.parent().unwrap_or(copy))?;
            fs::write(to, bytes)?;
        }
    }
    Ok(())
}

/// Builds the tests of `crates/proof` in the copy, and returns their binary.
fn build(copy: &Path) -> Result<PathBuf> {
    let mut build = proof::build();
    build.current_dir(copy).env("CARGO_TARGET_DIR", copy.join("target"));
    project::output(build.arg("--message-format=json-render-diagnostics"))?
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .filter(|built| built["target"]["name"] == "proof")
        .find_map(|built| built["executable"].as_str().map(PathBuf::from))
        .context("Cargo built no tests")
}

/// The test or the case that fails with this mutant switched on, if any does.
fn failure(trial: &mut Command, mutant: &str) -> Result<Option<String>> {
    let tried = trial.env(SWITCH, mutant).env("RUST_BACKTRACE", "0").output()?;
    if tried.status.success() {
        return Ok(None);
    }
    let said = String::from_utf8_lossy(&[tried.stdout, tried.stderr].concat()).into_owned();
    let culprit = |line: &str| {
        let test = line.strip_prefix("---- ").and_then(|line| line.split(' ').next());
        test.or_else(|| line.strip_prefix("the failing case: ")).map(String::from)
    };
    // A run that could not start is an error, never a catch.
    let culprit = said.lines().find_map(culprit);
    culprit.map(Some).with_context(|| format!("the tests did not run:\n{said}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mutant_still_fits_its_file() {
        let misfit = |mutant: &Mutant| {
            let source = fs::read_to_string(root().join("crates").join(mutant.file));
            Some(mutant.span(&source.unwrap_or_default()).err()?.to_string())
        };
        let misfits: Vec<_> = MUTANTS.iter().filter_map(misfit).collect();
        assert!(misfits.is_empty(), "{}", misfits.join("\n"));
    }
}
