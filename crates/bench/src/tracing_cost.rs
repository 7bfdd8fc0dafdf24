//! What tracing adds to a command: the same work under `exec`, with it and with `trace = false`.

use std::{env, fs, path::Path, process::Command};

use anyhow::Result;

use crate::{
    report::Row,
    rig::{Checkout, Rig, run, source},
    sample::{in_turns, timed},
};

/// The compile and the test suite are those of this crate of onepen's own.
const CRATE: &str = "onepen-text";

pub fn run_all(rig: &Rig) -> Result<Vec<Row>> {
    let checkout = |trace: bool| -> Result<Checkout> {
        let checkout = rig.checkout()?;
        checkout.write(".onepen.toml", &format!("trace = {trace}\n"))?;
        checkout.write(".gitignore", "target/\n")?;
        for version in 0..2 {
            for number in 0..rig.scale(5_000) {
                let text = source(2_000, (2 * number + version) as u64);
                checkout.write(&format!("part{}/file{number}.rs", number % 100), &text)?;
            }
            checkout.commit_all()?;
        }
        checkout.git(&["branch", "older", "HEAD~1"])?;
        run(&mut exec(&checkout, &["git", "switch", "--quiet", "older"]))?;
        Ok(checkout)
    };
    let (traced, untraced) = (checkout(true)?, checkout(false)?);
    let compare = |what: &str, most: f64, work: &dyn Fn(&Checkout) -> Result<f64>| -> Result<Row> {
        let [with, without] =
            in_turns(rig.scale(3), 1, [&mut || work(&traced), &mut || work(&untraced)])?;
        Ok(Row::time(
            format!("{what}, traced"),
            with.median(),
            ("untraced", without.median()),
            most,
        ))
    };
    let compile = |checkout: &Checkout| {
        let target = checkout.root.join("target");
        if target.exists() {
            fs::remove_dir_all(target)?;
        }
        timed(|| run(&mut cargo(checkout, "--no-run")))
    };
    Ok(vec![
        compare("A checkout of 5,000 files", 1.5, &|checkout| {
            timed(|| run(&mut exec(checkout, &["git", "switch", "--quiet", "-"])))
        })?,
        compare("A compile with Cargo", 1.05, &compile)?,
        compare("A test suite", 1.05, &|checkout| timed(|| run(&mut cargo(checkout, "--quiet"))))?,
    ])
}

fn exec(checkout: &Checkout, command: &[&str]) -> Command {
    checkout.onepen(&[&["exec", "--session", "ann", "--"], command].concat())
}

fn cargo(checkout: &Checkout, option: &str) -> Command {
    let mut command =
        exec(checkout, &[env!("CARGO"), "test", "--offline", "--package", CRATE, option]);
    command.arg("--manifest-path").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml"));
    let is_rusts =
        |name: &str| name == "HOME" || name == "CARGO_HOME" || name.starts_with("RUSTUP_");
    command.envs(env::vars().filter(|(name, _)| is_rusts(name)));
    command.env("CARGO_TARGET_DIR", checkout.root.join("target"));
    command
}
