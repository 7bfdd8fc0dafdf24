use std::{fs, thread};

use crate::scratch::*;

#[test]
fn a_second_coordinator_is_told_the_first_ones_pid_whatever_its_home() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    let first = scratch.serve("ws");
    let second = Tenant::start(scratch.command(TENANT, "ws").env("ONEPEN_HOME", scratch.at("b")));
    assert_eq!(second.said, format!("held by {:?}\n", pid_of(&workspace)));
    assert_eq!(pid_of(&workspace), Some(first.child.id()));
    assert!(!scratch.at("b").exists());
}

#[test]
fn a_killed_coordinator_leaves_no_holder_and_no_obstacle() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    drop(scratch.serve("ws"));
    until("the lock is free", || workspace.holder().is_none());
    assert!(workspace.connect().unwrap().is_none());
    let next = scratch.serve("ws");
    assert_eq!(pid_of(&workspace), Some(next.child.id()));
    assert_answers(&workspace);
}

#[test]
fn of_six_that_start_at_once_exactly_one_serves() {
    let scratch = Scratch::new();
    scratch.discover("ws");
    let tenants = thread::scope(|threads| {
        [(); 6].map(|()| threads.spawn(|| scratch.try_serve("ws"))).map(|it| it.join().unwrap())
    });
    let said: Vec<_> = tenants.iter().map(|tenant| &tenant.said).collect();
    let count = |start| said.iter().filter(|line| line.starts_with(start)).count();
    assert_eq!((count("serving"), count("held")), (1, 5), "{said:?}");
}

/// What `holder` has open while it looks.
fn look_at_lock(scratch: &Scratch) -> fs::File {
    #[cfg(unix)]
    let look = fs::File::open(scratch.at("ws")).inspect(|root| root.lock_shared().unwrap());
    #[cfg(windows)]
    let look = {
        use std::os::windows::fs::OpenOptionsExt;
        fs::File::options().read(true).share_mode(1).open(scratch.at("ws/.git/onepen/lock"))
    };
    look.unwrap()
}

#[test]
fn a_slow_look_at_the_lock_only_delays_a_starting_coordinator() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    drop(scratch.serve("ws"));
    until("the lock is free", || workspace.holder().is_none());
    let look = look_at_lock(&scratch);
    thread::scope(|threads| {
        let starting = threads.spawn(|| scratch.try_serve("ws"));
        // Nothing shows that the coordinator has met the look, so give it time to.
        thread::sleep(std::time::Duration::from_millis(300));
        assert!(workspace.holder().is_none());
        assert!(!starting.is_finished());
        drop(look);
        starting.join().unwrap().serving();
    });
}

#[test]
fn a_root_inside_a_served_plain_one_is_an_overlap() {
    let scratch = Scratch::new();
    scratch.write("a/b/c/.onepen.toml", "");
    let outer = scratch.serve("a");
    assert!(scratch.try_serve("a/b/c").said.starts_with("WORKSPACE_OVERLAP"));
    assert!(!scratch.at("a/b/c/.onepen").exists());
    drop(outer);
    scratch.serve("a/b/c");
}

#[test]
fn a_root_around_a_served_plain_one_is_an_overlap_even_as_a_work_tree() {
    let scratch = Scratch::new();
    scratch.discover("a/b/c");
    let inner = scratch.serve("a/b/c");
    assert!(scratch.try_serve("a").said.starts_with("WORKSPACE_OVERLAP"));
    scratch.tree("a");
    assert!(scratch.try_serve("a").said.starts_with("WORKSPACE_OVERLAP"));
    drop(inner);
    scratch.serve("a");
}

#[test]
fn siblings_and_nested_work_trees_are_served_side_by_side() {
    let scratch = Scratch::new();
    scratch.discover("b");
    scratch.tree("a/tree/nested");
    scratch.tree("a/tree");
    let _all = ["a/tree", "a", "a/tree/nested", "b"].map(|folder| scratch.serve(folder));
    for folder in ["a/tree", "a", "a/tree/nested", "b"] {
        assert_answers(&scratch.discover(folder));
    }
}

#[test]
fn losing_what_it_relies_on_makes_a_coordinator_leave() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    drop(scratch.serve("ws"));
    let state = workspace.state_dir().unwrap();
    let mut relied_on = vec![
        state.join("journal.db"),
        scratch.at("ws/.git/onepen/staging"),
        scratch.at("ws/.git/onepen/state.json"),
    ];
    if cfg!(unix) {
        relied_on.extend([state, scratch.at("ws")]);
    }
    for (n, path) in relied_on.iter().enumerate() {
        let mut tenant = scratch.serve("ws");
        assert_answers(&workspace);
        until("it is moved", || fs::rename(path, scratch.at(&format!("gone-{n}"))).is_ok());
        tenant.leaves();
    }
}

#[cfg(unix)]
#[test]
fn a_paused_coordinator_is_not_bypassed_when_all_its_files_are_deleted() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    let mut paused = scratch.serve("ws");
    let pid = paused.child.id();
    let signal =
        |name| scratch.command("sh", "ws").arg("-c").arg(format!("kill -{name} {pid}")).status();
    assert!(signal("STOP").unwrap().success());
    assert_eq!(pid_of(&workspace), Some(pid));

    fs::remove_dir_all(scratch.at("state")).unwrap();
    fs::remove_dir_all(scratch.at("ws/.git/onepen")).unwrap();
    assert_eq!(scratch.try_serve("ws").said, "held by None\n");

    assert!(signal("CONT").unwrap().success());
    paused.leaves();
    scratch.serve("ws");
}

#[cfg(windows)]
#[test]
fn the_lock_cannot_be_deleted_or_renamed_while_it_is_held() {
    let scratch = Scratch::new();
    scratch.tree("ws");
    let _tenant = scratch.serve("ws");
    let lock = scratch.at("ws/.git/onepen/lock");
    assert!(fs::remove_file(&lock).is_err());
    assert!(fs::rename(&lock, scratch.at("ws/lock")).is_err());
    assert!(scratch.try_serve("ws").said.starts_with("held"));
}

/// Ends a coordinator that is no child of the test.
fn dismiss(workspace: &onepen_workspace::Workspace) {
    fs::remove_file(workspace.state_dir().unwrap().join("journal.db")).unwrap();
    until("the coordinator leaves", || workspace.holder().is_none());
}

#[test]
fn a_launched_coordinator_outlives_its_starter_without_holding_its_pipes() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    scratch.discover("ws/sub");
    let mut starter = scratch.command(TENANT, "ws/sub");
    let output = starter.env("ONEPEN_HOME", "../../relative").arg("launch").output().unwrap();
    assert_eq!(output.stdout, b"launched\n");
    assert_answers(&workspace);
    assert_eq!(fs::read_dir(scratch.at("relative")).unwrap().count(), 1);
    dismiss(&workspace);
}

#[cfg(unix)]
#[test]
fn a_launched_coordinator_keeps_neither_its_starters_group_nor_its_extra_descriptors() {
    use rustix::process::{Pid, getsid};

    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    scratch.command("sh", "ws").args(["-c", "\"$0\" launch 7>&1", TENANT]).output().unwrap();
    let pid = Pid::from_raw(pid_of(&workspace).unwrap() as i32).unwrap();
    assert_eq!(getsid(Some(pid)).unwrap(), pid);
    dismiss(&workspace);
}

#[cfg(windows)]
#[test]
#[allow(unsafe_code)]
fn a_launched_coordinator_leaves_a_job_if_it_may_and_is_replaced_if_the_job_kills_it() {
    use std::{os::windows::io::AsRawHandle, process::Stdio, ptr};

    use windows_sys::Win32::{Foundation::CloseHandle, System::JobObjects::*};

    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    for leave in [0, JOB_OBJECT_LIMIT_BREAKAWAY_OK] {
        let mut starter = scratch.command(TENANT, "ws");
        starter.arg("launch").stdin(Stdio::piped()).stdout(Stdio::null());
        let mut starter = starter.spawn().unwrap();
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | leave;
        let (at, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        // SAFETY: the limits have the stated type and size, and the job is closed once.
        unsafe {
            let job = CreateJobObjectW(ptr::null(), ptr::null());
            assert_ne!(
                SetInformationJobObject(job, JobObjectExtendedLimitInformation, at, size),
                0
            );
            assert_ne!(AssignProcessToJobObject(job, starter.as_raw_handle()), 0);
            assert!(starter.wait().unwrap().success());
            CloseHandle(job);
        }
        if leave == 0 {
            until("the job has killed it", || workspace.holder().is_none());
        }
    }
    assert_answers(&workspace);
    dismiss(&workspace);
}

#[test]
fn the_starter_learns_why_a_launch_failed() {
    let scratch = Scratch::new();
    let workspace = scratch.tree("ws");
    scratch.write("ws/.onepen.toml", "\nmerge = 1");
    let output = scratch.command(TENANT, "ws").arg("launch").output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(said.starts_with("INVALID_ARGUMENT: .onepen.toml, line 2"), "{said}");

    let refusal = workspace.launch(&scratch.at("missing")).err().unwrap();
    assert_eq!(refusal.code, onepen_protocol::Code::CoordinatorUnavailable);
}
