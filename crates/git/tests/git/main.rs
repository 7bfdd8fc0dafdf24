mod committed;
mod ignored;

use std::{fs, path::Path};

use onepen_git::{Git, Repository};
use onepen_protocol::WorkspacePath;

struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.git("init --initial-branch=main");
        for setting in ["user.name t", "user.email t@example.com", "commit.gpgsign false"] {
            scratch.git(&format!("config {setting}"));
        }
        scratch
    }

    fn root(&self) -> &Path {
        self.0.path()
    }

    fn user(&self) -> Git {
        Git::for_user(self.root())
    }

    fn git(&self, line: &str) -> String {
        self.user().ask(&line.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn write(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.root().join(path).parent().unwrap()).unwrap();
        fs::write(self.root().join(path), text).unwrap();
    }

    fn commit(&self) -> String {
        self.git("add --all");
        self.git("commit -m text");
        self.git("rev-parse HEAD")
    }

    fn repository(&self) -> Repository {
        Repository::new(self.root(), &self.root().join(".git"))
    }
}

fn path(text: &str) -> WorkspacePath {
    WorkspacePath::parse(text).unwrap()
}
