//! Real ext4 on a loop image, which can lose its power, fill up or turn read-only. It needs root.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::process::PATIENCE;

/// A mounted image. Dropping it unmounts it, which frees its loop device.
pub struct Ext4 {
    folder: TempDir,
}

impl Ext4 {
    pub fn new(mebibytes: u64) -> io::Result<Self> {
        let volume = Self { folder: tempfile::Builder::new().prefix("onepen-ext4-").tempdir()? };
        File::create(volume.image())?.set_len(mebibytes << 20)?;
        fs::create_dir(volume.path())?;
        run(Command::new("mkfs.ext4").args(["-q", "-m0", "-b4096"]).arg(volume.image()))?;
        volume.mount()?;
        Ok(volume)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("mount")
    }

    fn image(&self) -> PathBuf {
        self.folder.path().join("image")
    }

    /// Without `auto_da_alloc`, ext4 does not cover for a program that renames before it flushes.
    fn mount(&self) -> io::Result<()> {
        run(Command::new("mount").arg("-oloop,noauto_da_alloc").arg(self.image()).arg(self.path()))
    }

    /// A killed coordinator's `git` keeps the volume busy until it has ended too.
    fn unmount(&self) -> io::Result<()> {
        let start = Instant::now();
        loop {
            match run(Command::new("umount").arg(self.path())) {
                Err(_) if start.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(10)),
                unmounted => return unmounted,
            }
        }
    }

    /// Mounts the volume afresh, which replays its log. No file on it is open.
    pub fn boot(&self) -> io::Result<()> {
        self.unmount()?;
        self.mount()
    }

    /// The kernel refuses to make a volume read-only while a file on it is open for writing.
    pub fn set_read_only(&self, read_only: bool) -> io::Result<()> {
        let options = if read_only { "-oremount,ro" } else { "-oremount,rw" };
        run(Command::new("mount").arg(options).arg(self.path()))
    }

    /// Commits the volume's log, as its timer may at any moment. Unflushed contents stay unflushed.
    pub fn commit_log(&self) -> io::Result<()> {
        let path = self.path().join("unrelated");
        let _ = fs::remove_file(&path);
        File::create(path)?.sync_all()
    }

    /// Flushes everything on the volume.
    pub fn sync(&self) -> io::Result<()> {
        run(Command::new("sync").arg("--file-system").arg(self.path()))
    }

    /// Stops the volume at once, with neither its data nor its log flushed. Every call on it
    /// fails until [`boot`](Self::boot).
    #[cfg(target_os = "linux")]
    pub fn cut_power(&self) -> io::Result<()> {
        use std::os::unix::fs::MetadataExt;

        use rustix::ioctl::{Opcode, Setter, ioctl, opcode};
        const SHUTDOWN: Opcode = opcode::read::<u32>(b'X', 125);
        const WITHOUT_LOG_FLUSH: u32 = 2;

        // With the image unmounted, this call would stop the volume of the machine itself.
        let volume = File::open(self.path())?;
        if volume.metadata()?.dev() == self.folder.path().metadata()?.dev() {
            return Err(io::Error::other("the image is not mounted"));
        }
        // SAFETY: `EXT4_IOC_SHUTDOWN` reads one `u32` of flags, and writes nothing.
        Ok(unsafe { ioctl(&volume, Setter::<SHUTDOWN, u32>::new(WITHOUT_LOG_FLUSH)) }?)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn cut_power(&self) -> io::Result<()> {
        Err(io::Error::other("only Linux has ext4"))
    }
}

impl Drop for Ext4 {
    fn drop(&mut self) {
        // A lazy unmount also succeeds while a failed test's child still has a file open.
        let _ = run(Command::new("umount").arg("--lazy").arg(self.path()));
    }
}

fn run(command: &mut Command) -> io::Result<()> {
    let failed = |cause: &dyn std::fmt::Display, command: &Command| {
        io::Error::other(format!("{}: {cause}", command.get_program().display()))
    };
    let output = command.output().map_err(|error| failed(&error, command))?;
    if output.status.success() {
        return Ok(());
    }
    Err(failed(&String::from_utf8_lossy(&output.stderr).trim(), command))
}
