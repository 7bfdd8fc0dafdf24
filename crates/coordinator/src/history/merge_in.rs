//! Merges what git has stored into the tree, and moves `HEAD` while the files are still locked.

use std::{collections::HashSet, ops::Range, path::Path};

use onepen_git::{Entry, Git, LockedMove, Objects, PreparedMove};
use onepen_journal::{Actor, ChangeKind, changes, contents::Blob, sessions};
use onepen_ownership::LINK_MODE;
use onepen_protocol::{
    Code, Refusal, Version, WorkspacePath,
    branches::{Incoming, MergeIn, MergedIn, Overlap, Stored},
    change::{ChangeResult, Outcome},
    records::OUTSIDE,
};
use onepen_text::{Diff, line_at, merge_keeping};

use crate::{
    caller::{Caller, check_id},
    history::History,
    settling::Touch,
    target::{self, Found, Target},
    write::plan::Plan,
};

/// The old and new contents of one merge, which are all in memory at once.
const MERGE_BYTES: usize = 512 << 20;

/// A file as git would check it out.
struct CheckedOut {
    mode: u32,
    bytes: Vec<u8>,
}

/// The plans of a merge, while they are worked out.
struct Draft<'a> {
    history: &'a History,
    objects: Objects,
    /// What a hook has made is not judged by the parser.
    is_sync: bool,
    umask: u32,
    bytes: usize,
    plans: Vec<Plan>,
    overlaps: Vec<Overlap>,
}

impl History {
    pub(crate) fn merge_in(&self, caller: &Caller, request: MergeIn) -> Result<MergedIn, Refusal> {
        check_id("The change's id", &request.id)?;
        let (root, git_dir) = self.git_folders().ok_or_else(|| {
            Code::InvalidArgument.refuse("This is no git work tree.", "Run `git init` first.")
        })?;
        let (author, kind) = match &request.session {
            Some(word) => {
                let found = self.shared.journal.read(|db| sessions::by_name_or_id(db, word))?;
                (found.map_or(Actor::Person, |session| session.id.into()), ChangeKind::Hook)
            }
            None => (Actor::Outside, ChangeKind::Sync),
        };
        let _id = self.writer.lock_id(caller, &request.id);
        if self.has_landed(&request.id)? {
            return Ok(MergedIn::Done { files: request.files.len(), kept: Vec::new() });
        }
        let paths = || request.files.iter().flat_map(|file| file.from.iter().chain([&file.path]));
        paths().try_for_each(target::check_not_private)?;
        let keys: HashSet<_> = paths().map(|path| self.shared.key(path)).collect();
        self.writer.thaw(|frozen| keys.iter().any(|key| frozen.holds(key)));
        self.settling.before_touching(&Vec::from_iter(paths()), Touch::Write);
        let hold = self.shared.locks.take(keys);

        let mut draft = Draft {
            history: self,
            objects: Objects::new(&Git::confined(root), self.shared.settings.max_file_bytes),
            is_sync: kind == ChangeKind::Sync,
            umask: request.umask.unwrap_or(0o022),
            bytes: 0,
            plans: Vec::new(),
            overlaps: Vec::new(),
        };
        request.files.iter().try_for_each(|file| draft.add(file))?;
        let Draft { plans, overlaps, umask, .. } = draft;
        if !overlaps.is_empty() && !request.keep {
            return Ok(MergedIn::Overlaps(overlaps));
        }
        let locked = match request.moves_head {
            true => match PreparedMove::open(root, git_dir, &request.id)?.lock()? {
                None => return Ok(MergedIn::Stale),
                locked => locked,
            },
            false => None,
        };
        let write = || {
            let fingerprint = Some(Version::of(request.id.as_bytes()));
            let header = self.shared.header(author, &request.id, kind, fingerprint);
            let landed = ChangeResult::bare(request.id.clone(), Outcome::Applied, None);
            self.writer.write(&hold, header, &plans, umask, landed)?.refusal.map_or(Ok(()), Err)
        };
        let written = if plans.is_empty() && kind == ChangeKind::Hook { Ok(()) } else { write() };
        locked
            .map(if written.is_ok() { LockedMove::finish } else { LockedMove::abandon })
            .transpose()?;
        drop(hold);
        written?;
        self.settling.refresh(&[], self.tracker.watched_paths(None)?)?;
        Ok(MergedIn::Done { files: plans.len(), kept: overlaps })
    }

    /// Ends a move of `HEAD` that a crash has cut short, once the files are recovered.
    pub(crate) fn recover_head_move(&self) -> Result<(), Refusal> {
        let Some((root, git_dir)) = self.git_folders() else { return Ok(()) };
        let Some(locked) = LockedMove::interrupted(root, git_dir)? else {
            return Ok(());
        };
        let head = Git::confined(root).resolve("HEAD")?;
        let has_begun =
            head.as_ref() == Some(&locked.head_move().new) || self.has_landed(locked.id())?;
        Ok(if has_begun { locked.finish() } else { locked.abandon() }?)
    }

    fn git_folders(&self) -> Option<(&Path, &Path)> {
        self.shared.surroundings.repository()?.folders()
    }

    fn has_landed(&self, id: &str) -> Result<bool, Refusal> {
        Ok(self.shared.journal.read(|db| {
            let Some((seq, _)) = changes::find_any(db, OUTSIDE, id)? else { return Ok(false) };
            Ok(changes::result(db, seq)?.outcome == Outcome::Applied)
        })?)
    }
}

impl Draft<'_> {
    fn add(&mut self, file: &Incoming) -> Result<(), Refusal> {
        let old = self.check_out(file.from.as_ref().unwrap_or(&file.path), &file.old)?;
        let new = self.check_out(&file.path, &file.new)?;
        let target = self.look(&file.path)?;
        let Some(from) = &file.from else { return self.merge(target, old, new) };
        let source = self.look(from)?;
        // Where only the case of the name differs, both lead to one file.
        let is_free = target.found.is_none() || target.occupant() == source.occupant();
        match (&source.found, &old, &new) {
            (Some(found), Some(old), Some(new)) if is_free && old.mode == new.mode => {
                let bytes = self.merge_bytes(from, found, old, new);
                let content = (bytes != found.blob.bytes()).then(|| Blob::new(bytes));
                self.plans.push(Plan::Move {
                    from: source,
                    to: Target { found: None, ..target },
                    content,
                });
                Ok(())
            }
            _ => self.merge(source, old, None).and_then(|()| self.merge(target, None, new)),
        }
    }

    fn merge(
        &mut self,
        target: Target,
        old: Option<CheckedOut>,
        new: Option<CheckedOut>,
    ) -> Result<(), Refusal> {
        let holds = |found: &Found, file: &CheckedOut| {
            let same_text = || {
                let texts = [found.blob.bytes(), &file.bytes].map(str::from_utf8);
                matches!(texts, [Ok(one), Ok(other)] if onepen_text::same_lines(one, other))
            };
            found.blob.bytes() == file.bytes || same_text()
        };
        match (&target.found, old, new) {
            (None, _, None) => {}
            (Some(found), None, Some(new)) if holds(found, &new) => {}
            (Some(found), Some(old), None) if holds(found, &old) => {
                self.plans.push(Plan::Delete { target })
            }
            (None, None, Some(new)) => {
                let mode = Some(self.mode_on_disk(new.mode, 0o666 & !self.umask));
                self.plans.push(Plan::Put { target, content: Blob::new(new.bytes), mode });
            }
            (Some(found), Some(old), Some(new)) => {
                let overlaps = self.overlaps.len();
                let bytes = self.merge_bytes(target.path(), found, &old, &new);
                let sets_mode = old.mode != new.mode && self.overlaps.len() == overlaps;
                let mode = if sets_mode {
                    self.mode_on_disk(new.mode, found.mode())
                } else {
                    found.mode()
                };
                if bytes != found.blob.bytes() || mode != found.mode() {
                    self.plans.push(Plan::Put {
                        target,
                        content: Blob::new(bytes),
                        mode: Some(mode),
                    });
                }
            }
            _ => self.overlap(target.path(), Vec::new()),
        }
        Ok(())
    }

    fn merge_bytes(
        &mut self,
        path: &WorkspacePath,
        found: &Found,
        old: &CheckedOut,
        new: &CheckedOut,
    ) -> Vec<u8> {
        let (mine, encoding) = (found.blob.bytes(), self.history.shared.settings.encoding_of(path));
        let has_link = [found.mode(), old.mode, new.mode].contains(&LINK_MODE);
        if has_link && mine != old.bytes && mine != new.bytes {
            self.overlap(path, Vec::new());
            return mine.to_vec();
        }
        let merged = merge_keeping([&old.bytes, mine, &new.bytes], encoding);
        let vetoed = || {
            let texts =
                [&old.bytes[..], mine, &new.bytes, &merged.bytes].map(String::from_utf8_lossy);
            let [base, mine, theirs, result] = &texts;
            let fault = onepen_syntax::veto(path.as_str(), [base, mine, theirs], result)?;
            let places = Diff::new(result, mine).carry(&fault.places);
            let lines =
                |place: Range<usize>| line_at(mine, place.start)..line_at(mine, place.end - 1) + 1;
            Some(places.iter().map(lines).collect())
        };
        if let Some(overlap) = merged.overlap.clone().or_else(|| self.is_sync.then(vetoed)?) {
            self.overlap(path, overlap);
        }
        merged.bytes
    }

    fn overlap(&mut self, path: &WorkspacePath, lines: Vec<Range<usize>>) {
        self.overlaps.push(Overlap { path: path.clone(), lines });
    }

    /// The permission bits `bits`, changed as git's mode asks.
    fn mode_on_disk(&self, git_mode: u32, bits: u32) -> u32 {
        let bits = if bits == LINK_MODE { 0o666 & !self.umask } else { bits };
        match git_mode {
            Entry::LINK => LINK_MODE,
            Entry::EXECUTABLE => bits | (bits & 0o444) >> 2,
            _ => bits & !0o111,
        }
    }

    fn look(&self, path: &WorkspacePath) -> Result<Target, Refusal> {
        self.history.writer.check_not_frozen(&self.history.shared.key(path))?;
        self.history.shared.look(path)
    }

    fn check_out(
        &mut self,
        path: &WorkspacePath,
        stored: &Option<Stored>,
    ) -> Result<Option<CheckedOut>, Refusal> {
        let Some(Stored { mode, object, checked_out }) = stored else { return Ok(None) };
        let bytes = match checked_out {
            Some(given) => given.bytes().ok(),
            None => self.objects.check_out(path, &Entry { mode: *mode, object: object.clone() })?,
        };
        let bytes = bytes.ok_or_else(|| {
            Code::TooLarge
                .refuse(format!("{path} is too large, or has a filter."), "Leave that file to git.")
        })?;
        self.bytes += bytes.len();
        let hint = "Use `git pull --rebase --autostash` for this one.";
        Refusal::check_limit("The merge", self.bytes, "bytes or more", MERGE_BYTES, hint)?;
        Ok(Some(CheckedOut { mode: *mode, bytes }))
    }
}
