//! The one integration test binary.

mod adjudication;
mod architecture;
mod catalog;
mod doctor;
mod exposure;
mod interactive;
#[cfg(feature = "local")]
mod local;
mod long_tasks;
mod mcp;
mod model;
mod package;
mod properties;
mod providers;
mod recipes;
mod run;
mod safety;
mod schemas;
mod scripting;
mod serve;
mod stress;
mod sub_agents;
mod support;
mod telegram;
mod tools;
