//! From a model's name to files that are ready to load. What the cache holds needs no network.

mod checkpoint;
mod download;
pub mod files;
mod hub;
mod quantise;
mod shelf;
pub mod source;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use self::download::Download;
use self::files::{CONFIG, Files};
use self::hub::{Hub, Listed};
use self::quantise::Plan;
use self::shelf::{Shelf, unwritable};
use self::source::{Repository, Source};
use super::engine::shape::memory_for_weights;
use super::{blocking, room, unusable};
use crate::config::dirs;
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::model::{Audience, Environment};

const MODEL: &str = "model.gguf";

pub struct Fetcher<'a> {
    pub environment: Environment<'a>,
    pub audience: &'a Audience,
}

impl Fetcher<'_> {
    /// The model as a GGUF file.
    pub async fn gguf(&self, source: &Source) -> Result<PathBuf> {
        let repository = match source {
            Source::Path(path) if path.is_file() => return Ok(path.clone()),
            Source::Path(folder) => {
                let files = Files::in_folder(folder, None)?;
                return self.of_folder(folder, files, None).await;
            }
            Source::Hub(repository) => repository,
        };
        let shelf = Shelf::of_repository(&self.cache()?, repository);
        let model = shelf.0.join(MODEL);
        if model.exists() {
            return Ok(model);
        }
        let quantisation = repository.quantisation.as_deref();
        if let Some(folder) = hub::snapshot(repository, self.environment)
            && let Ok(files) = Files::in_folder(&folder, quantisation)
        {
            return self.of_folder(&folder, files, quantisation).await;
        }
        let hub = self.hub(repository)?;
        let lock = shelf.lock(self.audience).await?;
        if !model.exists() {
            self.of_hub(&hub, shelf, lock).await?;
        }
        Ok(model)
    }

    pub fn holds(&self, repository: &Repository) -> bool {
        let shelf = |cache: PathBuf| Shelf::of_repository(&cache, repository);
        (self.cache()).is_ok_and(|cache| shelf(cache).0.join(MODEL).exists())
    }

    /// A folder that has these files of the repository, as they are.
    pub async fn folder(&self, repository: &Repository, names: &[&str]) -> Result<PathBuf> {
        let shelf = Shelf::of_repository(&self.cache()?, repository);
        let has_all = |folder: &PathBuf| names.iter().all(|name| folder.join(name).is_file());
        let known = [shelf.0.clone()].into_iter();
        let mut known = known.chain(hub::snapshot(repository, self.environment));
        if let Some(folder) = known.find(has_all) {
            return Ok(folder);
        }
        let hub = self.hub(repository)?;
        let _lock = shelf.lock(self.audience).await?;
        if !has_all(&shelf.0) {
            let download = self.download(&hub, &shelf);
            let wanted = select(&download.list().await?, names, repository)?;
            room::check_disk(&shelf.0, download.missing(&wanted))?;
            download.all(&wanted).await?;
        }
        Ok(shelf.0)
    }

    pub fn cache(&self) -> Result<PathBuf> {
        let given = self.environment.get("OMNIUS_CACHE_DIR");
        given.map_or_else(dirs::cache, |folder| Ok(folder.into()))
    }

    fn hub(&self, repository: &Repository) -> Result<Hub> {
        if !self.audience.allows_downloads() {
            return Err(
                Error::usage(format!("{repository} has not been downloaded yet"))
                    .hint("a run does that first; to do it now, pass --probe"),
            );
        }
        Hub::new(repository, self.environment)
    }

    async fn of_hub(&self, hub: &Hub, shelf: Shelf, lock: File) -> Result<()> {
        let (repository, model) = (&hub.repository, shelf.0.join(MODEL));
        let quantisation = repository.quantisation.as_deref();
        let download = self.download(hub, &shelf);
        let listed = download.list().await?;
        let names = listed.iter().map(|file| file.name.clone()).collect();
        let files = Files::among(names, quantisation, repository)?;
        let wanted = select(&listed, files.names(), repository)?;
        if let [file] = &wanted[..] {
            room::check_memory(memory_for_weights(file.size))?;
            room::check_disk(&shelf.0, download.missing(&wanted))?;
            download.all(&wanted).await?;
            let renamed = fs::rename(shelf.0.join(&file.name), &model);
            renamed.map_err(|cause| unwritable(&model, cause))?;
            shelf.keep_only(&model);
            return Ok(());
        }
        // This kilobyte tells whether the gigabytes are worth fetching.
        let config = select(&listed, &[CONFIG], repository)?;
        download.one(&config[0], &|_| {}).await?;
        let plan = Plan::new(&shelf.0, quantisation).map_err(|it| unusable(repository, &it))?;
        check_room(&plan, &shelf, download.missing(&wanted))?;
        download.all(&wanted).await?;
        (self.quantise(plan, files, repository.to_string(), (shelf, lock), model)).await
    }

    async fn of_folder(
        &self,
        folder: &Path,
        files: Files,
        quantisation: Option<&str>,
    ) -> Result<PathBuf> {
        if let Files::Gguf(name) = files {
            return Ok(folder.join(name));
        }
        let shelf = Shelf::of_folder(&self.cache()?, folder);
        let stamp = |name: &String| {
            let found = folder.join(name).metadata().ok();
            let stamp = found.map(|found| (found.len(), found.modified().ok()));
            format!("{name} {stamp:?} {quantisation:?}")
        };
        let version = Digest::of_parts(files.names().iter().map(stamp)).short();
        let model = shelf.0.join(format!("{version}.gguf"));
        if model.exists() {
            return Ok(model);
        }
        let name = folder.display().to_string();
        let plan = Plan::new(folder, quantisation).map_err(|it| unusable(&name, &it))?;
        let lock = shelf.lock(self.audience).await?;
        if !model.exists() {
            check_room(&plan, &shelf, 0)?;
            (self.quantise(plan, files, name, (shelf, lock), model.clone())).await?;
        }
        Ok(model)
    }

    /// The lock goes with the work, which outlives a caller that stops waiting.
    async fn quantise(
        &self,
        plan: Plan,
        files: Files,
        name: String,
        (shelf, lock): (Shelf, File),
        model: PathBuf,
    ) -> Result<()> {
        let audience = self.audience.clone();
        blocking(move || {
            let meter = audience.begin(&format!("quantising {name}, once"), plan.size());
            let quantised = plan.run(files.names(), &meter);
            let quantised = quantised.map_err(|cause| unusable(&name, &cause))?;
            let part = model.with_extension("part");
            let saved = quantised
                .save(&part)
                .and_then(|()| fs::rename(&part, &model));
            saved.map_err(|cause| unwritable(&part, cause))?;
            shelf.keep_only(&model);
            drop(lock);
            Ok(())
        })
        .await
    }

    fn download<'a>(&'a self, hub: &'a Hub, shelf: &'a Shelf) -> Download<'a> {
        Download {
            hub,
            folder: &shelf.0,
            audience: self.audience,
        }
    }
}

fn check_room(plan: &Plan, shelf: &Shelf, download: u64) -> Result<()> {
    room::check_memory(memory_for_weights(plan.size()))?;
    room::check_disk(&shelf.0, download.saturating_add(plan.size()))
}

fn select(
    listed: &[Listed],
    names: &[impl AsRef<str>],
    repository: &Repository,
) -> Result<Vec<Listed>> {
    let find = |name: &str| {
        let file = listed.iter().find(|file| file.name == name).cloned();
        file.ok_or_else(|| Error::usage(format!("{repository} has no {name}")))
    };
    names.iter().map(|name| find(name.as_ref())).collect()
}
