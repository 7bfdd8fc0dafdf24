//! Finds where the hunks of a patch apply. A hunk's old lines match whole lines, exactly. Where
//! they match twice, only what the patch itself says may choose: a line number, an anchor, the end
//! of the file, or the order of its hunks.

use std::ops::Range;

use foldhash::HashMap;
use onepen_protocol::{
    change::{Hunk, HunkLine},
    printable,
};

use crate::{
    Miss, Site, Splice,
    endings::{adopt_endings, ending, ending_above},
    lines::{content, is_line_start, spans},
    nearest::{Fit, absent},
    search::{borders, extend_match},
};

/// How much of an anchor a message quotes.
const QUOTED_BYTES: usize = 80;

/// The sites of a patch, one a hunk, in the order of the text. `Miss` counts hunks from 1.
/// Line numbers choose between equal matches only if `trust_line_numbers`.
pub fn locate_hunks(
    text: &str,
    hunks: &[Hunk],
    trust_line_numbers: bool,
) -> Result<Vec<Site>, Miss> {
    let file = File::new(text, hunks);
    let mut sites = Vec::new();
    let mut final_newline = is_line_start(text, text.len());
    let mut cursor = 0;
    for (number, hunk) in (1..).zip(hunks) {
        let line = hunk.line.filter(|_| trust_line_numbers).map(|line| line.saturating_sub(1));
        let repeats_anchors = number > 1 && hunks[number - 2].after == hunk.after;
        let lines = Search { file: &file, hunk, number, cursor, repeats_anchors, line }.place()?;
        let (mut site, changed_to) = file.site(hunk, lines);
        cursor = changed_to;
        if let Some(wanted) = hunk.final_newline.filter(|_| site.matched.end == text.len()) {
            final_newline = wanted;
            site.splices.push(Splice { range: text.len()..text.len(), text: String::new() });
        }
        sites.push((number, site));
    }
    sites.sort_by_key(|(_, site)| {
        let first = site.splices.first().map_or(&site.matched, |splice| &splice.range);
        (first.start, first.end)
    });
    check_disjoint(&sites)?;
    let mut sites: Vec<_> = sites.into_iter().map(|(_, site)| site).collect();
    end_file(text, &mut sites, final_newline);
    Ok(sites)
}

fn old_lines(hunk: &Hunk) -> impl Iterator<Item = &str> {
    hunk.lines.iter().filter_map(|line| match line {
        HunkLine::Keep(line) | HunkLine::Remove(line) => Some(line.as_str()),
        HunkLine::Add(_) => None,
    })
}

fn ending_in(hunk: &Hunk, index: usize) -> &'static str {
    if hunk.crlf.binary_search(&index).is_ok() { "\r\n" } else { "\n" }
}

/// A text by lines, which count from 0 here.
struct File<'a> {
    text: &'a str,
    lines: Vec<&'a str>,
    /// The offset of each line, and then of the end.
    starts: Vec<usize>,
    /// Where each line that the patch names occurs, whatever its indentation. This spares a patch
    /// of many hunks a pass over the file for each.
    places: HashMap<&'a str, Vec<usize>>,
}

impl<'a> File<'a> {
    fn new(text: &'a str, hunks: &'a [Hunk]) -> Self {
        let named = |hunk: &'a Hunk| old_lines(hunk).chain(hunk.after.iter().map(String::as_str));
        let places = hunks.iter().flat_map(named).map(|line| (line.trim(), Vec::new())).collect();
        let mut file = Self { text, lines: Vec::new(), starts: vec![0], places };
        for span in spans(text, 0..text.len()) {
            file.starts.push(span.end);
            let line = content(&text[span]);
            if let Some(places) = file.places.get_mut(line.trim()) {
                places.push(file.lines.len());
            }
            file.lines.push(line);
        }
        file
    }

    fn places(&self, line: &str, from: usize) -> &[usize] {
        let places = &self.places[line.trim()];
        &places[places.partition_point(|&place| place < from)..]
    }

    fn bytes(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end]
    }

    fn has_at(&self, old: &[&str], start: usize) -> bool {
        self.lines.get(start..).is_some_and(|rest| rest.starts_with(old))
    }

    /// Every match of `old` that starts at `from` or later. It tries only where the rarest line of
    /// `old` is, and reads no line twice.
    fn matches(&self, old: &'a [&str], from: usize) -> impl Iterator<Item = usize> {
        let places = old.iter().enumerate().map(|(at, line)| (at, self.places(line, from + at)));
        let (rarest, places) = places.min_by_key(|(_, places)| places.len()).unwrap_or_default();
        let borders = borders(old);
        let (mut read, mut matched) = (0, 0);
        places.iter().map(move |place| place - rarest).filter(move |&start| {
            if start > read {
                (read, matched) = (start, 0);
            }
            while read - matched <= start && read < (start + old.len()).min(self.lines.len()) {
                matched = extend_match(old, &borders, matched, &self.lines[read]);
                read += 1;
            }
            matched == old.len() && read - matched == start
        })
    }

    /// Whether a hunk spells out line endings, and has those of its old lines right. It then means
    /// those of its new lines too, as it does to `git apply`.
    fn has_endings_of(&self, hunk: &Hunk, start: usize) -> bool {
        let old =
            hunk.lines.iter().enumerate().filter(|(_, line)| !matches!(line, HunkLine::Add(_)));
        let mut pairs = old.zip(start..self.lines.len());
        !hunk.crlf.is_empty()
            && pairs.all(|((index, _), line)| {
                let own = ending(&self.text[self.bytes(line..line + 1)]);
                own.is_none_or(|own| own == ending_in(hunk, index))
            })
    }

    /// The site of a hunk that matches `lines`, and the line after its last change. Every line
    /// that it adds ends in a break.
    fn site(&self, hunk: &Hunk, lines: Range<usize>) -> (Site, usize) {
        let is_kept = |line: &HunkLine| matches!(line, HunkLine::Keep(_));
        let mut splices = Vec::new();
        let (mut at, mut changed_to) = (lines.start, lines.end);
        let is_exact = self.has_endings_of(hunk, lines.start);
        let mut index = 0;
        for run in hunk.lines.chunk_by(|a, b| is_kept(a) == is_kept(b)) {
            index += run.len();
            if is_kept(&run[0]) {
                at += run.len();
                continue;
            }
            let (start, mut added) = (at, String::new());
            for (line, index) in run.iter().zip(index - run.len()..) {
                match line {
                    HunkLine::Add(line) => added.extend([line, ending_in(hunk, index)]),
                    HunkLine::Keep(_) | HunkLine::Remove(_) => at += 1,
                }
            }
            let range = self.bytes(start..at);
            let around = ending_above(self.text, range.start);
            let replaced = &self.text[range.clone()];
            let text = if is_exact { added } else { adopt_endings(replaced, &added, around) };
            splices.push(Splice { range, text });
            changed_to = at;
        }
        (Site { matched: self.bytes(lines), splices }, changed_to)
    }
}

/// The search for one hunk.
struct Search<'a> {
    file: &'a File<'a>,
    hunk: &'a Hunk,
    number: usize,
    /// The line after the last that the hunk before changed.
    cursor: usize,
    /// The hunk before has the same anchors, so this one goes on from there.
    repeats_anchors: bool,
    /// The hunk's own line number, if it can be trusted.
    line: Option<usize>,
}

impl Search<'_> {
    fn place(&self) -> Result<Range<usize>, Miss> {
        let file = self.file;
        let old: Vec<_> = old_lines(self.hunk).collect();
        let ending_with = |old: &[&str]| {
            file.lines.ends_with(old).then(|| file.lines.len() - old.len()..file.lines.len())
        };
        if old.is_empty() {
            return self.insertion().map(|at| at..at);
        }
        let found = if self.hunk.at_end {
            ending_with(&old)
        } else {
            self.start(&old)?.map(|start| start..start + old.len())
        };
        // Models take the break that ends a file for the start of one more, empty, line.
        let without_phantom = || match (self.hunk.lines.last(), old.as_slice()) {
            (Some(HunkLine::Keep(_)), [real @ .., ""]) if !real.is_empty() => ending_with(real),
            _ => None,
        };
        found.or_else(without_phantom).ok_or_else(|| match file.matches(&old, 0).last() {
            Some(start) => self.refuse(
                Some(start..start + old.len()),
                if self.hunk.at_end {
                    "Its lines are in the file, but not at the end, where the patch puts them."
                } else {
                    "Its lines are in the file, but above the line that its @@ names."
                },
            ),
            None => absent(file.text, &old.join("\n"), Fit::WholeLines, Some(self.number)),
        })
    }

    fn start(&self, old: &[&str]) -> Result<Option<usize>, Miss> {
        let file = self.file;
        if let Some(line) = self.line.filter(|&line| file.has_at(old, line)) {
            return Ok(Some(line));
        }
        // A numbered hunk may come in any order, so the hunk before says nothing about it.
        let cursor = if self.hunk.line.is_some() { 0 } else { self.cursor };
        let ambiguous = |from: usize| {
            let found = file.matches(old, from).map(|start| file.bytes(start..start + old.len()));
            Miss::ambiguous(Some(self.number), found)
        };
        if let Some((first, last)) = self.anchors(0)? {
            // A hunk may repeat its anchor as its first line.
            let below = |anchor: usize| file.matches(old, anchor).next();
            if file.matches(old, first).nth(1).is_none() {
                return Ok(below(first));
            }
            let (first, last) = if self.repeats_anchors {
                (first.max(cursor), last.max(cursor))
            } else {
                self.anchors(cursor).ok().flatten().unwrap_or((first, last))
            };
            let start = below(first).filter(|&start| below(last) == Some(start));
            return start.map(Some).ok_or_else(|| ambiguous(0));
        }
        for from in [cursor, 0] {
            let mut found = file.matches(old, from);
            match (found.next(), found.next()) {
                (Some(start), None) => return Ok(Some(start)),
                (Some(_), Some(_)) => return Err(ambiguous(from)),
                (None, _) => {}
            }
        }
        Ok(None)
    }

    /// The first and the last line that the hunk's anchors may mean, going down from `from`. Each
    /// anchor after the first means the next such line.
    fn anchors(&self, from: usize) -> Result<Option<(usize, usize)>, Miss> {
        let Some((outer, inner)) = self.hunk.after.split_first() else { return Ok(None) };
        let missing = |anchor: &str| {
            let quoted = printable(&anchor[..anchor.floor_char_boundary(QUOTED_BYTES)]);
            self.refuse(None, &format!("Its @@ names the line \"{quoted}\", which is not there."))
        };
        let follow = |start: usize| {
            inner.iter().try_fold(start, |above, anchor| {
                self.file.places(anchor, above + 1).first().copied().ok_or(anchor)
            })
        };
        let starts = self.file.places(outer, from);
        let first = follow(*starts.first().ok_or_else(|| missing(outer))?);
        let first = first.map_err(|anchor| missing(anchor))?;
        let last = starts[starts.partition_point(|&start| follow(start).is_ok()) - 1];
        Ok(Some((first, follow(last).unwrap_or(first))))
    }

    /// Where a hunk without old lines goes: below its anchor, at its number, or else at the end.
    fn insertion(&self) -> Result<usize, Miss> {
        let file = self.file;
        let end = file.lines.len();
        if self.hunk.at_end || end == 0 {
            return Ok(end);
        }
        match (self.anchors(0)?, self.line) {
            (Some((first, last)), _) if first == last => Ok(first + 1),
            (Some((first, last)), _) => {
                let places = file.places(file.lines[first], first).iter();
                let found = places.take_while(|&&at| at <= last).map(|&at| file.bytes(at..at + 1));
                Err(Miss::ambiguous(Some(self.number), found))
            }
            (None, Some(line)) if line <= end => Ok(line),
            (None, _) if self.hunk.line.is_none() => Ok(end),
            (None, _) => Err(self.refuse(
                None,
                "It has no context lines, and its line number does not fit the file as it is now.",
            )),
        }
    }

    fn refuse(&self, lines: Option<Range<usize>>, why: &str) -> Miss {
        let nearest = lines.map(|lines| self.file.bytes(lines));
        Miss::Absent { hunk: Some(self.number), nearest, differs: Some(why.to_owned()) }
    }
}

/// Hunks may share context, but no line that they change.
fn check_disjoint(sites: &[(usize, Site)]) -> Result<(), Miss> {
    let (mut done, mut by) = (0, 0);
    for (number, site) in sites {
        for splice in &site.splices {
            if splice.range.start < done {
                return Err(Miss::Absent {
                    hunk: Some(by.max(*number)),
                    nearest: Some(site.matched.clone()),
                    differs: Some(format!("It overlaps hunk {}.", by.min(*number))),
                });
            }
            (done, by) = (splice.range.end, *number);
        }
    }
    Ok(())
}

/// Adjusts the splices at the end of `text`, so that the result ends in a break or does not.
fn end_file(text: &str, sites: &mut [Site], final_newline: bool) {
    let mut splices = sites.iter_mut().flat_map(|site| &mut site.splices);
    let Some(last) = splices.find(|splice| splice.range.end == text.len()) else { return };
    if last.range.is_empty() && !is_line_start(text, text.len()) {
        last.text.insert_str(0, ending_above(text, text.len()).unwrap_or("\n"));
    }
    if final_newline {
        return;
    }
    // The break to drop is the last that a splice adds, or the one above the lines they remove.
    let mut end = text.len();
    for splice in sites.iter_mut().flat_map(|site| &mut site.splices).rev() {
        if splice.range.end < end {
            break;
        }
        if !splice.text.is_empty() {
            splice.text.truncate(content(&splice.text).len());
            return;
        }
        end = splice.range.start;
    }
    let start = end - ending(&text[..end]).map_or(0, str::len);
    for Site { matched, splices } in sites {
        if let Some(topmost) = splices.iter_mut().find(|splice| splice.range.start == end) {
            topmost.range.start = start;
            matched.start = matched.start.min(start);
            return;
        }
    }
}
