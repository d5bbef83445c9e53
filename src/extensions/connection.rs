//! A live link to one MCP server, over stdio or streamable HTTP.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use reqwest::redirect::Policy;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientConfig, ClientRequest, ErrorCode, Implementation,
    ListToolsRequest, PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError};
use serde_json::{Map, Value};
use tokio::time::{Instant, timeout, timeout_at};

use super::Site;
use super::address::Address;
use super::fault::{Fault, Unopened, explain, root_cause, unopened};
use super::listing::Listing;
use crate::exec::Sidecar;
use crate::secrets;
use crate::text::one_line;

const MOST_PAGES: usize = 1_000;
const MOST_TOOLS: usize = 20_000;
const MOST_REDIRECTS: usize = 3;
/// How often a stream that broke is taken up again. rmcp would try for ever.
const MOST_RECONNECTS: usize = 3;
const GOODBYE: Duration = Duration::from_secs(1);

pub struct Connection {
    service: RunningService<RoleClient, Client>,
    sidecar: Option<Sidecar>,
}

/// It offers the server nothing: no roots, no sampling and no questions to the user.
#[derive(Default)]
struct Client {
    /// The server must list its tools again before it is relied on.
    in_doubt: AtomicBool,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new("omnius", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(Default::default(), name)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.in_doubt.store(true, Relaxed);
    }
}

impl Connection {
    /// The older handshake goes first, because some servers die of a request that precedes it.
    pub async fn open(address: &Address, site: &Site, deadline: Instant) -> Result<Self, String> {
        let older = ClientLifecycleMode::Initialize;
        let newer = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::LATEST],
        };
        match Self::greet(address, site, older, deadline).await {
            Err(first) if first.declined => {
                (Self::greet(address, site, newer, deadline).await).map_err(|_| first.why)
            }
            opened => opened.map_err(|failure| failure.why),
        }
    }

    async fn greet(
        address: &Address,
        site: &Site,
        mode: ClientLifecycleMode,
        deadline: Instant,
    ) -> Result<Self, Unopened> {
        let client = Client::default();
        let (greeted, sidecar) = match address {
            Address::Program {
                program,
                args,
                env,
                folder,
            } => {
                let mut command = tokio::process::Command::new(program);
                command.args(args).current_dir(folder);
                let keys = Vec::from_iter(site.keys.iter().map(String::as_str));
                for name in secrets::withheld(&keys, &site.passed, true) {
                    command.env_remove(name);
                }
                command.envs(env.iter().cloned());
                let (sidecar, pipes) = Sidecar::start(command, &site.secrets).map_err(|cause| {
                    let unstarted = || format!("cannot start {}: {cause}", program.display());
                    address.obstacle().unwrap_or_else(unstarted)
                })?;
                let greeting = Box::pin(client.serve_with_lifecycle(pipes, mode));
                (timeout_at(deadline, greeting).await, Some(sidecar))
            }
            Address::Http { url, headers } => {
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                let mut config = config.custom_headers(headers.clone());
                let mut backoff = ExponentialBackoff::default();
                backoff.max_times = Some(MOST_RECONNECTS);
                config.retry_config = Arc::new(backoff);
                let transport = StreamableHttpClientTransport::with_client(http(url)?, config);
                let greeting = Box::pin(client.serve_with_lifecycle(transport, mode));
                (timeout_at(deadline, greeting).await, None)
            }
        };
        let mut failure = match greeted {
            Ok(Ok(service)) => return Ok(Self { service, sidecar }),
            Ok(Err(error)) => unopened(&error),
            Err(_) => String::from("it did not answer within its `startup_timeout`").into(),
        };
        failure.why += &part(sidecar, async {}).await;
        Err(failure)
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.service.service().in_doubt.load(Relaxed)
    }

    /// A page that fails after the first costs only the tools from there on.
    pub async fn list(&self, deadline: Instant) -> Result<Listing, String> {
        self.service.service().in_doubt.store(false, Relaxed);
        let (mut tools, mut cursor, mut seen) = (Vec::new(), None, HashSet::new());
        let cut = loop {
            let mut page = match self.page(cursor, deadline).await {
                Ok(page) => page,
                Err(why) if seen.is_empty() => return Err(why),
                Err(why) => break Some(why),
            };
            if let Some(Value::Array(more)) = page.remove("tools") {
                tools.extend(more);
            }
            let next = page.get("nextCursor").and_then(Value::as_str);
            cursor = next.map(String::from).filter(|it| seen.insert(it.clone()));
            if tools.len() > MOST_TOOLS || seen.len() >= MOST_PAGES {
                tools.truncate(MOST_TOOLS);
                break Some(format!(
                    "it has over {MOST_TOOLS} tools or {MOST_PAGES} pages"
                ));
            } else if cursor.is_none() {
                break None;
            }
        };
        let instructions = (self.service.peer_info()).and_then(|it| it.instructions.clone());
        let mut listing = Listing::of(tools, &instructions.unwrap_or_default());
        (listing.skipped).extend(cut.map(|why| format!("the rest of the list: {why}")));
        Ok(listing)
    }

    /// As plain JSON, since rmcp's own type would lose the whole page to one malformed tool.
    async fn page(
        &self,
        cursor: Option<String>,
        deadline: Instant,
    ) -> Result<Map<String, Value>, String> {
        let params = PaginatedRequestParams::default().with_cursor(cursor);
        let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
        match timeout_at(deadline, self.service.send_request(request)).await {
            Ok(Ok(page)) => match serde_json::to_value(page) {
                Ok(Value::Object(page)) if page.contains_key("tools") => Ok(page),
                _ => Err("its answer to tools/list is not a list of tools".into()),
            },
            Ok(Err(ServiceError::McpError(error))) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                Ok(Map::new())
            }
            Ok(Err(error)) => Err(explain(&error).1),
            Err(_) => Err("it did not list its tools within its `startup_timeout`".into()),
        }
    }

    /// rmcp tells the server of a call that is given up.
    pub async fn call(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        limit: Duration,
    ) -> Result<CallToolResult, Fault> {
        let params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let Ok(answer) = timeout(limit, Box::pin(self.service.call_tool(params))).await else {
            self.service.service().in_doubt.store(true, Relaxed);
            return Err(Fault::TimedOut(limit));
        };
        answer.map_err(|error| {
            let (fate, why) = explain(&error);
            match error {
                ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                    Fault::Broke(fate, why)
                }
                _ => Fault::Refused(fate, why),
            }
        })
    }

    /// Gives how its program ended, as words to go after a cause.
    pub async fn close(mut self) -> String {
        let hang_up = async { _ = self.service.close_with_timeout(GOODBYE).await };
        part(self.sidecar, hang_up).await
    }
}

async fn part(sidecar: Option<Sidecar>, hang_up: impl Future<Output = ()>) -> String {
    let Some(sidecar) = sidecar else {
        hang_up.await;
        return String::new();
    };
    let parting = sidecar.end(hang_up).await;
    let status = parting.status.filter(|status| !status.success());
    let mut words = status.map_or(String::new(), |status| format!(" ({status})"));
    if !parting.stderr.is_empty() {
        words += &format!("; its stderr ends: {}", one_line(&parting.stderr, 800));
    }
    words
}

/// It follows a redirect only within the origin, as from `/mcp` to `/mcp/`, so no header strays.
fn http(url: &url::Url) -> Result<reqwest::Client, String> {
    let origin = url.origin();
    let policy = Policy::custom(move |attempt| {
        // Any other kind would turn the POST into a GET.
        let is_near =
            attempt.url().origin() == origin && matches!(attempt.status().as_u16(), 307 | 308);
        match is_near && attempt.previous().len() <= MOST_REDIRECTS {
            true => attempt.follow(),
            false => attempt.stop(),
        }
    });
    let client = crate::http::client(url).redirect(policy).build();
    client.map_err(|error| root_cause(&error))
}
