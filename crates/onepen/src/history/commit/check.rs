//! Refuses a selection that is empty, or that cannot be committed alone.

use std::collections::BTreeSet;

use onepen_client::list;
use onepen_protocol::{
    Code, Refusal,
    history::{SelectWork, Selection},
    printable,
};

use crate::output::{self, WARN};

pub(super) fn check(selection: &Selection, request: &SelectWork) -> Result<(), Refusal> {
    let names = list(request.sessions.iter().map(|name| printable(name)));
    if !selection.ignored.is_empty() {
        let files = list(&selection.ignored);
        anstream::eprintln!("{WARN}Left out,{WARN:#} since git ignores them: {files}.");
    }
    if selection.files.is_empty() {
        let place = if request.paths.is_empty() {
            String::new()
        } else {
            format!(" in {}", list(&request.paths))
        };
        return Err(Code::NotFound.refuse(
            format!("There is no uncommitted work of {names}{place} to commit."),
            "`onepen status` lists each session's.",
        ));
    }
    let files = || selection.files.iter().map(|it| &it.file).filter(|file| !file.needs.is_empty());
    let needed: BTreeSet<_> = files().flat_map(|file| &file.needs).collect();
    if needed.is_empty() {
        return Ok(());
    }
    let places =
        files().map(|file| format!("{} ({})", file.path, printable(&file.needs.join(", "))));
    let flags = needed.iter().map(|name| format!("--session {}", output::argument(name)));
    let harm = selection.files.iter().find_map(|it| {
        Some(format!(" Without them, {} would have {}.", it.file.path, it.fault.as_ref()?))
    });
    Err(Code::VersionConflict.refuse(
        format!(
            "Nothing was committed. The work of {names} depends on others' uncommitted lines, in {}.{}",
            list(places),
            harm.unwrap_or_default()
        ),
        format!(
            "Add `{}` to commit them together, or name only the other files.",
            flags.collect::<Vec<_>>().join(" ")
        ),
    ))
}
