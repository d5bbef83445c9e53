//! Forgiving typos: the words and names of a catalog that are spelled nearly like a given one.

use anyhow::Result;
use tantivy::DocId;

use super::index::Field;
use super::reader::Reader;

/// The entries whose ID, alias or label is nearest to `name`, the nearest first.
pub fn near_names(reader: &Reader, name: &str) -> Result<Vec<DocId>> {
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
    for (_, field, term) in near.iter().take(16) {
        for doc in reader.docs(*field, term)?.into_iter().take(16) {
            if !docs.contains(&doc) {
                docs.push(doc);
            }
        }
    }
    Ok(docs)
}

/// How many letters must be added, dropped, changed or swapped, if that is at most `allowed`.
fn edits(a: &str, b: &str, allowed: usize) -> Option<usize> {
    if a.len().abs_diff(b.len()) > allowed * 4
        || a.chars().count().abs_diff(b.chars().count()) > allowed
    {
        return None;
    }
    Some(strsim::osa_distance(a, b)).filter(|&edits| edits <= allowed)
}
