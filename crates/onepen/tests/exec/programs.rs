//! Programs that watch or confine processes themselves work under tracing.
//!
//! A machine may lack them, so these tests run as the suite `programs` of `cargo xtask test`.

use crate::{LIB, Team, overruled, quiet};

const WRITER: &str = r#"#include <stdio.h>
int main(void) { FILE *made = fopen("made", "w"); fputs("by the program", made); return fclose(made); }
"#;

#[test]
#[ignore = "needs cc and gdb"]
fn a_debugger_and_a_sanitizer_work_and_their_programs_writes_are_seen() {
    for run in [
        "cc -g -o ../writer ../writer.c && gdb -q -batch -ex 'break main' -ex run -ex continue ../writer",
        "cc -fsanitize=address -o ../writer ../writer.c && ../writer",
    ] {
        let team = Team::new();
        team.tree.write("../writer.c", WRITER);
        quiet(team.bob(run));
        assert_eq!(
            (team.tree.read("made"), team.author("made")),
            ("by the program".into(), "bob".into())
        );
    }
}

#[test]
#[ignore = "needs bwrap"]
fn a_sandbox_hides_no_write_wherever_it_mounts_the_tree() {
    for place in ["\"$PWD\"", "/mnt/tree"] {
        let team = Team::new();
        let mounts = format!(
            "--ro-bind / / --dev /dev --tmpfs /mnt --bind \"$PWD\" {place} --chdir {place}"
        );
        overruled(
            team.bob(&format!("bwrap {mounts} sh -c 'echo more >> README; git checkout -q src'")),
            LIB,
        );
        team.assert_work_is_there();
        assert!(team.author("README").starts_with("bob"));
    }
}
