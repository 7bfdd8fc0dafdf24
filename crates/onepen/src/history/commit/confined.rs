//! A commit that a sandboxed model asks for, and that onepen makes outside its sandbox.
//!
//! The model can write hooks and attributes, and in some sandboxes git's settings. So nothing that
//! those name may be started here.

use onepen_git::Git;
use onepen_protocol::{Code, Refusal};

use super::hooks::Hooks;
use crate::history::git::Checkout;

/// Refuses if the commit would need such a program, and sees to it that git starts none.
pub(super) fn confine(checkout: &mut Checkout) -> Result<(), Refusal> {
    let git = Git::confined(checkout.workspace.root());
    let filtered = [
        "--no-literal-pathspecs",
        "ls-files",
        "-co",
        "--exclude-standard",
        ":(exclude,attr:!filter)",
    ];
    let needed = if Hooks::exist(checkout)? {
        "runs hooks"
    } else if git.is_on("commit.gpgSign", false)? {
        "is signed"
    } else if !git.ask(&filtered)?.is_empty() {
        "may run a filter"
    } else {
        checkout.use_git(git);
        checkout.is_confined = true;
        return Ok(());
    };
    Err(Code::PermissionDenied.refuse(
        format!("Nothing was committed. A commit here {needed}, which this tool cannot do inside your sandbox."),
        "Run it in your shell instead: onepen commit -m TEXT [--branch NAME] [PATH]...",
    ))
}
