use onepen_syntax::{PARSED_BYTES_MAX, merge, veto};

use crate::{merged, sides};

/// The file, the text around (with `%` for each of two places), and what one side adds at each.
fn both_add([path, around, mine, theirs]: [&str; 4]) -> Option<String> {
    let marked =
        around.replacen('%', &format!("«{mine}|»"), 1).replacen('%', &format!("«|{theirs}»"), 1);
    let [lf, crlf] = [marked.clone(), marked.replace('\n', "\r\n")].map(|marked| {
        merged(path, &marked).err().map(|rejection| rejection.fault.expect(&marked).to_string())
    });
    assert_eq!(lf, crlf);
    lf
}

const PY: &str = "a = 1\n%b = 2\n%c = 3\n";
const PY_CLASS: &str = "class A:\n    a = 1\n%    b = 2\n%    c = 3\n";
const JS: &str = "a();\n%b();\n%c();\n";
const JS_CLASS: &str = "class A {\n%  b() {}\n%}\n";
const RS: &str = "fn a() {}\n%fn b() {}\n%fn c() {}\n";
const GO: &str = "package p\n%var b = 1\n%var c = 1\n";
const JAVA: &str = "class A {\n%  int b;\n%}\n";
const C: &str = "int a;\n%int b;\n%int c;\n";
const SWITCH: &str = "switch (x) {\n%case 1: z();\n%}\n";
const NOTEBOOK: &str = "{\"cells\": [{\"cell_type\": \"code\", \"source\": [\n\"!ls\\n\",\n%\"b = 1\\n\",\n%\"c = 1\"\n]}]}\n";

#[test]
fn a_name_that_both_add_is_refused_in_every_language() {
    for (name, case) in [
        ("f", ["a.py", PY, "def f(): return 1\n", "@cache\ndef f(x): return 2\n"]),
        ("re", ["a.py", PY, "import re\n", "import os, re\n"]),
        ("x", ["a.py", PY, "from m import x\n", "from m import (y, x)\n"]),
        ("MAX", ["a.py", PY, "MAX = 1\n", "MAX: int = 2\n"]),
        ("f", ["a.py", PY_CLASS, "    def f(self): pass\n", "    async def f(self): pass\n"]),
        ("k", ["a.py", "d = {\n%  'b': 1,\n%}\n", "  'k': 1,\n", "  \"k\": 2,\n"]),
        ("k", ["a.py", "f(\n%  b=1,\n%)\n", "  k=1,\n", "  k=2,\n"]),
        ("k", ["a.py", "def f(\n%  b=1,\n%): pass\n", "  k=1,\n", "  k: int = 2,\n"]),
        ("f", ["a.js", JS, "export function f() {}\n", "const f = () => 1;\n"]),
        ("x", ["a.mjs", JS, "import { x } from 'm';\n", "import x, { y } from 'n';\n"]),
        ("default", ["a.js", JS, "export default 1;\n", "export default 2;\n"]),
        ("f", ["a.js", JS_CLASS, "  f() {}\n", "  async f(x) {}\n"]),
        ("k", ["a.js", "x = {\n%  b: 1,\n%};\n", "  k,\n", "  'k': 2,\n"]),
        ("k", ["a.tsx", "x = <A\n%  b\n%/>;\n", "  k={1}\n", "  k={2}\n"]),
        ("T", ["a.ts", JS, "type T = 1;\n", "export type T = 2;\n"]),
        ("k", ["a.ts", "interface I {\n%  b: 1;\n%}\n", "  k: 1;\n", "  k?: 2;\n"]),
        ("f", ["a.rs", RS, "fn f() {}\n", "#[inline]\npub fn f(x: u8) {}\n"]),
        ("std::fs", ["a.rs", RS, "use std::fs;\n", "use std::{fs::{self}, io};\n"]),
        ("Eq for S", ["a.rs", RS, "impl Eq for S {}\n", "impl Eq for S { }\n"]),
        ("K", ["a.rs", "enum E {\n%  B,\n%}\n", "  K,\n", "  K(u8),\n"]),
        ("f", ["a.rs", RS, "impl S { fn f() {} }\n", "impl S {\n  fn f(&self) {}\n}\n"]),
        ("Error", ["a.rs", RS, "use std::io::Error;\n", "use crate::fault::{Error};\n"]),
        ("m", ["a.rs", RS, "macro_rules! m { () => {} }\n", "macro_rules! m { (1) => {} }\n"]),
        ("f", ["a.js", JS, "var f = function () {};\n", "var f = (x) => x;\n"]),
        ("exports.f", ["a.js", JS, "exports.f = () => 1;\n", "exports.f = () => 2;\n"]),
        ("x", ["a.jsx", JS, "const [x, setX] = f();\n", "const [x] = g();\n"]),
        ("word", ["a.py", PY, "word = 1\ndef f(): return word\n", "word = 2\n"]),
        ("9", ["a.js", SWITCH, "case 9: a();\n", "case 9: b();\n"]),
        ("9", ["a.c", &format!("void f() {{\n{SWITCH}}}\n"), "case 9: a();\n", "case 9: b();\n"]),
        ("9", ["a.go", &format!("func f() {{\n{SWITCH}}}\n"), "case 9: a()\n", "case 9: b()\n"]),
        ("case 9", ["A.java", SWITCH, "case 9: a();\n", "case 9: b();\n"]),
        ("F", ["a.go", GO, "func F() {}\n", "func F(x int) {}\n"]),
        ("F", ["a.go", GO, "func (s S) F() {}\n", "func (t *S) F() {}\n"]),
        ("os", ["a.go", "package p\nimport (\n%\"io\"\n%)\n", "\"os\"\n", "\"os\"\n"]),
        ("f", ["A.java", JAVA, "  void f(int x) {}\n", "  int f(int y) { return y; }\n"]),
        ("List", ["A.java", "%import a.B;\n%class A {}\n", "import x.List;\n", "import y.List;\n"]),
        ("rand", ["a.go", "package p\nimport (\n%\"io\"\n%)\n", "\"a/rand\"\n", "\"b/rand\"\n"]),
        ("Result", ["a.rs", RS, "use std::io::Result;\n", "use anyhow::Result;\n"]),
        ("k", ["a.toml", "[t]\n%b = 1\n%", "k = 1\n", "k.x = 1\nk.y = 1\n"]),
        ("t.k", ["a.toml", "[t]\n%b = 1\n%", "k = 1\n", "[t.k]\nx = 1\n"]),
        ("t", ["a.js", JS, "const { x: t } = f();\n", "var t = 2;\n"]),
        ("T", ["a.ts", JS, "type T = 1;\n", "interface T { b: 1 }\n"]),
        ("T.A", ["a.ts", JS, "enum T { A, B }\n", "enum T { A = 5, C }\n"]),
        ("i", ["a.c", "void f(void) {\n%a();\n%}\n", "int i;\n", "char *i;\n"]),
        ("A", ["a.py", PY, "@x.register(X)\nclass A: ...\n", "@x.register(Y)\nclass A: ...\n"]),
        ("f", ["a.c", C, "int f(void) { return 1; }\n", "static char *f(int x) { return 0; }\n"]),
        ("MAX", ["a.h", C, "#define MAX 1\n", "#define MAX 2\n"]),
        ("stdio.h", ["a.c", C, "#include <stdio.h>\n", "#include <stdio.h>\n"]),
        ("k", ["a.json", "{\n%\"b\": 1,\n%\"c\": 1\n}\n", "\"k\": 1,\n", "\"k\": 2,\n"]),
        ("k", ["a.yml", "top:\n%  b: 1\n%c: 1\n", "  k: 1\n", "  'k':\n    - 2\n"]),
        ("k", ["a.toml", "[t]\n%b = 1\n%[u]\n", "k = 1\n", "\"k\" = 2\n"]),
        ("t", ["a.toml", "%[b]\nx = 1\n%", "[t]\nx = 1\n", "[t]\ny = 1\n"]),
        ("f", ["a.ipynb", NOTEBOOK, "\"def f(): pass\\n\",\n", "\"def f(x): pass\\n\",\n"]),
    ] {
        assert_eq!(both_add(case), Some(format!("`{name}` twice")), "{case:?}");
    }
}

#[test]
fn overloads_and_other_legal_repeats_pass() {
    for case in [
        ["a.py", PY, "@t.overload\ndef f(x: int): ...\n", "@overload\ndef f(x: str): ...\n"],
        ["a.py", PY, "@g.register\ndef _(x: int): ...\n", "@g.register(str)\ndef _(x): ...\n"],
        ["a.py", PY, "if a:\n    import re\n", "def g():\n    import re\n"],
        ["a.py", PY, "import os.path\n", "import os\n"],
        ["a.py", PY, "names = [1]\n", "names = names + [2]\n"],
        [
            "a.py",
            PY_CLASS,
            "    @property\n    def p(s): ...\n",
            "    @p.setter\n    def p(s, v): ...\n",
        ],
        ["a.py", "def f():\n%    b()\n%", "    x = 1\n", "    x = 2\n"],
        ["a.js", JS, "import { x } from 'm';\n", "import { y } from 'm';\n"],
        ["a.js", JS, "var x = 1;\n", "var x = 2;\n"],
        ["a.js", JS_CLASS, "  get p() {}\n  static f() {}\n", "  set p(v) {}\n  f() {}\n"],
        ["a.ts", JS, "function f(x: 1): void;\n", "function f(x: 2): void;\n"],
        ["a.ts", JS, "interface I { a: 1 }\ntype T = 1;\n", "interface I { b: 1 }\nconst T = 1;\n"],
        ["a.rs", RS, "#[cfg(unix)]\n#[inline]\nfn f() {}\n", "#[cfg(windows)]\nfn f() {}\n"],
        [
            "a.rs",
            RS,
            "impl S {}\nconst _: () = ();\nmod m;\n",
            "impl S {}\nconst _: () = ();\nfn m() {}\n",
        ],
        ["a.rs", "fn f() {\n%  b();\n%}\n", "  let x = 1;\n", "  let x = 2;\n"],
        ["a.go", GO, "func init() {}\nfunc (s S) F() {}\n", "func init() {}\nfunc (t T) F() {}\n"],
        ["a.go", "package p\nfunc f() {\n%b()\n%}\n", "x, err := g()\n", "y, err := g()\n"],
        [
            "A.java",
            JAVA,
            "  void f(int x) {}\n  A() {}\n",
            "  void f(long x) {}\n  A(int f) {}\n  int f;\n",
        ],
        ["a.c", C, "int f(void);\n", "int f(void) { return 1; }\n"],
        ["a.c", C, "#ifdef A\n#define M 1\n#endif\n", "#ifdef B\n#define M 2\n#endif\n"],
        ["a.c", C, "#define X 1\n#undef X\n", "#define X 2\n#undef X\n"],
        ["a.h", C, "int f(int x) { return 1; }\n", "int f(char x) { return 2; }\n"],
        ["a.json", "[\n%1,\n%2\n]\n", "{\"k\": 1},\n", "{\"k\": 1},\n"],
        ["a.yaml", "%- b\n%- c\n", "- k: 1\n", "- k: 1\n"],
        ["a.toml", "%[b]\n%", "[[t]]\nk = 1\n[t.u]\n", "[[t]]\nk = 1\n[t.u]\n"],
        ["a.py", PY, "result = f()\nprint(result)\n", "result = g()\nprint(result)\n"],
        ["a.rs", RS, "use std::error::Error;\n", "use thiserror::Error;\n"],
        ["a.rs", RS, "impl S<u8> { fn f() {} }\n", "impl S<i8> { fn f() {} }\n"],
        ["a.rs", RS, "#[cfg(a)]\nimpl S { fn f() {} }\n", "impl S { #[cfg(b)] fn f() {} }\n"],
        ["a.js", JS, "var n = 1;\n", "var n = 2;\n"],
        ["a.ts", JS, "interface T { a: 1 }\n", "interface T { b: 1 }\n"],
        ["a.toml", "[t]\n%b = 1\n%", "k.x = 1\n", "k.y = 1\n"],
        ["a.js", JS, "exports.n = 1;\n", "exports.n = 2;\n"],
        ["a.rb", PY, "def f; end\n", "def f; end\n"],
    ] {
        assert_eq!(both_add(case), None, "{case:?}");
    }
}

#[test]
fn two_sound_changes_that_do_not_parse_together_are_refused() {
    for [path, base, mine, theirs] in [
        [
            "a.py",
            "if a:\n    b()\n    c()\nd()\n",
            "if a:\n    c()\nd()\n",
            "if a:\n    b()\nd()\n",
        ],
        [
            "a.py",
            "if a:\n    b()\n    # c\n",
            "b()\n    # c\n",
            "if a:\n    b()\n    # c\n    c()\n",
        ],
        [
            "a.py",
            "def f(\n a,\n # b\n): ...\n",
            "def f(\n a=1,\n # b\n): ...\n",
            "def f(\n a,\n # b\n c,\n): ...\n",
        ],
        ["a.json", "[\n\n\n]\n", "[\n1\n\n\n]\n", "[\n\n\n2\n]\n"],
        ["a.js", "if (a)\n b();\nc();\n", "if (a)\n b();\nelse\nc();\n", "if (a)\n b();\n"],
        [
            "a.rs",
            "#[test]\nfn a() {}\nfn b() {}\n",
            "#[test]\nfn a() {}\npub\nfn b() {}\n",
            "#[test]\nfn a() {}\n",
        ],
        ["a.yml", "a:\n  # b\nc: 1\n", "a:\n  - 1\n  # b\nc: 1\n", "a:\n  # b\n  k: 1\nc: 1\n"],
    ] {
        let fault = merge(path, [base, mine, theirs]).expect_err(mine).fault.expect(mine);
        assert!(fault.error_line.is_some(), "{mine}");
    }
}

#[test]
fn a_fault_that_an_input_has_is_not_held_against_the_merge() {
    for marked in [
        "def f(): ...\n«a = 1\n|»def f(): ...\n«|b = 1\n»",
        "def f(): ...\n«def f(): ...\n|»x = 1\n«|b = 1\n»",
        "x = = 1\n«a = 1\n|»y = 1\n«|b = 1\n»",
        "x = 1\n«a = = 1\n|»y = 1\n«|b = = 1\n»",
    ] {
        assert!(merged("a.py", marked).is_ok(), "{marked}");
    }
    let fault = merged("a.py", "x = = 1\n«A = 1\n|»y = 1\n«|A = 2\n»").unwrap_err().fault;
    assert_eq!(fault.unwrap().to_string(), "`A` twice");
}

#[test]
fn a_rejection_points_at_their_copy() {
    let marked = "«|import io\n»a = 1\n«def f(): ...\n|»b = 1\n«|def f(x): ...\n»";
    let ([.., theirs], rejection) = (sides(marked), merged("a.py", marked).unwrap_err());
    assert_eq!(rejection.lines.iter().map(|at| &theirs[at]).collect::<String>(), "def f(x): ...");
}

#[test]
fn undoing_a_removal_is_vetoed_if_another_has_put_the_name_back() {
    let [before, after] = ["import re\nimport os\n", "import os\n"];
    let [now, undone] = [after, before].map(|text| format!("{text}import re\n"));
    assert!(veto("a.py", [after, before, &now], &undone).is_some());
}

#[test]
fn past_the_bound_on_size_the_line_merge_stands() {
    let filler = "# filler\n".repeat(PARSED_BYTES_MAX / 9);
    assert!(merged("a.py", &format!("«A = 1\n|»{filler}«|A = 2\n»")).is_ok());
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let [open, close] = ["[", "]"].map(|bracket| bracket.repeat(20_000));
    let marked = format!("{open}{{\n«\"k\": 1,\n|»\"b\": 1,\n«|\"k\": 2,\n»\"c\": 1}}{close}\n");
    let result = merged("a.json", &marked);
    // On a busy machine the bound on time may come first.
    assert!(result.map_or_else(|no| no.fault.is_some(), |text| text.contains("\"k\": 2")));
}

#[test]
fn a_verdict_does_not_depend_on_the_merges_of_the_file_before_it() {
    let cases = [
        ("«fn d() {}\n|»", "«|fn e() {}\n»", None),
        ("«fn d() {}\n|»", "«|fn d() { 1; }\n»", Some("`d` twice")),
        ("«/*\n|»", "«|fn e() {}\n»", None),
        ("«fn e() {}\n|»", "«|fn d() {}\n»", None),
    ];
    for first in cases {
        for (mine, theirs, fault) in [first].into_iter().chain(cases) {
            let marked = RS.replacen('%', mine, 1).replacen('%', theirs, 1);
            let found = merged("again.rs", &marked).err().map(|it| it.fault.unwrap().to_string());
            assert_eq!(found.as_deref(), fault, "{marked}");
        }
    }
}
