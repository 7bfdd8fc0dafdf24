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

#[cfg(windows)]
mod windows {
    use super::*;

    #[test]
    fn every_form_of_an_absolute_path_is_one_path() {
        let scratch = Scratch::new();
        let workspace = scratch.tree("ws");
        scratch.write("ws/src/a.rs", "");
        let full = scratch.at("ws/src/a.rs").display().to_string();
        let (drive, rest) = (full[..1].to_lowercase(), &full[2..]);
        let slashed = rest.replace('\\', "/");
        for spelled in [
            format!("{drive}:{rest}"),
            format!("{drive}:{slashed}"),
            format!("/{drive}{slashed}"),
            format!(r"\\?\{full}"),
            format!(r"\\.\{full}"),
            format!("//?/{drive}:{slashed}"),
            rest.to_owned(),
            r"new\..\src/a.rs".to_owned(),
        ] {
            assert_eq!(locate(&workspace, &spelled, Follow), "ws: src/a.rs", "{spelled}");
        }
        let verbatim = std::fs::canonicalize(workspace.root()).unwrap();
        assert_eq!(onepen_workspace::Workspace::discover(&verbatim).unwrap(), workspace);
        let found = workspace.locate(&verbatim, "src/../src/a.rs", Follow).unwrap();
        assert!(
            matches!(found, onepen_workspace::Located::Inside { path, .. } if path.as_str() == "src/a.rs")
        );
    }

    #[test]
    fn short_names_become_long_ones() {
        use std::os::windows::ffi::OsStrExt;

        let scratch = Scratch::new();
        let workspace = scratch.tree("ws");
        scratch.write("ws/a long folder/a long name.text", "");
        for long in ["a long folder/a long name.text", ".git/HEAD"] {
            let full = scratch.at(&format!("ws/{long}"));
            let full: Vec<_> = full.as_os_str().encode_wide().chain([0]).collect();
            let mut short = [0; 1024];
            #[allow(unsafe_code)]
            // SAFETY: the path ends with a NUL, and the buffer has the stated length.
            let length = unsafe {
                use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;
                GetShortPathNameW(full.as_ptr(), short.as_mut_ptr(), 1024)
            };
            let short = String::from_utf16(&short[..length as usize]).unwrap();
            assert!(short.contains('~'), "the temp folder's volume makes no 8.3 names: {short}");
            assert_eq!(locate(&workspace, &short, Follow), format!("ws: {long}"));
            assert_eq!(locate(&workspace, &short, Keep), format!("ws: {long}"));
        }
    }

    #[test]
    fn a_path_of_more_than_260_characters_is_resolved() {
        let scratch = Scratch::new();
        let workspace = scratch.tree("ws");
        let long = ["Long Name"; 40].join("/");
        scratch.write(&format!("ws/{long}"), "");
        assert_eq!(locate(&workspace, &long.to_lowercase(), Follow), format!("ws: {long}"));
    }

    #[test]
    fn an_alias_a_stream_or_a_device_is_refused_with_the_reason() {
        let scratch = Scratch::new();
        let workspace = scratch.tree("ws");
        for (spelled, reason) in [
            ("a.rs.", "dot or a space"),
            (".git /config", "dot or a space"),
            ("a.rs:hidden", "stream"),
            (".git::$INDEX_ALLOCATION/config", "stream"),
            ("src/nul", "reserves"),
            ("Com1.txt", "reserves"),
            ("lpt²/a", "reserves"),
            ("*.rs", "allows no"),
            ("a\nb", "allows no"),
            ("C:a.rs", "drive"),
            (r"\\.\NUL", "device"),
        ] {
            let refusal = workspace.locate(workspace.root(), spelled, Follow).unwrap_err();
            assert_eq!(refusal.code, onepen_protocol::Code::PathNotAllowed);
            assert!(refusal.message.contains(reason), "{refusal}");
        }
        assert_eq!(locate(&workspace, "console/com10.rs", Follow), "ws: console/com10.rs");
    }

    #[test]
    fn a_junction_is_followed_beyond_wine() {
        let scratch = Scratch::new();
        let workspace = scratch.tree("ws");
        scratch.write("out/secret", "");
        let mut mklink = scratch.command("cmd", "ws");
        assert!(
            mklink.args(["/c", "mklink", "/J", "escape", r"..\out"]).status().unwrap().success()
        );
        assert_eq!(locate(&workspace, "escape/secret", Follow), "outside secret");
        assert_eq!(locate(&workspace, "escape", Keep), "ws: escape");
    }
}
