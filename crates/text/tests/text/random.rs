//! Seeded inputs. Few symbols make repeats, overlaps and mixed endings common.

use std::ops::Range;

use fastrand::Rng;
use onepen_text::{Budget, FilePatch, Miss, Site, locate_hunks, parse_patch, splice};

pub const ROOMY: Budget = Budget { bytes: usize::MAX, lines: usize::MAX };

/// Runs `check` once for each seed, and names the seed that fails.
pub fn for_seeds(count: u64, check: impl Fn(&mut Rng)) {
    struct Seed(u64);
    impl Drop for Seed {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("failed at seed {}", self.0);
            }
        }
    }
    for seed in (0..count).map(Seed) {
        check(&mut Rng::with_seed(seed.0));
    }
}

pub fn pick<'a>(rng: &mut Rng, from: &[&'a str]) -> &'a str {
    from[rng.usize(..from.len())]
}

pub fn string_of(rng: &mut Rng, pieces: &[&str], count: Range<usize>) -> String {
    (0..rng.usize(count)).map(|_| pick(rng, pieces)).collect()
}

pub fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

/// Lines of the kinds that source code repeats.
pub const REPEATED: &[&str] = &["}\n", "\n", "}\n", "    }\n", "end\n"];

/// `text` with some runs of lines replaced by up to three of `lines`.
pub fn edited(rng: &mut Rng, text: &str, lines: &[&str], edits: Range<usize>) -> String {
    let mut result: Vec<_> = text.split_inclusive('\n').collect();
    for _ in 0..rng.usize(edits) {
        let start = rng.usize(..=result.len());
        let end = result.len().min(start + rng.usize(..3));
        let new: Vec<_> = (0..rng.usize(..4)).map(|_| pick(rng, lines)).collect();
        result.splice(start..end, new);
    }
    result.concat()
}

/// `text` after a patch of one file.
pub fn patched(text: &str, patch: &str) -> Result<String, Miss> {
    let [FilePatch::Update { hunks, .. }] = &parse_patch(patch).unwrap()[..] else {
        panic!("{patch}")
    };
    Ok(applied(text, locate_hunks(text, hunks, true)?))
}

/// `text` after `sites`, which must be well formed.
pub fn applied(text: &str, sites: Vec<Site>) -> String {
    for Site { matched, splices } in &sites {
        assert!(text.get(matched.clone()).is_some());
        assert!(
            splices.iter().all(|s| matched.start <= s.range.start && s.range.end <= matched.end)
        );
    }
    splice(text, &sites.into_iter().flat_map(|site| site.splices).collect::<Vec<_>>())
}

pub fn fuzz_rounds() -> u64 {
    std::env::var("ONEPEN_FUZZ_ROUNDS").map_or(10_000, |rounds| rounds.parse().unwrap())
}
