//! Detached SSH signatures. `ssh-keygen` makes and checks them, as it does for git, so keys in an
//! agent, behind a passphrase or on a token all work, and no private key enters this process.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::text::one_line;

/// Keeps a signature made for a receipt from passing for any other kind.
const NAMESPACE: &str = "omnius";

#[derive(Clone, Debug)]
pub struct Key {
    path: PathBuf,
    pub fingerprint: String,
}

/// Who made a good signature.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Signer {
    pub fingerprint: String,
    /// The name that a list of allowed signers gives the key.
    pub principal: Option<String>,
}

impl Key {
    /// Finds a wrong path before a hearing is paid for, and asks for no passphrase.
    pub fn open(path: &Path) -> Result<Self> {
        let unusable = |cause| {
            Error::usage(format!("cannot sign with {}: {cause}", path.display()))
                .hint("--sign takes an SSH private key, or the public half of a key in your agent")
        };
        let listing = keygen(&[&"-l", &"-f", &path], Stdio::null()).map_err(unusable)?;
        Ok(Self {
            path: path.to_owned(),
            fingerprint: fingerprint(&listing).map_err(unusable)?,
        })
    }

    pub fn sign(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        // A private copy: the workspace may change under us, and stdin may be asked for a passphrase.
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let message = scratch.path().join("receipt");
        std::fs::write(&message, bytes).context("cannot write a temporary file")?;
        keygen(
            &[
                &"-Y", &"sign", &"-n", &NAMESPACE, &"-f", &self.path, &message,
            ],
            Stdio::null(),
        )
        .map_err(Error::failed)?;
        Ok(
            std::fs::read(message.with_extension("sig"))
                .context("ssh-keygen wrote no signature")?,
        )
    }
}

/// Checks the signature of these bytes, and that a file of `allowed` signers lists its key.
pub fn check(bytes: &[u8], signature: &Path, allowed: Option<&Path>) -> Result<Signer, String> {
    let good = keygen(
        &[
            &"-Y",
            &"check-novalidate",
            &"-n",
            &NAMESPACE,
            &"-s",
            &signature,
        ],
        input(bytes)?,
    )?;
    let fingerprint = fingerprint(&good)?;
    let Some(allowed) = allowed else {
        return Ok(Signer {
            fingerprint,
            principal: None,
        });
    };
    let unlisted = |_| format!("{} does not allow the key {fingerprint}", allowed.display());
    let principals = keygen(
        &[
            &"-Y",
            &"find-principals",
            &"-f",
            &allowed,
            &"-s",
            &signature,
        ],
        Stdio::null(),
    )
    .map_err(unlisted)?;
    for principal in principals.lines() {
        if keygen(
            &[
                &"-Y", &"verify", &"-n", &NAMESPACE, &"-f", &allowed, &"-I", &principal, &"-s",
                &signature,
            ],
            input(bytes)?,
        )
        .is_ok()
        {
            return Ok(Signer {
                fingerprint,
                principal: Some(principal.into()),
            });
        }
    }
    Err(unlisted(String::new()))
}

fn input(bytes: &[u8]) -> Result<Stdio, String> {
    let spool = || -> std::io::Result<Stdio> {
        let mut file = tempfile::tempfile()?;
        file.write_all(bytes)?;
        file.rewind()?;
        Ok(file.into())
    };
    spool().map_err(|cause| format!("cannot write a temporary file: {cause}"))
}

/// Its output, or why it failed.
fn keygen(arguments: &[&dyn AsRef<OsStr>], stdin: Stdio) -> Result<String, String> {
    let output = Command::new("ssh-keygen")
        .args(arguments)
        .stdin(stdin)
        .output()
        .map_err(|cause| format!("cannot run ssh-keygen, which comes with OpenSSH: {cause}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(one_line(&String::from_utf8_lossy(&output.stderr), 300)),
    }
}

fn fingerprint(output: &str) -> Result<String, String> {
    let found = output
        .split_whitespace()
        .find(|word| word.starts_with("SHA256:"));
    found
        .map(String::from)
        .ok_or("ssh-keygen named no key".into())
}
