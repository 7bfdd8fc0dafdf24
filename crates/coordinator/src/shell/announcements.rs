//! Matches the writes that keepers announce with the kernel's notices of changes.
//!
//! An announcement comes before its system call, and the notices so far are heard before each. So
//! a notice that no announcement is waiting for comes from a process that is not traced.

use std::collections::HashMap;

use onepen_protocol::{WallMs, command::WriteKind};
use onepen_tree::Notice;

use crate::shell::attribution::{Key, Writer};

/// An announced call that has had no effect for this long has failed.
const CALL_MS: WallMs = 2_000;
/// A write that is not read by then is to a file that is never read, such as an ignored one.
const UNREAD_MS: WallMs = 5_000;

#[derive(Default)]
pub(super) struct Announcements {
    files: HashMap<String, File>,
    /// The folders that were moved, under both names, newest last.
    folders: Vec<(String, Call)>,
}

#[derive(Default)]
struct File {
    /// The calls of which no notice has come yet, and the opens that are not closed.
    awaited: Vec<Call>,
    /// Since the file was last read.
    writers: Vec<Writer>,
    has_stray_write: bool,
    /// Not all of those writes put another file in its place.
    has_stray_write_in_place: bool,
    heard: WallMs,
}

struct Call {
    /// Several if it is not known to which command the process belongs.
    writers: Vec<Writer>,
    kind: WriteKind,
    at: WallMs,
}

impl Announcements {
    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.folders.is_empty()
    }

    pub(super) fn announce(
        &mut self,
        path: &str,
        kind: WriteKind,
        writers: Vec<Writer>,
        at: WallMs,
    ) {
        let call = Call { writers, kind, at };
        match kind {
            WriteKind::MoveFolder => self.folders.push((format!("{path}/"), call)),
            _ => self.files.entry(path.to_owned()).or_default().awaited.push(call),
        }
    }

    pub(super) fn hear(&mut self, path: &str, notice: Notice, now: WallMs) {
        if self.mover(path).is_some() {
            self.files.entry(path.to_owned()).or_default();
        }
        let Some(file) = self.files.get_mut(path) else { return };
        file.heard = now;
        let awaited = |kind| file.awaited.iter().rposition(|call| call.kind == kind);
        let answered = match notice {
            Notice::Moved => awaited(WriteKind::Move),
            Notice::Closed => awaited(WriteKind::Open),
            Notice::Written if awaited(WriteKind::Open).is_some() => {
                let open = file.awaited.iter().filter(|call| call.kind == WriteKind::Open);
                return open.for_each(|call| add(&mut file.writers, &call.writers));
            }
            Notice::Written | Notice::Altered => awaited(WriteKind::Alter),
        };
        match answered {
            Some(call) => add(&mut file.writers, &file.awaited.remove(call).writers),
            // Setting a file's times is not announced.
            None if notice == Notice::Altered => {}
            None => {
                file.has_stray_write = true;
                file.has_stray_write_in_place |= notice != Notice::Moved;
            }
        }
        // Whoever still has the file open no longer writes under this name.
        if notice == Notice::Moved && answered.is_some() {
            let moved = answered.unwrap_or_default();
            let mut earlier = 0..moved;
            file.awaited.retain(|call| earlier.next().is_none() || call.kind != WriteKind::Open);
        }
    }

    /// Whether a traced command is yet to close this file.
    pub(super) fn is_open(&self, path: &str) -> bool {
        let mut awaited = self.files.get(path).into_iter().flat_map(|file| &file.awaited);
        awaited.any(|call| call.kind == WriteKind::Open)
    }

    /// Takes every announced call to have been made, since some notices were lost.
    pub(super) fn hear_gap(&mut self) {
        for file in self.files.values_mut() {
            file.awaited.iter().for_each(|call| add(&mut file.writers, &call.writers));
            file.awaited.retain(|call| call.kind == WriteKind::Open);
        }
    }

    /// The traced commands that have written a file since it was last read, and whether anything
    /// else has.
    pub(super) fn evidence(&self, path: &str) -> (Vec<Writer>, bool) {
        match self.files.get(path).filter(|file| file.has_stray_write) {
            Some(file) => (file.writers.clone(), true),
            None => (self.writers(path), false),
        }
    }

    /// The traced commands that have written a file, given that nothing else has.
    pub(super) fn writers(&self, path: &str) -> Vec<Writer> {
        let file = self.files.get(path);
        let mut writers = file.map(|file| file.writers.clone()).unwrap_or_default();
        // No notice comes of a write through a mapping, in a folder that is not watched, or while a
        // change that is then taken back has the file in staging.
        if writers.is_empty() {
            let calls =
                self.mover(path).into_iter().chain(file.iter().flat_map(|file| &file.awaited));
            calls.for_each(|call| add(&mut writers, &call.writers));
        }
        writers
    }

    /// Whether all that was not announced has replaced the file, as onepen's own changes do.
    pub(super) fn was_only_replaced(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(|it| it.has_stray_write && !it.has_stray_write_in_place)
    }

    /// Whether a traced command has the file open for writing, or is about to change it.
    pub(super) fn is_being_written(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(|file| !file.awaited.is_empty())
    }

    pub(super) fn note_read(&mut self, path: &str) {
        match self.files.get_mut(path) {
            Some(file) if file.awaited.is_empty() => drop(self.files.remove(path)),
            Some(file) => {
                file.writers.clear();
                (file.has_stray_write, file.has_stray_write_in_place) = (false, false);
            }
            None => {}
        }
    }

    /// Comes right after the tree was read.
    pub(super) fn expire(&mut self, now: WallMs) {
        self.folders.retain(|(_, call)| now - call.at < UNREAD_MS);
        self.files.retain(|_, file| {
            file.awaited.retain(|call| call.kind == WriteKind::Open || now - call.at < CALL_MS);
            !file.awaited.is_empty() || now - file.heard < UNREAD_MS
        });
    }

    /// For a command that has no process left, and whose writes were read.
    pub(super) fn forget(&mut self, key: &Key) {
        let is_anothers = |call: &Call| call.writers.iter().any(|writer| writer.key() != key);
        self.folders.retain(|(_, call)| is_anothers(call));
        self.files.retain(|_, file| {
            file.awaited.retain(is_anothers);
            file.writers.retain(|writer| writer.key() != key);
            !file.awaited.is_empty() || !file.writers.is_empty()
        });
    }

    fn mover(&self, path: &str) -> Option<&Call> {
        self.folders.iter().rfind(|(folder, _)| path.starts_with(folder)).map(|(_, call)| call)
    }
}

/// Of one command's writes, the first through git says what became of the lines that were there.
fn add(writers: &mut Vec<Writer>, more: &[Writer]) {
    for writer in more {
        match writers.iter_mut().find(|other| other.key() == writer.key()) {
            Some(other) => other.git = other.git.or(writer.git),
            None => writers.push(writer.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::attribution::tests::writer;

    /// A step is a session and its call, or a notice, or `read`.
    fn evidence(steps: &str) -> String {
        let mut all = Announcements::default();
        for step in steps.split(' ') {
            match step.split_once(':') {
                Some((session, call)) => {
                    let (path, kind) = match call {
                        "open" => ("d/f", WriteKind::Open),
                        "move" => ("d/f", WriteKind::Move),
                        _ => ("d", WriteKind::MoveFolder),
                    };
                    all.announce(path, kind, vec![writer(session, "", None)], 0);
                }
                None if step == "read" => all.note_read("d/f"),
                None if step == "gap" => all.hear_gap(),
                None if step == "written" => all.hear("d/f", Notice::Written, 0),
                None if step == "closed" => all.hear("d/f", Notice::Closed, 0),
                None if step == "moved" => all.hear("d/f", Notice::Moved, 0),
                None => all.hear("d/f", Notice::Altered, 0),
            }
        }
        let (writers, has_stray_write) = all.evidence("d/f");
        let names = writers.iter().map(|writer| &*writer.key().session);
        Vec::from_iter(names.chain(has_stray_write.then_some("stray"))).join(" ")
    }

    #[test]
    fn a_file_that_was_moved_away_and_back_was_written_by_whoever_has_it_open() {
        let mut all = Announcements::default();
        all.announce("f", WriteKind::Open, vec![writer("ann", "", None)], 0);
        all.hear("f", Notice::Moved, 0);
        assert!(all.was_only_replaced("f") && all.writers("f").len() == 1);
        [Notice::Closed, Notice::Written].into_iter().for_each(|it| all.hear("f", it, 0));
        assert!(!all.was_only_replaced("f"));
    }

    #[test]
    fn a_notice_that_nobody_announced_is_anothers() {
        for (steps, expected) in [
            ("ann:open written written closed altered", "ann"),
            ("ann:move moved ann:open written closed", "ann"),
            ("ann:open written read written", "ann"),
            ("ann:open written closed read written closed", ""),
            ("ann:open written closed moved", "ann stray"),
            ("ann:open read moved", "stray"),
            ("ann:open ann:move moved written", "ann stray"),
            ("ann:open bob:open written", "ann bob"),
            ("ann:move gap read moved", ""),
            ("ann:folder", "ann"),
            ("ann:folder read written", "stray"),
        ] {
            assert_eq!(evidence(steps), expected, "{steps}");
        }
    }
}
