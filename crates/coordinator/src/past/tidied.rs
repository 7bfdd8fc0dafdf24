//! Takes back lines that a formatter has since laid out anew.

use std::collections::HashSet;

use onepen_protocol::WorkspacePath;
use onepen_text::Document;
use onepen_work::{Author, Lines, Owner, Part, Work, likeness, select};

use super::{LATEST, trail::MOVES};
use crate::{Coordinator, journal::contents::Blob};

/// The last steps of a file among which formatters are looked for.
const STEPS: usize = 100;

/// Whether two texts differ at most in layout and order.
pub(super) fn has_same_words(a: &str, b: &str) -> bool {
    likeness(a.as_bytes(), b.as_bytes()) >= 1.0
}

/// Whether `result` is `now` less just the words that came from `old` to `new`, and with those that
/// went.
pub(super) fn is_exact([old, new, now]: [&str; 3], result: &str) -> bool {
    has_same_words(&[result, new].join("\n"), &[now, old].join("\n"))
}

/// `now` without the lines that stem from the step from `old` to `new`. `None` unless each is as
/// the step wrote it or among the `tidied` ones, and nobody else's words go with them.
pub(super) fn take_out([old, new, now]: [&str; 3], tidied: &HashSet<String>) -> Option<String> {
    // The result has the line breaks of `old`.
    if tidied.is_empty() || old.contains("\r\n") != now.contains("\r\n") {
        return None;
    }
    let [before, after, present] = [old, new, now].map(str::as_bytes);
    let owner = Owner { session: String::new(), seq: 0, at: 0, uncertain: false };
    let work = Work::default().carry(Some(before), Some(after), Author::Tool(Some(&owner)));
    let parts =
        work.carry(Some(after), Some(present), Author::Command(None)).parts(before, present);

    let (written, lines): (HashSet<_>, _) = (new.lines().collect(), Lines::new(present));
    let is_theirs = |part: &Part| {
        let text = String::from_utf8_lossy(lines.get(part.added.clone()));
        text.lines().all(|line| written.contains(line) || tidied.contains(line))
    };
    // A removed line has no place to go back to among lines that were joined or split.
    let is_lost = |own: &Part, other: &Part| {
        (own.owner.is_some() && own.added.is_empty())
            && (other.owner.is_none() && !other.removed.is_empty())
            && other.removed.len() != other.added.len()
    };
    let mut neighbours = parts.windows(2).filter(|two| two[0].removed.end == two[1].removed.start);
    if !parts.iter().filter(|part| part.owner.is_some()).all(is_theirs)
        || neighbours.any(|two| is_lost(&two[0], &two[1]) || is_lost(&two[1], &two[0]))
    {
        return None;
    }
    let result = select(before, present, &parts, |part| part.owner.is_none());
    String::from_utf8(result).ok().filter(|result| is_exact([old, new, now], result))
}

impl Coordinator {
    /// The lines of a file that programs have written which changed no word in it.
    pub(super) fn tidied_lines(&self, path: &WorkspacePath) -> HashSet<String> {
        let now = self.look(path).ok().and_then(|target| target.blob().map(Blob::version));
        let text = |version| {
            let blob = self.blob(version)??;
            let document = Document::decode(blob.bytes(), self.settings.encoding_of(path));
            Some(document.ok()?.text().to_owned())
        };
        let hops = self.ancestry(path, (LATEST, now), MOVES / 8).unwrap_or_default();
        let mut tidied = HashSet::new();
        for hop in hops.iter().rev().take(STEPS).filter(|hop| hop.was_found()) {
            if let Some((old, new)) = text(hop.old).zip(text(hop.new))
                && has_same_words(&old, &new)
            {
                let had: HashSet<_> = old.lines().collect();
                // So the set is not empty, even if lines were only sorted.
                tidied.insert(String::new());
                tidied.extend(new.lines().filter(|line| !had.contains(line)).map(str::to_owned));
            }
        }
        tidied
    }
}
