//! `cargo xtask docs`: writes the reference pages, by way of the tests that check them.

use anyhow::Result;

use crate::project::{self, cargo};

pub fn run() -> Result<()> {
    let tests = ["test", "--package", "onepen", "--test", "cli", "reference::"];
    project::run(cargo(&tests).env("ONEPEN_WRITE_DOCS", "1"))
}
