//! Where a case comes from: a file, stdin or flags.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::unreadable;
use crate::adjudication::admission::{Folder, Frozen, Resolver, freeze};
use crate::adjudication::case::{Burden, Case, Constituents, MAX_CASE_BYTES, Offer};
use crate::cli::out;
use crate::error::{Error, Result};

/// A line of a batch that goes on for so much longer than a case may have no end.
const MAX_SKIPPED_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, clap::Args)]
pub struct CaseFlags {
    /// The one question to decide
    #[arg(long, value_name = "TEXT")]
    question: Option<String>,
    /// An outcome that may be chosen; give at least two
    #[arg(long, value_name = "NAME", allow_negative_numbers = true)]
    outcome: Vec<String>,
    /// A file of evidence, or `-` for stdin; the first is E1
    #[arg(long, value_name = "FILE")]
    evidence: Vec<String>,
    /// A rule for deciding
    #[arg(long, value_name = "TEXT")]
    rule: Vec<String>,
    /// How sure a decided outcome must be [default: preponderance]
    #[arg(long)]
    burden: Option<Burden>,
    /// How many seats the planner frames [default: 3]
    #[arg(long, value_name = "N")]
    constituents: Option<u32>,
    /// How many valid findings the judge needs [default: a majority of the seats]
    #[arg(long, value_name = "N")]
    quorum: Option<u32>,
    /// The name of the case's folder of receipts [default: from the record's hash]
    #[arg(long, value_name = "NAME")]
    id: Option<String>,
}

impl CaseFlags {
    pub fn freeze(self) -> Frozen {
        let offer = |path| Offer {
            path: Some(path),
            ..Offer::default()
        };
        let case = Case {
            id: self.id,
            question: self.question.unwrap_or_default(),
            outcomes: self.outcome,
            evidence: self.evidence.into_iter().map(offer).collect(),
            rules: self.rule,
            burden: self.burden,
            constituents: self.constituents.map(Constituents::Planned),
            quorum: self.quorum,
            ..Case::default()
        };
        freeze(case, &Typed)
    }
}

/// A path that the user typed starts at the current folder, and may be a pipe: `<(git diff)`.
struct Typed;

impl Resolver for Typed {
    fn open(&self, path: &str) -> io::Result<File> {
        open(Path::new(path))
    }
}

fn open(path: &Path) -> io::Result<File> {
    if path != "-" {
        return File::open(path);
    }
    if io::stdin().is_terminal() {
        out::note("reading stdin until Ctrl-D");
    }
    Ok(std::os::fd::AsFd::as_fd(&io::stdin())
        .try_clone_to_owned()?
        .into())
}

/// The text of a case or of a batch, as UTF-8 whatever its byte order mark said.
pub struct Input {
    pub name: String,
    /// Set for a file that can be read a second time.
    regular: Option<PathBuf>,
    reader: Box<dyn BufRead + Send>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let name = if path == "-" {
            "stdin".into()
        } else {
            path.display().to_string()
        };
        let file = open(path).map_err(|cause| unreadable(&name, cause))?;
        let decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file);
        Ok(Self {
            name,
            regular: (path != "-" && path.is_file()).then(|| path.into()),
            reader: Box::new(BufReader::new(decoded)),
        })
    }

    pub fn freeze(mut self, workspace: &Path) -> Result<Frozen> {
        let mut bytes = Vec::new();
        let read = self.limited().read_to_end(&mut bytes);
        read.map_err(|cause| unreadable(&self.name, cause))?;
        let case = parse(&bytes).map_err(|error| {
            let mut named = Error::usage(format!("{}: {error}", self.name));
            named.hint = error.hint;
            named
        })?;
        Ok(freeze(case, &Folder(workspace.into())))
    }

    /// How many cases a batch has, if that can be known before the end.
    pub fn count(&self) -> Option<usize> {
        let lines = Self::open(self.regular.as_ref()?).ok()?.lines();
        Some(lines.map_while(Result::ok).count())
    }

    /// The lines that are not blank, each with its number. A line past the limit is cut short.
    pub fn lines(mut self) -> impl Iterator<Item = Result<(usize, Vec<u8>)>> + Send {
        let mut next = move |number| -> Result<Option<(usize, Vec<u8>)>> {
            let mut line = Vec::new();
            let mut read = self.limited().read_until(b'\n', &mut line);
            if line.len() > MAX_CASE_BYTES && !line.ends_with(b"\n") {
                let mut rest = self.reader.by_ref().take(MAX_SKIPPED_BYTES);
                read = rest
                    .skip_until(b'\n')
                    .and_then(|skipped| match rest.limit() {
                        0 => Err(io::Error::other(format!(
                            "line {number} is over {} MiB",
                            MAX_SKIPPED_BYTES >> 20
                        ))),
                        _ => Ok(skipped),
                    });
            }
            read.map_err(|cause| unreadable(&self.name, cause))?;
            Ok((!line.is_empty()).then_some((number, line)))
        };
        let lines = (1..).map_while(move |number| next(number).transpose());
        lines.filter(|line| !matches!(line, Ok((_, bytes)) if bytes.trim_ascii().is_empty()))
    }

    fn limited(&mut self) -> impl BufRead {
        self.reader.by_ref().take(MAX_CASE_BYTES as u64 + 1)
    }
}

pub fn parse(bytes: &[u8]) -> Result<Case> {
    if bytes.len() > MAX_CASE_BYTES {
        let error = Error::usage(format!("larger than {} MiB", MAX_CASE_BYTES >> 20));
        return Err(error.hint("keep only the evidence that bears on the question"));
    }
    // Evidence is quoted and hashed, so a byte is never replaced in silence.
    let text = str::from_utf8(bytes)
        .map_err(|cause| Error::usage(format!("not UTF-8: {cause}")).hint("save it as UTF-8"))?;
    Case::parse(text.trim_start_matches('\u{feff}'))
}
