//! Models that run inside this process: `local/NAME`, and the one behind semantic search.
//!
//! `fetch` turns a name into a GGUF file, `engine` turns tokens into scores, and `chat` turns a
//! conversation into a reply. This file joins them to the asynchronous world.

mod chat;
mod encoder;
mod engine;
mod fetch;
mod room;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use candle_core::utils::with_threadpool;
use tokio::sync::{Mutex, mpsc};

use self::chat::{Chat, Job, Listener, Opening, template};
pub use self::encoder::open as open_encoder;
use self::engine::gguf::Gguf;
use self::engine::shape::{Shape, memory_for_weights};
use self::fetch::Fetcher;
use self::fetch::source::{CATALOG, Source};
use super::provider::LOCAL;
use super::think::Splitter;
use super::{
    Answered, Effort, Environment, ModelError, ModelErrorKind, Progress, Reply, Request, Settings,
};
use crate::error::{Error, Result};
use crate::text::one_line;

/// Ends the hint for a user who has no model.
pub const ADVICE: &str = "; --model local/qwen3-4b needs neither, and downloads 2.5 GB";

/// Beyond this a processor takes minutes to read a conversation.
const DEFAULT_WINDOW: u32 = 16_384;
/// An agent cannot work in less, so too little memory for this is an error.
const LEAST_WINDOW: u32 = 2048;
/// A small model can repeat itself for ever.
const DEFAULT_MAX_OUTPUT: u32 = 4096;
const DEFAULT_TEMPERATURE: f32 = 0.6;

pub struct Local {
    name: String,
    window: u32,
    thinks: bool,
    /// Callers take turns, so each finds the prefix that it shares with the last one already read.
    chat: Arc<Mutex<Chat>>,
}

impl Local {
    /// Downloads and quantises the model if that has not been done yet, and loads it.
    pub async fn open(
        name: &str,
        settings: &Settings,
        environment: Environment<'_>,
    ) -> Result<Self> {
        let (source, name) = Source::parse(name, environment)?;
        let fetcher = Fetcher {
            environment,
            audience: &settings.audience,
        };
        let path = fetcher.gguf(&source).await?;
        let is_cached = fetcher.cache().is_ok_and(|cache| path.starts_with(cache));
        let wanted = settings.context_size;
        let opening = (fetcher.cache().ok()).and_then(|cache| Opening::of(&path, &cache));
        let (mut chat, window) = blocking(move || load(&path, is_cached, wanted)).await?;
        chat.opening = opening;
        Ok(Self {
            name: format!("{LOCAL}/{name}"),
            window,
            thinks: settings.reasoning.is_some_and(|it| it != Effort::None),
            chat: Arc::new(Mutex::new(chat)),
        })
    }

    /// `local/NAME`, with a path made absolute.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn window(&self) -> u32 {
        self.window
    }

    /// The default model's name, if a person is there and has it already or agrees to fetch it.
    pub fn offer(settings: &Settings, environment: Environment<'_>) -> Option<&'static str> {
        let (audience, row) = (&settings.audience, &CATALOG[0]);
        let fetcher = Fetcher {
            environment,
            audience,
        };
        let is_held = || {
            let source = Source::parse(&row.name, environment);
            matches!(source, Ok((Source::Hub(repository), _)) if fetcher.holds(&repository))
        };
        let question = format!(
            "No model is set up. Download local/{} ({}) and run it on this machine?",
            row.name, row.download
        );
        let agreed = audience.is_attended() && (is_held() || audience.confirm(&question));
        agreed.then_some(&row.name)
    }

    /// Dropping the future stops the work within one layer of the model.
    pub async fn ask(
        &self,
        request: &Request<'_>,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Answered, ModelError> {
        if !request.tools.is_empty() {
            let message = "a local model gives its actions by schema, not as tool calls";
            let error = ModelError::new(ModelErrorKind::NoTools, message);
            return Err(error.with_hint("leave out --actions"));
        }
        let job = Job {
            turns: template::turns(request),
            schema: request.schema.map(|it| it.schema.get().into()),
            thinks: self.thinks && request.schema.is_none(),
            temperature: request.temperature.unwrap_or(DEFAULT_TEMPERATURE),
            max_output: request.max_output.unwrap_or(DEFAULT_MAX_OUTPUT),
        };
        let mut chat = self.chat.clone().lock_owned().await;
        let (sender, mut pieces) = mpsc::unbounded_channel();
        let answer = move || with_threadpool(|| chat.answer(&job, &sender));
        let mut text = Splitter::default();
        let (usage, ()) = tokio::join!(blocking(answer), async {
            while let Some(piece) = pieces.recv().await {
                text.push(&piece, progress);
            }
        });
        let reply = Reply {
            text: text.answer().into(),
            ..Reply::default()
        };
        usage.map(|usage| Answered { reply, usage })
    }
}

impl Listener for mpsc::UnboundedSender<String> {
    fn hear(&self, text: &str) {
        // `is_there` is how the writer learns that nobody listens.
        let _ = self.send(text.into());
    }

    fn is_there(&self) -> bool {
        !self.is_closed()
    }
}

fn load(path: &Path, is_cached: bool, wanted: Option<u32>) -> Result<(Chat, u32)> {
    let broken = |cause| match unusable(&path.display(), &cause) {
        error if is_cached => {
            error.hint("name another model, or delete that file to get it afresh")
        }
        error => error,
    };
    let file = Gguf::open(path).map_err(broken)?;
    let shape = Shape::read(&file).map_err(broken)?;
    let window = window(&shape, file.size(), wanted)?;
    Ok((Chat::load(&file, shape, window).map_err(broken)?, window))
}

/// As wanted, or else as much of the default as memory has room for; never more than the model's.
fn window(shape: &Shape, file_size: u64, wanted: Option<u32>) -> Result<u32> {
    let within = |tokens: u32| u64::from(tokens).min(shape.window as u64);
    let least = within(wanted.unwrap_or(LEAST_WINDOW));
    let conversation = least.saturating_mul(shape.memory_per_token());
    let spare = room::check_memory(memory_for_weights(file_size).saturating_add(conversation))?;
    let most = least + spare / shape.memory_per_token();
    Ok(within(wanted.unwrap_or(DEFAULT_WINDOW)).min(most) as u32)
}

fn unusable(model: &dyn Display, cause: &anyhow::Error) -> Error {
    let cause = one_line(&format!("{cause:#}"), 500);
    Error::usage(format!("cannot run {model}: {cause}"))
        .hint("name a Llama or Qwen3 chat model, as GGUF or safetensors, such as local/qwen3-4b")
}

/// Runs long work on another thread, so that signals and timers are still heard.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
