//! Forgiving typos: the words and names of a catalog that are spelled nearly like a given one.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use tantivy::DocId;

use super::index::Field;
use super::parse::MAX_NAME_BYTES;
use super::reader::Reader;

const MAX_GUESSES: usize = 3;

/// The words of the catalog that `word` is most likely a slip for.
///
/// The first letter must be right, or swapped with the second: slips there are rare, and the rule
/// keeps both the false guesses and the words to read few.
pub fn near_words(reader: &Reader, word: &str) -> Result<Vec<String>> {
    let letters = Vec::from_iter(word.chars());
    let allowed = match letters.len() {
        ..4 => return Ok(Vec::new()),
        4..9 => 1,
        _ => 2,
    };
    // With one of four letters changed, most words are another word.
    let is_other_word = |term: &str| letters.len() == 4 && strsim::hamming(word, term) == Ok(1);
    let mut near = BTreeSet::new();
    for start in [
        letters[0].to_string(),
        String::from_iter([letters[1], letters[0]]),
    ] {
        reader.scan(Field::Spelling, &start, |term, entries| {
            if let Some(edits) = edits(word, term, allowed).filter(|_| !is_other_word(term)) {
                near.insert((edits, Reverse(entries), term.to_owned()));
            }
        })?;
    }
    let fewest = near.first().map(|&(edits, ..)| edits);
    let nearest = near
        .into_iter()
        .filter(|&(edits, ..)| Some(edits) == fewest);
    Ok(nearest.take(MAX_GUESSES).map(|(.., term)| term).collect())
}

/// The entries whose ID, alias or label is nearest to `name`, the nearest first.
pub fn near_names(reader: &Reader, name: &str) -> Result<Vec<DocId>> {
    if name.len() > MAX_NAME_BYTES {
        return Ok(Vec::new());
    }
    // The kind is common to many IDs, so it earns no allowance.
    let own = name.split_once('.').map_or(name, |(_, own)| own);
    let allowed = (own.chars().count() / 3).clamp(1, 3);
    let mut near = Vec::new();
    for (field, name) in [(Field::Id, name), (Field::Alias, name), (Field::Label, own)] {
        reader.scan(field, "", |term, _| {
            near.extend(edits(name, term, allowed).map(|edits| (edits, field, term.to_owned())));
        })?;
    }
    near.sort_by_key(|&(edits, ..)| edits);
    let mut docs = Vec::new();
    for (_, field, term) in near {
        for doc in reader.docs(field, &term)? {
            if docs.len() == MAX_GUESSES {
                return Ok(docs);
            } else if !docs.contains(&doc) {
                docs.push(doc);
            }
        }
    }
    Ok(docs)
}

/// How many letters must be added, dropped, changed or swapped, if that is at most `allowed`.
fn edits(typed: &str, term: &str, allowed: usize) -> Option<usize> {
    // Each letter that the other lacks takes an edit, which rules out most terms cheaply.
    let letters = |text: &str| {
        text.chars()
            .fold(0_u64, |set, c| set | 1 << (c as u32 % 64))
    };
    if typed.chars().count().abs_diff(term.chars().count()) > allowed
        || (letters(term) & !letters(typed)).count_ones() as usize > allowed
    {
        return None;
    }
    Some(strsim::osa_distance(typed, term)).filter(|&edits| edits <= allowed)
}
