//! Taking attachments in: their limits, their secrets, and the files that hold the long ones.

use std::path::Path;

use super::input;
use crate::agent::Order;
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::journal::{Attachment, Content};
use crate::secrets::Secrets;

const MOST_FILES: usize = 100;
const MOST_TEXT_BYTES: usize = 64 << 20;
const MOST_IMAGES: usize = 20;
/// In base64 this is 16 MB, which leaves room in Gemini's 20 MB request.
const MOST_IMAGE_BYTES: usize = 12_000_000;
/// Of all texts together. Past it, only the short ones are shown whole.
const INLINE_BYTES: usize = 512 << 10;
const SHORT_BYTES: usize = 8 << 10;

pub fn admit(attachments: &[Attachment]) -> Result<()> {
    let (images, texts): (Vec<_>, Vec<_>) = attachments.iter().partition(|it| it.image().is_some());
    let bytes = |some: &[&Attachment]| some.iter().map(|it| it.data().len()).sum::<usize>();
    let limit = if attachments.len() > MOST_FILES {
        format!("{MOST_FILES} files")
    } else if images.len() > MOST_IMAGES {
        format!("{MOST_IMAGES} images")
    } else if bytes(&images) / 4 * 3 > MOST_IMAGE_BYTES {
        format!("{} MB of images", MOST_IMAGE_BYTES / 1_000_000)
    } else if bytes(&texts) > MOST_TEXT_BYTES {
        format!("{} MiB of text", MOST_TEXT_BYTES >> 20)
    } else {
        return Ok(());
    };
    Err(Error::usage(format!("the attachments are over {limit}"))
        .hint("put the files in the workspace, and name them in the task"))
}

/// Adds the attachments to the order, each as the model will see it.
pub(super) fn to(order: &mut Order, mut attachments: Vec<Attachment>) -> Result<()> {
    if attachments.is_empty() {
        return Ok(());
    }
    admit(&attachments)?;
    let keys = Vec::from_iter(order.model.key_variables());
    let secrets = Secrets::around(&order.settings.workspace, &keys);
    secrets.search(&order.settings.workspace);
    for attachment in &attachments {
        secrets.mind_content(Path::new(&attachment.name), attachment.data().as_bytes());
    }
    let (folder, mut room) = (order.store.output(order.id()), INLINE_BYTES);
    for attachment in &mut attachments {
        let Content::Text(text) = &mut attachment.content else {
            continue;
        };
        secrets.hide(text);
        if text.len() > room.clamp(SHORT_BYTES, input::INLINE_BYTES) {
            let name = format!("attachment-{}", Digest::of(&text).short());
            *text = input::set_aside(text.as_bytes(), &folder, &name)?;
        }
        room = room.saturating_sub(text.len());
    }
    order.attachments = attachments;
    Ok(())
}
