//! Look-ups in a packed index: terms, the entries that hold them, and the entries themselves.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use tantivy::directory::OwnedBytes;
use tantivy::postings::Postings;
use tantivy::schema::{IndexRecordOption, Value};
use tantivy::store::StoreReader;
use tantivy::{DocId, DocSet, SegmentReader, TERMINATED, TantivyDocument, Term};

use super::index::Field;
use super::pack;

pub struct Reader {
    segment: SegmentReader,
    store: StoreReader,
}

impl Reader {
    pub fn new(pack: OwnedBytes) -> Result<Self> {
        // The index never changes, so tantivy's reloading reader and its lock have no work to do.
        let segments = pack::read(pack)?.searchable_segments()?;
        let segment = SegmentReader::open(segments.first().context("the index is empty")?)?;
        let store = segment.get_store_reader(1)?;
        Ok(Self { segment, store })
    }

    /// The number of entries.
    pub fn size(&self) -> u32 {
        self.segment.max_doc()
    }

    /// An entry, or the part of it that `T` names.
    pub fn load<T: DeserializeOwned>(&self, doc: DocId) -> Result<T> {
        let document: TantivyDocument = self.store.get(doc)?;
        let json = document.get_first(Field::Json.handle());
        let json = json.and_then(|value| value.as_str());
        Ok(serde_json::from_str(
            json.context("the index lacks an entry")?,
        )?)
    }

    /// The entries that hold a term, in order, and how often each does.
    pub fn postings(&self, field: Field, term: &str) -> Result<Vec<(DocId, u32)>> {
        let index = self.segment.inverted_index(field.handle())?;
        let term = Term::from_field_text(field.handle(), term);
        let mut found = Vec::new();
        if let Some(mut postings) = index.read_postings(&term, IndexRecordOption::WithFreqs)? {
            while postings.doc() != TERMINATED {
                found.push((postings.doc(), postings.term_freq()));
                postings.advance();
            }
        }
        Ok(found)
    }

    pub fn docs(&self, field: Field, term: &str) -> Result<Vec<DocId>> {
        let postings = self.postings(field, term)?;
        Ok(postings.into_iter().map(|(doc, _)| doc).collect())
    }

    pub fn has_stem(&self, stem: &str) -> Result<bool> {
        for field in Field::PROSE {
            let index = self.segment.inverted_index(field.handle())?;
            if index.terms().term_ord(stem)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Visits, in order, each term that starts with `prefix`, with the number of its entries.
    pub fn scan(&self, field: Field, prefix: &str, mut visit: impl FnMut(&str, u32)) -> Result<()> {
        let index = self.segment.inverted_index(field.handle())?;
        let mut terms = index.terms().range().ge(prefix).into_stream()?;
        while let Some((term, info)) = terms.next() {
            if !term.starts_with(prefix.as_bytes()) {
                break;
            }
            visit(str::from_utf8(term)?, info.doc_freq);
        }
        Ok(())
    }

    /// Gives the length of an entry's field, as a multiple of that field's average.
    pub fn relative_length(&self, field: Field) -> Result<impl Fn(DocId) -> f32 + use<>> {
        let lengths = self.segment.get_fieldnorms_reader(field.handle())?;
        let total = self
            .segment
            .inverted_index(field.handle())?
            .total_num_tokens();
        let average = total.max(1) as f32 / self.size().max(1) as f32;
        Ok(move |doc| lengths.fieldnorm(doc) as f32 / average)
    }
}
