//! Fitting a text into messages that Telegram accepts, and shows as it was written. Pure.

use std::ops::Range;

use crate::objective::urls;

/// Telegram counts in UTF-16 code units.
const MOST_UNITS: usize = 4_096;
/// It drops the entities of a message that come after so many.
const MOST_ENTITIES: usize = 100;
/// The places to cut at, best first.
const BOUNDARIES: [&str; 5] = ["\n\n", "\n", ". ", "。", " "];

/// The text in pieces, none of them blank.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        let (part, after) = rest.split_at(cut(rest));
        rest = after.trim_start();
        Some(part.trim_end()).filter(|part| !part.is_empty())
    })
}

fn cut(text: &str) -> usize {
    let mut units = 0;
    let overflow = text.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > MOST_UNITS
    });
    let mut room = &text[..overflow.map_or(text.len(), |(at, _)| at)];
    if let Some(surplus) = tappable(room).nth(MOST_ENTITIES) {
        room = &text[..surplus.start];
    }
    if room.len() == text.len() {
        return room.len();
    }
    let after = |boundary: &&str| Some(room.rfind(boundary)? + boundary.len());
    let boundaries = BOUNDARIES.iter().filter_map(after);
    // An early space is still better than a cut through a word, which may be a URL.
    (boundaries.clone().find(|at| *at > room.len() / 2))
        .or(boundaries.max())
        .unwrap_or(room.len())
}

/// The words that Telegram would turn into a link, a command or a mention, although they are no
/// URL with a receipt: `setup.py`, `example.com/x`, `/stop`, `@all`. As code they stay text.
pub fn tappable(text: &str) -> impl Iterator<Item = Range<usize>> {
    let spans = urls::finder().spans(text);
    let prose = spans.filter(|span| span.kind().is_none());
    let words = prose.flat_map(|span| span.as_str().split_whitespace());
    let bare = words.map(|word| word.trim_matches(|c| "\"'`*()[]<>,.:;!?".contains(c)));
    bare.filter(|word| is_tappable(word)).map(move |word| {
        let start = word.as_ptr().addr() - text.as_ptr().addr();
        start..start + word.len()
    })
}

fn is_tappable(word: &str) -> bool {
    let letters = |text: &str| text.chars().take_while(|c| c.is_alphabetic()).count();
    let mut labels = word.split('.').skip(1);
    let is_host = labels.clone().count() >= 3 || labels.any(|label| letters(label) >= 2);
    let names = |(at, sign): (usize, &str)| {
        word[at + sign.len()..].starts_with(|c: char| c.is_ascii_alphanumeric())
            && !word[..at].ends_with(|c: char| c.is_alphanumeric())
    };
    is_host || word.match_indices(['/', '@']).any(names)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn only_what_telegram_would_link_is_marked() {
        let text =
            "See (setup.py), https://a.example/b, 10.0.0.1, /stop or @all; e.g. 3.14 and/or v1.2.";
        let marked = Vec::from_iter(tappable(text).map(|span| &text[span]));
        assert_eq!(marked, ["setup.py", "10.0.0.1", "/stop", "@all"]);
    }

    proptest! {
        #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(4), ..Config::default() })]

        #[test]
        fn parts_fit_and_lose_nothing_but_white_space(
            pieces in prop::collection::vec(("[aé😀 \n\u{a0}]{1,3}|a\\.rs |/a ", 1..3_000usize), 0..6),
        ) {
            let text: String = pieces.iter().map(|(piece, times)| piece.repeat(*times)).collect();
            for part in split(&text) {
                prop_assert!((1..=MOST_UNITS).contains(&part.trim().encode_utf16().count()));
                prop_assert!(tappable(part).count() <= MOST_ENTITIES);
            }
            let kept: String = split(&text).flat_map(str::split_whitespace).collect();
            prop_assert_eq!(kept, text.split_whitespace().collect::<String>());
        }
    }
}
