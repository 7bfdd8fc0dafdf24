//! What a crash test needs of the place where a coordinator runs, real or simulated.

use crate::{Link, files::Files};

pub trait Machine {
    /// Starts a coordinator, which recovers. With a `trap`, it is killed once that many durable
    /// boundaries have passed, and if that was during its start the answer is false.
    fn start(&mut self, trap: Option<usize>) -> bool;
    /// Has the running coordinator killed once that many more boundaries have passed.
    fn set_trap(&mut self, boundaries: usize);
    fn connect(&self) -> Link;
    /// Makes sure that the coordinator is dead. Returns the step at which a trap killed it.
    fn kill(&mut self) -> Option<String>;
    /// Takes away some of what was not flushed. No coordinator is running.
    fn cut_power(&mut self);
    fn files(&self) -> Files;
    /// What staging holds.
    fn litter(&self) -> Vec<String>;
}
