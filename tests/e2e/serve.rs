//! `guru serve`, over HTTP on loopback.

mod api;
mod browser;
pub mod client;
mod dialogue;
mod find;
mod labels;
pub mod pages;
mod security;
mod study;
