//! Plays a chain in a scratch repository, and then commits or undoes its sessions by one plan.
//!
//! An error's outermost context is the kind of fault, by which a run counts them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Error, Result, anyhow};
use onepen_testkit::{Ran, Scratch};
use serde_json::Value;

use super::{
    chain::{Chain, Files, SESSIONS, Way, changed},
    oracle::{self, Pick},
    play,
};

/// The most lines that are shown of a wrong result.
const DIFF_LINES: usize = 40;

#[derive(Debug, PartialEq)]
pub enum Plan {
    InOrder,
    /// Commits the sessions in this order, and then what was refused.
    Reordered(Vec<usize>),
    /// Undoes each session and then that undo, and ends by committing in order.
    Undo,
}

impl Plan {
    /// The plans follow from the chain alone, so a saved chain fails again in the same way.
    pub fn all(chain: &Chain, orders: usize) -> Vec<Self> {
        let mut plans = vec![Self::InOrder, Self::Undo];
        let mut dice = fastrand::Rng::with_seed(chain.name.bytes().map(u64::from).sum());
        let mut order = Vec::from_iter(0..chain.ways.len());
        let others = (1..=order.len()).product::<usize>() - 1;
        while plans.len() < 2 + orders.min(others) {
            dice.shuffle(&mut order);
            if !order.is_sorted() && !plans.contains(&Self::Reordered(order.clone())) {
                plans.push(Self::Reordered(order.clone()));
            }
        }
        plans
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::InOrder => "in order",
            Self::Reordered(_) => "other order",
            Self::Undo => "undo",
        }
    }
}

pub struct Check<'a> {
    chain: &'a Chain,
    tree: Scratch,
    /// What went as it may, for the tally.
    pub seen: Vec<&'static str>,
}

impl<'a> Check<'a> {
    pub fn new(onepen: &Path, chain: &'a Chain) -> Self {
        Self { chain, tree: Scratch::new(onepen), seen: Vec::new() }
    }

    /// Leaves the work tree and its state on disk, and says where.
    pub fn keep(self) -> PathBuf {
        let root = self.tree.root().to_owned();
        self.tree.run(&["stop"]);
        std::mem::forget(self.tree);
        root
    }

    pub fn run(&mut self, plan: &Plan) -> Result<()> {
        self.play()?;
        match plan {
            Plan::InOrder => self.commit_in_order()?,
            Plan::Reordered(order) => self.commit_reordered(order)?,
            Plan::Undo => {
                (0..self.chain.ways.len()).try_for_each(|session| self.undo(session))?;
                self.commit_in_order().context("a commit after undone undos went wrong")?;
            }
        }
        same(self.chain.last(), &self.on_disk()?).context("committing changed the files")
    }

    fn play(&mut self) -> Result<()> {
        let Chain { versions, ways, .. } = self.chain;
        oracle::write_all(self.tree.root(), &versions[0])?;
        self.tree.git(&["add", "-A"]);
        self.tree.git(&["commit", "-q", "--allow-empty", "-m", "The first version"]);
        for (session, name) in SESSIONS.into_iter().enumerate().take(ways.len()) {
            let (old, new) = (&versions[session], &versions[session + 1]);
            if !self.uses_shell(session) {
                let way = if ways[session] == Way::Shell { Way::Write } else { ways[session] };
                play::by_tools(&mut self.tree.mcp(name), way, old, new)
                    .context("a tool call was refused")?;
            } else if play::by_shell(&self.tree, name, old, new)?.code != Some(0) {
                // A commit that takes out an earlier one's lines is a drop, when a command makes it.
                self.seen.push("a command was put back, and a write finished its work");
                play::by_tools(&mut self.tree.mcp(name), Way::Write, &self.on_disk()?, new)
                    .context("a tool call was refused")?;
            }
            same(new, &self.on_disk()?).context("a session left other bytes than it meant to")?;
        }
        Ok(())
    }

    /// A command's formatting is committed with the lines that it lays out, so it has no version of
    /// its own. A tool makes a commit that only changes the spacing of a file.
    fn uses_shell(&self, session: usize) -> bool {
        let Chain { versions, ways, .. } = self.chain;
        let (old, new) = (&versions[session], &versions[session + 1]);
        let only_respaces = changed(old, new).into_iter().any(|path| {
            let [old, new] =
                [old, new].map(|files| Some(files.get(path)?.replace(char::is_whitespace, "")));
            old == new
        });
        (ways[session] == Way::Shell && !only_respaces) || !play::suits_tools(old, new)
    }

    fn commit_in_order(&mut self) -> Result<()> {
        for (session, version) in self.chain.versions[1..].iter().enumerate() {
            let ran = self.commit(session);
            if ran.code != Some(0) {
                return Err(said(session, &ran).context("a commit was refused"));
            }
            same(version, &self.in_head())
                .context(SESSIONS[session])
                .context("a commit is not the historical version")?;
            self.seen.push("a commit is the historical version");
        }
        Ok(())
    }

    fn commit_reordered(&mut self, order: &[usize]) -> Result<()> {
        let versions = &self.chain.versions;
        let mut head = versions[0].clone();
        for &session in order {
            let (ran, result) = (self.commit(session), self.in_head());
            let pick = Pick { from: &versions[session], to: &versions[session + 1], onto: &head };
            self.judge(session, &pick, &ran, &result)?;
            head = result;
        }
        for session in 0..order.len() {
            self.commit(session);
        }
        same(self.chain.last(), &self.in_head()).context("all commits do not add up to the files")
    }

    fn undo(&mut self, session: usize) -> Result<()> {
        let (versions, last) = (&self.chain.versions, self.chain.last());
        let ran = self.for_session(session, &["undo", "--json"]);
        let pick = Pick { from: &versions[session + 1], to: &versions[session], onto: last };
        self.judge(session, &pick, &ran, &self.on_disk()?)?;
        if ran.code == Some(0)
            && let Some(id) = serde_json::from_str::<Value>(&ran.stdout)?["id"].as_str()
        {
            let again = self.tree.run(&["undo", id]);
            same(last, &self.on_disk()?)
                .context(said(session, &again))
                .context("undoing an undo did not bring the files back")?;
        }
        Ok(())
    }

    fn judge(&mut self, session: usize, pick: &Pick, ran: &Ran, result: &Files) -> Result<()> {
        let (name, is_news) =
            (SESSIONS[session], result != pick.onto && pick.onto != self.chain.last());
        let verdict = match (ran.code, pick.by_git()?) {
            // Git finds a hunk's place by its text, which repeats in a changelog.
            (Some(0), Some(by_git))
                if by_git != *result && is_news && self.chain.versions.contains(result) =>
            {
                "the historical version, where git's result is another"
            }
            (Some(0), Some(by_git)) => {
                let kind = match pick.miscounted(result) {
                    Some(_) => "not git's result, with a line missing or doubled",
                    None => "not git's result, though with the right lines",
                };
                same(&by_git, result).context(name).context(kind)?;
                "git's result"
            }
            (Some(0), None) => match pick.miscounted(result) {
                Some(line) => {
                    let change = shortened(&oracle::diff(pick.onto, result, 2)?);
                    let error = anyhow!("{name}: {line}. It did:\n{change}");
                    return Err(error.context("a line is missing or doubled"));
                }
                None => "a result with the right lines, where git has a conflict",
            },
            (Some(1), by_git) => {
                same(pick.onto, result).context(name).context("a refusal changed something")?;
                match by_git {
                    None => "refused, where git has a conflict",
                    Some(by_git) if by_git == *pick.onto => "refused, where git changes nothing",
                    Some(_) if pick.removes_what_is_not_there() => {
                        "refused, where git skips a removal"
                    }
                    Some(_) if ran.stderr.contains("Without them,") => {
                        println!("{}: check this veto. {}", self.chain.name, said(session, ran));
                        "refused, where the parser objects to git's result"
                    }
                    Some(_) => return Err(said(session, ran).context("refused what git merges")),
                }
            }
            _ => return Err(said(session, ran).context("onepen crashed")),
        };
        self.seen.push(verdict);
        Ok(())
    }

    fn commit(&self, session: usize) -> Ran {
        self.for_session(session, &["commit", "-m", SESSIONS[session]])
    }

    fn for_session(&self, session: usize, args: &[&str]) -> Ran {
        let mut command = self.tree.command(args);
        command.args(["--session", SESSIONS[session]]);
        if self.uses_shell(session) {
            // On a busy machine, a command that is not traced can be too slow to be certain.
            command.arg("--uncertain");
        }
        Ran::of(&mut command)
    }

    fn on_disk(&self) -> Result<Files> {
        let present = self.chain.paths().into_iter().filter(|path| self.tree.exists(path));
        present.map(|path| Ok((path.clone(), fs::read_to_string(self.tree.path(path))?))).collect()
    }

    fn in_head(&self) -> Files {
        let paths = self.tree.git(&["ls-tree", "-rz", "--name-only", "HEAD"]);
        let text = |path| self.tree.git(&["cat-file", "blob", &format!("HEAD:{path}")]);
        paths.split_terminator('\0').map(|path| (path.to_owned(), text(path))).collect()
    }
}

fn said(session: usize, ran: &Ran) -> Error {
    anyhow!("{}: {}", SESSIONS[session], ran.stderr.trim_end())
}

fn same(wanted: &Files, found: &Files) -> Result<()> {
    if wanted == found {
        return Ok(());
    }
    Err(anyhow!("from the right files to these:\n{}", shortened(&oracle::diff(wanted, found, 2)?)))
}

fn shortened(diff: &str) -> String {
    diff.split_inclusive('\n').take(DIFF_LINES).collect()
}
