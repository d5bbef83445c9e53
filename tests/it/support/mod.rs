//! What the tests share.

#![allow(dead_code)]

pub mod scratch;
pub mod server;
pub mod strict;
