//! The person's own uncommitted work, which git knows of and onepen may never have seen.

use onepen_client::Link;
use onepen_git::Git;
use onepen_protocol::{
    Refusal,
    records::{OUTSIDE, PERSON},
    watch::NoticeFiles,
};

/// Puts that work on record, if one of these names stands for the person.
pub fn notice_if_named(link: &Link, sessions: &[String]) -> Result<(), Refusal> {
    let is_named = sessions.iter().any(|name| name == PERSON || name == OUTSIDE);
    if is_named { notice(link) } else { Ok(()) }
}

/// Git runs here, since it may start a filter, which the coordinator never does.
pub fn notice(link: &Link) -> Result<(), Refusal> {
    if link.workspace().git_dir().is_some() {
        let paths = Vec::from_iter(Git::for_user(link.workspace().root()).uncommitted()?);
        link.call(&NoticeFiles { paths })?;
    }
    Ok(())
}
