//! A model that is ready to be asked, whether a server runs it or this process does.

use std::fmt;
use std::sync::Arc;

use super::choose::{Chosen, choose};
use super::client::Remote;
use super::local::Local;
use super::{
    Answered, Environment, ModelError, ModelErrorKind, Price, Progress, Request, Settings,
};
use crate::error::{Error, ErrorKind};

/// Clones share their connections or weights, and what has been learnt about the server.
#[derive(Clone)]
pub struct Model(Place);

#[derive(Clone)]
enum Place {
    Remote(Remote),
    Here(Arc<Here>),
}

struct Here {
    model: Local,
    because: Option<&'static str>,
    settings: Settings,
}

impl Model {
    /// Picks the model and checks the settings. A local model is fetched and loaded; of the
    /// servers only Ollama is contacted, to learn about its model.
    pub async fn open(settings: &Settings) -> Result<Self, ModelError> {
        Self::open_in(settings, Environment::PROCESS).await
    }

    pub async fn open_in(
        settings: &Settings,
        environment: Environment<'_>,
    ) -> Result<Self, ModelError> {
        settings.check()?;
        Ok(Self(match choose(settings, environment).await? {
            Chosen::Remote(choice) => Place::Remote(Remote::new(*choice, settings)),
            Chosen::Local { model, because } => {
                let model = Local::open(&model, settings, environment).await;
                Place::Here(Arc::new(Here {
                    model: model.map_err(unopened)?,
                    because,
                    settings: settings.clone(),
                }))
            }
        }))
    }

    /// `PROVIDER/NAME`.
    pub fn name(&self) -> &str {
        match &self.0 {
            Place::Remote(remote) => remote.name(),
            Place::Here(here) => here.model.name(),
        }
    }

    /// Why this model, when none was named. It completes "using MODEL, because …".
    pub fn chosen_because(&self) -> Option<&str> {
        match &self.0 {
            Place::Remote(remote) => remote.chosen_because(),
            Place::Here(here) => here.because,
        }
    }

    /// Settings that open this same model again. Serialised, they hold no credential.
    pub fn settings(&self) -> Settings {
        match &self.0 {
            Place::Remote(remote) => remote.settings(),
            Place::Here(here) => Settings {
                model: Some(self.name().into()),
                base_url: None,
                ..here.settings.clone()
            },
        }
    }

    /// False for a local model, and when the server has said so; other servers say it with
    /// [`ModelErrorKind::NoTools`].
    pub fn calls_tools(&self) -> bool {
        self.remote().is_some_and(Remote::calls_tools)
    }

    /// False for a local model, and when the server has said so.
    pub fn sees_images(&self) -> bool {
        self.remote().is_some_and(Remote::sees_images)
    }

    /// In tokens: the lesser of what was set and what the server has told, as in an overflow.
    pub fn context_size(&self) -> Option<u32> {
        match &self.0 {
            Place::Remote(remote) => remote.context_size(),
            Place::Here(here) => Some(here.model.window()),
        }
    }

    /// Asks the server for the model's window, unless that is known. It costs one request, so call
    /// it once, when a conversation has grown.
    pub async fn learn_context_size(&self) -> Option<u32> {
        match self.remote() {
            Some(remote) => remote.learn_context_size().await,
            None => self.context_size(),
        }
    }

    /// Takes a server's window to be no larger than this, as after an overflow that named no size.
    pub fn assume_context_size(&self, tokens: u32) {
        if let Some(remote) = self.remote() {
            remote.assume_context_size(tokens);
        }
    }

    /// Whether a cost bound can be kept: usage will have a cost, or the model is free.
    pub fn knows_cost(&self) -> bool {
        self.remote().is_none_or(Remote::knows_cost)
    }

    /// As the settings give it. A local model is free.
    pub fn price(&self) -> Option<Price> {
        self.remote().map_or(Some(Price::default()), Remote::price)
    }

    /// Gets one whole reply, trying again after failures that may pass. Drop the future to cancel.
    pub async fn ask(
        &self,
        request: &Request<'_>,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Answered, ModelError> {
        match &self.0 {
            Place::Remote(remote) => remote.ask(request, progress).await,
            Place::Here(here) => here.model.ask(request, progress).await,
        }
    }

    fn remote(&self) -> Option<&Remote> {
        match &self.0 {
            Place::Remote(remote) => Some(remote),
            Place::Here(_) => None,
        }
    }
}

fn unopened(error: Error) -> ModelError {
    let kind = match error.kind {
        ErrorKind::Usage => ModelErrorKind::Usage,
        ErrorKind::Failed => ModelErrorKind::Unreachable,
    };
    ModelError {
        hint: error.hint.clone(),
        ..ModelError::new(kind, error)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.name()).finish()
    }
}
