use onepen_text::{doubt, placeholder};

fn code() -> String {
    (1..=12).map(|number| format!("step({number})\n")).collect()
}

#[test]
fn a_comment_that_stands_for_the_rest_is_found() {
    for comment in [
        "# ... rest of the file unchanged ...",
        "// ... existing code ...",
        "    // ...",
        "/* The rest of the code */",
        "<!-- other sections remain the same -->",
        "# (remaining functions omitted for brevity)",
        "[Previous content as before]",
        "... rest of file",
        "// … 其余不变",
    ] {
        let new = format!("step(0)\n{comment}\n");
        assert_eq!(placeholder(&code(), &new), Some((comment.trim(), 11)), "{comment}");
    }
}

#[test]
fn code_and_ordinary_comments_are_no_placeholders() {
    for line in [
        "...",
        "  ...rest,",
        "[...others]",
        "# Return the rest unchanged",
        "// Use the existing helper",
    ] {
        assert_eq!(placeholder(&code(), &format!("step(0)\n{line}\n")), None, "{line}");
    }
    assert_eq!(placeholder(&code(), &(code() + "# ... and so on\n")), None);
    assert_eq!(placeholder(&(code() + "# ...\n"), "# ...\n"), None);
}

#[test]
fn a_write_that_shrinks_or_wraps_a_file_is_doubted() {
    assert_eq!(doubt(&code(), "step(1)\n").unwrap(), "went from 12 lines to 1");
    let kept = "kept()\n".repeat(20);
    let doubted = doubt(&(kept.clone() + &code()), &(kept + "/* snip */\n"));
    assert_eq!(doubted.unwrap(), "now has only a comment where it had 12 lines");
    assert!(doubt("a\nb\n", "1\ta\n2\tb\n").is_some());
    assert!(doubt("a\n", "```py\na\n```\n").is_some());
    assert_eq!(doubt(&code(), &code().replace("step", "hop")), None);
}
