//! The demo's tables. The last figure of a row counts what went wrong.

use anstream::{print, println};

use crate::output::{BAD, FAINT, GOOD, STRONG};

pub fn begin(title: &str, story: &str, [first, second, last]: [&str; 3]) {
    println!("{STRONG}{title}{STRONG:#} {story}\n");
    println!("{FAINT}{:<26}{first:>13}{second:>10}{last:>10}{FAINT:#}", "");
}

pub fn row(label: &str, [first, second, wrong]: [usize; 3], note: &str) {
    let style = if wrong == 0 { GOOD } else { BAD };
    print!("{label:<26}{first:>13}{second:>10}{style}{wrong:>10}{style:#}");
    println!("{FAINT}{note}{FAINT:#}");
}

/// Stops the demo if onepen has not done what the table is there to show.
pub fn expect(holds: bool) -> anyhow::Result<()> {
    anyhow::ensure!(
        holds,
        "That row shows a fault of onepen's. Please report it, with this output."
    );
    Ok(())
}
