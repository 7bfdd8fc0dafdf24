//! Links, special files and metadata on Linux and macOS.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
    path::Path,
    process::Command,
};

use onepen_disk::{Kind, Like, Type};
use rustix::fs::{XattrFlags, getxattr, setxattr};

use crate::{
    Scratch,
    contract::{assert_holds, failure, new_in, publish},
};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o7777
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 2_000];
    getxattr(path, name, &mut value).ok().map(|length| value[..length].to_vec())
}

/// A group that this user may give to a file: not the primary one, if there is another.
fn another_group() -> u32 {
    if rustix::process::geteuid().is_root() {
        return 4_242;
    }
    let own = rustix::process::getegid();
    let groups = rustix::process::getgroups().unwrap();
    groups.into_iter().find(|&group| group != own).unwrap_or(own).as_raw()
}

#[test]
fn a_link_is_read_and_staged_but_never_followed() {
    let Scratch { disk, root: path, .. } = &Scratch::new();
    let root = disk.root();
    symlink("../staging", path.join("out")).unwrap();
    assert_eq!(failure(disk.open_dir(root.entry("out"))), Some(Kind::WrongType));
    let snapshot = disk.read(root.entry("out"), 100).unwrap().unwrap();
    assert_eq!((snapshot.stat.kind, snapshot.bytes.unwrap()), (Type::Link, b"../staging".into()));

    let identity = publish(&**disk, root.entry("dangling"), b"nowhere", Like::Link);
    assert_holds(&**disk, root.entry("dangling"), identity, b"nowhere");
    disk.flush_file(root.entry("dangling")).unwrap();
}

#[test]
fn a_fifo_is_reported_without_blocking() {
    let Scratch { disk, root: path, .. } = &Scratch::new();
    assert!(Command::new("mkfifo").arg(path.join("fifo")).status().unwrap().success());
    let root = disk.root();
    let snapshot = disk.read(root.entry("fifo"), 100).unwrap().unwrap();
    assert_eq!((snapshot.stat.kind, snapshot.bytes), (Type::Special, None));
    let like = Like::File { entry: root.entry("fifo"), mode: None };
    assert_eq!(failure(disk.stage("s", b"", like)), Some(Kind::WrongType));
}

#[test]
fn a_replacement_keeps_mode_owner_and_attributes() {
    let Scratch { disk, root: path, .. } = &Scratch::new();
    let (old, new) = (path.join("old"), path.join("new"));
    fs::write(&old, "old").unwrap();
    let user = rustix::process::geteuid().is_root().then_some(4_243);
    chown(&old, user, Some(another_group())).unwrap();
    setxattr(&old, "user.note", &[7; 1_000], XattrFlags::empty()).unwrap();
    chmod(&old, 0o2551);

    let root = disk.root();
    publish(&**disk, root.entry("new"), b"", Like::File { entry: root.entry("old"), mode: None });

    let owner = |path| fs::metadata(path).map(|found| (found.uid(), found.gid())).unwrap();
    assert_eq!((mode(&new), owner(&new)), (0o2551, owner(&old)));
    assert_eq!(attribute(&new, "user.note"), Some(vec![7; 1_000]));
}

#[test]
fn new_entries_follow_the_clients_umask_and_not_this_process() {
    let Scratch { disk, root: path, .. } = &Scratch::new();
    let root = disk.root();
    for umask in [0, 0o002, 0o077] {
        let (file, folder) = (format!("file{umask}"), format!("folder{umask}"));
        publish(&**disk, root.entry(&file), b"", Like::New { dir: &root, mode: 0o666, umask });
        disk.make_dir(root.entry(&folder), umask).unwrap();
        assert_eq!(mode(&path.join(file)), 0o666 & !umask);
        assert_eq!(mode(&path.join(folder)), 0o777 & !umask);
    }
}

#[test]
fn a_new_file_gets_the_group_of_its_folder_and_not_of_staging() {
    for shared_is_staging in [false, true] {
        let Scratch { disk, root: path, staging, .. } = &Scratch::new();
        let shared = if shared_is_staging { staging } else { path };
        chown(shared, None, Some(another_group())).unwrap();
        chmod(shared, 0o2770);
        fs::write(path.join("direct"), "").unwrap();

        let root = disk.root();
        publish(&**disk, root.entry("staged"), b"", new_in(&root));

        let group = |name| fs::metadata(path.join(name)).unwrap().gid();
        assert_eq!(group("staged"), group("direct"));
    }
}

#[cfg(target_os = "linux")]
mod acl {
    use super::*;

    const ACCESS: &str = "system.posix_acl_access";
    const DEFAULT: &str = "system.posix_acl_default";

    /// The kernel's form of `u::rwx,u:USER:rwx,g::r-x,m::rwx,o::---`.
    fn granting(user: u32) -> Vec<u8> {
        let entries = [(1u16, 7u16, !0), (2, 7, user), (4, 5, !0), (0x10, 7, !0), (0x20, 0, !0)];
        let mut acl = 2u32.to_le_bytes().to_vec();
        for (tag, permissions, id) in entries {
            acl.extend(tag.to_le_bytes());
            acl.extend(permissions.to_le_bytes());
            acl.extend(id.to_le_bytes());
        }
        acl
    }

    fn access(path: &Path) -> (u32, Option<Vec<u8>>) {
        (mode(path), attribute(path, ACCESS))
    }

    #[test]
    fn new_entries_get_what_the_default_acl_gives_to_any_program() {
        let Scratch { disk, root: path, .. } = &Scratch::new();
        setxattr(path, DEFAULT, &granting(4_242), XattrFlags::empty()).unwrap();
        fs::write(path.join("direct"), "").unwrap();
        fs::create_dir(path.join("direct folder")).unwrap();

        let root = disk.root();
        publish(&**disk, root.entry("staged"), b"", new_in(&root));
        disk.make_dir(root.entry("folder"), 0o077).unwrap();

        assert!(attribute(&path.join("staged"), ACCESS).is_some());
        assert_eq!(access(&path.join("staged")), access(&path.join("direct")));
        assert_eq!(access(&path.join("folder")), access(&path.join("direct folder")));
    }

    #[test]
    fn a_file_has_its_own_acl_or_none_whatever_staging_would_give() {
        let Scratch { disk, root: path, staging, .. } = &Scratch::new();
        setxattr(staging, DEFAULT, &granting(4_242), XattrFlags::empty()).unwrap();
        fs::write(path.join("plain"), "").unwrap();
        fs::write(path.join("shared"), "").unwrap();
        setxattr(path.join("shared"), ACCESS, &granting(4_243), XattrFlags::empty()).unwrap();

        let root = disk.root();
        for name in ["plain", "shared"] {
            let copy = format!("{name} copy");
            let like = Like::File { entry: root.entry(name), mode: None };
            publish(&**disk, root.entry(&copy), b"", like);
            assert_eq!(access(&path.join(copy)), access(&path.join(name)));
        }
        publish(&**disk, root.entry("new"), b"", new_in(&root));
        assert_eq!(access(&path.join("new")), (0o644, None));
    }
}
