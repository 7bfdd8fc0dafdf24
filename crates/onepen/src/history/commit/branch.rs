//! `onepen commit --branch`: gives a branch what is new in some sessions' work.
//! The work stays in the shared tree.

mod plan;
mod work;

use std::collections::BTreeSet;

use anstream::{eprintln, println};
use onepen_client::{Link, count};
use onepen_protocol::{
    Code, Refusal,
    history::{ListWork, SelectWork, SessionWork},
    printable,
};

pub(super) use self::plan::Target;
use self::plan::{Next, plan};
use super::{
    make::{self, Draft, Maker},
    tip,
};
use crate::{
    history::{
        branch_records::{self, Record},
        git::Checkout,
        sandbox,
        tree_merge::apply,
    },
    output::argument,
};

/// Without a message, it only lists what it would commit.
pub(super) fn commit(
    checkout: &mut Checkout,
    link: &Link,
    (request, partial): (&SelectWork, bool),
    target: &Target,
    message: Option<&str>,
) -> anyhow::Result<()> {
    tip::check_name(checkout, target.name)?;
    checkout.check_no_conflict()?;
    let reference = format!("refs/heads/{}", target.name);
    let (local, remote) =
        (checkout.git.resolve(&reference)?, tip::remote_of(checkout, target.name)?);
    let parents = tip::parents(checkout, target.name, local.as_deref(), remote.as_deref())?;
    let mut records = branch_records::all(checkout)?;
    records
        .retain(|it| if it.branch == target.name { !parents.is_empty() } else { it.tip.is_some() });
    let list_work = || sandbox::ask(link, &ListWork::default()).map(|it| it.work);
    let working = list_work()?;
    let sessions = names_of(&working, request, records.iter().find(|it| it.branch == target.name))?;
    let work = work::select(checkout, link, (request, partial), target.name, &records)?;
    let Next { parents, tree, is_there, mut record } =
        plan(checkout, &work, &request.paths, target, sessions, &records, parents)?;
    let Some(message) = message else {
        let files = checkout.trees.differences(&parents[0], &tree)?;
        files.iter().for_each(|file| println!("{}", printable(&file.path)));
        let files = count(files.len(), "file");
        eprintln!("Nothing was committed. Without --dry-run, the work in {files} would be.");
        return Ok(());
    };

    if is_there {
        record.until = request.paths.is_empty().then(|| record.newest(&working)).flatten();
        let stored = record.store(checkout)?;
        checkout.git.ask(&["update-ref", &record.reference(), &stored])?;
        let name = printable(target.name);
        println!("{name} has this work already. Your next change is committed on top of it.");
        return Ok(());
    }

    // Hooks must find the branch at the first parent.
    let before = local.as_deref().unwrap_or("");
    checkout.git.ask(&[
        "update-ref",
        "--create-reflog",
        "-m",
        "branch: by onepen",
        &reference,
        &parents[0],
        before,
    ])?;
    let draft = Draft { branch: Some(reference.clone()), parents, tree, message };
    let made =
        Maker::new(checkout, &draft).and_then(|maker| Ok((maker.make(checkout, &draft)?, maker)));
    if made.is_err() && local.is_none() {
        checkout.git.ask(&["update-ref", "-d", &reference, &draft.parents[0]])?;
    }
    let (made, maker) = made?;
    // The tree takes only what hooks did to the sessions' own lines, and not to the branch's others.
    let formatted = apply(&mut checkout.trees, [&draft.tree, &made.tree], &record.given.with)?.tree;
    let unformatted = std::mem::replace(&mut record.given.with, formatted);
    record.given.commit = made.commit.clone();
    let is_whole =
        request.paths.is_empty() && record.newest(&working) == record.newest(&list_work()?);
    make::merge_back(
        checkout,
        link,
        &request.sessions[0],
        [&unformatted, &record.given.with],
        None,
    )?;
    record.until = if is_whole { record.newest(&list_work()?) } else { None };
    let updates = format!(
        "update {reference} {} {}\nupdate {} {}\n",
        made.commit,
        draft.parents[0],
        record.reference(),
        record.store(checkout)?
    );
    let reason = format!("commit: {}", made.subject);
    checkout.git.pipe(&["update-ref", "-m", &reason, "--stdin"], updates.as_bytes())?;
    maker.conclude(checkout, &draft, made)?;
    if let Some(below) = &record.stacked_on {
        println!("It is stacked on {0}, so open its pull request against {0}.", printable(below));
    }
    match remote {
        Some(remote) => {
            println!("Push it with: git push -u {} {}", argument(&remote), argument(target.name))
        }
        None => println!(
            "There is no remote yet. Then push it with: git push -u origin {}",
            argument(target.name)
        ),
    }
    Ok(())
}

/// The sessions' names. They must include all whose work the branch has, or that would be taken off.
fn names_of(
    working: &[SessionWork],
    request: &SelectWork,
    record: Option<&Record>,
) -> Result<BTreeSet<String>, Refusal> {
    let name = |word: &String| {
        working.iter().find(|it| it.session_id == *word).map_or(word, |it| &it.session).clone()
    };
    let names: BTreeSet<_> = request.sessions.iter().map(name).collect();
    let Some(record) = record else { return Ok(names) };
    let mut others = record.sessions.difference(&names);
    match others.find(|other| working.iter().any(|it| it.session == **other)) {
        None => Ok(names),
        Some(other) => Err(Code::AlreadyExists.refuse(
            format!(
                "Nothing was committed. The branch {} has the work of {}.",
                printable(&record.branch),
                printable(other)
            ),
            format!(
                "Add `--session {}`, or name another branch with `--onto {}`.",
                argument(other),
                argument(&record.branch)
            ),
        )),
    }
}
