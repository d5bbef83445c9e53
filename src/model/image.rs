//! Pictures in a conversation, in the formats that every provider takes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::Message;

/// In base64 this is 5 MB, which is the most that Anthropic takes.
const MOST_BYTES: u64 = 3_750_000;
const UNSEEN: &str =
    "[host] An image was here, which your server does not take. You have not seen it.";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    pub base64: String,
}

impl Image {
    /// Nothing, unless this is a regular file that starts as a PNG, JPEG, GIF or WebP does.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        if !path.is_file() {
            return Ok(None);
        }
        Self::of(File::open(path)?)
    }

    /// The same, of any bytes.
    pub fn of(mut file: impl Read) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        file.by_ref().take(12).read_to_end(&mut bytes)?;
        let format = match &bytes[..] {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xff, 0xd8, 0xff, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "gif",
            [b'R', b'I', b'F', b'F', .., b'W', b'E', b'B', b'P'] => "webp",
            _ => return Ok(None),
        };
        file.take(MOST_BYTES).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(io::Error::other(
                "the image is over 3.75 MB; scale a copy down",
            ));
        }
        Ok(Some(Self {
            media_type: format!("image/{format}"),
            base64: BASE64_STANDARD.encode(bytes),
        }))
    }

    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

/// The messages with a notice in place of each image.
pub(super) fn withheld(messages: &[Message]) -> Vec<Message> {
    let shown = messages.iter().map(|message| match message {
        Message::Image(_) => Message::User(UNSEEN.into()),
        other => other.clone(),
    });
    shown.collect()
}
