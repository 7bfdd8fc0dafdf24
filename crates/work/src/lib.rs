//! Whose uncommitted lines are whose, and what a command did to them.
//!
//! This crate does no I/O. A [`Work`] describes one version of one file, and is
//! [carried](Work::carry) to each next one without knowing `HEAD`. `HEAD` comes in only to
//! [attribute](Work::parts) the file's difference from it, and to [`judge`] a command.
//!
//! Files are raw bytes, and positions are line numbers from 0. Lines that differ only in LF against
//! CRLF are equal. A binary file is one line.
#![warn(clippy::disallowed_methods, clippy::disallowed_types)]

mod carry;
mod compare;
mod judge;
mod lines;
mod parts;
mod rebase;
mod returned;

use std::ops::Range;

pub use carry::Author;
pub use judge::{Case, Fate, Finding, Verdict, judge};
pub use lines::{Lines, likeness};
pub use parts::{Part, select};
pub use rebase::{Rebased, rebase};
use serde::{Deserialize, Serialize};

/// The session that did a piece of work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The session's id.
    pub session: String,
    /// The `seq` of the change that did it.
    pub seq: u64,
    /// When, in milliseconds since the Unix epoch.
    pub at: i64,
    /// Another session's command was running too, and may have done it.
    pub uncertain: bool,
}

/// The sessions' work in one version of one file. What it does not name is nobody's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// Who made the file or, if it is absent, who deleted it.
    pub presence: Option<Owner>,
    /// Who moved a file that is not theirs to commit: an untracked one, or one in which
    /// committed lines are gone that no session removed. It guards the file as `presence` would.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mover: Option<Owner>,
    /// Who changed its mode.
    pub mode: Option<Owner>,
    /// In order, and none overlaps another.
    pieces: Vec<Piece>,
    /// The digest of a version from which the pieces alone lead to this one. If that is `HEAD`,
    /// no difference is nobody's, however a diff lines the two up.
    origin: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Piece {
    /// Empty where lines were only removed.
    lines: Range<usize>,
    owner: Owner,
    /// The tokens that these lines replaced. Empty if there were none, or they are not known.
    was: Vec<lines::Token>,
    /// A command made it, and added and removed no word in the whole file, as a formatter does.
    tidying: bool,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        self.owners().next().is_none()
    }

    /// Every owner, some of them many times.
    pub fn owners(&self) -> impl Iterator<Item = &Owner> {
        let of_lines = self.pieces.iter().map(|piece| &piece.owner);
        of_lines.chain(&self.presence).chain(&self.mover).chain(&self.mode)
    }

    /// Ends the work of the owners that `keep` does not pick.
    pub fn retain(&mut self, keep: impl Fn(&Owner) -> bool) {
        self.origin.take_if(|_| !self.pieces.iter().all(|piece| keep(&piece.owner)));
        self.pieces.retain(|piece| keep(&piece.owner));
        self.presence.take_if(|owner| !keep(owner));
        self.mover.take_if(|owner| !keep(owner));
        self.mode.take_if(|owner| !keep(owner));
    }

    /// This work as it binds the owners that `is_own` picks. Where they have lines of their own,
    /// another's formatter must not keep them from reverting or committing the file.
    pub fn binding(&self, is_own: impl Fn(&Owner) -> bool) -> Self {
        let mut work = self.clone();
        let mut written = self.pieces.iter().filter(|piece| !piece.tidying);
        if written.any(|piece| is_own(&piece.owner)) {
            work.origin.take_if(|_| self.pieces.iter().any(|piece| piece.tidying));
            work.pieces.retain(|piece| !piece.tidying);
        }
        work
    }

    /// Lays `other`, which describes the same version, over this work.
    pub fn overlay(&mut self, other: Self) {
        let (own, all) = (self.pieces.len(), [&self.pieces[..], &other.pieces[..]].concat());
        let holders = holders(&all, all.iter().map(|piece| piece.lines.end).max().unwrap_or(0));
        let removals = all.iter().enumerate().filter(|(_, piece)| piece.lines.is_empty());
        // Of two removals at one place, the first is asked first.
        let (under, over): (Vec<_>, Vec<_>) = removals.partition(|(index, _)| *index < own);
        let removals = over.into_iter().chain(under).map(|(_, piece)| piece.clone()).collect();
        self.pieces = assemble(&all, &holders, removals);
        self.origin = None;
        self.presence = other.presence.or(self.presence.take());
        self.mover = other.mover.or(self.mover.take());
        self.mode = other.mode.or(self.mode.take());
    }
}

/// For each of a text's lines, the index of the last piece that holds it.
fn holders(pieces: &[Piece], lines: usize) -> Vec<Option<usize>> {
    let mut holders = vec![None; lines];
    for (index, piece) in pieces.iter().enumerate() {
        holders[piece.lines.start.min(lines)..piece.lines.end.min(lines)].fill(Some(index));
    }
    holders
}

/// The reverse of [`holders`]. A piece that was split no longer knows what it replaced.
fn assemble(from: &[Piece], holders: &[Option<usize>], removals: Vec<Piece>) -> Vec<Piece> {
    let runs: Vec<_> = runs(holders, 0).filter_map(|(lines, held)| Some((lines, held?))).collect();
    let mut count = vec![0_usize; from.len()];
    runs.iter().for_each(|(_, index)| count[*index] += 1);
    let mut pieces = removals;
    pieces.extend(runs.into_iter().map(|(lines, index)| Piece {
        lines,
        owner: from[index].owner.clone(),
        was: if count[index] == 1 { from[index].was.clone() } else { Vec::new() },
        tidying: from[index].tidying,
    }));
    pieces.sort_by_key(|piece| (piece.lines.start, piece.lines.end));
    pieces
}

/// The stretches of equal values, the first of which is at `start`.
fn runs<T: Copy + PartialEq>(
    values: &[T],
    mut start: usize,
) -> impl Iterator<Item = (Range<usize>, T)> {
    values.chunk_by(|a, b| a == b).map(move |run| {
        start += run.len();
        (start - run.len()..start, run[0])
    })
}
