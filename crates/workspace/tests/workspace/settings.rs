use onepen_protocol::{Code, Refusal};
use onepen_text::Encoding;
use onepen_workspace::{Settings, Shell};

use crate::scratch::*;

fn saved_as(bytes: impl AsRef<[u8]>) -> Result<Settings, Refusal> {
    let scratch = Scratch::new();
    scratch.write("ws/.onepen.toml", bytes);
    scratch.discover("ws").settings()
}

#[test]
fn without_a_file_the_defaults_hold() {
    let settings = Scratch::new().tree("ws").settings().unwrap();
    assert!(settings.merge && settings.auto_renew && !settings.allows_tool("any"));
    assert!(settings.allows_server_tool("any") && settings.peer_wakes == 0);
    assert_eq!((settings.shell, settings.new_file_mode), (Shell::Settle, None));
    assert_eq!((settings.claim_ttl.as_secs(), settings.max_file_bytes), (120, 8 << 20));
    assert_eq!((settings.history_days, settings.history_bytes), (30, 1 << 30));
}

#[test]
fn the_manuals_example_is_valid() {
    let manual = include_str!("../../../../docs/settings.md");
    let example = manual.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(Settings::parse(example).unwrap().history_days, 7);
}

#[test]
fn every_key_is_read() {
    let file = r#"
        merge = false
        auto_renew = false
        shell = "deny"
        new_file_mode = "0600"
        claim_ttl_seconds = 300
        max_file_bytes = 16_777_216
        history_days = 7
        history_bytes = 200_000_000
        allow_tools = ["mcp__github__*"]

        [encodings]
        "legacy/**" = "gbk"
        "*.bat" = "windows-1252"
    "#;
    let settings = Settings::parse(file).unwrap();
    assert!(!settings.merge && !settings.auto_renew);
    assert_eq!((settings.shell, settings.new_file_mode), (Shell::Deny, Some(0o600)));
    assert_eq!((settings.claim_ttl.as_secs(), settings.max_file_bytes), (300, 16 << 20));
    assert_eq!((settings.history_days, settings.history_bytes), (7, 200_000_000));
    assert_eq!(settings.allow_tools(), ["mcp__github__*"]);
    assert!(settings.allows_tool("mcp__github__get_issue") && !settings.allows_tool("mcp__git"));
    let encoding = |file| settings.encoding_of(&path(file));
    assert_eq!(encoding("legacy/a/b.c"), Encoding::for_label("gbk"));
    assert_eq!(encoding("legacy/a/b.bat"), Encoding::for_label("windows-1252"));
    assert_eq!(encoding("src/legacy/b.c"), None);
}

#[test]
fn a_file_works_however_an_editor_saved_it() {
    let text = "\u{feff}# réglages\r\nmerge = false\r\nshell = 'deny'";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let settings = saved_as(bytes).unwrap();
        assert_eq!((settings.merge, settings.shell), (false, Shell::Deny));
    }
}

#[test]
fn a_file_that_is_no_text_or_no_file_is_refused_by_name() {
    let scratch = Scratch::new();
    scratch.write("ws/.onepen.toml/inside", "");
    for outcome in
        [saved_as(b"# r\xe9glages"), saved_as(vec![b'#'; 5 << 20]), scratch.tree("ws").settings()]
    {
        assert!(outcome.unwrap_err().message.starts_with(".onepen.toml cannot be read: "));
    }
}

#[test]
fn a_mistake_is_refused_with_its_line_and_what_is_right() {
    for (mistake, said) in [
        ("marge = true", "`marge` is not a setting; those are merge, shell,"),
        ("[tools]", "`tools` is not a setting"),
        ("\"a\\u001bb\" = 1", "`a\\u{1b}b` is not a setting"),
        ("merge = 'no'", "`merge` must be true or false"),
        ("shell = 'allow'", "\"settle\" or \"deny\""),
        ("claim_ttl_seconds = 0", "from 1 to 3600"),
        ("claim_ttl_seconds = 3601", "from 1 to 3600"),
        ("history_days = -1", "from 0 to 36500"),
        ("max_file_bytes = '8 MiB'", "from 1 to 67108864"),
        ("new_file_mode = 600", "octal mode in quotes"),
        ("new_file_mode = '4755'", "octal mode in quotes"),
        ("new_file_mode = '0200'", "lets the owner read"),
        ("allow_tools = 'x'", "must be a list"),
        ("allow_tools = ['[']", "bad glob"),
        ("generated = ['a[']", "bad glob"),
        ("encodings = 'gbk'", "must be a table"),
        ("encodings = { 'a/**' = 'klingon' }", "must name an encoding"),
        ("encodings.merge = false", "other settings go above"),
        ("auto_renew = false", "duplicate key"),
        ("merge = ", ""),
    ] {
        let refusal = Settings::parse(&format!("\u{feff}auto_renew = true\r\n\r\n{mistake}\r\n"));
        let Refusal { code, message, .. } = refusal.unwrap_err();
        assert_eq!(code, Code::InvalidArgument);
        assert!(
            message.starts_with(".onepen.toml, line 3: ") && message.contains(said),
            "{message}"
        );
    }
}
