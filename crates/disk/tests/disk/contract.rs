//! What every [`Disk`] must do, said through the trait alone.
//!
//! A test binary includes this file as `mod contract` and calls `contract::tests!(run)`, where
//! `run` takes a `fn(&dyn Disk)` and calls it with a disk whose root and staging are empty.

use onepen_disk::{Dir, Disk, Entry, Identity, Kind, Like, Result, Type};

macro_rules! tests {
    ($run:path) => {
        contract::tests!(@each $run:
            a_staged_file_is_published_with_its_bytes_and_identity
            a_missing_name_is_none_to_look_at_and_not_found_to_act_on
            a_file_past_the_limit_has_a_size_and_no_bytes
            staging_never_overwrites
            a_rename_onto_a_taken_name_changes_neither_file
            an_exchange_swaps_identities_or_is_unsupported
            a_link_keeps_the_file_that_a_rename_displaces
            a_link_onto_a_taken_name_changes_nothing
            a_change_of_case_alone_renames
            the_volume_folds_names_exactly_as_it_says
            a_listing_is_sorted_and_keeps_spellings
            a_file_is_no_folder_and_a_folder_has_no_bytes
            only_an_empty_folder_is_removed
            a_file_without_a_write_bit_is_not_writable_but_can_be_moved_and_removed
        );
    };
    (@each $run:path: $($case:ident)*) => {
        $(#[test] fn $case() { $run(contract::$case) })*
    };
}
pub(crate) use tests;

pub fn new_in(dir: &Dir) -> Like<'_> {
    Like::New { dir, mode: 0o666, umask: 0o022 }
}

/// Stages a file and publishes it under a free name.
pub fn publish(disk: &dyn Disk, entry: Entry, bytes: &[u8], like: Like) -> Identity {
    let staged = disk.stage("new", bytes, like).unwrap();
    let identity = staged.identity;
    disk.flush_staged(staged).unwrap();
    disk.rename_new(disk.staging().entry("new"), entry).unwrap();
    identity
}

pub fn create(disk: &dyn Disk, entry: Entry, bytes: &[u8]) -> Identity {
    publish(disk, entry, bytes, new_in(entry.dir))
}

#[track_caller]
pub fn assert_holds(disk: &dyn Disk, entry: Entry, identity: Identity, bytes: &[u8]) {
    let snapshot = disk.read(entry, u64::MAX).unwrap().expect("the file exists");
    assert_eq!((snapshot.stat.identity, snapshot.bytes.as_deref()), (identity, Some(bytes)));
}

pub fn failure<T>(result: Result<T>) -> Option<Kind> {
    result.err().map(|error| error.kind)
}

pub fn a_staged_file_is_published_with_its_bytes_and_identity(disk: &dyn Disk) {
    let root = disk.root();
    for (name, bytes) in [("résumé 1.txt", &b"\xef\xbb\xbfa\r\n\0\x1ab"[..]), ("empty", b"")] {
        let identity = create(disk, root.entry(name), bytes);
        disk.flush_file(root.entry(name)).unwrap();
        disk.flush_dir(&root).unwrap();
        assert_holds(disk, root.entry(name), identity, bytes);
        let stat = disk.stat(root.entry(name)).unwrap().unwrap();
        assert_eq!((stat.identity, stat.volume, stat.kind), (identity, root.volume, Type::File));
        assert_eq!((stat.size, stat.links, stat.mode), (bytes.len() as u64, 1, 0o644));
        assert!(disk.is_writable(root.entry(name)).unwrap());
    }
    assert_eq!(disk.list(&disk.staging()).unwrap(), [""; 0]);
}

pub fn a_missing_name_is_none_to_look_at_and_not_found_to_act_on(disk: &dyn Disk) {
    let root = disk.root();
    let (missing, other) = (root.entry("missing"), root.entry("other"));
    assert_eq!(disk.stat(missing).unwrap(), None);
    assert!(disk.read(missing, 10).unwrap().is_none());
    let failures = [
        failure(disk.open_dir(missing)),
        failure(disk.flush_file(missing)),
        failure(disk.rename_new(missing, other)),
        failure(disk.link(missing, other)),
        failure(disk.remove_file(missing)),
        failure(disk.remove_dir(missing)),
        failure(disk.stage("new", b"", Like::File { entry: missing, mode: None })),
    ];
    assert_eq!(failures, [Some(Kind::NotFound); 7]);
}

pub fn a_file_past_the_limit_has_a_size_and_no_bytes(disk: &dyn Disk) {
    let root = disk.root();
    create(disk, root.entry("a"), b"12345");
    let snapshot = disk.read(root.entry("a"), 4).unwrap().unwrap();
    assert_eq!((snapshot.stat.size, snapshot.bytes), (5, None));
    assert_eq!(disk.read(root.entry("a"), 5).unwrap().unwrap().bytes.unwrap(), b"12345");
}

pub fn staging_never_overwrites(disk: &dyn Disk) {
    let (root, staging) = (disk.root(), disk.staging());
    let first = disk.stage("s", b"first", new_in(&root)).unwrap();
    let identity = first.identity;
    disk.flush_staged(first).unwrap();
    assert_eq!(failure(disk.stage("s", b"second", new_in(&root))), Some(Kind::Exists));
    assert_holds(disk, staging.entry("s"), identity, b"first");
}

pub fn a_rename_onto_a_taken_name_changes_neither_file(disk: &dyn Disk) {
    let root = disk.root();
    let (a, b) = (root.entry("a"), root.entry("b"));
    let (first, second) = (create(disk, a, b"a"), create(disk, b, b"b"));
    assert_eq!(failure(disk.rename_new(a, b)), Some(Kind::Exists));
    assert_holds(disk, a, first, b"a");
    assert_holds(disk, b, second, b"b");
}

pub fn an_exchange_swaps_identities_or_is_unsupported(disk: &dyn Disk) {
    let (root, staging) = (disk.root(), disk.staging());
    let (a, b) = (root.entry("a"), staging.entry("b"));
    let (first, second) = (create(disk, a, b"a"), create(disk, b, b"b"));
    if disk.volume().exchange {
        assert_eq!(failure(disk.exchange(a, root.entry("missing"))), Some(Kind::NotFound));
        disk.exchange(a, b).unwrap();
        assert_holds(disk, a, second, b"b");
        assert_holds(disk, b, first, b"a");
    } else {
        assert_eq!(failure(disk.exchange(a, b)), Some(Kind::Unsupported));
        assert_holds(disk, a, first, b"a");
    }
}

pub fn a_link_keeps_the_file_that_a_rename_displaces(disk: &dyn Disk) {
    let (root, staging) = (disk.root(), disk.staging());
    let (target, staged, kept) = (root.entry("a"), staging.entry("s"), staging.entry("kept"));
    let old = create(disk, target, b"old");
    let new = publish(disk, staged, b"new", Like::File { entry: target, mode: None });
    disk.link(target, kept).unwrap();
    assert_eq!(disk.stat(target).unwrap().unwrap().links, 2);
    disk.rename_over(staged, target).unwrap();
    assert_holds(disk, target, new, b"new");
    assert_holds(disk, kept, old, b"old");
    assert_eq!(disk.stat(kept).unwrap().unwrap().links, 1);
    assert_eq!(disk.list(&staging).unwrap(), ["kept"]);
}

pub fn a_link_onto_a_taken_name_changes_nothing(disk: &dyn Disk) {
    let root = disk.root();
    create(disk, root.entry("a"), b"a");
    let taken = create(disk, root.entry("b"), b"b");
    assert_eq!(failure(disk.link(root.entry("a"), root.entry("b"))), Some(Kind::Exists));
    assert_holds(disk, root.entry("b"), taken, b"b");
}

pub fn a_change_of_case_alone_renames(disk: &dyn Disk) {
    let root = disk.root();
    let identity = create(disk, root.entry("readme.md"), b"a");
    disk.rename_new(root.entry("readme.md"), root.entry("README.md")).unwrap();
    assert_eq!(disk.list(&root).unwrap(), ["README.md"]);
    assert_holds(disk, root.entry("README.md"), identity, b"a");
}

pub fn the_volume_folds_names_exactly_as_it_says(disk: &dyn Disk) {
    let root = disk.root();
    create(disk, root.entry("caf\u{e9}"), b"a");
    let finds = |name| disk.stat(root.entry(name)).unwrap().is_some();
    assert_eq!(finds("CAF\u{e9}"), disk.volume().folds_case);
    assert_eq!(finds("cafe\u{301}"), disk.volume().folds_unicode);
}

pub fn a_listing_is_sorted_and_keeps_spellings(disk: &dyn Disk) {
    let root = disk.root();
    for name in ["b", ".hidden", "Zebra", "a b"] {
        create(disk, root.entry(name), b"");
    }
    for _ in 0..2 {
        assert_eq!(disk.list(&root).unwrap(), [".hidden", "Zebra", "a b", "b"]);
    }
}

pub fn a_file_is_no_folder_and_a_folder_has_no_bytes(disk: &dyn Disk) {
    let root = disk.root();
    create(disk, root.entry("file"), b"a");
    disk.make_dir(root.entry("folder"), 0o022).unwrap();
    assert_eq!(failure(disk.open_dir(root.entry("file"))), Some(Kind::WrongType));
    assert_eq!(failure(disk.remove_dir(root.entry("file"))), Some(Kind::WrongType));
    assert_eq!(failure(disk.make_dir(root.entry("file"), 0o022)), Some(Kind::Exists));
    assert!(disk.remove_file(root.entry("folder")).is_err());
    let snapshot = disk.read(root.entry("folder"), 10).unwrap().unwrap();
    assert_eq!((snapshot.stat.kind, snapshot.bytes), (Type::Folder, None));
    assert_eq!(disk.open_dir(root.entry("folder")).unwrap().identity, snapshot.stat.identity);
}

pub fn only_an_empty_folder_is_removed(disk: &dyn Disk) {
    let root = disk.root();
    disk.make_dir(root.entry("folder"), 0o022).unwrap();
    // The folder stays pinned throughout, as it is when a rejected change removes its parents.
    let folder = disk.open_dir(root.entry("folder")).unwrap();
    create(disk, folder.entry("a"), b"a");
    assert_eq!(failure(disk.remove_dir(root.entry("folder"))), Some(Kind::Exists));
    disk.remove_file(folder.entry("a")).unwrap();
    disk.remove_dir(root.entry("folder")).unwrap();
    drop(folder);
    assert_eq!(disk.list(&root).unwrap(), [""; 0]);
}

pub fn a_file_without_a_write_bit_is_not_writable_but_can_be_moved_and_removed(disk: &dyn Disk) {
    let root = disk.root();
    let (a, b, c) = (root.entry("a"), root.entry("b"), root.entry("c"));
    publish(disk, a, b"a", Like::New { dir: &root, mode: 0o444, umask: 0o022 });
    assert!(!disk.is_writable(a).unwrap());
    publish(disk, b, b"b", Like::File { entry: a, mode: None });
    assert_eq!(disk.stat(b).unwrap().unwrap().mode, 0o444);
    publish(disk, c, b"c", Like::File { entry: a, mode: Some(0o644) });
    assert!(disk.is_writable(c).unwrap());
    disk.flush_file(a).unwrap();
    disk.rename_new(a, root.entry("moved")).unwrap();
    disk.remove_file(root.entry("moved")).unwrap();
    assert_eq!(disk.list(&root).unwrap(), ["b", "c"]);
}
