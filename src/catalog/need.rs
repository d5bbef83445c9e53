//! Reading a need: which words matter, and which of the catalog's terms each may stand for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::analyzer::{Analyzer, pairs};
use super::index::Field;
use super::reader::Reader;
use super::spelling;

/// A shorter stem starts too many unrelated words.
const MIN_PREFIX: usize = 4;
const MAX_COMPLETIONS: usize = 8;
/// Each correction reads a part of the dictionary.
const MAX_CORRECTED: usize = 12;

pub struct Need {
    pub words: Vec<Word>,
    /// The terms for neighbouring words.
    pub pairs: BTreeSet<String>,
}

pub struct Word {
    spelling: String,
    /// Says little about the subject: `want`, `find`, a number, a lone letter.
    pub filler: bool,
    /// The stems that the word may stand for, the exact one first.
    pub readings: Vec<(String, Reading)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Exact,
    /// The word is not in the catalog, and this one is spelled nearly like it.
    Corrected,
    /// One starts the other, as `config` does `configuration`.
    Prefix,
}

impl Word {
    pub fn is_known(&self) -> bool {
        self.readings
            .iter()
            .any(|&(_, reading)| reading == Reading::Exact)
    }
}

impl Need {
    pub fn read(reader: &Reader, text: &str) -> Result<Self> {
        let mut analyzer = Analyzer::default();
        let spellings = analyzer.words(text);
        let stems = Vec::from_iter(spellings.iter().map(|word| analyzer.stem(word)));
        let fillers: HashSet<_> = include_str!("filler_words.txt")
            .split_whitespace()
            .collect();
        let is_filler = |word: &str| {
            fillers.contains(word)
                || word.starts_with(char::is_numeric)
                || word.chars().count() == 1
        };
        // With nothing else to go by, they are the subject.
        let only_fillers = spellings.iter().all(|word| is_filler(word));
        let mut words = Vec::new();
        for (stem, spelling) in BTreeMap::from_iter(stems.iter().zip(spellings)) {
            words.push(Word {
                filler: is_filler(&spelling) && !only_fillers,
                readings: readings(reader, &mut analyzer, stem)?,
                spelling,
            });
        }
        correct(reader, &mut analyzer, &mut words)?;
        Ok(Self {
            words,
            pairs: pairs(&stems).collect(),
        })
    }

    /// The words that say what the need is about.
    pub fn subject(&self) -> impl Iterator<Item = &Word> {
        self.words.iter().filter(|word| !word.filler)
    }
}

fn readings(
    reader: &Reader,
    analyzer: &mut Analyzer,
    stem: &str,
) -> Result<Vec<(String, Reading)>> {
    let mut kin = BTreeSet::new();
    if stem.len() >= MIN_PREFIX && stem.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        reader.scan(Field::Spelling, stem, |word, _| {
            if kin.len() < MAX_COMPLETIONS {
                kin.insert(analyzer.stem(word));
            }
        })?;
        // Half a word or less is another word: `pass` is not short for `password`.
        let shortest = MIN_PREFIX.max(stem.len() / 2 + 1);
        kin.extend((shortest..stem.len()).map(|length| stem[..length].to_owned()));
        kin.remove(stem);
    }
    let kin = kin.into_iter().map(|stem| (stem, Reading::Prefix));
    let mut readings = Vec::new();
    for (stem, reading) in [(stem.to_owned(), Reading::Exact)].into_iter().chain(kin) {
        if reader.has_stem(&stem)? {
            readings.push((stem, reading));
        }
    }
    Ok(readings)
}

/// Reads unknown words as typos, unless most of the need would stay unknown even so: then it is
/// about something else, and its `monkey` is not a slip for `money`.
fn correct(reader: &Reader, analyzer: &mut Analyzer, words: &mut [Word]) -> Result<()> {
    let subject = words.iter().filter(|word| !word.filler).count();
    let unknown = words
        .iter_mut()
        .filter(|word| !word.filler && !word.is_known());
    let mut corrections = Vec::new();
    let mut hopeless = 0;
    for (tried, word) in unknown.enumerate() {
        let near = match tried {
            ..MAX_CORRECTED => spelling::near_words(reader, &word.spelling)?,
            _ => Vec::new(),
        };
        hopeless += usize::from(near.is_empty() && word.readings.is_empty());
        corrections.push((word, near));
    }
    if hopeless * 2 <= subject {
        for (word, near) in corrections {
            let stems = near
                .iter()
                .map(|near| (analyzer.stem(near), Reading::Corrected));
            word.readings.extend(stems);
        }
    }
    Ok(())
}
