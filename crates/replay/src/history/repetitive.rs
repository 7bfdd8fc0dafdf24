//! Made-up chains over a few distinct lines, where many diffs are equally short.

use super::chain::{Chain, Files, SESSIONS};

const COMMON: [&str; 5] = ["}\n", "\n", "    check();\n", "    return 0;\n", "if (ready) {\n"];

pub fn draw(dice: &mut fastrand::Rng) -> Chain {
    let name = format!("repetitive-{:08x}", dice.u32(..));
    let mut lines: Vec<_> = (0..dice.usize(8..40)).map(|_| line(dice)).collect();
    let mut texts = vec![lines.concat()];
    let sessions = dice.usize(2..=SESSIONS.len());
    while texts.len() <= sessions {
        for _ in 0..dice.usize(1..=3) {
            let start = dice.usize(..=lines.len());
            let end = lines.len().min(start + dice.usize(..4));
            let added: Vec<_> = (0..dice.usize(..4)).map(|_| line(dice)).collect();
            lines.splice(start..end, added);
        }
        if texts.last() != Some(&lines.concat()) {
            texts.push(lines.concat());
        }
    }
    let versions = texts.into_iter().map(|text| Files::from([("code.c".into(), text)]));
    Chain::new(name, versions.collect(), dice)
}

fn line(dice: &mut fastrand::Rng) -> String {
    match COMMON.get(dice.usize(..COMMON.len() + 2)) {
        Some(common) => (*common).into(),
        None => format!("    step({});\n", dice.u16(..)),
    }
}
