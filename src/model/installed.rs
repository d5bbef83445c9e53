//! What an Ollama server says about the models that it holds.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::fault::Fault;
use super::transport::Transport;

/// The answer of `/api/show`. An old server leaves parts out, and then the best is assumed.
#[derive(Default, Deserialize)]
pub(super) struct Facts {
    capabilities: Option<Vec<String>>,
    model_info: Option<BTreeMap<String, Value>>,
}

impl Facts {
    /// A failure is left for the first real request to report.
    pub async fn of(transport: &Transport, model: &str) -> Self {
        let body = json!({"model": model}).to_string();
        let facts = transport.look_up("api/show", Some(body.into())).await;
        facts.unwrap_or_default()
    }

    pub fn can(&self, capability: &str) -> bool {
        let listed = self.capabilities.as_ref();
        listed.is_none_or(|all| all.iter().any(|one| one == capability))
    }

    pub fn context_size(&self) -> Option<u32> {
        let info = self.model_info.as_ref()?;
        let named = info.get("general.architecture").and_then(Value::as_str);
        let suffix = format!("{}.context_length", named.unwrap_or_default());
        let (_, size) = info.iter().find(|(key, _)| key.ends_with(&suffix))?;
        size.as_u64()?.try_into().ok().filter(|size| *size > 0)
    }
}

#[derive(Deserialize)]
struct Tags {
    models: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    #[serde(default)]
    size: u64,
    /// Set for a model that runs in Ollama's cloud.
    remote_host: Option<String>,
}

/// The largest chat model that calls tools, else the largest. A cloud model is never picked
/// unasked, since the user's files would leave the machine.
pub(super) async fn best(transport: &Transport) -> Result<Option<(String, Facts)>, Fault> {
    let tags: Tags = transport.look_up("api/tags", None).await?;
    let mut tags = tags.models.unwrap_or_default();
    tags.retain(|tag| tag.remote_host.is_none() && !tag.name.contains("embed"));
    tags.sort_by_key(|tag| std::cmp::Reverse(tag.size));
    let described = stream::iter(tags).map(|tag| async {
        let facts = Facts::of(transport, &tag.name).await;
        (tag.name, facts)
    });
    let mut described = described.buffered(4);
    let mut fallback = None;
    while let Some((name, facts)) = described.next().await {
        if facts.can("completion") && facts.can("tools") {
            return Ok(Some((name, facts)));
        } else if facts.can("completion") {
            fallback.get_or_insert((name, facts));
        }
    }
    Ok(fallback)
}
