//! A loaded model that answers conversations, one at a time, on the calling thread.

mod grammar;
pub mod keys;
mod listed;
mod sample;
pub mod template;
mod vocabulary;
mod writer;

use std::sync::Arc;

use llguidance::toktrie::TokenizerEnv;

use self::grammar::Grammars;
use self::template::{Template, Turn};
use self::vocabulary::Vocabulary;
pub use self::writer::Listener;
use self::writer::{End, Writer};
use super::engine::gguf::Gguf;
use super::engine::shape::Shape;
use super::engine::{Engine, Token};
use crate::model::{ModelError, ModelErrorKind, Usage, size};
use crate::text::one_line;

pub struct Chat {
    engine: Engine,
    vocabulary: Arc<Vocabulary>,
    template: Template,
    grammars: Grammars,
    window: u32,
}

pub struct Job {
    pub turns: Vec<Turn>,
    pub schema: Option<String>,
    pub thinks: bool,
    pub temperature: f32,
    pub max_output: u32,
}

impl Chat {
    pub fn load(file: &Gguf, shape: Shape, window: u32) -> anyhow::Result<Self> {
        let template = Template::load(file)?;
        let vocabulary = Arc::new(Vocabulary::load(file, shape.vocabulary)?);
        Ok(Self {
            engine: Engine::load(file, shape)?,
            grammars: Grammars::new(vocabulary.clone()),
            vocabulary,
            template,
            window,
        })
    }

    /// The listener gets the text.
    pub fn answer(&mut self, job: &Job, listener: &dyn Listener) -> Result<Usage, ModelError> {
        let tokens = self.prompt(job)?;
        let grammar = job.schema.as_ref().map(|it| self.grammars.compile(it));
        let grammar = grammar.transpose();
        let grammar = grammar.map_err(|cause| rejected("cannot keep to the schema", &cause))?;
        let (read, cached) = (tokens.len(), self.engine.known(&tokens[..tokens.len() - 1]));
        let mut writer = Writer {
            engine: &mut self.engine,
            vocabulary: &self.vocabulary,
            grammar,
            temperature: job.temperature,
            tokens,
            limit: (read + job.max_output as usize).min(self.window as usize),
            listener,
        };
        let end = writer.write();
        let usage = Usage {
            input_tokens: read as u64,
            cached_tokens: cached as u64,
            output_tokens: (writer.tokens.len() - read) as u64,
            cost: None,
        };
        let error = match end {
            Ok(End::Finished) => return Ok(usage),
            Ok(End::OutOfRoom) if size::filled(usage, Some(self.window)) => self.overflow(),
            Ok(End::OutOfRoom) => ModelError::new(
                ModelErrorKind::Truncated,
                format!("the reply was cut off after {} tokens", usage.output_tokens),
            ),
            Err(cause) => rejected("failed", &cause),
        };
        Err(ModelError { usage, ..error })
    }

    fn prompt(&self, job: &Job) -> Result<Vec<Token>, ModelError> {
        let bytes: usize = job.turns.iter().map(|turn| turn.content.len()).sum();
        // No tokenizing is needed to refuse a text of many megabytes.
        if bytes / self.vocabulary.tok_trie().max_token_len() > self.window as usize {
            return Err(self.overflow());
        }
        let turns = job.turns.iter().map(|turn| Turn {
            role: turn.role,
            content: self.vocabulary.guard(&turn.content),
        });
        let prompt = self.template.render(turns, job.thinks);
        let prompt = prompt.map_err(|cause| rejected("cannot take this conversation", &cause))?;
        match self.vocabulary.encode(&prompt) {
            tokens if tokens.is_empty() => Err(rejected("was given", &"an empty prompt")),
            tokens if tokens.len() >= self.window as usize => Err(self.overflow()),
            tokens => Ok(tokens),
        }
    }

    fn overflow(&self) -> ModelError {
        let window = Some(self.window);
        let message = format!(
            "the conversation does not fit the local model's window of {} tokens",
            self.window
        );
        ModelError::new(ModelErrorKind::Overflow { window }, message)
            .with_hint("give it less to read, or use a larger --context-size or model")
    }
}

fn rejected(what: &str, cause: &dyn std::fmt::Display) -> ModelError {
    let cause = one_line(&format!("{cause:#}"), 500);
    let message = format!("the local model {what}: {cause}");
    ModelError::new(ModelErrorKind::Rejected, message)
}
