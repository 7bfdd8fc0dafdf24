//! The demo's files, and the edits that its agents make in them.

pub const AGENTS: usize = 8;
const EDITS: usize = 400;

/// Some of onepen's own source.
pub const FILES: [(&str, &str); 3] = [
    ("link.rs", include_str!("../../../client/src/link.rs")),
    ("claims.rs", include_str!("../../../client/src/claims.rs")),
    ("receipts.rs", include_str!("../../../client/src/receipts.rs")),
];

/// The person's file.
pub const NOTES: &str = "NOTES.md";

pub fn agent_name(number: usize) -> String {
    format!("agent-{number}")
}

/// Adds a comment to a line that no other edit touches.
pub struct Edit {
    pub number: usize,
    pub file: &'static str,
    pub line: &'static str,
}

impl Edit {
    /// The same list in every process. Neighbouring lines go to different agents.
    pub fn all() -> Vec<Self> {
        let mut lines: Vec<_> = FILES
            .iter()
            .flat_map(|&(file, text)| {
                let unique = text
                    .lines()
                    .filter(move |line| !line.is_empty() && text.matches(line).count() == 1);
                unique.enumerate().map(move |(rank, line)| (rank, file, line))
            })
            .collect();
        lines.sort_unstable();
        let lines = lines.into_iter().take(EDITS).enumerate();
        lines.map(|(number, (_, file, line))| Self { number, file, line }).collect()
    }

    /// The edits that are in the files, as `read` gives them.
    pub fn found(read: impl Fn(&str) -> anyhow::Result<String>) -> anyhow::Result<Vec<Self>> {
        let mut edits = Self::all();
        for (file, _) in FILES {
            let text = read(file)?;
            edits.retain(|edit| {
                let edited = edit.edited();
                edit.file != file || text.lines().any(|line| line == edited)
            });
        }
        Ok(edits)
    }

    pub fn agent(&self) -> usize {
        self.number % AGENTS
    }

    pub fn edited(&self) -> String {
        format!("{} // edit {} by agent {}", self.line, self.number, self.agent())
    }
}
