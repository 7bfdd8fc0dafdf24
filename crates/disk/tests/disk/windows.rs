//! Sharing, names and metadata on Windows.

use std::{
    fs::{self, File},
    os::windows::{
        ffi::OsStrExt,
        fs::{MetadataExt, OpenOptionsExt},
    },
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use onepen_disk::{Disk, Kind, Like, Result, Type};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_HIDDEN, FILE_SHARE_READ, GetShortPathNameW,
};

use crate::{
    Scratch,
    contract::{create, failure, new_in, publish},
};

/// The steps of a replacement on a volume without an exchange.
fn replace(disk: &dyn Disk, name: &str, bytes: &[u8]) -> Result<()> {
    let (root, staging) = (disk.root(), disk.staging());
    let target = root.entry(name);
    disk.flush_staged(disk.stage("new", bytes, Like::File { entry: target, mode: None })?)?;
    disk.link(target, staging.entry("old"))?;
    disk.rename_over(staging.entry("new"), target)?;
    disk.remove_file(staging.entry("old"))
}

/// Opens a file as most Windows programs do, which forbids renaming and replacing it.
fn hold(path: &Path) -> File {
    File::options().read(true).share_mode(FILE_SHARE_READ).open(path).unwrap()
}

#[expect(unsafe_code, reason = "the standard library has no such call")]
fn short_path(path: &Path) -> String {
    let long: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut short = [0; 1_000];
    // SAFETY: The path ends in NUL, and the buffer is as long as the call is told.
    let length = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), 1_000) };
    String::from_utf16(&short[..length as usize]).unwrap()
}

#[test]
fn a_file_that_is_held_briefly_is_replaced_once_it_is_free() {
    let Scratch { disk, root, .. } = &Scratch::new();
    fs::write(root.join("a"), "old").unwrap();
    let held = hold(&root.join("a"));
    thread::scope(|scope| {
        let replacing = scope.spawn(|| replace(&**disk, "a", b"new"));
        while disk.list(&disk.staging()).unwrap().is_empty() {
            thread::yield_now();
        }
        // The hold itself is the situation: it lasts as long as a virus scanner's.
        thread::sleep(Duration::from_millis(200));
        assert!(!replacing.is_finished());
        drop(held);
        replacing.join().unwrap().unwrap();
    });
    assert_eq!(fs::read(root.join("a")).unwrap(), b"new");
}

#[test]
fn a_file_that_stays_held_is_refused_with_the_cause_and_gets_no_second_name() {
    let Scratch { disk, root, .. } = &Scratch::new();
    fs::write(root.join("a"), "old").unwrap();
    let _held = hold(&root.join("a"));
    let error = replace(&**disk, "a", b"new").unwrap_err();
    assert_eq!(error.kind, Kind::Busy);
    assert!(error.cause.contains("keeps the file open"), "{error}");
    let snapshot = disk.read(disk.root().entry("a"), 10).unwrap().unwrap();
    assert_eq!((snapshot.stat.links, snapshot.bytes.unwrap()), (1, b"old".into()));
}

#[test]
fn a_reader_in_a_tight_loop_never_finds_the_file_missing_or_torn() {
    let Scratch { disk, root, .. } = &Scratch::new();
    fs::write(root.join("a"), [0; 5_000]).unwrap();
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Acquire) {
                let bytes = fs::read(root.join("a")).unwrap();
                assert_eq!(bytes, [bytes[0]; 5_000]);
            }
        });
        let replaced = (1..=50).try_for_each(|round| replace(&**disk, "a", &[round; 5_000]));
        done.store(true, Ordering::Release);
        replaced.unwrap();
    });
    assert_eq!(fs::read(root.join("a")).unwrap(), [50; 5_000]);
}

#[test]
fn a_name_that_windows_would_take_for_something_else_is_refused() {
    let Scratch { disk, .. } = &Scratch::new();
    let root = disk.root();
    create(&**disk, root.entry("a"), b"a");
    let devices = ["nul", "CON", "aux.txt", "Com1.tar.gz", "LPT²", "nul .txt", "conout$"];
    for name in
        ["a:stream", "a::$DATA", "a.", "a ", r"..\staging", "a?", "a\tb"].iter().chain(&devices)
    {
        assert_eq!(failure(disk.stat(root.entry(name))), Some(Kind::BadName), "{name}");
        let renamed = disk.rename_new(root.entry("a"), root.entry(name));
        assert_eq!(failure(renamed), Some(Kind::BadName), "{name}");
    }
    for name in ["null", "console.log", "com10", "a.nul", "notes~1.txt"] {
        create(&**disk, root.entry(name), b"");
        assert!(disk.stat(root.entry(name)).unwrap().is_some(), "{name}");
    }
}

#[test]
fn a_short_alias_is_refused_with_the_long_name() {
    let Scratch { disk, root: path, .. } = &Scratch::new();
    fs::write(path.join("long-file-name.text"), "a").unwrap();
    let short = short_path(&path.join("long-file-name.text"));
    let short = short.rsplit('\\').next().unwrap();
    assert!(short.contains('~'), "the temporary folder's volume makes no 8.3 names: {short}");
    let error = disk.read(disk.root().entry(short), 10).unwrap_err();
    assert_eq!(error.kind, Kind::BadName);
    assert!(error.cause.contains("long-file-name.text"), "{error}");
}

#[test]
fn a_hidden_file_stays_hidden() {
    let Scratch { disk, root, .. } = &Scratch::new();
    let mut hidden = File::options();
    hidden.write(true).create_new(true).attributes(FILE_ATTRIBUTE_HIDDEN);
    drop(hidden.open(root.join("a")).unwrap());
    replace(&**disk, "a", b"new").unwrap();
    assert_ne!(fs::metadata(root.join("a")).unwrap().file_attributes() & FILE_ATTRIBUTE_HIDDEN, 0);
}

/// Wine has no junctions, streams or stored DACLs, and replaces no file that is open.
mod beyond_wine {
    use std::process::Command;

    use super::*;

    fn cmd(folder: &Path, words: &[&str]) -> String {
        let output =
            Command::new("cmd").arg("/c").args(words).current_dir(folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// The entries of a file's DACL, with their inheritance marks.
    fn dacl(folder: &Path, name: &str) -> Vec<String> {
        let shown = cmd(folder, &["icacls", name]);
        let entries = shown.strip_prefix(name).unwrap().lines();
        entries.map(|line| line.trim().to_owned()).collect()
    }

    #[test]
    fn a_junction_is_read_but_never_followed() {
        let Scratch { disk, root: path, staging, .. } = &Scratch::new();
        cmd(path, &["mklink", "/j", "out", staging.to_str().unwrap()]);
        let root = disk.root();
        assert_eq!(failure(disk.open_dir(root.entry("out"))), Some(Kind::WrongType));
        let snapshot = disk.read(root.entry("out"), 1_000).unwrap().unwrap();
        assert_eq!(snapshot.stat.kind, Type::Link);
        assert!(snapshot.bytes.unwrap().ends_with(b"staging"));
    }

    #[test]
    fn a_replacement_keeps_streams_dacl_and_creation_time() {
        let Scratch { disk, root, .. } = &Scratch::new();
        fs::write(root.join("a"), "old").unwrap();
        fs::write(root.join("a:note"), "kept").unwrap();
        cmd(root, &["icacls", "a", "/grant", "*S-1-5-32-546:R"]);
        let metadata = || (dacl(root, "a"), fs::metadata(root.join("a")).unwrap().creation_time());
        let before = metadata();
        replace(&**disk, "a", b"new").unwrap();
        assert_eq!(metadata(), before);
        assert_eq!(fs::read(root.join("a:note")).unwrap(), b"kept");
    }

    #[test]
    fn a_new_file_gets_the_dacl_of_its_folder_and_not_of_staging() {
        let Scratch { disk, root: path, .. } = &Scratch::new();
        cmd(path, &["icacls", ".", "/grant", "*S-1-5-32-546:(OI)(CI)R"]);
        fs::write(path.join("direct"), "").unwrap();
        let root = disk.root();
        publish(&**disk, root.entry("staged"), b"", new_in(&root));
        assert_eq!(dacl(path, "staged"), dacl(path, "direct"));
    }

    #[test]
    fn a_reader_that_shares_deletion_keeps_the_old_bytes_and_delays_nothing() {
        let Scratch { disk, root, .. } = &Scratch::new();
        fs::write(root.join("a"), "old").unwrap();
        let reader = File::open(root.join("a")).unwrap();
        replace(&**disk, "a", b"new").unwrap();
        assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
        assert_eq!(disk.list(&disk.staging()).unwrap(), [""; 0]);
    }
}
