use std::fs;

use onepen_protocol::Code;
use onepen_workspace::Workspace;

use crate::scratch::*;

#[test]
fn a_work_tree_beats_a_nearer_settings_file() {
    let scratch = Scratch::new();
    let tree = scratch.tree("ws");
    scratch.write("ws/sub/.onepen.toml", "");
    assert_eq!(scratch.discover("ws/sub/deep"), tree);
    assert_eq!(tree.git_dir(), Some(&*scratch.at("ws/.git")));
}

#[test]
fn an_empty_git_folder_makes_no_work_tree() {
    let scratch = Scratch::new();
    let tree = scratch.tree("ws");
    fs::create_dir_all(scratch.at("ws/sub/.git")).unwrap();
    assert_eq!(scratch.discover("ws/sub"), tree);
}

#[test]
fn outside_git_the_root_is_the_settings_file_or_a_known_workspace_or_the_start() {
    let scratch = Scratch::new();
    assert_eq!(scratch.discover("a/b/c").root(), scratch.at("a/b/c"));
    assert_eq!(Workspace::around(&scratch.at("a/b/c/new.txt")), None);

    drop(scratch.serve("a/b"));
    assert_eq!(scratch.discover("a/b/c").root(), scratch.at("a/b"));

    scratch.write("a/.onepen.toml", "");
    assert_eq!(scratch.discover("a/b/c").root(), scratch.at("a"));
}

#[test]
fn a_served_workspace_beats_a_former_one_inside_it() {
    let scratch = Scratch::new();
    scratch.discover("a/b");
    drop(scratch.serve("a/b"));
    let _outer = scratch.serve("a");
    assert_eq!(scratch.discover("a/b").root(), scratch.at("a"));
}

#[test]
fn the_home_folder_is_a_workspace_only_on_request() {
    let scratch = Scratch::new();
    scratch.discover("home");
    assert!(scratch.try_serve("home").said.starts_with("PATH_NOT_ALLOWED"));
    scratch.write("home/.onepen.toml", "");
    scratch.serve("home");
}

#[test]
fn a_volumes_root_a_file_and_a_missing_folder_are_refused() {
    let scratch = Scratch::new();
    scratch.write("file", "");
    let file = scratch.at("file");
    let code = |folder| Workspace::discover(folder).unwrap_err().code;
    assert_eq!(code(file.ancestors().last().unwrap()), Code::PathNotAllowed);
    assert_eq!(code(&file), Code::NotFound);
    assert_eq!(code(&scratch.at("missing")), Code::NotFound);
}

#[test]
fn looking_at_a_workspace_creates_nothing() {
    let scratch = Scratch::new();
    let workspace = scratch.discover("ws");
    assert!(workspace.holder().is_none());
    assert!(workspace.state_dir().is_none());
    assert!(workspace.connect().unwrap().is_none());
    assert_eq!(workspace.branch(), None);
    assert_eq!(fs::read_dir(workspace.root()).unwrap().count(), 0);
}

#[test]
fn a_cloud_synced_folder_gets_a_warning_and_a_lookalike_does_not() {
    let scratch = Scratch::new();
    let synced = |folder| {
        let warnings = scratch.discover(folder).volume_warnings();
        warnings.iter().any(|warning| warning.contains("cloud-synced"))
    };
    assert!(synced("OneDrive - Work/ws"));
    assert!(synced("Library/CloudStorage/Box/ws"));
    assert!(!synced("DropboxClient/ws"));
}
