//! An MCP tool's result as the model gets it: bounded text, one image, and the rest in files.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value, json};

use crate::config::dirs;
use crate::exec::Capture;
use crate::model::{Image, Model};
use crate::tools::done::Done;
use crate::tools::host::Host;

const MOST_FILES: usize = 20;

pub fn show(host: &Host, result: CallToolResult) -> Done {
    let mut parts = Parts {
        host,
        image: None,
        files: 0,
    };
    let mut lines = Vec::from_iter(result.content.iter().map(|block| parts.describe(block)));
    let structured = result.structured_content.as_ref();
    let news = structured.filter(|it| !repeats(it, &lines, &result.content));
    lines.extend(news.map(Value::to_string));
    let text = match lines.join("\n") {
        text if text.trim().is_empty() => "[no output]".into(),
        text => bounded(host, &text),
    };
    let done = match result.is_error {
        Some(true) => Done::failed(text),
        _ => Done::ok(text),
    };
    let image = parts.image;
    Done { image, ..done }
}

/// Redacted, and then cut as a command's output is.
pub fn bounded(host: &Host, text: &str) -> String {
    let mut capture = Capture::new(host.shown(), file(host, ".log"), &host.secrets);
    capture.push(text.as_bytes());
    capture.close();
    capture.take().to_string()
}

fn file(host: &Host, ending: &str) -> PathBuf {
    let name = format!("{}{ending}", host.objective().next_evidence());
    host.store.output(&host.journal.id).join(name)
}

/// Servers are told to send structured content as text too, and some wrap their content in it.
fn repeats(structured: &Value, lines: &[String], content: &[ContentBlock]) -> bool {
    let fields = structured.as_object().filter(|fields| fields.len() == 1);
    let inner = fields.and_then(|fields| fields.values().next());
    [structured].into_iter().chain(inner).any(|value| {
        let says = |line: &String| {
            value == line || serde_json::from_str::<Value>(line).is_ok_and(|it| it == *value)
        };
        lines.iter().any(says) || *value == json!(content)
    })
}

struct Parts<'a> {
    host: &'a Host,
    image: Option<Image>,
    files: usize,
}

impl Parts<'_> {
    fn describe(&mut self, block: &ContentBlock) -> String {
        match block {
            ContentBlock::Text(it) => it.text.clone(),
            ContentBlock::Image(it) => self.binary(&it.mime_type, &it.data),
            ContentBlock::Audio(it) => self.binary(&it.mime_type, &it.data),
            ContentBlock::Resource(it) => match &it.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => {
                    format!("[{uri}]\n{text}")
                }
                ResourceContents::BlobResourceContents { uri, blob, .. } => self.binary(uri, blob),
                other => json!(other).to_string(),
            },
            other => json!(other).to_string(),
        }
    }

    fn binary(&mut self, what: &str, base64: &str) -> String {
        let Ok(bytes) = BASE64_STANDARD.decode(base64.trim()) else {
            return format!("[{what}: left out, since it is not valid base64]");
        };
        let (host, size) = (self.host, bytes.len());
        if self.image.is_none() && host.model.as_ref().is_some_and(Model::sees_images) {
            self.image = Image::of(&bytes[..]).ok().flatten();
            if let Some(image) = &self.image {
                return format!("[{}]", image.media_type);
            }
        }
        self.files += 1;
        let path = file(host, &format!("-{}.bin", self.files));
        let saved = self.files <= MOST_FILES
            && dirs::create_private(path.parent().unwrap_or(&path)).is_ok()
            && dirs::write_private(&path, &host.secrets.redact_if_text(bytes)).is_ok();
        match saved {
            true => format!("[{what}, {size} bytes, saved as {}]", path.display()),
            false => format!("[{what}, {size} bytes, left out]"),
        }
    }
}
