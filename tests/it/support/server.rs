//! A scripted HTTP/1.1 server on loopback that plays a model provider, faults included.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

/// Serves until it is dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    respond: Box<dyn Fn(&Received) -> Response + Send + Sync>,
    lists: bool,
    state: Mutex<State>,
    changed: Condvar,
    calls_made: AtomicUsize,
}

#[derive(Default)]
struct State {
    requests: Vec<Received>,
    connections: Vec<Arc<TcpStream>>,
    closed: usize,
    stopped: bool,
}

impl Server {
    /// Gives the responses in order, and then repeats the last.
    pub fn script(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses = Vec::from_iter(responses);
        assert!(!responses.is_empty(), "a script needs a response");
        Self::with(move |request| responses[request.index.min(responses.len() - 1)].clone())
    }

    /// A run asks for the list of models once it has grown. That gets a 404 and is not counted, so
    /// that it takes no step of a script.
    pub fn with(respond: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Self {
        Self::start(false, respond)
    }

    /// Like `with`, but `respond` also gets requests for the list of models.
    pub fn listing(respond: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Self {
        Self::start(true, respond)
    }

    fn start(lists: bool, respond: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            respond: Box::new(respond),
            lists,
            state: Mutex::default(),
            changed: Condvar::new(),
            calls_made: AtomicUsize::new(0),
        });
        let accepting = Arc::clone(&shared);
        thread::spawn(move || accepting.accept(&listener));
        Self { address, shared }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn base_url(&self) -> String {
        format!("{}/v1", self.url())
    }

    pub fn requests(&self) -> Vec<Received> {
        self.shared.state.lock().unwrap().requests.clone()
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.shared.state.lock().unwrap().connections.len()
    }

    /// How many connections have been closed, by either side.
    pub fn closed(&self) -> usize {
        self.shared.state.lock().unwrap().closed
    }

    /// Blocks until `n` requests have come.
    pub fn wait_for(&self, n: usize) {
        let came = self
            .shared
            .wait(Duration::from_secs(20), |state| state.requests.len() >= n);
        assert!(came, "{} of {n} requests came", self.requests().len());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock().unwrap();
        state.stopped = true;
        for connection in &state.connections {
            let _ = connection.shutdown(Shutdown::Both);
        }
        drop(state);
        self.shared.changed.notify_all();
        // Only a connection wakes the accepting thread.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn accept(self: Arc<Self>, listener: &TcpListener) {
        for connection in listener.incoming().flatten().map(Arc::new) {
            let mut state = self.state.lock().unwrap();
            if state.stopped {
                return;
            }
            state.connections.push(Arc::clone(&connection));
            let shared = Arc::clone(&self);
            thread::spawn(move || {
                // A client that goes away is part of many tests.
                let _ = shared.serve(&Closing(connection).0);
                shared.state.lock().unwrap().closed += 1;
            });
        }
    }

    fn serve(&self, connection: &TcpStream) -> io::Result<()> {
        connection.set_nodelay(true)?;
        let mut reader = BufReader::new(connection);
        while let Some(mut request) = Received::read(&mut reader)? {
            if !self.lists && request.path.starts_with("/v1/models") && request.method == "GET" {
                Response::status(404, "").write(connection, &self.calls_made)?;
                continue;
            }
            let mut state = self.state.lock().unwrap();
            request.index = state.requests.len();
            state.requests.push(request.clone());
            drop(state);
            self.changed.notify_all();

            let response = match request.pairing_fault() {
                Some(fault) => Response::status(400, json!({"error": {"message": fault}})),
                None => (self.respond)(&request),
            };
            self.wait(response.delay, |state| state.stopped);
            response.write(connection, &self.calls_made)?;
            match response.ending {
                Ending::Complete => {}
                Ending::Stall => return io::copy(&mut reader, &mut io::sink()).map(drop),
                Ending::Cut => break,
            }
        }
        Ok(())
    }

    /// Whether `done` came to hold within `limit`.
    fn wait(&self, limit: Duration, done: impl Fn(&State) -> bool) -> bool {
        let state = self.state.lock().unwrap();
        let waited = self.changed.wait_timeout_while(state, limit, |s| !done(s));
        done(&waited.unwrap().0)
    }
}

/// Closes a connection even when a test's responder panics, so that the client does not hang.
struct Closing(Arc<TcpStream>);

impl Drop for Closing {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Received {
    /// Counts from 0, across connections.
    pub index: usize,
    pub method: String,
    /// With the query, if there is one.
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Received {
    fn read(reader: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut lines = reader.by_ref().lines();
        let Some(start) = lines.next().transpose()? else {
            return Ok(None);
        };
        let mut words = start.split(' ').map(String::from);
        let mut request = Self {
            method: words.next().unwrap_or_default(),
            path: words.next().unwrap_or_default(),
            ..Self::default()
        };
        for line in lines {
            let line = line?;
            let Some((name, value)) = line.split_once(':') else {
                break;
            };
            let (name, value) = (name.to_lowercase(), value.trim().into());
            request.headers.insert(name, value);
        }
        let length = request
            .header("content-length")
            .and_then(|n| n.parse().ok());
        request.body = vec![0; length.unwrap_or(0)];
        Read::read_exact(reader, &mut request.body)?;
        Ok(Some(request))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn messages(&self) -> Vec<Value> {
        match self.json().get_mut("messages").map(Value::take) {
            Some(Value::Array(messages)) => messages,
            _ => Vec::new(),
        }
    }

    /// The content of the last message.
    pub fn last_message(&self) -> String {
        self.messages().last().map(content).unwrap_or_default()
    }

    /// The content of every tool result so far, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let messages = self.messages();
        let results = messages.iter().filter(|message| message["role"] == "tool");
        results.map(content).collect()
    }

    /// Chat Completions wants each call answered once, before any other message.
    fn pairing_fault(&self) -> Option<String> {
        if !self.path.ends_with("/chat/completions") {
            return None;
        }
        let messages = self.messages();
        let mut open: Vec<&Value> = Vec::new();
        for message in &messages {
            if message["role"] == "tool" {
                let id = &message["tool_call_id"];
                let Some(at) = open.iter().position(|open| *open == id) else {
                    return Some(format!("tool result {id} answers no call"));
                };
                open.remove(at);
            } else if open.is_empty() {
                let calls = message["tool_calls"].as_array().into_iter().flatten();
                open.extend(calls.map(|call| &call["id"]));
            } else {
                break;
            }
        }
        let id = open.first()?;
        Some(format!("tool call {id} has no result"))
    }
}

fn content(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|p| p["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().into(),
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    /// With none, nothing is written at all.
    status: Option<u16>,
    headers: Vec<(String, String)>,
    body: Body,
    delay: Duration,
    ending: Ending,
    /// The sizes of the HTTP chunks, in a cycle.
    pieces: Vec<usize>,
}

#[derive(Clone, Debug)]
enum Body {
    Text(String),
    /// Rendered late, so that a repeated response has new IDs.
    Calls(Vec<(String, Value)>),
    Events(Vec<Value>),
    Bytes(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Complete,
    Stall,
    Cut,
}

impl Response {
    fn new(content_type: &str, body: Body) -> Self {
        Self {
            status: Some(200),
            headers: vec![("content-type".into(), content_type.into())],
            body,
            delay: Duration::ZERO,
            ending: Ending::Complete,
            pieces: vec![usize::MAX],
        }
    }

    /// A streamed Chat Completion that says `text`. It reports 100 input and 10 output tokens.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new("text/event-stream", Body::Text(text.into()))
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    /// A streamed Chat Completion that makes these calls, with the same usage as `text`.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, args)| (name.into(), args));
        Self::new("text/event-stream", Body::Calls(calls.collect()))
    }

    pub fn shell(command: impl AsRef<str>) -> Self {
        Self::call("shell", json!({"command": command.as_ref()}))
    }

    /// The body is a string or a JSON value.
    pub fn status(code: u16, body: impl ToString) -> Self {
        Self {
            status: Some(code),
            ..Self::raw("application/json", body.to_string())
        }
    }

    /// Server-sent events with these chunks, and then `[DONE]`.
    pub fn events(chunks: impl IntoIterator<Item = Value>) -> Self {
        Self::new("text/event-stream", Body::Events(Vec::from_iter(chunks)))
    }

    pub fn ndjson(lines: impl IntoIterator<Item = Value>) -> Self {
        let lines: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
        Self::raw("application/x-ndjson", lines)
    }

    pub fn raw(content_type: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(content_type, Body::Bytes(bytes.into()))
    }

    /// Closes the connection without a byte of response.
    pub fn hang_up() -> Self {
        Self {
            status: None,
            ..Self::text("").then_cut()
        }
    }

    pub fn with_status(mut self, code: u16) -> Self {
        self.status = Some(code);
        self
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// Waits before the first byte.
    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Splits the body into HTTP chunks of these sizes, in a cycle.
    pub fn in_pieces(mut self, sizes: &[usize]) -> Self {
        self.pieces = sizes.into();
        self
    }

    /// Goes silent in place of the ending: the finish reason of `text` and `calls`, the `[DONE]` of
    /// `events`, and the end of the HTTP body.
    pub fn then_stall(mut self) -> Self {
        self.ending = Ending::Stall;
        self
    }

    /// Closes the connection where `then_stall` would go silent.
    pub fn then_cut(mut self) -> Self {
        self.ending = Ending::Cut;
        self
    }

    fn write(&self, mut connection: &TcpStream, calls_made: &AtomicUsize) -> io::Result<()> {
        let Some(status) = self.status else {
            return Ok(());
        };
        let mut wire = Vec::new();
        write!(wire, "HTTP/1.1 {status} \r\n")?;
        for (name, value) in &self.headers {
            write!(wire, "{name}: {value}\r\n")?;
        }
        write!(wire, "transfer-encoding: chunked\r\n\r\n")?;
        let body = self.render(calls_made);
        let (mut rest, mut sizes) = (body.as_slice(), self.pieces.iter().cycle());
        while let Some(size) = sizes.next().filter(|_| !rest.is_empty()) {
            let (piece, after) = rest.split_at(rest.len().min(*size));
            write!(wire, "{:x}\r\n", piece.len())?;
            wire.extend_from_slice(piece);
            wire.extend_from_slice(b"\r\n");
            rest = after;
        }
        if self.ending == Ending::Complete {
            wire.extend(b"0\r\n\r\n");
        }
        connection.write_all(&wire)
    }

    fn render(&self, calls_made: &AtomicUsize) -> Vec<u8> {
        let (mut chunks, finish) = match &self.body {
            Body::Bytes(bytes) => return bytes.clone(),
            Body::Events(chunks) => (chunks.clone(), None),
            Body::Text(text) => (vec![delta(json!({"content": text}))], Some("stop")),
            Body::Calls(calls) => (call_chunks(calls, calls_made), Some("tool_calls")),
        };
        let complete = self.ending == Ending::Complete;
        if let Some(reason) = finish.filter(|_| complete) {
            let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
            chunks.extend([finished(reason), json!({"choices": [], "usage": usage})]);
        }
        let events: String = chunks.iter().map(|c| format!("data: {c}\n\n")).collect();
        (events + if complete { "data: [DONE]\n\n" } else { "" }).into()
    }
}

/// A Chat Completions chunk that carries this delta.
pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

/// The Chat Completions chunk that gives the finish reason.
pub fn finished(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn call_chunks(calls: &[(String, Value)], calls_made: &AtomicUsize) -> Vec<Value> {
    let chunk = |(index, (name, arguments)): (usize, &(String, Value))| {
        let id = format!("call_{}", calls_made.fetch_add(1, Ordering::Relaxed) + 1);
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call = json!({"index": index, "id": id, "type": "function", "function": function});
        delta(json!({"tool_calls": [call]}))
    };
    calls.iter().enumerate().map(chunk).collect()
}
