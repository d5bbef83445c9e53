//! The model's own chat template, rendered as `transformers` renders it.

use std::time::SystemTime;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind, Value, context};

use super::{keys, listed};
use crate::model::local::engine::gguf::Gguf;
use crate::model::{Message, Request};

/// Steps. A template is foreign code, and a real one needs about a hundred for each message.
const FUEL: u64 = 20_000_000;

pub struct Template {
    environment: Environment<'static>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub role: &'static str,
    pub content: String,
}

impl Template {
    pub fn load(file: &Gguf) -> Result<Self> {
        let source = file.text(keys::TEMPLATE).context(keys::NO_TEMPLATE)?;
        let mut environment = Environment::new();
        let mut syntax = SyntaxConfig::builder();
        environment.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_fuel(Some(FUEL));
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| {
            Err::<(), _>(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_function("strftime_now", today);
        for (role, key) in [("bos", keys::FIRST_TOKEN), ("eos", keys::LAST_TOKEN)] {
            let text = file.text(key).or_else(|| listed::token(file, role));
            environment.add_global(format!("{role}_token"), text.unwrap_or_default());
        }
        // Jinja reads any line ending in a template as a line feed.
        (environment.add_template_owned("chat", source.replace("\r\n", "\n")))
            .context("its chat template is not valid")?;
        Ok(Self { environment })
    }

    pub fn render(&self, turns: impl Iterator<Item = Turn>, thinks: bool) -> Result<String> {
        let message = |turn: Turn| context! { role => turn.role, content => turn.content };
        let rendered = self.environment.get_template("chat")?.render(context! {
            messages => Value::from_iter(turns.map(message)),
            add_generation_prompt => true,
            enable_thinking => thinks,
        });
        rendered.context("its chat template failed")
    }
}

/// Neighbours of one role are joined, since many templates insist that the roles alternate.
pub fn turns(request: &Request<'_>) -> Vec<Turn> {
    let said = request.messages.iter().map(|message| match message {
        Message::User(text) | Message::Tool { text, .. } => ("user", text.as_str()),
        Message::Assistant(reply) => ("assistant", reply.text.as_str()),
        Message::Image(_) => ("user", "[an image, which this model cannot see]"),
    });
    let system = Some(("system", request.system)).filter(|(_, text)| !text.is_empty());
    let mut turns: Vec<Turn> = Vec::new();
    for (role, text) in system.into_iter().chain(said) {
        match turns.last_mut().filter(|last| last.role == role) {
            Some(last) => last.content.extend(["\n\n", text]),
            None => turns.push(Turn {
                role,
                content: text.into(),
            }),
        }
    }
    turns
}

/// The fields of a date that templates ask for.
fn today(format: String) -> String {
    // As in `Sun, 06 Nov 1994 08:49:37 GMT`.
    let now = httpdate::fmt_http_date(SystemTime::now());
    let number = humantime::format_rfc3339(SystemTime::now()).to_string();
    let fields = [
        ("%d", &now[5..7]),
        ("%b", &now[8..11]),
        ("%B", &now[8..11]),
        ("%m", &number[5..7]),
        ("%Y", &now[12..16]),
    ];
    (fields.iter()).fold(format, |text, (field, value)| text.replace(field, value))
}
