//! omnius: the model proposes; the host decides what is done, what has already happened and when
//! to stop.

pub mod address;
pub mod adjudication;
pub mod agent;
pub mod catalog;
pub mod cli;
pub mod config;
pub mod digest;
pub mod error;
pub mod event;
pub mod exec;
pub mod extensions;
pub mod http;
pub mod journal;
pub mod model;
pub mod objective;
pub mod schema;
pub mod secrets;
pub mod surface;
pub mod sync;
pub mod text;
pub mod tools;
pub mod undo;
pub mod workspace;
