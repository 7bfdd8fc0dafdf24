use onepen_syntax::merge;

use crate::merged;

#[test]
fn two_whole_insertions_at_one_place_both_stay() {
    for [path, marked] in [
        ["a.py", "import os\n«import re\n|import io\n»\nx = 1\n"],
        ["a.py", "x = 1\n«\n\ndef a():\n    return 1\n|\n\ndef b():\n    return 1\n»"],
        ["a.py", "«@cache\ndef a(): ...\n\n|@cache\ndef b(): ...\n\n»@cache\ndef z(): ...\n"],
        ["a.py", "def f(\n    x,\n«    a=1,\n|    b: int = 2,\n»): ...\n"],
        [
            "a.py",
            "def f():\n    \"\"\"Does.\n\n«    :param a: A.\n|    :param b: B.\n»    \"\"\"\n",
        ],
        ["a.py", "def f(self):\n«    self.a = 1\n|    self.b = 2\n»    return 1\n"],
        [
            "a.ts",
            "interface I {\n«  /** A. */\n  a: 1;\n|  /** B. */\n  b: 1;\n»  /** Z. */\n  z: 1;\n}\n",
        ],
        ["a.js", "«test('a', () => {\n  return 1;\n});\n|test('b', () => {\n  return 1;\n});\n»"],
        [
            "a.rs",
            "mod t {\n«    #[test]\n    fn a() {}\n\n|    #[test]\n    fn b() {}\n\n»    #[test]\n    fn z() {}\n}\n",
        ],
        ["a.go", "package p\n\nimport (\n«\t\"io\"\n|\t\"os\"\n»)\n"],
        ["A.java", "class A {\n«  void a() {\n  }\n|  void b() {\n  }\n»}\n"],
        ["a.c", "«#include <a.h>\n|#include <b.h>\n»int z;\n"],
        ["a.json", "{\n«  \"a\": 1,\n|  \"b\": 1,\n»  \"z\": 1\n}\n"],
        ["a.yaml", "top:\n  z: 1\n«  a:\n    x: 1\n|  b: 1\n»end: 1\n"],
        ["a.toml", "[deps]\nz = 1\n«a = 1\n|b = 1\n»\n[end]\n"],
        ["a.cpp", "«#include <map>\n|#include <set>\n»int z;\n"],
        ["a.md", "# T\n«\n## A\n\n- x\n- a\n|\n## B\n\n- x\n- b\n»"],
        ["CHANGELOG.md", "## Next\n\n«- Add a.\n|- Add b.\n»- Add z.\n"],
    ] {
        let (before, rest) = marked.split_once('«').unwrap();
        let (both, after) = rest.split_once('»').unwrap();
        let (mine, theirs) = both.split_once('|').unwrap();
        let wanted = [before, theirs, mine, after].concat();
        for ending in ["\n", "\r\n"] {
            let result = merged(path, &marked.replace('\n', ending));
            assert_eq!(result.expect(marked), wanted.replace('\n', ending));
        }
    }
}

#[test]
fn insertions_whose_order_matters_conflict() {
    for [path, marked] in [
        ["a.py", "def f(x):\n«    x += 1\n|    x *= 2\n»    return x\n"],
        ["a.py", "def f(x):\n«    x = clean(x)\n|    log(x)\n»    return x\n"],
        ["a.py", "def f(x):\n«    if cached:\n        return 1\n|    count()\n»    return x\n"],
        ["a.py", "def f(\n    x,\n«    a,\n|    b,\n»): ...\n"],
        ["a.py", "f(\n«    a,\n|    b,\n»)\n"],
        ["a.py", "if x:\n    pass\n«elif a:\n    f()\n|elif b:\n    g()\n»"],
        ["a.py", "x = \"\"\"\n«a\n|b\n»\"\"\"\n"],
        ["a.js", "«app.use(a);\n|app.use(b);\n»app.listen();\n"],
        [
            "a.rs",
            "fn f() {\n    match x {\n«        1.. => a(),\n|        2.. => b(),\n»        _ => {}\n    }\n}\n",
        ],
        ["a.rs", "fn f() {\n«    let x = x + 1;\n|    let y = x;\n»    g();\n}\n"],
        ["a.js", "switch (x) {\n«case 1: a();\n|case 2: b();\n»default: z();\n}\n"],
        ["a.hs", "«import A (\n|import B (\n»  z)\n"],
        ["a.rb", "«a\n|b\n»z\n"],
        ["a.py", "x = [\n«    '-j',\n    '1',\n|    '-O',\n    '1',\n»]\n"],
        ["a.yml", "x:\n  - run\n«  - -e\n  - A\n|  - -e\n  - B\n»y: 1\n"],
        ["a.rs", "«#[cfg(test)]\nuse x::y;\n|use x::y;\n»\nfn main() {}\n"],
        ["a.py", "def f(d):\n«    del d[1]\n|    print(d[1])\n»    return d\n"],
        ["a.toml", "[z]\n«a = 1\n[a]\n|b = 1\n[b]\n»"],
        ["requirements.txt", "«a==1\n|a==2\n»z\n"],
    ] {
        assert_eq!(merged(path, marked).expect_err(marked).conflicts.len(), 1, "{marked}");
    }
}

#[test]
fn what_both_insert_is_there_once() {
    let result = merged("a.py", "«import io\nimport re\n|import re\nimport sys\n»x = 1\n");
    assert_eq!(result.unwrap(), "import re\nimport sys\nimport io\nx = 1\n");
    let result = merged("NEWS", "«- a\n- b\n|- a\n»- z\n");
    assert_eq!(result.unwrap(), "- a\n- b\n- z\n");
}

#[test]
fn one_name_with_two_bodies_is_vetoed() {
    let rejection = merged("a.py", "x = 1\n«def f():\n    a()\n|def f():\n    b()\n»").unwrap_err();
    assert_eq!(rejection.fault.unwrap().doubled, ["f"]);
}

#[test]
fn what_continues_a_block_stays_in_it() {
    for marked in ["«    def m(s): ...\n|def f(): ...\n»", "«def f(): ...\n|    def m(s): ...\n»"]
    {
        let result = merged("a.py", &format!("class A:\n    x = 1\n{marked}"));
        assert_eq!(result.unwrap(), "class A:\n    x = 1\n    def m(s): ...\ndef f(): ...\n");
    }
}

#[test]
fn two_last_keys_get_their_comma() {
    let with = |key| format!("{{\n  \"z\": 1,\n  \"{key}\": 1\n}}\n");
    let result = merge("a.json", ["{\n  \"z\": 1\n}\n", &with("a"), &with("b")]);
    assert_eq!(result.unwrap(), "{\n  \"z\": 1,\n  \"a\": 1,\n  \"b\": 1\n}\n");
}

#[test]
fn two_additions_to_a_file_without_a_final_break_stay_lines() {
    let result = merge("a.py", ["import z", "import z\nimport a", "import z\nimport b"]);
    assert_eq!(result.unwrap(), "import z\nimport b\nimport a");
}

#[test]
fn a_line_does_not_follow_its_neighbour_into_another_function() {
    let marked = "«import a\n|import b\n»def close():\n    stop()\n«|\ndef other():\n    wait()\n»    flush()\n«    reset()\n|»";
    assert!(merged("a.py", marked).is_err());
}

#[test]
fn an_entry_stays_under_its_own_table_or_heading() {
    for (path, head, entry, section) in [
        ("a.toml", "[a]\nx = 1\n", "y = 1\n", "\n[b]\nz = 1\n"),
        ("a.md", "# A\n- x\n", "- y\n", "\n# B\n- z\n"),
    ] {
        for marked in [format!("{head}«{entry}|{section}»"), format!("{head}«{section}|{entry}»")]
        {
            assert_eq!(merged(path, &marked).unwrap(), [head, entry, section].concat());
        }
    }
}
