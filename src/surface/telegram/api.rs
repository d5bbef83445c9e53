//! The calls of the Bot API. The token is in every URL, so no URL leaves this file.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use url::Url;

use super::layout;
use super::ledger::{Letter, Seat};
use crate::error::{Error, Result};
use crate::model::Environment;
use crate::text::one_line;

pub const TOKEN: &str = "OMNIUS_TELEGRAM_TOKEN";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For an answer, beyond the time that a poll may wait.
const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_BYTES: usize = 32 << 20;

pub struct Api {
    /// The part of the token that is public.
    pub bot: i64,
    secret: String,
    base: Url,
    client: reqwest::Client,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The request was never written.
    #[error("cannot connect: {0}")]
    Unreached(String),
    #[error("Telegram asks for a pause of {}", humantime::format_duration(*.0))]
    Limited(Duration),
    #[error("{description}")]
    Refused { code: u16, description: String },
    /// The request may have been carried out.
    #[error("{0}")]
    Lost(String),
}

#[derive(Deserialize)]
pub struct Me {
    pub id: i64,
    pub username: String,
}

#[derive(Deserialize)]
pub struct Update {
    pub update_id: i64,
    /// Left raw, so that one of an unknown shape cannot hold up the others.
    #[serde(default)]
    pub message: Value,
}

#[derive(Deserialize)]
struct Envelope<T> {
    result: Option<T>,
    description: Option<String>,
    #[serde(default)]
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<u32>,
}

/// The pauses between the tries of one call.
pub fn backoff() -> ExponentialBackoff {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(30));
    backoff.with_jitter().without_max_times().build()
}

impl Api {
    /// The token is the environment's, where redaction finds it and commands do not.
    pub fn new(base: &str) -> Result<Self> {
        let token = std::env::var(TOKEN).unwrap_or_default();
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let parts = (token.trim().split_once(':'))
            .filter(|(_, secret)| !secret.is_empty() && secret.chars().all(plain))
            .and_then(|(bot, secret)| Some((bot.parse().ok()?, secret.into())));
        let (bot, secret) = parts.ok_or_else(|| {
            let fault = match token.trim() {
                "" => "is not set",
                _ => "is not a bot token",
            };
            Error::usage(format!("{TOKEN} {fault}"))
                .hint("set it to what @BotFather gave you: digits, a colon and letters")
        })?;
        let base = (Url::parse(base.trim()).ok())
            .filter(crate::http::is_web)
            .ok_or_else(|| {
                Error::usage("--api-url is not an HTTP URL")
                    .hint("give what comes before /bot<token>, such as http://localhost:8081")
            })?;
        // A send on a connection that has gone stale would look as if its outcome were lost.
        let builder = crate::http::client(&base)
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_TIMEOUT);
        Ok(Self {
            bot,
            secret,
            client: crate::model::finish_client(builder, &base, Environment::PROCESS)?,
            base,
        })
    }

    pub async fn me(&self) -> Result<Me, Failure> {
        self.call("getMe", json!({}), Duration::ZERO).await
    }

    /// Confirms each update before `offset`, and waits for up to `wait` for more.
    pub async fn updates(
        &self,
        offset: Option<i64>,
        wait: Duration,
    ) -> Result<Vec<Update>, Failure> {
        let body =
            json!({"offset": offset, "timeout": wait.as_secs(), "allowed_updates": ["message"]});
        self.call("getUpdates", body, wait).await
    }

    pub async fn show_typing(&self, seat: Seat) -> Result<IgnoredAny, Failure> {
        let body =
            json!({"chat_id": seat.chat, "message_thread_id": seat.topic, "action": "typing"});
        self.call("sendChatAction", body, Duration::ZERO).await
    }

    /// Sends the letter's next part. With no `parse_mode`, nothing in it is markup.
    pub fn send<'a>(
        &'a self,
        letter: &Letter,
    ) -> impl Future<Output = Result<IgnoredAny, Failure>> + use<'a> {
        let text = &letter.parts[letter.sent];
        let units = |text: &str| text.encode_utf16().count();
        let entities = layout::tappable(text).map(|span| {
            json!({"type": "code", "offset": units(&text[..span.start]), "length": units(&text[span])})
        });
        // In a group, a bot is sure to get only the replies to its own messages.
        let prompts = letter.waits && letter.seat.is_group() && letter.is_at_its_last_part();
        let reply_to = json!({"message_id": letter.reply_to, "allow_sending_without_reply": true});
        let body = json!({
            "chat_id": letter.seat.chat,
            "message_thread_id": letter.seat.topic,
            "text": text,
            "entities": Vec::from_iter(entities),
            "link_preview_options": {"is_disabled": true},
            "reply_parameters": (letter.sent == 0 || prompts).then_some(reply_to),
            "reply_markup": prompts.then(|| json!({"force_reply": true, "selective": true})),
        });
        self.call("sendMessage", body, Duration::ZERO)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        mut body: Value,
        wait: Duration,
    ) -> Result<T, Failure> {
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let (mut url, above) = (self.base.clone(), self.base.path().trim_end_matches('/'));
        url.set_path(&format!("{above}/bot{}:{}/{method}", self.bot, self.secret));
        let request = (self.client.post(url).timeout(wait + TIMEOUT))
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string());
        let mut response = request.send().await.map_err(|error| self.broken(error))?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            bytes.extend(chunk);
            if bytes.len() > MOST_BYTES {
                return Err(Failure::Lost("the response is too long".into()));
            }
        }
        self.read(response.status().as_u16(), &bytes)
    }

    fn read<T: DeserializeOwned>(&self, code: u16, body: &[u8]) -> Result<T, Failure> {
        let (result, description, pause) = match serde_json::from_slice::<Envelope<T>>(body) {
            Ok(it) => (it.result, it.description, it.parameters.retry_after),
            Err(_) => (None, None, None),
        };
        let description = match description {
            Some(description) => self.safe(&description),
            None => format!("HTTP {code}, with no answer of the Bot API"),
        };
        match code {
            200 => result.ok_or(Failure::Lost(description)),
            429 => Err(Failure::Limited(Duration::from_secs(
                pause.unwrap_or(5).max(1).into(),
            ))),
            300..500 => Err(Failure::Refused { code, description }),
            _ => Err(Failure::Lost(description)),
        }
    }

    fn broken(&self, error: reqwest::Error) -> Failure {
        let unreached = error.is_connect();
        let error = anyhow::Error::new(error.without_url());
        let cause = self.safe(&error.root_cause().to_string());
        match unreached {
            true => Failure::Unreached(cause),
            false => Failure::Lost(cause),
        }
    }

    /// A proxy may quote the path that it was asked for.
    fn safe(&self, foreign: &str) -> String {
        one_line(&foreign.replace(&self.secret, "[token]"), 300)
    }
}
