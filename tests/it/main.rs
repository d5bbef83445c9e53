//! The one integration test binary.

mod adjudication;
mod catalog;
mod doctor;
#[cfg(feature = "local")]
mod local;
mod long_tasks;
mod mcp;
mod model;
mod properties;
mod providers;
mod run;
mod safety;
mod schemas;
mod scripting;
mod sub_agents;
mod support;
mod telegram;
mod tools;
