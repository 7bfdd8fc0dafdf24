//! Tells formatting from work.
//!
//! A change is formatting only if just spacing, quote style, trailing commas or the order of imports
//! differ. Where that is in doubt it is work, which is guarded and committed as it was made.

use crate::{
    change::{LINK_MODE, Snapshot},
    compare::{Comparison, Span},
    lines::Lines,
};

/// The first words of a statement that imports.
const IMPORTS: [&[u8]; 4] = [b"import", b"from", b"use", b"using"];
/// Stands for a line break or a step of indentation that has meaning.
const BREAK: &[u8] = b"\n";

/// What has meaning in a kind of file, beside its words and signs.
#[derive(Clone, Copy, Default)]
struct Syntax {
    /// Line breaks and the depth of indentation, outside brackets.
    indents: bool,
    /// Whether there is a space between two signs at all.
    spaces: bool,
    /// Which quote a string has.
    quotes: bool,
    /// Quotes make no strings.
    prose: bool,
}

impl Syntax {
    /// `None` for a file in which every byte may have meaning.
    fn of(file: &Snapshot) -> Option<Self> {
        let name = file.path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let plain = Self::default();
        Some(match name.rsplit('.').next().unwrap_or_default() {
            _ if file.mode == LINK_MODE || file.bytes.contains(&0) => return None,
            "csv" | "tsv" | "diff" | "patch" | "snap" | "makefile" | "mk" => return None,
            "py" | "pyi" | "hs" | "nim" | "coffee" | "sass" | "pug" | "gd" | "fs" | "elm" => {
                Self { indents: true, ..plain }
            }
            "yaml" | "yml" => Self { indents: true, spaces: true, ..plain },
            "c" | "h" | "cc" | "cpp" | "hpp" | "cs" | "go" | "java" | "kt" | "rs" | "sql" => {
                Self { quotes: true, ..plain }
            }
            "md" | "txt" | "rst" => Self { prose: true, ..plain },
            kind if ["sh", "bash", "zsh", "ps1", "bat", "cmd", "env"].contains(&kind)
                || (kind == name && (name != "readme" || file.bytes.starts_with(b"#!"))) =>
            {
                Self { indents: true, spaces: true, quotes: true, prose: false }
            }
            _ => plain,
        })
    }

    /// A line's words, signs and strings.
    fn tokens<'a>(self, mut line: &'a [u8], tokens: &mut Vec<&'a [u8]>) {
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
        let mut last = b' ';
        while let [first, rest @ ..] = line {
            let opens = matches!(first, b'"' | b'`')
                || (*first == b'\'' && !(self.quotes && b"<&".contains(&last)));
            let mut length = 1;
            if let Some(end) = (opens && !self.prose).then(|| closing_quote(*first, rest)).flatten()
            {
                let keeps_quote = self.quotes || *first == b'`' || rest[..end].contains(&b'$');
                tokens.extend([if keeps_quote { &line[..1] } else { b"\"" }, &rest[..end]]);
                length = end + 2;
            } else if in_word(first) {
                length = line.iter().take_while(|byte| in_word(byte)).count();
                tokens.push(&line[..length]);
            } else if first.is_ascii_whitespace() {
                tokens.extend((self.spaces && !last.is_ascii_whitespace()).then_some(&b" "[..]));
            } else if !(self.prose && *first == b'-' && tokens.ends_with(&[&b"-"[..]; 3])) {
                // The length of a rule, as under a table's head, is layout.
                tokens.push(&line[..1]);
            }
            (last, line) = (line[length - 1], &line[length..]);
        }
    }

    /// The lines that are not blank, with those joined that a bracket holds together. Each comes
    /// with the width of its indentation.
    fn statements(self, text: &[u8]) -> Vec<(usize, Vec<&[u8]>)> {
        let (mut statements, mut depth) = (Vec::<(usize, Vec<&[u8]>)>::new(), 0);
        for line in text.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
            if depth <= 0 || statements.is_empty() {
                statements.push((line.len() - line.trim_ascii_start().len(), Vec::new()));
                depth = 0;
            }
            let mut tokens = Vec::new();
            self.tokens(line.trim_ascii(), &mut tokens);
            depth += tokens.iter().map(|token| nesting(token)).sum::<isize>();
            // What follows a comment on its line would become a part of it.
            let has_comment = tokens.windows(2).any(|two| two == [b"/", b"/"]);
            tokens.extend((has_comment && !self.prose).then_some(BREAK));
            statements.last_mut().into_iter().for_each(|(_, all)| all.append(&mut tokens));
        }
        statements
    }

    /// The text as tokens that formatting leaves alone.
    fn meaning(self, text: &[u8]) -> Vec<&[u8]> {
        let mut statements = self.statements(text);
        statements.iter_mut().for_each(|(_, tokens)| drop_trailing_commas(tokens));
        let is_import = |(_, tokens): &(usize, Vec<&[u8]>)| {
            let first = tokens.iter().find(|token| **token != b"pub");
            !self.prose && !self.spaces && first.is_some_and(|first| IMPORTS.contains(first))
        };
        for run in statements.chunk_by_mut(|a, b| is_import(a) && is_import(b) && a.0 == b.0) {
            if is_import(&run[0]) {
                run.iter_mut().for_each(|(_, tokens)| sort_items(tokens));
                run.sort();
            }
        }
        let (mut all, mut levels) = (Vec::new(), Vec::new());
        for (indent, tokens) in statements {
            if self.indents {
                levels.retain(|level| *level < indent);
                levels.push(indent);
                all.extend(levels.iter().map(|_| BREAK));
            }
            all.extend(tokens);
        }
        all
    }
}

fn nesting(token: &[u8]) -> isize {
    isize::from(matches!(token, b"(" | b"[" | b"{"))
        - isize::from(matches!(token, b")" | b"]" | b"}"))
}

fn closing_quote(quote: u8, rest: &[u8]) -> Option<usize> {
    let mut is_escaped = false;
    rest.iter().position(|byte| {
        let closes = *byte == quote && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        closes
    })
}

/// The comma of `(a,)` stays, since it makes a tuple.
fn drop_trailing_commas(tokens: &mut Vec<&[u8]>) {
    let (mut kept, mut lone) = (Vec::<&[u8]>::with_capacity(tokens.len()), Vec::new());
    for &token in tokens.iter() {
        match nesting(token) {
            1 => {
                let follows_name = |last: &&[u8]| {
                    last.last().is_some_and(|byte| !b"=,([{:+".contains(byte))
                        && ![&b"return"[..], b"in", b"yield"].contains(last)
                };
                lone.push((token == b"(" && !kept.last().is_some_and(follows_name), 0));
            }
            -1 if lone.pop() != Some((true, 1)) => _ = kept.pop_if(|last| *last == b","),
            _ if token == b"," => lone.last_mut().into_iter().for_each(|(_, commas)| *commas += 1),
            _ => {}
        }
        kept.push(token);
    }
    *tokens = kept;
}

/// Puts the names that one statement imports in order.
fn sort_items(tokens: &mut Vec<&[u8]>) {
    let parts =
        |token: &&[u8]| nesting(token) != 0 || [&b","[..], b"import", b"\""].contains(token);
    let mut items: Vec<_> = tokens.split(parts).filter(|item| !item.is_empty()).collect();
    items.sort();
    *tokens = items.join(&BREAK);
}

/// Whether two versions differ only in their formatting. Line endings are work, unless git
/// `converts` them.
pub(crate) fn is_formatting(old: &Snapshot, new: &Snapshot, converts: bool) -> bool {
    let endings = |file: &Snapshot| {
        let crlf = memchr::memmem::find_iter(&file.bytes, b"\r\n").count();
        [crlf > 0, crlf < memchr::memchr_iter(b'\n', &file.bytes).count()]
    };
    let ([old_crlf, old_lf], [new_crlf, new_lf]) = (endings(old), endings(new));
    let mixes_endings = (old_crlf || new_crlf) && (old_lf || new_lf);
    let Some((syntax, _)) = Syntax::of(old).zip(Syntax::of(new)) else { return false };
    (old.path == new.path && (old.mode ^ new.mode) & 0o100 == 0 && (converts || !mixes_endings))
        && syntax.meaning(&old.bytes) == syntax.meaning(&new.bytes)
}

/// Cuts a change of formatting into the smallest groups that each leave every word and bracket in
/// the file. The lines are numbered from `first`.
pub(crate) fn groups(old: &Snapshot, new: &Snapshot, first: usize) -> Vec<Vec<Span>> {
    let widths = |syntax: Syntax, text| -> Vec<usize> {
        syntax.statements(text).into_iter().map(|(indent, _)| indent).collect()
    };
    // Lines of two widths of indentation would not fit together.
    let is_one = Syntax::of(old)
        .is_some_and(|it| it.indents && widths(it, &old.bytes) != widths(it, &new.bytes));
    let (old, new) = (Lines::new(&old.bytes), Lines::new(&new.bytes));
    let weight = |lines: &Lines, range: std::ops::Range<usize>| {
        let tokens = lines.tokens(range.clone()).into_iter().map(i64::from);
        (tokens.sum::<i64>(), lines.depth(range))
    };
    let (mut groups, mut open, mut balance) = (Vec::new(), Vec::new(), (0, 0));
    for block in Comparison::new(&old, &new).blocks {
        let (lost, gained) =
            (weight(&old, block.span.old.clone()), weight(&new, block.span.new.clone()));
        let span = block.span.shifted(first);
        if lost == gained && !is_one && !open.is_empty() && span.old.len() == span.new.len() {
            groups.push(vec![span]);
            continue;
        }
        balance = (balance.0 + gained.0 - lost.0, balance.1 + gained.1 - lost.1);
        open.push(span);
        if balance == (0, 0) && !is_one {
            groups.push(std::mem::take(&mut open));
        }
    }
    groups.extend((!open.is_empty()).then_some(open));
    groups
}
