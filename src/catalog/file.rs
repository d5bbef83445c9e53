//! Opening a user's catalog file: from the cache if its content is known, else by indexing it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::Context;
use tantivy::directory::OwnedBytes;

use super::cache::Slot;
use super::reader::Reader;
use super::{index, parse};
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::text::{decode, one_line};

const MAX_BYTES: u64 = 256 << 20;

/// The file's index, and the reason if it could not be cached.
pub fn open(path: &Path, cache: Option<&Path>) -> Result<(Reader, Option<io::Error>)> {
    let unreadable = |error| {
        Error::usage(format!(
            "cannot read the catalog {}: {error}",
            path.display()
        ))
        .hint("--catalog takes a file that holds a JSON array of entries")
    };
    let cached = |content| Reader::new(Slot::new(cache?, content).load()?).ok();
    let mut file = File::open(path).map_err(unreadable)?;
    if let Some(reader) = peek(&mut file).map_err(unreadable)?.and_then(cached) {
        return Ok((reader, None));
    }
    // The file may be a pipe, or have changed since the peek: only these bytes name the index.
    let bytes = read(file).map_err(unreadable)?;
    let content = Digest::of(&bytes);
    if let Some(reader) = cached(content) {
        return Ok((reader, None));
    }
    let entries = parse::entries(&decode(&bytes)).map_err(|invalid| {
        let problem = one_line(&invalid.to_string(), 800);
        Error::usage(format!("{}: {problem}", path.display())).hint(
            "a catalog looks like [{\"id\": \"tool.x\", \"kind\": \"tool\", \"title\": \"…\", \
             \"summary\": \"…\"}]; `omnius show guide.catalog` lists the other fields",
        )
    })?;
    drop(bytes);
    let pack = index::build(entries).context("cannot index the catalog")?;
    let uncached = cache.and_then(|cache| Slot::new(cache, content).store(&pack).err());
    Ok((Reader::new(OwnedBytes::new(pack))?, uncached))
}

/// The digest of a file that can be read again, without the cost of holding it in memory.
fn peek(file: &mut File) -> io::Result<Option<Digest>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(None);
    }
    check_size(metadata.len())?;
    let digest = Digest::of_reader(&mut *file)?;
    file.rewind()?;
    Ok(Some(digest))
}

fn read(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64)?;
    Ok(bytes)
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    Ok(())
}
