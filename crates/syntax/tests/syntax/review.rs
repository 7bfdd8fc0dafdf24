use onepen_syntax::{parses, review};

const PYTHON: &str = r#"import os


class Shop:
    """Sells."""

    def buy(self, item):
        """Buys.

        Twice.
        """
        if item:
            try:
                pay(item)
            except Error:
                log(item)
        return 1

    def sell(self):
        return 2
"#;

#[test]
fn an_edit_that_breaks_a_file_is_found_with_its_line() {
    let json = "{\n  \"a\": {\n    \"b\": 1\n  },\n  \"c\": [\n    1\n  ]\n}\n";
    for (path, text, old, new, line) in [
        ("a.py", PYTHON, "pay(item)", "pay(item))", 14),
        ("a.py", PYTHON, "        return 1", "          return 1", 17),
        ("a.py", PYTHON, "        return 2\n", "", 19),
        ("a.json", json, "\"b\": 1", "\"b\": 1,", 3),
        ("a.ipynb", json, "    1\n", "    1\n    2\n", 6),
        ("a.rs", "fn f() {\n    g();\n}\n", "g();", "g(;", 2),
        ("a.yaml", "a:\n  b: 1\nc: 2\n", "c: 2", "c: [2", 1),
        ("a.toml", "[a]\nb = 1\n", "b = 1", "b = = 1", 2),
    ] {
        assert_eq!(review(path, text, &text.replace(old, new)).broke_at, Some(line), "{new}");
    }
}

#[test]
fn nothing_is_said_of_a_file_that_was_broken_or_has_no_grammar() {
    assert_eq!(review("a.py", "x = = 1\ny = 1\n", "x = = 1\ny = (\n").broke_at, None);
    assert_eq!(review("a.txt", "y = 1\n", "y = (\n").broke_at, None);
}

/// An outline is a guess, so the parse of the whole file is the judge.
#[test]
fn removing_any_line_is_reported_as_a_parse_of_the_whole_file_has_it() {
    for (path, text) in [
        ("a.py", PYTHON),
        ("a.rs", include_str!("../../src/outline.rs")),
        ("a.json", include_str!("../../../../tests/hosts/ui/package-lock.json")),
        ("a.js", include_str!("../../../../xtask/js/eslint.config.mjs")),
    ] {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        for index in 0..lines.len() {
            let after = [&lines[..index], &lines[index + 1..]].concat().concat();
            let is_sound = review(path, text, &after).broke_at.is_none();
            let whole = review(path, "", &after).broke_at.is_none();
            assert!(!whole || parses(path, &after) == Some(true));
            assert_eq!(is_sound, whole, "{path}: {}", lines[index]);
        }
    }
}

#[test]
fn a_change_is_named_after_its_outermost_function() {
    for (path, text, old, new, name) in [
        ("a.py", PYTHON, "log(item)", "warn(item)", "Shop.buy"),
        ("a.py", PYTHON, "Twice", "Once", "Shop.buy"),
        ("a.py", PYTHON, "        return 1\n", "", "Shop.buy"),
        ("a.py", PYTHON, "import os", "import re", ""),
        ("a.py", PYTHON, "\n    def sell(self):\n        return 2\n", "", ""),
        ("a.ts", "export const f = () => {\n  g(() => {\n    x;\n  });\n};\n", "x;", "y;", "f"),
        ("a.rs", "impl<T> S<T> {\n    fn f() {\n        x();\n    }\n}\n", "x", "y", "S::f"),
        ("a.go", "package p\n\nfunc (s *S) F() {\n\tx()\n}\n", "x", "y", "S.F"),
        ("A.java", "class A {\n  void f() {\n    x();\n  }\n}\n", "x", "y", "A.f"),
        ("a.c", "char *\nf(void)\n{\n  x();\n}\n", "x", "y", "f"),
    ] {
        assert_eq!(review(path, text, &text.replace(old, new)).functions.concat(), name, "{old}");
    }
}

#[test]
fn valid_code_that_a_grammar_rejects_raises_no_alarm() {
    for (path, text) in [
        ("a.jsx", "const a = <a href=\"/x?a=1&b=2\">x</a>;\n"),
        ("a.tsx", "const a = <p>Q & A</p>;\n"),
        ("tsconfig.app.json", "{\"a\": [1,], // Why.\n}\n"),
        ("a.json", "{\"a\": 1e+5}\n"),
        ("a.ts", "export type * from \"a\";\n"),
        ("a.c", "int f(void) { va_arg(ap, char *); }\n"),
        ("a.rs", "unsafe extern \"C\" { pub safe fn f(); }\n"),
    ] {
        assert_eq!(review(path, "", text).broke_at, None, "{text}");
    }
}
