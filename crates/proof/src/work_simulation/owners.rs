//! Whose each line is, as plain values. It shares no code with the coordinator.
//!
//! Each file has a few lines that get changed, with fixed ones between them. So a line's history is
//! a list, and the model needs no diff.

use crate::files::Files;

const FILES: [&str; 2] = ["a.txt", "src/b.txt"];
const LINES_PER_FILE: usize = 4;
pub const LINES: usize = FILES.len() * LINES_PER_FILE;

/// A text that a line was given, and by whom.
#[derive(Clone, Debug)]
pub struct Version {
    pub owner: &'static str,
    pub text: String,
}

#[derive(Clone, Debug)]
struct Line {
    committed: String,
    /// Oldest first.
    open: Vec<Version>,
}

impl Line {
    fn text(&self) -> &str {
        self.open.last().map_or(&self.committed, |version| &version.text)
    }
}

#[derive(Clone, Debug)]
pub struct Owners(Vec<Line>);

/// What a commit has ended: for each line, the text before it and the versions that it holds.
pub struct Commit(Vec<(String, Vec<Version>)>);

impl Owners {
    pub fn new() -> Self {
        let line = |at| Line { committed: format!("first{at}"), open: Vec::new() };
        Self((0..LINES).map(line).collect())
    }

    pub fn file_of(line: usize) -> &'static str {
        FILES[line / LINES_PER_FILE]
    }

    pub fn text(&self, line: usize) -> String {
        format!("value{line} = {};", self.0[line].text())
    }

    pub fn write(&mut self, line: usize, version: Version) {
        self.0[line].open.push(version);
    }

    fn files(&self, text: impl Fn(&Line) -> &str) -> Files {
        let mut files = Files::new();
        for (at, line) in self.0.iter().enumerate() {
            let file = files.entry(Self::file_of(at).into()).or_default();
            *file += &format!("begin part{at}\nvalue{at} = {};\nend\n", text(line));
        }
        files
    }

    pub fn work_tree(&self) -> Files {
        self.files(Line::text)
    }

    pub fn head(&self) -> Files {
        self.files(|line| &line.committed)
    }

    /// The owner of each line of a file, or `None` for a committed one.
    pub fn blame(&self, file: &str) -> Vec<Option<&'static str>> {
        let lines = self.0.iter().enumerate().filter(|(at, _)| Self::file_of(*at) == file);
        lines.flat_map(|(_, line)| [None, line.open.last().map(|it| it.owner), None]).collect()
    }

    pub fn has_work(&self, session: &str) -> bool {
        self.0.iter().flat_map(|line| &line.open).any(|version| version.owner == session)
    }

    /// A session's command reverts the files. Says whether anything must be put back.
    pub fn wipe(&mut self, session: &str) -> bool {
        for line in self.0.iter_mut().filter(|line| line.open.iter().all(|it| it.owner == session))
        {
            line.open.clear();
        }
        self.0.iter().any(|line| !line.open.is_empty())
    }

    /// `None` if the session's work builds on another's.
    pub fn commit(&mut self, session: &str) -> Option<Commit> {
        let own = |line: &Line| line.open.iter().take_while(|it| it.owner == session).count();
        if self.0.iter().any(|line| line.open[own(line)..].iter().any(|it| it.owner == session)) {
            return None;
        }
        let end = |line: &mut Line| {
            let held: Vec<_> = line.open.drain(..own(line)).collect();
            let text = held.last().map_or(&line.committed, |version| &version.text).clone();
            (std::mem::replace(&mut line.committed, text), held)
        };
        Some(Commit(self.0.iter_mut().map(end).collect()))
    }

    pub fn take_back(&mut self, Commit(ended): Commit) {
        for (line, (committed, held)) in self.0.iter_mut().zip(ended) {
            line.committed = committed;
            line.open.splice(..0, held);
        }
    }

    /// Says whether it could: no other's work builds on the session's.
    pub fn undo(&mut self, session: &str) -> bool {
        let others = |line: &Line| line.open.iter().take_while(|it| it.owner != session).count();
        let can = self
            .0
            .iter()
            .all(|line| line.open[others(line)..].iter().all(|it| it.owner == session));
        if can {
            self.0.iter_mut().for_each(|line| line.open.truncate(others(line)));
        }
        can
    }

    pub fn adopt(&mut self, from: &str, to: &'static str) {
        let versions = self.0.iter_mut().flat_map(|line| &mut line.open);
        versions.filter(|version| version.owner == from).for_each(|version| version.owner = to);
    }
}
