//! The input that comes beside a task.

use std::borrow::Cow;
use std::path::Path;

use crate::config::dirs;
use crate::error::Result;
use crate::text;

/// More than this goes to a file, which the model can search.
pub const INLINE_BYTES: usize = 128 << 10;

/// The input as the model sees it.
pub fn context(bytes: &[u8], folder: &Path) -> Result<String> {
    match start(bytes) {
        Some(whole) if bytes.len() <= INLINE_BYTES => Ok(whole.into()),
        _ => set_aside(bytes, folder, "stdin"),
    }
}

/// Saves what is long or binary, and gives its path and, if it is text, its two ends.
pub fn set_aside(bytes: &[u8], folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    dirs::create_private(folder)?;
    dirs::write_private(&path, bytes).map_err(|cause| dirs::unwritable(&path, cause))?;
    let mut context = format!("[all {} bytes are in {}]", bytes.len(), path.display());
    if let Some(start) = start(bytes) {
        let end = text::decode(&bytes[bytes.len().saturating_sub(4_000)..]);
        context += &format!(
            "\n{}\n[…]\n{end}",
            &start[..start.floor_char_boundary(2_000)]
        );
    }
    Ok(context)
}

/// Nothing, if it is binary.
fn start(bytes: &[u8]) -> Option<Cow<'_, str>> {
    Some(text::decode(&bytes[..bytes.len().min(INLINE_BYTES)])).filter(|it| !it.contains('\0'))
}
