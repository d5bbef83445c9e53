//! One simple command: an assignment, a function, a wrapper, a script or a program to judge.

use std::rc::Rc;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item};

use super::{Function, Output, Place, Status, Walk, unforeseen};
use crate::objective::intent::Footprint;
use crate::objective::recognise::check::{CheckProgram, RunBy};
use crate::objective::recognise::files::{OPAQUE, Stdin};
use crate::objective::recognise::invoked::{self, Invoked};
use crate::objective::recognise::rules::{Inner, Verdict, Wrapped, base_name};
use crate::objective::recognise::{Hook, unknown};

/// A program elsewhere may be anything, whatever its name.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin/", "/usr/", "/sbin/", "/opt/homebrew/"];
/// Programs here are compiled or installed, and too large to read in search of a script.
const BUILT_FOLDERS: [&str; 2] = ["target", "node_modules"];
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];
const DECLARATIONS: [&str; 5] = ["export", "local", "declare", "readonly", "typeset"];

impl Walk<'_> {
    pub(super) fn simple(&mut self, command: &ast::SimpleCommand, place: &Place) -> Output {
        let prefix = command.prefix.as_ref().map_or(&[][..], |prefix| &prefix.0);
        let suffix = command.suffix.as_ref().map_or(&[][..], |suffix| &suffix.0);
        let mut argv = Vec::new();
        if let Some(name) = &command.word_or_name {
            argv = self.fields(name, place);
        }
        if let Some(name) = argv
            .first()
            .filter(|name| DECLARATIONS.contains(&name.as_str()))
        {
            self.declare(suffix, name == "export", place);
            return Output::new();
        }
        for item in suffix {
            if let Item::Word(word) | Item::AssignmentWord(_, word) = item {
                argv.extend(self.fields(word, place));
            }
        }
        let redirects = prefix.iter().chain(suffix).filter_map(|item| match item {
            Item::IoRedirect(redirect) => Some(redirect),
            _ => None,
        });
        self.redirected(redirects, place, |walk, place| {
            if argv.is_empty() {
                walk.declare(prefix, false, place);
                // `$(< file)` gives the file.
                let input = walk
                    .files
                    .input(&place.stdin)
                    .filter(|_| command.word_or_name.is_none());
                return input.map(|text| text.to_string()).unwrap_or_default();
            }
            if !prefix
                .iter()
                .any(|item| matches!(item, Item::AssignmentWord(..)))
            {
                return walk.dispatch(&argv, place);
            }
            let moment = walk.variables.now();
            walk.declare(prefix, true, place);
            let output = walk.dispatch(&argv, place);
            walk.variables.rewind(moment);
            if argv[0] == "read" {
                walk.builtin("read", &argv[1..], place);
            }
            output
        })
    }

    fn declare(&mut self, items: &[Item], export: bool, place: &Place) {
        for item in items {
            match item {
                Item::AssignmentWord(assignment, _) => self.assign(assignment, export, place),
                Item::Word(word) => {
                    let text = self.text(word, place);
                    if let Some(values) = self.variables.get(&text) {
                        self.variables.set(&text, values, export);
                    }
                    self.assign_text(&text, export);
                }
                _ => {}
            }
        }
    }

    fn assign(&mut self, assignment: &ast::Assignment, export: bool, place: &Place) {
        let (ast::AssignmentName::VariableName(name)
        | ast::AssignmentName::ArrayElementName(name, _)) = &assignment.name;
        let mut values = if assignment.append {
            self.variable(&format!("{name}[@]")).to_vec()
        } else {
            Vec::new()
        };
        match &assignment.value {
            ast::AssignmentValue::Scalar(word) => {
                values = vec![values.concat() + &self.text(word, place)]
            }
            ast::AssignmentValue::Array(elements) => {
                for (_, word) in elements {
                    values.extend(self.fields(word, place));
                }
            }
        }
        self.variables.set(name, values, export);
    }

    fn dispatch(&mut self, argv: &[String], place: &Place) -> Output {
        match self.functions.get(&argv[0]).cloned() {
            Some(function) => {
                self.call(&argv[0], |walk| walk.function(&function, &argv[1..], place))
            }
            None => {
                let mut place = place.clone();
                place.caller = (self.variables.shell == 0).then(|| argv[0].as_str().into());
                self.invoke(argv, &place)
            }
        }
    }

    fn function(&mut self, function: &Function, args: &[String], place: &Place) -> Output {
        let arguments = self.arguments.replace(args.into());
        let words = std::mem::replace(&mut self.words, function.words.clone());
        // Which of its variables are local is not followed, so all are in doubt afterwards.
        let output =
            self.branch(|walk| walk.redirected_compound(&function.body.0, &function.body.1, place));
        (self.arguments, self.words) = (arguments, words);
        output
    }

    fn invoke(&mut self, argv: &[String], place: &Place) -> Output {
        let Some((path, args)) = argv.split_first() else {
            return Output::new();
        };
        if let Some(output) = self.builtin(path, args, place) {
            return output;
        }
        let foreign =
            path.contains('/') && !SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        let verdict = self.library.judge(argv, &self.files, &place.stdin);
        if self.found.analysis.invoked.len() < invoked::MOST {
            let effects = verdict.iter().flat_map(|it| &it.effects).enumerate();
            let effect = effects.min_by_key(|(_, effect)| effect.intent.loopback);
            let effect = effect.map(|(at, _)| self.effects_so_far() + at);
            self.found.analysis.invoked.push(Invoked {
                argv: argv.iter().map(|word| unknown::show(word)).collect(),
                folder: unknown::show(&self.files.folder),
                direct: self.active.is_empty(),
                detached: place.detached,
                effect,
            });
        }
        match verdict {
            Some(verdict) if !foreign || !verdict.effects.is_empty() || verdict.wraps.is_some() => {
                self.apply(verdict, argv, place)
            }
            _ if foreign => {
                self.note_program(path, RunBy::Itself, place);
                if self.is_shell_script(path) {
                    return self.child_shell(|walk| walk.script_file(argv, place));
                }
                self.unknown_program(argv, place)
            }
            _ => self.unknown_program(argv, place),
        }
    }

    fn unknown_program(&mut self, argv: &[String], place: &Place) -> Output {
        self.touch(Footprint::MayWrite);
        self.foresee("", argv, place)
    }

    fn apply(&mut self, verdict: Verdict, argv: &[String], place: &Place) -> Output {
        let output = self.foresee(base_name(&argv[0]), &argv[1..], place);
        self.found.analysis.waits |= verdict.waits;
        self.found.analysis.later_inverses.extend(verdict.inverses);
        for mut effect in verdict.effects {
            effect.via_path &= place.via_path && self.variables.path_is_inherited();
            let caller = place.caller.as_ref().filter(|_| !effect.via_path);
            effect.hook = caller.and_then(|caller| Hook::of(caller, &argv[0]));
            effect.detached |= place.detached;
            effect.decides_status = place.status == Status::Decides;
            self.record(effect);
        }
        if let Some(script) = &verdict.interprets {
            self.note_program(script, RunBy::Interpreter, place);
        }
        match &verdict.writes {
            Some(paths) => paths
                .iter()
                .for_each(|path| self.write(path, &output, verdict.footprint, place)),
            None => self.touch(verdict.footprint),
        }
        match verdict.wraps {
            Some(wrapped) => self.deeper(|walk| walk.subshell(|walk| walk.unwrap(wrapped, place))),
            None => output,
        }
    }

    fn unwrap(&mut self, wrapped: Wrapped, place: &Place) -> Output {
        let mut place = place.at_most(if wrapped.hides_status {
            Status::Counts
        } else {
            Status::Decides
        });
        place.detached |= wrapped.detaches;
        place.via_path &= !wrapped.changes_path;
        place.caller.take_if(|_| wrapped.changes_path);
        if let Some(folder) = &wrapped.folder {
            self.files.folder = self.files.resolve(folder);
        }
        match wrapped.inner {
            Inner::Command(argv) => {
                let assignments = argv
                    .iter()
                    .take_while(|arg| self.assign_text(arg, true))
                    .count();
                self.invoke(&argv[assignments..], &place)
            }
            Inner::Source {
                text,
                settings,
                arguments,
            } => self.child_shell(|walk| {
                walk.set(&settings);
                walk.arguments = Some(arguments.into());
                walk.source(&text, &place)
            }),
            Inner::File(argv) => {
                self.note_program(&argv[0], RunBy::Shell, &place);
                self.child_shell(|walk| walk.script_file(&argv, &place))
            }
            Inner::Stdin => {
                let text = self
                    .files
                    .input(&std::mem::replace(&mut place.stdin, Stdin::Empty));
                self.child_shell(|walk| walk.source(&text.unwrap_or_default(), &place))
            }
        }
    }

    fn child_shell(&mut self, walk: impl FnOnce(&mut Self) -> Output) -> Output {
        self.subshell(|child| {
            child.variables.shell += 1;
            (child.arguments, child.stops_on_error, child.pipes_fail) =
                (Some(Rc::from([])), false, false);
            let output = walk(child);
            child.variables.shell -= 1;
            output
        })
    }

    fn is_shell_script(&self, path: &str) -> bool {
        let named = SHELLS
            .iter()
            .any(|shell| path.rsplit_once('.').is_some_and(|(_, end)| end == *shell));
        let built =
            path.starts_with('/') || path.split('/').any(|part| BUILT_FOLDERS.contains(&part));
        if !named && (built || base_name(path).contains('.')) {
            return false;
        }
        self.files
            .get(path)
            .is_some_and(|file| match file.text.strip_prefix("#!") {
                Some(rest) => {
                    let line = rest.lines().next().unwrap_or_default();
                    line.split_whitespace()
                        .any(|word| SHELLS.contains(&base_name(word)))
                }
                None => true,
            })
    }

    /// Walks the shell script that `argv` names. What a script writes is not a deliberate edit.
    pub(super) fn script_file(&mut self, argv: &[String], place: &Place) -> Output {
        let before = self.found.analysis.footprint;
        if let Some((path, args)) = argv.split_first()
            && let Some(file) = self
                .files
                .get(path)
                .filter(|file| !file.text.starts_with(OPAQUE))
        {
            let effects = self.effects_so_far();
            let arguments = self.arguments.clone();
            if !args.is_empty() {
                self.arguments = Some(args.into());
            }
            self.call(&format!("./{}", self.files.resolve(path)), |walk| {
                walk.source(&file.text, place)
            });
            self.arguments = arguments;
            for effect in &mut self.found.analysis.effects[effects..] {
                effect.dynamic |= !file.settled;
            }
        }
        self.found.analysis.footprint = before;
        self.touch(Footprint::MayWrite);
        unforeseen()
    }

    pub(super) fn note_program(&mut self, path: &str, run_by: RunBy, place: &Place) {
        let path = self.files.resolve(path);
        if place.status > Status::Producer && !unknown::is_in(&path) {
            let program = CheckProgram {
                path: path.into(),
                first: !self.files.disturbed,
                run_by,
            };
            self.found
                .programs
                .push((program, place.status >= Status::Counts));
        }
    }

    /// `$?` makes the status of the last program count after all.
    pub(super) fn status_is_read(&mut self) {
        if let Some((_, counts)) = self.found.programs.last_mut() {
            *counts = true;
        }
    }
}
