use onepen_protocol::{Code, Ranges, limits::LINE_PREFIX_BYTES, read::ByteRange};
use onepen_text::{Budget, Document, Encoding, Want, encode_new, excerpt, name_lines, whole_lines};

use crate::random::{ROOMY, for_seeds, pick, string_of};

fn declared(label: &str) -> Option<Encoding> {
    Some(Encoding::for_label(label).unwrap())
}

fn why_not_text(raw: &[u8], declared: Option<Encoding>) -> String {
    Document::decode(raw, declared).err().unwrap().to_string()
}

fn raw_bytes(start: usize, end: usize) -> Want {
    Want::RawBytes(ByteRange { start, end })
}

#[test]
fn a_file_keeps_its_bom_and_encoding() {
    let cases: [(&[u8], _, &[u8]); 5] = [
        (b"\xef\xbb\xbfo", None, b"\xef\xbb\xbf\xc3\xb6"),
        (b"\xff\xfeo\0", None, b"\xff\xfe\xf6\0"),
        (b"\xfe\xff\0o", declared("gbk"), b"\xfe\xff\0\xf6"),
        (b"o\0", declared("UTF-16LE"), b"\xf6\0"),
        (b"o", declared("latin-1"), b"\xf6"),
    ];
    for (raw, declared, after) in cases {
        let document = Document::decode(raw, declared).unwrap();
        assert_eq!(document.text(), "o");
        assert_eq!(document.encode("ö").unwrap(), after);
    }
}

#[test]
fn bytes_that_are_no_text_say_why() {
    assert_eq!(why_not_text(b"th\xe9\n", None), "it is not valid UTF-8 at byte 2");
    assert_eq!(why_not_text(b"\xef\xbb\xbfa\0", None), "it has a NUL at byte 4");
    assert_eq!(why_not_text(b"\xff\xfe\0\0a\0\0\0", None), "it has a NUL at byte 2");
    assert_eq!(why_not_text(b"\xff\xfe\0\xd8", None), "it is not valid UTF-16LE");
    let doubled = why_not_text(b"\xed\x40", declared("shift_jis"));
    assert_eq!(doubled, "saving it as Shift_JIS would alter its bytes");
    assert_eq!(["iso-2022-jp", "iso-2022-kr", "klingon"].map(Encoding::for_label), [None; 3]);
}

#[test]
fn a_character_that_cannot_be_stored_is_named() {
    let refusal = |text, declared| encode_new(text, declared).unwrap_err().to_string();
    assert_eq!(refusal("&#1; 雪", declared("latin1")), "windows-1252 has no \"雪\" (U+96EA)");
    assert_eq!(refusal("¥5", declared("shift_jis")), "Shift_JIS has no \"¥\" (U+00A5)");
    assert!(refusal("a\0", None).contains("NUL"));
}

#[test]
fn a_bad_window_is_refused_with_the_next_step() {
    let document = Document::decode("\u{feff}aé\nb\n".as_bytes(), None).unwrap();
    let lines = |offset, limit| Want::Lines { offset, limit };
    for (want, hint) in [
        (lines(0, None), "Use 1"),
        (lines(3, None), "at most 2"),
        (lines(1, Some(0)), "at least 1"),
        (raw_bytes(5, 9), "Use 4,"),
        (raw_bytes(0, 2), "Use 0,"),
        (raw_bytes(4, 4), "greater"),
        (raw_bytes(9, 20), "inside"),
    ] {
        let refusal = document.window(want, ROOMY).unwrap_err();
        assert!(refusal.code == Code::InvalidArgument && refusal.hint.contains(hint), "{refusal}");
    }
    assert!(document.window(lines(1, None), Budget { bytes: 3, lines: 9 }).is_err());
    assert_eq!(document.window(raw_bytes(0, usize::MAX), ROOMY).unwrap().0.text, "aé\nb\n");
    assert_eq!(document.window(lines(2, Some(usize::MAX)), ROOMY).unwrap().0.text, "b\n");
}

#[test]
fn an_empty_file_has_an_empty_window() {
    let document = Document::decode(b"", None).unwrap();
    for want in [Want::Lines { offset: 1, limit: None }, raw_bytes(0, 10)] {
        let (window, shown) = document.window(want, ROOMY).unwrap();
        assert_eq!((window.total_lines, shown), (0, 0..0));
    }
}

#[test]
fn reading_on_as_told_shows_every_character_once_within_the_budget() {
    for_seeds(1_000, |rng| {
        let text =
            string_of(rng, &["a", "long words ", "é", "雪", "😀", "\n", "\r\n", "\r"], 1..60);
        let label = pick(rng, &["utf-8", "utf-16le", "utf-16be", "gb18030"]);
        let bom = if label != "gb18030" && rng.bool() { "\u{feff}" } else { "" };
        let raw = encode_new(&format!("{bom}{text}"), declared(label)).unwrap();
        let document = Document::decode(&raw, declared(label)).unwrap();
        let budget = Budget { bytes: rng.usize(14..70), lines: rng.usize(1..5) };
        let mut want = Want::Lines { offset: 1, limit: None };
        let mut done = 0;
        while done < text.len() {
            let (window, shown) = document.window(want, budget).unwrap();
            assert!(shown.start == done && shown.end > done && text[shown.clone()] == window.text);
            let stored = encode_new(&window.text, declared(label)).unwrap();
            assert_eq!(raw[window.bytes.start..window.bytes.end], stored);
            let lines = window.text.lines().count();
            assert!(
                lines <= budget.lines && shown.len() + lines * LINE_PREFIX_BYTES <= budget.bytes
            );
            assert_eq!(window.first_line, 1 + text[..done].matches('\n').count());
            assert_eq!(window.total_lines, text.lines().count());
            assert!(!(window.text.ends_with('\r') && text[shown.end..].starts_with('\n')));
            let next_line = Want::Lines { offset: window.first_line + lines, limit: None };
            want = window.rest_of_line.map_or(next_line, Want::RawBytes);
            done = shown.end;
        }
    });
}

#[test]
fn lines_are_named_briefly() {
    let text = "x\n".repeat(30);
    let name = |ranges: &[(usize, usize)]| name_lines(&text, &ranges.to_vec().into());
    assert_eq!(name(&[(6, 8)]), "line 4");
    assert_eq!(name(&[(0, 1), (2, 5)]), "lines 1 to 3");
    assert_eq!(name(&[(0, 1), (8, 9)]), "lines 1 and 5");
    let many: Vec<_> = (0..6).map(|place| (place * 8, place * 8 + 1)).collect();
    assert_eq!(name(&many), "lines 1, 5, 9, 13 and 2 more places");
    assert_eq!([2..2, 3..3, 1..3].map(|range| whole_lines(&text, &range)), [2..2, 2..4, 0..4]);
}

#[test]
fn an_excerpt_numbers_its_lines_and_marks_gaps() {
    let ranges = vec![(0, 1), (15, 16)].into();
    let shown = excerpt("a\r\nb\r\nc\r\nd\r\ne\r\nf", &ranges, 1, &mut { ROOMY });
    assert_eq!(shown.text, "1\ta\n2\tb\n…\n5\te\n6\tf");
    assert_eq!((shown.shown, shown.whole), (vec![(0, 6), (12, 16)].into(), true));
}

#[test]
fn an_excerpt_of_a_huge_line_shows_the_place() {
    let text = format!("{}key=1\n", "é".repeat(25_000));
    let shown = excerpt(&text, &Ranges::of(50_000..50_005), 2, &mut { ROOMY });
    assert_eq!(shown.text, format!("1\t…{}key=1", "é".repeat(100)));
    assert_eq!(shown.shown, Ranges::of(49_800..50_006));
}

#[test]
fn an_excerpt_claims_only_what_it_shows_within_its_budget() {
    let long = "é-".repeat(250);
    for_seeds(1_000, |rng| {
        let text = string_of(rng, &["a", "b", &long, &long, "\n", "\r\n"], 1..30);
        let mut offset = || text.floor_char_boundary(rng.usize(..=text.len()));
        let ranges: Ranges = (0..4).map(|_| offset()..offset()).collect();
        let before = Budget { bytes: rng.usize(..6_000), lines: rng.usize(..20) };
        let mut left = before;
        let shown = excerpt(&text, &ranges, rng.usize(..3), &mut left);
        assert!(shown.text.len() <= before.bytes - left.bytes);
        assert_eq!(shown.text.lines().count(), before.lines - left.lines);
        assert!(!shown.whole || ranges.iter().all(|range| shown.shown.covers(&range)));
        let rows = shown.text.lines().filter_map(|row| row.split_once('\t'));
        let visible: String = rows.map(|(_, row)| row.replace(['…', '\r'], "")).collect();
        let claimed: String = shown.shown.iter().map(|part| &text[part]).collect();
        assert_eq!(visible, claimed.replace(['\r', '\n'], ""));
    });
}
