//! The bytes behind sessions' views, in a bounded store that drops the least recently used.

use std::collections::{BTreeMap, HashMap};

use onepen_protocol::Version;

use onepen_journal::contents::Blob;

/// Holds three of the largest files, or thousands of usual ones. Most of what it drops can still
/// be found in history.
const BYTES_KEPT: usize = 26 << 20;
/// What an entry costs beside its bytes, so that tiny files are bounded too.
const ENTRY_BYTES: usize = 256;

#[derive(Default)]
pub(crate) struct Views {
    blobs: HashMap<Version, (Blob, u64)>,
    by_use: BTreeMap<u64, Version>,
    uses: u64,
    bytes: usize,
}

impl Views {
    pub(crate) fn keep(&mut self, blob: Blob) {
        self.forget(blob.version());
        self.uses += 1;
        self.bytes += blob.bytes().len() + ENTRY_BYTES;
        self.by_use.insert(self.uses, blob.version());
        self.blobs.insert(blob.version(), (blob, self.uses));
        while self.bytes > BYTES_KEPT
            && self.blobs.len() > 1
            && let Some((_, &oldest)) = self.by_use.first_key_value()
        {
            self.forget(oldest);
        }
    }

    pub(crate) fn get(&mut self, version: Version) -> Option<Blob> {
        let blob = self.blobs.get(&version)?.0.clone();
        self.keep(blob.clone());
        Some(blob)
    }

    pub(crate) fn forget(&mut self, version: Version) {
        if let Some((blob, used)) = self.blobs.remove(&version) {
            self.by_use.remove(&used);
            self.bytes -= blob.bytes().len() + ENTRY_BYTES;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_view_that_was_used_longest_ago_goes_first() {
        let blobs: Vec<_> = (0..4).map(|byte| Blob::new(vec![byte; 8 << 20])).collect();
        let mut views = Views::default();
        blobs[..3].iter().for_each(|blob| views.keep(blob.clone()));
        views.get(blobs[0].version());
        views.keep(blobs[3].clone());
        let kept: Vec<_> = blobs.iter().map(|blob| views.get(blob.version()).is_some()).collect();
        assert_eq!(kept, [true, false, true, true]);
    }
}
