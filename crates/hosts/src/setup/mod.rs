//! Works out what a host's settings lack of its set-up, and keeps the record of what was added.

mod record;

use std::path::PathBuf;

use anyhow::Result;
pub use record::{Owner, Rewrite, SetupRecord};

use crate::context::Context;
use crate::host::Host;
use crate::settings::Addition;

pub fn owner(cx: &Context, host: &dyn Host) -> Owner {
    Owner { root: cx.root().to_owned(), host: host.name().to_owned() }
}

/// Whether `onepen setup` has been run for `host` in this project.
pub fn is_set_up(cx: &Context, host: &dyn Host) -> Result<bool> {
    Ok(SetupRecord::load()?.has(&owner(cx, host)))
}

/// Enters the host's set-up in `record`, and says which files lack some of it.
pub fn plan(cx: &Context, host: &dyn Host, record: &mut SetupRecord) -> Result<Vec<Rewrite>> {
    let (owner, additions) = (owner(cx, host), additions(cx, host)?);
    record.adopt(&owner, &additions)?;
    record.replace(&owner, &additions)
}

/// What the set-up adds to which file.
pub fn additions(cx: &Context, host: &dyn Host) -> Result<Vec<(PathBuf, Addition)>> {
    let exclude = cx.git_exclude_file()?;
    let mut additions = Vec::new();
    for edit in host.edits(cx)? {
        // What onepen adds names this machine's paths, so git should not see it.
        if let Some(exclude) = &exclude
            && edit.path.is_relative()
            && !cx.is_tracked(&edit.path)?
        {
            let line = format!("/{}\n", edit.path.display());
            additions.push((cx.root().join(exclude), Addition::Lines(line)));
        }
        additions.push((cx.root().join(&edit.path), edit.addition));
    }
    Ok(additions)
}

/// Whether the host is set up, and its settings still hold all of that.
pub fn is_in_place(cx: &Context, host: &dyn Host) -> Result<bool> {
    Ok(is_set_up(cx, host)? && plan(cx, host, &mut SetupRecord::load()?)?.is_empty())
}
