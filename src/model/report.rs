//! A provider's own account of a failure: read from any of the shapes in use, and classified.

use std::time::{Duration, SystemTime};

use regex_lite::Regex;
use reqwest::header::HeaderMap;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Authentication,
    /// Credit or a spending limit is used up, which waiting does not cure.
    Quota,
    RateLimit,
    /// The provider is overloaded, or failed within.
    Overload,
    Overflow,
    UnknownModel,
    /// Nothing is served at this URL.
    NotFound,
    NoTools,
    OutOfMemory,
    /// The server could not parse the call that its model wrote.
    BadCall,
    ContentFilter,
    BadRequest,
}

/// Few providers give these failures a code of their own, so their wording is all there is.
const WORDINGS: &[(Trouble, &[&str])] = &[
    (
        Trouble::Quota,
        &[
            "insufficient_quota",
            "enforced_spend_limit_reached",
            "billing_error",
            "billing_hard_limit",
            "credit balance is too low",
            "insufficient balance",
        ],
    ),
    (
        Trouble::Overflow,
        &[
            "context_length_exceeded",
            "exceed_context_size",
            "context length",
            "context size",
            "context window",
            "context limit",
            "prompt is too long",
            "prompt too long",
            "input is too long",
            "maximum prompt length",
            "maximum model length",
            "exceeds the maximum number of tokens",
            "reduce the length of the messages",
            "exceeded model token limit",
        ],
    ),
    (
        Trouble::NoTools,
        &[
            "does not support tools",
            "enable-auto-tool-choice",
            "requires --jinja",
            "support tool use",
            "tool calling is not supported",
            "tools is not supported",
            "does not support function calling",
        ],
    ),
    (
        Trouble::BadCall,
        &[
            "tool_use_failed",
            "error parsing tool call",
            "failed to parse tool call",
        ],
    ),
    (
        Trouble::ContentFilter,
        &["content_filter", "content_policy_violation"],
    ),
    (Trouble::OutOfMemory, &["requires more system memory"]),
    (
        Trouble::Authentication,
        &[
            "authentication_error",
            "invalid_api_key",
            "api key not valid",
        ],
    ),
    (Trouble::UnknownModel, &["model_not_found"]),
    (Trouble::RateLimit, &["rate_limit"]),
];

/// Each has the size of the window as its only group.
const WINDOW_PATTERNS: [&str; 5] = [
    r"maximum (?:context|prompt|model) length (?:is|of) (\d+)",
    r"context (?:size|length|window) (?:\(|of only |of |is only |is )(\d+)",
    r"(\d+) maximum",
    r"tokens allowed \(?(\d+)",
    r"context limit: .*> (\d+)",
];

#[derive(Debug, Default)]
pub(super) struct Report {
    /// Of the response, or of the error when it came inside a 200.
    pub status: Option<u16>,
    pub message: String,
    pub retry_after: Option<Duration>,
    /// What `x-should-retry` says.
    should_retry: Option<bool>,
    window: Option<u32>,
    /// The message with every code and type beside it, in lower case.
    wording: String,
}

impl Report {
    pub fn of_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or_else(|_| plain_text(body).into());
        let header = |name| headers.get(name)?.to_str().ok();
        let report = Self::of_event(&json);
        let in_milliseconds = header("retry-after-ms").and_then(seconds);
        let in_header = in_milliseconds.map(|wait| wait / 1000);
        let in_header = in_header.or_else(|| header("retry-after").and_then(delay));
        Self {
            status: Some(status),
            retry_after: in_header.or(report.retry_after),
            should_retry: header("x-should-retry").and_then(|value| value.parse().ok()),
            ..report
        }
    }

    /// Takes an error, or a body or event that wraps one.
    pub fn of_event(json: &Value) -> Self {
        let json = json.get(0).unwrap_or(json);
        let error = json.get("error").filter(|e| !e.is_null()).unwrap_or(json);
        let told = error
            .get("message")
            .or(error.get("detail"))
            .unwrap_or(error);
        let mut message = told.as_str().map_or_else(|| told.to_string(), String::from);
        if let Some(upstream) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {upstream}");
        }
        let labels = ["type", "code", "status", "details"].map(|key| error[key].to_string());
        let mut details = error["details"].as_array().into_iter().flatten();
        let delay = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
        let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
        Self {
            status: status.filter(|status| (400..600).contains(status)),
            retry_after: delay.and_then(seconds),
            should_retry: None,
            window: error["n_ctx"].as_u64().and_then(|n| n.try_into().ok()),
            wording: format!("{message} {} {}", labels.join(" "), error["param"]).to_lowercase(),
            message,
        }
    }

    pub fn mentions(&self, words: &str) -> bool {
        self.wording.contains(words)
    }

    /// Whether a word starts so: "provisioned" has nothing to do with vision.
    pub fn has_word(&self, start: &str) -> bool {
        let mut words = self.wording.split(|c: char| !c.is_alphabetic());
        words.any(|word| word.starts_with(start))
    }

    pub fn trouble(&self) -> Trouble {
        let mut wordings = WORDINGS.iter();
        let worded = wordings.find(|(_, phrases)| phrases.iter().any(|p| self.mentions(p)));
        match (self.status, worded.map(|(trouble, _)| *trouble)) {
            (Some(402), _) | (_, Some(Trouble::Quota)) => Trouble::Quota,
            (Some(401), _) => Trouble::Authentication,
            (Some(429), _) => Trouble::RateLimit,
            (Some(413), _) => Trouble::Overflow,
            (_, Some(trouble)) => trouble,
            (Some(403), _) => Trouble::Authentication,
            (Some(404), _) if self.mentions("model") => Trouble::UnknownModel,
            (Some(404 | 405 | 501), _) => Trouble::NotFound,
            (Some(408 | 409 | 500..), _) => Trouble::Overload,
            (None, _) if !self.mentions("invalid_") => Trouble::Overload,
            _ => Trouble::BadRequest,
        }
    }

    pub fn is_transient(&self) -> bool {
        match self.trouble() {
            Trouble::Quota => false,
            Trouble::RateLimit | Trouble::Overload => self.should_retry != Some(false),
            _ => self.should_retry == Some(true),
        }
    }

    /// The size of the context window, if an overflow names it.
    pub fn window(&self) -> Option<u32> {
        let digits_joined = self.wording.replace(',', "");
        let read = |pattern| {
            Regex::new(pattern).ok()?.captures(&digits_joined)?[1]
                .parse()
                .ok()
        };
        let named = || WINDOW_PATTERNS.into_iter().find_map(read);
        self.window.or_else(named).filter(|window| *window > 0)
    }
}

/// A gateway's error page is shown by its title.
fn plain_text(body: &str) -> &str {
    let title = body.split_once("<title>");
    let title = title.and_then(|(_, rest)| rest.split_once("</title>"));
    title.map_or(body, |(title, _)| title)
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

/// `Retry-After` is a number of seconds or a date.
fn delay(text: &str) -> Option<Duration> {
    let date = || httpdate::parse_http_date(text).ok();
    seconds(text).or_else(|| date()?.duration_since(SystemTime::now()).ok())
}
