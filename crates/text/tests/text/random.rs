//! Seeded inputs. Few symbols make repeats, overlaps and mixed endings common.

use std::ops::Range;

use fastrand::Rng;
use onepen_text::Budget;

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
