use std::io::{BufRead, BufReader, Write};

use onepen_protocol::{
    Call, PROTOCOL, Refusal,
    frame::{Request, Response},
    session::{Hello, Role},
};
use onepen_workspace::{Stream, Workspace};
use serde_json::Value;

use crate::PATIENCE;

/// One raw connection to a coordinator, with none of a client's retries.
pub struct Rpc(BufReader<Stream>);

impl Rpc {
    /// A connection that has not said hello.
    pub fn connect(workspace: &Workspace) -> Self {
        let stream = workspace.connect().unwrap().expect("a coordinator listens");
        stream.set_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn greet(workspace: &Workspace, role: Role) -> Self {
        let mut rpc = Self::connect(workspace);
        rpc.call(&Hello { protocol: PROTOCOL, role }).unwrap();
        rpc
    }

    #[track_caller]
    pub fn call<C: Call>(&mut self, params: &C) -> Result<C::Reply, Refusal> {
        self.send(params);
        let answer = self.receive().expect("the coordinator answers");
        let response: Response<C::Reply> = serde_json::from_value(answer).unwrap();
        response.result.ok_or_else(|| response.error.unwrap())
    }

    /// Sends a call without waiting for its answer.
    pub fn send<C: Call>(&mut self, params: &C) {
        self.send_line(serde_json::to_vec(&Request { method: C::METHOD.into(), params }).unwrap());
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    /// The next answer, or `None` if the connection has closed.
    pub fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        line.ends_with('\n').then(|| serde_json::from_str(&line).unwrap())
    }
}
