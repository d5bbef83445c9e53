//! The models that hear cases. Each is opened when a case first needs it, and kept for the next.

use std::collections::HashMap;

use tokio::sync::{Mutex, OnceCell};

use super::case::Constituents;
use super::fault::{Code, Fault};
use super::record::Record;
use crate::model::{Model, ModelError, ModelErrorKind, Settings};

pub struct Bench {
    /// Absent when no model but the presiding one may sit.
    settings: Option<Settings>,
    presiding: OnceCell<Model>,
    others: Mutex<HashMap<String, Model>>,
}

/// The models of one case.
pub struct Panel {
    /// Plans and judges.
    pub presiding: Model,
    pub seats: Vec<Model>,
}

pub enum Unseated {
    /// The case names a model that cannot sit.
    Inadmissible(Fault),
    Failed(ModelError),
}

impl Bench {
    /// The user's model presides, and a case may name others for its seats.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings: Some(settings),
            presiding: OnceCell::new(),
            others: Mutex::default(),
        }
    }

    /// Only this model sits, so that a case which a model wrote cannot send evidence anywhere else.
    pub fn only(model: Model) -> Self {
        Self {
            settings: None,
            presiding: OnceCell::from(model),
            others: Mutex::default(),
        }
    }

    pub(super) async fn panel(&self, record: &Record) -> Result<Panel, Unseated> {
        let settings = self.settings.clone().unwrap_or_default();
        let presiding = self
            .presiding
            .get_or_try_init(|| Model::open(&settings))
            .await;
        let presiding = presiding.map_err(Unseated::Failed)?.clone();
        let mut seats = vec![presiding.clone(); record.constituents.seats()];
        if let Constituents::Assigned(assignments) = &record.constituents {
            for (at, assignment) in assignments.iter().enumerate() {
                if let Some(name) = &assignment.model {
                    seats[at] = self.named(name, &presiding, at).await?;
                }
            }
        }
        Ok(Panel { presiding, seats })
    }

    async fn named(&self, name: &str, presiding: &Model, at: usize) -> Result<Model, Unseated> {
        let unusable = |cause: &str| {
            Unseated::Inadmissible(
                Code::ModelUnusable
                    .at(format!("constituents[{at}].model"))
                    .because(cause),
            )
        };
        let home = provider(presiding.name());
        let name = if name.contains('/') {
            name.to_owned()
        } else {
            format!("{home}/{name}")
        };
        if name == presiding.name() {
            return Ok(presiding.clone());
        }
        let mut settings = self
            .settings
            .clone()
            .ok_or_else(|| unusable("only the run's own model may sit"))?;
        let mut others = self.others.lock().await;
        if let Some(model) = others.get(&name) {
            return Ok(model.clone());
        }
        // Another provider's key must not go to the server that was named for this one.
        if provider(&name) != home {
            settings.base_url = None;
            settings.context_size = None;
        }
        settings.model = Some(name.clone());
        match Model::open(&settings).await {
            Ok(model) => Ok(others.entry(name).or_insert(model).clone()),
            Err(error) if error.kind == ModelErrorKind::Usage => Err(unusable(&error.message)),
            Err(error) => Err(Unseated::Failed(error)),
        }
    }
}

pub fn provider(model: &str) -> &str {
    model
        .split_once('/')
        .map_or(model, |(provider, _)| provider)
}
