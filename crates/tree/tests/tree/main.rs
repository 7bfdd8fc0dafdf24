use std::{fs, path::Path};

use onepen_protocol::WorkspacePath;
use onepen_tree::{Probe, Tree};

fn write(root: &Path, path: &str, text: &str) {
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
}

/// Looks, and accepts the suspects once their stamps can be trusted.
fn changes(tree: &mut Tree, root: &Path) -> Vec<String> {
    tree.look();
    let suspects: Vec<_> = tree.suspects().collect();
    for path in &suspects {
        let is_file = root.join(path.as_str()).is_file();
        while is_file && Probe::take(root, path).stamp() == onepen_tree::Stamp::UNSURE {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        tree.accept(path.as_str(), is_file.then(|| Probe::take(root, path).stamp()));
    }
    suspects.into_iter().map(String::from).collect()
}

/// Windows and macOS may send one more notice of an earlier write, which only costs a read.
#[track_caller]
fn assert_changes(tree: &mut Tree, root: &Path, expected: &[&str]) {
    let mut found = changes(tree, root);
    if tree.wakeup().is_some() && !cfg!(target_os = "linux") {
        found.retain(|path| expected.contains(&path.as_str()));
    }
    assert_eq!(found, expected);
}

fn with_and_without_a_watcher(test: impl Fn(&mut Tree, &Path)) {
    for watch in [true, false] {
        let root = tempfile::tempdir().unwrap();
        test(&mut Tree::new(root.path(), Some(&root.path().join(".git")), watch), root.path());
    }
}

#[test]
fn written_moved_and_removed_files_are_suspects_and_no_others() {
    with_and_without_a_watcher(|tree, root| {
        for path in ["a", "b", "src/deep/c", "src.txt", ".git/HEAD"] {
            write(root, path, "1");
        }
        assert_changes(tree, root, &["a", "b", "src.txt", "src/deep/c"]);
        assert_changes(tree, root, &[]);
        write(root, "a", "2");
        fs::rename(root.join("src"), root.join("lib")).unwrap();
        assert_changes(tree, root, &["a", "lib/deep/c", "src/deep/c"]);
        write(root, "lib/deep/c", "2");
        assert_changes(tree, root, &["lib/deep/c"]);
        fs::remove_dir_all(root.join("lib")).unwrap();
        fs::remove_file(root.join("b")).unwrap();
        write(root, "lib", "now a file");
        write(root, "b/d", "now in a folder");
        assert_changes(tree, root, &["b", "b/d", "lib", "lib/deep/c"]);
    });
}

#[test]
fn ignored_files_and_nested_trees_are_left_out_unless_pinned() {
    with_and_without_a_watcher(|tree, root| {
        write(root, ".gitignore", "/target\n*.log\n");
        write(root, "sub/.gitignore", "!keep.log\n");
        write(root, ".git/info/exclude", "secret\n");
        for path in [
            "target/a",
            "target/pinned",
            "a.log",
            "sub/keep.log",
            "sub/target",
            "secret",
            "vendor/.git",
            "vendor/a",
        ] {
            write(root, path, "1");
        }
        tree.pin("target/pinned");
        assert_changes(
            tree,
            root,
            &[".gitignore", "sub/.gitignore", "sub/keep.log", "sub/target", "target/pinned"],
        );
        assert_eq!(tree.nested(), [WorkspacePath::parse("vendor").unwrap()]);
        write(root, ".gitignore", "/target\n/sub\n");
        write(root, "target/a", "2");
        assert_changes(tree, root, &[".gitignore", "a.log"]);
        assert_eq!(tree.take_departed().len(), 3);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_change_after_the_watchers_queue_overflowed_is_found() {
    let root = tempfile::tempdir().unwrap();
    let (root, mut tree) = (root.path(), Tree::new(root.path(), None, true));
    ["a", "b", "last"].iter().for_each(|path| write(root, path, "1"));
    changes(&mut tree, root);
    let queue = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    let mut files = ["a", "b"].map(|path| fs::File::create(root.join(path)).unwrap());
    for turn in 0..=queue.trim().parse().unwrap() {
        std::io::Write::write_all(&mut files[turn % 2], b"x").unwrap();
    }
    write(root, "last", "2");
    assert_eq!(changes(&mut tree, root), ["a", "b", "last"]);
}

#[test]
fn ignored_files_outside_ignored_folders_are_suspects_of_their_own() {
    with_and_without_a_watcher(|tree, root| {
        write(root, ".gitignore", ".env\nout\n");
        [".env", "app/.env", "out/.env", "out/kept/a"].iter().for_each(|it| write(root, it, "1"));
        let ignored = |tree: &mut Tree| {
            changes(tree, root);
            tree.take_ignored_suspects().into_iter().map(String::from).collect::<Vec<_>>()
        };
        assert_eq!(ignored(tree), [".env", "app/.env"]);
        write(root, ".env", "2");
        fs::remove_dir_all(root.join("app")).unwrap();
        assert_eq!(ignored(tree), [".env", "app/.env"]);

        assert_eq!(tree.unwatched_folder("out/deep/a"), Some("out"));
        tree.pin("out/kept/a");
        let around = ["out/deep/a", "out/kept/b", ".env"].map(|it| tree.unwatched_folder(it));
        assert_eq!(around, [Some("out/deep"), None, None]);
    });
}

#[test]
fn a_write_that_keeps_a_files_size_and_time_is_found() {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    [".git/HEAD", "a"].iter().for_each(|path| write(root, path, "1"));
    let mut tree = Tree::new(root, None, true);
    changes(&mut tree, root);
    let time = fs::metadata(root.join("a")).unwrap().modified().unwrap();
    write(root, "a", "2");
    fs::File::options().write(true).open(root.join("a")).unwrap().set_modified(time).unwrap();
    tree.wakeup().unwrap().wait(std::time::Duration::from_secs(60));
    assert_eq!(changes(&mut tree, root), ["a"]);
}

#[test]
fn files_that_come_into_sight_are_told_from_new_ones() {
    with_and_without_a_watcher(|tree, root| {
        write(root, ".gitignore", "*.env\nout\n");
        ["sub/.git", "sub/a", "gone.env"].iter().for_each(|path| write(root, path, "1"));
        changes(tree, root);
        ["a.env", "out/deep/a"].iter().for_each(|path| write(root, path, "1"));
        fs::remove_file(root.join("gone.env")).unwrap();
        changes(tree, root);

        [".gitignore", "gone.env", "new/a"].iter().for_each(|path| write(root, path, ""));
        fs::remove_file(root.join("sub/.git")).unwrap();
        tree.look();
        let hidden = tree.suspects().map(String::from).filter(|path| tree.was_hidden(path));
        assert_eq!(hidden.collect::<Vec<_>>(), ["a.env", "out/deep/a", "sub/a"]);
        changes(tree, root);
        write(root, "out/b", "1");
        tree.look();
        assert!(!tree.was_hidden("out/b"));
    });
}
