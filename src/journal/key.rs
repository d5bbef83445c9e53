//! Idempotency keys: a name that is bound for good to one request and its run.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::{RunId, Store};
use crate::config::dirs;
use crate::digest::Digest;
use crate::error::{Error, Result};

const FOLDER: &str = "keys";

#[derive(Debug, Serialize, Deserialize)]
struct Binding {
    request: Digest,
    run: RunId,
}

/// Holds the key's lock until it is dropped.
#[derive(Debug)]
pub struct Key {
    file: File,
    folder: PathBuf,
    request: Digest,
    /// The run that the key is bound to already.
    pub run: Option<RunId>,
}

impl Key {
    pub fn take(store: &Store, scope: &[u8], name: &str, request: Digest) -> Result<Self> {
        let folder = store.root.join(FOLDER);
        dirs::create_private(&folder)?;
        let path = path(store, scope, name);
        let unwritable = |cause| dirs::unwritable(&path, cause);
        let mut options = File::options();
        let options = options.read(true).append(true).create(true).mode(0o600);
        let mut file = options.open(&path).map_err(unwritable)?;
        if !super::lock(&file).map_err(unwritable)? {
            return Err(
                Error::usage(format!("a run under the key {name:?} is live"))
                    .hint("wait for it to stop, and run this again"),
            );
        }
        let mut text = String::new();
        file.read_to_string(&mut text).map_err(unwritable)?;
        Ok(Self {
            file,
            folder,
            request,
            run: bound(&text, &path, name, request)?,
        })
    }

    /// The run that the key is bound to, without its lock.
    pub fn peek(store: &Store, scope: &[u8], name: &str, request: Digest) -> Result<Option<RunId>> {
        let path = path(store, scope, name);
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        bound(&text, &path, name, request)
    }

    /// Binds a new key, durably, before its run does anything.
    pub fn bind(&self, run: &RunId) -> Result<()> {
        let binding = Binding {
            request: self.request,
            run: run.clone(),
        };
        let write = || {
            (&self.file).write_all(&serde_json::to_vec(&binding)?)?;
            self.file.sync_data()?;
            File::open(&self.folder)?.sync_all()
        };
        // Half a record would bar the key for good.
        let written = write().inspect_err(|_| _ = self.file.set_len(0));
        Ok(written.context("cannot record the key")?)
    }
}

/// A child that another thread has just forked shares the lock, and would keep it past the close.
impl Drop for Key {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

fn path(store: &Store, scope: &[u8], name: &str) -> PathBuf {
    let name = Digest::of_parts([scope, name.as_bytes()]);
    store.root.join(FOLDER).join(name.to_string())
}

fn bound(text: &str, path: &Path, name: &str, request: Digest) -> Result<Option<RunId>> {
    let binding: Option<Binding> = (!text.is_empty())
        .then(|| serde_json::from_str(text))
        .transpose()
        .map_err(|_| {
            Error::usage(format!("the record of the key {name:?} is damaged")).hint(format!(
                "find its run with `omnius runs`, or delete {}",
                path.display()
            ))
        })?;
    if let Some(Binding { run, .. }) = binding.as_ref().filter(|b| b.request != request) {
        return Err(Error::usage(format!(
            "the key {name:?} belongs to run {run}, which had another task, stdin, attachments or checks"
        ))
        .hint("use a new key for a new request"));
    }
    Ok(binding.map(|binding| binding.run))
}
