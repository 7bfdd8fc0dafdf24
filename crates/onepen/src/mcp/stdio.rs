//! MCP over stdin and stdout, one line of JSON a message.
//!
//! Unlike the SDK's own transport, this bounds a line, answers a bad one and goes on, and knows
//! when a call arrived and when its reply left, which is what decides whether a receipt counts.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    sync::{Arc, mpsc},
    thread,
    time::Instant,
};

use onepen_client::Delivery;
use onepen_protocol::{
    Code, Refusal,
    frame::{Frame, next_frame},
    limits::FRAME_BYTES,
};
use parking_lot::Mutex;
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ErrorCode, JsonRpcMessage, RequestId, ServerJsonRpcMessage},
    service::RequestContext,
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::sync::{
    mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    watch,
};

/// How far from either end of a line its id is looked for, when the line cannot be parsed.
const ID_REACH: usize = 512;
/// A pipe's capacity, so that calls which a host sends together arrive together.
const READ_BYTES: usize = 64 << 10;

/// When a request's first byte came in.
#[derive(Clone, Copy)]
pub struct Arrived(pub Instant);

pub struct Stdio {
    incoming: UnboundedReceiver<ClientJsonRpcMessage>,
    outbox: Outbox,
}

#[derive(Clone)]
pub struct Outbox {
    queue: mpsc::Sender<Outgoing>,
    deliveries: Arc<Mutex<HashMap<RequestId, Delivery>>>,
    /// Closes when the thread that reads stdin ends.
    reading: watch::Receiver<()>,
}

enum Outgoing {
    Line(Vec<u8>, Option<Delivery>),
    /// Dropped once everything before it is written.
    Mark(#[expect(dead_code, reason = "only its drop matters")] mpsc::Sender<()>),
}

impl Stdio {
    pub fn open() -> io::Result<(Self, Outbox)> {
        let (queue, outgoing) = mpsc::channel();
        // A client may write all its calls before it reads the reply that the runtime is writing.
        let (parsed, incoming) = unbounded_channel();
        let (reader, reading) = watch::channel(());
        let outbox = Outbox { queue, deliveries: Arc::default(), reading };
        let errors = outbox.clone();
        thread::Builder::new().spawn(move || write_all(outgoing))?;
        thread::Builder::new().spawn(move || {
            // A failed read is the end of input too.
            let _ = read_all(&parsed, &errors);
            drop(reader);
        })?;
        Ok((Self { incoming, outbox: outbox.clone() }, outbox))
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let delivery = match &message {
            JsonRpcMessage::Response(response) => {
                self.outbox.deliveries.lock().remove(&response.id)
            }
            _ => None,
        };
        // Another thread would cost every reply a wake-up. Only mail is left to it, since the
        // runtime must not wait for the coordinator.
        std::future::ready(match delivery {
            Some(delivery) if delivery.has_mail() => self.outbox.post(&message, Some(delivery)),
            delivery => line_of(&message).and_then(|line| write(&line, delivery)),
        })
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Outbox {
    /// Sends `delivery` with the reply to this request, or drops it if the request is cancelled.
    pub fn attach(&self, request: &RequestContext<RoleServer>, delivery: Delivery) {
        self.deliveries.lock().insert(request.id.clone(), delivery);
        let (deliveries, id, over) =
            (self.deliveries.clone(), request.id.clone(), request.ct.clone());
        // The SDK also fires this token for a reply that it sends, but sends it before this runs.
        tokio::spawn(async move {
            over.cancelled().await;
            let unsent = deliveries.lock().remove(&id);
            if let Some(unsent) = unsent {
                tokio::task::spawn_blocking(move || drop(unsent));
            }
        });
    }

    pub async fn input_ended(&self) {
        let _closed = self.reading.clone().changed().await;
    }

    /// Waits until every reply so far is written and its mail acknowledged.
    pub fn flush(&self) {
        let (mark, passed) = mpsc::channel();
        let _ = self.queue.send(Outgoing::Mark(mark));
        let _ = passed.recv();
    }

    fn post(&self, message: &impl serde::Serialize, delivery: Option<Delivery>) -> io::Result<()> {
        let mut line = line_of(message)?;
        line.shrink_to_fit();
        self.queue
            .send(Outgoing::Line(line, delivery))
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn refuse(&self, id: Option<RequestId>, code: ErrorCode, refusal: &Refusal) -> io::Result<()> {
        let error = json!({"code": code, "message": refusal.to_string()});
        self.post(&json!({"jsonrpc": "2.0", "id": id, "error": error}), None)
    }
}

fn line_of(message: &impl serde::Serialize) -> io::Result<Vec<u8>> {
    let mut line = Vec::with_capacity(READ_BYTES);
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    Ok(line)
}

fn write(line: &[u8], delivery: Option<Delivery>) -> io::Result<()> {
    // Stdout takes its lock for each call, and passes a whole line on at once.
    let write = || io::stdout().write_all(line);
    delivery.map_or_else(write, |delivery| delivery.send(write))
}

fn write_all(outgoing: mpsc::Receiver<Outgoing>) -> io::Result<()> {
    for next in outgoing {
        if let Outgoing::Line(line, delivery) = next {
            write(&line, delivery)?;
        }
    }
    Ok(())
}

fn read_all(parsed: &UnboundedSender<ClientJsonRpcMessage>, errors: &Outbox) -> io::Result<()> {
    let stdin = Timed { source: io::stdin().lock(), last_read: Instant::now() };
    let mut stdin = BufReader::with_capacity(READ_BYTES, stdin);
    let mut opened = false;
    loop {
        stdin.fill_buf()?;
        let arrived = Arrived(stdin.get_ref().last_read);
        let line = match next_frame(&mut stdin, FRAME_BYTES)? {
            Frame::End => return Ok(()),
            Frame::Line(line) => line,
            Frame::TooLong(head) => {
                skip_too_long(head, &mut stdin, errors)?;
                continue;
            }
        };
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if line.is_empty() {
            continue;
        }
        match serde_json::from_slice::<ClientJsonRpcMessage>(line) {
            Ok(mut message) => {
                // The SDK gives up on a stray response that comes before the first request.
                opened |= matches!(message, JsonRpcMessage::Request(_));
                message.insert_extension(arrived);
                if opened && parsed.send(message).is_err() {
                    return Ok(());
                }
            }
            Err(error) => {
                let code = if error.is_data() {
                    ErrorCode::INVALID_REQUEST
                } else {
                    ErrorCode::PARSE_ERROR
                };
                let why: String = error.to_string().chars().take(200).collect();
                let refusal = Code::InvalidArgument.refuse(
                    format!("The line is not a JSON-RPC message: {why}."),
                    "Send one JSON object a line.",
                );
                errors.refuse(id_at_start(line).or_else(|| id_at_end(line)), code, &refusal)?;
            }
        }
    }
}

/// Refuses a line past the limit at once, and reads over the rest of it.
fn skip_too_long(mut tail: Vec<u8>, stdin: &mut impl BufRead, errors: &Outbox) -> io::Result<()> {
    let refusal = Code::TooLarge.refuse(
        format!("The message has more than {FRAME_BYTES} bytes, which is the limit. Nothing was written."),
        "Split the change.",
    );
    let id = id_at_start(&tail);
    errors.refuse(id.clone(), ErrorCode::INVALID_REQUEST, &refusal)?;
    while !tail.ends_with(b"\n") {
        tail = tail.split_off(tail.len().saturating_sub(ID_REACH));
        if stdin.take(READ_BYTES as u64).read_until(b'\n', &mut tail)? == 0 {
            break;
        }
    }
    // Some clients put the id last, and would wait for ever for an answer that names it.
    match (id, id_at_end(&tail)) {
        (None, Some(id)) => errors.refuse(Some(id), ErrorCode::INVALID_REQUEST, &refusal),
        _ => Ok(()),
    }
}

/// The id among the members before some comma. Only a comma of the outermost object parses.
fn id_at_start(line: &[u8]) -> Option<RequestId> {
    let mut commas = (0..line.len().min(ID_REACH)).filter(|&at| line[at] == b',');
    commas.find_map(|at| id_of(&[&line[..at], b"}"].concat()))
}

fn id_at_end(line: &[u8]) -> Option<RequestId> {
    let mut commas =
        (line.len().saturating_sub(ID_REACH)..line.len()).filter(|&at| line[at] == b',');
    commas.find_map(|at| id_of(&[b"{", &line[at + 1..]].concat()))
}

fn id_of(object: &[u8]) -> Option<RequestId> {
    let mut object: Value = serde_json::from_slice(object).ok()?;
    serde_json::from_value(object.get_mut("id")?.take()).ok()
}

struct Timed<R> {
    source: R,
    last_read: Instant,
}

impl<R: Read> Read for Timed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|_| self.last_read = Instant::now())
    }
}
