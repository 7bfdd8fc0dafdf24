//! Checks the tree and the log of a busy day against who really wrote what.

use std::{
    collections::{BTreeSet, HashMap},
    ops::AddAssign,
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{
    report::{Figure, Row, Target},
    rig::{Checkout, run},
};

pub const PERSON: &str = "person";

#[derive(Default)]
pub struct Day {
    words: usize,
    pub writes: Vec<Written>,
    /// For each revert of a session's own file, a word that it took away.
    pub reverts: Vec<String>,
}

pub struct Written {
    word: String,
    author: String,
    file: String,
    by_shell: bool,
    /// Its own author has since run something that may drop it.
    is_given_up: bool,
}

impl Written {
    pub fn new(word: String, author: &str, file: &str, by_shell: bool) -> Self {
        Self { word, author: author.into(), file: file.into(), by_shell, is_given_up: false }
    }
}

impl Day {
    pub fn word(&mut self, author: &str) -> String {
        self.words += 1;
        format!("{author}_wrote_{:04}", self.words)
    }

    pub fn give_up(&mut self, author: &str, file: Option<&str>) {
        for write in self.writes.iter_mut().filter(|write| write.author == author) {
            write.is_given_up |= file.is_none_or(|file| file == write.file);
        }
    }
}

#[derive(Default)]
pub struct Tally {
    writes: usize,
    shell_writes: usize,
    reverts: usize,
    lost: usize,
    /// Lost, and overwritten before onepen had seen them.
    unseen: usize,
    miscredited: usize,
    uncertain: usize,
    reverts_put_back: usize,
}

impl Tally {
    pub fn of(checkout: &Checkout, day: &Day) -> Result<Self> {
        let credits = credits(checkout)?;
        let files = BTreeSet::from_iter(day.writes.iter().map(|write| write.file.as_str()));
        let owners = owners(checkout, files)?;
        let is_there =
            |word: &str, file: &str| checkout.text(file).is_ok_and(|it| it.contains(word));
        let mut tally =
            Self { writes: day.writes.len(), reverts: day.reverts.len(), ..Self::default() };
        for write in &day.writes {
            let credit = credits.get(&write.word);
            let is_lost = !write.is_given_up && !is_there(&write.word, &write.file);
            let is_wrong =
                credit.is_some_and(|it| it.as_ref().is_some_and(|it| *it != write.author));
            let is_wrong =
                is_wrong || owners.get(&write.word).is_some_and(|it| *it != write.author);
            let is_back = day.reverts.contains(&write.word) && is_there(&write.word, &write.file);
            tally.shell_writes += usize::from(write.by_shell);
            tally.lost += usize::from(is_lost && credit.is_some());
            tally.unseen += usize::from(is_lost && credit.is_none());
            tally.miscredited += usize::from(is_wrong);
            tally.uncertain += usize::from(write.by_shell && credit == Some(&None));
            tally.reverts_put_back += usize::from(is_back);
            if is_lost || is_wrong || is_back {
                eprintln!(
                    "{} in {}: lost {is_lost}, back {is_back}, credited to {credit:?}",
                    write.word, write.file
                );
            }
        }
        Ok(tally)
    }

    pub fn rows(&self, trace: bool) -> Vec<Row> {
        let mode = if trace { "traced" } else { "`trace = false`" };
        let row = |what: &str,
                   count: usize,
                   (name, all): (&'static str, usize),
                   untraced: Option<f64>| {
            let most = if trace { Some(0.0) } else { untraced };
            let against = (name, Figure::Count(all as f64));
            Row::ratio(
                format!("Busy days, {mode}: {what}"),
                count as f64,
                against,
                most.map(Target::AtMost),
            )
        };
        let (writes, shell_writes) = (("writes", self.writes), ("shell writes", self.shell_writes));
        vec![
            row("writes seen and lost", self.lost, writes, Some(0.0)),
            row("writes overwritten before any notice", self.unseen, writes, None),
            row("certain, with the wrong author", self.miscredited, writes, Some(0.01)),
            row("uncertain", self.uncertain, shell_writes, Some(0.25)),
            row(
                "own reverts put back",
                self.reverts_put_back,
                ("reverts", self.reverts),
                Some(0.03),
            ),
        ]
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.writes += other.writes;
        self.shell_writes += other.shell_writes;
        self.reverts += other.reverts;
        self.lost += other.lost;
        self.unseen += other.unseen;
        self.miscredited += other.miscredited;
        self.uncertain += other.uncertain;
        self.reverts_put_back += other.reverts_put_back;
    }
}

/// Each line that a change has added, with the author of the first that did. `None` is uncertain.
fn credits(checkout: &Checkout) -> Result<HashMap<String, Option<String>>> {
    let mut credits = HashMap::new();
    for line in run(&mut checkout.onepen(&["log", "--json", "--limit", "10000"]))?.lines().rev() {
        let change: Value = serde_json::from_str(line)?;
        let text = |field: &str| change[field].as_str().context("the log lacks a field");
        if text("outcome")? != "applied" {
            continue;
        }
        let author = match text("kind")? {
            "uncertain" => None,
            "outside" => Some(PERSON.to_owned()),
            _ => Some(text("session")?.to_owned()),
        };
        for added in run(&mut checkout.onepen(&["diff", text("id")?]))?.lines() {
            credits
                .entry(added.strip_prefix('+').unwrap_or_default().to_owned())
                .or_insert(author.clone());
        }
    }
    Ok(credits)
}

/// The uncommitted lines of these files that `blame` is certain of, each with its owner.
fn owners(checkout: &Checkout, files: BTreeSet<&str>) -> Result<HashMap<String, String>> {
    let mut owners = HashMap::new();
    for file in files.into_iter().filter(|file| checkout.root.join(file).exists()) {
        for line in run(&mut checkout.onepen(&["blame", "--json", file]))?.lines() {
            let line: Value = serde_json::from_str(line)?;
            let (Some(text), Some(owner)) = (line["text"].as_str(), line["session"].as_str())
            else {
                continue;
            };
            if line["uncertain"] != true {
                owners.insert(text.trim_end().to_owned(), owner.replace("outside", PERSON));
            }
        }
    }
    Ok(owners)
}
