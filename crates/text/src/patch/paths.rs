//! The paths in a diff's headers: quoted or bare, with or without prefixes and times.

const NO_FILE: &str = "/dev/null";

/// The path of `diff --git a/PATH b/PATH`, if both are the same. Otherwise later lines name them.
pub(super) fn of_git_line(both: &str) -> Option<String> {
    // A path may hold spaces, but two equal ones meet in the middle.
    let both = both.trim_end();
    let (old, new) = both.split_at_checked(both.len() / 2)?;
    let (old, new) = (unquote(old)?, unquote(new.strip_prefix(' ')?)?);
    if old == new {
        return Some(old);
    }
    let path = old.split_once('/')?.1;
    (path == new.split_once('/')?.1 && !path.is_empty()).then(|| path.to_owned())
}

/// The old and new path that follow `---` and `+++`, with none for a side that has no file.
/// `known` is the path of the `diff --git` line, which shows what is a prefix.
pub(super) fn of_names(
    old: &str,
    new: &str,
    known: Option<&str>,
) -> Option<(Option<String>, Option<String>)> {
    let (old, new) = (name(old)?, name(new)?);
    let is_known = |name: &String| {
        Some(name.as_str()) == known
            || name.split_once('/').is_some_and(|(_, path)| Some(path) == known)
    };
    if old.iter().chain(&new).all(is_known) {
        let known = || known.map(str::to_owned);
        return Some((old.and_then(|_| known()), new.and_then(|_| known())));
    }
    let strip = |name: &Option<String>, prefix: &str| match name {
        Some(name) => name
            .strip_prefix(prefix)
            .filter(|path| !path.is_empty())
            .map(|path| Some(path.to_owned())),
        None => Some(None),
    };
    if let Some(paths) = strip(&old, "a/").zip(strip(&new, "b/")) {
        return Some(paths);
    }
    // Without git's prefixes, two names are two copies of one file: `diff -u x.orig x`.
    Some(match (old, new) {
        (Some(old), Some(new)) => {
            let is_copy = new.strip_prefix(&old).is_some_and(|suffix| suffix.starts_with('.'));
            let path = if is_copy { old } else { new };
            (Some(path.clone()), Some(path))
        }
        paths => paths,
    })
}

/// Whether what follows `---` and `+++` is more likely two paths than two lines of a file.
pub(super) fn look_like_header(old: &str, new: &str) -> bool {
    match (name(old), name(new)) {
        (Some(Some(old)), Some(Some(new))) => {
            old == new || (old.starts_with("a/") && new.starts_with("b/"))
        }
        (old, new) => old.is_some() && new.is_some(),
    }
}

/// One name, less the time after it. `diff -N` dates a missing file to the epoch, in local time.
fn name(field: &str) -> Option<Option<String>> {
    let (name, time) = field.split_once('\t').unwrap_or((field, ""));
    let name = unquote(name)?;
    let is_epoch = ["1970-01-01 ", "1969-12-31 "].iter().any(|day| time.starts_with(day));
    let is_null = name.trim_start_matches(['a', 'b']) == NO_FILE;
    Some((!is_null && !is_epoch).then_some(name))
}

/// Undoes git's quoting, which is C's. Gives `None` for an empty name or a broken one.
pub(super) fn unquote(name: &str) -> Option<String> {
    let name = name.trim();
    let Some(quoted) = name.strip_prefix('"') else {
        return (!name.is_empty()).then(|| name.to_owned());
    };
    let mut rest = quoted.strip_suffix('"')?.bytes();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        bytes.push(match rest.next()? {
            high @ b'0'..=b'3' => {
                let digits = [high, rest.next()?, rest.next()?];
                u8::from_str_radix(str::from_utf8(&digits).ok()?, 8).ok()?
            }
            literal @ (b'"' | b'\\') => literal,
            letter => b"\x07\x08\t\n\x0b\x0c\r"[b"abtnvfr".iter().position(|&l| l == letter)?],
        });
    }
    String::from_utf8(bytes).ok().filter(|name| !name.is_empty())
}
