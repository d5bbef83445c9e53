//! Redirections: what a command is given to read, and which files it writes.

use brush_parser::ast::{IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect};

use super::{Output, Place, Status, Walk, unforeseen};
use crate::objective::intent::Footprint;
use crate::objective::recognise::files::{Stdin, is_device};
use crate::objective::recognise::unknown;

struct Sink {
    path: String,
    is_stdout: bool,
    appends: bool,
}

impl Walk<'_> {
    pub(super) fn redirected<'t>(
        &mut self,
        redirects: impl Iterator<Item = &'t IoRedirect>,
        place: &Place,
        walk: impl FnOnce(&mut Self, &Place) -> Output,
    ) -> Output {
        let mut place = place.clone();
        let sinks: Vec<Sink> = redirects
            .filter_map(|redirect| self.open(redirect, &mut place))
            .collect();
        // In `./app > out && diff out expected`, it is the output that is judged.
        if place.status < Status::Decides
            && sinks
                .iter()
                .any(|sink| sink.is_stdout && !is_device(&sink.path))
        {
            place.status = place.status.min(Status::Ignored);
        }
        let effects = self.effects_so_far();
        let mut output = walk(self, &place);
        place.logs |= self.effects_so_far() > effects;
        for sink in sinks {
            let written = if sink.is_stdout {
                std::mem::take(&mut output)
            } else {
                unforeseen()
            };
            let footprint = if sink.is_stdout {
                Footprint::Edits
            } else {
                Footprint::MayWrite
            };
            self.write(
                &sink.path,
                &if sink.appends {
                    unforeseen() + "\n" + &written
                } else {
                    written
                },
                footprint,
                &place,
            );
        }
        output
    }

    /// Notes that a file gets this content. To keep a log or a scratch file is not to edit.
    pub(super) fn write(&mut self, path: &str, content: &str, footprint: Footprint, place: &Place) {
        if path.starts_with("/dev/tcp/") || path.starts_with("/dev/udp/") {
            self.touch(Footprint::MayWrite);
        } else if !is_device(path) {
            self.files.write(path, content);
            let is_log = place.logs || place.detached || path.starts_with(&unknown::mark("TMPDIR"));
            if !is_log && footprint == Footprint::Edits && !unknown::is_in(path) {
                self.found.analysis.edited.push(self.files.resolve(path));
            } else if path.starts_with(&unknown::mark("HOME")) {
                self.found.analysis.edited_at_home.push(unknown::show(path));
            }
            self.touch(if is_log {
                Footprint::MayWrite
            } else {
                footprint
            });
        }
    }

    fn open(&mut self, redirect: &IoRedirect, place: &mut Place) -> Option<Sink> {
        let (descriptor, input) = match redirect {
            IoRedirect::HereDocument(descriptor, here) => {
                (descriptor, self.text(&here.doc, place).into())
            }
            IoRedirect::HereString(descriptor, word) => {
                (descriptor, (self.text(word, place) + "\n").into())
            }
            IoRedirect::OutputAndError(word, appends) => {
                return Some(Sink {
                    path: self.text(word, place),
                    is_stdout: true,
                    appends: *appends,
                });
            }
            IoRedirect::File(
                descriptor,
                kind,
                Target::Filename(word) | Target::Duplicate(word),
            ) => {
                let path = self.text(word, place);
                match kind {
                    Kind::Read if path == "/dev/null" => (descriptor, "".into()),
                    Kind::Read => (descriptor, self.files.certain(&path)),
                    Kind::DuplicateInput => (descriptor, unforeseen().into()),
                    Kind::DuplicateOutput if path == "-" || path.parse::<u32>().is_ok() => {
                        return None;
                    }
                    _ => {
                        let is_stdout = descriptor.is_none_or(|n| n == 1);
                        return Some(Sink {
                            path,
                            is_stdout,
                            appends: matches!(kind, Kind::Append),
                        });
                    }
                }
            }
            IoRedirect::File(..) => return None,
        };
        if descriptor.is_none_or(|n| n == 0) {
            place.stdin = Stdin::Text(input);
        }
        None
    }
}
