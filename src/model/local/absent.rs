//! Stands for this module in a build without the `local` feature, and says so when it is asked.

use super::{Answered, Audience, Environment, ModelError, Progress, Request, Settings};
use crate::catalog::Encoder;
use crate::error::{Error, Result};

pub const ADVICE: &str = "";

pub enum Local {}

impl Local {
    pub async fn open(_: &str, _: &Settings, _: Environment<'_>) -> Result<Self> {
        Err(absent())
    }

    pub fn name(&self) -> &str {
        match *self {}
    }

    pub fn window(&self) -> u32 {
        match *self {}
    }

    pub fn offer(_: &Settings, _: Environment<'_>) -> Option<&'static str> {
        None
    }

    pub async fn ask(
        &self,
        _: &Request<'_>,
        _: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Answered, ModelError> {
        match *self {}
    }
}

pub async fn open_encoder(_: &Audience, _: Environment<'_>) -> Result<Box<dyn Encoder>> {
    Err(absent())
}

fn absent() -> Error {
    Error::usage("this omnius was built without embedded models")
        .hint("build it without --no-default-features")
}
