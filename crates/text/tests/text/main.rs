//! Examples for each rule, and seeded properties that compare with slow, plain models or with git.

mod abridged;
mod against_git;
mod diffs;
mod documents;
mod edits;
mod fuzz;
mod hunks;
mod merges;
mod patches;
mod random;
mod worst_cases;
