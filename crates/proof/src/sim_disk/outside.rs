//! What an editor or another program can do to the simulated volume, and what a test can see.
//!
//! A path is relative to the workspace's root, or starts with `/` for the folder around it, which
//! holds `/staging`. These programs flush what they write, unless a method says otherwise.

use onepen_disk::Type;

use super::{
    SimDisk,
    state::{Data, ROOT, Serial, State, TOP},
};
use crate::files::{Files, within};

impl State {
    fn walk(&self, path: &str) -> Option<Serial> {
        let (start, path) = path.strip_prefix('/').map_or((ROOT, path), |rest| (TOP, rest));
        path.split_terminator('/').try_fold(start, |dir, name| self.find(dir, name).ok()?)
    }

    /// The folder of `path`, made if need be, and the last name.
    fn place<'a>(&mut self, path: &'a str) -> (Serial, &'a str) {
        let (mut dir, path) = path.strip_prefix('/').map_or((ROOT, path), |rest| (TOP, rest));
        let (folders, last) = path.rsplit_once('/').unwrap_or(("", path));
        for name in folders.split_terminator('/') {
            let parent = dir;
            dir = self.find(parent, name).expect("a plain name").unwrap_or_else(|| {
                let made = self.new_node(Type::Folder, &[], 0o755, Data::Durable);
                self.set(&[(parent, name, Some(made))]);
                made
            });
            self.flush_dir(parent);
        }
        (dir, last)
    }

    fn put(&mut self, path: &str, kind: Type, bytes: &[u8], data: Data) {
        let mode = self.walk(path).map_or(0o644, |old| self.nodes[old].mode);
        let (dir, name) = self.place(path);
        let made = self.new_node(kind, bytes, mode, data);
        self.set(&[(dir, name, Some(made))]);
        self.flush_latest();
    }

    fn collect(&self, dir: Serial) -> Files {
        let mut files = Files::new();
        for (name, serial) in self.children(dir) {
            let node = &self.nodes[*serial];
            if node.kind == Type::Folder {
                files.extend(within(name, self.collect(*serial)));
            } else {
                files.insert(name.clone(), String::from_utf8_lossy(&node.bytes).into_owned());
            }
        }
        files
    }
}

impl SimDisk {
    /// Saves as most editors do: a new file takes the name.
    pub fn save(&self, path: &str, text: &str) {
        self.0.lock().put(path, Type::File, text.as_bytes(), Data::Durable);
    }

    /// As [`save`](Self::save), but the contents are not flushed.
    pub fn save_unflushed(&self, path: &str, text: &str) {
        self.0.lock().put(path, Type::File, text.as_bytes(), Data::Dirty);
    }

    /// Writes into the existing file, which keeps its identity.
    pub fn overwrite(&self, path: &str, text: &str) {
        let mut state = self.0.lock();
        let (found, now) = (state.walk(path).expect("the file exists"), state.tick());
        let node = &mut state.nodes[found];
        (node.bytes, node.data, node.modified) = (text.into(), Data::Durable, now);
    }

    pub fn symlink(&self, path: &str, target: &str) {
        self.0.lock().put(path, Type::Link, target.as_bytes(), Data::Durable);
    }

    /// Removes a file, or a folder with all that it holds.
    pub fn remove(&self, path: &str) {
        let mut state = self.0.lock();
        let (dir, name) = state.place(path);
        state.set(&[(dir, name, None)]);
        state.flush_latest();
    }

    /// Moves a file or a folder, over whatever has the new name.
    pub fn rename(&self, from: &str, to: &str) {
        let mut state = self.0.lock();
        let moved = state.walk(from).expect("the source exists");
        let ((from_dir, from), (to_dir, to)) = (state.place(from), state.place(to));
        state.set(&[(from_dir, from, None), (to_dir, to, Some(moved))]);
        state.flush_latest();
    }

    pub fn set_mode(&self, path: &str, mode: u32) {
        let mut state = self.0.lock();
        let found = state.walk(path).expect("the file exists");
        state.nodes[found].mode = mode;
    }

    /// Keeps the file open without sharing, as a virus scanner on Windows does.
    pub fn hold(&self, path: &str) {
        let mut state = self.0.lock();
        let found = state.walk(path).expect("the file exists");
        state.nodes[found].held = true;
    }

    pub fn let_go(&self) {
        self.0.lock().nodes.iter_mut().for_each(|node| node.held = false);
    }

    /// `None` if nothing has the path.
    pub fn mode(&self, path: &str) -> Option<u32> {
        let state = self.0.lock();
        state.walk(path).map(|found| state.nodes[found].mode)
    }

    pub fn text(&self, path: &str) -> Option<String> {
        let state = self.0.lock();
        state.walk(path).map(|found| String::from_utf8_lossy(&state.nodes[found].bytes).into())
    }

    /// The files and links below `folder`, which is `""` for the workspace.
    pub fn files(&self, folder: &str) -> Files {
        let state = self.0.lock();
        state.walk(folder).map(|dir| state.collect(dir)).unwrap_or_default()
    }
}
