//! A busy day: sessions test, edit, stash, revert and wipe in one tree while a person saves files.
//!
//! Each write adds a word of its own, so the tree and the log can be checked against who wrote what.

mod tally;

use std::{
    fs,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use fastrand::Rng;
use serde_json::json;
use tally::{Day, PERSON, Tally, Written};

use crate::{
    mcp::Mcp,
    report::Row,
    rig::{Checkout, Rig},
};

const SEEDS: usize = 20;
/// So many days run at once. They mostly sleep.
const AT_ONCE: usize = 2;
const STEPS: usize = 10;
const SHARED_FILES: usize = 10;
const SAVE_EVERY_MS: std::ops::Range<u64> = 400..1_600;

pub fn run(rig: &Rig) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for trace in [true, false] {
        let mut tally = Tally::default();
        for seeds in Vec::from_iter(0..rig.scale(SEEDS).max(2)).chunks(AT_ONCE) {
            for day in together(seeds.iter().map(|seed| move || day(rig, *seed, trace)))? {
                tally += day;
            }
        }
        rows.extend(tally.rows(trace));
    }
    Ok(rows)
}

fn together<T: Send>(
    jobs: impl Iterator<Item = impl FnOnce() -> Result<T> + Send>,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let running: Vec<_> = jobs.map(|job| scope.spawn(job)).collect();
        running
            .into_iter()
            .map(|job| job.join().map_err(|_| anyhow!("a thread panicked"))?)
            .collect()
    })
}

fn day(rig: &Rig, seed: usize, trace: bool) -> Result<Tally> {
    let checkout = rig.checkout()?;
    let names: Vec<_> = (0..[4, 8][seed % 2]).map(|number| format!("agent{number}")).collect();
    let slots = |authors: &[String]| -> String {
        authors
            .iter()
            .map(|author| format!("{}def {author}_part():\n    pass\n\n", slot(author)))
            .collect()
    };
    let everybody = [&names[..], &[PERSON.to_owned()]].concat();
    for number in 0..SHARED_FILES {
        checkout.write(&shared_file(number), &slots(&everybody))?;
    }
    for name in &names {
        checkout.write(&own_file(name), &slots(std::slice::from_ref(name)))?;
    }
    checkout.write(".gitignore", "build/\n")?;
    checkout.write(".onepen.toml", &format!("trace = {trace}\n"))?;
    checkout.commit_all()?;

    let (day, git) = (Mutex::new(Day::default()), Mutex::new(()));
    let agent = |(number, name): (usize, &String)| -> Result<Agent> {
        let random = Rng::with_seed((seed * 100 + number) as u64);
        Ok(Agent {
            name: name.clone(),
            mcp: checkout.mcp(name)?,
            checkout: &checkout,
            day: &day,
            git: &git,
            random,
        })
    };
    let mut agents = names.iter().enumerate().map(agent).collect::<Result<Vec<_>>>()?;
    agents[0].shell("true")?;
    thread::scope(|scope| {
        let work = scope.spawn(|| {
            together(agents.iter_mut().map(|agent| || (0..STEPS).try_for_each(|_| agent.step())))
        });
        let mut random = Rng::with_seed(seed as u64);
        while !work.is_finished() {
            save(&checkout, &day, &mut random)?;
            thread::sleep(Duration::from_millis(random.u64(SAVE_EVERY_MS)));
        }
        work.join().map_err(|_| anyhow!("an agent panicked"))?
    })?;
    agents[0].shell("true")?;
    drop(agents);
    Tally::of(&checkout, &day.into_inner().map_err(|_| anyhow!("an agent panicked"))?)
}

fn shared_file(number: usize) -> String {
    format!("src/shared{number}.py")
}

fn own_file(name: &str) -> String {
    format!("src/{name}.py")
}

fn slot(author: &str) -> String {
    format!("# {author} writes here\n")
}

fn note<T>(day: &Mutex<Day>, note: impl FnOnce(&mut Day) -> T) -> T {
    note(&mut day.lock().unwrap_or_else(std::sync::PoisonError::into_inner))
}

/// Editors save in place, or by a rename.
fn save(checkout: &Checkout, day: &Mutex<Day>, random: &mut Rng) -> Result<()> {
    let (word, file) =
        (note(day, |day| day.word(PERSON)), shared_file(random.usize(..SHARED_FILES)));
    // A wipe may have it gone, or half written, for a moment.
    let text = checkout.text(&file).unwrap_or_default();
    if !text.contains(&slot(PERSON)) {
        return Ok(());
    }
    let text = text.replace(&slot(PERSON), &format!("{}{word}\n", slot(PERSON)));
    if random.bool() {
        checkout.write(&file, &text)?;
    } else {
        checkout.write("../saved", &text)?;
        fs::rename(checkout.root.join("../saved"), checkout.root.join(&file))?;
    }
    note(day, |day| day.writes.push(Written::new(word, PERSON, &file, false)));
    Ok(())
}

struct Agent<'a> {
    name: String,
    mcp: Mcp,
    checkout: &'a Checkout<'a>,
    day: &'a Mutex<Day>,
    /// All share one stash, in which two at once would pop each other's entry.
    git: &'a Mutex<()>,
    random: Rng,
}

impl Agent<'_> {
    fn step(&mut self) -> Result<()> {
        let (name, own) = (self.name.clone(), own_file(&self.name));
        let word = note(self.day, |day| day.word(&name));
        let file = match self.random.usize(..SHARED_FILES * 3 / 2) {
            number if number < SHARED_FILES => shared_file(number),
            _ => own.clone(),
        };
        let sed = format!("sed -i '/^# {name} writes/a {word}' {file}");
        let tests =
            format!("mkdir -p build; sleep {}; date > build/{name}.log", self.random.u8(2..5));
        let written = match self.random.u8(..100) {
            0..22 => self.shell(&tests).map(|_| None)?,
            22..42 => self.shell(&sed)?.then_some((file, true)),
            42..47 => self.shell(&format!("{sed} && {tests}"))?.then_some((file, true)),
            47..51 => self.shell(&format!("{tests}; {sed}"))?.then_some((file, true)),
            51..66 => {
                let file = format!("src/new/{word}.py");
                let heredoc = format!("mkdir -p src/new && cat > {file} <<'END'\n{word}\nEND");
                self.shell(&heredoc)?.then_some((file, true))
            }
            66..82 => self.edit(&file, &word)?.then_some((file, false)),
            82..86 => {
                let _alone = self.git.lock();
                let stash = format!(
                    "git diff --quiet -- {own} || (git stash push -q -- {own} && until git stash pop -q; do sleep 0.1; done)"
                );
                self.shell(&stash).map(|_| None)?
            }
            86..94 => self.revert(&own).map(|()| None)?,
            94.. => self.wipe().map(|()| None)?,
        };
        if let Some((file, by_shell)) = written {
            note(self.day, |day| day.writes.push(Written::new(word, &name, &file, by_shell)));
        }
        thread::sleep(Duration::from_millis(self.random.u64(..300)));
        Ok(())
    }

    /// Says whether the script itself succeeded, whatever onepen made of it.
    fn shell(&self, script: &str) -> Result<bool> {
        let script = format!("set -e\n{script}\necho succeeded");
        let mut command =
            self.checkout.onepen(&["exec", "--session", &self.name, "--", "sh", "-c"]);
        command.envs(["AUTHOR", "COMMITTER"].map(|who| (format!("GIT_{who}_NAME"), "bench")));
        command.env("EMAIL", "bench@example.com");
        Ok(command.arg(script).output()?.stdout.ends_with(b"succeeded\n"))
    }

    fn edit(&mut self, file: &str, word: &str) -> Result<bool> {
        let slot = slot(&self.name);
        self.mcp.try_call("read", json!({"file_path": file}))?;
        let edit =
            json!({"file_path": file, "old_string": slot, "new_string": format!("{slot}{word}\n")});
        Ok(!self.mcp.try_call("edit", edit)?.is_error)
    }

    fn revert(&mut self, file: &str) -> Result<()> {
        let word = note(self.day, |day| day.word(&self.name));
        if !self.shell(&format!("sed -i '$a {word}' {file}"))? {
            return Ok(());
        }
        note(self.day, |day| day.writes.push(Written::new(word.clone(), &self.name, file, true)));
        let reverted = self.shell(&format!("git checkout -q -- {file}"))?;
        note(self.day, |day| {
            day.give_up(&self.name, Some(file));
            day.reverts.extend(reverted.then_some(word));
        });
        Ok(())
    }

    fn wipe(&mut self) -> Result<()> {
        let pause = if self.random.bool() { "sleep 2; " } else { "" };
        let wipes =
            ["git checkout -q .", "git reset -q --hard", "git checkout -q . && git clean -fdq"];
        let (wipe, began) = (wipes[self.random.usize(..wipes.len())], Instant::now());
        // Git gives up at once while another holds its index.
        while !self.shell(&format!("{pause}{wipe}"))? && began.elapsed() < Duration::from_secs(5) {}
        note(self.day, |day| day.give_up(&self.name, None));
        Ok(())
    }
}
