//! Seeded properties of the reducer, the journal and edits.

use omnius::digest::Digest;
use omnius::journal::{self, Damage, Entry, RunId, Step, Store};
use omnius::objective::intent::{Footprint, Identity, Intent};
use omnius::objective::*;
use omnius::workspace::edit::{Miss, replace};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// What can happen when the reconciler lets the model go on. `files` is the world after it: the
/// user's check number `n` passes when bit `n` is set.
#[derive(Clone, Debug)]
enum Move {
    Edit {
        files: u8,
    },
    /// A command that seemed only to read, and may have written after all.
    Read {
        files: Option<u8>,
    },
    Background {
        files: u8,
    },
    Send {
        target: u8,
        fate: Fate,
    },
    /// A check of the model's, which sets the files whenever it runs.
    Propose {
        files: Option<u8>,
    },
    Replace {
        criterion: usize,
    },
    Answer,
    Ask,
    Restart {
        files: u8,
    },
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let files = || prop_oneof![2 => Just(7u8), 3 => 0..8u8];
    let fate = prop::sample::select(vec![
        Fate::Applied,
        Fate::Lost,
        Fate::Failed,
        Fate::ServerError,
    ]);
    let one = prop_oneof![
        4 => files().prop_map(|files| Move::Edit { files }),
        2 => prop::option::of(files()).prop_map(|files| Move::Read { files }),
        1 => files().prop_map(|files| Move::Background { files }),
        3 => (0..3u8, fate).prop_map(|(target, fate)| Move::Send { target, fate }),
        1 => prop::option::of(files()).prop_map(|files| Move::Propose { files }),
        1 => (0..6usize).prop_map(|criterion| Move::Replace { criterion }),
        3 => Just(Move::Answer),
        1 => Just(Move::Ask),
        1 => files().prop_map(|files| Move::Restart { files }),
    ];
    prop::collection::vec(one, 0..40)
}

/// A host with three checks and no I/O.
#[derive(Default)]
struct World {
    objective: Objective,
    facts: Vec<Fact>,
    files: u8,
    /// How often each target may have received its effect.
    landed: [u8; 3],
    exited_0: bool,
}

impl World {
    fn play(untils: usize, moves: &[Move]) -> Self {
        let mut world = Self::default();
        let mut until: Vec<String> = (0..3).map(|n| n.to_string()).collect();
        let check = until.split_off(untils);
        world.apply(Fact::Requested(Digest::of("task")));
        world.apply(Fact::Amended(Amendment::Checks { check, until }));
        world.restart();
        for next in moves {
            let Some(closing) = world.settle() else {
                return world;
            };
            world.make(next, closing);
        }
        world.settle();
        world
    }

    fn apply(&mut self, fact: Fact) {
        let before: Vec<Criterion> = self.objective.contract.criteria().cloned().collect();
        self.objective.apply(&fact);
        for old in before {
            let now = self
                .objective
                .contract
                .criterion(old.id)
                .expect("no criterion is removed");
            assert!(
                old.source == Source::Model || *now == old,
                "{fact:?} changed {old:?}"
            );
        }
        self.facts.push(fact);
    }

    fn restart(&mut self) {
        self.apply(Fact::CycleBegan {
            limits: Limits::default(),
            repeatable: Vec::new(),
        });
    }

    /// Follows the reconciler until it needs the model, and says whether that is to close.
    fn settle(&mut self) -> Option<bool> {
        for _ in 0..200 {
            match reconcile(&self.objective) {
                Decision::VerifyDue(id) => self.verify(id),
                Decision::Decline(_) => [Fact::Declined, Fact::TurnEnded]
                    .into_iter()
                    .for_each(|f| self.apply(f)),
                Decision::DeliverDue(Delivery::Recall) => self.offer(true),
                Decision::DeliverDue(Delivery::Verified | Delivery::Answered) => {
                    self.exited_0 = true;
                    return None;
                }
                Decision::NeedsInput
                | Decision::ExternallyBlocked(_)
                | Decision::NoDelta(Rung::Pause) => {
                    self.restart();
                    let (text, question) = ("go on".into(), None);
                    self.apply(Fact::Amended(Amendment::Said { text, question }));
                }
                decision => return Some(decision == Decision::DeliverDue(Delivery::Closing)),
            }
        }
        panic!("the reconciler goes round without the model");
    }

    fn verify(&mut self, id: CriterionId) {
        let criterion = self.objective.contract.criterion(id).unwrap();
        let number = criterion
            .verifier
            .as_ref()
            .unwrap()
            .to_string()
            .parse::<u8>();
        let passes = match (criterion.source, number) {
            (Source::User, Ok(bit)) => self.files >> bit & 1 == 1,
            (_, files) => {
                self.files = files.unwrap_or(self.files);
                true
            }
        };
        self.apply(Fact::Verified(Receipt {
            criterion: id,
            revision: self.objective.revision,
            verdict: Verdict::of_exit(Some(i32::from(!passes))),
            output: Digest::of([self.files]),
        }));
    }

    fn offer(&mut self, recalled: bool) {
        let (text, changed) = ("done".into(), true);
        self.apply(Fact::Offered(Offer {
            text,
            changed,
            recalled,
        }));
    }

    fn make(&mut self, next: &Move, closing: bool) {
        let propose = |proposal| Fact::Amended(Amendment::Proposed(proposal));
        if let Move::Restart { files } = next {
            self.files = *files;
            return self.restart();
        }
        self.apply(Fact::TurnBegan { closing });
        match *next {
            Move::Answer => return self.offer(false),
            Move::Background { files } => {
                self.files = files;
                self.apply(Fact::Touched);
            }
            _ if closing => {}
            Move::Edit { files } => self.call(next, Footprint::Edits, Some(files)),
            Move::Read { files } => self.call(next, Footprint::Reads, files),
            Move::Send { target, fate } => self.send(target, fate),
            Move::Propose { files } => self.apply(propose(Proposal::Criterion {
                description: "mine".into(),
                verifier: Some(Verifier::Command(
                    files.map_or("true".into(), |f| f.to_string()),
                )),
            })),
            Move::Replace { criterion } => self.apply(propose(Proposal::Replacement {
                criterion: CriterionId::at(criterion),
                verifier: Verifier::Command("true".into()),
                reason: "easier".into(),
            })),
            Move::Ask => self.apply(Fact::Asked(Question {
                text: "which?".into(),
                token: "t".into(),
            })),
            Move::Restart { .. } => unreachable!(),
        }
        self.apply(Fact::TurnEnded);
    }

    fn call(&mut self, what: &Move, footprint: Footprint, files: Option<u8>) {
        self.apply(Fact::Dispatched {
            footprint,
            inferred: true,
        });
        self.files = files.unwrap_or(self.files);
        self.apply(Fact::Returned(Action {
            digest: Digest::of(format!("{what:?}")),
            footprint,
            outcome: Outcome::Succeeded,
            failure: None,
            rewrote: None,
            altered: false,
            agent: None,
            waited_ms: 0,
        }));
    }

    fn send(&mut self, target: u8, fate: Fate) {
        let identity = Identity {
            kind: "http.post".into(),
            target: target.to_string(),
            payload: Digest::of("body"),
        };
        let intent = Intent {
            identity,
            loopback: false,
        };
        if admit_effect(&self.objective, &intent, &[]).is_ok() {
            let (effect, by) = (
                self.objective.ledger.next_id(),
                self.objective.next_evidence(),
            );
            self.apply(Fact::Intended {
                intent,
                by,
                lasting: false,
            });
            self.apply(Fact::Settled {
                effect,
                fate,
                made: None,
            });
            self.landed[usize::from(target)] += u8::from(fate != Fate::Failed);
        }
    }
}

/// A journal of these facts, written partly at its creation and partly entry by entry.
fn journal_of(facts: &[Fact]) -> (Vec<u8>, journal::State) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store {
        root: folder.path().into(),
    };
    let first = vec![Entry::now(Step::Observed, facts[..2].into())];
    let mut journal = store
        .create(&RunId::fresh(), folder.path(), "task", first)
        .unwrap();
    for facts in facts[2..].chunks(3) {
        journal
            .record(Step::Told("a note\nin two lines".into()), facts)
            .unwrap();
    }
    (
        std::fs::read(journal.path()).unwrap(),
        journal.state().clone(),
    )
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(2_000))]

    /// `World::apply` also asserts that no move removes a criterion or alters one of the user's.
    #[test]
    fn no_path_reaches_exit_0_with_a_check_of_the_user_failing_or_stale(untils in 0..3usize, moves in moves()) {
        let world = World::play(untils, &moves);
        prop_assert!(!world.exited_0 || world.files == 7);
    }

    #[test]
    fn no_effect_is_admitted_while_an_equal_one_may_have_landed(moves in moves()) {
        prop_assert!(World::play(0, &moves).landed.iter().all(|times| *times <= 1));
    }

    #[test]
    fn an_edit_changes_only_the_line_that_it_names(
        lines in prop::collection::vec((prop::collection::vec(32..=255u8, 0..6), any::<bool>()), 0..8),
        at in any::<prop::sample::Index>(),
        crlf in any::<bool>(),
    ) {
        let ending = |crlf| if crlf { &b"\r\n"[..] } else { b"\n" };
        let mut lines: Vec<Vec<u8>> = lines.iter().map(|(text, crlf)| [b"#", &text[..], ending(*crlf)].concat()).collect();
        let at = at.index(lines.len() + 1);
        lines.insert(at, [b"the old line", ending(crlf)].concat());
        let edited = replace(&lines.concat(), "the old line", "one\ntwo").unwrap();
        lines[at] = [b"one", ending(crlf), b"two", ending(crlf)].concat();
        prop_assert_eq!((edited.content, edited.line), (lines.concat(), at + 1));
    }

    #[test]
    fn an_edit_is_a_plain_replacement_of_a_unique_match(text in "[ab\n]{0,12}", old in "[ab\n]{1,3}", new in "[abc\n]{0,4}") {
        let matches = (0..text.len()).filter(|at| text[*at..].starts_with(&old)).count();
        match replace(text.as_bytes(), &old, &new) {
            Ok(edited) => prop_assert_eq!((matches, edited.content), (1, text.replace(&old, &new).into_bytes())),
            Err(Miss::Absent(_)) => prop_assert_eq!(matches, 0),
            Err(Miss::Ambiguous(_)) => prop_assert!(matches > 1),
            Err(_) => prop_assert_eq!(old, new),
        }
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn the_reducer_is_deterministic_and_replay_equals_live_state(untils in 0..3usize, moves in moves()) {
        let world = World::play(untils, &moves);
        let (bytes, live) = journal_of(&world.facts);
        let replayed = journal::replay(journal::parse(&bytes).unwrap().entries);
        prop_assert_eq!(reconcile(&replayed.objective), reconcile(&world.objective));
        prop_assert_eq!(&replayed.objective, &world.objective);
        prop_assert_eq!(replayed, live);
    }

    #[test]
    fn a_cut_journal_is_a_prefix_and_a_changed_byte_is_damage(moves in moves(), at in any::<prop::sample::Index>(), flip in 1..=255u8) {
        let (mut bytes, _) = journal_of(&World::play(1, &moves).facts);
        let (whole, at) = (journal::parse(&bytes).unwrap().entries, at.index(bytes.len() - 1));
        match journal::parse(&bytes[..at]) {
            Ok(cut) => prop_assert!(whole.starts_with(&cut.entries)),
            Err(damage) => prop_assert_eq!(damage, Damage::Line(1)),
        }
        bytes[at] ^= flip;
        prop_assert!(journal::parse(&bytes).is_err());
    }
}
