//! How diffs and lists of files look.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use jiff::{Timestamp, tz::TimeZone};
use onepen_client::list;
use onepen_protocol::{
    WallMs,
    change::Effect,
    history::{FileDiff, LeftOut, WorkedOn},
    printable,
};

use crate::output::{FAINT, GOOD, NAME, STRONG, WARN};

const REMOVED: Style = AnsiColor::Red.on_default();
const LINK_MODE: u32 = 0o120_000;

pub fn time(at: WallMs) -> String {
    let at = Timestamp::from_millisecond(at).unwrap_or_default();
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// A line of a file, without its break, and with no control character but tabs.
pub(super) fn line(text: &str) -> String {
    let text = text.strip_suffix('\n').map_or(text, |text| text.strip_suffix('\r').unwrap_or(text));
    text.split('\t').map(printable).collect::<Vec<_>>().join("\t")
}

pub(super) fn hunks(out: &mut dyn Write, hunks: &str) -> io::Result<()> {
    for row in hunks.split_inclusive('\n') {
        let style = match row.as_bytes()[0] {
            b'+' => GOOD,
            b'-' => REMOVED,
            b'@' => NAME,
            _ => Style::new(),
        };
        writeln!(out, "{style}{}{style:#}", line(row))?;
    }
    Ok(())
}

/// A file's diff in the unified format. What that cannot say goes in a line under the names.
pub(super) fn diff(out: &mut dyn Write, file: &FileDiff) -> io::Result<()> {
    let side = |prefix, path, absent_if| match file.effect == absent_if {
        true => "/dev/null".to_owned(),
        false => format!("{prefix}/{path}"),
    };
    let old = side('a', file.from.as_ref().unwrap_or(&file.path), Effect::Created);
    let new = side('b', &file.path, Effect::Deleted);
    writeln!(out, "{STRONG}--- {old}\n+++ {new}{STRONG:#}")?;
    let mode = |mode| if mode == LINK_MODE { "a link".into() } else { format!("mode {mode:o}") };
    let modes = match (file.old_mode, file.new_mode) {
        (Some(old), Some(new)) if old != new => Some(format!("{} -> {}", mode(old), mode(new))),
        (Some(LINK_MODE), _) | (_, Some(LINK_MODE)) => Some(mode(LINK_MODE)),
        (None, Some(new)) if file.effect == Effect::Updated => Some(mode(new)),
        _ => None,
    };
    let is_bare = file.hunks.is_empty() && modes.is_none();
    let bare = is_bare.then_some(match file.effect {
        Effect::Created | Effect::Deleted => "empty",
        Effect::Renamed => "moved",
        Effect::Updated => "only line endings or the encoding differ",
        Effect::Unchanged => "unchanged",
    });
    for note in modes.as_deref().into_iter().chain(file.hidden.map(|it| it.reason()).or(bare)) {
        writeln!(out, "{FAINT}({note}){FAINT:#}")?;
    }
    hunks(out, &file.hunks)
}

/// What follows a file's name in a list, such as "  new  +12".
pub(super) fn counts(effect: Effect, added: usize, removed: usize) -> String {
    let mut text = match effect {
        Effect::Created => "  new".to_owned(),
        Effect::Deleted => "  deleted".to_owned(),
        Effect::Updated | Effect::Renamed | Effect::Unchanged => String::new(),
    };
    for (style, sign, count) in [(GOOD, '+', added), (REMOVED, '-', removed)] {
        text.extend((count > 0).then(|| format!("  {style}{sign}{count}{style:#}")));
    }
    text
}

/// One line on a session's work in a file.
pub fn stat(file: &WorkedOn) -> String {
    let mut text = format!("{}{}", file.path, counts(file.effect, file.added, file.removed));
    if file.uncertain {
        text += &format!("  {WARN}uncertain{WARN:#}");
    }
    if file.not_kept {
        text += &format!("  {WARN}too large or unreadable{WARN:#}");
    }
    if !file.needs.is_empty() {
        let names = list(file.needs.iter().map(|name| printable(name)));
        text += &format!("  {WARN}builds on {names}{WARN:#}");
    }
    text
}

/// Names the changes that were left out for being uncertain.
pub(super) fn uncertain(ids: &[String]) {
    if !ids.is_empty() {
        anstream::eprintln!(
            "{WARN}Left out,{WARN:#} since another may have made them: {}. `onepen diff ID` shows one, and `--uncertain` takes them in.",
            list(ids.iter().map(|id| printable(id)))
        );
    }
}

/// Names what `--partial` has gone ahead without.
pub(super) fn left_out(left_out: &[LeftOut]) {
    if !left_out.is_empty() {
        anstream::eprintln!(
            "{WARN}Left out:{WARN:#} the work that is {}.",
            LeftOut::describe(left_out)
        );
    }
}
