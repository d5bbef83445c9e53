//! Shell source as a syntax tree, with as much as can be saved from a syntax error.

use std::rc::Rc;

use brush_parser::{ParserOptions, Token, ast, parse_tokens};

use super::tokens::{self, KEYWORDS};
use super::word::{Cursor, Piece, Word};

/// Of substitutions in one another, and of compound commands in one another.
pub const MAX_NESTING: usize = 24;
/// Stands, in a word of the tree, before a number in the table of words.
pub const NUMBERED: char = '\u{1}';

/// The source is nested beyond what is followed.
#[derive(Debug)]
pub struct TooDeep;

pub struct Script {
    pub commands: ast::CompoundList,
    pub words: Rc<Words>,
    /// The grammar refused it, so `commands` lists its pipelines without their structure.
    pub broken: bool,
}

#[derive(Default)]
pub struct Words(Vec<Word>);

impl Words {
    /// The literal start of a word of the tree, and the pieces that follow it.
    pub fn get<'a>(&'a self, word: &'a ast::Word) -> (&'a str, &'a [Piece]) {
        let (start, number) = word.value.split_once(NUMBERED).unwrap_or((&word.value, ""));
        let pieces = number.parse().ok().and_then(|n: usize| self.0.get(n));
        (start, pieces.map_or(&[], Vec::as_slice))
    }
}

impl Script {
    pub fn parse(source: &str) -> Result<Self, TooDeep> {
        tokens::until_end(&mut Cursor {
            rest: source,
            depth: 0,
        })
    }

    pub fn from_tokens(tokens: &[Token], words: Vec<Word>) -> Self {
        let whole = parse(tokens);
        Self {
            broken: whole.is_none(),
            commands: ast::CompoundList(whole.unwrap_or_else(|| salvage(tokens))),
            words: Rc::new(Words(words)),
        }
    }
}

fn parse(tokens: &[Token]) -> Option<Vec<ast::CompoundListItem>> {
    let program = parse_tokens(tokens, &ParserOptions::default()).ok()?;
    Some(
        program
            .complete_commands
            .into_iter()
            .flat_map(|list| list.0)
            .collect(),
    )
}

/// A shell runs the lines before an error, and may accept what this grammar does not. So every
/// stretch that could be a command counts as one.
fn salvage(tokens: &[Token]) -> Vec<ast::CompoundListItem> {
    let divides = |token: &Token| match token {
        Token::Operator(text, _) => !text.contains(['<', '>']) && text != "|",
        Token::Word(text, _) => KEYWORDS.contains(&text.as_str()),
    };
    let is_word = |token: &Token| matches!(token, Token::Word(..));
    let mut commands = Vec::new();
    for stretch in tokens.split(divides).filter(|stretch| !stretch.is_empty()) {
        match parse(stretch) {
            Some(parsed) => commands.extend(parsed),
            None => commands.extend(
                stretch
                    .split(|token| !is_word(token))
                    .filter_map(parse)
                    .flatten(),
            ),
        }
    }
    commands
}
