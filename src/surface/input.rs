//! The input that comes beside a task.

use std::path::Path;

use crate::config::dirs;
use crate::error::Result;
use crate::text;

/// More than this goes to a file, which the model can search.
const INLINE_BYTES: usize = 128 << 10;

/// The input as the model sees it: itself, or its two ends and the file in `folder` that holds it.
pub fn context(bytes: &[u8], folder: &Path) -> Result<String> {
    let start = text::decode(&bytes[..bytes.len().min(INLINE_BYTES)]);
    let binary = start.contains('\0');
    if bytes.len() <= INLINE_BYTES && !binary {
        return Ok(start.into());
    }
    let path = folder.join("stdin");
    dirs::create_private(folder)?;
    dirs::write_private(&path, bytes).map_err(|cause| dirs::unwritable(&path, cause))?;
    let mut context = format!("[all {} bytes are in {}]", bytes.len(), path.display());
    if !binary {
        let end = text::decode(&bytes[bytes.len() - 4_000..]);
        context += &format!(
            "\n{}\n[…]\n{end}",
            &start[..start.floor_char_boundary(2_000)]
        );
    }
    Ok(context)
}
