use std::fs;

use onepen_workspace::Workspace;

use crate::scratch::*;

/// Serves a folder once, and gives its state.
fn state_after_serving(scratch: &Scratch, folder: &str, home: &str) -> std::path::PathBuf {
    drop(scratch.serve_with_home(folder, home));
    let workspace = scratch.discover(folder);
    until("the lock is free", || workspace.holder().is_none());
    workspace.state_dir().unwrap()
}

#[test]
fn the_record_beats_another_home() {
    let scratch = Scratch::new();
    scratch.tree("ws");
    let first = state_after_serving(&scratch, "ws", "one");
    assert!(first.starts_with(scratch.at("one")));
    assert_eq!(state_after_serving(&scratch, "ws", "two"), first);
}

#[test]
fn a_moved_tree_keeps_its_state_and_a_new_one_in_its_place_gets_another() {
    let scratch = Scratch::new();
    scratch.tree("ws");
    let first = state_after_serving(&scratch, "ws", "state");
    until("it is moved", || fs::rename(scratch.at("ws"), scratch.at("moved")).is_ok());
    assert_eq!(state_after_serving(&scratch, "moved", "state"), first);
    scratch.tree("ws");
    assert_ne!(state_after_serving(&scratch, "ws", "state"), first);
}

#[test]
fn a_copy_reaches_neither_the_originals_state_nor_its_coordinator() {
    let scratch = Scratch::new();
    let original = scratch.tree("ws");
    let _tenant = scratch.serve("ws");
    scratch.copy("ws", "copy");
    let copy = scratch.discover("copy");
    assert!(copy.holder().is_none());
    assert!(copy.connect().unwrap().is_none());
    assert_eq!(copy.state_dir(), None);
    assert_ne!(Some(state_after_serving(&scratch, "copy", "state")), original.state_dir());
    assert_answers(&original);
}

#[test]
fn a_deleted_or_damaged_record_loses_no_history() {
    let scratch = Scratch::new();
    scratch.tree("ws");
    let first = state_after_serving(&scratch, "ws", "state");
    fs::remove_dir_all(scratch.at("ws/.git/onepen")).unwrap();
    assert_eq!(state_after_serving(&scratch, "ws", "state"), first);
    scratch.write("ws/.git/onepen/state.json", b"{\"sta\xff");
    assert_eq!(state_after_serving(&scratch, "ws", "state"), first);
}

#[test]
fn deleted_state_starts_afresh_in_todays_home() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    state_after_serving(&scratch, "ws", "one");
    fs::remove_dir_all(scratch.at("one")).unwrap();
    assert_eq!(workspace.state_dir(), None);
    assert!(state_after_serving(&scratch, "ws", "two").starts_with(scratch.at("two")));
}

#[test]
fn state_that_is_moved_into_a_new_home_is_found_there() {
    let scratch = Scratch::new();
    scratch.tree("ws");
    let first = state_after_serving(&scratch, "ws", "one");
    fs::write(first.join("kept"), "").unwrap();
    until("it is moved", || fs::rename(scratch.at("one"), scratch.at("two")).is_ok());
    assert!(state_after_serving(&scratch, "ws", "two").join("kept").exists());
}

#[test]
fn git_init_under_a_running_coordinator_strands_nobody() {
    let scratch = Scratch::new();
    let before = scratch.discover("ws");
    let tenant = scratch.serve("ws");
    let (state, after) = (before.state_dir(), scratch.tree("ws"));
    assert_eq!(before, after);
    assert_eq!(before.branch().as_deref(), Some("main"));
    assert_answers(&after);
    assert!(scratch.try_serve("ws").said.starts_with("held"));
    drop(tenant);
    assert_eq!(Some(state_after_serving(&scratch, "ws", "other")), state);
}

#[test]
fn a_deep_workspace_with_a_long_home_is_found_without_any_variable() {
    let scratch = Scratch::new();
    let workspace: Workspace = scratch.tree(&["dossier é"; 12].join("/"));
    let _tenant =
        scratch.serve_with_home(&["dossier é"; 12].join("/"), &["long home"; 40].join("/"));
    assert_answers(&workspace);
}

#[test]
fn a_home_that_is_a_file_is_refused_by_name() {
    let scratch = Scratch::new();
    scratch.tree("ws");
    scratch.write("state", "");
    let said = &scratch.try_serve("ws").said;
    assert!(said.starts_with("STORAGE_ERROR") && said.contains("state"), "{said}");
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn state_and_staging_are_private_even_after_being_opened_up() {
        let scratch = Scratch::new();
        scratch.tree("ws");
        let state = state_after_serving(&scratch, "ws", "state");
        for folder in [state, scratch.at("ws/.git/onepen"), scratch.at("ws/.git/onepen/staging")] {
            let mode = || fs::metadata(&folder).unwrap().permissions().mode() & 0o777;
            assert_eq!(mode(), 0o700);
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
            scratch.serve("ws");
            assert_eq!(mode(), 0o700);
        }
    }

    #[test]
    fn links_where_onepen_keeps_its_files_are_not_followed() {
        let scratch = Scratch::new();
        scratch.write("elsewhere/file", "mine");
        scratch.discover("ws");
        symlink(scratch.at("elsewhere"), scratch.at("ws/.onepen")).unwrap();
        assert!(scratch.try_serve("ws").said.starts_with("PERMISSION_DENIED"));

        fs::remove_file(scratch.at("ws/.onepen")).unwrap();
        fs::create_dir(scratch.at("ws/.onepen")).unwrap();
        for name in [".gitignore", "pid", "state.json", "state.new"] {
            symlink(scratch.at("elsewhere/file"), scratch.at("ws/.onepen").join(name)).unwrap();
        }
        scratch.serve("ws");
        assert_eq!(fs::read(scratch.at("elsewhere/file")).unwrap(), b"mine");
        assert_eq!(fs::read_dir(scratch.at("elsewhere")).unwrap().count(), 1);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_git_folder_on_another_volume_puts_staging_in_the_root_unseen_by_git() {
        let (scratch, other) = (Scratch::new(), tempfile::tempdir_in("/dev/shm").unwrap());
        scratch.discover("ws");
        scratch.git("ws", &format!("init --separate-git-dir {}/git", other.path().display()));
        let _tenant = scratch.serve("ws");
        assert!(scratch.at("ws/.onepen/staging").is_dir());
        assert_answers(&scratch.discover("ws"));
        assert_eq!(scratch.git("ws", "status --porcelain"), "");
    }
}
