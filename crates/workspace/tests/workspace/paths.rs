use onepen_workspace::LastLink::{Follow, Keep};

use crate::scratch::*;

#[test]
fn every_spelling_of_a_file_is_one_path() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    scratch.write("ws/src/é a.rs", "");
    let absolute = scratch.at("ws/src/é a.rs").display().to_string();
    for spelled in
        ["src/é a.rs", "./src//é a.rs", "new/er/../../src/./é a.rs", "../ws/src/é a.rs", &absolute]
    {
        assert_eq!(locate(&workspace, spelled, Follow), "ws: src/é a.rs", "{spelled}");
        assert_eq!(locate(&workspace, spelled, Keep), "ws: src/é a.rs", "{spelled}");
    }
}

#[test]
fn a_path_is_inside_a_root_outside_or_refused() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    scratch.tree("ws/lib/nested");
    scratch.tree("ws2");
    scratch.write("ws/file", "");
    for (spelled, place) in [
        ("new/folder/file", "ws: new/folder/file"),
        ("file/below", "ws: file/below"),
        ("lib/", "ws: lib"),
        (".", "ws"),
        ("lib/nested", "nested"),
        ("lib/nested/new/file", "nested: new/file"),
        ("lib/nested/../file", "ws: lib/file"),
        ("../ws2/file", "outside file"),
        ("new/../../other", "outside other"),
        ("", "INVALID_ARGUMENT"),
        ("a\0b", "PATH_NOT_ALLOWED"),
        (&"a/".repeat(3000), "TOO_LARGE"),
    ] {
        assert_eq!(locate(&workspace, spelled, Follow), place, "{spelled}");
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_as_the_os_would_follow_them() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    scratch.write("ws/docs/deep/AGENTS.md", "");
    scratch.write("out/secret", "");
    for (link, target) in [
        ("ws/CLAUDE.md", "docs/deep/AGENTS.md".into()),
        ("ws/deep", "docs/deep".into()),
        ("ws/dangling", "docs/new.md".into()),
        ("ws/escape", scratch.at("out")),
        ("ws/git", ".git".into()),
        ("ws/loop", "loop".into()),
        ("door", scratch.at("ws")),
    ] {
        std::os::unix::fs::symlink(target, scratch.at(link)).unwrap();
    }
    for (spelled, followed, kept) in [
        ("CLAUDE.md", "ws: docs/deep/AGENTS.md", "ws: CLAUDE.md"),
        ("deep/../x", "ws: docs/x", "ws: docs/x"),
        ("dangling", "ws: docs/new.md", "ws: dangling"),
        ("escape", "outside out", "ws: escape"),
        ("missing/../escape/secret", "outside secret", "outside secret"),
        ("git/config", "ws: .git/config", "ws: .git/config"),
        ("loop", "PATH_NOT_ALLOWED", "ws: loop"),
        ("../door/deep", "ws: docs/deep", "ws: deep"),
    ] {
        assert_eq!(locate(&workspace, spelled, Follow), followed, "{spelled}");
        assert_eq!(locate(&workspace, spelled, Keep), kept, "{spelled}");
    }
    assert_eq!(scratch.discover("door/docs"), workspace);
}

#[cfg(any(windows, target_os = "macos"))]
#[test]
fn letter_case_is_corrected_except_in_a_last_name_that_is_kept() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    scratch.write("ws/Src/Main.rs", "");
    assert_eq!(locate(&workspace, "../WS/src/main.RS", Follow), "ws: Src/Main.rs");
    assert_eq!(locate(&workspace, "../WS/src/main.RS", Keep), "ws: Src/main.RS");
    assert_eq!(scratch.discover("WS/SRC"), workspace);
}
