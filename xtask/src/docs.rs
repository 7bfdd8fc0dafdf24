//! `cargo xtask docs`: writes the reference pages and the tutorial's output, by way of the tests
//! that check them.

use anyhow::Result;

use crate::project::{self, cargo};

pub fn run() -> Result<()> {
    let tests = ["test", "--workspace", "--test", "cli", "--", "reference::", "tutorial::"];
    project::run(cargo(&tests).env("ONEPEN_WRITE_DOCS", "1"))
}
