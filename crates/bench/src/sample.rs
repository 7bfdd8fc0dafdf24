//! Timing several contenders in turns, so that a slow minute of the machine hits them all.

use std::time::Instant;

use anyhow::Result;

/// Sorted times, in seconds.
pub struct Times(Vec<f64>);

impl Times {
    pub fn of(mut seconds: Vec<f64>) -> Self {
        seconds.sort_by(f64::total_cmp);
        Self(seconds)
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() - 1) * percent / 100]
    }
}

/// Does its work once, and says how many seconds the part that counts took.
pub type Contender<'a> = &'a mut dyn FnMut() -> Result<f64>;

/// Runs each contender `turn` times in a row, for `rounds` rounds after one that warms up.
pub fn in_turns<const N: usize>(
    rounds: usize,
    turn: usize,
    mut contenders: [Contender; N],
) -> Result<[Times; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..=rounds {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            for _ in 0..turn {
                times.push(contender()?);
            }
        }
    }
    Ok(times.map(|mut times| Times::of(times.split_off(turn))))
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_| start.elapsed().as_secs_f64())
}
