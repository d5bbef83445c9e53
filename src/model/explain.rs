//! Puts a fault into words for the user, with the next step.

use std::time::Duration;

use humantime::format_duration;

use super::ModelErrorKind::{
    self, Malformed, NoTools, Overflow, Refused, Rejected, Truncated, Unreachable,
};
use super::endpoint::Endpoint;
use super::fault::Fault;
use super::report::{Report, Trouble};
use super::{ModelError, Protocol};

const TRY_LATER: &str = "try again later, or name another model with --model";

/// Whom a fault is about.
pub(super) struct Subject<'a> {
    pub endpoint: &'a Endpoint,
    pub model: &'a str,
    pub window: Option<u32>,
}

impl Subject<'_> {
    pub fn explain(&self, fault: &Fault) -> ModelError {
        let (kind, message) = self.describe(fault);
        let trouble = match fault {
            Fault::Reported(report) => Some(report.trouble()),
            _ => None,
        };
        ModelError {
            hint: self.hint(fault),
            trouble,
            ..ModelError::new(kind, message)
        }
    }

    fn describe(&self, fault: &Fault) -> (ModelErrorKind, String) {
        let (server, model, window) = (self.endpoint, self.model, self.window);
        let quote = |words| server.quote(words);
        let lost = |what: String| (Unreachable, format!("{server} {what}"));
        match fault {
            Fault::Connect { cause, .. } | Fault::Certificate(cause) => (
                Unreachable,
                format!("cannot reach {server}: {}", quote(cause)),
            ),
            Fault::Dropped(cause) => lost(format!("dropped the connection: {}", quote(cause))),
            Fault::NoFirstByte(limit) => lost(format!("sent nothing for {}", span(*limit))),
            Fault::Stalled(limit) => lost(format!("stalled in mid-reply for {}", span(*limit))),
            Fault::Cut => lost("ended its reply before it was complete".into()),
            Fault::Garbled(why) => lost(format!("sent an unreadable reply: {}", quote(why))),
            Fault::NotAnApi => lost("does not answer as a model server does".into()),
            Fault::TooLarge(most) => lost(format!("sent more than {} MiB", most >> 20)),
            Fault::Redirected(to) => (Rejected, format!("{server} redirects to {}", quote(to))),
            Fault::Reported(report) => self.describe_report(report),
            Fault::PromptCut(read) => {
                let window = u32::try_from(*read).ok();
                let what = format!("silently cut the prompt to {read} tokens");
                (Overflow { window }, format!("{server} {what}"))
            }
            Fault::WindowFull => {
                let message = format!("the context window of {model} filled up in mid-reply");
                (Overflow { window }, message)
            }
            Fault::Truncated => (
                Truncated,
                "the reply was cut off at the output limit".into(),
            ),
            Fault::Malformed(why) => (Malformed, quote(why)),
            Fault::Refused(words) => (Refused, format!("{model} refused: {}", quote(words))),
        }
    }

    fn describe_report(&self, report: &Report) -> (ModelErrorKind, String) {
        let (server, model) = (self.endpoint, self.model);
        let (kind, what) = match report.trouble() {
            Trouble::UnknownModel if self.is_ollama() => {
                return (Rejected, format!("{server} has no model {model:?}"));
            }
            Trouble::UnknownModel => (Rejected, format!("has no model {model:?}")),
            Trouble::Authentication => (Rejected, "denied access".into()),
            Trouble::Quota => (Rejected, "says that the quota or credit is used up".into()),
            Trouble::RateLimit => (Rejected, "is limiting the rate of requests".into()),
            Trouble::Overload => (Unreachable, "failed".into()),
            Trouble::NotFound => (Rejected, "does not serve this API".into()),
            Trouble::NoTools => (NoTools, format!("cannot call tools with {model}")),
            Trouble::OutOfMemory => (Rejected, format!("has too little memory for {model}")),
            Trouble::BadCall => (Malformed, "could not read the model's call".into()),
            Trouble::ContentFilter => (Refused, "filtered the request".into()),
            Trouble::BadRequest => (Rejected, "turned the request down".into()),
            Trouble::Overflow => {
                let window = report.window().or(self.window);
                (Overflow { window }, "cannot fit the conversation".into())
            }
        };
        let status = report.status.map(|status| format!(" (HTTP {status})"));
        let words = server.quote(&report.message);
        let colon = if words.is_empty() { "" } else { ": " };
        let status = status.unwrap_or_default();
        (kind, format!("{server} {what}{status}{colon}{words}"))
    }

    fn hint(&self, fault: &Fault) -> Option<String> {
        let hint = match fault {
            Fault::Connect { .. } if self.is_ollama() => {
                "start it with `ollama serve`, or set OLLAMA_HOST to where it runs"
            }
            Fault::Connect { .. } if self.endpoint.is_loopback() => {
                "start the server, or correct --base-url"
            }
            Fault::Connect { .. } => "check the URL, the network and any proxy (HTTPS_PROXY)",
            Fault::Certificate(_) => "to trust a private CA, set SSL_CERT_FILE to its PEM file",
            Fault::NoFirstByte(_) => "if the server is only slow, raise `first_byte_timeout`",
            Fault::Stalled(_) => "if the server is only slow, raise `idle_timeout`",
            Fault::Dropped(_) | Fault::Cut | Fault::TooLarge(_) => TRY_LATER,
            Fault::Garbled(_) | Fault::NotAnApi => self.url_hint(),
            Fault::Redirected(_) => {
                "a key never follows a redirect: if you trust the new address, pass it as --base-url"
            }
            Fault::Reported(report) => return self.report_hint(report),
            Fault::PromptCut(_) if !self.is_ollama() => {
                "raise the server's context size; for Ollama, use --model ollama/NAME, which sets it"
            }
            Fault::PromptCut(_) | Fault::WindowFull => self.window_hint(),
            Fault::Truncated => "ask for less at a time, or raise the server's output limit",
            Fault::Malformed(_) => "a more capable model may do better",
            Fault::Refused(_) => "reword the task, or name another model with --model",
        };
        Some(hint.into())
    }

    fn report_hint(&self, report: &Report) -> Option<String> {
        let hint = match (report.trouble(), report.retry_after) {
            (Trouble::Authentication, _) => return Some(self.key_hint()),
            (Trouble::UnknownModel, _) if self.is_ollama() => {
                let model = shlex::try_quote(self.model).ok()?;
                &format!("run `ollama pull {model}`, or see what it has with `ollama list`")
            }
            (Trouble::UnknownModel, _) => {
                &format!("`omnius doctor {}` lists its models", self.endpoint.name)
            }
            (Trouble::Quota, _) => {
                "add credit or raise the limit, or name another model with --model"
            }
            (Trouble::RateLimit | Trouble::Overload, Some(wait)) if wait.as_secs() > 0 => {
                &format!("try again in {}", span(Duration::from_secs(wait.as_secs())))
            }
            (Trouble::RateLimit | Trouble::Overload, _) => TRY_LATER,
            (Trouble::NotFound, _) => self.url_hint(),
            (Trouble::Overflow, _) => self.window_hint(),
            (Trouble::NoTools, _) => "turn on the server's tool calling, or name another model",
            (Trouble::OutOfMemory, _) => "lower `context_size`, or name a smaller model",
            (Trouble::BadCall, _) => "a more capable model may do better",
            (Trouble::ContentFilter, _) => "reword the task, or name another model with --model",
            (Trouble::BadRequest, _) => "check the model's name and settings",
        };
        Some(hint.into())
    }

    fn key_hint(&self) -> String {
        let endpoint = self.endpoint;
        match (
            &endpoint.key_source,
            endpoint.provider.key_variables.first(),
        ) {
            (Some(source), _) => format!("check the key from {source}, and what it may use"),
            (None, Some(variable)) => format!("set {variable} to the server's key"),
            (None, None) => "give the provider `key_variables` or a `key_command`".into(),
        }
    }

    fn url_hint(&self) -> &'static str {
        if self.is_ollama() {
            "check that the URL is that of an Ollama server"
        } else {
            "check the provider and its base URL, which usually ends in /v1"
        }
    }

    fn window_hint(&self) -> &'static str {
        if self.is_ollama() {
            "raise `context_size` if the model allows, or give it less to read"
        } else {
            "give it less to read, or name a model with a larger context window"
        }
    }

    fn is_ollama(&self) -> bool {
        self.endpoint.provider.protocol == Protocol::Ollama
    }
}

fn span(duration: Duration) -> String {
    format_duration(duration).to_string()
}
