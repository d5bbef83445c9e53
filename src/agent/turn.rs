//! One turn: tell the model what is open, ask it, and journal what it said.

use super::cycle::Cycle;
use super::{End, answer, brief, engage, note, schema};
use crate::config::Actions;
use crate::error::Result;
use crate::event::{Event, Sink};
use crate::journal::{Attachment, Conversation, Opening, Step};
use crate::model::{
    Answered, Message, Model, ModelError, ModelErrorKind, Progress, Request, ToolChoice,
};
use crate::objective::{Decision, Delivery, Fact, urls};
use crate::tools::Host;

/// How many unusable replies in a row are met with another request.
pub const MOST_MISSES: u32 = 2;

impl Cycle {
    pub async fn turn(&mut self, decision: Decision) -> Result<Option<End>> {
        let model = match self.model().await? {
            Ok(model) => model,
            Err(error) => return Ok(Some(End::Provider(error))),
        };
        if !std::mem::replace(&mut self.asked, true) {
            brief::open(
                &mut self.host,
                (!model.calls_tools()).then_some(Actions::Schema),
            )?;
            // The scan starts after the first checks, whose own files are not the run's changes.
            self.host.watch_files();
        }
        if !self.host.state().children.is_empty() {
            return self.attend(&model, decision).await;
        }
        if self.make_room(&model).await? {
            return Ok(None);
        }
        let mut by_schema = schema::Turn::begin(&self.host);
        if let Some(turn) = &mut by_schema
            && self.attempts.prepare(turn, &mut self.host).await?
        {
            return Ok(None);
        }
        if let Some(note) = note::compose(self, decision, by_schema.as_ref()) {
            self.host.record(Step::Told(note), &[])?;
        }
        let objection = self.objection.take();
        let closing = decision == Decision::DeliverDue(Delivery::Closing);
        self.worked |= !closing;
        let asked = ask(&self.host, &model, closing, by_schema).await;
        self.host.mind_the_background()?;
        match asked {
            // A server may turn an image down only now, and then answers without it.
            Ok(Answered { usage, .. })
                if let Some(error) = blind(&model, &self.host.state().conversation.attachments) =>
            {
                self.missed(ModelError { usage, ..error }, closing)
            }
            Ok(answered) => self.replied(answered, closing).map(|()| None),
            Err(error) if let ModelErrorKind::Overflow { window } = error.kind => {
                // The note goes with the conversation, so what it said is said again.
                self.objection = objection;
                self.host.record(Step::Missed { usage: error.usage }, &[])?;
                self.overflowed(&model, window, error)
            }
            Err(error) => self.missed(error, closing),
        }
    }

    async fn model(&mut self) -> Result<Result<Model, ModelError>> {
        if let Some(model) = &self.host.model {
            return Ok(Ok(model.clone()));
        }
        let opened =
            engage::open_within_bounds(&self.model_settings, &self.host.state().settings.options)
                .await;
        if let Ok(model) = &opened {
            engage::adopt(&mut self.host, model.clone())?;
        }
        Ok(opened)
    }

    fn replied(&mut self, Answered { reply, usage }: Answered, closing: bool) -> Result<()> {
        (self.misses, self.window.overflows) = (0, 0);
        // Beside a call that came as JSON, the text is that JSON.
        let prose = reply.calls.is_empty() || !schema::is_in_use(&self.host);
        let text = if prose { reply.text.trim() } else { "" }.to_owned();
        self.host.emit(Event::Reply {
            text: &text,
            calls: reply.calls.len(),
            tokens: self.host.state().usage.total() + usage.total(),
        });
        let mut facts = vec![Fact::TurnBegan { closing }];
        if reply.calls.is_empty() {
            let misfit = answer::misfit(&self.host, self.output_schema.as_ref(), &text);
            facts.push(misfit.map_or_else(|| self.offer(text, false), Fact::Misfit));
        } else if self.output_schema.is_none()
            && urls::names_a_creation(self.host.objective(), &text)
        {
            facts.push(Fact::Drafted(text));
        }
        self.host.record(Step::Replied { reply, usage }, &facts)
    }

    fn missed(&mut self, error: ModelError, closing: bool) -> Result<Option<End>> {
        let missed = Step::Missed { usage: error.usage };
        let state = self.host.state();
        let may_switch = state.settings.options.actions.is_none() && !schema::is_in_use(&self.host);
        match error.kind {
            ModelErrorKind::NoTools if may_switch => {
                let text = "the model cannot call tools, so it gives its actions as JSON";
                self.host.emit(Event::Notice { text });
                return brief::open(&mut self.host, Some(Actions::Schema)).map(|()| None);
            }
            ModelErrorKind::Malformed | ModelErrorKind::Truncated => {
                let turn = [Fact::TurnBegan { closing }, Fact::TurnEnded];
                self.host.record(missed, &turn)?;
                self.misses += 1;
                if self.misses <= MOST_MISSES {
                    self.host.emit(Event::Notice {
                        text: &format!("asking again: {error}"),
                    });
                    let note = note::unusable(&error);
                    return self.host.record(Step::Told(note), &[]).map(|()| None);
                } else if self.host.objective().candidate().is_some() {
                    return self.recall().map(|()| None);
                }
            }
            _ => self.host.record(missed, &[])?,
        }
        Ok(Some(End::Provider(error)))
    }
}

/// An answer about an image that the model has not seen would be invented.
pub fn blind(model: &Model, attachments: &[Attachment]) -> Option<ModelError> {
    let image = attachments.iter().find(|it| it.image().is_some());
    let (image, name) = (&image.filter(|_| !model.sees_images())?.name, model.name());
    let message = format!("{name} does not take the attached image {image}");
    let error = ModelError::new(ModelErrorKind::Rejected, message);
    Some(error.with_hint("name a model that sees images with --model"))
}

/// The conversation as it stands.
pub fn request(conversation: &Conversation) -> Request<'_> {
    request_of(conversation.opening.as_ref(), &conversation.messages)
}

pub fn request_of<'a>(opening: Option<&'a Opening>, messages: &'a [Message]) -> Request<'a> {
    Request {
        system: opening.map_or("", |opening| &opening.system),
        messages,
        tools: opening.map_or(&[], |opening| &opening.tools),
        ..Request::default()
    }
}

async fn ask(
    host: &Host,
    model: &Model,
    closing: bool,
    by_schema: Option<schema::Turn>,
) -> Result<Answered, ModelError> {
    let (state, events) = (host.state(), host.events.clone());
    events(Event::Turn {
        turn: state.turns + 1,
    });
    let request = Request {
        tool_choice: match closing {
            true => ToolChoice::None,
            false => ToolChoice::Auto,
        },
        ..request(&state.conversation)
    };
    let mut progress = |progress: Progress<'_>| report(progress, &events);
    send(host, model, request, by_schema, &mut progress).await
}

pub fn report(progress: Progress, events: &Sink) {
    match progress {
        Progress::Text(text) => events(Event::Delta { text }),
        Progress::Reasoning(_) => {}
        Progress::Retry {
            attempt,
            wait,
            cause,
        } => events(Event::Retry {
            attempt,
            wait_ms: wait.as_millis() as u64,
            cause,
        }),
    }
}

/// Gets a reply that has text or a call.
pub async fn send(
    host: &Host,
    model: &Model,
    request: Request<'_>,
    by_schema: Option<schema::Turn>,
    progress: &mut (dyn FnMut(Progress<'_>) + Send),
) -> Result<Answered, ModelError> {
    not_empty(match by_schema {
        Some(turn) => schema::ask(host, model, request, turn, progress).await?,
        None => model.ask(&request, progress).await?,
    })
}

pub fn not_empty(answered: Answered) -> Result<Answered, ModelError> {
    if answered.reply.calls.is_empty() && answered.reply.text.trim().is_empty() {
        return Err(unusable("the reply had no text and no call", &answered));
    }
    Ok(answered)
}

pub fn unusable(why: &str, answered: &Answered) -> ModelError {
    ModelError {
        usage: answered.usage,
        hint: Some("resume the run, or name another model with --model".into()),
        ..ModelError::new(ModelErrorKind::Malformed, why)
    }
}
