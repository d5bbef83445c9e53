//! A piece of the transcript, and its rows at a width. Foreign text gets into one through [`paint`].

use comfy_table::{ContentArrangement, Table, presets};
use console::Style;
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};
use unicode_width::UnicodeWidthChar;

use crate::text::{one_line, printable};

/// Prose is hard to read in longer lines, however wide the terminal.
const MOST_WIDTH: usize = 120;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
pub const BAD: Style = Style::new().red();
pub const WARY: Style = Style::new().yellow();

/// The text as a part of one line, with nothing in it that a terminal would act on.
pub fn paint(style: &Style, text: &str) -> String {
    let safe = printable(text).replace('\t', "    ").replace('\n', " ");
    style.apply_to(safe).to_string()
}

/// Like [`paint`], with runs of white space closed up, and no more than any row could hold.
pub fn brief(style: &Style, text: &str) -> String {
    paint(style, &one_line(text, 500))
}

pub fn fit(row: &str, width: usize) -> String {
    console::truncate_str(row, width, "…").into()
}

/// Its strings are painted already.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// Wrapped at its words, behind one lead on its first row and another on the rest.
    Prose {
        first: String,
        rest: String,
        text: String,
    },
    /// Wrapped by the terminal, so that it is copied as one line.
    Whole(String),
    /// Cut off at the edge.
    Cut(String),
    /// With its head first.
    Table(Vec<Vec<String>>),
}

impl Block {
    pub const BLANK: Self = Self::Whole(String::new());

    /// Prose that hangs behind its lead.
    pub fn led(lead: impl Into<String>, text: String) -> Self {
        let first = lead.into();
        let rest = " ".repeat(console::measure_text_width(&first));
        Self::Prose { first, rest, text }
    }

    /// One block for each line of the text, with the lead before the first.
    pub fn lines(lead: &str, style: &Style, text: &str) -> Vec<Self> {
        let indent = " ".repeat(console::measure_text_width(lead));
        let leads = [lead].into_iter().chain(std::iter::repeat(&*indent));
        let block = |(lead, line)| Self::led(lead, paint(style, line));
        leads.zip(text.lines()).map(block).collect()
    }

    /// A word that is longer than a row stays whole, since it may be a URL or a path.
    pub fn rows(&self, width: usize) -> Vec<String> {
        match self {
            Self::Prose { first, rest, text } => {
                let options = Options::new(width.min(MOST_WIDTH))
                    .initial_indent(first)
                    .subsequent_indent(rest)
                    .word_separator(WordSeparator::Custom(words))
                    .word_splitter(WordSplitter::NoHyphenation)
                    .break_words(false);
                let rows = textwrap::wrap(text, options);
                rows.into_iter().map(Into::into).collect()
            }
            Self::Whole(text) => vec![text.clone()],
            Self::Cut(text) => vec![fit(text, width)],
            Self::Table(rows) => table(rows, width),
        }
    }
}

/// Scripts of wide characters have no spaces, and may break after any character.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let is_wide = |c: char| c.is_alphabetic() && c.width() == Some(2);
    let mut pieces = Vec::new();
    let (mut start, mut previous) = (0, 'x');
    for (at, c) in line.char_indices() {
        if (previous == ' ' && c != ' ') || (is_wide(c) && !previous.is_ascii()) {
            pieces.push(Word::from(&line[start..at]));
            start = at;
        }
        previous = c;
    }
    pieces.push(Word::from(&line[start..]));
    Box::new(pieces.into_iter())
}

fn table(rows: &[Vec<String>], width: usize) -> Vec<String> {
    let plain = |row: &Vec<String>| {
        Vec::from_iter(
            row.iter()
                .map(|it| console::strip_ansi_codes(it).into_owned()),
        )
    };
    let mut table = Table::new();
    table
        .load_style(presets::UTF8_FULL_CONDENSED)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(width as u16)
        .set_header(rows.first().map(plain).unwrap_or_default())
        .add_rows(rows.iter().skip(1).map(plain));
    table.lines().collect()
}
