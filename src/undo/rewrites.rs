//! Whether a check has changed files that the checks before it were passed on.
//!
//! A file that this same check wrote last is its own output, such as a report, and does not count.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use super::compare::TICK;
use super::scan::{Name, Scan, Stamp};
use crate::objective::CriterionId;

/// How often one check may send the others round again. Checks that share a log never settle.
const MOST_ROUNDS: u8 = 2;

/// The checks of one revision.
#[derive(Default)]
pub struct Rewrites {
    revision: u64,
    /// When each ran, which tells by a file's stamp who wrote it.
    runs: Vec<(CriterionId, RangeInclusive<i64>)>,
    rounds: BTreeMap<CriterionId, u8>,
}

/// The files that are not ignored.
pub struct Stamps(HashMap<Name, Stamp>);

pub enum Rewritten {
    Nothing,
    /// The other checks must run again.
    Something,
    /// They have, to no end. This is one of the files.
    Again(Name),
}

impl Stamps {
    /// `None` if there are too many files.
    pub fn of(root: &Path, skipped: &[PathBuf]) -> Option<Self> {
        let name = |path: &PathBuf| Some(Name::from(path.strip_prefix(root).ok()?));
        let scan = Scan {
            root,
            skipped: &Vec::from_iter(skipped.iter().filter_map(name)),
            ignored: &HashSet::new(),
            cancelled: &AtomicBool::new(false),
        };
        let files = scan.run()?.files.into_iter();
        Some(Self(files.filter(|(_, it)| !it.is_folder()).collect()))
    }

    /// How long it is until any change is sure to give a file a new stamp.
    pub fn unsettled_for(&self) -> Duration {
        let newest = self.0.values().map(|it| it.changed).max().unwrap_or(0);
        Duration::from_nanos((newest + TICK - now()).clamp(0, TICK) as u64)
    }
}

impl Rewrites {
    pub fn begin(&mut self, check: CriterionId, revision: u64) {
        if revision != self.revision {
            *self = Self {
                revision,
                ..Self::default()
            };
        }
        self.runs.push((check, now()..=i64::MAX));
    }

    pub fn end(&mut self) {
        if let Some((_, time)) = self.runs.last_mut() {
            *time = *time.start()..=now();
        }
    }

    pub fn judge(&mut self, check: CriterionId, before: &Stamps, after: &Stamps) -> Rewritten {
        let wrote = |stamp: &Stamp| {
            (self.runs.iter()).any(|(id, time)| *id == check && time.contains(&stamp.changed))
        };
        let (before, after) = (&before.0, &after.0);
        let changed = (before.keys().chain(after.keys()))
            .filter(|name| before.get(*name) != after.get(*name))
            .filter(|name| !before.get(*name).is_some_and(wrote));
        let Some(name) = changed.min() else {
            return Rewritten::Nothing;
        };
        match self.rounds.entry(check).or_default() {
            &mut MOST_ROUNDS => Rewritten::Again(name.clone()),
            rounds => {
                *rounds += 1;
                Rewritten::Something
            }
        }
    }
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |it| it.as_nanos() as i64)
}
