//! Reads one shell word into its literal text, variables and substitutions.

use super::script::{MAX_NESTING, Script, TooDeep};
use super::tokens;
use crate::objective::recognise::unknown;

/// How far to look for the `))` that tells arithmetic from two subshells.
const MAX_ARITHMETIC: usize = 1024;

pub type Word = Vec<Piece>;

pub enum Piece {
    Bare(String),
    Quoted(String),
    /// `$name`, `${name[@]}` or `${name:-default}`.
    Variable {
        name: String,
        default: Option<Word>,
        quoted: bool,
    },
    /// `$(…)` or backquotes, with the stand-in for an output that cannot be foreseen.
    Output {
        script: Script,
        stand_in: String,
        quoted: bool,
    },
    /// `<(…)` or `>(…)`, with the same.
    Pipe {
        script: Script,
        stand_in: String,
    },
    /// An expansion that is not worked out, though it may hold commands.
    Opaque {
        inner: Word,
        stand_in: String,
    },
}

/// A position in shell source. Whatever is left open ends with the source.
pub struct Cursor<'a> {
    pub rest: &'a str,
    pub depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    pub fn take_until(&mut self, stop: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(stop).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    /// A cursor over other text, one level down.
    pub fn over<'b>(&self, text: &'b str) -> Result<Cursor<'b>, TooDeep> {
        if self.depth >= MAX_NESTING {
            return Err(TooDeep);
        }
        Ok(Cursor {
            rest: text,
            depth: self.depth + 1,
        })
    }

    /// Reads a nested construct, and gives the stand-in for its source too.
    fn nested<T>(
        &mut self,
        read: impl FnOnce(&mut Cursor<'a>) -> Result<T, TooDeep>,
    ) -> Result<(T, String), TooDeep> {
        let mut inner = self.over(self.rest)?;
        let value = read(&mut inner)?;
        let source = &self.rest[..self.rest.len() - inner.rest.len()];
        self.rest = inner.rest;
        Ok((value, unknown::result_of(source)))
    }

    /// Reads up to an unquoted blank or operator.
    pub fn word(&mut self) -> Result<Word, TooDeep> {
        let mut word = Word::new();
        loop {
            word.extend(self.unquoted(|c| " \t\n;&|()<>".contains(c))?);
            // It may stand within a word, as in `@<(…)` and `--file=<(…)`.
            if !(self.eat("<(") || self.eat(">(")) {
                return Ok(word);
            }
            let (script, stand_in) = self.nested(tokens::until_parenthesis)?;
            word.push(Piece::Pipe { script, stand_in });
        }
    }

    fn unquoted(&mut self, ends: fn(char) -> bool) -> Result<Word, TooDeep> {
        let mut word = Word::new();
        loop {
            let bare = self.take_until(|c| ends(c) || "\\'\"$`".contains(c));
            if !bare.is_empty() {
                word.push(Piece::Bare(bare.to_owned()));
            }
            if self.rest.starts_with(ends) {
                return Ok(word);
            }
            match self.next() {
                None => return Ok(word),
                Some('\\') if self.eat("\n") => {}
                Some('\\') => word.push(Piece::Quoted(self.next().unwrap_or('\\').into())),
                Some('\'') => {
                    word.push(Piece::Quoted(self.take_until(|c| c == '\'').to_owned()));
                    self.next();
                }
                Some('"') => word.extend(self.quoted(Some('"'))?),
                Some('$') if self.eat("'") => {
                    word.push(Piece::Quoted(unescape(&self.escaped('\''))))
                }
                Some('$') if self.rest.starts_with('"') => {}
                Some('$') => word.push(self.dollar(false)?),
                Some(_) => word.push(self.backquoted(false)?),
            }
        }
    }

    /// Reads the inside of double quotes, or with no `end` the body of a here-document.
    pub fn quoted(&mut self, end: Option<char>) -> Result<Word, TooDeep> {
        let mut word = Word::new();
        loop {
            let text = self.take_until(|c| Some(c) == end || "\\$`".contains(c));
            if !text.is_empty() {
                word.push(Piece::Quoted(text.to_owned()));
            }
            match self.next() {
                Some('\\') if self.eat("\n") => {}
                Some('\\')
                    if self
                        .rest
                        .starts_with(|c| Some(c) == end || "\\$`".contains(c)) =>
                {
                    word.extend(self.next().map(|c| Piece::Quoted(c.into())));
                }
                Some('\\') => word.push(Piece::Quoted("\\".into())),
                Some('$') => word.push(self.dollar(true)?),
                Some('`') => word.push(self.backquoted(true)?),
                _ if word.is_empty() => return Ok(vec![Piece::Quoted(String::new())]),
                _ => return Ok(word),
            }
        }
    }

    /// The text up to an `end` that no backslash guards.
    fn escaped(&mut self, end: char) -> String {
        let mut guarded = false;
        let text = self.take_until(|c| {
            let stop = c == end && !guarded;
            guarded = c == '\\' && !guarded;
            stop
        });
        self.next();
        text.to_owned()
    }

    fn backquoted(&mut self, quoted: bool) -> Result<Piece, TooDeep> {
        let source = self.escaped('`').replace("\\`", "`").replace("\\$", "$");
        let script = tokens::until_end(&mut self.over(&source)?)?;
        let stand_in = unknown::result_of(&source);
        Ok(Piece::Output {
            script,
            stand_in,
            quoted,
        })
    }

    fn dollar(&mut self, quoted: bool) -> Result<Piece, TooDeep> {
        if let Some((inner, stand_in)) = self.arithmetic()? {
            return Ok(Piece::Opaque { inner, stand_in });
        }
        if self.eat("(") {
            let (script, stand_in) = self.nested(tokens::until_parenthesis)?;
            return Ok(Piece::Output {
                script,
                stand_in,
                quoted,
            });
        }
        if self.eat("{") {
            return self.braced(quoted);
        }
        Ok(match self.name(false) {
            "" => Piece::Quoted("$".into()),
            name => Piece::Variable {
                name: name.to_owned(),
                default: None,
                quoted,
            },
        })
    }

    fn name(&mut self, braced: bool) -> &'a str {
        if self
            .rest
            .starts_with(|c: char| "@*#?$!-".contains(c) || (c.is_ascii_digit() && !braced))
        {
            let (name, rest) = self.rest.split_at(1);
            self.rest = rest;
            return name;
        }
        self.take_until(|c| !c.is_ascii_alphanumeric() && c != '_')
    }

    fn braced(&mut self, quoted: bool) -> Result<Piece, TooDeep> {
        let ((name, plain, defaults, inner), stand_in) = self.nested(|cursor| {
            let name = cursor.name(true).to_owned();
            let list = if cursor.eat("[@]") { "[@]" } else { "" };
            let plain = cursor.rest.starts_with(['}', '?']) || cursor.rest.starts_with(":?");
            let (defaults, before) = (cursor.eat(":-"), cursor.rest);
            let inner = cursor.unquoted(|c| c == '}')?;
            // Within double quotes, single quotes and backslashes mean something else here.
            let source = &before[..before.len() - cursor.rest.len()];
            let defaults = defaults && !(quoted && source.contains(['\'', '\\']));
            cursor.next();
            Ok((name + list, plain, defaults, inner))
        })?;
        if !plain && !defaults {
            return Ok(Piece::Opaque { inner, stand_in });
        }
        let default = defaults.then_some(inner);
        Ok(Piece::Variable {
            name,
            default,
            quoted,
        })
    }

    /// Reads `((…))`, if that is what comes next, and gives the stand-in for its value too.
    pub fn arithmetic(&mut self) -> Result<Option<(Word, String)>, TooDeep> {
        let Some(inside) = self.rest.strip_prefix("((") else {
            return Ok(None);
        };
        let mut open = 1;
        let close = inside.bytes().take(MAX_ARITHMETIC).position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        });
        let Some((sum, rest)) =
            close.and_then(|n| Some((&inside[..n], inside[n..].strip_prefix("))")?)))
        else {
            return Ok(None);
        };
        self.rest = rest;
        let inner = self.over(sum)?.quoted(None)?;
        Ok(Some((inner, unknown::result_of(sum))))
    }
}

/// Applies the backslash escapes of `$'…'` and `printf`. Numeric ones are left unknown.
pub fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        match chars.next() {
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('t') => plain.push('\t'),
            Some(c @ ('\\' | '\'' | '"')) => plain.push(c),
            other => {
                plain += &unknown::mark("escape");
                plain.extend(other);
            }
        }
    }
    plain
}
