//! Reads and writes the hosts' settings, and keeps the files that onepen generates for them.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use onepen_protocol::Version;
use serde_json::Value;

use crate::settings;

/// Where [`store`] is, whether or not it exists.
pub fn store_path() -> Result<PathBuf> {
    Ok(onepen_workspace::state_home()?.join("hosts"))
}

/// The user's private folder for the record and for generated files.
pub fn store() -> Result<PathBuf> {
    let store = store_path()?;
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let made = builder.recursive(true).create(&store);
    made.with_context(|| format!("cannot make {}", store.display()))?;
    Ok(store)
}

/// Stores `files` (name and content) in a folder that is named after them, and returns it. Its
/// contents never change, so a host that runs from it is not disturbed by an upgrade.
pub fn bundle(files: &[(&str, &str)]) -> Result<PathBuf> {
    let digest = Version::of(serde_json::to_string(files)?.as_bytes()).to_string();
    let folder = store()?.join(&digest[..16]);
    for (name, content) in files {
        let path = folder.join(name);
        if read(&path)?.as_deref() != Some(content) {
            write(&path, content, if content.starts_with("#!") { 0o700 } else { 0o600 })?;
        }
    }
    Ok(folder)
}

/// The text of a file, or `None` if it is missing.
pub fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// A host's JSON settings, or `null` if they are missing or broken, which the host itself reports.
pub fn json(path: &Path) -> Value {
    parsed(path, settings::parse_json)
}

/// Like [`json`], for TOML.
pub fn toml(path: &Path) -> Value {
    parsed(path, settings::parse_toml)
}

fn parsed(path: &Path, parse: fn(&str) -> Result<Value>) -> Value {
    read(path).ok().flatten().and_then(|text| parse(&text).ok()).unwrap_or_default()
}

/// Replaces a file in one step, through a symbolic link and keeping its permissions. A new file
/// gets `mode`, less the umask.
pub fn write(path: &Path, text: &str, mode: u32) -> Result<()> {
    let replace = || -> io::Result<()> {
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let mut staged = staged_in(folder, mode)?;
        if let Ok(old) = fs::metadata(&path) {
            staged.as_file().set_permissions(old.permissions())?;
        }
        staged.write_all(text.as_bytes())?;
        staged.as_file().sync_all()?;
        staged.persist(&path)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(unix)]
fn staged_in(folder: &Path, mode: u32) -> io::Result<tempfile::NamedTempFile> {
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
    tempfile::Builder::new().permissions(permissions).tempfile_in(folder)
}

#[cfg(not(unix))]
fn staged_in(folder: &Path, _mode: u32) -> io::Result<tempfile::NamedTempFile> {
    tempfile::NamedTempFile::new_in(folder)
}
