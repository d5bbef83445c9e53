//! The parallel walk, which counts each file's matching lines and keeps none of its text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use ignore::{DirEntry, WalkBuilder, WalkState};

use super::Search;
use crate::workspace::{self, Repository};

/// How much of a file is searched, unless it is named as the path.
pub const MOST_BYTES: u64 = 64 << 20;
pub const LONGEST_LINE: usize = 16 << 20;
/// The kernel's own. They hold the host's environment, and files that never end.
const UNWALKED: [&str; 2] = ["/proc", "/sys"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Hidden,
    Unreadable,
    LongLine,
    Large,
    Binary,
}

/// Both lists are sorted.
#[derive(Default)]
pub struct Scan {
    /// With the number of matching lines.
    pub hits: Vec<(PathBuf, usize)>,
    /// What was not searched, or not to its end.
    pub gaps: Vec<(Gap, PathBuf)>,
}

pub fn run(search: &Search) -> Scan {
    let ((hit, hits), (gap, gaps)) = (mpsc::channel(), mpsc::channel());
    walk(search).build_parallel().run(|| {
        let (hit, gap) = (hit.clone(), gap.clone());
        // A matcher that threads share makes them wait for its cache.
        let (matcher, mut searcher) = (search.matcher.clone(), searcher().build());
        Box::new(move |entry| {
            let entry = match entry {
                _ if search.wanted.strong_count() == 0 => return WalkState::Quit,
                Ok(entry) => entry,
                Err(error) => {
                    let path = path_of(&error).unwrap_or(&search.start);
                    let _ = gap.send((Gap::Unreadable, path.into()));
                    return WalkState::Continue;
                }
            };
            let (lines, missed) = match (search.takes(&entry), &matcher) {
                (Take::No(next), _) => return next,
                (Take::Hidden, _) => (0, Some(Gap::Hidden)),
                (Take::Text | Take::Name, None) => (1, None),
                (Take::Name, Some(_)) => (0, None),
                (Take::Text, Some(matcher)) => count(search, &mut searcher, matcher, entry.path()),
            };
            let _ = missed.map(|why| gap.send((why, entry.path().into())));
            let _ = (lines > 0).then(|| hit.send((entry.into_path(), lines)));
            WalkState::Skip
        })
    });
    let mut scan = Scan {
        hits: hits.try_iter().collect(),
        gaps: gaps.try_iter().collect(),
    };
    (scan.hits).sort_unstable_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
    scan.gaps.sort_unstable();
    scan
}

enum Take {
    No(WalkState),
    Hidden,
    /// A link, a pipe or a device, which is listed and never opened.
    Name,
    Text,
}

impl Search {
    fn takes(&self, entry: &DirEntry) -> Take {
        let (path, kind) = (entry.path(), entry.file_type());
        let is_folder = kind.is_some_and(|kind| kind.is_dir());
        let is_unwanted = || entry.depth() > 0 && self.glob.matched(path, is_folder).is_ignore();
        if is_unwanted() || (is_folder && UNWALKED.iter().any(|it| path.starts_with(it))) {
            Take::No(WalkState::Skip)
        } else if self.hidden.iter().any(|store| path.starts_with(store)) {
            Take::Hidden
        } else if is_folder {
            Take::No(WalkState::Continue)
        } else if kind.is_some_and(|kind| kind.is_file()) {
            Take::Text
        } else {
            Take::Name
        }
    }

    /// As much of a file's content as is searched. It fails once the search is given up.
    pub(super) fn bounded<R: Read>(
        &self,
        path: &Path,
        source: R,
    ) -> io::Take<impl Read + use<'_, R>> {
        let most = if path == self.start {
            u64::MAX
        } else {
            MOST_BYTES
        };
        WhileWanted(self, source).take(most)
    }
}

struct WhileWanted<'a, R>(&'a Search, R);

impl<R: Read> Read for WhileWanted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.wanted.strong_count() {
            0 => Err(io::ErrorKind::TimedOut.into()),
            _ => self.1.read(buffer),
        }
    }
}

fn walk(search: &Search) -> WalkBuilder {
    let start = &search.start;
    let mut walk = workspace::walk(start);
    if search.args.include_ignored {
        walk.standard_filters(false);
        walk.filter_entry(|entry| entry.file_name() != ".git");
        return walk;
    } else if Repository::top_of(start).is_none() {
        walk.parents(*start != search.root && start.starts_with(&search.root));
    }
    // A folder that is ignored whole is still meant: first without the outer rules, then its own.
    if !has_a_file(&walk) && !has_a_file(walk.parents(false).git_exclude(false)) {
        walk.standard_filters(false);
    }
    walk
}

fn has_a_file(walk: &WalkBuilder) -> bool {
    let is_file = |entry: DirEntry| entry.file_type().is_some_and(|kind| !kind.is_dir());
    walk.build().flatten().any(is_file)
}

pub fn searcher() -> SearcherBuilder {
    let mut builder = SearcherBuilder::new();
    builder
        .line_number(false)
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(LONGEST_LINE));
    builder
}

fn count(
    search: &Search,
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    path: &Path,
) -> (usize, Option<Gap>) {
    let Ok(file) = File::open(path) else {
        return (0, Some(Gap::Unreadable));
    };
    let (mut content, mut tally) = (search.bounded(path, file), Tally::default());
    let gap = match searcher.search_reader(matcher, &mut content, &mut tally) {
        _ if tally.binary => return (0, Some(Gap::Binary)),
        // The searcher's own error, which no system call gives.
        Err(cause) if cause.kind() == io::ErrorKind::Other => Some(Gap::LongLine),
        Err(_) => Some(Gap::Unreadable),
        Ok(()) => (content.limit() == 0).then_some(Gap::Large),
    };
    (tally.lines, gap)
}

#[derive(Default)]
struct Tally {
    lines: usize,
    binary: bool,
}

impl Sink for Tally {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, _: &SinkMatch<'_>) -> io::Result<bool> {
        self.lines += 1;
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}

fn path_of(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => None,
    }
}
