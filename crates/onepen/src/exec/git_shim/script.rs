//! Finds the runs of git in a shell script, as far as its text alone shows them.

use std::{
    iter::Peekable,
    path::{Path, PathBuf},
    str::Chars,
};

/// Words that may stand before a command's name.
const LEADING: [&str; 10] =
    ["!", "{", "command", "do", "else", "env", "exec", "if", "then", "time"];
const SHELLS: [&str; 6] = ["bash", "dash", "powershell", "pwsh", "sh", "zsh"];

/// Each run's working folder and arguments. It stops where the folder is no longer known.
pub fn runs_of_git(script: &str, folder: &Path) -> Vec<(PathBuf, Vec<String>)> {
    let (mut runs, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    for step in steps(script) {
        let folder = folders[folders.len() - 1].clone();
        let words = match step {
            Step::Enter => {
                folders.push(folder);
                continue;
            }
            Step::Leave => {
                folders.truncate((folders.len() - 1).max(1));
                continue;
            }
            Step::Run(words) => words,
        };
        let start = words
            .iter()
            .take_while(|it| LEADING.contains(&it.as_str()) || it.contains('='))
            .count();
        let Some((program, arguments)) = words[start..].split_first() else { continue };
        let name =
            Path::new(program).file_stem().and_then(|name| name.to_str()).unwrap_or_default();
        match (name, arguments) {
            ("git", _) if !words[..start].iter().any(|it| it.starts_with("GIT_INDEX_FILE=")) => {
                runs.push((folder, arguments.to_vec()));
            }
            ("cd" | "pushd", [to]) if folder.join(to).is_dir() => {
                *folders.last_mut().expect("one stays") = folder.join(to)
            }
            ("cd" | "pushd" | "popd", _) => break,
            (_, [.., flag, inner])
                if SHELLS.contains(&name) && (flag.ends_with('c') || flag == "-Command") =>
            {
                runs.extend(runs_of_git(inner, &folder));
            }
            _ => {}
        }
    }
    runs
}

enum Step {
    Run(Vec<String>),
    /// Of a subshell.
    Enter,
    Leave,
}

fn steps(script: &str) -> Vec<Step> {
    let (mut steps, mut words, mut documents) = (Vec::new(), Vec::new(), Vec::new());
    let mut text = script.chars().peekable();
    while let Some(&next) = text.peek() {
        match next {
            '#' => while text.next_if(|it| *it != '\n').is_some() {},
            '<' | '>' => {
                let sign: String =
                    std::iter::from_fn(|| text.next_if(|it| "<>&-".contains(*it))).collect();
                while text.next_if_eq(&' ').is_some() {}
                let target = word(&mut text);
                documents.extend(matches!(&*sign, "<<" | "<<-").then_some(target));
            }
            '\n' | ';' | '&' | '|' | '(' | ')' => {
                text.next();
                steps.push(Step::Run(std::mem::take(&mut words)));
                match next {
                    '(' => steps.push(Step::Enter),
                    ')' => steps.push(Step::Leave),
                    '\n' => documents.drain(..).for_each(|end| skip_document(&mut text, &end)),
                    _ => {}
                }
            }
            _ if next.is_whitespace() => drop(text.next()),
            _ => {
                let word = word(&mut text);
                let is_stream = word.len() == 1 && matches!(text.peek(), Some('<' | '>'));
                words.extend(
                    (!is_stream && !word.is_empty() || next == '"' || next == '\'').then_some(word),
                );
            }
        }
    }
    steps.push(Step::Run(words));
    steps
}

fn skip_document(text: &mut Peekable<Chars>, end: &str) {
    while text.peek().is_some()
        && text.take_while(|it| *it != '\n').collect::<String>().trim() != end
    {}
}

/// One word without its quotes. What it would expand to is unknown, so that stays as it is.
fn word(text: &mut Peekable<Chars>) -> String {
    let (mut word, mut quote) = (String::new(), None);
    let is_end = |it: char| it.is_whitespace() || ";&|()<>".contains(it);
    while let Some(next) = text.next_if(|it| quote.is_some() || !is_end(*it)) {
        match (next, quote) {
            ('\'' | '"', None) => quote = Some(next),
            (_, Some(open)) if next == open => quote = None,
            // On Windows it parts a path's names.
            ('\\', None | Some('"')) if !cfg!(windows) => {
                word.extend(text.next().filter(|it| *it != '\n'))
            }
            ('$', None | Some('"')) if text.peek() == Some(&'(') => {
                let mut depth = 0;
                word.push('$');
                word.extend(text.take_while(|it| {
                    depth += i32::from(*it == '(') - i32::from(*it == ')');
                    depth > 0
                }));
            }
            _ => word.push(next),
        }
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_is_found_where_a_shell_would_run_it_and_nowhere_else() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        for (script, runs) in [
            ("git add -A && git commit -m 'a; b' 2>&1 | cat", ":add,-A :commit,-m,a; b"),
            ("(cd src; A=1 /bin/git add .) >log; git add x", "src:add,. :add,x"),
            ("bash -lc \"git add .\"", ":add,."),
            ("cat > f <<'END'\ngit add -A\nEND\ngit status # git add", ":status"),
            ("echo \"git add -A\"; cd $ELSEWHERE; git add -A", ""),
            ("git commit -m \"$(echo \"x\")\" -a", ":commit,-m,$(echo \"x\",-a"),
        ] {
            let found = runs_of_git(script, root).into_iter().map(|(folder, words)| {
                format!("{}:{}", folder.strip_prefix(root).unwrap().display(), words.join(","))
            });
            assert_eq!(found.collect::<Vec<_>>().join(" "), runs, "{script}");
        }
    }
}
