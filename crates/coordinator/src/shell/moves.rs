//! Recognises a file that a command has moved: one is gone, and a new one reads like it.
//!
//! Each file is read a few times at most, so the cost grows with the bytes and not with the pairs.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use onepen_journal::contents::Blob;
use onepen_ownership::{Lines, likeness};
use onepen_protocol::Version;

use crate::{shared::Shared, shell::unjudged::Unjudged, tracker::sighting::Sighting};

/// How many new files are compared with one that is gone.
const CANDIDATES: usize = 3;
/// The lines of a file by which it is looked up.
const LINES_INDEXED: usize = 200;
/// A line that more new files have says nothing of any.
const COMMON: usize = 8;

/// A file's change, with the deletion that it completes to a move.
pub(super) struct Move {
    pub source: Option<Unjudged>,
    pub file: Unjudged,
}

impl Move {
    pub(super) fn files(&self) -> impl Iterator<Item = &Unjudged> {
        self.source.iter().chain([&self.file])
    }

    /// Where the file was, which is where it is unless it has moved.
    pub(super) fn from(&self) -> &Sighting {
        &self.source.as_ref().unwrap_or(&self.file).sighting
    }
}

/// Only the changes that are free may be a part of a move.
pub(super) fn pair_moves(
    shared: &Shared,
    files: Vec<Unjudged>,
    is_free: impl Fn(&Sighting) -> bool,
) -> Vec<Move> {
    let sightings: Vec<_> = files.iter().map(|file| &file.sighting).collect();
    let (mut made, mut gone) = (Vec::new(), Vec::new());
    for (at, sighting) in sightings.iter().enumerate() {
        match (sighting.before.state, sighting.after) {
            (None, Some(after)) if is_free(sighting) => made.push((at, after.version)),
            (Some(before), None) if is_free(sighting) => gone.push((at, before.version)),
            _ => {}
        }
    }
    let name = |at: usize| sightings[at].path.file_name();
    let mut sources = HashMap::new();
    pair_equal(&mut made, &mut gone, &mut sources, |at, version| (version, name(at)));
    pair_equal(&mut made, &mut gone, &mut sources, |_, version| version);
    if !made.is_empty() && !gone.is_empty() {
        let text = |(at, version): (usize, Version)| {
            let blob = sightings[at].blob.clone().or_else(|| shared.contents(version))?;
            (!Lines::new(blob.bytes()).is_binary()).then_some(blob)
        };
        pair_alike(&made, &gone, &mut sources, &name, &text);
    }

    let mut files: Vec<_> = files.into_iter().map(Some).collect();
    let mut sources: HashMap<_, _> =
        sources.into_iter().filter_map(|(to, from)| Some((to, files[from].take()?))).collect();
    let files = files.into_iter().enumerate();
    files.filter_map(|(at, file)| Some(Move { file: file?, source: sources.remove(&at) })).collect()
}

/// Takes the pairs that agree in their `key` out of `made` and `gone`.
fn pair_equal<K: Hash + Eq>(
    made: &mut Vec<(usize, Version)>,
    gone: &mut Vec<(usize, Version)>,
    sources: &mut HashMap<usize, usize>,
    key: impl Fn(usize, Version) -> K,
) {
    let mut by_key: HashMap<K, Vec<usize>> = HashMap::new();
    made.iter()
        .rev()
        .for_each(|&(at, version)| by_key.entry(key(at, version)).or_default().push(at));
    gone.retain(|&(from, version)| {
        let to = by_key.get_mut(&key(from, version)).and_then(Vec::pop);
        sources.extend(to.map(|to| (to, from)));
        to.is_none()
    });
    made.retain(|(to, _)| !sources.contains_key(to));
}

fn pair_alike<'a>(
    made: &[(usize, Version)],
    gone: &[(usize, Version)],
    sources: &mut HashMap<usize, usize>,
    name: &dyn Fn(usize) -> &'a str,
    text: &dyn Fn((usize, Version)) -> Option<Blob>,
) {
    let (mut texts, mut index) = (Vec::new(), HashMap::<u64, Vec<_>>::new());
    for &file in made {
        let Some(blob) = text(file) else { continue };
        texts.push(file);
        marks(name(file.0), &blob).for_each(|mark| index.entry(mark).or_default().push(file));
    }
    let mut scored = Vec::new();
    for &from in gone.iter().filter(|_| !texts.is_empty()) {
        let Some(old) = text(from) else { continue };
        let mut votes: HashMap<_, usize> =
            texts.iter().take(CANDIDATES).map(|it| (*it, 0)).collect();
        let telling = marks(name(from.0), &old).filter_map(|mark| index.get(&mark));
        for to in telling.filter(|files| files.len() <= COMMON).flatten() {
            *votes.entry(*to).or_default() += 1;
        }
        let mut candidates = Vec::from_iter(votes);
        candidates.sort_by_key(|((to, _), votes)| (usize::MAX - votes, *to));
        for (to, _) in candidates.into_iter().take(CANDIDATES) {
            let score = text(to).map_or(0.0, |new| likeness(old.bytes(), new.bytes()));
            scored.extend((score >= 0.5).then_some((
                name(to.0) == name(from.0),
                score,
                to.0,
                from.0,
            )));
        }
    }
    scored.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let mut moved = HashSet::new();
    for (.., to, from) in scored {
        if !sources.contains_key(&to) && moved.insert(from) {
            sources.insert(to, from);
        }
    }
}

/// The hashes of a file's name and of its first lines.
fn marks(name: &str, blob: &Blob) -> impl Iterator<Item = u64> + use<> {
    let lines = blob.bytes().split(|byte| *byte == b'\n').take(LINES_INDEXED);
    let hash = |bytes: &[u8]| {
        let mut hasher = DefaultHasher::new();
        bytes.trim_ascii().hash(&mut hasher);
        hasher.finish()
    };
    HashSet::<u64>::from_iter(lines.chain([name.as_bytes()]).map(hash)).into_iter()
}
