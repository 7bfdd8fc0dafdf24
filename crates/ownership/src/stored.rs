//! The record as the journal keeps it, from format 2 on: one line of JSON, and then the bytes of
//! the lines that the work tree lacks. The others' bytes are the file's own.

use serde::{Deserialize, Serialize};

use crate::{
    change::Change,
    file::{Facts, Hunk, Id, Part, TrackedFile},
    line::Line,
    lines::Lines,
};

#[derive(Serialize, Deserialize)]
struct Stored {
    changes: Vec<Change>,
    hunks: Vec<Hunk>,
    runs: Vec<Run>,
    facts: Facts,
}

/// Neighbouring lines with one history: their part, who added and removed them, and the length of
/// each. Lines of the work tree's text have one length together.
#[derive(Serialize, Deserialize)]
struct Run(Part, Option<Id>, Vec<Id>, Vec<usize>);

impl TrackedFile {
    pub fn encode(&self) -> Vec<u8> {
        let (in_tree, mut runs, mut hidden) = (self.in_tree(), Vec::new(), Vec::new());
        let is_alike = |a: &Line, b: &Line| {
            (a.part, a.added(), &*a.removed) == (b.part, b.added(), &*b.removed)
        };
        for lines in self.lines.chunk_by(is_alike) {
            let (first, lengths) = (&lines[0], lines.iter().map(|line| line.bytes.len()));
            let lengths = if first.part == Part::Text && first.is_in(&in_tree) {
                vec![lengths.sum()]
            } else {
                lines.iter().for_each(|line| hidden.extend(self.bytes_of(line)));
                lengths.collect()
            };
            runs.push(Run(first.part, first.added(), first.removed.to_vec(), lengths));
        }
        let (changes, hunks, facts) =
            (self.changes.clone(), self.hunks.clone(), self.facts.clone());
        let mut bytes =
            serde_json::to_vec(&Stored { changes, hunks, runs, facts }).expect("plain data");
        bytes.push(b'\n');
        bytes.append(&mut hidden);
        bytes
    }

    /// `text` is what the work tree had when the record was encoded. `None` if the two do not fit.
    pub fn decode(encoded: &[u8], text: &[u8]) -> Option<Self> {
        let (json, hidden) = encoded.split_at(memchr::memchr(b'\n', encoded)? + 1);
        let Stored { changes, hunks, runs, facts } = serde_json::from_slice(json).ok()?;
        let mut ids =
            (runs.iter().flat_map(|Run(_, added, removed, _)| added.iter().chain(removed)))
                .chain(hunks.iter().flat_map(|hunk| &hunk.needs))
                .chain(&facts.expected);
        if ids.any(|id| *id >= hunks.len())
            || hunks
                .iter()
                .any(|hunk| hunk.change.max(hunk.dropped_by.unwrap_or(0)) >= changes.len())
        {
            return None;
        }
        let bytes = [text, hidden].concat();
        let mut file = Self { bytes, lines: Vec::new(), hunks, changes, facts };
        let (in_tree, lines) = (file.in_tree(), Lines::new(text));
        file.lines.reserve_exact(lines.count() + runs.iter().map(|run| run.3.len()).sum::<usize>());
        let mut ends = (1..=lines.count()).map(|count| lines.get(0..count).len()).peekable();
        let (mut in_text, mut in_hidden) = (0_usize, text.len());
        for Run(part, added, removed, lengths) in runs {
            let mut line = Line::new(part, 0..0);
            line.set_added(added);
            line.removed = removed.into_iter().collect();
            let is_text = part == Part::Text && line.is_in(&in_tree);
            let at = if is_text { &mut in_text } else { &mut in_hidden };
            for length in lengths {
                let last = at.checked_add(length)?;
                let inner = std::iter::from_fn(|| ends.next_if(|end| is_text && *end <= last));
                for end in inner.filter(|end| *end < last).chain([last]) {
                    line.bytes = *at..end;
                    file.lines.push(line.clone());
                    *at = end;
                }
            }
        }
        (in_text == text.len() && in_hidden == file.bytes.len()).then_some(file)
    }
}
