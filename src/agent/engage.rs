//! Opening the model for a run.

use crate::config::RunOptions;
use crate::error::Result;
use crate::event::Event;
use crate::journal::Step;
use crate::model::{self, Model, ModelError, ModelErrorKind};
use crate::tools::Host;

/// Makes this the run's model, also for the cycles to come.
pub(super) fn adopt(host: &mut Host, model: Model) -> Result<()> {
    host.emit(Event::Model {
        name: model.name(),
        because: model.chosen_because(),
    });
    let chose = Step::Chose {
        model: model.name().into(),
        base_url: model.settings().base_url,
    };
    host.model = Some(model);
    host.record(chose, &[])
}

/// Opens the model, unless a cost bound could not be kept with it.
pub(super) async fn open_within_bounds(
    settings: &model::Settings,
    options: &RunOptions,
) -> Result<Model, ModelError> {
    let model = Model::open(settings).await?;
    if options.max_cost.is_none() || model.knows_cost() {
        return Ok(model);
    }
    let name = model.name();
    let message = format!("--max-cost cannot be kept, because the price of {name} is not known");
    Err(ModelError::new(ModelErrorKind::Usage, message).with_hint(format!(
        "in config.toml, under [prices], write {name:?} = {{ input = …, output = … }} in dollars \
         for a million tokens; or use --max-tokens"
    )))
}

/// A provider's failure is met again at the first turn, where it leaves a run that can resume.
pub(super) async fn open(
    settings: &model::Settings,
    options: &RunOptions,
) -> Result<Option<Model>> {
    match open_within_bounds(settings, options).await {
        Err(error) if error.kind == ModelErrorKind::Usage => Err(error.into()),
        opened => Ok(opened.ok()),
    }
}
