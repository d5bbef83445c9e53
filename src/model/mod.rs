//! Talking to models: neutral types, one transport, and one pure codec for each protocol.

mod conversation;
mod settings;

pub use conversation::{
    Call, CallId, Message, Reply, Request, Schema, ToolChoice, ToolSpec, Usage,
};
pub use settings::Settings;
