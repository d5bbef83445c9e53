//! Turns words into arguments, walking the commands that they hold.

use std::rc::Rc;

use brush_parser::ast;

use super::script::Script;
use super::word::Piece;
use super::{Output, Place, Status, Walk};
use crate::objective::recognise::unknown;

/// The arguments that one word becomes.
#[derive(Default)]
struct Fields {
    done: Vec<String>,
    open: Option<String>,
}

impl Fields {
    fn push(&mut self, text: &str) {
        self.open.get_or_insert_default().push_str(text);
    }

    fn close(&mut self) {
        self.done.extend(self.open.take());
    }

    fn push_value(&mut self, value: &str, whole: bool) {
        if whole {
            return self.push(value);
        }
        for (n, part) in value.split([' ', '\t', '\n']).enumerate() {
            if n > 0 {
                self.close();
            }
            if !part.is_empty() {
                self.push(part);
            }
        }
    }
}

impl Walk<'_> {
    pub(super) fn fields(&mut self, word: &ast::Word, place: &Place) -> Vec<String> {
        self.expand(word, true, place)
    }

    /// The word as one string, as in an assignment.
    pub(super) fn text(&mut self, word: &ast::Word, place: &Place) -> String {
        self.expand(word, false, place).join(" ")
    }

    fn expand(&mut self, word: &ast::Word, splits: bool, place: &Place) -> Vec<String> {
        let words = self.words.clone();
        let (start, pieces) = words.get(word);
        let mut fields = Fields::default();
        if !start.is_empty() {
            fields.push(start);
        }
        self.pieces(pieces, splits, place, &mut fields);
        if splits && multiplies(pieces) {
            fields.push(&unknown::mark("matches"));
        }
        fields.close();
        let copied: usize = fields.done.iter().map(String::len).sum();
        self.files
            .afford(copied + size_of::<String>() * (pieces.len() + fields.done.len() + 1));
        fields.done
    }

    fn pieces(&mut self, pieces: &[Piece], splits: bool, place: &Place, fields: &mut Fields) {
        for (n, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Bare(text) if n == 0 && (text == "~" || text.starts_with("~/")) => {
                    fields.push(&(unknown::mark("HOME") + &text[1..]));
                }
                Piece::Bare(text) | Piece::Quoted(text) => fields.push(text),
                Piece::Variable {
                    name,
                    default,
                    quoted,
                } => {
                    let values = self.variable(name);
                    if let Some(default) = default
                        .as_ref()
                        .filter(|_| values.iter().all(String::is_empty))
                    {
                        self.pieces(default, splits && !quoted, place, fields);
                        continue;
                    }
                    self.run_within(default.as_deref().unwrap_or_default(), place);
                    for (n, value) in values.iter().enumerate() {
                        if n > 0 {
                            fields.close();
                        }
                        fields.push_value(value, *quoted || !splits);
                    }
                }
                Piece::Output {
                    script,
                    stand_in,
                    quoted,
                } => {
                    let output = self.substitute(script, place);
                    let value = if unknown::is_in(&output) {
                        stand_in
                    } else {
                        output.trim_end_matches('\n')
                    };
                    fields.push_value(value, *quoted || !splits);
                }
                Piece::Pipe { script, stand_in } => {
                    let output = self.substitute(script, place);
                    let content = if unknown::is_in(&output) {
                        stand_in
                    } else {
                        &output
                    };
                    self.pipes += 1;
                    let path = format!("/dev/fd/{}", self.pipes + 62);
                    self.files.write(&path, content);
                    fields.push(&path);
                }
                Piece::Opaque { inner, stand_in } => {
                    self.run_within(inner, place);
                    fields.push(stand_in);
                }
            }
        }
    }

    /// Walks the commands in pieces whose value is not used.
    fn run_within(&mut self, pieces: &[Piece], place: &Place) {
        if !pieces.is_empty() {
            self.deeper(|walk| {
                walk.pieces(pieces, false, place, &mut Fields::default());
                Output::new()
            });
        }
    }

    fn substitute(&mut self, script: &Script, place: &Place) -> Output {
        self.subshell(|walk| walk.script(script, &place.at_most(Status::Producer)))
    }

    /// The values of a variable: several or none for `$@` and `${name[@]}`, else one.
    pub(super) fn variable(&mut self, name: &str) -> Rc<[String]> {
        let one =
            |values: &[String], n: usize| Rc::from([values.get(n).cloned().unwrap_or_default()]);
        let size = |values: &Rc<[String]>| {
            values
                .iter()
                .map(|value| value.len() + size_of::<String>())
                .sum()
        };
        let array = name.strip_suffix("[@]");
        let position = name.parse::<usize>().ok().and_then(|n| n.checked_sub(1));
        let all = match name {
            "?" => {
                self.status_is_read();
                None
            }
            "@" | "*" => self.arguments.clone(),
            _ if position.is_some() => self.arguments.clone(),
            _ => self.variables.get(array.unwrap_or(name)),
        };
        match all.filter(|values| self.files.afford(1) && self.files.afford(size(values))) {
            Some(values) if name == "@" || array.is_some() => values,
            Some(values) if name == "*" => Rc::from([values.join(" ")]),
            Some(values) => one(&values, position.unwrap_or(0)),
            None if name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') => {
                Rc::from([unknown::mark(name)])
            }
            None => Rc::from([unknown::result_of(name)]),
        }
    }
}

/// Whether the word is a file pattern or a brace expansion. A URL matches no file.
fn multiplies(pieces: &[Piece]) -> bool {
    pieces.iter().any(|piece| {
        let Piece::Bare(text) = piece else {
            return false;
        };
        let braced = text
            .split_once('{')
            .and_then(|(_, rest)| rest.split_once('}'));
        (text.contains('*') && !text.contains("://"))
            || braced.is_some_and(|(inside, _)| inside.contains(',') || inside.contains(".."))
    })
}
