//! The server of `onepen ui`, over raw HTTP. tests/hosts/ui drives its page in a browser.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::{Child, Stdio},
};

use onepen_testkit::{PATIENCE, Ran, Scratch};
use serde_json::{Value, json};

use crate::scratch;

/// A running `onepen ui`. Dropping it kills it.
struct Ui {
    child: Child,
    /// Such as `127.0.0.1:4321`.
    host: String,
    token: String,
}

struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Ui {
    fn start(tree: &Scratch) -> Self {
        let mut command = tree.command(&["ui"]);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut ui = Self { child, host: String::new(), token: String::new() };
        let mut address = String::new();
        BufReader::new(ui.child.stdout.take().unwrap()).read_line(&mut address).unwrap();
        let ["http:", "", host, token, "\n"] = address.split('/').collect::<Vec<_>>()[..] else {
            panic!("it printed {address:?}");
        };
        (ui.host, ui.token) = (host.into(), token.into());
        ui
    }

    /// Sends `request`, such as `GET /`, with no other headers than these.
    fn send(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let length = body.len();
        let request = format!(
            "{request} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn get(&self, name: &str) -> Answer {
        self.send(&format!("GET /{}/{name}", self.token), &[("Host", &self.host)], "")
    }

    /// Posts as the page does.
    fn post(&self, name: &str, body: &str) -> Answer {
        let headers = [("Host", &*self.host), ("Origin", &format!("http://{}", self.host))];
        self.send(&format!("POST /{}/{name}", self.token), &headers, body)
    }

    fn call(&self, name: &str, params: Value) -> Value {
        serde_json::from_str(&self.post(name, &params.to_string()).body).unwrap()
    }
}

impl Drop for Ui {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn only_the_pages_own_request_with_its_token_has_any_effect() {
    let tree = scratch();
    let (ui, other) = (Ui::start(&tree), Ui::start(&tree));
    assert!(ui.host.starts_with("127.0.0.1:") && ui.token.len() == 32, "{} {}", ui.host, ui.token);
    let mut ann = tree.mcp("ann");
    ann.call("claim_files", json!({"paths": ["a.txt"], "ttl_seconds": 3600})).ok();

    let free = |token: &str, host: Option<&str>, origin: Option<&str>| {
        let headers = [host.map(|it| ("Host", it)), origin.map(|it| ("Origin", it))];
        let headers: Vec<_> = headers.into_iter().flatten().collect();
        ui.send(&format!("POST /{token}/releaseFiles"), &headers, r#"{"paths":["a.txt"]}"#).status
    };
    let (host, origin) = (Some(&*ui.host), format!("http://{}", ui.host));
    for token in ["", &ui.token[..31], &format!("{}0", ui.token), &other.token] {
        assert_eq!(free(token, host, Some(&origin)), 403, "the token {token:?}");
    }
    for name in ["site.invalid", "127.0.0.1.site.invalid", "localhost.site.invalid:80"] {
        assert_eq!(free(&ui.token, Some(name), Some(&format!("http://{name}"))), 403, "{name}");
    }
    assert_eq!(free(&ui.token, None, Some("http://")), 403, "no host");
    let neighbour = format!("http://{}", other.host);
    for origin in [None, Some("null"), Some("http://site.invalid"), Some(&*neighbour)] {
        assert_eq!(free(&ui.token, host, origin), 403, "the origin {origin:?}");
    }
    assert_eq!(ui.get("releaseFiles").status, 405);
    assert_eq!(tree.status()["claims"][0]["session"], "ann");

    // As through a tunnel, which has a port of its own.
    assert_eq!(free(&ui.token, Some("localhost:8000"), Some("http://localhost:8000")), 200);
    assert_eq!(tree.status()["claims"], json!([]));
}

#[test]
fn the_files_need_the_token_too_and_every_answer_carries_the_policy() {
    let tree = scratch();
    let ui = Ui::start(&tree);
    let bare = |path: &str| ui.send(&format!("GET {path}"), &[("Host", &ui.host)], "");
    let rebound = ui.send(&format!("GET /{}/", ui.token), &[("Host", "site.invalid")], "");
    for (answer, status, says) in [
        (ui.get(""), 200, "<title>onepen</title>"),
        (ui.get("main.js"), 200, "import"),
        (ui.post("now", "{}"), 200, r#""branch":"main""#),
        (ui.get("../Cargo.toml"), 404, ""),
        (bare("/"), 403, "address that `onepen ui` printed"),
        (bare("/main.js"), 403, "address that `onepen ui` printed"),
        (rebound, 403, "only as 127.0.0.1 or localhost"),
    ] {
        let Answer { head, body, .. } = &answer;
        assert!(answer.status == status && body.contains(says), "{head}\n{body}");
        for header in ["default-src 'none'", "frame-ancestors 'none'", "nosniff", "no-store"] {
            assert!(head.contains(header), "{header} is not in {head}");
        }
        assert!(!head.contains("unsafe-") && !head.contains("access-control"), "{head}");
    }
}

#[test]
fn only_a_persons_calls_are_passed_on_and_a_bad_one_gets_a_refusal() {
    let tree = scratch();
    let ui = Ui::start(&tree);
    for method in ["stop", "readFile", "applyFileChange", "beginCommand"] {
        assert_eq!(ui.post(method, "{}").status, 404, "{method}");
    }
    let oversized = format!("{{\"text\":\"{}", "x".repeat((1 << 20) - 8));
    for (body, code) in [
        ("{", "INVALID_ARGUMENT"),
        (r#"{"requestId":"1","to":"ann","text":"hi","as":"bob"}"#, "INVALID_ARGUMENT"),
        (r#"{"requestId":"1","to":"nobody","text":"hi"}"#, "NOT_FOUND"),
        (&oversized, "TOO_LARGE"),
    ] {
        let answer: Value = serde_json::from_str(&ui.post("sendMessage", body).body).unwrap();
        assert_eq!(answer["error"]["code"], code, "{answer}");
    }
}

#[test]
fn an_open_page_does_not_start_a_stopped_coordinator_until_it_is_asked_to() {
    let tree = scratch();
    let ui = Ui::start(&tree);
    let shown = ui.call("now", json!({}));
    assert_eq!(shown["result"]["status"]["coordinator"], tree.status()["coordinator"]);
    tree.run(&["stop"]).ok();
    assert_eq!(ui.call("now", json!({}))["error"]["code"], "COORDINATOR_UNAVAILABLE");
    assert_eq!(tree.status()["coordinator"], Value::Null);
    assert_eq!(ui.call("start", json!({})), json!({"result": {}}));
    assert_eq!(ui.call("now", json!({}))["result"]["status"]["coordinator"]["epoch"], 2);
}

#[test]
fn a_taken_port_and_an_agents_shell_are_refused_before_anything_starts() {
    let tree = scratch();
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let under_exec = Ran::of(tree.command(&["ui", "--port", &port]).env("ONEPEN_COMMAND", "1"));
    for (ran, says) in [
        (tree.run(&["ui", "--port", &port]), "Choose another with --port"),
        (under_exec, "`onepen ui` is for a person"),
    ] {
        assert!(ran.code == Some(1) && ran.stdout.is_empty() && ran.stderr.contains(says), "{ran}");
    }
    assert_eq!(tree.status()["coordinator"], Value::Null);
}
