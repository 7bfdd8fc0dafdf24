//! The rules of shell commands that turn on time. The test itself plays each command.

use std::{fs, process::Command, sync::Weak};

use onepen_coordinator::Checkout;
use onepen_protocol::{
    command::{BeginCommand, Begun, ListCommands, SettleCommand},
    session::ReleaseSession,
};
use onepen_workspace::Workspace;

use crate::world::{Agent, World, write};

const MINUTE: u64 = 60;

/// A workspace in which Ann has made `notes.txt`.
fn world(in_git: bool) -> (World, Agent) {
    let mut world = World::with(&[(".onepen.toml", "")]);
    if in_git {
        let mut git = Command::new("git");
        assert!(git.args(["init", "-q"]).current_dir(world.file("")).status().unwrap().success());
    }
    let workspace = Workspace::discover(&world.file("")).unwrap();
    world
        .outside
        .checkout
        .get_or_init(|| Checkout::new(&workspace, &Default::default(), Weak::new()));
    world.restart();
    let mut ann = world.agent("ann");
    ann.lands(write("notes.txt", "Her notes.\n"));
    (world, ann)
}

fn command(id: &str) -> BeginCommand {
    BeginCommand { id: id.into(), ..BeginCommand::default() }
}

/// Whether the command has started, and does not wait for another.
fn starts(agent: &mut Agent, begin: BeginCommand) -> bool {
    loop {
        match agent.call(begin.clone()).unwrap() {
            Begun::Reading { .. } => {}
            begun => return matches!(begun, Begun::Started(_)),
        }
    }
}

/// Bob's command removes Ann's file when it has run for `seconds`.
fn is_put_back(world: &World, begin: BeginCommand, seconds: u64) -> bool {
    let (mut bob, id) = (world.agent("bob"), begin.id.clone());
    assert!(starts(&mut bob, begin));
    world.pass(seconds);
    world.coordinator.tick();
    fs::remove_file(world.file("notes.txt")).unwrap();
    bob.call(SettleCommand { id }).unwrap();
    world.file("notes.txt").exists()
}

#[test]
fn work_is_guarded_however_long_its_session_has_been_gone() {
    for in_git in [true, false] {
        let (world, mut ann) = world(in_git);
        ann.call(ReleaseSession {}).unwrap();
        drop(ann);
        world.pass(3_000 * MINUTE);
        assert!(is_put_back(&world, command("later"), 0));
    }
}

#[test]
fn a_command_answers_for_as_long_as_it_runs() {
    let (world, _ann) = world(true);
    assert!(is_put_back(&world, command("long"), 10 * MINUTE));
}

#[test]
fn a_command_keeps_others_out_for_a_moment_and_alone_until_it_ends() {
    for alone in [false, true] {
        let (world, mut ann) = world(true);
        let mut bob = world.agent("bob");
        assert!(starts(&mut bob, BeginCommand { alone, ..command("first") }));
        assert!(!starts(&mut ann, command("second")));
        world.pass(1);
        assert_eq!(starts(&mut ann, command("second")), !alone);
        drop(bob);
        assert!(starts(&mut ann, command("second")));
    }
}

#[test]
fn a_command_whose_second_hook_never_comes_is_forgotten() {
    let (world, mut ann) = world(true);
    assert!(starts(&mut world.agent("bob"), BeginCommand { detached: true, ..command("lost") }));
    for (minutes, listed) in [(1, 1), (15, 0)] {
        world.pass(minutes * MINUTE);
        world.coordinator.tick();
        assert_eq!(ann.call(ListCommands {}).unwrap().commands.len(), listed);
    }
}
