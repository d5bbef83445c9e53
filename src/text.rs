//! Turning files and foreign text into something safe to use and to show.

use std::borrow::Cow;

/// Decodes a file that a person saved. A byte order mark picks the encoding and is dropped.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Replaces each control character that a terminal would act on with a visible escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let acts = |c: char| (c.is_control() && c != '\n' && c != '\t') || reorders(c);
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if acts(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

/// The text as one printable line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let spaced = text
        .split_whitespace()
        .flat_map(|word| " ".chars().chain(word.chars()));
    let mut line: Vec<char> = spaced.skip(1).take(width.saturating_add(1)).collect();
    if line.len() > width {
        line.truncate(width.saturating_sub(1));
        line.push('…');
    }
    printable(&String::from_iter(line)).into_owned()
}

/// `1 file`, `2 files`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The candidate that `word` is most likely a slip for, if any is that close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let slips = if word.len() < 6 { 1 } else { 2 };
    (candidates.into_iter())
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= slips)
        .map(|candidate| (strsim::damerau_levenshtein(&word, candidate), candidate))
        .filter(|(distance, _)| *distance <= slips)
        .min()
        .map(|(_, candidate)| candidate)
}

/// How many arrays and objects lie within one another in this JSON.
pub fn json_depth(json: &str) -> usize {
    let (mut depth, mut most, mut quoted) = (0usize, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => quoted = !quoted,
            b'[' | b'{' if !quoted => (depth, most) = (depth + 1, most.max(depth + 1)),
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    most
}

/// The text with its middle left out, if it has more than `bytes`.
pub fn ends(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return Cow::Borrowed(text);
    }
    let head = &text[..text.floor_char_boundary(bytes / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - bytes * 2 / 3)..];
    Cow::Owned(format!("{head}\n[…]\n{tail}"))
}

/// Whether the name is the pattern, which may end in `*`.
pub fn fits(pattern: &str, name: &str) -> bool {
    (pattern.strip_suffix('*')).map_or(pattern == name, |start| name.starts_with(start))
}
