use onepen_protocol::Ranges;
use onepen_text::{
    Miss, Replacement, Splice, carry_through, conform, locate_edit, locate_edits, matches, splice,
};

use crate::random::{applied, for_seeds, string_of, with_lf};

fn apply(text: &str, old: &str, new: &str, all: bool) -> Result<String, Miss> {
    Ok(applied(text, locate_edit(text, old, new, all, usize::MAX)?))
}

fn edit(text: &str, old: &str, new: &str) -> String {
    apply(text, old, new, false).unwrap()
}

/// The nearest text, and how it differs.
fn miss<'a>(text: &'a str, old: &str) -> (&'a str, String) {
    match apply(text, old, "", false) {
        Err(Miss::Absent { nearest, differs, .. }) => {
            (&text[nearest.unwrap_or_default()], differs.unwrap_or_default())
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn no_character_has_a_special_meaning() {
    assert_eq!(edit("fee = ?\n", "?", r"$1 $$ \n \0"), "fee = $1 $$ \\n \\0\n");
    assert_eq!(edit("x*y\nxxy\n", "x*y", "q"), "q\nxxy\n");
    assert_eq!(edit("色 = '🟥'\n", "🟥", "🟦"), "色 = '🟦'\n");
}

#[test]
fn what_the_edit_does_not_name_stays() {
    assert_eq!(edit("red \t\nblue  ", "red", "r"), "r \t\nblue  ");
    assert_eq!(edit("1%\r2%\nend\n", "end", "fin"), "1%\r2%\nfin\n");
    assert_eq!(edit("p\nq\nr\n", "q\n", ""), "p\nr\n");
    assert_eq!(edit("p\r\nq\nr\r\n", "p\nq\nr", "p\nq\nr"), "p\r\nq\nr\r\n");
}

#[test]
fn overlapping_matches_are_ambiguous() {
    let found = apply("ho\nho\nho\n", "ho\nho\n", "", false);
    assert_eq!(found, Err(Miss::Ambiguous { hunk: None, count: 2, first: vec![0..6, 3..9] }));
}

#[test]
fn replace_all_goes_left_to_right() {
    assert_eq!(apply("ooooo", "oo", "-", true).unwrap(), "--o");
    assert!(matches!(apply("ooooo", "x", "-", true), Err(Miss::Absent { .. })));
}

#[test]
fn a_break_matches_either_ending_and_new_lines_follow_their_place() {
    assert_eq!(edit("p\r\nq\r\nr\r\n", "p\nq", "1\n2\n3"), "1\r\n2\r\n3\r\nr\r\n");
    assert_eq!(edit("p\nq\n", "p\r\nq", "1\r\n2"), "1\n2\n");
    assert_eq!(edit("p\nq\r\nr\n", "q", "q\n+"), "p\nq\r\n+\r\nr\n");
    assert_eq!(edit("p\r\nq", "q", "q\n+"), "p\r\nq\r\n+");
    assert_eq!(edit("p\r\nq\nr\r\n", "p\nq\nr\n", "+\np\nq\nR\n"), "+\r\np\r\nq\nR\r\n");
    assert_eq!(edit("p", "p", "p\r\nq\n"), "p\r\nq\n");
}

#[test]
fn crlf_is_never_split() {
    assert_eq!(edit("p\r\nq\r\n", "\nq", ""), "p\r\n");
    assert!(apply("p\r\nq\r\n", "p\r", "", false).is_err());
}

#[test]
fn a_result_over_the_limit_is_refused() {
    assert!(locate_edit("a-a-", "a", "bbb", true, 8).is_ok());
    assert_eq!(locate_edit("a-a-", "a", "bbb", true, 7), Err(Miss::TooLarge));
}

#[test]
fn a_miss_names_the_nearest_lines_and_what_differs() {
    let text = "fn a() {}\r\nfn retry() {\r\n\tlimit = 4;\r\n}\r\nlet the\u{301} = 1;\r\n";
    let (nearest, differs) = miss(text, "fn retry() {\n\tlimit = 9;\n}");
    assert_eq!(nearest, "fn retry() {\r\n\tlimit = 4;\r\n}");
    assert_eq!(differs, r#"Line 3 has "\tlimit = 4;" where the old text has "\tlimit = 9;"."#);
    assert!(miss(text, "    limit = 4;").1.ends_with("the whitespace differs."));
    assert!(miss(text, "let th\u{e9} = 1").1.ends_with("U+0065 against U+00E9."));
    assert!(miss(text, "2\tfn retry() {\n3\t\tlimit = 4;").1.contains("line number"));
    assert!(miss(text, "= 1;\nmore").1.starts_with("The file ends"));
    assert_eq!(miss(text, "nothing so much as similar"), ("", String::new()));
}

#[test]
fn a_miss_in_a_huge_line_quotes_only_its_place() {
    let text = format!("{}timeout=30;{}", "x=1;".repeat(20_000), "y=2;".repeat(20_000));
    let (nearest, differs) = miss(&text, "timeout=31");
    assert_eq!(nearest, "timeout=30");
    assert!(differs.len() < 200 && differs.contains("timeout=30"), "{differs}");
}

#[test]
fn a_write_keeps_the_endings_of_the_file() {
    assert_eq!(conform("p\r\nq\r\n", "\u{feff}p\n+\nq\n"), "p\r\n+\r\nq\r\n");
    assert_eq!(conform("p\nq\r\nr\n", "p\r\nQ\n+\nr\n"), "p\nQ\r\n+\r\nr\n");
    assert_eq!(conform("p\nq\n", "p\r\nr"), "p\nr");
    assert_eq!(conform("", "p\r\nq\n"), "p\r\nq\n");
}

#[test]
fn a_write_that_changes_only_endings_converts_them() {
    assert_eq!(conform("p\r\nq\r\n", "p\nq\n"), "p\nq\n");
}

const PIECES: &[&str] = &["a", "a", "a", "b", "é", "\n", "\r\n", "\r"];

/// The end of a match of `old` at `start`, found one character at a time.
fn match_end(text: &str, old: &str, start: usize) -> Option<usize> {
    let splits_crlf = |at: usize| text[..at].ends_with('\r') && text[at..].starts_with('\n');
    let mut rest = text.get(start..).filter(|_| !splits_crlf(start))?;
    for c in with_lf(old).chars() {
        rest = rest.strip_prefix("\r\n").filter(|_| c == '\n').or(rest.strip_prefix(c))?;
        if splits_crlf(text.len() - rest.len()) {
            return None;
        }
    }
    Some(text.len() - rest.len())
}

#[test]
fn matches_are_those_that_a_plain_search_finds() {
    for_seeds(5_000, |rng| {
        let pieces = &PIECES[..rng.usize(3..=PIECES.len())];
        let (text, old) = (string_of(rng, pieces, 0..40), string_of(rng, pieces, 1..7));
        let plain = (0..text.len()).filter_map(|at| Some(at..match_end(&text, &old, at)?));
        assert_eq!(matches(&text, &old).collect::<Vec<_>>(), plain.collect::<Vec<_>>());
    });
}

#[test]
fn replace_all_agrees_with_the_standard_library_and_a_miss_stays_in_the_text() {
    for_seeds(3_000, |rng| {
        let [text, old, new] = [0..40, 1..9, 0..6].map(|len| string_of(rng, &PIECES[..7], len));
        match apply(&text, &old, &new, true) {
            Ok(result) => {
                assert_eq!(
                    with_lf(&result),
                    with_lf(&text).replace(&with_lf(&old), &with_lf(&new))
                );
            }
            Err(_) => {
                assert!(!with_lf(&text).contains(&with_lf(&old)));
                let (nearest, differs) = miss(&text, &old);
                assert_eq!(nearest.is_empty(), differs.is_empty());
            }
        }
    });
}

#[test]
fn a_write_changes_nothing_but_endings_and_keeps_a_file_to_one_kind() {
    for_seeds(2_000, |rng| {
        let [old, content] = [(); 2].map(|()| string_of(rng, &PIECES[..7], 0..30));
        assert_eq!(with_lf(&conform(&old, &content)), with_lf(&content));
        let crlf = |text: &str| with_lf(text).replace('\n', "\r\n");
        if old.contains('\n') && with_lf(&old) != with_lf(&content) {
            assert_eq!(conform(&crlf(&old), &content), crlf(&content));
        }
    });
}

#[test]
fn what_is_known_after_splices_is_what_was_known_or_written() {
    for_seeds(1_000, |rng| {
        let text = string_of(rng, &["K", "u"], 0..30);
        let offsets =
            |text: &str| text.match_indices('K').map(|(at, _)| at..at + 1).collect::<Ranges>();
        let mut cuts: Vec<_> = (0..6).map(|_| rng.usize(..=text.len())).collect();
        cuts.sort_unstable();
        let to_splice =
            |cut: &[usize]| Splice { range: cut[0]..cut[1], text: "K".repeat(rng.usize(..3)) };
        let splices: Vec<_> = cuts.chunks(2).map(to_splice).collect();
        assert_eq!(carry_through(&offsets(&text), &splices), offsets(&splice(&text, &splices)));
    });
}

#[test]
fn a_list_of_edits_does_what_its_edits_do_in_turn() {
    for_seeds(3_000, |rng| {
        let text = string_of(rng, &["a", "b", "é", "\n"], 1..20);
        let mut pair = || [1..3, 0..4].map(|size| string_of(rng, &["a", "b", "é", "\n"], size));
        let pairs = [pair(), pair(), pair()];
        let edits = pairs.each_ref().map(|[old, new]| Replacement { old, new, all: true });
        let in_turn = edits.iter().zip(1..).try_fold(text.clone(), |text, (edit, number)| {
            if text.contains(edit.old) { Ok(text.replace(edit.old, edit.new)) } else { Err(number) }
        });
        let at_once = match locate_edits(&text, &edits, usize::MAX) {
            Ok(sites) => {
                let splices: Vec<_> = sites.into_iter().flat_map(|site| site.splices).collect();
                Ok(splice(&text, &splices))
            }
            Err(Miss::Absent { hunk: Some(number), nearest, .. }) => {
                assert!(nearest.is_none_or(|near| text.get(near).is_some()));
                Err(number)
            }
            Err(other) => panic!("{other:?}"),
        };
        assert_eq!(at_once, in_turn);
    });
}
