//! An MCP client that adds as little as it can to what it times.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// Dropping it kills the server.
pub struct Mcp {
    child: Child,
    pub requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    last_id: u64,
}

pub struct Reply {
    pub text: String,
    pub is_error: bool,
    /// From the request's first byte to the reply's last.
    pub seconds: f64,
}

impl Mcp {
    pub fn start(mut command: Command) -> Result<Self> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (requests, replies) =
            child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut mcp = Self {
            child,
            requests,
            replies: BufReader::with_capacity(1 << 16, replies),
            last_id: 0,
        };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
        mcp.request("initialize", hello)?;
        writeln!(mcp.requests, r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#)?;
        Ok(mcp)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The next request, as a line.
    pub fn line(&mut self, method: &str, params: Value) -> String {
        self.last_id += 1;
        format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
        )
    }

    fn request(&mut self, method: &str, params: Value) -> Result<(Value, f64)> {
        let (request, mut reply) = (self.line(method, params), Vec::new());
        let start = Instant::now();
        self.requests.write_all(request.as_bytes())?;
        self.replies.read_until(b'\n', &mut reply)?;
        let seconds = start.elapsed().as_secs_f64();
        let mut reply: Value = serde_json::from_slice(&reply).context("the server has left")?;
        ensure!(
            reply["id"] == self.last_id && reply["result"].is_object(),
            "{method} was answered {reply}"
        );
        Ok((reply["result"].take(), seconds))
    }

    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<Reply> {
        let (result, seconds) =
            self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        let text =
            result["content"][0]["text"].as_str().context("a reply without text")?.to_owned();
        Ok(Reply { text, is_error: result["isError"] == true, seconds })
    }

    /// Makes a call that must succeed, and returns its seconds.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<f64> {
        let reply = self.try_call(tool, arguments)?;
        ensure!(!reply.is_error, "{tool} failed: {}", reply.text);
        Ok(reply.seconds)
    }

    pub fn read(&mut self, file: &str) -> Result<f64> {
        self.call("read", json!({"file_path": file}))
    }

    pub fn edit(&mut self, file: &str, (old, new): (String, String)) -> Result<f64> {
        self.call("edit", json!({"file_path": file, "old_string": old, "new_string": new}))
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
