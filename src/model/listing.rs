//! The models that a provider serves, and their windows where it tells them.

use serde::Serialize;
use serde_json::Value;

use super::choose::connect;
use super::explain::Subject;
use super::fault::Fault;
use super::transport::Transport;
use super::{Environment, ModelError, Settings};

/// Where servers put the window. The size that a model was trained for is not among them, since a
/// server may give it less.
const WINDOW_FIELDS: [&str; 7] = [
    "/max_model_len",
    "/meta/n_ctx",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
    "/inputTokenLimit",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Served {
    pub name: String,
    pub context_size: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Listing {
    /// Without credentials.
    pub url: String,
    /// The variable or command that gave the key.
    pub key_source: Option<String>,
    pub models: Vec<Served>,
}

impl Listing {
    /// Asks one provider, once. The settings' base URL counts only if their model is that
    /// provider's, so that no other provider's key goes there.
    pub async fn of(
        provider: &str,
        settings: &Settings,
        environment: Environment<'_>,
    ) -> Result<Self, ModelError> {
        let mut settings = settings.clone();
        let named = settings.model.as_deref().and_then(|m| m.split('/').next());
        if !named.is_some_and(|named| named.eq_ignore_ascii_case(provider)) {
            settings.base_url = None;
        }
        let transport = connect(provider, &settings, environment).await?;
        let endpoint = &transport.endpoint;
        let subject = Subject {
            endpoint,
            model: "",
            window: None,
        };
        Ok(Self {
            url: endpoint.public_url(),
            key_source: endpoint.key_source.clone(),
            models: fetch(&transport).await.map_err(|f| subject.explain(&f))?,
        })
    }

    pub fn find(&self, model: &str) -> Option<&Served> {
        find(&self.models, model)
    }
}

/// Ollama adds `:latest` to a name that has no tag.
pub(super) fn find<'a>(served: &'a [Served], model: &str) -> Option<&'a Served> {
    let is_it = |name: &str| name.eq_ignore_ascii_case(model);
    (served.iter()).find(|one| is_it(&one.name) || is_it(one.name.trim_end_matches(":latest")))
}

pub(super) async fn fetch(transport: &Transport) -> Result<Vec<Served>, Fault> {
    let route = transport.endpoint.provider.protocol.codec().models_route();
    let page: Value = transport.look_up(route, None).await?;
    let list = page.get("data").or(page.get("models")).unwrap_or(&page);
    match list {
        Value::Array(models) => Ok(models.iter().filter_map(served).collect()),
        Value::Null => Ok(Vec::new()),
        _ => Err(Fault::NotAnApi),
    }
}

fn served(model: &Value) -> Option<Served> {
    let name = model.get("id").or(model.get("name"))?.as_str()?;
    let size = |field| u32::try_from(model.pointer(field)?.as_u64()?).ok();
    Some(Served {
        name: name.strip_prefix("models/").unwrap_or(name).into(),
        context_size: WINDOW_FIELDS.into_iter().filter_map(size).find(|n| *n > 0),
    })
}
