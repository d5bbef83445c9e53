//! Getting a repository's files onto the disk: resumed where they stopped, and checked.
//!
//! A file has its own name only once it is whole and right. Until then it is named by its
//! checksum, so the bytes of two versions never meet.
//!
//! The `hf-hub` crate neither resumes nor checks a plain download, and brings a second transfer
//! stack that cannot be turned off.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use super::hub::{Failure, Hub, Listed};
use super::shelf::unwritable;
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::model::Audience;

/// Tries in a row that bring nothing new.
const TRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(250);

pub struct Download<'a> {
    pub hub: &'a Hub,
    pub folder: &'a Path,
    pub audience: &'a Audience,
}

impl Download<'_> {
    pub async fn list(&self) -> Result<Vec<Listed>> {
        self.persist(|| self.hub.list(), || 0).await
    }

    /// How many bytes of these files are not here yet.
    pub fn missing(&self, files: &[Listed]) -> u64 {
        let missing = files.iter().map(|file| file.size - self.held(file));
        missing.fold(0, u64::saturating_add)
    }

    /// Says what is fetched, and how far it has come.
    pub async fn all(&self, files: &[Listed]) -> Result<()> {
        let total = files.iter().map(|it| it.size).fold(0, u64::saturating_add);
        let what = format!(
            "downloading {} from {}",
            self.hub.repository,
            self.hub.host()
        );
        let meter = self.audience.begin(&what, total);
        let mut done = 0;
        for file in files {
            self.one(file, &|held| meter(done + held)).await?;
            done += file.size;
        }
        Ok(())
    }

    pub async fn one(&self, file: &Listed, report: &(dyn Fn(u64) + Sync)) -> Result<()> {
        let (part, whole) = (self.part(file), self.folder.join(&file.name));
        // One that an earlier run left may be of an earlier version.
        if whole.exists() {
            fs::rename(&whole, &part).map_err(|cause| unwritable(&part, cause))?;
        }
        // What was there already may be what is wrong, so that earns a fresh start.
        let attempts = if part.exists() { 2 } else { 1 };
        for _ in 0..attempts {
            (self.persist(|| self.extend(file, report), || self.held(file))).await?;
            let (listed, path) = (file.clone(), part.clone());
            let checked = super::blocking(move || is_intact(&listed, &path)).await;
            if checked.map_err(|cause| unwritable(&part, cause))? {
                return fs::rename(&part, &whole).map_err(|cause| unwritable(&whole, cause));
            }
            fs::remove_file(&part).map_err(|cause| unwritable(&part, cause))?;
        }
        let message = format!(
            "{} of {} does not have the checksum that the hub lists, and was deleted",
            file.name, self.hub.repository
        );
        Err(Error::failed(message).hint("run this again; if it recurs, suspect a proxy or mirror"))
    }

    /// Appends what the part lacks.
    async fn extend(&self, file: &Listed, report: &(dyn Fn(u64) + Sync)) -> Result<(), Failure> {
        let path = self.part(file);
        let broken = |cause| Failure::Lasting(unwritable(&path, cause));
        let part = File::options().create(true).append(true).open(&path);
        let mut part = part.map_err(broken)?;
        let mut held = self.held(file);
        report(held);
        if held == file.size {
            return Ok(());
        }
        let mut response = self.hub.open(file, held).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            part.set_len(0).map_err(broken)?;
            held = 0;
        }
        // One chunk too many is enough for the checksum to fail.
        while held < file.size {
            let cut = || Failure::Passing("the connection closed early".into());
            let chunk = response.chunk().await?.ok_or_else(cut)?;
            part.write_all(&chunk).map_err(broken)?;
            held += chunk.len() as u64;
            report(held.min(file.size));
        }
        Ok(())
    }

    /// Tries again for as long as `progress` keeps reaching new heights, and a few times more.
    async fn persist<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        attempt: impl Fn() -> F,
        progress: impl Fn() -> u64,
    ) -> Result<T> {
        let (mut best, mut fruitless) = (progress(), 0);
        loop {
            let cause = match attempt().await {
                Ok(value) => return Ok(value),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(cause)) => cause,
            };
            fruitless = if progress() > best { 0 } else { fruitless + 1 };
            best = best.max(progress());
            if fruitless == TRIES {
                let (repository, host) = (&self.hub.repository, self.hub.host());
                let message = format!("cannot download {repository} from {host}: {cause}");
                return Err(Error::failed(message)
                    .hint("run this again to go on from here, or set HF_ENDPOINT to a mirror"));
            }
            tokio::time::sleep(FIRST_WAIT * (1 << fruitless)).await;
        }
    }

    fn part(&self, file: &Listed) -> PathBuf {
        self.folder.join(format!("{}.part", file.checksum()))
    }

    fn held(&self, file: &Listed) -> u64 {
        let found = (self.part(file).metadata()).or(self.folder.join(&file.name).metadata());
        found.map_or(0, |found| found.len().min(file.size))
    }
}

fn is_intact(file: &Listed, path: &Path) -> io::Result<bool> {
    let content = File::open(path)?;
    content.sync_all()?;
    let found = if file.lfs.is_some() {
        Digest::of_reader(content)?.to_string()
    } else {
        let mut hasher = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
        hasher.update(format!("blob {}\0", file.size).as_bytes());
        hasher.update(&fs::read(path)?);
        hex::encode(hasher.finish())
    };
    Ok(found.eq_ignore_ascii_case(file.checksum()))
}
