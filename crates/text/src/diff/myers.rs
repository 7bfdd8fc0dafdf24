//! Myers' search for a shortest edit script, which stops when its allowance of work is spent.
//!
//! Of the shortest scripts it picks one that replaces lines where they stand. Among repeated lines
//! any other would blame a line that nobody touched, and a merge would refuse or misplace a change.

use super::Replaced;

/// One search keeps a table of half this number squared.
const MOST_EDITS: usize = 2_048;

/// The furthest that each number of edits gets along each diagonal.
pub(super) struct Search<F> {
    region: Replaced,
    equal: F,
    /// Row `d` has `d + 1` entries. Entry `r` is for `r` removals and `d - r` additions, and holds
    /// how many old lines are behind, plus 1; or 0 if that leaves the region.
    rows: Vec<Vec<u32>>,
    pub is_complete: bool,
    pub work: usize,
}

impl<F: Fn(usize, usize) -> bool> Search<F> {
    /// `equal` compares an old line of `region`, which is in lines, with a new one.
    pub fn run(region: &Replaced, equal: F, allowance: usize) -> Self {
        let region = region.clone();
        let mut search = Self { region, equal, rows: Vec::new(), is_complete: false, work: 0 };
        while !search.is_complete && search.work <= allowance && search.rows.len() <= MOST_EDITS {
            search.add_row();
        }
        search
    }

    fn equal(&self, x: usize, y: usize) -> bool {
        (self.equal)(self.region.old.start + x, self.region.new.start + y)
    }

    fn furthest(&self, edits: usize, removals: usize) -> Option<usize> {
        (*self.rows[edits].get(removals)? as usize).checked_sub(1)
    }

    fn add_row(&mut self) {
        let (width, height) = (self.region.old.len(), self.region.new.len());
        let edits = self.rows.len();
        let mut row = vec![0; edits + 1];
        for (removals, entry) in row.iter_mut().enumerate() {
            let y_of = |x: usize| x + edits - 2 * removals;
            let start = if edits == 0 {
                Some(0)
            } else {
                // A path that has reached the region's edge makes its step one line earlier.
                let on_diagonal = (height + 2 * removals).checked_sub(edits);
                let limit = on_diagonal.map(|x| x.min(width)).filter(|x| x + edits >= 2 * removals);
                let add = self.furthest(edits - 1, removals);
                let remove = removals.checked_sub(1).and_then(|r| self.furthest(edits - 1, r));
                add.max(remove.map(|x| x + 1)).min(limit)
            };
            let Some(start) = start else { continue };
            let mut x = start;
            while x < width && y_of(x) < height && self.equal(x, y_of(x)) {
                x += 1;
            }
            *entry = x as u32 + 1;
            self.work += x - start;
            self.is_complete |= x == width && y_of(x) == height;
        }
        self.work += row.len();
        self.rows.push(row);
    }

    /// Appends the changes on the way to the furthest point reached, and gives the rest of the
    /// region, which is empty if the search is complete.
    pub fn commit(&self, changes: &mut Vec<Replaced>) -> Replaced {
        let Replaced { old, new } = &self.region;
        let mut edits = self.rows.len() - 1;
        let point =
            |removals: usize| self.furthest(edits, removals).map(|x| (x, x + edits - 2 * removals));
        let progress = |&(x, y): &(usize, usize)| {
            (x + y, std::cmp::Reverse((old.len() - x).abs_diff(new.len() - y)))
        };
        let (mut x, mut y) = (0..=edits).filter_map(point).max_by_key(progress).unwrap_or_default();
        let rest = Replaced { old: old.start + x..old.end, new: new.start + y..new.end };
        let first = changes.len();
        while x > 0 || y > 0 {
            if x > 0 && y > 0 && self.equal(x - 1, y - 1) {
                (x, y) = (x - 1, y - 1);
                continue;
            }
            let reaches = |&(removed, added): &(usize, usize)| {
                self.reaches(
                    x.checked_sub(removed),
                    y.checked_sub(added),
                    edits.checked_sub(removed + added),
                )
            };
            let (removed, added) =
                [(1, 1), (1, 0), (0, 1)].into_iter().find(reaches).unwrap_or((x, y));
            let (old_end, new_end) = (old.start + x, new.start + y);
            changes
                .push(Replaced { old: old_end - removed..old_end, new: new_end - added..new_end });
            (x, y, edits) = (x - removed, y - added, edits.saturating_sub(removed + added));
        }
        changes[first..].reverse();
        rest
    }

    /// Whether `edits` are enough to turn the first `x` old lines into the first `y` new ones.
    fn reaches(&self, x: Option<usize>, y: Option<usize>, edits: Option<usize>) -> bool {
        let (Some(x), Some(y), Some(edits)) = (x, y, edits) else { return false };
        let removals = (x + edits).checked_sub(y).map(|twice| twice / 2);
        removals.and_then(|removals| self.furthest(edits, removals)).is_some_and(|far| x <= far)
    }
}
