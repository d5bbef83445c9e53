//! Talking to models: neutral types, one transport, and one pure codec for each protocol.
//!
//! [`Model::open`] resolves the settings to an `endpoint`. [`Model::ask`] has a `codec` encode the
//! request, the `transport` deliver events, and the codec fold them into a `draft`, which becomes a
//! [`Reply`] only if it is whole. Anything else is a `fault`, which is retried or explained.

mod choose;
mod client;
mod codec;
mod console;
mod conversation;
mod cost;
mod draft;
mod endpoint;
mod error;
mod explain;
mod fault;
mod handle;
mod image;
mod installed;
mod listing;
#[cfg_attr(not(feature = "local"), path = "local/absent.rs")]
mod local;
#[doc(hidden)]
pub mod offline;
mod provider;
mod report;
mod retry;
mod semantic;
mod settings;
mod size;
mod think;
mod transport;
mod written_calls;

pub use choose::check_name;
pub use client::{Answered, Progress};
pub use console::{Audience, Console, Meter};
pub use conversation::{
    Call, CallId, Message, Reply, Request, Schema, ToolChoice, ToolSpec, Usage,
};
pub use endpoint::{Environment, without_credentials};
pub use error::{ModelError, ModelErrorKind};
pub use handle::Model;
pub use image::Image;
pub use listing::{Listing, Served};
pub use provider::{all as providers, find as find_provider, key_variables};
pub use report::Trouble;
pub use semantic::search_by_meaning;
pub use settings::Settings;
pub use size::BYTES_PER_TOKEN;
pub use transport::finish as finish_client;

pub use crate::config::provider::{Protocol, Provider, Quirk};
pub use crate::config::{Cost, Effort, Price};
