//! The skills that a run here would find, and whether each can be read.

use std::path::Path;

use serde::Serialize;

use crate::extensions::skills::{self, Folder};

#[derive(Serialize)]
pub struct Found {
    pub id: String,
    pub folder: String,
    pub error: Option<String>,
}

pub fn examine(workspace: &Path) -> Vec<Found> {
    let found = |folder: Folder| Found {
        id: folder.id(),
        folder: folder.path.display().to_string(),
        error: folder.read().err(),
    };
    skills::find(workspace).into_iter().map(found).collect()
}
