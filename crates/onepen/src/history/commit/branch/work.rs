//! Some sessions' work as trees, on top of whatever work of others it builds on.

use std::collections::BTreeSet;

use onepen_client::Link;
use onepen_protocol::{
    Code, Refusal,
    history::{SelectWork, Selection},
};

use crate::history::{branch_records::Record, commit::check::check, git::Checkout, selection};

/// The sessions' work, as trees.
pub(super) struct Work {
    pub head: String,
    /// `HEAD` with the work of others on which it builds.
    pub without: String,
    pub with: String,
    /// The branch that has that work of others.
    pub builds_on: Option<Record>,
}

pub(super) fn select(
    checkout: &mut Checkout,
    link: &Link,
    (request, partial): (&SelectWork, bool),
    branch: &str,
    records: &[Record],
) -> anyhow::Result<Work> {
    let own = selection::fetch(checkout, link, request)?;
    selection::check_whole(&own, partial, "Nothing was committed")?;
    let head = own.head.clone().ok_or_else(|| {
        let what = "Nothing was committed. A branch starts from a commit, and there is none yet.";
        Code::NotFound.refuse(what, "Make the first commit without --branch.")
    })?;
    let needed = needs(&own);
    let others = || records.iter().filter(|it| it.branch != branch);
    let Some(builds_on) =
        others().rev().find(|it| !needed.is_empty() && needed.is_subset(&stack_of(it, records)))
    else {
        // A branch whose work was all taken back has that as its news.
        if !own.files.is_empty() || others().count() == records.len() {
            check(&own, request).map_err(|refusal| match needed.is_empty() {
                true => refusal,
                false => Refusal {
                    hint: format!(
                        "{} Or commit theirs to a branch first, and this one is stacked on it.",
                        refusal.hint
                    ),
                    ..refusal
                },
            })?;
        }
        let (without, with) =
            (checkout.trees.root_of(Some(&head))?, selection::store(checkout, &own)?);
        return Ok(Work { head, without, with, builds_on: None });
    };
    let below = Vec::from_iter(stack_of(builds_on, records));
    let mut tree_of = |sessions: Vec<String>| -> anyhow::Result<_> {
        let request = SelectWork { sessions, ..request.clone() };
        let selection = selection::fetch(checkout, link, &request)?;
        if selection.head != own.head {
            return Err(selection::head_keeps_moving().into());
        }
        check(&selection, &request)?;
        selection::store(checkout, &selection)
    };
    let (with, without) = (tree_of([&request.sessions[..], &below].concat())?, tree_of(below)?);
    Ok(Work { head, without, with, builds_on: Some(builds_on.clone()) })
}

fn needs(selection: &Selection) -> BTreeSet<String> {
    selection.files.iter().flat_map(|it| &it.file.needs).cloned().collect()
}

/// The sessions whose work a branch has, with those of the branches below it.
fn stack_of(record: &Record, records: &[Record]) -> BTreeSet<String> {
    let below =
        |upper: &&Record| records.iter().find(|it| Some(&it.branch) == upper.stacked_on.as_ref());
    let stack = std::iter::successors(Some(record), below).take(records.len());
    stack.flat_map(|it| it.sessions.clone()).collect()
}
