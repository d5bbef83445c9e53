//! Splits an invocation's arguments into options and operands, by the syntax that a rule declares.

use serde::Deserialize;

use super::row::{Row, Rule};

/// The spellings of one option, such as `-d --data`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Spellings(String);

impl TryFrom<String> for Spellings {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text
            .split(' ')
            .all(|name| name.len() > 1 && name.starts_with('-') && !name.contains([',', '=']))
        {
            return Ok(Self(text));
        }
        Err(format!(
            "{text:?} should be spellings with one space between, such as \"-t --title\""
        ))
    }
}

impl Spellings {
    pub fn has(&self, name: &str) -> bool {
        self.0.len() >= name.len()
            && self
                .0
                .as_bytes()
                .split(|byte| *byte == b' ')
                .any(|own| own == name.as_bytes())
    }
}

/// `--flag` holds if the option is given, and `--flag=value` if it is given that value.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Condition(String);

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with('-') && !text.contains(' ') {
            return Ok(Self(text));
        }
        Err(format!(
            "{text:?} should be one option, such as \"--dry-run\" or \"--mode=test\""
        ))
    }
}

pub struct Args<'a> {
    row: &'a Row,
    rule: &'a Rule,
    /// In the order given, each under the name that all its spellings share.
    pub options: Vec<(String, &'a str)>,
    /// Without the words of the subcommand.
    pub operands: Vec<&'a str>,
}

impl<'a> Args<'a> {
    /// Gives `None` unless the operands start with `command`.
    pub fn parse(args: &'a [String], row: &'a Row, rule: &'a Rule, command: &str) -> Option<Self> {
        let mut parsed = Self {
            row,
            rule,
            options: Vec::new(),
            operands: Vec::new(),
        };
        let mut command = command.split_whitespace();
        let mut rest = args.iter().map(String::as_str);
        while let Some(arg) = rest.next() {
            if arg == "--" {
                break;
            } else if arg.len() > 1 && arg.starts_with('-') {
                parsed.option(arg, &mut rest);
            } else if arg.starts_with('+')
                && arg[1..].starts_with(char::is_alphabetic)
                && parsed.operands.is_empty()
            {
                // `cargo +stable`, `bash +x`
                parsed.options.push((arg.to_owned(), ""));
            } else if let Some(word) = command.next() {
                if word != arg {
                    return None;
                }
            } else {
                parsed.operands.push(arg);
                if rule.options_first
                    || rule
                        .options_after
                        .is_some_and(|n| parsed.operands.len() > n)
                {
                    break;
                }
            }
        }
        parsed.operands.extend(rest);
        command.next().is_none().then_some(parsed)
    }

    fn option(&mut self, arg: &'a str, rest: &mut impl Iterator<Item = &'a str>) {
        let (name, attached) = arg
            .split_once('=')
            .map_or((arg, None), |(name, value)| (name, Some(value)));
        let (shared, takes_value) = self.look_up(name);
        if name.starts_with("--") || (name.len() > 2 && takes_value.is_some()) {
            let value = match (takes_value, attached) {
                (Some(true), _) => attached.or_else(|| rest.next()).unwrap_or_default(),
                (_, Some("false" | "none")) => return,
                (_, None | Some("true")) => "",
                (_, Some(value)) => value,
            };
            return self.options.push((shared.to_owned(), value));
        }
        for (at, letter) in arg.char_indices().skip(1) {
            let name = format!("-{letter}");
            let (shared, takes_value) = self.look_up(&name);
            if takes_value == Some(true) {
                let value = match &arg[at + letter.len_utf8()..] {
                    "" => rest.next().unwrap_or_default(),
                    attached => attached.strip_prefix('=').unwrap_or(attached),
                };
                return self.options.push((shared.to_owned(), value));
            }
            self.options.push((shared.to_owned(), ""));
        }
    }

    /// The name that an option's spellings share and, if it is declared, whether it takes a value.
    pub fn look_up<'n>(&self, name: &'n str) -> (&'n str, Option<bool>)
    where
        'a: 'n,
    {
        let (rule, row) = (self.rule, self.row);
        let lists = [
            (&rule.options, true),
            (&rule.switches, false),
            (&row.switches, false),
            (&row.options, true),
        ];
        for (list, takes_value) in lists {
            if let Some(spellings) = list.iter().find(|spellings| spellings.has(name)) {
                return (
                    spellings.0.rsplit(' ').next().unwrap_or(name),
                    Some(takes_value),
                );
            }
        }
        (name, None)
    }

    pub fn values(&self, name: &str) -> Vec<&'a str> {
        let shared = self.look_up(name).0;
        self.options
            .iter()
            .filter(|(given, _)| given == shared)
            .map(|(_, value)| *value)
            .collect()
    }

    pub fn has(&self, name: &str) -> bool {
        !self.values(name).is_empty()
    }

    pub fn holds(&self, condition: &Condition) -> bool {
        match condition.0.split_once('=') {
            Some((name, value)) => self.values(name).contains(&value),
            None => self.has(&condition.0),
        }
    }

    pub fn any(&self, conditions: &[Condition]) -> bool {
        conditions.iter().any(|condition| self.holds(condition))
    }
}
