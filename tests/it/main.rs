//! The one integration test binary.

mod adjudication;
mod catalog;
mod doctor;
mod model;
mod support;
