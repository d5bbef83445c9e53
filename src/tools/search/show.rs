//! What a search found, as far as it fits, and then what was left out.

use std::fmt::Write;
use std::io;
use std::path::Path;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};

use super::scan::{self, Gap, LONGEST_LINE, MOST_BYTES, Scan};
use super::{MOST_CONTEXT, Search};
use crate::secrets::Redactor;
use crate::text::{count, one_line, printable};
use crate::tools::read;
use crate::workspace;

/// The most bytes of a line that are shown, and how many of them come before its match.
const WIDTH: usize = 300;
const LEAD: usize = 80;
/// So that one file cannot crowd out the others.
const LINES_A_FILE: usize = 50;
const NAMES_A_GAP: usize = 3;

pub fn report(search: &Search, scan: Scan) -> String {
    let (mut text, mut shown) = (String::new(), 0);
    let most = if scan.hits.len() == 1 {
        usize::MAX
    } else {
        LINES_A_FILE
    };
    for (path, lines) in &scan.hits {
        let (name, room) = (search.name(path), search.room.saturating_sub(text.len()));
        let entry = match &search.matcher {
            None => format!("{name}\n"),
            Some(_) if search.args.files_only => format!("{name}: {lines}\n"),
            Some(matcher) => {
                let room = room.saturating_sub(name.len() + 40);
                match excerpt(search, matcher, path, most.min(*lines), room) {
                    found if found.matches == 0 && found.full => break,
                    // It matched only within a secret.
                    found if found.matches == 0 => String::new(),
                    found if found.matches < *lines && (found.full || found.matches == most) => {
                        let more = count(lines - found.matches, "more line");
                        format!("{name}\n{}[{more} in this file]\n", found.text)
                    }
                    found => format!("{name}\n{}", found.text),
                }
            }
        };
        if entry.len() > room {
            break;
        }
        text += &entry;
        shown += 1;
    }
    let rest = &scan.hits[shown..];
    if let Some((next, _)) = rest.first() {
        let (mut what, next) = (count(rest.len(), "more file"), search.name(next));
        if search.matcher.is_some() {
            let lines = count(rest.iter().map(|(_, lines)| lines).sum(), "matching line");
            what += &format!(" with {lines}");
        }
        let _ = writeln!(
            text,
            "[left out: {what}, from {next} on; narrow it with path or glob]"
        );
    } else if text.is_empty() {
        text += match search.args.include_ignored {
            true => "no match\n",
            false => "no match; ignored files are searched only with include_ignored\n",
        };
    }
    for gaps in scan.gaps.chunk_by(|(a, _), (b, _)| a == b) {
        let names = gaps.iter().take(NAMES_A_GAP);
        let mut names = Vec::from_iter(names.map(|(_, path)| one_line(&search.name(path), 120)));
        names.extend(
            (gaps.len() > NAMES_A_GAP).then(|| format!("{} more", gaps.len() - NAMES_A_GAP)),
        );
        let _ = writeln!(text, "[{}: {}]", describe(gaps[0].0), names.join(", "));
    }
    search.secrets.redact(text.trim_end()).into()
}

fn describe(gap: Gap) -> String {
    match gap {
        Gap::Hidden => "credential stores, not searched without --allow-read".into(),
        Gap::Unreadable => "could not be read".into(),
        Gap::LongLine => format!("searched up to a line of over {} MiB", LONGEST_LINE >> 20),
        Gap::Large => format!(
            "searched up to {} MiB unless given as path",
            MOST_BYTES >> 20
        ),
        Gap::Binary => "binary, not searched".into(),
    }
}

impl Search {
    fn name(&self, path: &Path) -> String {
        printable(&workspace::name(&self.root, path)).replace('\n', "\\n")
    }
}

/// The first `most` matching lines of a file, with their context, in at most `room` bytes.
fn excerpt<'a>(
    search: &Search,
    matcher: &'a RegexMatcher,
    path: &Path,
    most: usize,
    room: usize,
) -> Excerpt<'a> {
    let context = search.args.context.min(MOST_CONTEXT);
    let mut excerpt = Excerpt {
        matcher,
        most,
        room,
        context,
        text: String::new(),
        matches: 0,
        last_match: 0,
        full: false,
    };
    let mut searcher = scan::searcher();
    searcher
        .line_number(true)
        .before_context(context)
        .after_context(context);
    search.secrets.mind(path);
    // The scan has reported whatever is wrong with the file.
    let _ = read::open(path).and_then(|text| {
        let text = search.bounded(path, Redactor::new(&search.secrets).reading(text));
        searcher.build().search_reader(matcher, text, &mut excerpt)
    });
    excerpt
}

struct Excerpt<'a> {
    matcher: &'a RegexMatcher,
    most: usize,
    room: usize,
    context: usize,
    text: String,
    matches: usize,
    last_match: u64,
    full: bool,
}

impl Excerpt<'_> {
    /// Says whether the line fitted. Of a long one, it takes the part around the byte `at`.
    fn add(&mut self, number: u64, mark: char, line: &[u8], at: usize) -> bool {
        let line = line.trim_ascii_end();
        let from = (at.saturating_sub(LEAD)).min(line.len().saturating_sub(WIDTH));
        let to = line.len().min(from + WIDTH);
        let part = String::from_utf8_lossy(&line[from..to]);
        let entry = match line.len() {
            ..=WIDTH => format!("{number}{mark}{}\n", printable(&part)),
            length => {
                let part = printable(part.trim_matches(char::REPLACEMENT_CHARACTER));
                format!("{number}{mark}{part} [bytes {from} to {to} of {length}]\n")
            }
        };
        self.full = self.text.len() + entry.len() > self.room;
        if !self.full {
            self.text += &entry;
        }
        !self.full
    }

    fn wants_more_than(&self, number: u64) -> bool {
        self.matches < self.most || number < self.last_match + self.context as u64
    }
}

impl Sink for Excerpt<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        let number = line.line_number().unwrap_or_default();
        let found = self.matcher.find(line.bytes()).ok().flatten();
        let at = found.map_or(0, |found| found.start());
        if self.matches == self.most || !self.add(number, ':', line.bytes(), at) {
            return Ok(false);
        }
        (self.matches, self.last_match) = (self.matches + 1, number);
        Ok(self.wants_more_than(number))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        let number = line.line_number().unwrap_or_default();
        Ok(self.add(number, '-', line.bytes(), 0) && self.wants_more_than(number))
    }
}
