//! What befalls a change on its way: a fault, a kill, an editor that saves just then.

use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use super::model::{lines, styled};
use crate::{Fault, SimDisk, Step, Store};

/// A fault at one of the calls on a store that it can strike.
#[derive(Clone, Copy, Debug)]
pub struct Strike {
    pub store: Store,
    pub fault: Fault,
    /// How many such calls pass first.
    pub after: usize,
    /// It strikes every later call too.
    pub lasting: bool,
}

impl Strike {
    pub(super) fn random(rng: &mut Rng) -> Self {
        let store = if rng.bool() { Store::Tree } else { Store::Journal };
        let fault =
            if rng.bool() { Fault::Dead } else { Fault::ALL[rng.usize(..Fault::ALL.len())] };
        let calls = match (store, fault) {
            (Store::Tree, Fault::Io | Fault::Dead) => 30,
            (Store::Tree, Fault::Short) => 2,
            (Store::Tree, _) => 8,
            (Store::Journal, _) => 50,
        };
        Self { store, fault, after: rng.usize(..calls), lasting: rng.u8(..3) == 0 }
    }
}

/// An editor's save in the middle of a change.
#[derive(Clone, Debug)]
pub struct Meddling {
    pub path: String,
    /// What the editor found there.
    pub saw: Option<String>,
    pub wrote: String,
    pub in_place: bool,
    /// It fell between the two calls that stand in for an exchange.
    pub in_the_gap: bool,
}

/// When an editor will save, to which file, with which new line, and whether in place.
#[derive(Debug)]
pub struct Editor {
    pub after: usize,
    pub path: String,
    pub line: String,
    pub in_place: bool,
}

/// What is planned for the storage calls to come, and what has come of it.
#[derive(Debug, Default)]
pub struct Weather {
    pub strike: Option<Strike>,
    pub editor: Option<Editor>,
    /// The call that the strike hit first.
    pub struck: Option<String>,
    pub meddled: Option<Meddling>,
    pub calls: u64,
    /// The old file has its second name, and the new one has not yet taken its first.
    linked: bool,
}

impl Weather {
    /// Has the weather decide every storage call of a rig.
    pub fn over(rig: &crate::Rig) -> Arc<Mutex<Self>> {
        let (weather, disk) = (Arc::new(Mutex::new(Self::default())), rig.disk.clone());
        let shared = weather.clone();
        rig.watch(move |step| shared.lock().ask(&disk, step));
        weather
    }

    pub fn clear(&mut self) {
        *self = Self { calls: self.calls, ..Self::default() };
    }

    fn ask(&mut self, disk: &SimDisk, step: &Step) -> Option<Fault> {
        self.calls += 1;
        if step.store == Store::Tree {
            if let Some(editor) = self.editor.take_if(|editor| count_down(&mut editor.after)) {
                let saw = disk.text(&editor.path);
                let like = saw.as_deref().unwrap_or("");
                let wrote = styled(&[lines(like), vec![&editor.line]].concat(), like);
                match editor.in_place && saw.is_some() {
                    true => disk.overwrite(&editor.path, &wrote),
                    false => disk.save(&editor.path, &wrote),
                }
                self.meddled = Some(Meddling {
                    path: editor.path,
                    saw,
                    wrote,
                    in_place: editor.in_place,
                    in_the_gap: self.linked,
                });
            }
            self.linked = step.call == "link" || (self.linked && step.call != "rename_over");
        }
        let strike = self.strike.as_mut()?;
        let due = strike.store == step.store && strike.fault.can_strike(step);
        if !due || !count_down(&mut strike.after) {
            return None;
        }
        let fault = strike.fault;
        self.strike.take_if(|strike| !strike.lasting);
        self.struck.get_or_insert_with(|| format!("{:?}.{}", step.store, step.call));
        Some(fault)
    }
}

/// Whether the count has run out. If not, it drops by one.
fn count_down(count: &mut usize) -> bool {
    std::mem::replace(count, count.saturating_sub(1)) == 0
}
