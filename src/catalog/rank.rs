//! Ranking entries against a need: BM25F, with exact names first.

use std::collections::BTreeSet;

use anyhow::Result;
use tantivy::DocId;

use super::analyzer::{Analyzer, key};
use super::index::Field;
use super::reader::Reader;

const SATURATION: f32 = 1.5;
const FIELDS: [(Field, f32); 4] = [
    (Field::Names, 1.0),
    (Field::Summary, 1.0),
    (Field::Needs, 1.0),
    (Field::Details, 0.3),
];

/// The entries that answer the need and their scores, in no order.
pub fn scores(reader: &Reader, need: &str) -> Result<Vec<(DocId, f32)>> {
    let mut analyzer = Analyzer::default();
    let words = analyzer.words(need);
    let stems = BTreeSet::from_iter(words.iter().map(|word| analyzer.stem(word)));
    let mut scores = vec![0.0_f32; reader.size() as usize];
    for stem in stems {
        let mut counts = std::collections::BTreeMap::<DocId, f32>::new();
        for (field, weight) in FIELDS {
            let length = reader.relative_length(field)?;
            for (doc, count) in reader.postings(field, &stem)? {
                *counts.entry(doc).or_default() +=
                    weight * count as f32 / (0.4 + 0.6 * length(doc));
            }
        }
        let rarity = ((reader.size() as f32 + 1.0) / (counts.len() as f32 + 0.5)).ln();
        for (doc, count) in counts {
            scores[doc as usize] += rarity * count / (count + SATURATION);
        }
    }
    for field in [Field::Label, Field::Alias, Field::Id] {
        let best = scores.iter().copied().fold(1.0, f32::max);
        for doc in reader.docs(field, &key(need))? {
            scores[doc as usize] += best * 1.1;
        }
    }
    Ok((0..)
        .zip(scores)
        .filter(|&(_, score)| score > 0.0)
        .collect())
}
