//! Has the keeper start a program outside the filter, in the place of a shim inside it: a set-id
//! program, or this binary as the service that the keeper's observer talks to.
//!
//! The shim sends the program's path and its own descriptors. The keeper reads the rest in `/proc`.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{ffi::OsStrExt, net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::Command,
    sync::Arc,
};

use rustix::{
    event::{PollFd, PollFlags},
    io::Errno,
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags,
    },
};

use crate::{
    call::KEEPER_PATH, children::Children, platform, process::Process, report::Kept, set_id,
};

/// The most descriptors that Linux passes in one message.
const DESCRIPTORS: usize = 253;
/// Room for their numbers and a path.
const REQUEST_BYTES: usize = 8 << 10;

/// Runs `program` with this process's arguments, variables and files. `None` if it has not run:
/// there is no keeper, or this process is in a sandbox of its own.
pub fn start_outside(program: &Path) -> Option<Kept> {
    let numbers = platform::inherited_descriptors().ok()?;
    let line = File::options().write(true).open(KEEPER_PATH).ok()?;
    let copies: Vec<_> =
        numbers.iter().map(|it| platform::copy(*it).ok()).collect::<Option<_>>()?;
    let copies: Vec<_> = copies.iter().map(AsFd::as_fd).collect();
    let mut request: Vec<_> = numbers.iter().flat_map(|number| number.to_ne_bytes()).collect();
    request.extend(program.as_os_str().as_bytes());

    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTORS))];
    let mut attached = SendAncillaryBuffer::new(&mut room);
    if !attached.push(SendAncillaryMessage::ScmRights(&copies)) {
        return None;
    }
    rustix::net::sendmsg(&line, &[IoSlice::new(&request)], &mut attached, SendFlags::empty())
        .ok()?;
    Kept::hear(line)
}

/// The keeper's side of [`start_outside`].
pub(crate) fn serve(
    children: &Children,
    shim: Process,
    line: UnixStream,
    service: &[&str],
) -> io::Result<()> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTORS))];
    let (mut attached, mut request) = (RecvAncillaryBuffer::new(&mut room), [0; REQUEST_BYTES]);
    let buffers = &mut [IoSliceMut::new(&mut request)];
    let length =
        rustix::net::recvmsg(&line, buffers, &mut attached, RecvFlags::CMSG_CLOEXEC)?.bytes;
    let files: Vec<OwnedFd> = match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(files)) => files.collect(),
        _ => Vec::new(),
    };
    let (numbers, program) =
        request[..length].split_at_checked(4 * files.len()).ok_or(io::ErrorKind::InvalidData)?;
    let program = Path::new(OsStr::from_bytes(program));
    let words = shim.list("cmdline")?;
    let is_service = program == std::env::current_exe()?
        && words.iter().skip(1).map(Vec::as_slice).eq(service.iter().map(|word| word.as_bytes()));
    if !program.is_absolute() || !(is_service || set_id::is_privileged(program)) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }

    let mut command = Command::new(program);
    let mut words = words.iter().map(|word| OsStr::from_bytes(word));
    // A shell passes the name that was typed, and other callers the shim's path.
    let name = words.next().unwrap_or_default();
    command.arg0(if name.as_bytes().contains(&b'/') { program.as_os_str() } else { name });
    command.args(words).current_dir(shim.file("cwd")).env_clear();
    for entry in shim.list("environ")? {
        if let Some(at) = entry.iter().position(|byte| *byte == b'=') {
            command.env(OsStr::from_bytes(&entry[..at]), OsStr::from_bytes(&entry[at + 1..]));
        }
    }
    let umask = shim.status("Umask").and_then(|mask| u32::from_str_radix(&mask, 8).ok());
    let group = if is_service { None } else { Some(rustix::process::getpgid(shim.pid())?) };
    let numbers = numbers.as_chunks().0.iter().map(|number| i32::from_ne_bytes(*number));
    let line = platform::stand_in(&mut command, numbers.zip(files), umask, group, line.into())?;

    let reports = Arc::new(File::from(line));
    let started = children.start(&mut command, &reports);
    // It holds the shim's files, whose readers wait for their end.
    drop(command);
    match started {
        Some(child) if is_service => children.disown(child),
        Some(child) => follow_caller(children, child, &reports),
        None => {}
    }
    Ok(())
}

/// Waits until nobody takes the reports, and kills the child if it still runs then.
pub(crate) fn follow_caller(children: &Children, child: i32, reports: &File) {
    let hang_up = || rustix::event::poll(&mut [PollFd::new(reports, PollFlags::empty())], None);
    while hang_up() == Err(Errno::INTR) {}
    if let Err(error) = children.kill(child) {
        tracing::warn!(%error, "a program outlives whoever had it started");
    }
}
