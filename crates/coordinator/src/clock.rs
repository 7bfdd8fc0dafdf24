//! Time, as the coordinator may know it.

use std::time::{Duration, Instant, SystemTime};

use onepen_protocol::WallMs;

pub trait Clock: Send + Sync {
    /// Time since some fixed moment. It never goes back, and it alone decides a lease.
    fn now(&self) -> Duration;
    /// For display and for the age of records. It may jump.
    fn wall(&self) -> WallMs;
}

pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn wall(&self) -> WallMs {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as WallMs
    }
}
