//! Search by meaning: a vector for each entry, and its blend with the score of the words.

use std::path::Path;

use super::cache::Slot;
use super::{Catalog, Entry, Hit, Query, rank};
use crate::digest::Digest;
use crate::error::Result;

/// The share of the words in a score, once the best of them is scaled to 1.
const WORDS: f32 = 0.2;
/// An entry that shares no words with the need must be at least this close to it.
const LEAST_COSINE: f32 = 0.25;
/// More than any blend, so that an entry which is asked for by name comes first.
const NAMED: f32 = 2.0;
/// Changes when the layout of the cached vectors does.
const FORMAT: &str = "vectors 1";

/// Turns texts into vectors of unit length, which are close when the texts mean the same.
pub trait Encoder: Send + Sync {
    /// Differs whenever the vectors would.
    fn name(&self) -> &str;

    /// The vector of each text, one after another.
    fn encode(&self, texts: &[String]) -> Result<Vec<f32>>;
}

pub struct Meanings<'a> {
    catalog: &'a Catalog,
    encoder: &'a dyn Encoder,
    /// In the catalog's order.
    vectors: Vec<f32>,
}

impl<'a> Meanings<'a> {
    /// The vectors are kept under `cache`, by the texts that they stand for.
    pub fn of(
        catalog: &'a Catalog,
        encoder: &'a dyn Encoder,
        cache: Option<&Path>,
    ) -> Result<Self> {
        let texts = catalog.iter().map(|entry| Ok(text(entry?)));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let identity = [FORMAT, encoder.name()].into_iter();
        let identity = Digest::of_parts(identity.chain(texts.iter().map(String::as_str)));
        let slot = cache.map(|cache| Slot::new(cache, identity));
        let vectors = match slot.as_ref().and_then(Slot::load) {
            Some(bytes) => (bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes)).collect(),
            None => {
                let vectors = encoder.encode(&texts)?;
                let bytes = Vec::from_iter(vectors.iter().flat_map(|x| x.to_le_bytes()));
                // Without a cache the search is slow, and right all the same.
                let _ = slot.map(|slot| slot.store(&bytes));
                vectors
            }
        };
        Ok(Self {
            catalog,
            encoder,
            vectors,
        })
    }

    /// As [`Catalog::search`], for a need that is not blank.
    pub fn search(&self, query: Query<'_>) -> Result<Vec<Hit>> {
        let text = query.need.trim();
        let need = self.encoder.encode(&[text.into()])?;
        let cosine = |entry: &[f32]| entry.iter().zip(&need).map(|(a, b)| a * b).sum();
        let cosines: Vec<f32> = self.vectors.chunks(need.len()).map(cosine).collect();
        let by_words = rank::scores(&self.catalog.reader, text)?;
        let best = by_words.iter().map(|it| it.1).fold(f32::EPSILON, f32::max);
        let mut bonuses = vec![None; cosines.len()];
        for (doc, score) in by_words {
            bonuses[doc as usize] = Some(WORDS * score / best);
        }
        for doc in self.catalog.named(text)? {
            bonuses[doc as usize] = Some(NAMED);
        }
        let blend = |(doc, (cosine, bonus)): (_, (f32, Option<f32>))| {
            let bonus = bonus.or((cosine >= LEAST_COSINE).then_some(0.0))?;
            Some((doc, (1.0 - WORDS) * cosine + bonus))
        };
        let scores = (0..).zip(cosines.into_iter().zip(bonuses));
        self.catalog.best(scores.filter_map(blend).collect(), query)
    }
}

/// What an entry is for, with the most telling part first, since an encoder reads only so far.
fn text(entry: Entry) -> String {
    let gist = format!("{}: {}", entry.title, entry.summary);
    [vec![gist], entry.examples].concat().join("\n")
}
