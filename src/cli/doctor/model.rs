//! The model that a run would use, and a trial of its tool calling.

use std::time::Instant;

use serde::Serialize;
use serde_json::json;

use super::Problem;
use super::providers::{State, Surveyed};
use crate::model::{
    Message, Model, ModelError, ModelErrorKind, Price, Protocol, Request, Settings, ToolSpec,
    Trouble, Usage,
};

const TOOL: &str = "look_up_code";
const QUESTION: &str = "Call look_up_code for the door named \"north\", then tell me its code.";
const CODE: &str = "4817";

#[derive(Serialize)]
pub struct Chosen {
    pub name: String,
    /// Why this one, when none was named.
    pub because: Option<String>,
    /// Whether its provider lists it, if there is a list. Aliases often work without being listed.
    pub listed: Option<bool>,
    pub context_size: Option<u32>,
    pub price: Option<Price>,
    pub knows_cost: bool,
    pub probe: Option<Probe>,
}

#[derive(Serialize)]
pub struct Probe {
    pub outcome: Outcome,
    pub milliseconds: u128,
    pub usage: Usage,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It called the tool, and answered from the result.
    Passed,
    IgnoredResult,
    NoCall,
    /// It has no tool calling, so a run asks for its actions by schema.
    NoTools,
}

pub async fn examine(
    settings: &Settings,
    providers: &[Surveyed],
    with_probe: bool,
    problems: &mut Vec<Problem>,
) -> Option<Chosen> {
    let opened = Model::open(settings).await;
    let model = opened.map_err(|error| problems.push(error.into())).ok()?;
    let (provider, own_name) = model.name().split_once('/')?;
    let provider = providers.iter().find(|one| one.name == provider);
    let listing = provider.and_then(|provider| provider.listing.as_ref());
    let served = listing.map(|listing| listing.find(own_name));
    let mut chosen = Chosen {
        name: model.name().into(),
        because: model.chosen_because().map(String::from),
        listed: served.map(|served| served.is_some()),
        context_size: (model.context_size()).or_else(|| served??.context_size),
        price: model.price(),
        knows_cost: model.knows_cost(),
        probe: None,
    };
    let failure = if with_probe {
        probe(&model).await.map(|it| chosen.probe = Some(it)).err()
    } else {
        provider.and_then(|provider| obstacle(provider, own_name))
    };
    problems.extend(failure.map(Problem::from));
    Some(chosen)
}

/// A gateway may serve a model well and have no list, so only some failures of the list count.
fn obstacle(provider: &Surveyed, model: &str) -> Option<ModelError> {
    if let Some(listing) = &provider.listing {
        let lacks_it = provider.protocol == Protocol::Ollama && listing.find(model).is_none();
        return lacks_it.then(|| {
            let message = format!(
                "{} at {} has no model {model:?}",
                provider.name, listing.url
            );
            let error = ModelError::new(ModelErrorKind::Rejected, message);
            error.with_hint("fetch it with `ollama pull`, or name one that it has")
        });
    }
    provider.failure.clone().filter(|error| {
        provider.state == State::Unreachable
            || matches!(
                error.trouble,
                Some(Trouble::Authentication | Trouble::Quota)
            )
    })
}

async fn probe(model: &Model) -> Result<Probe, ModelError> {
    let (start, mut usage) = (Instant::now(), Usage::default());
    let outcome = match converse(model, &mut usage).await {
        Err(error) if error.kind == ModelErrorKind::NoTools => Outcome::NoTools,
        Err(error) if error.kind == ModelErrorKind::Malformed => Outcome::NoCall,
        outcome => outcome?,
    };
    Ok(Probe {
        outcome,
        milliseconds: start.elapsed().as_millis(),
        usage,
    })
}

/// The second request matters as much as the first: it is there that providers check reasoning.
async fn converse(model: &Model, usage: &mut Usage) -> Result<Outcome, ModelError> {
    let door = json!({"door": {"type": "string"}});
    let tools = [ToolSpec {
        name: TOOL.into(),
        description: "Gives the code of a door.".into(),
        parameters: json!({"type": "object", "properties": door, "required": ["door"]}),
    }];
    let mut ask = async |messages: &[Message]| {
        let request = Request {
            messages,
            tools: &tools,
            max_output: Some(2048),
            ..Request::default()
        };
        let answered = model.ask(&request, &mut |_| {}).await?;
        *usage += answered.usage;
        Ok::<_, ModelError>(answered.reply)
    };
    let mut messages = vec![Message::User(QUESTION.into())];
    let reply = ask(&messages).await?;
    if !reply.calls.iter().any(|call| call.name == TOOL) {
        return Ok(Outcome::NoCall);
    }
    messages.push(Message::Assistant(reply.clone()));
    messages.extend(reply.calls.into_iter().map(|call| Message::Tool {
        call: call.id,
        name: call.name,
        text: CODE.into(),
    }));
    Ok(if ask(&messages).await?.text.contains(CODE) {
        Outcome::Passed
    } else {
        Outcome::IgnoredResult
    })
}
