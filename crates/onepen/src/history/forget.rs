//! `onepen forget`: erases a file's stored contents.

use std::process::ExitCode;

use anstream::{eprintln, println};
use onepen_client::{count, list};
use onepen_protocol::{Code, history::Forget};

use super::{link, side_copy};
use crate::{
    here,
    output::{GOOD, WARN},
};

/// Erase every stored version of a file, such as one that held a secret
///
/// This cannot be undone. The file itself, git's objects and the records of who changed it stay.
/// Its uncommitted lines are no session's any more.
#[derive(clap::Args)]
pub struct Args {
    /// A file or a folder, whether it still exists or not
    path: String,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    here::check_not_under_exec("forget")?;
    let (workspace, Some(path)) = here::locate(&args.path)? else {
        let hint = "Name a file or a folder in it.";
        return Err(Code::InvalidArgument.refuse("That is the whole workspace.", hint).into());
    };
    let forgotten = link(workspace.clone())?.call(&Forget { path: path.clone() })?;
    side_copy::remove_from_copies(&workspace, &forgotten.paths)?;
    if forgotten.paths.is_empty() {
        println!("No contents of {path} are stored.");
        return Ok(ExitCode::SUCCESS);
    }
    let versions = count(forgotten.versions, "version");
    println!("{GOOD}Erased{GOOD:#} {versions} of {}.", list(&forgotten.paths));
    if !forgotten.copies.is_empty() {
        let copies = list(&forgotten.copies);
        eprintln!(
            "{WARN}The same bytes stay stored{WARN:#} for {copies}. Forget those too, if need be."
        );
    }
    if forgotten.paths.iter().any(|path| workspace.root().join(path.as_str()).exists()) {
        eprintln!(
            "What is on disk now is stored again when an agent changes it or runs a command."
        );
    }
    Ok(ExitCode::SUCCESS)
}
