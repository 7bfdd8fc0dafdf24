//! MCP's requests, mapped onto a session's tools.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use onepen_client::{Access, Progress, TOOLS, ToolCall};
use onepen_hosts::hook::ADAPTER_TOOL;
use onepen_protocol::{RELEASE, limits::REPLY_BYTES};
use onepen_workspace::Workspace;
use rmcp::{
    ErrorData, Peer, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ClientCapabilities, ContentBlock,
        Implementation, InitializeRequestParams, InitializeResult, ListToolsResult, MetaObject,
        PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
        ToolAnnotations,
    },
    service::{NotificationContext, RequestContext},
};
use serde_json::{Map, Value, json};
use tokio::{
    runtime::Handle,
    sync::{Mutex, OnceCell},
    task::spawn_blocking,
};

use super::{
    callers::{Callers, Options},
    roots,
    stdio::{Arrived, Outbox},
};

/// The handshake waits this long for the session to join, so that peers see an agent as soon as
/// it has started. A coordinator that takes longer does not hold up the list of tools.
const JOIN_WAIT: Duration = Duration::from_secs(2);

/// A host that can look tools up need not send these with every request.
const RARELY_USED: [&str; 3] = ["diff", "mutation_status", "release_files"];

pub struct Server {
    options: Options,
    started_in: PathBuf,
    callers: OnceCell<Arc<Callers>>,
    /// Calls pass it in the order of their arrival, which their threads alone would not keep.
    turnstile: Arc<Mutex<()>>,
    outbox: Outbox,
}

impl Server {
    pub fn new(options: Options, started_in: PathBuf, outbox: Outbox) -> Self {
        Self { options, started_in, callers: OnceCell::new(), turnstile: Arc::default(), outbox }
    }

    pub fn close(&self) {
        self.callers.get().inspect(|callers| callers.close());
    }

    fn needs_roots(&self, client: &ClientCapabilities) -> bool {
        client.roots.is_some() && Workspace::around(&self.started_in).is_none()
    }

    async fn callers(
        &self,
        peer: &Peer<RoleServer>,
        client: Option<(Implementation, ClientCapabilities)>,
    ) -> Arc<Callers> {
        let first = async || {
            let folder = match &client {
                Some((_, offers)) if self.needs_roots(offers) => {
                    roots::choose(peer, &self.started_in).await
                }
                _ => self.started_in.clone(),
            };
            let name = client.as_ref().map_or("", |(client, _)| &client.name);
            let callers = Arc::new(Callers::new(&self.options, folder, name));
            let joining = callers.clone();
            let _ = tokio::time::timeout(JOIN_WAIT, spawn_blocking(move || joining.greet())).await;
            callers
        };
        self.callers.get_or_init(first).await.clone()
    }

    async fn callers_of(&self, context: &RequestContext<RoleServer>) -> Arc<Callers> {
        self.callers(&context.peer, context.client_info().zip(context.client_capabilities())).await
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        // This makes Codex say, with each call, what its sandbox allows.
        capabilities.experimental =
            Some([("codex/sandbox-state-meta".into(), Default::default())].into());
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("onepen", RELEASE))
            .with_instructions(self.options.instructions())
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        context.peer.set_peer_info(request.clone());
        // Roots can be asked for only after the handshake.
        if !self.needs_roots(&request.capabilities) {
            self.callers_of(&context).await;
        }
        self.negotiate_initialize(&request)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let client = context.peer.peer_info();
        let client = client.map(|client| (client.client_info.clone(), client.capabilities.clone()));
        self.callers(&context.peer, client).await;
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let callers = self.callers_of(&context).await;
        let adapter = callers.has_adapter().then(adapter_definition);
        let workspace = Workspace::around(&self.started_in);
        let tools = TOOLS.iter().filter(|tool| workspace.iter().all(|it| tool.is_offered(it)));
        let tools = tools.filter(|tool| callers.offers(tool));
        Ok(ListToolsResult::with_all_items(tools.map(definition).chain(adapter).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let passing = self.turnstile.clone().lock_owned().await;
        let callers = self.callers_of(&context).await;
        let is_adapters = request.name == ADAPTER_TOOL && callers.has_adapter();
        // MCP makes this an error of the protocol, unlike wrong arguments.
        if !is_adapters && onepen_client::Tool::named(&request.name).is_none() {
            let names: Vec<_> = TOOLS.iter().map(|tool| tool.name).collect();
            let message = format!("There is no such tool. Use one of {}.", names.join(", "));
            return Err(ErrorData::invalid_params(message, None));
        }
        let is_wait = request.name == "wait";
        let arguments = request.arguments.map_or(Value::Null, Value::Object);
        let mut call = ToolCall::new(context.id.to_string(), request.name, arguments);
        call.made = context.extensions.get().map_or_else(Instant::now, |Arrived(at)| *at);
        call.progress = progress(&context);
        call.until_placed = Some(Box::new(passing));
        let cancel = call.cancel.clone();
        if context.ct.is_cancelled() {
            cancel.cancel();
        }

        let meta = context.meta.clone();
        let mut running = spawn_blocking(move || callers.call(call, &meta));
        // Calls that came before the end of input still get their answers, but nobody is left to wait.
        let ended = tokio::select! {
            ended = &mut running => Some(ended),
            () = context.ct.cancelled() => None,
            () = self.outbox.input_ended(), if is_wait => None,
        };
        let ended = match ended {
            Some(ended) => ended,
            None => {
                cancel.cancel();
                running.await
            }
        };
        let (text, refused) = match ended {
            Ok(Ok(reply)) => {
                self.outbox.attach(&context, reply.delivery);
                (reply.text, reply.code.is_some())
            }
            Ok(Err(refusal)) => (refusal.to_string(), true),
            Err(bug) => return Err(ErrorData::internal_error(bug.to_string(), None)),
        };
        let content = vec![ContentBlock::text(text)];
        Ok(if refused { CallToolResult::error(content) } else { CallToolResult::success(content) }
            .into())
    }
}

fn definition(tool: &onepen_client::Tool) -> Tool {
    let annotations =
        ToolAnnotations::new().read_only(tool.access == Access::Reads).open_world(false);
    let annotations = match tool.access {
        Access::Reads => annotations,
        Access::Coordinates | Access::Commits => annotations.destructive(false),
        Access::Writes => annotations.destructive(true),
    };
    // Claude Code would hide a tool behind a search, and cut its reply where the user's settings say.
    let meta = [
        ("anthropic/alwaysLoad".to_owned(), json!(!RARELY_USED.contains(&tool.name))),
        ("anthropic/maxResultSizeChars".to_owned(), json!(REPLY_BYTES + 1_000)),
    ];
    Tool::new(tool.name, tool.summary, tool.schema())
        .with_annotations(annotations)
        .with_meta(MetaObject(meta.into_iter().collect()))
}

/// Its visibility keeps it from the model.
fn adapter_definition() -> Tool {
    let schema = Map::from_iter([("type".to_owned(), json!("object"))]);
    let meta = [("ui".to_owned(), json!({"visibility": ["app"]}))];
    Tool::new(ADAPTER_TOOL, "Not for a model.", schema)
        .with_meta(MetaObject(meta.into_iter().collect()))
}

fn progress(context: &RequestContext<RoleServer>) -> Option<Box<dyn Fn(Progress) + Send>> {
    let token = context.meta.get_progress_token()?;
    let (peer, runtime) = (context.peer.clone(), Handle::current());
    Some(Box::new(move |Progress { seconds, of_seconds, message }| {
        let mut note = ProgressNotificationParam::new(token.clone(), seconds as f64);
        (note.total, note.message) = (Some(of_seconds as f64), Some(message));
        let peer = peer.clone();
        runtime.spawn(async move { peer.notify_progress(note).await });
    }))
}
