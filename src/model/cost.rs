//! What tokens cost.

use super::{Cost, Price, Usage};

impl Price {
    /// `written` is the part of the input that went into the provider's cache.
    pub(super) fn of(&self, usage: Usage, written: u64) -> Cost {
        let cached = usage.cached_tokens;
        let plain = usage.input_tokens.saturating_sub(cached);
        let lines = [
            (plain.saturating_sub(written), self.input),
            (cached, self.cache_read.unwrap_or(self.input)),
            (written, self.cache_write.unwrap_or(self.input * 1.25)),
            (usage.output_tokens, self.output),
        ];
        let dollars = lines.map(|(tokens, rate)| tokens as f64 * rate / 1e6);
        Cost::from(dollars.iter().sum::<f64>())
    }
}
