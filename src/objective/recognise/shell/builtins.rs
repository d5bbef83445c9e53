//! The commands that change the shell's own state, and those whose output can be foreseen.

use super::tokens::assignment_length;
use super::word::unescape;
use super::{Output, Place, Walk, unforeseen};
use crate::objective::recognise::{RunBy, unknown};

impl Walk<'_> {
    /// Follows a builtin of the shell, or gives `None` for any other command.
    pub(super) fn builtin(&mut self, name: &str, args: &[String], place: &Place) -> Option<Output> {
        let mut operands = args.iter().filter(|arg| !arg.starts_with('-'));
        match name {
            "eval" => return Some(self.source(&args.join(" "), place)),
            "source" | "." => {
                self.note_program(args.first()?, RunBy::Shell, place);
                return Some(self.script_file(args, place));
            }
            "cd" | "pushd" => {
                let elsewhere = unknown::mark("folder");
                self.files.folder = self.files.resolve(operands.next().unwrap_or(&elsewhere));
            }
            "popd" => self.files.folder = unknown::mark("folder"),
            "read" | "unset" | "mapfile" | "readarray" | "getopts" => {
                operands.for_each(|name| self.variables.forget(name));
            }
            "let" => {
                let sums = args
                    .iter()
                    .filter(|sum| ["=", "++", "--"].iter().any(|sign| sum.contains(sign)));
                for name in
                    sums.flat_map(|sum| sum.split(|c: char| !c.is_alphanumeric() && c != '_'))
                {
                    self.variables.forget(name);
                }
            }
            "shift" => {
                let count = operands.next().map_or(Some(1), |count| count.parse().ok());
                let known = self
                    .arguments
                    .take()
                    .filter(|all| self.files.afford(all.iter().map(|a| a.len() + 1).sum()));
                self.arguments = known
                    .zip(count)
                    .and_then(|(all, n)| Some(all.get(n..)?.into()));
            }
            "set" => self.set(args),
            "trap" => self.traps.extend(operands.next().cloned()),
            _ => return None,
        }
        Some(Output::new())
    }

    pub(super) fn set(&mut self, args: &[String]) {
        for (n, arg) in args.iter().enumerate() {
            match arg.as_str() {
                "--" => return self.arguments = Some(args[n + 1..].into()),
                "pipefail" => self.pipes_fail = true,
                "errexit" => self.stops_on_error = true,
                flags if flags.starts_with(['-', '+']) && flags.contains('e') => {
                    self.stops_on_error = flags.starts_with('-');
                }
                _ => {}
            }
        }
    }

    /// Applies `NAME=value` if that is what the text is.
    pub(super) fn assign_text(&mut self, text: &str, export: bool) -> bool {
        let (name, value) = text.split_at(assignment_length(text));
        if !name.is_empty() {
            self.variables
                .set(name.trim_end_matches('='), [value.to_owned()], export);
        }
        !name.is_empty()
    }

    /// What a program prints, for the few that commonly supply a payload or a script.
    pub(super) fn foresee(&self, program: &str, args: &[String], place: &Place) -> Output {
        let input = || {
            self.files
                .input(&place.stdin)
                .map_or_else(unforeseen, |text| text.to_string())
        };
        let output = match (program, args) {
            ("echo", _) => Some(echo(args)),
            ("printf", [format, values @ ..]) => self.printf(format, values),
            ("cat", []) | ("tee", _) => Some(input()),
            ("cat", _) => {
                let read = |path: &String| {
                    if path == "-" {
                        input()
                    } else {
                        self.files.certain(path).to_string()
                    }
                };
                Some(args.iter().map(read).collect())
            }
            _ => None,
        };
        // Different commands must not pass for one payload.
        output.unwrap_or_else(|| {
            unknown::result_of(&format!("{program} {} {}", args.join(" "), input()))
        })
    }

    fn printf(&self, format: &str, values: &[String]) -> Option<Output> {
        let format = unescape(&format.replace("%d", "%s"));
        let parts: Vec<&str> = format.split("%s").collect();
        let cost = format.len().saturating_mul(values.len() + 1);
        if format.starts_with('-')
            || parts.iter().any(|part| part.contains('%'))
            || !self.files.afford(cost)
        {
            return None;
        }
        let mut values = values.iter();
        let mut output = Output::new();
        loop {
            output += parts[0];
            for part in &parts[1..] {
                output.extend([values.next().map_or("", String::as_str), part]);
            }
            if values.len() == 0 || parts.len() == 1 {
                return Some(output);
            }
        }
    }
}

fn echo(args: &[String]) -> Output {
    let is_flags = |arg: &&String| {
        arg.len() > 1 && arg.starts_with('-') && arg[1..].chars().all(|c| "neE".contains(c))
    };
    let (flags, words) = args.split_at(args.iter().take_while(is_flags).count());
    let (flags, text) = (flags.concat(), words.join(" "));
    let text = if flags.contains('e') {
        unescape(&text)
    } else {
        text
    };
    if flags.contains('n') {
        text
    } else {
        text + "\n"
    }
}
