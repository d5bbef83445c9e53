//! What becomes of a placeholder such as `[secret:API_KEY]` when the model writes it back.

use super::done::{Done, Halt};
use super::host::Host;
use crate::secrets::Secret;

/// The text for a file whose `content` the model has seen redacted. A secret goes back only where
/// it was: elsewhere its value would leak, and its placeholder would corrupt the file.
pub fn for_file(host: &Host, text: &str, content: &[u8]) -> Result<String, Halt> {
    let restore = |text: String, secret: &Secret| {
        let literal = memchr::memmem::find(content, secret.placeholder.as_bytes()).is_some();
        match secret.is_in(content) {
            true => Ok(secret.restore(&text)),
            false if literal => Ok(text),
            false => Err(stray(secret, "and this file does not hold it")),
        }
    };
    (host.secrets.named_in(text).iter()).try_fold(text.into(), restore)
}

/// A command would write the placeholder itself, over the value.
pub fn in_command(host: &Host, command: &str) -> Result<(), Halt> {
    match host.secrets.named_in(command).first() {
        Some(secret) => Err(stray(secret, "which a command cannot be given")),
        None => Ok(()),
    }
}

fn stray(secret: &Secret, why: &str) -> Halt {
    let text = format!(
        "not run: {} stands for a hidden value, {why}. `write` and `edit` keep it in a file that \
         has it already; elsewhere, refer to it by its name or leave it out.",
        secret.placeholder
    );
    Done::void(text).into()
}
