//! One path's way from version to version: its steps, and whose work they left.

use onepen_git::Committed;
use onepen_protocol::{
    Refusal, Version, WorkspacePath,
    records::{OUTSIDE, PERSON},
};
use onepen_work::{Author, Owner, Work};

use super::UNDO;
use crate::{
    Coordinator,
    commands::{COMMAND, PUT_BACK, UNCERTAIN},
    journal::{
        contents::Blob,
        lineage::{self, Act},
    },
};

/// The steps whose contents are read to answer one question. Older ones count as committed.
pub(super) const HOPS_READ: usize = 1_000;
/// How many moves a file is followed through.
pub(super) const MOVES: usize = 32;

/// One step of a path. `None` is an absent file.
pub(super) struct Hop {
    pub old: Option<Version>,
    pub new: Option<Version>,
    /// `None` for what an outside program did unrecorded.
    pub act: Option<Act>,
}

impl Hop {
    pub(super) fn session(&self) -> &str {
        self.act.as_ref().map_or(OUTSIDE, |act| &act.session)
    }

    pub(super) fn kind(&self) -> &str {
        self.act.as_ref().map_or(OUTSIDE, |act| &act.kind)
    }

    pub(super) fn seq(&self) -> Option<u64> {
        self.act.as_ref().map(|act| act.seq)
    }

    /// Whether it was found on disk afterwards, and so may have rewritten lines in place.
    pub(super) fn was_found(&self) -> bool {
        [COMMAND, UNCERTAIN, PUT_BACK, OUTSIDE].contains(&self.kind())
    }
}

/// The versions that a checkout of a committed file may have.
pub(super) fn checkouts(head: &Committed) -> Vec<Option<Version>> {
    match head {
        Committed::Unknown => Vec::new(),
        Committed::Absent => vec![None],
        Committed::Bytes(bytes) => {
            let crlf = bytes.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
            vec![Some(Version::of(bytes)), Some(Version::of(&crlf))]
        }
    }
}

/// The steps since the path last held what `head` has, or all of them; at most [`HOPS_READ`].
pub(super) fn since_head<'a>(hops: &'a [Hop], head: &Committed) -> &'a [Hop] {
    let clean = checkouts(head);
    let start = hops.iter().rposition(|hop| clean.contains(&hop.old)).unwrap_or(0);
    &hops[start.max(hops.len().saturating_sub(HOPS_READ))..]
}

impl Coordinator {
    /// A path's last `limit` changes below `seq`, and the gaps between them, which end at `now`.
    /// Oldest first. A command and its put-back are one step.
    pub(super) fn trail(
        &self,
        path: &WorkspacePath,
        (seq, now): (u64, Option<Version>),
        limit: usize,
    ) -> Result<Vec<Hop>, Refusal> {
        let mut hops: Vec<Hop> = Vec::new();
        let bridge = |hops: &mut Vec<Hop>, new| {
            let old = hops.last().map(|last| last.new).filter(|old| *old != new);
            hops.extend(old.map(|old| Hop { old, new, act: None }));
        };
        for act in self.journal.read(|db| lineage::before(db, path, seq, limit))? {
            let (old, new) = act.at_path(path);
            bridge(&mut hops, old);
            if let Some(Hop { new: end, act: Some(command), .. }) = hops.last_mut()
                && absorb_put_back(command, &act)
            {
                *end = new;
            } else {
                hops.push(Hop { old, new, act: Some(act) });
            }
        }
        bridge(&mut hops, now);
        Ok(hops)
    }

    /// As [`trail`](Self::trail), but of the file that is at the path, back through its moves.
    pub(super) fn ancestry(
        &self,
        path: &WorkspacePath,
        until: (u64, Option<Version>),
        moves: usize,
    ) -> Result<Vec<Hop>, Refusal> {
        let mut hops = self.trail(path, until, HOPS_READ)?;
        hops.drain(..hops.iter().rposition(|hop| hop.old.is_none()).unwrap_or(0));
        if let Some(Hop { old, act: Some(act), .. }) = hops.first_mut().filter(|_| moves > 0)
            && let Some(source) = act.file.source.as_ref().filter(|source| *source != path)
        {
            *old = act.file.old;
            let earlier = self.ancestry(source, (act.seq, act.file.old), moves - 1)?;
            hops.splice(..0, earlier);
        }
        Ok(hops)
    }

    /// The work that a path held at `seq`, when it had the version `now`, worked out from history.
    pub(super) fn replay(
        &self,
        path: &WorkspacePath,
        (seq, now): (u64, Option<Version>),
        moves: usize,
    ) -> Result<Replayed, Refusal> {
        let hops = self.trail(path, (seq, now), HOPS_READ)?;
        let (mut earlier, mut last) = (Vec::<Work>::new(), Replayed::default());
        for (index, hop) in hops.iter().enumerate() {
            earlier.push(last.work.clone());
            let Some((old, new)) = self.blob(hop.old).zip(self.blob(hop.new)) else {
                last = Replayed::default();
                continue;
            };
            let owner = hop.act.as_ref().filter(|act| ![PERSON, OUTSIDE].contains(&&*act.session));
            let owner = owner.map(|act| Owner {
                session: act.session.clone(),
                seq: act.seq,
                at: act.at,
                uncertain: act.kind == UNCERTAIN,
            });
            let author = match hop.was_found() {
                false => Author::Tool(owner.as_ref()),
                true if hop.session() == OUTSIDE => Author::Outside,
                true => Author::Command(owner.as_ref()),
            };
            let arrival = hop.act.as_ref().filter(|act| act.file.path == *path && moves > 0);
            let mut work = match arrival.and_then(|act| Some((act, act.file.source.as_ref()?))) {
                Some((act, source)) => {
                    let was = self.blob(act.file.old).flatten();
                    let there = self.replay(source, (act.seq, act.file.old), moves - 1)?.work;
                    let work = there.carry(bytes(&was), bytes(&new), author);
                    let text = bytes(&new).unwrap_or_default();
                    // Git is asked only where an undo of a later step revives this work.
                    if hops[index..].iter().skip(2).any(|later| later.kind() == UNDO) {
                        let head = self.head_files().get(source);
                        self.moved(work, (source, &head), text, owner.as_ref())
                    } else {
                        work.moved(text, owner.as_ref())
                    }
                }
                None => last.work.carry(bytes(&old), bytes(&new), author),
            };
            let modes = hop.act.as_ref().and_then(|act| act.file.old_mode.zip(act.file.new_mode));
            if modes.is_some_and(|(before, after)| (before ^ after) & 0o100 != 0) {
                work.mode = owner;
            }
            let mut revived = Work::default();
            if let Some(undo) = hop.act.as_ref().filter(|act| act.kind == UNDO) {
                let targets = self.journal.read(|db| lineage::targets(db, undo.seq))?;
                let is_target = |at: usize| {
                    hops[at].act.as_ref().is_some_and(|act| targets.binary_search(&act.seq).is_ok())
                };
                for at in (1..index).filter(|at| is_target(*at) && !is_target(at - 1)) {
                    let Some(then) = self.blob(hops[at].old) else { continue };
                    let mut back = earlier[at].carry(bytes(&then), bytes(&new), Author::Outside);
                    back.retain(|owner| targets.binary_search(&owner.seq).is_err());
                    revived.overlay(back);
                }
                work.overlay(revived.clone());
            }
            last = Replayed { work, revived };
        }
        Ok(last)
    }

    /// The bytes of a file. `None` if they were there and are gone from history.
    pub(super) fn blob(&self, version: Option<Version>) -> Option<Option<Blob>> {
        version.map_or(Some(None), |version| self.contents(version).map(Some))
    }
}

#[derive(Default)]
pub(super) struct Replayed {
    pub work: Work,
    /// The part of it that the last step, an undo, has brought back.
    pub revived: Work,
}

pub(super) fn bytes(blob: &Option<Blob>) -> Option<&[u8]> {
    blob.as_ref().map(Blob::bytes)
}

/// Makes `command` end where `next` does, if that is its put-back.
pub(super) fn absorb_put_back(command: &mut Act, next: &Act) -> bool {
    let follows = [COMMAND, UNCERTAIN].contains(&&*command.kind)
        && next.kind == PUT_BACK
        && (&next.session, &next.file.path) == (&command.session, &command.file.path)
        && next.file.old == command.file.new
        && (command.file.source.is_none() || next.file.new.is_some());
    if follows {
        (command.file.new, command.file.new_mode) = (next.file.new, next.file.new_mode);
    }
    follows
}
