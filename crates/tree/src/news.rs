//! What the system reports of changes.

/// Past this many notices in one go a scan is quicker, and a busy writer cannot keep us reading.
pub(crate) const EVENTS_MAX: usize = 50_000;

/// What happened to a name. Only Linux tells these apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// It was made, or its bytes changed.
    Written,
    /// Its mode or its times changed.
    Altered,
    /// Somebody who had it open for writing closed it.
    Closed,
    /// It was removed, or something was moved to it or from it.
    Moved,
}

#[derive(Debug, Default)]
pub struct News {
    /// Oldest first.
    pub notices: Vec<(String, Notice)>,
    /// Some changes went unreported.
    pub has_gaps: bool,
}

impl News {
    pub(crate) fn append(&mut self, later: Self) {
        let fits = self.notices.len() + later.notices.len() <= EVENTS_MAX;
        self.has_gaps |= later.has_gaps || !fits;
        if fits {
            self.notices.extend(later.notices);
        }
    }
}
