//! `read`: lines of a text file, an image, or the names in a folder.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde_json::json;

use super::done::{Done, Ran};
use super::host::Host;
use super::permit::privilege;
use crate::digest::Digest;
use crate::model::{Image, Model, ToolSpec};
use crate::secrets::Redactor;

#[derive(Debug, Deserialize)]
pub struct Args {
    path: String,
    start_line: Option<usize>,
    end_line: Option<usize>,
}

pub fn spec() -> ToolSpec {
    super::spec(
        "read",
        "Read a text file or an image, or list a folder.",
        &["path"],
        json!({
            "path": {"type": "string"},
            "start_line": {"type": "integer"},
            "end_line": {"type": "integer"},
        }),
    )
}

pub fn run(host: &Host, args: Args) -> Ran {
    let path = host.resolve(&args.path)?;
    let (first, last) = (args.start_line.unwrap_or(1).max(1), args.end_line);
    if last.is_some_and(|last| last < first) {
        return Ok(Done::void("not read: end_line is before start_line"));
    }
    host.secrets.mind(&path);
    let mut image = None;
    let read = Image::read(&path).and_then(|found| match found {
        Some(found) if host.model.as_ref().is_some_and(Model::sees_images) => {
            Ok(format!("[{}]", image.insert(found).media_type))
        }
        Some(_) => Err(io::Error::other(
            "it is an image, and you cannot see images",
        )),
        None => {
            let text = Redactor::new(&host.secrets).reading(open(&path)?);
            page(BufReader::new(text), first, last, host.shown())
        }
    });
    let done = match read {
        Ok(text) => Done::ok(format!("{}\n{text}", args.path)),
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            return Err(privilege::failure(host, &args.path, &cause));
        }
        Err(cause) => Done::failed(format!("{}: {cause}", args.path)),
    };
    let done = Done { image, ..done };
    Ok(done.of(Digest::of(format!("read {path:?} {first} {last:?}"))))
}

/// A folder reads as a file with a name on each line.
pub(super) fn open(path: &Path) -> io::Result<Box<dyn BufRead>> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        let name = |entry: std::fs::DirEntry| {
            let slash = if entry.path().is_dir() { "/" } else { "" };
            format!("{}{slash}\n", entry.file_name().display())
        };
        let mut names: Vec<String> = path.read_dir()?.flatten().map(name).collect();
        names.sort();
        return Ok(Box::new(io::Cursor::new(names.concat())));
    }
    // A pipe or a device might never end.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut decoded = DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build(File::open(path)?);
    // The decoder's first read gives only what it took to look for a byte order mark.
    let mut start = Vec::new();
    decoded.by_ref().take(8192).read_to_end(&mut start)?;
    if start.contains(&0) {
        let bytes = metadata.len();
        return Err(io::Error::other(format!("it is binary, {bytes} bytes")));
    }
    Ok(Box::new(BufReader::new(
        io::Cursor::new(start).chain(decoded),
    )))
}

/// Whole lines from `first`, as many as fit in `room` bytes, and how to read on.
fn page(
    mut text: impl BufRead,
    first: usize,
    last: Option<usize>,
    room: usize,
) -> io::Result<String> {
    for skipped in 1..first {
        if text.skip_until(b'\n')? == 0 {
            return Ok(format!(
                "[it has only {}]",
                crate::text::count(skipped - 1, "line")
            ));
        }
    }
    let (mut page, mut line) = (String::new(), Vec::new());
    for number in first..=last.unwrap_or(usize::MAX) {
        line.clear();
        if text
            .by_ref()
            .take(room as u64 + 1)
            .read_until(b'\n', &mut line)?
            == 0
        {
            break;
        }
        let fits = page.len() + line.len() <= room;
        if fits || page.is_empty() {
            page += &String::from_utf8_lossy(&line).replace("\r\n", "\n");
        }
        if !fits && number == first {
            return Ok(page + &format!("\n[line {number} is cut here; use the shell for the rest]"));
        } else if !fits {
            return Ok(page + &format!("[there is more: read on with start_line {number}]"));
        }
    }
    Ok(if page.is_empty() {
        "[empty]".into()
    } else {
        page
    })
}
