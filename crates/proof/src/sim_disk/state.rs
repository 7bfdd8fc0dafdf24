//! What the simulated volume holds: the live names, the durable names, and the steps between.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use onepen_disk::{Error, Identity, Kind, Result, Stat, Type};
use onepen_protocol::WorkspacePath;

use super::Flavour;

/// An index into [`State::nodes`]. Unlike a file id, it is never reused.
pub(super) type Serial = usize;

/// The folder that holds the workspace, staging and whatever else a test puts beside them.
pub(super) const TOP: Serial = 0;
pub(super) const ROOT: Serial = 1;
pub(super) const STAGING: Serial = 2;

/// A folder and a name in it, folded as the volume folds names.
pub(super) type Slot = (Serial, String);

/// What a slot holds: the name as it was spelled, and the file.
pub(super) type Named = (String, Serial);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Data {
    Durable,
    /// Any flush of the file makes it durable.
    Dirty,
    /// Only the flush of the handle that wrote it does. A later one reports success and does
    /// nothing, as it does once the kernel has given up on the pages.
    Staged,
}

pub(super) struct Node {
    pub identity: Identity,
    pub kind: Type,
    pub bytes: Vec<u8>,
    pub data: Data,
    pub mode: u32,
    pub links: u64,
    pub modified: i64,
    /// Another program has it open without sharing.
    pub held: bool,
}

/// One atomic change of names that is not yet durable.
struct Pending {
    sets: Vec<(Slot, Option<Named>)>,
    /// The file ids that it takes or frees. Two files never have one id, even after a power cut.
    ids: Vec<u64>,
    /// The folder that it makes, moves or removes.
    folder: Option<Serial>,
    flushed: bool,
}

impl Pending {
    fn is_in(&self, dir: Serial) -> bool {
        self.sets.iter().any(|((folder, _), _)| *folder == dir)
    }

    /// Whether a flush of `self` takes `earlier` along.
    fn follows(&self, earlier: &Self) -> bool {
        self.sets.iter().any(|(slot, _)| earlier.sets.iter().any(|(other, _)| slot == other))
            || self.ids.iter().any(|id| earlier.ids.contains(id))
            || self.folder.is_some_and(|folder| earlier.is_in(folder))
    }

    /// Whether `self` is lost when `earlier` is. A folder's flush does not save its own name.
    fn needs(&self, earlier: &Self) -> bool {
        self.follows(earlier) || earlier.folder.is_some_and(|folder| self.is_in(folder))
    }
}

pub(super) struct State {
    pub flavour: Flavour,
    pub nodes: Vec<Node>,
    pub live: BTreeMap<Slot, Named>,
    /// The device number, which changes at every boot.
    pub volume: u64,
    durable: BTreeMap<Slot, Named>,
    pending: Vec<Pending>,
    free_ids: BTreeSet<u64>,
    time: i64,
}

impl State {
    pub fn new(flavour: Flavour) -> Self {
        let mut state = Self {
            flavour,
            nodes: Vec::new(),
            live: BTreeMap::new(),
            volume: 1,
            durable: BTreeMap::new(),
            pending: Vec::new(),
            free_ids: BTreeSet::new(),
            time: 0,
        };
        for mode in [0o755, 0o755, 0o700] {
            state.new_node(Type::Folder, &[], mode, Data::Durable);
        }
        state.nodes[TOP].links = 1;
        state.set(&[(TOP, "root", Some(ROOT)), (TOP, "staging", Some(STAGING))]);
        state.flush_all();
        state
    }

    pub fn slot(&self, dir: Serial, name: &str) -> Result<Slot> {
        let one_name = WorkspacePath::parse(name).ok().filter(|path| path.parent().is_none());
        match one_name {
            Some(path) if name.len() <= 255 => Ok((dir, self.flavour.volume().key(&path))),
            _ => Err(Error::new(Kind::BadName, "the volume cannot hold that name")),
        }
    }

    pub fn find(&self, dir: Serial, name: &str) -> Result<Option<Serial>> {
        Ok(self.live.get(&self.slot(dir, name)?).map(|(_, serial)| *serial))
    }

    pub fn children(&self, dir: Serial) -> impl Iterator<Item = &Named> {
        self.live.range((dir, String::new())..(dir + 1, String::new())).map(|(_, named)| named)
    }

    pub fn tick(&mut self) -> i64 {
        self.time += 1_000_000;
        self.time
    }

    /// Makes a file without a name, under the lowest free id.
    pub fn new_node(&mut self, kind: Type, bytes: &[u8], mode: u32, data: Data) -> Serial {
        let serial = self.nodes.len();
        let id = self.free_ids.pop_first().unwrap_or(serial as u64);
        let modified = self.tick();
        let born = if self.flavour == Flavour::Windows { 0 } else { modified };
        let identity = Identity { id: [id, 0], born };
        let bytes = bytes.to_vec();
        self.nodes.push(Node {
            identity,
            kind,
            bytes,
            data,
            mode,
            links: 0,
            modified,
            held: false,
        });
        serial
    }

    pub fn stat(&self, serial: Serial) -> Stat {
        let node = &self.nodes[serial];
        Stat {
            identity: node.identity,
            volume: self.volume,
            kind: node.kind,
            size: node.bytes.len() as u64,
            links: node.links,
            mode: node.mode,
            modified: node.modified,
            changed: node.modified,
        }
    }

    /// Changes names, in order and as one atomic step. The names have been checked.
    pub fn set(&mut self, names: &[(Serial, &str, Option<Serial>)]) {
        let mut step = Pending { sets: Vec::new(), ids: Vec::new(), folder: None, flushed: false };
        let mut had_links = BTreeMap::new();
        for &(dir, name, serial) in names {
            let slot = self.slot(dir, name).expect("a checked name");
            let named = serial.map(|serial| (name.to_owned(), serial));
            let displaced = put(&mut self.live, slot.clone(), named.clone());
            for (serial, gain) in [(serial, 1), (displaced.map(|(_, serial)| serial), -1)] {
                let Some(serial) = serial else { continue };
                let node = &mut self.nodes[serial];
                had_links.entry(serial).or_insert(node.links);
                node.links = node.links.strict_add_signed(gain);
                if node.kind == Type::Folder {
                    step.folder = Some(serial);
                }
            }
            step.sets.push((slot, named));
        }
        for (serial, had) in had_links {
            let Node { identity: Identity { id: [id, _], .. }, links, .. } = self.nodes[serial];
            if had == 0 || links == 0 {
                step.ids.push(id);
            }
            if links == 0 && self.flavour != Flavour::MacOs {
                self.free_ids.insert(id);
            }
        }
        self.pending.push(step);
    }

    pub fn flush_dir(&mut self, dir: Serial) {
        self.flush(|_, step| step.is_in(dir));
    }

    /// Flushes the latest change of names, and no other that it does not depend on.
    pub fn flush_latest(&mut self) {
        let count = self.pending.len();
        self.flush(|at, _| at + 1 == count);
    }

    pub fn flush_all(&mut self) {
        self.flush(|_, _| true);
    }

    fn flush(&mut self, chosen: impl Fn(usize, &Pending) -> bool) {
        for at in (0..self.pending.len()).rev() {
            let (step, later) = self.pending[at..].split_first_mut().expect("in range");
            step.flushed |=
                chosen(at, step) || later.iter().any(|next| next.flushed && next.follows(step));
        }
        self.pending = self.persist(|step| step.flushed);
    }

    /// Makes the chosen steps durable, except those that need one that is not. Returns the rest.
    fn persist(&mut self, mut chosen: impl FnMut(&Pending) -> bool) -> Vec<Pending> {
        let mut rest: Vec<Pending> = Vec::new();
        for step in std::mem::take(&mut self.pending) {
            if chosen(&step) && !rest.iter().any(|earlier| step.needs(earlier)) {
                for (slot, named) in step.sets {
                    put(&mut self.durable, slot, named);
                }
            } else {
                rest.push(step);
            }
        }
        rest
    }

    pub fn cut_power(&mut self, rng: &mut Rng, luck: f32) {
        self.persist(|step| step.flushed || rng.f32() < luck);
        self.live = self.durable.clone();
        self.volume += 1;
        for node in &mut self.nodes {
            (node.links, node.held) = (0, false);
            if std::mem::replace(&mut node.data, Data::Durable) != Data::Durable {
                match rng.u8(..4) {
                    0 => node.bytes.clear(),
                    1 => node.bytes.truncate(node.bytes.len() / 2),
                    2 => node.bytes.fill(0),
                    _ => {}
                }
            }
        }
        self.nodes[TOP].links = 1;
        for (_, serial) in self.live.values() {
            self.nodes[*serial].links += 1;
        }
        if self.flavour != Flavour::MacOs {
            self.free_ids = (0..self.nodes.len() as u64).collect();
            for node in self.nodes.iter().filter(|node| node.links > 0) {
                self.free_ids.remove(&node.identity.id[0]);
            }
        }
    }
}

fn put(names: &mut BTreeMap<Slot, Named>, slot: Slot, named: Option<Named>) -> Option<Named> {
    match named {
        Some(named) => names.insert(slot, named),
        None => names.remove(&slot),
    }
}
