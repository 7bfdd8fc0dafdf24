//! Keeps the trees of the last few merges, so that the next merge of a file parses only what changed.

use std::{collections::VecDeque, sync::Mutex};

use tree_sitter::Tree;

/// Of text. The trees take some fifty times that.
const KEPT_BYTES: usize = 256 << 10;
const KEPT_FILES: usize = 16;

/// The newest comes first.
static RECENT: Mutex<VecDeque<Recent>> = Mutex::new(VecDeque::new());

pub(crate) struct Recent {
    pub path: String,
    pub text: String,
    pub tree: Tree,
}

pub(crate) fn take(path: &str) -> Option<Recent> {
    let mut all = RECENT.lock().ok()?;
    let at = all.iter().position(|it| it.path == path)?;
    all.remove(at)
}

pub(crate) fn keep(path: &str, text: &str, tree: &Tree) {
    let Some(mut all) = RECENT.lock().ok().filter(|_| text.len() <= KEPT_BYTES) else { return };
    all.push_front(Recent { path: path.to_owned(), text: text.to_owned(), tree: tree.clone() });
    let mut bytes = 0;
    let fits = |it: &&Recent| {
        bytes += it.text.len();
        bytes <= KEPT_BYTES
    };
    let fitting = all.iter().take(KEPT_FILES).take_while(fits).count();
    let dropped = all.split_off(fitting);
    // Freeing a tree takes time.
    drop((all, dropped));
}
