//! File contents, compressed, under their hash.

use std::sync::Arc;

use onepen_protocol::Version;

use super::{Db, Result, execute, row};

/// The quickest standard level, since a change waits for it.
const LEVEL: i32 = 1;

/// Bytes and their version.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    version: Version,
    bytes: Arc<Vec<u8>>,
}

impl Blob {
    pub(crate) fn new(bytes: Vec<u8>) -> Self {
        Self { version: Version::of(&bytes), bytes: Arc::new(bytes) }
    }

    pub(crate) fn version(&self) -> Version {
        self.version
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

pub(crate) fn has(db: &Db, version: Version) -> Result<bool> {
    Ok(row(db, "SELECT 1 FROM contents WHERE version = ?", [version.0], |_| Ok(()))?.is_some())
}

pub(crate) fn store(db: &Db, blob: &Blob) -> Result<()> {
    if has(db, blob.version)? {
        return Ok(());
    }
    let packed = zstd::bulk::compress(blob.bytes(), LEVEL)?;
    execute(
        db,
        "INSERT INTO contents (version, size, zstd) VALUES (?, ?, ?)",
        (blob.version.0, blob.bytes.len(), packed),
    )
}

/// `None` if the contents were never stored, have aged out, or no longer match their hash.
pub(crate) fn load(db: &Db, version: Version) -> Result<Option<Blob>> {
    let packed: Option<Vec<u8>> =
        row(db, "SELECT zstd FROM contents WHERE version = ?", [version.0], |row| Ok(row.get(0)?))?;
    let blob = packed.and_then(|packed| zstd::decode_all(&packed[..]).ok()).map(Blob::new);
    Ok(blob.filter(|blob| blob.version == version))
}
