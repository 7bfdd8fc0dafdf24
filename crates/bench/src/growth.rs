//! How time, memory and storage grow with files and with history.

use anyhow::{Context, Result, ensure};
use onepen_workspace::{JOURNAL, Workspace};
use serde_json::json;

use crate::{
    mcp::Mcp,
    report::{Figure, Row},
    rig::{Checkout, Counter, FILE_BYTES, Rig, run, source},
    sample::{in_turns, timed},
};

const LARGEST: usize = 8 << 20;

/// Reads a whole file, a reply at a time, by byte ranges so that a line may be of any length.
fn read_all(mcp: &mut Mcp, file: &str, text: &str) -> Result<()> {
    let mut start = 0;
    while start < text.len() {
        let range = json!({"start": start, "end": text.len()});
        let reply = mcp.try_call("read", json!({"file_path": file, "byte_range": range}))?;
        ensure!(!reply.is_error, "read failed: {}", reply.text);
        let Some((_, rest)) = reply.text.split_once(&format!("\n(Bytes {start} to ")) else {
            break;
        };
        start = rest.split(' ').next().unwrap_or_default().parse()?;
    }
    Ok(())
}

/// Two sessions that have read one file, and take turns on it.
struct Pair {
    file: &'static str,
    editor: (Mcp, Counter),
    writer: (Mcp, Counter, String),
}

impl Pair {
    fn new(checkout: &Checkout, file: &'static str, bytes: usize) -> Result<Self> {
        let text = source(bytes, 1);
        checkout.write(file, &text)?;
        let mut writer = checkout.mcp(&format!("writer-{file}"))?;
        read_all(&mut writer, file, &text)?;
        let last = text.matches(" count_").count() - 1;
        Ok(Self {
            file,
            editor: (checkout.reader(&format!("editor-{file}"), file)?, Counter::new(5)),
            writer: (writer, Counter::new(last), text),
        })
    }

    fn edit(&mut self) -> Result<f64> {
        self.editor.0.edit(self.file, self.editor.1.step())
    }

    /// A whole-file write from a view that the other session's edit has left behind.
    fn merge(&mut self) -> Result<f64> {
        self.edit()?;
        let (mcp, counter, text) = &mut self.writer;
        let (old, new) = counter.step();
        *text = text.replace(&old, &new);
        mcp.call("write", json!({"file_path": self.file, "content": text}))
    }
}

pub fn size(rig: &Rig) -> Result<Vec<Row>> {
    // In one checkout, the large file's merges would push the small one's view out of memory.
    let checkouts = [rig.checkout()?, rig.checkout()?];
    let (mut small, mut large) = (
        Pair::new(&checkouts[0], "small.rs", 800_000)?,
        Pair::new(&checkouts[1], "large.rs", rig.scale(LARGEST))?,
    );
    let edits = in_turns(rig.scale(6), 5, [&mut || small.edit(), &mut || large.edit()])?;
    let merges = in_turns(rig.scale(6), 3, [&mut || small.merge(), &mut || large.merge()])?;
    for (pair, checkout) in [&small, &large].into_iter().zip(&checkouts) {
        [pair.editor.1, pair.writer.1]
            .iter()
            .try_for_each(|counter| counter.check(checkout, pair.file))?;
    }
    let row = |work, [small, large]: [crate::sample::Times; 2]| {
        Row::time(work, large.median(), ("800 KB", small.median()), 12.0)
    };
    Ok(vec![row("Edit at 8 MiB", edits), row("Merged write at 8 MiB", merges)])
}

/// In each case a session has read the file, another writes `theirs`, and the first writes `mine`.
pub fn worst_cases(rig: &Rig) -> Result<Vec<Row>> {
    let (line, same) = ("x".repeat(rig.scale(LARGEST) - 9), "same\n".repeat(rig.scale(1_000_000)));
    let rewrite = |seed| source(rig.scale(LARGEST), seed).replace("count_", &format!("c{seed}_"));
    let cases = [
        ("one 8 MiB line", [format!("a{line}"), format!("b{line}"), format!("a{line}z")], true),
        (
            "a million identical lines",
            [same.clone(), format!("first\n{same}"), format!("{same}last\n")],
            false,
        ),
        ("two total rewrites", [rewrite(1), rewrite(2), rewrite(3)], true),
    ];
    let (mut rows, mut peak) = (Vec::new(), 0.0);
    for (case, [base, theirs, mine], conflicts) in cases {
        let checkout = rig.checkout()?;
        checkout.write("a", &base)?;
        let (mut ann, mut bob) = (checkout.mcp("ann")?, checkout.mcp("bob")?);
        [&mut ann, &mut bob].into_iter().try_for_each(|mcp| read_all(mcp, "a", &base))?;
        let written = bob.call("write", json!({"file_path": "a", "content": theirs}))?;
        let missed = ann.try_call(
            "edit",
            json!({"file_path": "a", "old_string": "same\nsame\nxxxy", "new_string": ""}),
        )?;
        let merged = ann.try_call("write", json!({"file_path": "a", "content": mine}))?;
        ensure!(
            missed.is_error && merged.text.starts_with("VERSION_CONFLICT") == conflicts,
            "{case}: {}",
            merged.text
        );
        let slowest = written.max(missed.seconds).max(merged.seconds);
        rows.push(Row::at_most(format!("Slowest call on {case}"), Figure::Seconds(slowest), 3.0));
        // Whose lines are whose is worked out after the reply.
        checkout.await_rest()?;
        peak = checkout.coordinator_memory("VmHWM")?.max(peak);
    }
    rows.push(Row::at_most("The coordinator's peak memory in those", Figure::Bytes(peak), 200e6));
    Ok(rows)
}

/// The database of a checkout whose coordinator is stopped.
pub fn journal(checkout: &Checkout) -> Result<rusqlite::Connection> {
    let state = Workspace::discover(&checkout.root)?.state_dir().context("no state")?;
    Ok(rusqlite::Connection::open(state.join(JOURNAL))?)
}

/// A checkout with `count` changes on record. A hundred are made for real, by two sessions on two
/// files, and the rest are copies of their rows under older numbers.
pub fn with_history(rig: &Rig, count: usize) -> Result<Checkout<'_>> {
    let checkout = rig.checkout()?;
    ["a.rs", "b.rs"].iter().try_for_each(|file| checkout.write(file, &source(FILE_BYTES, 1)))?;
    checkout.commit_all()?;
    for (name, file) in [("ann", "a.rs"), ("bob", "b.rs")] {
        let (mut mcp, mut counter) = (checkout.reader(name, file)?, Counter::new(0));
        (0..50).try_for_each(|_| mcp.edit(file, counter.step()).map(drop))?;
    }
    checkout.stop()?;
    let db = journal(&checkout)?;
    db.execute_batch(&format!(
        "PRAGMA cache_size = -500000; BEGIN;
         CREATE TEMP TABLE real AS SELECT row_number() OVER (ORDER BY seq) - 1 AS place, seq FROM changes;
         CREATE TEMP TABLE copies AS
             WITH RECURSIVE numbers (n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
             SELECT n, seq FROM numbers JOIN real ON place = n % 100 WHERE n < {count};"
    ))?;
    for table in ["changes", "files", "intents", "events"] {
        let mut names = db.prepare("SELECT name FROM pragma_table_info(?)")?;
        let copy = |name: String| match (table, name.as_str()) {
            (_, "seq") => "n".into(),
            ("changes", "id") => "lower(hex(randomblob(8)))".into(),
            ("events", "id") => "NULL".into(),
            _ => name,
        };
        let columns = names
            .query_map([table], |row| row.get(0).map(copy))?
            .collect::<Result<Vec<_>, _>>()?
            .join(", ");
        db.execute(
            &format!(
                "INSERT INTO {table} SELECT {columns} FROM copies CROSS JOIN {table} USING (seq)"
            ),
            [],
        )?;
    }
    // A coordinator would have gone through these events as they came.
    db.execute_batch(
        "UPDATE tracker SET event = (SELECT max(id) FROM events);
         UPDATE upkeep SET (noted, packed, searchable) = (SELECT event, event, event FROM tracker);
         COMMIT",
    )?;
    ensure!(
        db.query_row("SELECT count(*) FROM changes", [], |row| row.get::<_, usize>(0))?
            == count.max(100),
        "the copies are missing"
    );
    Ok(checkout)
}

pub fn history(rig: &Rig) -> Result<Vec<Row>> {
    let (short, long) = (with_history(rig, 1_000)?, with_history(rig, rig.scale(1_000_000))?);
    let mut sides = Vec::new();
    for checkout in [&short, &long] {
        sides.push([
            (checkout.reader("ann", "a.rs")?, Counter::new(1)),
            (checkout.reader("bob", "a.rs")?, Counter::new(2)),
        ]);
    }
    type Call = fn(&mut [(Mcp, Counter); 2]) -> Result<f64>;
    let calls: [(&str, Call); 4] = [
        ("read", |[(ann, _), _]| ann.read("a.rs")),
        ("edit", |[(ann, counter), _]| ann.edit("a.rs", counter.step())),
        ("stale edit", |pair| {
            pair.iter_mut().try_fold(0.0, |_, (mcp, counter)| mcp.edit("a.rs", counter.step()))
        }),
        ("sessions", |[(ann, _), _]| ann.call("sessions", json!({}))),
    ];
    let mut worst = ("", 0.0, 1.0);
    for (name, call) in calls {
        let [first, second] = &mut sides[..] else { unreachable!("there are two sides") };
        let [short, long] =
            in_turns(rig.scale(25), 20, [&mut || call(first), &mut || call(second)])?;
        if long.median() / short.median() > worst.1 / worst.2 {
            worst = (name, long.median(), short.median());
        }
    }
    let mut rows = vec![Row::time(
        format!("Most slowed call with 1,000,000 changes ({})", worst.0),
        worst.1,
        ("1,000", worst.2),
        1.5,
    )];
    drop(sides);
    drop((short, long));

    let (short, long) = (with_history(rig, 100)?, with_history(rig, rig.scale(100_000))?);
    let _live = [short.reader("ann", "a.rs")?, long.reader("ann", "a.rs")?];
    for command in ["log", "status"] {
        let time = |checkout: &Checkout| timed(|| run(&mut checkout.onepen(&[command])));
        let [short, long] =
            in_turns(rig.scale(10), 5, [&mut || time(&short), &mut || time(&long)])?;
        rows.push(Row::time(
            format!("`onepen {command}` with 100,000 changes"),
            long.median(),
            ("100", short.median()),
            2.0,
        ));
    }
    Ok(rows)
}

pub fn store(rig: &Rig) -> Result<Vec<Row>> {
    let checkout = rig.checkout()?;
    checkout.write("a.rs", &source(100_000, 1))?;
    let mut mcp = checkout.mcp("ann")?;
    read_all(&mut mcp, "a.rs", &checkout.text("a.rs")?)?;
    let mut counters: Vec<_> = (0..500).map(Counter::new).collect();
    for edit in 0..rig.scale(1_000) {
        mcp.edit("a.rs", counters[edit * 7 % 500].step())?;
    }
    drop(mcp);
    checkout.stop()?;
    Ok(vec![Row::at_most(
        "State after 1,000 edits of a 100 KB file",
        Figure::Bytes(checkout.state_bytes()?),
        10e6,
    )])
}
