//! A file that the user gave with a request or an answer.

use serde::{Deserialize, Serialize};

use crate::model::Image;
use crate::text::one_line;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// What the user called it. It is shown to the model, and never opened.
    pub name: String,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Image(Image),
}

impl Attachment {
    pub fn image(&self) -> Option<&Image> {
        match &self.content {
            Content::Image(image) => Some(image),
            Content::Text(_) => None,
        }
    }

    /// The text, or the image in base64.
    pub fn data(&self) -> &str {
        match &self.content {
            Content::Text(text) => text,
            Content::Image(image) => &image.base64,
        }
    }

    /// As a message shows it. An image itself goes before that message.
    pub fn framed(&self) -> String {
        let name = one_line(&self.name, 400);
        match &self.content {
            Content::Image(_) => format!("<attachment name={name:?} type=\"image\"/>"),
            Content::Text(text) => {
                // It is data, and must not be able to end its own frame.
                let text = text.trim_end().replace("</attachment", "<\\/attachment");
                format!("<attachment name={name:?}>\n{text}\n</attachment>")
            }
        }
    }
}
