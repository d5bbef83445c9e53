//! Replacing text in a file's bytes. Only the lines that differ change, and new lines end as their
//! neighbours do. A model sees no line endings, so they do not count in a match.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use memchr::memmem;
use similar::{Algorithm, DiffTag};

/// A file is held in memory to be changed.
pub const MOST_BYTES: u64 = 1 << 30;

const BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, PartialEq, Eq)]
pub struct Edited {
    pub content: Vec<u8>,
    /// Where the match starts, from 1.
    pub line: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Miss {
    /// With the most similar lines and the number of their first, if any are similar.
    Absent(Option<(usize, String)>),
    /// With the lines of the first few matches.
    Ambiguous(Vec<usize>),
    EmptyOld,
    NoChange,
    Utf16,
}

pub fn replace(content: &[u8], old: &str, new: &str) -> Result<Edited, Miss> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    if encoding_rs::Encoding::for_bom(content).is_some_and(|(e, _)| e != encoding_rs::UTF_8) {
        return Err(Miss::Utf16);
    } else if old.is_empty() && !content.is_empty() {
        return Err(Miss::EmptyOld);
    } else if old == new {
        return Err(Miss::NoChange);
    }
    let (plain, returns) = without_returns(content);
    let line_of = |at: usize| memchr::memchr_iter(b'\n', &plain[..at]).count() + 1;
    let finder = memmem::Finder::new(&old);
    // Overlapping matches count: `aa` is twice in `aaa`.
    let next = |from: usize| Some(from + finder.find(plain.get(from..)?)?);
    let matches = std::iter::successors(next(0), |at| next(at + 1));
    let at = match matches.take(10).collect::<Vec<_>>()[..] {
        [] => return Err(Miss::Absent(nearest(&plain, &old))),
        [at] => at,
        ref several => {
            return Err(Miss::Ambiguous(
                several.iter().map(|at| line_of(*at)).collect(),
            ));
        }
    };
    let raw = |at: usize| at + returns.partition_point(|newline| *newline < at);
    let (start, end) = (raw(at), raw(at + old.len()));
    let ending = ending_near(content, start);
    let middle = rewrite(&content[start..end], &old, &new, ending);
    let line = line_of(at);
    drop((plain, returns));
    let content = [&content[..start], &middle, &content[end..]].concat();
    Ok(Edited { content, line })
}

/// Whole new text for a file, with the BOM and the CRLF that the model could not see there.
pub fn in_style_of(existing: &[u8], text: &str) -> Vec<u8> {
    let lines = memchr::memchr_iter(b'\n', existing).count();
    let crlf = lines > 0 && memmem::find_iter(existing, "\r\n").count() == lines;
    // A script with either would not start.
    let free = text.starts_with("#!");
    let bom = existing.starts_with(BOM) && !text.starts_with('\u{feff}') && !free;
    let text = match crlf && !free && !text.contains('\r') {
        true => text.replace('\n', "\r\n"),
        false => text.into(),
    };
    [if bom { BOM } else { b"" }, text.as_bytes()].concat()
}

/// The content with LF for CRLF, and the positions in it of the newlines that lost a CR.
fn without_returns(content: &[u8]) -> (Cow<'_, [u8]>, Vec<usize>) {
    if !content.contains(&b'\r') {
        return (content.into(), Vec::new());
    }
    let (mut plain, mut returns, mut copied) = (Vec::with_capacity(content.len()), Vec::new(), 0);
    for at in memmem::find_iter(content, "\r\n") {
        plain.extend_from_slice(&content[copied..at]);
        returns.push(plain.len());
        copied = at + 1;
    }
    plain.extend_from_slice(&content[copied..]);
    (plain.into(), returns)
}

/// The ending of the line that holds `at`, or of the line before if that has none.
fn ending_near(content: &[u8], at: usize) -> &'static [u8] {
    let after = memchr::memchr(b'\n', &content[at..]).map(|offset| at + offset);
    match after.or_else(|| memchr::memrchr(b'\n', content)) {
        Some(newline) if content[..newline].ends_with(b"\r") => b"\r\n",
        _ => b"\n",
    }
}

/// `new`, with the bytes of `raw` for each line that `old` has too.
fn rewrite(raw: &[u8], old: &str, new: &str, ending: &'static [u8]) -> Vec<u8> {
    let raw: Vec<&[u8]> = raw.split_inclusive(|byte| *byte == b'\n').collect();
    let old: Vec<&str> = old.split_inclusive('\n').collect();
    let new: Vec<&str> = new.split_inclusive('\n').collect();
    let deadline = Some(Instant::now() + Duration::from_secs(1));
    let mut rewritten = Vec::new();
    for change in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let (tag, from, to) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            rewritten.extend(raw[from].concat());
            continue;
        }
        for (offset, line) in new[to].iter().enumerate() {
            // The line that it replaces, else the one before.
            let neighbour = (from.start + offset).min(from.end.saturating_sub(1));
            let neighbour = raw.get(neighbour).filter(|line| line.ends_with(b"\n"));
            rewritten.extend(line.trim_end_matches('\n').as_bytes());
            if line.ends_with('\n') {
                rewritten.extend(neighbour.map_or(ending, |line| ending_near(line, 0)));
            }
        }
    }
    rewritten
}

/// The run of lines that most resembles `old`.
fn nearest(content: &[u8], old: &str) -> Option<(usize, String)> {
    const WIDTH: usize = 200;
    const SEARCHED_LINES: usize = 200_000;
    const CANDIDATES: usize = 20;
    let text = crate::text::decode(content);
    let lines: Vec<&str> = text.lines().take(SEARCHED_LINES).collect();
    let wanted: Vec<&str> = old.lines().take(40).collect();
    let likeness = |a: &str, b: &str| {
        let [a, b] = [a, b].map(|line| &line[..line.floor_char_boundary(WIDTH)]);
        (strsim::sorensen_dice(a, b) * 1000.0) as usize
    };
    // The longest line is the most telling, and only its best matches are looked at whole.
    let (anchor, longest) = (wanted.iter().enumerate()).max_by_key(|(_, l)| l.trim().len())?;
    let scored = lines.iter().enumerate();
    let mut starts: Vec<(usize, usize)> = scored
        .map(|(at, line)| (likeness(line, longest), at.saturating_sub(anchor)))
        .filter(|(score, _)| *score >= 300)
        .collect();
    starts.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    let window = |start: usize| lines[start..].iter().take(wanted.len());
    let best = starts
        .iter()
        .take(CANDIDATES)
        .rev()
        .max_by_key(|(_, start)| {
            let pairs = window(*start).zip(&wanted);
            pairs.map(|(a, b)| likeness(a, b)).sum::<usize>()
        })?;
    let shown = window(best.1).map(|line| &line[..line.floor_char_boundary(2 * WIDTH)]);
    Some((best.1 + 1, shown.collect::<Vec<_>>().join("\n")))
}
