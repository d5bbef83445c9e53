//! The catalog of what omnius can do, and the search over it or over a user's own entries.
//!
//! build.rs compiles `analyzer`, `entry`, `index`, `pack`, `parse` and `sources` too, so these use
//! nothing else of the crate.

mod analyzer;
mod cache;
mod entry;
mod file;
mod index;
mod meaning;
mod need;
mod pack;
mod parse;
mod rank;
mod reader;
pub mod render;
pub mod sources;
mod spelling;

use std::io;
use std::path::Path;

use anyhow::Context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tantivy::DocId;
use tantivy::directory::OwnedBytes;

use self::analyzer::key;
use self::cache::Slot;
pub use self::entry::{
    Entry, EntryId, FailureMode, Intent, Interface, Reference, Step, Verification,
};
use self::index::Field;
pub use self::meaning::{Encoder, Meanings};
use self::reader::Reader;
use crate::digest::Digest;
use crate::error::Result;

static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/catalog.index"));

const SUGGESTIONS: usize = 3;

pub struct Catalog {
    reader: Reader,
    uncached: Option<io::Error>,
}

#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// Any text. A blank need lists the entries in the catalog's order.
    pub need: &'a str,
    pub kind: Option<&'a str>,
    pub limit: usize,
}

impl<'a> Query<'a> {
    pub const DEFAULT_LIMIT: usize = 5;

    pub fn new(need: &'a str) -> Self {
        Self {
            need,
            kind: None,
            limit: Self::DEFAULT_LIMIT,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    pub id: EntryId,
    pub kind: String,
    pub title: String,
    pub summary: String,
    /// Higher is better. Scores compare only within one search.
    #[serde(default)]
    pub score: f32,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Found {
    pub results: Vec<Hit>,
    /// One for each result, when the results are the starting points.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub intents: Vec<Intent>,
}

impl From<Entry> for Hit {
    fn from(entry: Entry) -> Self {
        Self {
            id: entry.id,
            kind: entry.kind,
            title: entry.title,
            summary: entry.summary,
            score: 0.0,
        }
    }
}

impl Catalog {
    /// The catalog of omnius itself, read in place from the program.
    pub fn embedded() -> Result<Self> {
        let reader = Reader::new(OwnedBytes::new(EMBEDDED))?;
        Ok(Self {
            reader,
            uncached: None,
        })
    }

    /// A user's JSON array of entries. Its index is kept under `cache`, if there is one.
    pub fn open(path: &Path, cache: Option<&Path>) -> Result<Self> {
        let (reader, uncached) = file::open(path, cache)?;
        Ok(Self { reader, uncached })
    }

    /// The embedded catalog with more entries, which are gathered only if `cache` has no index of
    /// their `content`.
    pub fn extended(
        content: Digest,
        cache: Option<&Path>,
        more: impl FnOnce() -> Result<Vec<Entry>>,
    ) -> Result<Self> {
        let own = crc32fast::hash(EMBEDDED).to_le_bytes();
        let content = Digest::of_parts([&own, content.as_ref()]);
        let slot = cache.map(|cache| Slot::new(cache, content));
        let cached = slot.as_ref().and_then(Slot::load);
        if let Some(reader) = cached.and_then(|pack| Reader::new(pack).ok()) {
            let uncached = None;
            return Ok(Self { reader, uncached });
        }
        let entries = Self::embedded()?.iter().collect::<Result<Vec<_>>>()?;
        let pack = index::build(entries.into_iter().chain(more()?));
        let pack = pack.context("cannot index the catalog")?;
        let uncached = slot.and_then(|slot| slot.store(&pack).err());
        let reader = Reader::new(OwnedBytes::new(pack))?;
        Ok(Self { reader, uncached })
    }

    /// Why `open` could not keep the index. The catalog works all the same.
    pub fn cache_error(&self) -> Option<&io::Error> {
        self.uncached.as_ref()
    }

    /// The best entries first, and none if nothing answers the need.
    pub fn search(&self, query: Query<'_>) -> Result<Vec<Hit>> {
        let scores = match query.need.trim() {
            "" => (0..self.reader.size()).map(|doc| (doc, 0.0)).collect(),
            need => rank::scores(&self.reader, need)?,
        };
        self.best(scores, query)
    }

    /// The first of the [`intents`], each with its entry.
    pub fn starting_points(&self, limit: usize) -> Result<Found> {
        let mut intents = intents()?;
        intents.truncate(limit);
        let mut results = Vec::new();
        for intent in &intents {
            results.extend(self.get(intent.expand.as_str())?.map(Hit::from));
        }
        Ok(Found { results, intents })
    }

    fn best(&self, mut scores: Vec<(DocId, f32)>, query: Query<'_>) -> Result<Vec<Hit>> {
        if let Some(kind) = query.kind {
            let of_kind = self.reader.docs(Field::Kind, &key(kind))?;
            scores.retain(|(doc, _)| of_kind.binary_search(doc).is_ok());
        }
        let best_first =
            |a: &(DocId, f32), b: &(DocId, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if query.limit < scores.len() {
            scores.select_nth_unstable_by(query.limit, best_first);
            scores.truncate(query.limit);
        }
        scores.sort_by(best_first);
        let hit = |(doc, score)| {
            Ok(Hit {
                score,
                ..self.reader.load(doc)?
            })
        };
        scores.into_iter().map(hit).collect()
    }

    /// The entry with this ID; else the only one with this alias; else the only one with this title,
    /// or with this ID after its kind. Letter case does not count.
    pub fn get(&self, name: &str) -> Result<Option<Entry>> {
        match self.named(name)?[..] {
            [doc] => Ok(Some(self.reader.load(doc)?)),
            _ => Ok(None),
        }
    }

    /// Whether several entries have an equal claim to the name.
    pub fn is_ambiguous(&self, name: &str) -> Result<bool> {
        Ok(self.named(name)?.len() > 1)
    }

    /// What a name that `get` does not know may have meant: the entries that share it, else those
    /// with a name spelled nearly so, else those that it finds as a need.
    pub fn suggest(&self, name: &str) -> Result<Vec<EntryId>> {
        let mut docs = self.named(name)?;
        if docs.is_empty() {
            docs = spelling::near_names(&self.reader, &key(name))?;
        }
        let hits = if docs.is_empty() && !name.trim().is_empty() {
            self.search(Query {
                limit: SUGGESTIONS,
                ..Query::new(name)
            })?
        } else {
            let hits = docs
                .iter()
                .take(SUGGESTIONS)
                .map(|&doc| self.reader.load(doc));
            hits.collect::<anyhow::Result<Vec<Hit>>>()?
        };
        Ok(hits.into_iter().map(|hit| hit.id).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<Entry>> {
        (0..self.reader.size()).map(|doc| Ok(self.reader.load(doc)?))
    }

    /// The kinds of entry, in lower case and in order.
    pub fn kinds(&self) -> Result<Vec<String>> {
        let mut kinds = Vec::new();
        self.reader
            .scan(Field::Kind, "", |kind, _| kinds.push(kind.into()))?;
        Ok(kinds)
    }

    fn named(&self, name: &str) -> Result<Vec<DocId>> {
        for field in [Field::Id, Field::Alias, Field::Label] {
            let docs = self.reader.docs(field, &key(name))?;
            if !docs.is_empty() {
                return Ok(docs);
            }
        }
        Ok(Vec::new())
    }
}

/// The starting points of the embedded catalog.
pub fn intents() -> Result<Vec<Intent>> {
    let json = include_str!("../../catalog/intents.json");
    Ok(serde_json::from_str(json).context("cannot read the starting intents")?)
}
