//! The one integration test binary.

mod catalog;
mod model;
mod support;
