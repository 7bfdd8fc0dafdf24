//! How the live page's calls grow with history. Its files and the browser's work do not.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{
    growth::{journal, with_history},
    report::Row,
    rig::{Checkout, Rig},
    sample::{in_turns, timed},
};

/// What is typed, and how many changes that finds in either history.
const SEARCHES: [(&str, &str, usize); 4] = [
    ("a part of most paths", ".rs", 98),
    ("a session", "ann", 50),
    ("an old file, through its move", "moved.md", 2),
    ("what is not there", "no such thing", 0),
];

/// A running `onepen ui`. Dropping it kills it.
struct Page {
    child: Child,
    host: String,
    token: String,
}

impl Page {
    fn start(checkout: &Checkout) -> Result<Self> {
        let child =
            checkout.onepen(&["ui"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut page, mut address) =
            (Self { child, host: String::new(), token: String::new() }, String::new());
        BufReader::new(page.child.stdout.take().context("no stdout")?).read_line(&mut address)?;
        let ["http:", "", host, token, _] = address.split('/').collect::<Vec<_>>()[..] else {
            bail!("`onepen ui` printed {address:?}");
        };
        (page.host, page.token) = (host.into(), token.into());
        Ok(page)
    }

    fn call(&self, method: &str, params: Value) -> Result<Value> {
        let (Self { host, token, .. }, body) = (self, params.to_string());
        let request = format!(
            "POST /{token}/{method} HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\n\
             Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut stream, mut answer) = (TcpStream::connect(host)?, String::new());
        stream.write_all(request.as_bytes())?;
        stream.read_to_string(&mut answer)?;
        let mut answer: Value =
            serde_json::from_str(answer.split_once("\r\n\r\n").context("no body")?.1)?;
        ensure!(answer["error"].is_null(), "{method}: {}", answer["error"]);
        Ok(answer["result"].take())
    }

    /// The calls with which the page fills every panel.
    fn open(&self) -> Result<f64> {
        timed(|| {
            for method in ["now", "review", "listMessages"] {
                self.call(method, json!({}))?;
            }
            let newest = &self.call("searchChanges", json!({"limit": 100}))?["changes"][0];
            self.call(
                "showDiff",
                json!({"change": newest["id"], "sessions": [newest["sessionId"]]}),
            )
        })
    }

    fn search(&self, text: &str, expected: usize) -> Result<f64> {
        timed(|| {
            // Where more would fit, the longer history must not be asked for more than the other.
            let limit = if expected > 2 { expected } else { 100 };
            let found = self.call("searchChanges", json!({"text": text, "limit": limit}))?;
            let found = found["changes"].as_array().map(Vec::len);
            ensure!(found == Some(expected), "{text:?} found {found:?} changes");
            Ok(())
        })
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if let Err(error) = self.child.kill().and_then(|()| self.child.wait()) {
            eprintln!("`onepen ui` was not ended: {error}");
        }
    }
}

/// The copied changes are spread over 10,000 files, and every hundredth is a move. The two oldest
/// changes are a file's making and its move.
fn with_varied_history(rig: &Rig, count: usize) -> Result<Checkout<'_>> {
    let checkout = with_history(rig, count)?;
    journal(&checkout)?.execute_batch(&format!(
        "UPDATE files SET path = format('src/part%d/file%d.rs', seq % 100, seq % 10000),
                          source = iif(seq % 100 = 0, format('lib/file%d.rs', seq), NULL)
             WHERE seq < {count};
         UPDATE files SET path = 'docs/made.md', source = NULL
             WHERE seq = (SELECT min(seq) FROM files);
         UPDATE files SET path = 'docs/moved.md', source = 'docs/made.md'
             WHERE seq = (SELECT seq FROM files ORDER BY seq LIMIT 1 OFFSET 1);
         UPDATE upkeep SET searchable = 0"
    ))?;
    Ok(checkout)
}

pub fn page(rig: &Rig) -> Result<Vec<Row>> {
    let checkouts = [with_varied_history(rig, 100)?, with_varied_history(rig, rig.scale(100_000))?];
    let [short, long] = [Page::start(&checkouts[0])?, Page::start(&checkouts[1])?];
    // A coordinator would have indexed these changes as they came.
    for (page, checkout) in [&short, &long].into_iter().zip(&checkouts) {
        page.search("moved.md", 2)?;
        checkout.await_rest()?;
    }
    let compare = |what: String, work: &dyn Fn(&Page) -> Result<f64>| {
        let [short, long] =
            in_turns(rig.scale(10), 5, [&mut || work(&short), &mut || work(&long)])?;
        let what = format!("The page with 100,000 changes: {what}");
        anyhow::Ok(Row::time(what, long.median(), ("100", short.median()), 2.0))
    };
    let mut rows = vec![compare("opening it".into(), &Page::open)?];
    for (what, text, found) in SEARCHES {
        rows.push(compare(format!("finding {what}"), &|page| page.search(text, found))?);
    }
    Ok(rows)
}
