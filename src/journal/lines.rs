//! The bytes of a journal: a header line, then one entry a line, each with a checksum that also
//! covers the lines before it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::RunId;
use super::entry::Entry;

pub const JOURNAL_SCHEMA: &str = "omnius.journal.v1";

/// The length of `{"crc":"01234567",`.
const PREFIX: usize = 18;

/// Enough to list a run without reading on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub schema: String,
    pub run_id: RunId,
    pub started_at: u64,
    pub workspace: PathBuf,
    /// The start of the task.
    pub title: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("it has the schema {0}, and this version reads {JOURNAL_SCHEMA}")]
    Schema(String),
    #[error("line {0} is damaged")]
    Line(usize),
}

/// The running checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Chain(u32);

impl Chain {
    pub fn header(&mut self, header: &Header) -> serde_json::Result<Vec<u8>> {
        let mut line = serde_json::to_vec(header)?;
        line.push(b'\n');
        self.add(&line);
        Ok(line)
    }

    /// The line of an entry that is given as a JSON object.
    pub fn seal(&mut self, object: &[u8]) -> Vec<u8> {
        let rest = [&object[1..], b"\n"].concat();
        [self.add(&rest).as_bytes(), &rest].concat()
    }

    fn add(&mut self, bytes: &[u8]) -> String {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.0);
        hasher.update(bytes);
        self.0 = hasher.finalize();
        format!(r#"{{"crc":"{:08x}","#, self.0)
    }
}

#[derive(Debug)]
pub struct Contents {
    pub header: Header,
    pub entries: Vec<Entry>,
    pub(super) chain: Chain,
    /// Without a torn last line.
    pub(super) length: u64,
}

pub fn header(line: &[u8]) -> Result<Header, Damage> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: String,
    }
    let Versioned { schema } = serde_json::from_slice(line).map_err(|_| Damage::Line(1))?;
    if schema != JOURNAL_SCHEMA {
        return Err(Damage::Schema(schema));
    }
    serde_json::from_slice(line).map_err(|_| Damage::Line(1))
}

/// A last line with no newline was cut short, so nothing was done on the strength of it.
pub fn parse(bytes: &[u8]) -> Result<Contents, Damage> {
    let whole = &bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)];
    let mut lines = whole.split_inclusive(|byte| *byte == b'\n');
    let first = lines.next().ok_or(Damage::Line(1))?;
    let header = header(first)?;
    let mut chain = Chain::default();
    chain.add(first);
    let entry = |(index, line): (usize, &[u8])| {
        (line.split_at_checked(PREFIX))
            .filter(|(prefix, rest)| chain.add(rest).as_bytes() == *prefix)
            .and_then(|_| serde_json::from_slice(line).ok())
            .ok_or(Damage::Line(index + 2))
    };
    Ok(Contents {
        header,
        entries: lines.enumerate().map(entry).collect::<Result<_, _>>()?,
        chain,
        length: whole.len() as u64,
    })
}
