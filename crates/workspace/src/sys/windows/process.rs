//! Children that leave this process.
//!
//! The standard library hands a child every inheritable handle, among them the pipes on which a
//! host waits for this process to end. Only the raw call can name the few that a child gets.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, PipeWriter},
    os::windows::{
        io::{AsRawHandle, OwnedHandle},
        process::ExitStatusExt,
    },
    process::{Command, ExitStatus},
    ptr,
};

use windows_sys::Win32::{
    Foundation::{ERROR_ACCESS_DENIED, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation},
    System::Threading::{
        CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW,
        CREATE_UNICODE_ENVIRONMENT, CreateProcessW, DeleteProcThreadAttributeList,
        EXTENDED_STARTUPINFO_PRESENT, GetExitCodeProcess, INFINITE,
        InitializeProcThreadAttributeList, LPPROC_THREAD_ATTRIBUTE_LIST,
        PROC_THREAD_ATTRIBUTE_HANDLE_LIST, PROCESS_INFORMATION, STARTF_USESTDHANDLES,
        STARTUPINFOEXW, UpdateProcThreadAttribute, WaitForSingleObject,
    },
};

use super::{code, own, succeeded, wide};

/// A hidden console of its own keeps the child from its starter's Ctrl-C, and keeps the programs
/// that it runs from opening windows.
const DETACHED: u32 = CREATE_NO_WINDOW
    | CREATE_NEW_PROCESS_GROUP
    | CREATE_UNICODE_ENVIRONMENT
    | EXTENDED_STARTUPINFO_PRESENT;

pub struct Child(OwnedHandle);

impl Child {
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        let mut status = 0;
        // SAFETY: the handle is open, and `status` outlives the call.
        succeeded(unsafe {
            WaitForSingleObject(self.0.as_raw_handle(), INFINITE);
            GetExitCodeProcess(self.0.as_raw_handle(), &mut status)
        })?;
        Ok(ExitStatus::from_raw(status))
    }
}

/// Starts a child with `stdout` and no other handle of this process's. Its arguments are plain words.
pub fn spawn_detached(command: Command, stdout: PipeWriter) -> io::Result<Child> {
    let null = File::options().read(true).write(true).open(r"\\.\NUL")?;
    let handles = [null.as_raw_handle(), stdout.as_raw_handle()];
    let mut inherited = Inherited::only(&handles)?;
    let mut startup = STARTUPINFOEXW { lpAttributeList: inherited.list(), ..Default::default() };
    let info = &mut startup.StartupInfo;
    (info.cb, info.dwFlags) = (size_of::<STARTUPINFOEXW>() as u32, STARTF_USESTDHANDLES);
    [info.hStdInput, info.hStdOutput, info.hStdError] = [handles[0], handles[1], handles[0]];

    let (program, variables) = (wide(command.get_program()), environment(&command));
    let folder = command.get_current_dir().map(wide);
    let create = |flags| {
        let (mut line, mut made) = (command_line(&command), PROCESS_INFORMATION::default());
        // SAFETY: every string ends with a NUL, all outlive the call, and both handles are new.
        unsafe {
            succeeded(CreateProcessW(
                program.as_ptr(),
                line.as_mut_ptr(),
                ptr::null(),
                ptr::null(),
                1,
                flags,
                variables.as_ptr().cast(),
                folder.as_ref().map_or(ptr::null(), Vec::as_ptr),
                (&raw const startup).cast(),
                &mut made,
            ))?;
            drop(own(made.hThread));
            own(made.hProcess).map(Child)
        }
    };
    match create(DETACHED | CREATE_BREAKAWAY_FROM_JOB) {
        // The host's job lets nothing leave. If it kills the child, the next one recovers.
        Err(error) if code(&error) == ERROR_ACCESS_DENIED => create(DETACHED),
        created => created,
    }
}

fn command_line(command: &Command) -> Vec<u16> {
    let mut line = OsString::from_iter([OsStr::new("\""), command.get_program(), OsStr::new("\"")]);
    line.extend(command.get_args().flat_map(|word| [OsStr::new(" "), word]));
    wide(line)
}

/// This process's variables with the command's changes, sorted and laid out as Windows wants.
fn environment(command: &Command) -> Vec<u16> {
    let mut variables: Vec<_> = env::vars_os().collect();
    for (name, value) in command.get_envs() {
        variables.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        variables.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    }
    variables.sort_by_cached_key(|(name, _)| name.to_ascii_uppercase());
    let entries = variables.into_iter().map(|(name, value)| [name, value].join(OsStr::new("=")));
    entries.flat_map(wide).chain([0, 0]).collect()
}

/// An attribute list that names the only handles that a child inherits.
struct Inherited<'a> {
    memory: Vec<usize>,
    handles: &'a [HANDLE],
}

impl<'a> Inherited<'a> {
    fn only(handles: &'a [HANDLE]) -> io::Result<Self> {
        let mut size = 0;
        // SAFETY: the first call gives the size, which the memory then has. The list points to
        // `handles`, which it borrows.
        unsafe {
            for &handle in handles {
                succeeded(SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))?;
            }
            InitializeProcThreadAttributeList(ptr::null_mut(), 1, 0, &mut size);
            let mut memory = vec![0_usize; size.div_ceil(size_of::<usize>())];
            let list = memory.as_mut_ptr().cast();
            succeeded(InitializeProcThreadAttributeList(list, 1, 0, &mut size))?;
            let mut inherited = Self { memory, handles };
            succeeded(UpdateProcThreadAttribute(
                inherited.list(),
                0,
                PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize,
                inherited.handles.as_ptr().cast(),
                size_of_val(handles),
                ptr::null_mut(),
                ptr::null(),
            ))?;
            Ok(inherited)
        }
    }

    fn list(&mut self) -> LPPROC_THREAD_ATTRIBUTE_LIST {
        self.memory.as_mut_ptr().cast()
    }
}

impl Drop for Inherited<'_> {
    fn drop(&mut self) {
        // SAFETY: the list was initialized, and is deleted once.
        unsafe { DeleteProcThreadAttributeList(self.list()) };
    }
}

/// This process's umask. Windows has none, so it is the usual one.
pub fn umask() -> u32 {
    0o022
}

/// Lifts this process's soft limits on files. Windows has none.
pub fn raise_file_limits() {}

/// Windows has no signal for a write that is too large.
pub fn outlive_oversized_writes() {}

/// Has all threads share one heap, as Windows does unasked.
pub fn share_one_heap() {}

/// Gives the memory that this process has freed back to the system. Windows does that unasked.
pub fn release_free_memory() {}

/// How many files this process may have open.
pub fn open_file_limit() -> usize {
    usize::MAX
}
