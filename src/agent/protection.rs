//! Which files a cycle protects, and what they must be like.

use std::path::Path;

use crate::config::RunOptions;
use crate::error::Result;
use crate::journal::{State, Store};
use crate::workspace::{Guard, Guarded};

pub fn guard(
    root: &Path,
    store: &Store,
    options: &RunOptions,
    earlier: Option<&State>,
) -> Result<Guard> {
    // A program stays a judge when the run deletes it, and does not become one when the run writes it.
    let settled = |name: &str| {
        let state = earlier?;
        if state.guarded.files.contains_key(name) {
            return Some(true);
        }
        (state.changed.contains(name) || state.written.contains(name)).then_some(false)
    };
    let checks = options.check.iter().chain(&options.until);
    Guard::new(root, &store.root, &options.protect, checks, settled)
}

/// The protected files as they should be. What changed while the run was stopped is the user's.
pub fn guarded(new: &Guard, store: &Store, earlier: Option<&State>) -> Result<Guarded> {
    let mut files = new.scan();
    let Some(state) = earlier else {
        return Ok(Guarded {
            files,
            ..Guarded::default()
        });
    };
    let old = &state.guarded;
    let tampered = match &state.stopped {
        Some(report) => report.changed_protected.iter().cloned().collect(),
        None => {
            let then = guard(
                &state.settings.workspace,
                store,
                &state.settings.options,
                earlier,
            )?;
            then.tampered(old, &then.scan())
        }
    };
    for name in tampered {
        match old.files.get(&name) {
            Some(digest) => files.insert(name, *digest),
            None => files.remove(&name),
        };
    }
    let made_by_checks = old.made_by_checks.clone();
    Ok(Guarded {
        files,
        made_by_checks,
    })
}
