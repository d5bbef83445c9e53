//! Whether a quote is really in a text, and the quotes that a text offers.

use std::collections::HashSet;

/// A passage ends at the first space past this many bytes.
const PASSAGE_BYTES: usize = 160;
/// Fewer words, such as a list item's number or a bare "No.", stay with their neighbours.
const MIN_WORDS: usize = 3;

/// Only spacing and the style of quotation marks may differ: without its sign, -5 would equal 5.
pub fn occurs(quote: &str, text: &str) -> bool {
    let quote = normalise(quote);
    !quote.is_empty() && normalise(text).contains(&quote)
}

fn normalise(text: &str) -> String {
    let straighten = |c| match c {
        '‘' | '’' | '‚' | '‛' => '\'',
        '“' | '”' | '„' | '‟' => '"',
        other => other,
    };
    let spaced = text
        .split_whitespace()
        .flat_map(|word| " ".chars().chain(word.chars()));
    spaced.skip(1).map(straighten).collect()
}

/// The text as distinct sentences and lines, each of which `occurs` in it.
pub fn passages(text: &str) -> Vec<String> {
    let mut passages = Vec::new();
    for line in text.lines() {
        let mut passage = String::new();
        let words = Vec::from_iter(line.split_whitespace());
        for (at, word) in words.iter().enumerate() {
            if !passage.is_empty() {
                passage.push(' ');
            }
            passage.push_str(word);
            let ends =
                word.ends_with(['.', '!', '?']) && passage.matches(' ').count() + 1 >= MIN_WORDS;
            if (ends && words.len() - at > MIN_WORDS) || passage.len() >= PASSAGE_BYTES {
                passages.push(std::mem::take(&mut passage));
            }
        }
        passages.push(passage);
    }
    let mut seen = HashSet::new();
    passages.retain(|passage| !passage.is_empty() && seen.insert(passage.clone()));
    passages
}
