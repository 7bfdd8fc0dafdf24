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
/// A line break after one of these ends the statement.
const ENDERS: [&[u8]; 5] = [b"return", b"throw", b"yield", b"break", b"continue"];
/// What opens and closes a string that may have several lines.
const LONG_QUOTES: [[&[u8]; 2]; 4] = [[b"\"\"\""; 2], [b"'''"; 2], [b"`"; 2], [b"r#\"", b"\"#"]];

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
    /// A trailing comma.
    commas: bool,
    /// A space in front of a sign that can start a selector.
    selectors: bool,
    /// Slashes can make a string.
    patterns: bool,
}

impl Syntax {
    /// `None` for a kind of file that is not known, in which every byte may have meaning.
    fn of(file: &Snapshot) -> Option<Self> {
        let name = file.path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let plain = Self::default();
        Some(match name.rsplit('.').next().unwrap_or_default() {
            _ if file.mode == LINK_MODE || file.bytes.contains(&0) => return None,
            "py" | "pyi" | "hs" | "nim" | "coffee" | "sass" | "pug" | "gd" | "fs" | "elm" => {
                Self { indents: true, ..plain }
            }
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => {
                Self { patterns: true, ..plain }
            }
            "c" | "h" | "cc" | "cpp" | "hpp" | "cs" | "dart" | "go" | "java" | "kt" | "php"
            | "proto" | "rs" | "scala" | "swift" | "zig" => Self { quotes: true, ..plain },
            "css" | "less" | "scss" => Self { selectors: true, ..plain },
            "json" | "jsonc" => Self { quotes: true, commas: true, ..plain },
            "toml" => Self { indents: true, quotes: true, ..plain },
            "yaml" | "yml" => Self { indents: true, spaces: true, ..plain },
            "md" | "rst" | "readme" => Self { prose: true, ..plain },
            // Programs read such files line by line.
            "txt" => Self { prose: true, indents: true, ..plain },
            kind if ["sh", "bash", "zsh", "ps1", "bat", "cmd", "env"].contains(&kind)
                || (kind == name && file.bytes.starts_with(b"#!")) =>
            {
                Self { indents: true, spaces: true, quotes: true, ..plain }
            }
            _ => return None,
        })
    }

    /// A line's words, signs and strings.
    fn tokens<'a>(self, mut line: &'a [u8], tokens: &mut Vec<&'a [u8]>) {
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
        let (mut last, whole) = (b' ', line.len());
        while let [first, rest @ ..] = line {
            let opens = matches!(first, b'"' | b'`')
                || (*first == b'\'' && !(self.quotes && b"<&".contains(&last)))
                || (*first == b'/' && self.patterns && starts_pattern(tokens.last(), rest));
            let mut length = 1;
            if let Some(end) = (opens && !self.prose).then(|| closing_quote(*first, rest)).flatten()
            {
                let keeps_quote =
                    self.quotes || b"`/".contains(first) || rest[..end].contains(&b'$');
                tokens.extend([if keeps_quote { &line[..1] } else { b"\"" }, &rest[..end]]);
                length = end + 2;
            } else if in_word(first) {
                length = line.iter().take_while(|byte| in_word(byte)).count();
                tokens.push(&line[..length]);
            } else if first.is_ascii_whitespace() {
                tokens.extend((self.spaces && !last.is_ascii_whitespace()).then_some(&b" "[..]));
            } else if !(self.prose && *first == b'-' && tokens.ends_with(&[&b"-"[..]; 3])) {
                let is_apart = last.is_ascii_whitespace() && b".#[*&:".contains(first);
                let follows_name =
                    tokens.last().is_none_or(|it| it.len() != 1 || !b"{};,:>+~(".contains(&it[0]));
                tokens.extend(
                    (self.selectors && is_apart && follows_name && line.len() < whole)
                        .then_some(&b" "[..]),
                );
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
        // What closes the string that is open, and whether it only documents.
        let mut open: Option<(&[u8], bool)> = None;
        for line in text.split(|byte| *byte == b'\n') {
            let (line, was_open) = (line.strip_suffix(b"\r").unwrap_or(line), open);
            let mut code = line.trim_ascii();
            if let Some((closer, documents)) = was_open {
                let end = memchr::memmem::find(line, closer).map(|at| at + closer.len());
                if let Some((_, all)) = statements.last_mut().filter(|_| !documents) {
                    let (string, rest) = line.split_at(end.unwrap_or(line.len()));
                    all.push(string);
                    code = rest.trim_ascii();
                }
                open = open.filter(|_| end.is_none());
            } else if !self.prose {
                open = long_string(code);
            }
            if code.is_empty() {
                continue;
            }
            if depth <= 0 || statements.is_empty() {
                statements.push((line.len() - line.trim_ascii_start().len(), Vec::new()));
                depth = 0;
            }
            let mut tokens = Vec::new();
            let defines = code.starts_with(b"#define");
            Self { spaces: self.spaces || defines, ..self }.tokens(code, &mut tokens);
            depth += tokens.iter().map(|token| nesting(token)).sum::<isize>();
            // What follows a comment on its line would become a part of it.
            let has_comment = tokens.windows(2).any(|two| two == [b"/", b"/"]);
            let is_ended = defines
                || tokens.last().is_some_and(|last| ENDERS.contains(last))
                || (code.ends_with(b"\\") && !line.ends_with(b"\\"));
            tokens.extend(((has_comment || is_ended) && !self.prose).then_some(BREAK));
            statements.last_mut().into_iter().for_each(|(_, all)| all.append(&mut tokens));
        }
        statements
    }

    /// The text as tokens that formatting leaves alone.
    fn meaning(self, text: &[u8]) -> Vec<&[u8]> {
        let mut statements = self.statements(text);
        if !self.commas {
            statements.iter_mut().for_each(|(_, tokens)| drop_trailing_commas(tokens));
        }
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

/// Whether a slash after this token, and in front of `rest`, opens a regular expression.
fn starts_pattern(last: Option<&&[u8]>, rest: &[u8]) -> bool {
    let takes_value =
        |last: &&[u8]| *last == b"return" || matches!(last, [sign] if b"(,=:!&|?[".contains(sign));
    last.is_none_or(takes_value) && !matches!(rest, [b'/' | b'*' | b'>', ..])
}

/// What closes a string that this line leaves open, and whether that is a docstring.
fn long_string(line: &[u8]) -> Option<(&'static [u8], bool)> {
    if !line.contains(&b'`') && !line.windows(2).any(|two| matches!(two, b"\"\"" | b"''" | b"#\""))
    {
        return None;
    }
    let count = |quote| memchr::memmem::find_iter(line, quote).count();
    let is_open = |[opener, closer]: &[&'static [u8]; 2]| match opener == closer {
        true => count(*opener) % 2 == 1,
        false => count(*opener) > count(*closer),
    };
    let [opener, closer] =
        LONG_QUOTES.into_iter().find(is_open).filter(|_| !line.starts_with(b"//"))?;
    Some((closer, opener.len() == 3 && opener == closer && line.starts_with(opener)))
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
    // Most changes add or remove a letter, which is quick to see.
    let letters = |file: &Snapshot| {
        let mut counts = [0_usize; 256];
        file.bytes
            .iter()
            .filter(|byte| byte.is_ascii_alphanumeric())
            .for_each(|byte| counts[usize::from(*byte)] += 1);
        counts
    };
    (old.path == new.path && (old.mode ^ new.mode) & 0o100 == 0 && (converts || !mixes_endings))
        && letters(old) == letters(new)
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
