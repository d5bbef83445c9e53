//! Splits shell source into tokens for brush-parser's grammar, in one pass of bounded depth.
//!
//! That crate's own tokenizer and word parser recurse without a limit, backtrack, and panic on
//! some input. Here every word but a plain one goes into a table and the grammar sees its number,
//! `((…))` and `[[…]]` become simple commands, and `case` becomes `if`. So the grammar meets none of
//! the forms on which it backtracks.

use brush_parser::{SourceSpan, Token};

use super::script::{MAX_NESTING, NUMBERED, Script, TooDeep};
use super::word::{Cursor, Piece, Word};

/// Longest first.
const OPERATORS: [&str; 24] = [
    "<<<", "<<-", "&>>", ";;&", "&&", "||", ";;", ";&", "|&", "<<", ">>", "<&", ">&", "<>", ">|",
    "&>", "&", "|", ";", "\n", "(", ")", "<", ">",
];
pub const KEYWORDS: [&str; 17] = [
    "!", "{", "}", "case", "do", "done", "elif", "else", "esac", "fi", "for", "if", "in", "then",
    "until", "while", "function",
];

pub fn until_end(cursor: &mut Cursor) -> Result<Script, TooDeep> {
    Lexer::new(cursor).script(false)
}

/// Reads the commands of `$(…)`, and the closing parenthesis.
pub fn until_parenthesis(cursor: &mut Cursor) -> Result<Script, TooDeep> {
    Lexer::new(cursor).script(true)
}

struct HereDocument {
    end: String,
    expands: bool,
    strips_tabs: bool,
    slot: usize,
}

struct Lexer<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    tokens: Vec<Token>,
    words: Vec<Word>,
    /// The tokens that would close the open constructs.
    open: Vec<&'static str>,
    awaited: Vec<HereDocument>,
    /// The next word starts a command, so it can be a keyword.
    at_start: bool,
    /// Shared by all tokens, which makes the grammar take any plain number before `>` for a descriptor.
    span: SourceSpan,
}

impl<'c, 'a> Lexer<'c, 'a> {
    fn new(cursor: &'c mut Cursor<'a>) -> Self {
        Self {
            cursor,
            tokens: Vec::new(),
            words: Vec::new(),
            open: Vec::new(),
            awaited: Vec::new(),
            at_start: true,
            span: SourceSpan::default(),
        }
    }

    fn script(mut self, in_parentheses: bool) -> Result<Script, TooDeep> {
        loop {
            self.skip_blanks();
            let rest = self.cursor.rest;
            let may_close = in_parentheses && self.open.last() != Some(&")");
            if rest.is_empty() || (may_close && self.cursor.eat(")")) {
                return Ok(Script::from_tokens(&self.tokens, self.words));
            }
            if rest.starts_with('#') {
                self.cursor.take_until(|c| c == '\n');
            } else if let Some((sum, _)) = self.cursor.arithmetic()? {
                self.arithmetic(sum);
            } else if let Some(operator) = self.take_operator() {
                self.operator(operator)?;
            } else {
                let word = self.cursor.word()?;
                self.word(word)?;
            }
        }
    }

    fn skip_blanks(&mut self) {
        while self.cursor.eat(" ") || self.cursor.eat("\t") || self.cursor.eat("\\\n") {}
    }

    fn take_operator(&mut self) -> Option<&'static str> {
        let rest = self.cursor.rest;
        if rest.starts_with("<(") || rest.starts_with(">(") {
            return None;
        }
        OPERATORS
            .into_iter()
            .find(|operator| self.cursor.eat(operator))
    }

    fn push_operator(&mut self, text: &str) {
        self.tokens
            .push(Token::Operator(text.to_owned(), self.span.clone()));
    }

    fn push_plain(&mut self, text: &str) {
        self.tokens
            .push(Token::Word(text.to_owned(), self.span.clone()));
    }

    fn push_numbered(&mut self, prefix: &str, word: Word) {
        self.push_plain(&format!("{prefix}{NUMBERED}{}", self.words.len()));
        self.words.push(word);
    }

    /// Whether the token that many places back is one of these.
    fn follows(&self, back: usize, texts: &[&str]) -> bool {
        let token = self.tokens.iter().nth_back(back - 1);
        token.is_some_and(|token| texts.contains(&token.to_str()))
    }

    fn enter(&mut self, closer: &'static str) -> Result<(), TooDeep> {
        self.open.push(closer);
        if self.open.len() > MAX_NESTING {
            return Err(TooDeep);
        }
        Ok(())
    }

    fn leave(&mut self, closer: &str) {
        self.open.pop_if(|open| *open == closer);
    }

    fn operator(&mut self, operator: &'static str) -> Result<(), TooDeep> {
        match operator {
            "<<" | "<<-" => return self.here_document(operator == "<<-"),
            ";;" | ";&" | ";;&" if self.open.last() == Some(&"esac") => return self.patterns(),
            "\n" => self.here_bodies()?,
            "(" => {
                // The grammar would take `( (` for arithmetic.
                if self.follows(1, &["("]) {
                    self.push_operator("\n");
                }
                self.enter(")")?;
            }
            ")" => self.leave(")"),
            _ => {}
        }
        self.push_operator(operator);
        self.at_start = !operator.contains(['<', '>']);
        Ok(())
    }

    fn arithmetic(&mut self, sum: Word) {
        let in_for = self.follows(1, &["for"]);
        self.push_plain(if in_for { "_" } else { "let" });
        if in_for {
            self.push_plain("in");
        }
        self.push_numbered("", sum);
        self.skip_blanks();
        self.at_start = in_for && self.cursor.rest.starts_with("do");
        if self.at_start {
            self.push_operator(";");
        }
    }

    fn word(&mut self, mut word: Word) -> Result<(), TooDeep> {
        let at_start = std::mem::take(&mut self.at_start);
        if let [Piece::Bare(text)] = word.as_slice() {
            let keyword = match text.as_str() {
                "[[" if at_start => return self.test(),
                "case" if at_start => return self.case(),
                "esac" if at_start && self.open.last() == Some(&"esac") => {
                    self.leave("esac");
                    self.push_operator("\n");
                    self.push_plain("fi");
                    self.at_start = true;
                    return Ok(());
                }
                "select" if at_start => return self.keyword("for"),
                "time" | "coproc" if at_start => {
                    self.cursor.eat(" -p ");
                    self.at_start = true;
                    return Ok(());
                }
                "in" => self.follows(2, &["for"]) || at_start,
                "do" => self.follows(2, &["for"]) || at_start,
                "{" => self.follows(2, &["function"]) || at_start,
                other => at_start && KEYWORDS.contains(&other),
            };
            if keyword {
                return self.keyword(text);
            }
            let descriptor = text.len() < 4
                && text.bytes().all(|byte| byte.is_ascii_digit())
                && self.cursor.rest.starts_with(['<', '>']);
            if descriptor || is_plain(text) {
                self.push_plain(text);
                return Ok(());
            }
        }
        let prefix = match word.first_mut() {
            Some(Piece::Bare(text)) => text.drain(..assignment_length(text)).collect(),
            _ => String::new(),
        };
        if !prefix.is_empty() && matches!(word.as_slice(), [Piece::Bare(value)] if value.is_empty())
        {
            self.push_plain(&prefix);
        } else {
            self.push_numbered(&prefix, word);
        }
        Ok(())
    }

    fn keyword(&mut self, keyword: &str) -> Result<(), TooDeep> {
        match keyword {
            "{" => self.enter("}")?,
            "if" => self.enter("fi")?,

            "for" | "while" | "until" => self.enter("done")?,
            closer => self.leave(closer),
        }
        self.push_plain(keyword);
        self.at_start = !matches!(keyword, "for" | "in" | "function");
        Ok(())
    }

    /// Reads `case WORD in` as `if : WORD; then :`.
    fn case(&mut self) -> Result<(), TooDeep> {
        self.enter("esac")?;
        self.skip_blanks();
        let subject = self.cursor.word()?;
        self.push_condition("if", vec![subject]);
        self.skip_lines()?;
        self.cursor.eat("in");
        self.patterns()
    }

    /// Reads `A | B)` as `elif : A B; then :`, unless the `case` ends here.
    fn patterns(&mut self) -> Result<(), TooDeep> {
        self.at_start = true;
        self.skip_lines()?;
        let after = self.cursor.rest.strip_prefix("esac");
        if after.is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric())) {
            return Ok(());
        }
        self.cursor.eat("(");
        let mut patterns = Vec::new();
        loop {
            self.skip_blanks();
            patterns.push(self.cursor.word()?);
            self.skip_blanks();
            if !self.cursor.eat("|") {
                break;
            }
        }
        self.cursor.eat(")");
        self.push_operator("\n");
        self.push_condition("elif", patterns);
        Ok(())
    }

    fn push_condition(&mut self, keyword: &str, words: Vec<Word>) {
        self.push_plain(keyword);
        self.push_plain(":");
        for word in words {
            self.push_numbered("", word);
        }
        self.push_operator(";");
        self.push_plain("then");
        self.push_plain(":");
        self.push_operator("\n");
    }

    /// Skips blanks, comments and line ends.
    fn skip_lines(&mut self) -> Result<(), TooDeep> {
        loop {
            self.skip_blanks();
            if self.cursor.rest.starts_with('#') {
                self.cursor.take_until(|c| c == '\n');
            }
            if !self.cursor.eat("\n") {
                return Ok(());
            }
            self.here_bodies()?;
        }
    }

    /// Reads the rest of `[[ … ]]` as the arguments of `test`.
    fn test(&mut self) -> Result<(), TooDeep> {
        self.push_plain("test");
        loop {
            self.skip_blanks();
            if self.cursor.rest.is_empty() || self.cursor.eat("]]") {
                return Ok(());
            }
            if self.take_operator().is_none() {
                let word = self.cursor.word()?;
                self.push_numbered("", word);
            }
        }
    }

    fn here_document(&mut self, strips_tabs: bool) -> Result<(), TooDeep> {
        self.skip_blanks();
        let before = self.cursor.rest;
        self.cursor.word()?;
        let tag = &before[..before.len() - self.cursor.rest.len()];
        let end = tag.replace(['\'', '"', '\\'], "");
        let (expands, slot) = (end == tag, self.words.len());
        self.awaited.push(HereDocument {
            end,
            expands,
            strips_tabs,
            slot,
        });
        self.push_operator("<<");
        self.push_plain("END");
        self.push_numbered("", Word::new());
        self.push_plain("END");
        self.at_start = false;
        Ok(())
    }

    fn here_bodies(&mut self) -> Result<(), TooDeep> {
        for document in std::mem::take(&mut self.awaited) {
            let mut body = String::new();
            while !self.cursor.rest.is_empty() {
                while document.strips_tabs && self.cursor.eat("\t") {}
                let line = self.cursor.take_until(|c| c == '\n');
                self.cursor.eat("\n");
                if line == document.end {
                    break;
                }
                body.extend([line, "\n"]);
            }
            self.words[document.slot] = if document.expands {
                self.cursor.over(&body)?.quoted(None)?
            } else {
                vec![Piece::Quoted(body)]
            };
        }
        Ok(())
    }
}

/// Whether the grammar can be shown this word, and will take it for nothing but a word.
fn is_plain(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-./:".contains(&byte))
        && !KEYWORDS.contains(&text)
        && !matches!(text, "time" | "select" | "coproc")
}

/// The length of a leading `NAME=` or `NAME+=`, or zero.
pub fn assignment_length(text: &str) -> usize {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let named = rest.len() < text.len() && !text.starts_with(|c: char| c.is_ascii_digit());
    match rest.strip_prefix('=').or(rest.strip_prefix("+=")) {
        Some(value) if named => text.len() - value.len(),
        _ => 0,
    }
}
