//! A command cannot tell that it runs under `onepen exec`.

use std::{
    ffi::OsStr,
    fs::File,
    os::unix::{ffi::OsStrExt, process::ExitStatusExt},
};

use onepen_testkit::Ran;

use crate::{
    ONEPEN, committed, quiet,
    running::{PAUSE, Running, signal},
    scratch, shell,
};

#[test]
fn streams_arguments_variables_and_the_working_folder_are_the_callers() {
    let tree = scratch();
    tree.write("deep/input", [0, 255, b'\n']);
    let script = r#"cat; printf '%s|' "$1" "$2" "$COLOUR" "${PWD##*/}"; printf '\033[31m' >&2"#;
    let mut command = tree.command(&["exec", "--", "sh", "-c", script, "sh", "--alone"]);
    command.arg(OsStr::from_bytes(b"a \xff")).env("COLOUR", "red").current_dir(tree.path("deep"));
    let output = command.stdin(File::open(tree.path("deep/input")).unwrap()).output().unwrap();
    assert_eq!(output.stdout, b"\0\xff\n--alone|a \xff|red|deep|");
    assert_eq!(output.stderr, b"\x1b[31m");
}

#[test]
fn a_signal_reaches_the_command_which_decides_what_it_means() {
    let tree = scratch();
    for name in ["TERM", "HUP", "USR1"] {
        let script = format!("trap 'exit 9' {name}; echo $$; while :; do sleep 0.05; done");
        let mut running = Running::start(shell(&tree, "bob", &script));
        signal(name, running.child.id());
        assert_eq!(running.wait().code, Some(9), "{name}");
    }
    let mut running = Running::start(shell(&tree, "bob", PAUSE));
    signal("TERM", running.child.id());
    running.wait();
    assert_eq!(running.child.wait().unwrap().signal(), Some(15));
}

#[test]
fn a_signal_that_the_caller_ignores_is_ignored_by_the_command_too() {
    let tree = scratch();
    let script = r#"trap '' HUP; exec "$0" exec -- sh -c 'kill -HUP $$ $PPID; echo alive'"#;
    assert_eq!(Ran::of(tree.program("sh").args(["-c", script, ONEPEN])).ok(), "alive\n");
}

#[test]
fn a_reader_that_leaves_ends_the_command_without_a_word() {
    let tree = scratch();
    let ran = Ran::of(tree.program("sh").args(["-c", r#""$0" exec -- yes | head -1"#, ONEPEN]));
    assert_eq!(ran.to_string(), "y\n");
}

/// `script` is util-linux's, which gives its command a terminal.
#[cfg(target_os = "linux")]
#[test]
fn the_command_has_the_terminal_and_gets_one_interrupt_from_it() {
    use std::io::Write;

    let tree = scratch();
    tree.write(
        "../inner.sh",
        "trap 'echo interrupted' INT; test -t 0 -a -t 1 -a -t 2 && echo $$; read line; read line; exit 5",
    );
    let mut command = tree.program("script");
    command.args(["-qec", r#"exec "$ONEPEN" exec -- sh ../inner.sh"#, "/dev/null"]);
    command.env("ONEPEN", ONEPEN).env("SHELL", "/bin/sh");
    let mut running = Running::start(command);
    running.child.stdin.as_ref().unwrap().write_all(b"\x03\n\n").unwrap();
    let ran = running.wait();
    assert_eq!((ran.code, ran.stdout.matches("interrupted").count()), (Some(5), 1), "{ran}");
}

#[test]
fn a_command_may_run_exec_itself() {
    let tree = committed(&[("README", "A library.\n")]);
    let inner = r#""$ONEPEN" exec --alone -- sh -c 'echo inner > inner.txt'"#;
    quiet(Ran::of(shell(&tree, "bob", inner).env("ONEPEN", ONEPEN)));
    assert_eq!(tree.log(&["inner.txt"])[0]["session"], "bob");
}
