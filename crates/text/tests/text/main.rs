//! Examples for each rule, and seeded properties that compare with slow, plain models.

mod documents;
mod edits;
mod random;
