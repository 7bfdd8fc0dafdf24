//! The real disk: the shared contract, and what only a real file system can show.

mod contract;
mod outside;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::{fs, path::PathBuf, sync::Arc};

use onepen_disk::Disk;
use tempfile::TempDir;

struct Scratch {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    staging: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let (root, staging) = (folder.path().join("root"), folder.path().join("staging"));
        fs::create_dir(&root).unwrap();
        fs::create_dir(&staging).unwrap();
        Self { disk: onepen_disk::open(&root, &staging).unwrap(), root, staging, _folder: folder }
    }
}

fn on_the_real_disk(case: fn(&dyn Disk)) {
    case(&*Scratch::new().disk);
}

contract::tests!(on_the_real_disk);
