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
use onepen_workspace::OrLog;
use parking_lot::Mutex;
use rmcp::{
    RoleServer,
    model::{
        ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode, JsonRpcMessage,
        JsonRpcResponse, RequestId, ServerJsonRpcMessage,
    },
    service::RequestContext,
    transport::Transport,
};
use serde_json::{Value, json, value::RawValue};
use tokio::sync::{
    mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    watch,
};

use super::batch::{self, Batch, OpenBatches};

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
    batches: Arc<Mutex<OpenBatches>>,
    /// Closes when the thread that reads stdin ends.
    reading: watch::Receiver<()>,
}

enum Outgoing {
    Line(Vec<u8>, Vec<Delivery>),
    /// Dropped once everything before it is written.
    Mark(#[expect(dead_code, reason = "only its drop matters")] mpsc::Sender<()>),
}

impl Stdio {
    pub fn open() -> io::Result<(Self, Outbox)> {
        let (queue, outgoing) = mpsc::channel();
        // A client may write all its calls before it reads the reply that the runtime is writing.
        let (parsed, incoming) = unbounded_channel();
        let (reader, reading) = watch::channel(());
        let outbox = Outbox { queue, deliveries: Arc::default(), batches: Arc::default(), reading };
        let errors = outbox.clone();
        thread::Builder::new().spawn(move || write_all(outgoing))?;
        thread::Builder::new().spawn(move || {
            // A failed read is the end of input too.
            read_all(&parsed, &errors).or_log("the input was not read to its end");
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
        std::future::ready(self.outbox.send(&message))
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

    fn send(&self, message: &ServerJsonRpcMessage) -> io::Result<()> {
        let (id, delivery) = match message {
            JsonRpcMessage::Response(JsonRpcResponse { id, .. }) => {
                (Some(id), self.deliveries.lock().remove(id))
            }
            JsonRpcMessage::Error(error) => (error.id.as_ref(), None),
            _ => (None, None),
        };
        let mut batches = self.batches.lock();
        if let Some(batch) = id.and_then(|id| batches.answer(id)) {
            batch.replies.push(serde_json::to_value(message)?);
            batch.deliveries.extend(delivery);
            return self.post_complete(&mut batches);
        }
        drop(batches);
        // Another thread would cost every reply a wake-up. Only mail is left to it, since the
        // runtime must not wait for the coordinator.
        match delivery {
            Some(delivery) if delivery.has_mail() => self.post(message, vec![delivery]),
            delivery => write(&line_of(message)?, Vec::from_iter(delivery)),
        }
    }

    fn post_complete(&self, batches: &mut OpenBatches) -> io::Result<()> {
        let mut complete = batches.take_complete().into_iter();
        complete.try_for_each(|batch| self.post(&batch.replies, batch.deliveries))
    }

    fn post(&self, message: &impl serde::Serialize, deliveries: Vec<Delivery>) -> io::Result<()> {
        let mut line = line_of(message)?;
        line.shrink_to_fit();
        self.queue
            .send(Outgoing::Line(line, deliveries))
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn refuse(&self, id: Option<RequestId>, code: ErrorCode, refusal: &Refusal) -> io::Result<()> {
        self.post(&error_reply(id, code, refusal), Vec::new())
    }
}

fn error_reply(id: Option<RequestId>, code: ErrorCode, refusal: &Refusal) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": refusal.to_string()}})
}

fn line_of(message: &impl serde::Serialize) -> io::Result<Vec<u8>> {
    let mut line = Vec::with_capacity(READ_BYTES);
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    Ok(line)
}

fn write(line: &[u8], mut deliveries: Vec<Delivery>) -> io::Result<()> {
    match deliveries.pop() {
        Some(delivery) => delivery.send(|| write(line, deliveries)),
        // Stdout takes its lock for each call, and passes a whole line on at once.
        None => io::stdout().write_all(line),
    }
}

fn write_all(outgoing: mpsc::Receiver<Outgoing>) -> io::Result<()> {
    for next in outgoing {
        if let Outgoing::Line(line, deliveries) = next {
            write(&line, deliveries)?;
        }
    }
    Ok(())
}

fn read_all(parsed: &UnboundedSender<ClientJsonRpcMessage>, errors: &Outbox) -> io::Result<()> {
    let stdin = Timed { source: io::stdin().lock(), last_read: Instant::now() };
    let mut stdin = BufReader::with_capacity(READ_BYTES, stdin);
    let (mut opened, mut takes_batches) = (false, false);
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
        for mut message in messages_in(line, takes_batches, errors)? {
            match &message {
                JsonRpcMessage::Request(request) => {
                    opened = true;
                    if let ClientRequest::InitializeRequest(hello) = &request.request {
                        takes_batches = hello.params.protocol_version.as_str() == batch::VERSION;
                    }
                }
                JsonRpcMessage::Notification(note) => {
                    // A cancelled request gets no reply, so its batch must not wait for one.
                    if let ClientNotification::CancelledNotification(cancel) = &note.notification
                        && let Some(id) = &cancel.params.request_id
                    {
                        let mut batches = errors.batches.lock();
                        batches.answer(id);
                        errors.post_complete(&mut batches)?;
                    }
                }
                _ => {}
            }
            message.insert_extension(arrived);
            // The SDK gives up on a stray response that comes before the first request.
            if opened && parsed.send(message).is_err() {
                return Ok(());
            }
        }
    }
}

/// The messages of one line. What is wrong in it is answered here.
fn messages_in(
    line: &[u8],
    takes_batches: bool,
    errors: &Outbox,
) -> io::Result<Vec<ClientJsonRpcMessage>> {
    let mut members: Vec<&RawValue> = Vec::new();
    if takes_batches && line.starts_with(b"[") {
        members = serde_json::from_slice(line).unwrap_or_default();
    }
    let limit =
        Refusal::check_limit("The batch", members.len(), "messages", batch::MEMBERS, "Split it.");
    if let Err(refusal) = limit {
        return errors.refuse(None, ErrorCode::INVALID_REQUEST, &refusal).map(|()| Vec::new());
    }
    if members.is_empty() {
        return match parse(line) {
            Ok(message) => Ok(vec![message]),
            Err(reply) => errors.post(&reply, Vec::new()).map(|()| Vec::new()),
        };
    }
    let (mut batch, mut messages) = (Batch::default(), Vec::new());
    for member in members {
        match parse(member.get().as_bytes()) {
            Ok(message) => {
                if let JsonRpcMessage::Request(request) = &message {
                    batch.awaited.insert(request.id.clone());
                }
                messages.push(message);
            }
            Err(reply) => batch.replies.push(reply),
        }
    }
    let mut batches = errors.batches.lock();
    batches.open(batch);
    errors.post_complete(&mut batches).map(|()| messages)
}

/// One message, or the error that answers it.
fn parse(text: &[u8]) -> Result<ClientJsonRpcMessage, Value> {
    serde_json::from_slice(text).map_err(|error| {
        let code =
            if error.is_data() { ErrorCode::INVALID_REQUEST } else { ErrorCode::PARSE_ERROR };
        let why: String = error.to_string().chars().take(200).collect();
        let refusal = Code::InvalidArgument.refuse(
            format!("The line is not a JSON-RPC message: {why}."),
            "Send one JSON object a line.",
        );
        error_reply(id_at_start(text).or_else(|| id_at_end(text)), code, &refusal)
    })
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
