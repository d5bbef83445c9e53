//! The index's fields, and which of an entry's text goes into each.

use std::collections::HashMap;

use tantivy::directory::RamDirectory;
use tantivy::schema::{self, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, IndexSettings, TantivyDocument};

use super::analyzer::{Analyzer, key, pairs};
use super::entry::Entry;
use super::pack;

/// Sizes the writer's first hash table, which grows as needed.
const WRITER_BYTES: usize = 4 << 20;

/// This page repeats every entry, so its text would match every need.
const LISTING: &str = "guide.discovery";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The stems of what the entry is called.
    Names,
    /// The stems of its summary.
    Summary,
    /// The stems of the ways to ask for it.
    Needs,
    /// The stems of the rest.
    Details,
    /// Neighbouring stems of the first three.
    Pairs,
    /// The words of all four as they are spelled, which a typo is held against.
    Spelling,
    Id,
    Alias,
    /// The title, and the ID without its kind.
    Label,
    Kind,
    /// The entry itself.
    Json,
}

impl Field {
    pub const PROSE: [Self; 4] = [Self::Names, Self::Summary, Self::Needs, Self::Details];

    const ALL: [Self; 11] = [
        Self::Names,
        Self::Summary,
        Self::Needs,
        Self::Details,
        Self::Pairs,
        Self::Spelling,
        Self::Id,
        Self::Alias,
        Self::Label,
        Self::Kind,
        Self::Json,
    ];

    pub fn handle(self) -> schema::Field {
        schema::Field::from_field_id(self as u32)
    }

    fn options(self) -> TextOptions {
        let indexing = TextFieldIndexing::default();
        let indexing = match self {
            Self::Json => return schema::STORED.into(),
            Self::Names | Self::Summary | Self::Needs | Self::Details | Self::Pairs => indexing
                .set_tokenizer("whitespace")
                .set_index_option(IndexRecordOption::WithFreqs),
            Self::Spelling => indexing.set_tokenizer("whitespace").set_fieldnorms(false),
            _ => indexing.set_tokenizer("raw").set_fieldnorms(false),
        };
        TextOptions::default().set_indexing_options(indexing)
    }
}

/// Indexes the entries, in their order, and packs the index.
pub fn build(entries: impl IntoIterator<Item = Entry>) -> tantivy::Result<Vec<u8>> {
    let mut schema = Schema::builder();
    for field in Field::ALL {
        schema.add_text_field(&format!("{field:?}"), field.options());
    }
    let settings = IndexSettings {
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    };
    let directory = RamDirectory::create();
    let mut writer = Index::builder()
        .schema(schema.build())
        .settings(settings)
        .single_segment_index_writer(directory.clone(), WRITER_BYTES)?;
    let mut documents = Documents::default();
    for entry in entries {
        writer.add_document(documents.of(&entry)?)?;
    }
    pack::write(&writer.finalize()?, &directory)
}

#[derive(Default)]
struct Documents {
    analyzer: Analyzer,
    /// Stemming is the slow step, and words repeat.
    stems: HashMap<String, String>,
}

impl Documents {
    fn of(&mut self, entry: &Entry) -> serde_json::Result<TantivyDocument> {
        let mut document = TantivyDocument::new();
        for (field, text) in prose(entry) {
            let words = self.analyzer.words(text);
            document.add_text(Field::Spelling.handle(), words.join(" "));
            let stems = Vec::from_iter(words.into_iter().map(|word| self.stem(word)));
            document.add_text(field.handle(), stems.join(" "));
            if field != Field::Details {
                document.add_text(
                    Field::Pairs.handle(),
                    Vec::from_iter(pairs(&stems)).join(" "),
                );
            }
        }
        let names = [
            (Field::Id, entry.id.as_str()),
            (Field::Label, entry.id.name()),
            (Field::Label, &entry.title),
            (Field::Kind, &entry.kind),
        ];
        let aliases = entry.aliases.iter().map(|alias| (Field::Alias, &**alias));
        for (field, name) in names.into_iter().chain(aliases) {
            document.add_text(field.handle(), key(name));
        }
        document.add_text(Field::Json.handle(), serde_json::to_string(entry)?);
        Ok(document)
    }

    fn stem(&mut self, word: String) -> String {
        let stem = self.stems.entry(word);
        stem.or_insert_with_key(|word| self.analyzer.stem(word))
            .clone()
    }
}

/// `avoid_when` is left out: it describes the needs that the entry should not answer.
fn prose(entry: &Entry) -> Vec<(Field, &str)> {
    let names = [&entry.title]
        .into_iter()
        .chain(&entry.aliases)
        .chain(&entry.keywords);
    let needs = entry.examples.iter().chain(&entry.use_when);
    let mut prose = vec![
        (Field::Names, entry.id.name()),
        (Field::Summary, &entry.summary),
    ];
    prose.extend(names.map(|text| (Field::Names, &**text)));
    prose.extend(needs.map(|text| (Field::Needs, &**text)));
    prose.extend(
        details(entry)
            .into_iter()
            .map(|text| (Field::Details, &**text)),
    );
    prose
}

fn details(entry: &Entry) -> Vec<&String> {
    let mut texts = vec![&entry.kind];
    texts.extend(
        entry
            .prerequisites
            .iter()
            .chain(&entry.inputs)
            .chain(&entry.outputs),
    );
    for interface in &entry.interfaces {
        texts.push(&interface.target);
        texts.extend(&interface.description);
    }
    for step in &entry.workflow {
        texts.push(&step.action);
        texts.extend(step.interface.iter().chain(&step.expected));
    }
    for verification in &entry.verification {
        texts.extend([&verification.check, &verification.expected]);
    }
    for failure in &entry.failure_modes {
        texts.extend([&failure.symptom, &failure.likely_cause, &failure.recovery]);
    }
    if entry.id.as_str() != LISTING {
        texts.extend(&entry.body);
    }
    texts
}
