//! The system calls that are held, and the filter's program.

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, SECCOMP_RET_ALLOW,
    SECCOMP_RET_USER_NOTIF, c_long, sock_filter,
};

/// The kernel's name for this processor's calling convention, if the table below fits it.
pub(crate) const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xc000_00b7)
} else {
    None
};
/// `brk` on 32-bit x86 and Arm. Every such program calls it as it starts, and so makes itself known.
const FOREIGN_BRK: u32 = 45;
pub(crate) const WRITING: u32 =
    (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;

/// Where a call's path is: the argument with its folder's descriptor, if any, and that with its text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct At(pub Option<usize>, pub usize);

/// What a call does. Numbers are positions of arguments.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    Open {
        at: At,
        flags: usize,
    },
    /// `openat2`, whose flags are behind a pointer.
    OpenHow(At),
    #[cfg(target_arch = "x86_64")]
    Create(At),
    Remove(At),
    Rename {
        from: At,
        to: At,
        flags: Option<usize>,
    },
    Link(At),
    /// Changes the mode or the length of a file.
    Alter(At),
    AlterOpenFile,
    Execute(At),
    /// Makes a ring, through which files can be opened without a system call.
    Ring,
    /// `prctl`, which is held only where it begins a sandbox.
    Control,
    Landlock,
}

const CALLS: &[(c_long, Shape)] = &[
    (libc::SYS_openat, Shape::Open { at: At(Some(0), 1), flags: 2 }),
    (libc::SYS_openat2, Shape::OpenHow(At(Some(0), 1))),
    (libc::SYS_unlinkat, Shape::Remove(At(Some(0), 1))),
    (RENAMEAT, Shape::Rename { from: At(Some(0), 1), to: At(Some(2), 3), flags: None }),
    (
        libc::SYS_renameat2,
        Shape::Rename { from: At(Some(0), 1), to: At(Some(2), 3), flags: Some(4) },
    ),
    (libc::SYS_linkat, Shape::Link(At(Some(2), 3))),
    (libc::SYS_symlinkat, Shape::Link(At(Some(1), 2))),
    (libc::SYS_truncate, Shape::Alter(At(None, 0))),
    (libc::SYS_fchmodat, Shape::Alter(At(Some(0), 1))),
    (FCHMODAT2, Shape::Alter(At(Some(0), 1))),
    (libc::SYS_fchmod, Shape::AlterOpenFile),
    (libc::SYS_execve, Shape::Execute(At(None, 0))),
    (libc::SYS_io_uring_setup, Shape::Ring),
    (libc::SYS_prctl, Shape::Control),
    (libc::SYS_landlock_restrict_self, Shape::Landlock),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Shape::Open { at: At(None, 0), flags: 1 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Shape::Create(At(None, 0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Shape::Remove(At(None, 0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Shape::Rename { from: At(None, 0), to: At(None, 1), flags: None }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Shape::Link(At(None, 1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, Shape::Link(At(None, 1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Shape::Alter(At(None, 0))),
];
/// The `libc` crate lacks these two for some targets.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
const FCHMODAT2: c_long = 452;

/// `None` for the call of a 32-bit program.
pub(crate) fn shape(call: &libc::seccomp_data) -> Option<Shape> {
    if Some(call.arch) != ARCHITECTURE {
        return None;
    }
    CALLS.iter().find(|(number, _)| *number == c_long::from(call.nr)).map(|(_, shape)| *shape)
}

pub(crate) fn program(architecture: u32) -> Vec<sock_filter> {
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    // The offsets are those of `seccomp_data`. An argument's low half comes first.
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let (number, convention, argument) = (load(0), load(4), |at: usize| load(16 + 8 * at));
    let skip_unless = |test, value, steps| step(BPF_JMP | test | BPF_K, value, 0, steps);
    let [hold, allow] = [SECCOMP_RET_USER_NOTIF, SECCOMP_RET_ALLOW]
        .map(|action| step(BPF_RET | BPF_K, action, 0, 0));
    let hold_if = |what, test, value| vec![what, skip_unless(test, value, 1), hold, allow];

    let foreign = hold_if(number, BPF_JEQ, FOREIGN_BRK);
    let is_native = step(BPF_JMP | BPF_JEQ | BPF_K, architecture, foreign.len() as u8, 0);
    let mut program = [vec![convention, is_native], foreign, vec![number]].concat();
    for (call, shape) in CALLS {
        let answer = match *shape {
            Shape::Open { flags, .. } => hold_if(argument(flags), BPF_JSET, WRITING),
            Shape::Control => hold_if(argument(0), BPF_JEQ, libc::PR_SET_NO_NEW_PRIVS as u32),
            _ => vec![hold],
        };
        program.push(skip_unless(BPF_JEQ, *call as u32, answer.len() as u8));
        program.extend(answer);
    }
    program.push(allow);
    program
}
