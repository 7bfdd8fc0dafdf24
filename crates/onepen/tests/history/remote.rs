//! A work tree with a bare repository as its remote, and a clone in which others work.

use std::{fs, path::PathBuf};

use crate::*;

pub struct Remote {
    pub tree: Scratch,
    clone: PathBuf,
}

impl Remote {
    pub fn new() -> Self {
        let tree = committed();
        tree.git(&["init", "-q", "--bare", "-b", "main", "../home/remote"]);
        tree.git(&["remote", "add", "origin", "../home/remote"]);
        tree.git(&["push", "-qu", "origin", "main"]);
        tree.git(&["clone", "-q", "../home/remote", "../home/clone"]);
        let remote = Self { clone: tree.home().join("clone"), tree };
        remote.git("remote set-url origin ../remote");
        remote
    }

    /// Runs git in the clone.
    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        let start = "-C ../home/clone -c user.name=other -c user.email=other@example.invalid";
        self.tree.git(&start.split(' ').chain(line.split(' ')).collect::<Vec<_>>())
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.clone.join(path).parent().unwrap()).unwrap();
        fs::write(self.clone.join(path), text).unwrap();
    }

    /// Somebody else commits on a branch what `change` does in the clone, and pushes it.
    pub fn push(&self, branch: &str, change: impl FnOnce(&Self)) {
        self.git("fetch -q");
        self.git(&format!("switch -qC {branch} origin/{branch}"));
        change(self);
        self.git("add -A");
        self.git("commit -qm other");
        self.git(&format!("push -q origin {branch}"));
    }

    pub fn push_notes(&self, branch: &str, replaced: &[(usize, &str)]) {
        self.push(branch, |clone| clone.write(NOTES, notes(replaced)));
    }

    /// Commits a session's work to a branch, and runs the command that this prints.
    #[track_caller]
    pub fn publish(&self, session: &str, branch: &str) {
        let said = to_branch(&self.tree, session, branch, &[]).ok();
        let (_, push) = said.split_once("with: git ").unwrap();
        self.tree.git(&push.split_whitespace().collect::<Vec<_>>());
    }
}

pub fn to_branch(tree: &Scratch, session: &str, branch: &str, more: &[&str]) -> Ran {
    tree.run(&[&["commit", "--session", session, "--branch", branch, "-m", "work"], more].concat())
}

pub fn on(tree: &Scratch, branch: &str, path: &str) -> String {
    tree.git(&["cat-file", "blob", &format!("{branch}:{path}")])
}

/// The names of the sessions that have uncommitted work.
pub fn working(tree: &Scratch) -> Vec<String> {
    let work = tree.status()["work"].as_array().unwrap().clone();
    let names = work.iter().map(|work| work["session"].as_str().unwrap().to_owned());
    names.filter(|name| name != "person").collect()
}
