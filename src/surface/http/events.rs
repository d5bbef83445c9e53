//! A run's events, by way of a file. The run appends to it and never waits for a reader, and each
//! reader keeps its own place in it. The ID of an event is the number of its line.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use axum::extract::{self, State};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::{Claim, Live, Phase};
use super::problem::{Answer, Problem};
use super::{App, blocking, status};
use crate::config::dirs;
use crate::error::Error;
use crate::journal::{Progress, Report, RunId};
use crate::sync::lock;

pub const LAST_ID_HEADER: &str = "Last-Event-ID";
/// A reader takes so much at a time, or one longer line.
const BATCH_BYTES: usize = 64 << 10;

/// The events that the server adds to those of the run.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Closing<'a> {
    /// The run has stopped. If it is resumed, more events follow.
    Result(&'a Report),
    /// The last of each stream. It has no ID.
    End { status: Progress },
}

fn path(app: &App, id: &RunId) -> PathBuf {
    app.store.output(id).join("events.jsonl")
}

pub struct Log {
    path: PathBuf,
    file: Mutex<Option<File>>,
    live: Arc<Live>,
}

impl Log {
    pub fn new(app: &App, claim: &Claim) -> Self {
        Self {
            path: path(app, &claim.id),
            file: Mutex::default(),
            live: Arc::clone(&claim.live),
        }
    }

    /// An event that cannot be written is lost. The journal has what matters, and fails the run.
    pub fn append(&self, event: &impl Serialize) {
        let mut file = lock(&self.file);
        *file = file.take().or_else(|| self.open()).filter(|mut file| {
            let line = serde_json::to_string(event).map(|line| line + "\n");
            line.is_ok_and(|line| file.write_all(line.as_bytes()).is_ok())
        });
        self.live.phase.send_modify(|_| {});
    }

    pub fn conclude(&self, report: &Report) {
        self.append(&Closing::Result(report));
    }

    fn open(&self) -> Option<File> {
        dirs::create_private(self.path.parent()?).ok()?;
        let mut options = File::options();
        let options = options.read(true).append(true).create(true).mode(0o600);
        let (mut file, mut last) = (options.open(&self.path).ok()?, [b'\n']);
        if let Some(end) = file.metadata().ok()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end).ok()?;
        }
        // A line that a crash has torn is closed, and readers skip it.
        if last != [b'\n'] {
            file.write_all(b"\n").ok()?;
        }
        Some(file)
    }
}

/// A reader's place: after so many whole lines, which take so many bytes.
#[derive(Clone, Copy, Default)]
struct Place {
    lines: u64,
    bytes: u64,
}

pub async fn stream(
    State(app): State<Arc<App>>,
    extract::Path(id): extract::Path<String>,
    headers: HeaderMap,
) -> Answer<impl IntoResponse> {
    let seen = headers.get(LAST_ID_HEADER).map(|header| {
        let number = header.to_str().ok().and_then(|it| it.parse::<u64>().ok());
        number.ok_or_else(|| Problem::malformed(format!("{LAST_ID_HEADER} must be a number")))
    });
    let seen = seen.transpose()?.unwrap_or(0);
    let id = status::locate(&app, id).await?.run_id;
    let batches = stream::unfold(Some(Place::default()), move |place| {
        let (app, id) = (Arc::clone(&app), id.clone());
        // After an error the stream has no `end`, so the client connects again.
        async move { next(&app, id, place?, seen).await.ok() }
    });
    let events = batches.flat_map(stream::iter).map(Ok::<_, Infallible>);
    Ok(Sse::new(events).keep_alive(KeepAlive::new()))
}

/// Waits for more events, and gives them with the place after them, if the stream goes on.
async fn next(
    app: &Arc<App>,
    id: RunId,
    mut place: Place,
    seen: u64,
) -> Answer<(Vec<Event>, Option<Place>)> {
    loop {
        // Before the file is read, so that no event can fall between the two.
        let changes = app.board.get(&id).map(|live| live.phase.subscribe());
        let changes = changes.filter(|changes| *changes.borrow() != Phase::Over);
        let file = path(app, &id);
        let reading = blocking(app, move |_| {
            let read = read(&file, place, seen).context("cannot read the events");
            Ok(read.map_err(Error::from)?)
        });
        let events;
        (events, place) = reading.await?;
        match changes {
            _ if !events.is_empty() => return Ok((events, Some(place))),
            Some(mut changes) => _ = changes.changed().await,
            None => {
                let run = status::show(app, id.clone()).await?;
                if !run.status.is_live() || app.board.closing.is_cancelled() {
                    let end = serde_json::json!(Closing::End { status: run.status });
                    return Ok((
                        vec![Event::default().event("end").data(end.to_string())],
                        None,
                    ));
                }
                tokio::time::sleep(status::POLL).await;
            }
        }
    }
}

fn read(path: &Path, mut place: Place, seen: u64) -> io::Result<(Vec<Event>, Place)> {
    #[derive(Deserialize)]
    struct Typed<'a> {
        r#type: &'a str,
    }
    let mut events = Vec::new();
    let mut file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok((events, place)),
        opened => BufReader::new(opened?),
    };
    file.seek(SeekFrom::Start(place.bytes))?;
    let (mut line, mut taken) = (Vec::new(), 0);
    while taken < BATCH_BYTES && file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        place.lines += 1;
        place.bytes += line.len() as u64;
        if place.lines > seen
            && let Ok(text) = str::from_utf8(&line)
            && let Ok(Typed { r#type }) = serde_json::from_str(text)
        {
            let event = Event::default().id(place.lines.to_string()).event(r#type);
            events.push(event.data(text.trim_end()));
            taken += line.len();
        }
        line.clear();
    }
    Ok((events, place))
}
