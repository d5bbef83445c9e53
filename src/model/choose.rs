//! Which model to use: the one named, else that of a provider whose key is set, else Ollama's, else
//! the embedded one if a person agrees.

use super::endpoint::{Endpoint, Environment};
use super::installed::{self, Facts};
use super::local::{self, Local};
use super::provider::LOCAL;
use super::transport::Transport;
use super::{ModelError, Protocol, Settings, provider};

pub(super) enum Chosen {
    Remote(Box<Choice>),
    /// The NAME of `local/NAME`.
    Local {
        model: String,
        because: Option<&'static str>,
    },
}

pub(super) struct Choice {
    pub transport: Transport,
    /// The provider's own name for the model.
    pub model: String,
    pub facts: Facts,
    pub because: Option<String>,
}

pub(super) async fn choose(
    settings: &Settings,
    environment: Environment<'_>,
) -> Result<Chosen, ModelError> {
    let is_set = |text: &&str| !text.trim().is_empty();
    if let Some(name) = settings.model.as_deref().filter(is_set) {
        let (provider, model) = split(name.trim(), settings)?;
        if provider.eq_ignore_ascii_case(LOCAL) && !settings.providers.contains_key(LOCAL) {
            let (model, because) = (model.into(), None);
            return Ok(Chosen::Local { model, because });
        }
        let choice = named(provider, model, settings, environment).await?;
        return Ok(Chosen::Remote(choice.into()));
    }
    // A guess at the provider would send its key to a URL that was meant for another.
    if settings.base_url.as_deref().filter(is_set).is_some() {
        return Err(
            ModelError::bad_usage("a base URL is set, but no model is named")
                .with_hint("name one, as in --model openai-compatible/NAME or --model ollama/NAME"),
        );
    }
    for (provider, row) in provider::all(settings) {
        if let (Some(model), Some((variable, _))) = (&row.default_model, environment.key(row)) {
            let mut choice = named(provider, model, settings, environment).await?;
            choice.because = Some(format!("{variable} is set"));
            return Ok(Chosen::Remote(choice.into()));
        }
    }
    from_ollama(settings, environment).await
}

/// Whether this is `PROVIDER/NAME`, of a provider that is known.
pub fn check_name(name: &str, settings: &Settings) -> Result<(), ModelError> {
    match split(name, settings)? {
        (provider, _) if provider.eq_ignore_ascii_case(LOCAL) => Ok(()),
        (provider, _) => provider::find(settings, provider).map(drop),
    }
}

fn split<'a>(name: &'a str, settings: &Settings) -> Result<(&'a str, &'a str), ModelError> {
    let (provider, model) = name.split_once('/').unwrap_or((name, ""));
    if !provider.is_empty() && !model.is_empty() && !name.contains(char::is_control) {
        return Ok((provider, model));
    }
    let hint = match provider::find(settings, provider) {
        Ok((provider, row)) => {
            let model = row.default_model.as_deref().unwrap_or("NAME");
            format!("add the model, as in {provider}/{model}")
        }
        Err(_) if provider.eq_ignore_ascii_case(LOCAL) => {
            "add the model, as in local/qwen3-4b".into()
        }
        Err(_) => {
            "write it as in ollama/qwen3:8b, or openai-compatible/NAME with --base-url".into()
        }
    };
    Err(ModelError::bad_usage(format!("the model {name:?} is not PROVIDER/NAME")).with_hint(hint))
}

pub(super) async fn connect(
    provider: &str,
    settings: &Settings,
    environment: Environment<'_>,
) -> Result<Transport, ModelError> {
    let row = provider::find(settings, provider)?;
    let endpoint = Endpoint::resolve(row, settings.base_url.as_deref(), environment).await?;
    Transport::new(endpoint, environment)
}

async fn named(
    provider: &str,
    model: &str,
    settings: &Settings,
    environment: Environment<'_>,
) -> Result<Choice, ModelError> {
    let transport = connect(provider, settings, environment).await?;
    let facts = match transport.endpoint.provider.protocol {
        Protocol::Ollama => Facts::of(&transport, model).await,
        _ => Facts::default(),
    };
    Ok(Choice {
        transport,
        model: model.into(),
        facts,
        because: None,
    })
}

async fn from_ollama(
    settings: &Settings,
    environment: Environment<'_>,
) -> Result<Chosen, ModelError> {
    let transport = connect("ollama", settings, environment).await?;
    let ollama = &transport.endpoint;
    let (lack, cure) = match installed::best(&transport).await {
        Ok(Some((model, facts))) => {
            return Ok(Chosen::Remote(Box::new(Choice {
                because: Some(format!("{ollama} has it")),
                transport,
                model,
                facts,
            })));
        }
        Ok(None) => ("has no chat model", "run `ollama pull qwen3:8b`"),
        Err(_) => ("does not answer", "start Ollama"),
    };
    if let Some(model) = Local::offer(settings, environment) {
        let (model, because) = (model.into(), Some("no other model is set up"));
        return Ok(Chosen::Local { model, because });
    }
    let message = format!("no model is named, no provider's key is set, and {ollama} {lack}");
    let hint = format!(
        "pass --model PROVIDER/NAME, set a key such as OPENAI_API_KEY, or {cure}{}",
        local::ADVICE
    );
    Err(ModelError::bad_usage(message).with_hint(hint))
}
