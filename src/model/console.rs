//! The person who waits while a model is fetched. The library never prints; a caller supplies this.

use std::fmt;
use std::sync::Arc;

/// Takes how many bytes are done so far. Dropping it ends the step.
pub type Meter = Box<dyn Fn(u64) + Send + Sync>;

/// What is left out is silent, and answers no question with yes.
pub trait Console: Send + Sync {
    fn note(&self, _text: &str) {}

    /// A long step begins, which works through `total` bytes.
    fn begin(&self, _what: &str, _total: u64) -> Meter {
        Box::new(|_| {})
    }

    /// False for a command that only looks at what is set up.
    fn allows_downloads(&self) -> bool {
        true
    }

    /// Whether a person is there to be asked.
    fn is_attended(&self) -> bool {
        false
    }

    fn confirm(&self, _question: &str) -> bool {
        false
    }
}

/// A console as a setting. By default nobody is there.
#[derive(Clone)]
pub struct Audience(pub Arc<dyn Console>);

impl Default for Audience {
    fn default() -> Self {
        struct Nobody;
        impl Console for Nobody {}
        Self(Arc::new(Nobody))
    }
}

impl std::ops::Deref for Audience {
    type Target = dyn Console;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

/// Who watches makes no difference to which model is meant.
impl PartialEq for Audience {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Audience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Audience")
    }
}
