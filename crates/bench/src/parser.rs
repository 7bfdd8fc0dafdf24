//! What the parser adds to an edit. The same text under a name that no grammar reads is the yardstick.

use anyhow::{Result, ensure};

use crate::{
    report::Row,
    rig::{Counter, FILE_BYTES, Rig, source},
    sample::{in_turns, timed},
};

const LARGE_BYTES: usize = 150_000;
const FILES: [&str; 2] = ["parsed.rs", "plain.text"];

pub fn run(rig: &Rig) -> Result<Vec<Row>> {
    let [parsed, plain] = edits(rig, FILE_BYTES, false)?;
    let own = Row::time("Edit of a 15 KB source", parsed, ("not parsed", plain), 1.1);

    let ([parsed, plain], text) = (edits(rig, LARGE_BYTES, true)?, source(LARGE_BYTES, 1));
    let mut parse = || {
        timed(|| {
            ensure!(onepen_syntax::parses(FILES[0], &text) == Some(true), "it does not parse");
            Ok(())
        })
    };
    let [parse] = in_turns(rig.scale(30), 1, [&mut parse])?;
    let work = "What the parser adds to a merged edit of 150 KB";
    Ok(vec![own, Row::time(work, parsed - plain, ("one parse", parse.median()), 2.0)])
}

/// The median time of an edit of each file. If it `merges`, another session's comes before it.
fn edits(rig: &Rig, bytes: usize, merges: bool) -> Result<[f64; 2]> {
    let checkout = &rig.checkout()?;
    let contender = |file: &'static str| -> Result<_> {
        checkout.write(file, &source(bytes, 1))?;
        let (mut ann, mut bob) = (checkout.reader("ann", file)?, checkout.reader("bob", file)?);
        let (mut hers, mut his) = (Counter::new(10), Counter::new(40));
        Ok(move || {
            if merges {
                ann.edit(file, hers.step())?;
            }
            let seconds = bob.edit(file, his.step())?;
            hers.check(checkout, file)?;
            his.check(checkout, file).map(|()| seconds)
        })
    };
    let (mut parsed, mut plain) = (contender(FILES[0])?, contender(FILES[1])?);
    let rounds = rig.scale(if merges { 20 } else { 150 });
    Ok(in_turns(rounds, 10, [&mut parsed, &mut plain])?.map(|times| times.median()))
}
