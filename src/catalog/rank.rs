//! Ranking entries against a need: BM25F for the order, and a floor of evidence for "no match".

use anyhow::Result;
use tantivy::DocId;

use super::analyzer::key;
use super::index::Field;
use super::need::{Need, Reading, Word};
use super::reader::Reader;

/// BM25's k1: how soon another occurrence of a word stops adding to the score.
const SATURATION: f32 = 1.4;
const FILLER_WEIGHT: f32 = 0.2;
const PAIR_WEIGHT: f32 = 0.3;

/// How well an entry, or one term in it, answers the need.
#[derive(Clone, Copy, Default)]
struct Fit {
    score: f32,
    /// One word of the need in the entry's summary is 1.
    evidence: f32,
}

/// The entries that answer the need and their scores, in no order.
pub fn scores(reader: &Reader, text: &str) -> Result<Vec<(DocId, f32)>> {
    let need = Need::read(reader, text)?;
    let ranker = Ranker {
        reader,
        subject: need.subject().count(),
    };
    let mut fits = vec![Fit::default(); reader.size() as usize];
    for word in &need.words {
        let (weight, counts) = if word.filler {
            (FILLER_WEIGHT, 0.0)
        } else {
            (1.0, 1.0)
        };
        for (doc, fit) in ranker.word(word)? {
            fits[doc as usize].score += weight * fit.score;
            fits[doc as usize].evidence += counts * fit.evidence;
        }
    }
    for pair in &need.pairs {
        for (doc, fit) in ranker.term(&[Field::Pairs], pair, 0)? {
            fits[doc as usize].score += PAIR_WEIGHT * fit.score;
        }
    }
    // Each kind of exact name outranks all that came before it.
    for field in [Field::Label, Field::Alias, Field::Id] {
        let best = fits.iter().map(|fit| fit.score).fold(0.0, f32::max);
        for doc in reader.docs(field, &key(text))? {
            fits[doc as usize].score += best + 1.0;
            fits[doc as usize].evidence = f32::INFINITY;
        }
    }
    let floor = floor(&need);
    let enough = (0..).zip(fits).filter(|(_, fit)| fit.evidence >= floor);
    Ok(enough.map(|(doc, fit)| (doc, fit.score)).collect())
}

/// The evidence below which an entry shares words with the need only by chance.
fn floor(need: &Need) -> f32 {
    let subject = need.subject().count();
    let unknown = need
        .subject()
        .filter(|word| word.readings.is_empty())
        .count();
    match subject {
        0 | 1 => 0.5,
        _ if unknown * 3 >= subject * 2 => 1.5,
        _ => 1.0,
    }
}

struct Ranker<'a> {
    reader: &'a Reader,
    /// How many words say what the need is about.
    subject: usize,
}

impl Ranker<'_> {
    /// Each entry's fit to the reading of the word that suits it best.
    fn word(&self, word: &Word) -> Result<Vec<(DocId, Fit)>> {
        let mut fits = Vec::new();
        let mut exact = 0;
        // A guess never counts as rarer than the word itself.
        for (stem, reading) in &word.readings {
            let found = self.term(&Field::PROSE, stem, exact)?;
            let (weight, trust) = match reading {
                Reading::Exact => (1.0, 1.0),
                Reading::Corrected => (0.7, 1.0),
                Reading::Prefix => (0.6, 0.7),
            };
            if *reading == Reading::Exact {
                exact = found.len();
            }
            fits.extend(found.into_iter().map(|(doc, fit)| {
                (
                    doc,
                    Fit {
                        score: weight * fit.score,
                        evidence: trust * fit.evidence,
                    },
                )
            }));
        }
        Ok(merge(fits, f32::max))
    }

    /// BM25F of one term, taken to be in at least `min_entries` entries.
    fn term(&self, fields: &[Field], term: &str, min_entries: usize) -> Result<Vec<(DocId, Fit)>> {
        let mut fits = Vec::new();
        for &field in fields {
            let postings = self.reader.postings(field, term)?;
            if postings.is_empty() {
                continue;
            }
            let (weight, damping, evidence) = self.weights(field);
            let length = self.reader.relative_length(field)?;
            fits.extend(postings.into_iter().map(|(doc, count)| {
                let score = weight * count as f32 / (1.0 - damping + damping * length(doc));
                (doc, Fit { score, evidence })
            }));
        }
        let mut fits = merge(fits, |a, b| a + b);
        let entries = fits.len().max(min_entries) as f32;
        let rarity = ((self.reader.size() as f32 + 1.0) / (entries + 0.5)).ln();
        for (_, fit) in &mut fits {
            fit.score = rarity * fit.score / (fit.score + SATURATION);
        }
        Ok(fits)
    }

    /// A field's weight, how much its length counts against it (BM25's b), and its evidence.
    fn weights(&self, field: Field) -> (f32, f32, f32) {
        match field {
            Field::Names => (1.2, 0.75, 1.5),
            // Examples carry incidental words too.
            Field::Needs => (0.6, 0.5, 1.0),
            // A long page holds a few words of any need, so it must hold most of them.
            Field::Details => (0.3, 0.75, 1.0 / (0.6 * self.subject as f32).max(2.0)),
            _ => (1.0, 0.5, 1.0),
        }
    }
}

/// Leaves one fit an entry, with the scores combined and the strongest evidence.
fn merge(mut fits: Vec<(DocId, Fit)>, combine: fn(f32, f32) -> f32) -> Vec<(DocId, Fit)> {
    fits.sort_by_key(|&(doc, _)| doc);
    fits.dedup_by(|(doc, fit), (kept_doc, kept)| {
        if doc == kept_doc {
            kept.score = combine(kept.score, fit.score);
            kept.evidence = kept.evidence.max(fit.evidence);
        }
        doc == kept_doc
    });
    fits
}
