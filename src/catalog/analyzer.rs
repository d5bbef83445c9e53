//! Turning text into index terms. Entries and needs go through the same steps, so that they meet.

use std::collections::HashSet;

use tantivy::tokenizer::{AsciiFoldingFilter, RawTokenizer, Stemmer, TextAnalyzer};

/// Anything longer is a digest or a blob, not a word.
const MAX_WORD_BYTES: usize = 64;

pub struct Analyzer {
    stop_words: HashSet<&'static str>,
    folder: TextAnalyzer,
    stemmer: TextAnalyzer,
}

impl Default for Analyzer {
    fn default() -> Self {
        let whole = || TextAnalyzer::builder(RawTokenizer::default());
        Self {
            stop_words: include_str!("stop_words.txt").split_whitespace().collect(),
            folder: whole().filter(AsciiFoldingFilter).build(),
            stemmer: whole().filter(Stemmer::default()).build(),
        }
    }
}

impl Analyzer {
    /// The words that carry meaning, in lower case and without accents. An identifier gives its
    /// parts and itself, so that `GitHub` meets both `hub` and `github`.
    pub fn words(&mut self, text: &str) -> Vec<String> {
        let mut words = Vec::new();
        for run in text.split(|c: char| !c.is_alphanumeric() && !is_accent(c)) {
            let parts = parts(run);
            if parts.len() > 1 && !run.contains(is_unspaced) {
                words.extend(self.word(run));
            }
            for part in parts {
                if part.starts_with(is_unspaced) {
                    words.extend(characters(part));
                } else {
                    words.extend(self.word(part));
                }
            }
        }
        words
    }

    pub fn stem(&mut self, word: &str) -> String {
        apply(&mut self.stemmer, word)
    }

    fn word(&mut self, text: &str) -> Option<String> {
        let mut word = text.to_lowercase();
        if !word.is_ascii() {
            word = apply(&mut self.folder, &word.replace(is_accent, ""));
        }
        let useful =
            (1..=MAX_WORD_BYTES).contains(&word.len()) && !self.stop_words.contains(&*word);
        useful.then_some(word)
    }
}

/// A term for each two neighbours, in either order, so that `stock price` meets `price of a stock`.
pub fn pairs(stems: &[impl AsRef<str>]) -> impl Iterator<Item = String> {
    stems.windows(2).map(|pair| {
        let (a, b) = (pair[0].as_ref(), pair[1].as_ref());
        [a.min(b), "+", a.max(b)].concat()
    })
}

/// A name as it is looked up: letter case and spacing do not count.
pub fn key(name: &str) -> String {
    Vec::from_iter(name.split_whitespace())
        .join(" ")
        .to_lowercase()
}

fn apply(filter: &mut TextAnalyzer, word: &str) -> String {
    let mut tokens = filter.token_stream(word);
    tokens
        .next()
        .map(|token| token.text.clone())
        .unwrap_or_default()
}

/// Splits `parseHTTPReply2` into `parse`, `HTTP`, `Reply` and `2`.
fn parts(run: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (before, (at, c)) in run.chars().zip(run.char_indices().skip(1)) {
        let rest = &run[at + c.len_utf8()..];
        // The `s` of `URLs` is a plural, not the start of a word.
        let opens_word = rest.starts_with(char::is_lowercase) && rest != "s";
        if (c.is_uppercase() && (before.is_lowercase() || opens_word))
            || c.is_numeric() != before.is_numeric()
            || is_unspaced(c) != is_unspaced(before)
        {
            parts.push(&run[start..at]);
            start = at;
        }
    }
    parts.push(&run[start..]);
    parts
}

/// Where no spaces mark the words, each character and each pair of neighbours stands for one.
fn characters(run: &str) -> impl Iterator<Item = String> {
    let pairs = run.chars().zip(run.chars().skip(1));
    let singles = run.chars().map(String::from);
    singles.chain(pairs.map(|(a, b)| String::from_iter([a, b])))
}

/// Thai, kana, Chinese characters, and Hangul, whose words run on into their particles.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// An accent written apart from its letter, as macOS writes file names.
fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}')
}
