//! The one integration test binary.

mod adjudication;
mod catalog;
mod model;
mod support;
