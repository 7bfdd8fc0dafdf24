use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
};

use onepen_protocol::limits::{REPLY_BYTES, REPLY_LINES};
use serde_json::{Value, json};

use crate::{PATIENCE, until};

/// An MCP client of one `onepen mcp` process. Dropping it kills that process.
pub struct Mcp {
    pub child: Child,
    incoming: Receiver<String>,
    /// Messages that came while another was waited for.
    skipped: VecDeque<Value>,
    last_id: u64,
}

#[derive(Debug)]
pub struct ToolReply {
    pub text: String,
    pub is_error: bool,
}

impl ToolReply {
    /// The text of a call that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(!self.is_error, "{}", self.text);
        self.text
    }

    /// The text of a call that must have been refused with `code`.
    #[track_caller]
    pub fn refused(self, code: &str) -> String {
        let refused = self.is_error && self.text.starts_with(&format!("{code}: "));
        assert!(refused, "expected {code}, got: {}", self.text);
        self.text
    }
}

impl Mcp {
    /// Starts the server without a handshake.
    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (lines, incoming) = mpsc::channel();
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| lines.send(line))
        });
        Self { child, incoming, skipped: VecDeque::new(), last_id: 0 }
    }

    pub fn start(command: Command) -> Self {
        let mut mcp = Self::spawn(command);
        mcp.initialize(json!({}));
        mcp
    }

    /// Shakes hands as the client `test`, and returns the server's result.
    pub fn initialize(&mut self, capabilities: Value) -> Value {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client});
        let mut response = self.request("initialize", params);
        self.notify("notifications/initialized", json!({}));
        response["result"].take()
    }

    /// Writes bytes as they are.
    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) {
        self.child.stdin.as_ref().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_raw(format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "method": method, "params": params})
        ));
    }

    /// Sends requests in one write, as a host does for one model response, and returns their ids.
    pub fn send_all(
        &mut self,
        requests: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Vec<u64> {
        let first = self.last_id + 1;
        let mut lines = String::new();
        for (method, params) in requests {
            self.last_id += 1;
            let request =
                json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
            lines += &format!("{request}\n");
        }
        self.send_raw(lines);
        (first..=self.last_id).collect()
    }

    /// The first message from the server that is `wanted`.
    #[track_caller]
    pub fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.skipped.iter().position(&wanted) {
                return self.skipped.remove(at).unwrap();
            }
            let line = self.incoming.recv_timeout(PATIENCE).expect("the server sends it");
            self.skipped.push_back(serde_json::from_str(&line).unwrap());
        }
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.receive(|message| message["id"] == id && message.get("method").is_none())
    }

    #[track_caller]
    pub fn request(&mut self, method: &'static str, params: Value) -> Value {
        let ids = self.send_all([(method, params)]);
        self.response(ids[0])
    }

    /// Calls tools at once. [`finish`](Self::finish) takes the ids.
    pub fn begin_all<'a>(&mut self, calls: impl IntoIterator<Item = (&'a str, Value)>) -> Vec<u64> {
        let params =
            |(tool, arguments)| ("tools/call", json!({"name": tool, "arguments": arguments}));
        self.send_all(calls.into_iter().map(params))
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin_all([(tool, arguments)])[0]
    }

    /// A tool's reply, which must be plain text within the limits of every reply.
    #[track_caller]
    pub fn finish(&mut self, id: u64) -> ToolReply {
        let response = self.response(id);
        let result = &response["result"];
        let Some(text) = result["content"][0]["text"].as_str() else { panic!("{response}") };
        assert!(result.get("structuredContent").is_none());
        assert!(text.len() <= REPLY_BYTES, "a reply of {} bytes", text.len());
        assert!(text.lines().count() <= REPLY_LINES, "a reply of {} lines", text.lines().count());
        ToolReply { text: text.into(), is_error: result["isError"] == true }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> ToolReply {
        let id = self.begin(tool, arguments);
        self.finish(id)
    }

    #[track_caller]
    pub fn read(&mut self, path: &str) -> ToolReply {
        self.call("read", json!({"file_path": path}))
    }

    #[track_caller]
    pub fn write(&mut self, path: &str, content: &str) -> ToolReply {
        self.call("write", json!({"file_path": path, "content": content}))
    }

    #[track_caller]
    pub fn edit(&mut self, path: &str, old: &str, new: &str) -> ToolReply {
        self.call("edit", json!({"file_path": path, "old_string": old, "new_string": new}))
    }

    /// Ends the server's input, and waits for it to leave.
    pub fn close(&mut self) -> ExitStatus {
        self.child.stdin = None;
        until("the server leaves", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
