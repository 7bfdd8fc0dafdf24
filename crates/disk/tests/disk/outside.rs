//! The real disk beside other programs, on every platform.

use std::{
    fs,
    io::Write,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use onepen_disk::Kind;

use crate::{
    Scratch,
    contract::{assert_holds, create, failure},
};

#[test]
fn opening_removes_stale_probes_and_nothing_else() {
    let scratch = Scratch::new();
    for name in ["probe-a", "probe-old", "evidence"] {
        fs::write(scratch.staging.join(name), "").unwrap();
    }
    let disk = onepen_disk::open(&scratch.root, &scratch.staging).unwrap();
    assert_eq!(disk.list(&disk.staging()).unwrap(), ["evidence"]);
    assert_eq!(disk.volume(), scratch.disk.volume());
}

/// Wine renames by the path that a handle had when it was opened.
#[test]
fn beyond_wine_a_pinned_folder_is_still_reached_after_its_path_is_swapped() {
    let Scratch { disk, root, .. } = &Scratch::new();
    fs::create_dir(root.join("src")).unwrap();
    let pinned = disk.open_dir(disk.root().entry("src")).unwrap();
    fs::rename(root.join("src"), root.join("moved")).unwrap();
    fs::create_dir(root.join("src")).unwrap();

    create(&**disk, pinned.entry("a"), b"a");

    assert_eq!(fs::read(root.join("moved/a")).unwrap(), b"a");
    assert!(!root.join("src/a").exists());
    assert_ne!(disk.open_dir(disk.root().entry("src")).unwrap().identity, pinned.identity);
}

#[test]
fn a_second_link_to_the_same_file_is_a_taken_name() {
    let Scratch { disk, root: path, .. } = &Scratch::new();
    fs::write(path.join("a"), "a").unwrap();
    fs::hard_link(path.join("a"), path.join("b")).unwrap();
    let root = disk.root();
    for name in ["b", if disk.volume().folds_case { "B" } else { "b" }] {
        assert_eq!(failure(disk.rename_new(root.entry("a"), root.entry(name))), Some(Kind::Exists));
    }
    assert_eq!(disk.list(&root).unwrap(), ["a", "b"]);
}

#[test]
fn a_path_of_a_thousand_characters_works() {
    let Scratch { disk, .. } = &Scratch::new();
    let (name, mut folder) = ("n".repeat(200), disk.root());
    for _ in 0..4 {
        disk.make_dir(folder.entry(&name), 0o022).unwrap();
        folder = disk.open_dir(folder.entry(&name)).unwrap();
    }
    let identity = create(&**disk, folder.entry(&name), b"deep");
    assert_holds(&**disk, folder.entry(&name), identity, b"deep");
}

#[test]
fn a_large_folder_is_listed_whole() {
    let Scratch { disk, root, .. } = &Scratch::new();
    let names: Vec<String> = (0..400).map(|number| format!("{number:0100}")).collect();
    names.iter().for_each(|name| fs::write(root.join(name), "").unwrap());
    assert_eq!(disk.list(&disk.root()).unwrap(), names);
}

#[test]
fn a_name_that_leaves_its_folder_or_is_too_long_is_refused() {
    let Scratch { disk, .. } = &Scratch::new();
    let root = disk.root();
    create(&**disk, root.entry("a"), b"a");
    for name in ["", ".", "..", "../staging", "a/b", "a\0b", &"n".repeat(300)] {
        let entry = root.entry(name);
        let failures = [
            failure(disk.read(entry, 10)),
            failure(disk.open_dir(entry)),
            failure(disk.make_dir(entry, 0)),
            failure(disk.rename_new(root.entry("a"), entry)),
        ];
        assert_eq!(failures, [Some(Kind::BadName); 4], "{name:?}");
    }
}

#[test]
fn a_growing_file_is_read_with_its_own_size_or_reported_unstable() {
    let Scratch { disk, root, .. } = &Scratch::new();
    let mut log = fs::File::create(root.join("log")).unwrap();
    let written = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            (0..2_000).for_each(|_| log.write_all(&[b'x'; 100]).unwrap());
            written.store(true, Ordering::Release);
        });
        while !written.load(Ordering::Acquire) {
            match disk.read(disk.root().entry("log"), u64::MAX) {
                Ok(snapshot) => {
                    let snapshot = snapshot.unwrap();
                    assert_eq!(snapshot.bytes.unwrap(), vec![b'x'; snapshot.stat.size as usize]);
                }
                Err(error) => assert_eq!(error.kind, Kind::Unstable),
            }
        }
    });
    assert_eq!(disk.stat(disk.root().entry("log")).unwrap().unwrap().size, 200_000);
}
