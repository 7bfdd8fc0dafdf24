//! File contents, compressed, under their hash.
//!
//! A change stores its contents whole, which is quickest. Later they may be packed: compressed
//! against a base, which is a similar version that is itself whole. So a read unpacks at most two.

use std::{
    collections::HashSet,
    io,
    sync::{Arc, LazyLock},
};

use onepen_protocol::Version;
use parking_lot::Mutex;
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use rusqlite::Connection as Db;

use crate::{
    error::Result,
    sql::{execute, row, rows},
};

/// The quickest standard level, since a change waits for it.
const LEVEL: i32 = 1;
/// Contents that are stored in less are not worth packing.
const PACKED_FROM_BYTES: usize = 512;
/// A version stays whole, and so becomes the next base, unless packing shrinks it this many times.
const GAIN: usize = 8;
/// The versions that may share a base. Erasing the base packs them all again.
const DEPENDANTS: usize = 64;
/// zstd reads no wider window unless it is told to.
const WINDOW_LOG_MAX: u32 = 27;

/// Making a context asks the CPU what it can do, which in a virtual machine takes longer than a
/// usual file does. Whoever finds this one busy makes another, so nobody waits for it.
static COMPRESSOR: LazyLock<Mutex<CCtx>> = LazyLock::new(Mutex::default);
static EXPANDER: LazyLock<Mutex<DCtx>> = LazyLock::new(Mutex::default);

/// Bytes and their version.
#[derive(Clone, Debug)]
pub struct Blob {
    version: Version,
    bytes: Arc<Vec<u8>>,
}

impl Blob {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { version: Version::of(&bytes), bytes: Arc::new(bytes) }
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

pub fn has(db: &Db, version: Version) -> Result<bool> {
    Ok(row(db, "SELECT 1 FROM contents WHERE version = ?", [version.0], |_| Ok(()))?.is_some())
}

pub fn store(db: &Db, blob: &Blob) -> Result<()> {
    if has(db, blob.version)? {
        return Ok(());
    }
    let packed = compress(blob.bytes())?;
    execute(
        db,
        "INSERT INTO contents (version, size, zstd) VALUES (?, ?, ?)",
        (blob.version.0, blob.bytes.len(), packed),
    )
}

/// `None` if the contents were never stored, have aged out, or no longer match their hash.
pub fn load(db: &Db, version: Version) -> Result<Option<Blob>> {
    let sql = "SELECT own.zstd, base.zstd FROM contents own
               LEFT JOIN contents base ON base.version = own.base WHERE own.version = ?";
    let stored: Option<(Vec<u8>, Option<Vec<u8>>)> =
        row(db, sql, [version.0], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let bytes = stored.and_then(|(own, base)| match base {
        None => decompress(&own),
        Some(base) => {
            let base = decompress(&base)?;
            let mut context = DCtx::create();
            context.ref_prefix(&base).ok()?;
            expand(&own, &mut context)
        }
    });
    Ok(bytes.map(Blob::new).filter(|blob| blob.version == version))
}

pub fn mark_secret(db: &Db, version: Version) -> Result<()> {
    execute(db, "INSERT OR IGNORE INTO secrets VALUES (?)", [version.0])
}

pub fn is_secret(db: &Db, version: Version) -> Result<bool> {
    Ok(row(db, "SELECT 1 FROM secrets WHERE version = ?", [version.0], |_| Ok(()))?.is_some())
}

/// A version, compressed against a base.
pub struct Packed {
    version: Version,
    base: Version,
    zstd: Vec<u8>,
}

/// Packs `version` against the base of the version `like`, if that pays.
pub fn pack(db: &Db, version: Version, like: Version) -> Result<Option<Packed>> {
    let (Some((None, whole)), Some((base, _))) = (form(db, version)?, form(db, like)?) else {
        return Ok(None);
    };
    let base = base.unwrap_or(like);
    if whole < PACKED_FROM_BYTES || base == version || dependants(db, base)?.len() >= DEPENDANTS {
        return Ok(None);
    }
    let Some((blob, base)) = load(db, version)?.zip(load(db, base)?) else { return Ok(None) };
    Ok(Some(against(&blob, &base)?).filter(|packed| packed.zstd.len() * GAIN <= whole))
}

/// Stores the packed form, unless its base has gone or the version has become one meanwhile.
pub fn store_packed(db: &Db, Packed { version, base, zstd }: &Packed) -> Result<()> {
    if matches!(form(db, *base)?, Some((None, _))) && dependants(db, *version)?.is_empty() {
        reform(db, *version, Some(*base), zstd)?;
    }
    Ok(())
}

fn reform(db: &Db, version: Version, base: Option<Version>, zstd: &[u8]) -> Result<()> {
    // A row that shrank in place would keep a page to itself.
    let sql = "INSERT OR REPLACE INTO contents (version, size, base, zstd)
               SELECT version, size, ?2, ?3 FROM contents WHERE version = ?1";
    execute(db, sql, (version.0, base.map(|base| base.0), zstd))?;
    execute(
        db,
        "UPDATE uses SET bytes = ? WHERE version = ? AND bytes > 0",
        (zstd.len(), version.0),
    )
}

/// Removes these versions. Those that were packed against one get the newest of them as a base.
pub fn erase(db: &Db, versions: &HashSet<Version>) -> Result<()> {
    for &version in versions {
        let mut heir: Option<Blob> = None;
        for orphan in dependants(db, version)?.into_iter().filter(|it| !versions.contains(it)) {
            let Some(blob) = load(db, orphan)? else { continue };
            let (base, zstd) = match &heir {
                Some(heir) => (Some(heir.version), against(&blob, heir)?.zstd),
                None => (None, compress(blob.bytes())?),
            };
            reform(db, orphan, base, &zstd)?;
            heir.get_or_insert(blob);
        }
        execute(db, "DELETE FROM contents WHERE version = ?", [version.0])?;
        execute(db, "DELETE FROM uses WHERE version = ?", [version.0])?;
        execute(db, "DELETE FROM secrets WHERE version = ?", [version.0])?;
    }
    Ok(())
}

/// A stored version's base, and the bytes that it takes.
fn form(db: &Db, version: Version) -> Result<Option<(Option<Version>, usize)>> {
    row(db, "SELECT base, length(zstd) FROM contents WHERE version = ?", [version.0], |row| {
        Ok((row.get::<_, Option<_>>(0)?.map(Version), row.get(1)?))
    })
}

/// The one that was used last comes first.
fn dependants(db: &Db, base: Version) -> Result<Vec<Version>> {
    let sql = "SELECT version FROM contents LEFT JOIN uses USING (version) WHERE base = ? ORDER BY at DESC";
    rows(db, sql, [base.0], |row| Ok(Version(row.get(0)?)))
}

fn failed(code: zstd_safe::ErrorCode) -> io::Error {
    io::Error::other(zstd_safe::get_error_name(code))
}

pub(crate) fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut zstd = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    match COMPRESSOR.try_lock() {
        Some(mut context) => context.compress(&mut zstd, bytes, LEVEL),
        None => CCtx::create().compress(&mut zstd, bytes, LEVEL),
    }
    .map_err(failed)?;
    zstd.shrink_to_fit();
    Ok(zstd)
}

pub(crate) fn decompress(zstd: &[u8]) -> Option<Vec<u8>> {
    expand(zstd, &mut EXPANDER.lock())
}

fn against(blob: &Blob, base: &Blob) -> io::Result<Packed> {
    let span = (base.bytes.len() + blob.bytes.len()).next_power_of_two().ilog2();
    let mut context = CCtx::create();
    for parameter in [
        CParameter::CompressionLevel(LEVEL),
        CParameter::WindowLog(span.clamp(10, WINDOW_LOG_MAX)),
        CParameter::EnableLongDistanceMatching(true),
    ] {
        context.set_parameter(parameter).map_err(failed)?;
    }
    context.ref_prefix(base.bytes()).map_err(failed)?;
    let mut zstd = Vec::with_capacity(zstd_safe::compress_bound(blob.bytes.len()));
    context.compress2(&mut zstd, blob.bytes()).map_err(failed)?;
    zstd.shrink_to_fit();
    Ok(Packed { version: blob.version, base: base.version, zstd })
}

fn expand(zstd: &[u8], context: &mut DCtx) -> Option<Vec<u8>> {
    let size = usize::try_from(zstd_safe::get_frame_content_size(zstd).ok()??).ok()?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).ok()?;
    context.decompress(&mut bytes, zstd).ok()?;
    Some(bytes)
}
