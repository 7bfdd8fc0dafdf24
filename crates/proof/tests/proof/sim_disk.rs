//! The simulated disk loses what a real one may lose, and keeps what a real one must keep.

use std::collections::BTreeSet;

use fastrand::Rng;
use onepen_disk::{Disk, Like};
use onepen_proof::{Flavour, SimDisk};

use crate::contract;

fn on_every_flavour(case: fn(&dyn Disk)) {
    Flavour::ALL.into_iter().for_each(|flavour| case(&SimDisk::new(flavour)));
}

contract::tests!(on_every_flavour);

/// Every state in which a power cut can leave two paths after `steps`.
fn outcomes(paths: [&str; 2], steps: impl Fn(&SimDisk)) -> BTreeSet<[Option<String>; 2]> {
    let cut = |seed| {
        let disk = SimDisk::new(Flavour::Linux);
        disk.save("a", "old");
        steps(&disk);
        disk.cut_power(&mut Rng::with_seed(seed), 0.5);
        paths.map(|path| disk.text(path))
    };
    (0..300).map(cut).collect()
}

fn states<const N: usize>(all: [[Option<&str>; 2]; N]) -> BTreeSet<[Option<String>; 2]> {
    all.into_iter().map(|pair| pair.map(|text| text.map(String::from))).collect()
}

fn stage(disk: &SimDisk, name: &str) -> onepen_disk::Unflushed {
    disk.stage(name, b"new!", Like::New { dir: &disk.root(), mode: 0o666, umask: 0o022 }).unwrap()
}

#[test]
fn an_unflushed_exchange_is_whole_or_absent() {
    let found = outcomes(["a", "/staging/s"], |disk| {
        disk.flush_staged(stage(disk, "s")).unwrap();
        disk.exchange(disk.staging().entry("s"), disk.root().entry("a")).unwrap();
    });
    let (old, new) = (Some("old"), Some("new!"));
    assert_eq!(found, states([[old, None], [old, new], [new, old]]));
}

#[test]
fn a_file_whose_own_flush_was_skipped_can_be_torn_for_good() {
    let found = outcomes(["a", "/staging/s"], |disk| {
        drop(stage(disk, "s"));
        disk.flush_file(disk.staging().entry("s")).unwrap();
        disk.exchange(disk.staging().entry("s"), disk.root().entry("a")).unwrap();
        disk.flush_dir(&disk.root()).unwrap();
    });
    assert_eq!(found, states(["", "ne", "\0\0\0\0", "new!"].map(|a| [Some(a), Some("old")])));
}

#[test]
fn a_later_step_can_outlive_an_earlier_one() {
    let found = outcomes(["a", "b"], |disk| {
        disk.flush_staged(stage(disk, "s")).unwrap();
        disk.remove_file(disk.root().entry("a")).unwrap();
        disk.rename_new(disk.staging().entry("s"), disk.root().entry("b")).unwrap();
    });
    let (old, new) = (Some("old"), Some("new!"));
    assert_eq!(found, states([[old, None], [None, None], [old, new], [None, new]]));
}

#[test]
fn a_move_into_a_new_folder_needs_both_folders_flushed_and_never_loses_the_file() {
    let moved = |flush_parent: bool| {
        outcomes(["a", "e/d/a"], |disk| {
            let root = disk.root();
            disk.save("e/keep", "");
            let parent = disk.open_dir(root.entry("e")).unwrap();
            disk.make_dir(parent.entry("d"), 0o022).unwrap();
            let folder = disk.open_dir(parent.entry("d")).unwrap();
            disk.rename_new(root.entry("a"), folder.entry("a")).unwrap();
            disk.flush_dir(&folder).unwrap();
            if flush_parent {
                disk.flush_dir(&parent).unwrap();
            }
        })
    };
    assert_eq!(moved(false), states([[Some("old"), None], [None, Some("old")]]));
    assert_eq!(moved(true), states([[None, Some("old")]]));
}

#[test]
fn only_windows_gives_a_new_file_the_whole_identity_of_a_deleted_one() {
    for flavour in Flavour::ALL {
        let disk = SimDisk::new(flavour);
        let [first, second] = ["a", "b"].map(|name| {
            disk.save(name, "");
            let identity = disk.stat(disk.root().entry(name)).unwrap().unwrap().identity;
            disk.remove(name);
            identity
        });
        assert_eq!(first == second, flavour == Flavour::Windows);
        assert_eq!(first.id == second.id, flavour != Flavour::MacOs);
    }
}
