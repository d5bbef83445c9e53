//! Lists, pipelines and compound commands. Every branch is taken, and every loop once.

use std::rc::Rc;

use brush_parser::ast::{self, AndOr, Command, CompoundCommand, CompoundList};

use super::{Function, Output, Place, Status, Walk, unforeseen};
use crate::objective::intent::Footprint;
use crate::objective::recognise::{files::Stdin, unknown};

/// What one command takes from the budget, which bounds how often functions are walked again.
const COMMAND_COST: usize = 1024;

impl Walk<'_> {
    pub(super) fn list(&mut self, list: &CompoundList, place: &Place) -> Output {
        let mut output = Output::new();
        for (n, ast::CompoundListItem(chain, separator)) in list.0.iter().enumerate() {
            output += &if matches!(separator, ast::SeparatorOperator::Async) {
                let place = Place {
                    detached: true,
                    ..place.at_most(Status::Producer)
                };
                self.subshell(|walk| walk.chain(chain, &place))
            } else if n + 1 == list.0.len() {
                self.chain(chain, place)
            } else if self.stops_on_error {
                self.chain(chain, &place.at_most(Status::Counts))
            } else {
                self.chain(chain, &place.at_most(Status::Ignored))
            };
        }
        output
    }

    /// Pipelines joined by `&&` and `||`.
    fn chain(&mut self, chain: &ast::AndOrList, place: &Place) -> Output {
        if chain.additional.is_empty() {
            return self.pipeline(&chain.first, place);
        }
        let counts = place.at_most(Status::Counts);
        self.pipeline(&chain.first, &counts);
        let moment = self.variables.now();
        for (n, link) in chain.additional.iter().enumerate() {
            match link {
                AndOr::And(next) if n + 1 == chain.additional.len() => self.pipeline(next, place),
                AndOr::And(next) => self.pipeline(next, &counts),
                AndOr::Or(next) => self.branch(|walk| walk.pipeline(next, &counts)),
            };
        }
        self.variables.doubt(moment);
        unforeseen()
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, place: &Place) -> Output {
        let mut place = place.at_most(if pipeline.bang {
            Status::Counts
        } else {
            Status::Decides
        });
        let Some((last, producers)) = pipeline.seq.split_last() else {
            return Output::new();
        };
        if producers.is_empty() {
            return self.command(last, &place);
        }
        let effects = self.effects_so_far();
        let upstream = if self.pipes_fail {
            Status::Ignored
        } else {
            Status::Producer
        };
        for producer in producers {
            let output = self.subshell(|walk| walk.command(producer, &place.at_most(upstream)));
            place.stdin = Stdin::Text(output.into());
            place.logs |= self.effects_so_far() > effects;
        }
        let own = if self.pipes_fail {
            Status::Counts
        } else {
            Status::Decides
        };
        self.subshell(|walk| walk.command(last, &place.at_most(own)))
    }

    fn command(&mut self, command: &Command, place: &Place) -> Output {
        self.files.afford(COMMAND_COST);
        self.deeper(|walk| match command {
            Command::Simple(simple) => walk.simple(simple, place),
            Command::Compound(compound, redirects) => {
                walk.redirected_compound(compound, redirects, place)
            }
            Command::Function(definition) => {
                let name = walk.text(&definition.fname, place);
                walk.files.afford(definition.to_string().len());
                let function = Function {
                    body: definition.body.clone(),
                    words: walk.words.clone(),
                };
                walk.functions.insert(name, Rc::new(function));
                Output::new()
            }
            Command::ExtendedTest(..) => Output::new(),
        })
    }

    pub(super) fn redirected_compound(
        &mut self,
        compound: &CompoundCommand,
        redirects: &Option<ast::RedirectList>,
        place: &Place,
    ) -> Output {
        let redirects = redirects.iter().flat_map(|list| &list.0);
        self.redirected(redirects, place, |walk, place| {
            walk.compound(compound, place)
        })
    }

    fn compound(&mut self, compound: &CompoundCommand, place: &Place) -> Output {
        let counts = place.at_most(Status::Counts);
        match compound {
            CompoundCommand::BraceGroup(group) => return self.list(&group.list, place),
            CompoundCommand::Subshell(inner) => {
                return self.subshell(|walk| walk.list(&inner.list, place));
            }
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition, &counts);
                let others = clause.elses.iter().flatten();
                let others = others.flat_map(|other| other.condition.iter().chain([&other.body]));
                for list in [&clause.then].into_iter().chain(others) {
                    self.branch(|walk| walk.list(list, &counts));
                }
            }
            CompoundCommand::ForClause(clause) => {
                for value in clause.values.iter().flatten() {
                    self.text(value, place);
                }
                self.variables.forget(&clause.variable_name);
                self.repeat(&[&clause.body.list], &counts);
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeat(&[&clause.0, &clause.1.list], &counts);
            }
            // These reach the grammar in other forms.
            CompoundCommand::Arithmetic(_)
            | CompoundCommand::CaseClause(_)
            | CompoundCommand::ArithmeticForClause(_)
            | CompoundCommand::Coprocess(_) => self.touch(Footprint::MayWrite),
        }
        unforeseen()
    }

    /// Walks something that may not run, so that what it changes is unknown afterwards.
    pub(super) fn branch(&mut self, walk: impl FnOnce(&mut Self) -> Output) -> Output {
        let (moment, folder) = (self.variables.now(), self.files.folder.clone());
        let output = walk(self);
        self.variables.doubt(moment);
        if self.files.folder != folder {
            self.files.folder = unknown::mark("folder");
        }
        output
    }

    fn repeat(&mut self, lists: &[&CompoundList], place: &Place) {
        let (moment, effects) = (self.variables.now(), self.effects_so_far());
        for list in lists {
            self.list(list, place);
        }
        // The next round would see other values than the one that was walked.
        if self.variables.doubt(moment) {
            for effect in &mut self.found.analysis.effects[effects..] {
                effect.dynamic = true;
            }
        }
    }
}
