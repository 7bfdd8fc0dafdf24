//! `onepen resolve`: shows a freeze to a person, and passes their choice on.

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anstream::{eprint, eprintln, println};
use anstyle::Style;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use onepen_protocol::{
    Code,
    change::Outcome,
    printable,
    resolve::{Candidate, Choice, Dilemma, ReadKept, ResolveFreeze, ShowFreeze},
};

use crate::{
    here,
    output::{BAD, FAINT, GOOD, NAME, STRONG},
};

/// End a freeze: see the evidence, and choose what the files shall hold
///
/// A path is frozen when a crash has left onepen unable to prove whether a change happened. This
/// shows each candidate as a diff from the file as it is now, and saves them all first, so that no
/// choice loses anything. The choice covers every path of that change.
#[derive(clap::Args)]
pub struct Args {
    /// A frozen path, as `onepen status` lists it
    path: String,
    /// Choose without a prompt: the files as they are, as they were, or as the change meant them
    #[arg(long, value_name = "WHICH", value_parser = choices())]
    keep: Option<Choice>,
    /// Print the saved bytes with this version, also after the freeze has ended
    #[arg(long, value_name = "VERSION", conflicts_with = "keep")]
    print: Option<String>,
}

fn named(word: &str) -> Option<Choice> {
    Choice::ALL.into_iter().find(|choice| choice.name() == word)
}

fn choices() -> impl TypedValueParser<Value = Choice> {
    PossibleValuesParser::new(Choice::ALL.map(Choice::name))
        .map(|word| named(&word).expect("one of the names"))
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    here::check_not_under_exec("resolve")?;
    let (workspace, Some(path)) = here::locate(&args.path)? else {
        let hint = "Name a frozen file. `onepen status` lists them.";
        return Err(Code::InvalidArgument.refuse("That is the whole workspace.", hint).into());
    };
    let link = here::link(workspace);
    if let Some(version) = args.print {
        io::stdout().write_all(&link.call(&ReadKept { path, version })?.bytes()?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let dilemma = link.call(&ShowFreeze { path: path.clone() })?;
    show(&dilemma);
    let Some(keep) = args.keep.map_or_else(ask, |keep| Ok(Some(keep)))? else {
        eprintln!("It is still frozen. Run this again with --keep current, old or new.");
        return Ok(ExitCode::FAILURE);
    };
    let change = link.call(&ResolveFreeze { path, keep, seen: dilemma.seen })?;
    let outcome = if change.outcome == Outcome::Applied { "applied" } else { "rejected" };
    println!("{GOOD}Resolved:{GOOD:#} kept {}. The change counts as {outcome}.", keep.name());
    println!("Get any version above with `onepen resolve PATH --print VERSION`.");
    Ok(ExitCode::SUCCESS)
}

fn show(Dilemma { change, reason, files, .. }: &Dilemma) {
    let [session, kind, id] = [&change.session, &change.kind, &change.id].map(|it| printable(it));
    println!("{NAME}{session}{NAME:#}'s {kind} {id} is frozen: {}", printable(reason));
    for file in files {
        println!("\n{STRONG}{}{STRONG:#}: {}", file.path, file.evidence);
        file.candidates.iter().for_each(show_candidate);
    }
    println!("\ncurrent: as it is now. old: before the change. new: as the change meant it.");
}

fn show_candidate(Candidate { choice, version, saved, diff }: &Candidate) {
    let name = choice.map_or("staging", Choice::name);
    let version = version.map_or("absent".into(), |version| format!("{version:?}"));
    let lost = if *saved { "" } else { " (not saved)" };
    println!("  {STRONG}{name:<8}{STRONG:#}{FAINT}{version}{FAINT:#}{lost}");
    for line in diff.lines() {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            _ => Style::new(),
        };
        println!("    {style}{}{style:#}", printable(&line.replace('\t', "    ")));
    }
}

/// `None` without a terminal, and for an empty answer.
fn ask() -> io::Result<Option<Choice>> {
    while io::stdin().is_terminal() {
        eprint!("Keep current, old or new? (Enter leaves it frozen) ");
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        let choice = named(&answer.trim().to_lowercase());
        if choice.is_some() || answer.trim().is_empty() {
            return Ok(choice);
        }
    }
    Ok(None)
}
