//! The files that a run is given: its attachments, and the schema of its answer.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::ValueHint;

use crate::cli::out;
use crate::config::OutputSchema;
use crate::error::{Error, Result};
use crate::journal::{Attachment, Content};
use crate::model::Image;
use crate::surface::attach;
use crate::text;

const MOST_BYTES: u64 = 16 << 20;
/// Text has at most one NUL in so many bytes.
const BYTES_A_NUL: usize = 100;

#[derive(Debug, clap::Args)]
pub struct FileFlags {
    /// Attach a text file or an image (repeats)
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    file: Vec<PathBuf>,

    /// The answer must be JSON that fits this JSON Schema
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output_schema: Option<PathBuf>,
}

impl FileFlags {
    pub fn are_unset(&self) -> bool {
        self.file.is_empty() && self.output_schema.is_none()
    }

    pub fn attachments(&self) -> Result<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for path in &self.file {
            let name = path.display().to_string();
            let content = match Image::read(path) {
                Ok(Some(image)) => Ok(Content::Image(image)),
                Ok(None) => read_text(path).map(Content::Text),
                Err(cause) => Err(cause),
            };
            let content = content.map_err(|cause| {
                Error::usage(format!("cannot attach {name}: {cause}")).hint(match cause.kind() {
                    _ if name == "-" => "stdin needs no flag: pipe it in beside the task",
                    io::ErrorKind::NotFound => "the path starts from the current folder, even with -C",
                    _ => "-f takes text, PNG, JPEG, GIF and WebP; name anything else in the task, for the tools to open",
                })
            })?;
            attachments.push(Attachment { name, content });
            attach::admit(&attachments)?;
        }
        Ok(attachments)
    }

    pub fn output_schema(&self) -> Result<Option<OutputSchema>> {
        let Some(path) = &self.output_schema else {
            return Ok(None);
        };
        let json = read_text(path).and_then(|text| Ok(serde_json::from_str(&text)?));
        json.map(|json| Some(OutputSchema(json))).map_err(|cause| {
            let path = text::one_line(&path.to_string_lossy(), 200);
            Error::usage(format!("cannot read the output schema {path}: {cause}"))
                .hint("give a file of plain JSON, with no comments, or a pipe such as <(echo '{}')")
        })
    }
}

/// The same text however it was saved. The path may be a pipe.
fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    (File::open(path)?.take(MOST_BYTES + 1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MOST_BYTES {
        let most = MOST_BYTES >> 20;
        return Err(io::Error::other(format!("it is over {most} MiB")));
    }
    let (mut text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    // A log has a few where a program printed a raw buffer.
    let nuls = text.matches('\0').count();
    let is_binary = nuls * BYTES_A_NUL > text.len() || (nuls > 0 && malformed);
    if is_binary || text.starts_with("%PDF-") {
        return Err(io::Error::other("it is not text"));
    }
    if malformed {
        // Among good UTF-8, a bad byte is only damage.
        let is_legacy = (text.chars()).all(|c| c.is_ascii() || c == char::REPLACEMENT_CHARACTER);
        let reading = match is_legacy {
            true => "it is read as Windows-1252",
            false => "some of its bytes are replaced",
        };
        out::note(&format!(
            "warning: {} is not UTF-8, so {reading}",
            path.display()
        ));
        if is_legacy {
            text = encoding_rs::WINDOWS_1252.decode(&bytes).0;
        }
    }
    Ok(text.replace("\r\n", "\n").replace('\0', "\u{fffd}"))
}
