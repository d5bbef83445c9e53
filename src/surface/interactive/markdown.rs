//! Markdown as blocks, also while it is still arriving.

use console::Style;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::block::{ACCENT, Block, DIM, PLAIN, paint};

/// Deeper quotes and lists are indented no further.
const MOST_DEPTH: usize = 8;

/// A reply that comes in pieces.
#[derive(Default)]
pub struct Stream {
    source: String,
    /// How many of its blocks have gone to the transcript.
    given: usize,
    /// How much of the source they were taken from.
    seen: usize,
}

impl Stream {
    pub fn push(&mut self, piece: &str) {
        self.source.push_str(piece);
    }

    pub fn is_empty(&self) -> bool {
        self.source.trim().is_empty()
    }

    pub fn has_given(&self) -> bool {
        self.given > 0
    }

    /// The new blocks that no later text can change: of its whole lines, all but the last.
    pub fn settled(&mut self) -> Vec<Block> {
        let whole = self.source.rfind('\n').map_or(0, |at| at + 1);
        if whole == std::mem::replace(&mut self.seen, whole) {
            return Vec::new();
        }
        let mut blocks = render(&self.source[..whole]);
        blocks.pop();
        let new = Vec::from_iter(blocks.into_iter().skip(self.given));
        self.given += new.len();
        new
    }

    /// The other blocks, as they look so far.
    pub fn rest(&self) -> Vec<Block> {
        render(&self.source).into_iter().skip(self.given).collect()
    }
}

pub fn render(source: &str) -> Vec<Block> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut page = Page::default();
    Parser::new_ext(source, options).for_each(|event| page.take(event));
    page.end_line();
    page.blocks
}

#[derive(Default)]
struct Page {
    blocks: Vec<Block>,
    line: String,
    styles: Vec<Style>,
    /// What each enclosing quote or item puts before its next line, and before those after it.
    leads: Vec<(String, String)>,
    /// The next number of each enclosing list, if it has numbers.
    lists: Vec<Option<u64>>,
    /// Each open link's target, and where in the line its text starts.
    links: Vec<(String, usize)>,
    table: Vec<Vec<String>>,
    in_code: bool,
    /// A blank line is due before the next.
    gap: bool,
}

impl Page {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) if self.in_code => self.whole_lines(&text, &ACCENT),
            Event::Html(text) => self.whole_lines(&text, &PLAIN),
            Event::Text(text) | Event::InlineHtml(text) => {
                self.line += &paint(&self.style(), &text)
            }
            Event::Code(code) if console::colors_enabled() => {
                self.line += &paint(&self.style().cyan(), &code);
            }
            Event::Code(code) => self.line += &paint(&PLAIN, &format!("`{code}`")),
            // Models break a line where they mean it to break.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.begin_block();
                self.push(Block::Cut(paint(&DIM, &"─".repeat(40))));
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let style = self.style();
        match tag {
            Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => self.begin_block(),
            Tag::Heading { .. } => {
                self.begin_block();
                self.styles.push(style.bold());
            }
            Tag::CodeBlock(_) => {
                self.begin_block();
                self.in_code = true;
                self.leads.push(("  ".into(), "  ".into()));
            }
            Tag::BlockQuote(_) => {
                self.begin_block();
                self.leads.push((paint(&DIM, "│ "), paint(&DIM, "│ ")));
            }
            Tag::List(start) => {
                self.begin_block();
                self.lists.push(start);
            }
            Tag::Item => {
                let mut marker = "• ".to_owned();
                if let Some(Some(number)) = self.lists.last_mut() {
                    marker = format!("{number}. ");
                    *number += 1;
                }
                let indent = " ".repeat(marker.chars().count());
                self.leads.push((marker, indent));
            }
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            Tag::Emphasis => self.styles.push(style.italic()),
            Tag::Strong => self.styles.push(style.bold()),
            Tag::Strikethrough => self.styles.push(style.strikethrough()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.to_string(), self.line.len()));
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph => self.end_line(),
            TagEnd::Heading(_) | TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {
                self.styles.pop();
            }
            TagEnd::CodeBlock | TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                self.in_code = false;
                self.leads.pop();
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                self.table
                    .last_mut()
                    .into_iter()
                    .for_each(|row| row.push(cell.clone()));
            }
            TagEnd::Table => {
                let rows = std::mem::take(&mut self.table);
                self.push(Block::Table(rows));
            }
            // The target is always in sight, so that no link can pass for another.
            TagEnd::Link | TagEnd::Image => {
                let (target, start) = self.links.pop().unwrap_or_default();
                if console::strip_ansi_codes(self.line.get(start..).unwrap_or("")) != target {
                    self.line += &paint(&DIM, &format!(" ({target})"));
                }
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    /// A list has no blank lines. Whether it is loose shows only later, when its start is printed.
    fn begin_block(&mut self) {
        self.end_line();
        self.gap |= self.lists.is_empty() && !self.blocks.is_empty();
    }

    fn take_leads(&mut self) -> (String, String) {
        let leads = self.leads.iter_mut().take(MOST_DEPTH);
        let take = |(next, later): &mut (String, String)| {
            (std::mem::replace(next, later.clone()), later.clone())
        };
        leads.map(take).unzip()
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            let ((first, rest), text) = (self.take_leads(), std::mem::take(&mut self.line));
            self.push(Block::Prose { first, rest, text });
        }
    }

    fn whole_lines(&mut self, text: &str, style: &Style) {
        for line in text.lines() {
            let (lead, _) = self.take_leads();
            self.push(Block::Whole(lead + &paint(style, line)));
        }
    }

    fn push(&mut self, block: Block) {
        if std::mem::take(&mut self.gap) {
            self.blocks.push(Block::BLANK);
        }
        self.blocks.push(block);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_looks_the_same_however_it_was_cut() {
        let source = "# Title\nSome *text\nover* lines\n\nSetext\n---\n1. one\n2. two\n\n   more\n   - in\n\n\
                      words\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```rust\nlet a;\n\n\tlet b;\n```\n> quote\n\n***\nend";
        let text = |blocks: Vec<Block>| {
            let rows = Vec::from_iter(blocks.iter().flat_map(|block| block.rows(40)));
            console::strip_ansi_codes(&rows.join("\n")).into_owned()
        };
        for size in [1, 3, 16] {
            let (mut stream, mut shown) = (Stream::default(), Vec::new());
            for piece in source.as_bytes().chunks(size) {
                stream.push(str::from_utf8(piece).unwrap());
                shown.extend(stream.settled());
            }
            assert!(shown.len() > 10);
            shown.extend(stream.rest());
            assert_eq!(text(shown), text(render(source)), "in pieces of {size}");
        }
    }
}
