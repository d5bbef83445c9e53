//! A model behind a server, and the loop that gets one whole reply from it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::choose::Choice;
use super::codec::waiver::Waivers;
use super::codec::{Codec, Flow, Target};
use super::draft::{Draft, Finish};
use super::explain::Subject;
use super::fault::Fault;
use super::retry::Retries;
use super::transport::{GRACE, Transport};
use super::{
    ModelError, ModelErrorKind, Price, Protocol, Quirk, Reply, Request, Settings, Usage, image,
    listing, size,
};
use crate::sync::lock;

/// A CPU can take this long to load a model and read a long prompt.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// Ollama is silent while its model writes a call, and a hosted model while it reasons.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// Ollama allocates the whole window at once, so a model's full size may not fit in memory.
const OLLAMA_CONTEXT_SIZE: u32 = 32_768;
const SCHEMA_PROMPT: &str = include_str!("schema.txt");

#[derive(Clone, Debug, PartialEq)]
pub struct Answered {
    pub reply: Reply,
    /// With what failed attempts spent.
    pub usage: Usage,
}

/// Text is as the model sent it, and is not yet safe for a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// Attempt number `attempt` failed, and the text that it gave is void.
    Retry {
        attempt: u32,
        wait: Duration,
        cause: &'a str,
    },
}

/// Clones share their connections and what has been learnt about the server.
#[derive(Clone)]
pub(super) struct Remote(Arc<Inner>);

struct Inner {
    name: String,
    choice: Choice,
    settings: Settings,
    /// As set, or as asked of Ollama.
    context_size: Option<u32>,
    learnt: Mutex<Learnt>,
}

#[derive(Default)]
struct Learnt {
    window: Option<u32>,
    waivers: Waivers,
}

impl Remote {
    pub fn new(choice: Choice, settings: &Settings) -> Self {
        let endpoint = &choice.transport.endpoint;
        let context_size = match endpoint.provider.protocol {
            Protocol::Ollama => {
                let wanted = settings.context_size.unwrap_or(OLLAMA_CONTEXT_SIZE);
                Some(wanted.min(choice.facts.context_size().unwrap_or(wanted)))
            }
            _ => settings.context_size,
        };
        Self(Arc::new(Inner {
            name: format!("{}/{}", endpoint.name, choice.model),
            choice,
            settings: settings.clone(),
            context_size,
            learnt: Mutex::default(),
        }))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn chosen_because(&self) -> Option<&str> {
        self.0.choice.because.as_deref()
    }

    pub fn settings(&self) -> Settings {
        Settings {
            model: Some(self.name().into()),
            base_url: self.transport().endpoint.recorded_url(),
            ..self.0.settings.clone()
        }
    }

    pub fn calls_tools(&self) -> bool {
        self.0.choice.facts.can("tools")
    }

    pub fn sees_images(&self) -> bool {
        self.0.choice.facts.can("vision") && !self.learnt().waivers.images
    }

    pub fn context_size(&self) -> Option<u32> {
        let learnt = self.learnt().window;
        learnt.into_iter().chain(self.0.context_size).min()
    }

    pub async fn learn_context_size(&self) -> Option<u32> {
        if self.context_size().is_none() {
            let served = listing::fetch(self.transport()).await.ok()?;
            // A server with one model answers to any name.
            let only = served.first().filter(|_| served.len() == 1);
            let ours = listing::find(&served, &self.0.choice.model).or(only);
            let mut learnt = self.learnt();
            learnt.window = learnt.window.or(ours?.context_size);
        }
        self.context_size()
    }

    pub fn assume_context_size(&self, tokens: u32) {
        self.learnt().window = Some(tokens);
    }

    pub fn knows_cost(&self) -> bool {
        let quirks = &self.transport().endpoint.provider.quirks;
        self.price().is_some() || quirks.contains(&Quirk::ReportsCost)
    }

    pub fn price(&self) -> Option<Price> {
        self.0.settings.price_of(self.name())
    }

    /// Tries again after failures that may pass.
    pub async fn ask(
        &self,
        request: &Request<'_>,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Answered, ModelError> {
        let mut retries = Retries::new(self.0.settings.retries);
        let mut waivers = self.learnt().waivers;
        let mut usage = Usage::default();
        let mut attempt = 0;
        loop {
            attempt += 1;
            let mut draft = Draft::new(progress);
            let outcome = self.attempt(request, waivers, &mut draft).await;
            usage += self.priced(&draft);
            let fault = match outcome {
                Ok(reply) => {
                    self.learnt().waivers = waivers.lasting();
                    return Ok(Answered { reply, usage });
                }
                Err(fault) => fault,
            };
            let error = self.explain(&fault);
            let wait = if waivers.grant(&fault, request, self.protocol()) {
                Duration::ZERO
            } else if let Some(wait) = retries.after(&fault, self.transport().was_reached()) {
                wait
            } else {
                return Err(ModelError { usage, ..error });
            };
            let cause = &error.message;
            progress(Progress::Retry {
                attempt,
                wait,
                cause,
            });
            sleep(wait).await;
        }
    }

    async fn attempt(
        &self,
        request: &Request<'_>,
        waivers: Waivers,
        draft: &mut Draft<'_>,
    ) -> Result<Reply, Fault> {
        self.receive(self.encode(request, waivers), draft).await?;
        let usage = draft.usage;
        if size::was_cut(request, usage.input_tokens, draft.cuts_prompts) {
            return Err(Fault::PromptCut(usage.input_tokens));
        }
        // Ollama and llama-server call a Response complete wherever it stopped.
        let hit_limit = size::hit_limit(request, usage, self.context_size());
        if hit_limit && self.protocol() == Protocol::Responses {
            draft.finish = Some(Finish::Short(Fault::Truncated));
        }
        match draft.reply(request, self.name()) {
            Err(Fault::Truncated) if size::filled(usage, self.context_size()) => {
                Err(Fault::WindowFull)
            }
            outcome => outcome,
        }
    }

    fn encode(&self, request: &Request<'_>, waivers: Waivers) -> Vec<u8> {
        let target = self.target(waivers);
        let withheld = waivers.images.then(|| image::withheld(request.messages));
        let request = &Request {
            messages: withheld.as_deref().unwrap_or(request.messages),
            ..*request
        };
        let Some(schema) = request.schema.filter(|_| target.has(Quirk::NoJsonSchema)) else {
            return self.codec().encode(&target, request);
        };
        let system = &format!("{}\n\n{SCHEMA_PROMPT}{}", request.system, schema.schema);
        self.codec()
            .encode(&target, &Request { system, ..*request })
    }

    /// Folds events into the draft until the protocol's terminal event.
    async fn receive(&self, body: Vec<u8>, draft: &mut Draft<'_>) -> Result<(), Fault> {
        let settings = &self.0.settings;
        let first_byte = settings.first_byte_timeout.unwrap_or(FIRST_BYTE_TIMEOUT);
        let route = self.codec().route(&self.0.choice.model);
        let begin = async {
            let mut events = self.transport().stream(&route, body.into()).await?;
            Ok::<_, Fault>((events.next().await?, events))
        };
        let begun = timeout(first_byte, begin).await;
        let (mut event, mut events) = begun.map_err(|_| Fault::NoFirstByte(first_byte))??;
        let idle = settings.idle_timeout.unwrap_or(IDLE_TIMEOUT);
        while self.codec().decode(&event.ok_or(Fault::Cut)?, draft)? == Flow::More {
            draft.check_size()?;
            let may_stop = draft.finish.is_some() && self.codec().may_omit_end();
            let limit = if may_stop { idle.min(GRACE) } else { idle };
            event = match timeout(limit, events.next()).await {
                Ok(Ok(None)) | Err(_) if may_stop => return Ok(()),
                Ok(next) => next?,
                Err(_) => return Err(Fault::Stalled(idle)),
            };
        }
        events.release();
        Ok(())
    }

    fn target(&self, waivers: Waivers) -> Target<'_> {
        Target {
            name: self.name(),
            model: &self.0.choice.model,
            protocol: self.protocol(),
            quirks: &self.transport().endpoint.provider.quirks,
            reasoning: self.0.settings.reasoning,
            context_size: self.0.context_size,
            waivers,
        }
    }

    fn priced(&self, draft: &Draft<'_>) -> Usage {
        let price = self.price();
        let reckoned = price.map(|price| price.of(draft.usage, draft.cache_written));
        Usage {
            cost: draft.usage.cost.or(reckoned),
            ..draft.usage
        }
    }

    fn explain(&self, fault: &Fault) -> ModelError {
        let subject = Subject {
            endpoint: &self.transport().endpoint,
            model: &self.0.choice.model,
            window: self.context_size(),
        };
        let error = subject.explain(fault);
        // What is left of a cut prompt is only a lower bound on the window.
        if let (ModelErrorKind::Overflow { window }, Fault::Reported(_)) = (error.kind, fault) {
            self.learnt().window = window;
        }
        error
    }

    fn transport(&self) -> &Transport {
        &self.0.choice.transport
    }

    fn protocol(&self) -> Protocol {
        self.transport().endpoint.provider.protocol
    }

    fn codec(&self) -> &'static dyn Codec {
        self.protocol().codec()
    }

    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        lock(&self.0.learnt)
    }
}
