//! The interface between the crawler and its sources: [`Source`] and the types of its arguments.
//! It names no source; the implementations are in [`crate::sources`].

mod config;
mod credentials;
mod defaults;
mod fetch;
mod frontier;
mod parse;
mod parse_cache;
mod source;
pub mod template;
mod validation;

pub use self::{
    config::{SourceConfig, get_storage_days},
    defaults::{ApiKeyDefaults, LocalFileType, SourceDefaults},
    fetch::{FetchContext, FetchError, FetchResult, FetchTask, Recorder},
    frontier::{EnabledSource, Frontier},
    parse::{ParseResult, ParseTask, ParsedItem, attach_identity},
    source::Source,
};
