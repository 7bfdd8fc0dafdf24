//! Judges a merged result, with no code of onepen's: by counting lines, and by Python's own parser.

use std::{collections::HashMap, fs, process::Command};

use anyhow::{Context, Result};

use super::play::Pair;
use crate::history::chain::Files;

/// Prints what Python finds wrong with a file, and each name that a body defines or imports twice.
const CHECK: &str = include_str!("check.py");

/// A line that `side` added and `result` lacks. A comma at its end does not count.
pub fn missing_line(base: &Files, side: &Files, result: &Files) -> Option<String> {
    let count = |files: &Files, path: &str| {
        let mut counts = HashMap::<String, usize>::new();
        for line in files.get(path).into_iter().flat_map(|text| text.lines()) {
            *counts.entry(line.trim_end().trim_end_matches(',').to_owned()).or_default() += 1;
        }
        counts
    };
    side.keys().filter(|path| side.get(*path) != result.get(*path)).find_map(|path| {
        let [base, side, result] = [base, side, result].map(|files| count(files, path));
        let is_missing = |(line, count): &(String, usize)| {
            let added = count.saturating_sub(base.get(line).copied().unwrap_or(0));
            !line.is_empty() && result.get(line).copied().unwrap_or(0) < added
        };
        side.into_iter().filter(is_missing).map(|(line, _)| format!("{path}: {line}")).min()
    })
}

/// What Python has said of each text so far.
#[derive(Default)]
pub struct Parsers(HashMap<String, Vec<String>>);

impl Parsers {
    /// A fault of a Python or JSON file of `result` that neither side has.
    pub fn harm(&mut self, pair: &Pair, result: &Files) -> Result<Option<String>> {
        for (path, text) in result {
            let inputs = [&pair.first, &pair.second].map(|files| files.get(path));
            let Some(kind @ ("py" | "json")) = path.rsplit('.').next() else { continue };
            if inputs.contains(&Some(text)) {
                continue;
            }
            let mut faults = self.faults(kind, text)?;
            for input in inputs.into_iter().flatten() {
                if !faults.is_empty() {
                    let known = self.faults(kind, input)?;
                    faults.retain(|fault| !known.contains(fault));
                }
            }
            if let Some(fault) = faults.first() {
                return Ok(Some(format!("{path}: {fault}")));
            }
        }
        Ok(None)
    }

    fn faults(&mut self, kind: &str, text: &str) -> Result<Vec<String>> {
        if !self.0.contains_key(text) {
            let folder = tempfile::tempdir()?;
            let file = folder.path().join(format!("merged.{kind}"));
            fs::write(&file, text)?;
            let python = if cfg!(windows) { "python" } else { "python3" };
            let ran = Command::new(python).args(["-I", "-S", "-c", CHECK]).arg(file).output();
            let ran = ran.context("Python judges the results, and could not be run")?;
            anyhow::ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
            let faults = String::from_utf8(ran.stdout)?.lines().map(str::to_owned).collect();
            self.0.insert(text.to_owned(), faults);
        }
        Ok(self.0[text].clone())
    }
}
