//! Parses input files into table rows, and merges the records of all sources for each item.
//!
//! Every file is read by `tabular::TableReader`. A MovieLens dataset is a set of such files with
//! fixed names, encodings and columns.

pub mod availability;
pub mod catalogue;
mod dates;
mod error;
pub mod events;
mod hash;
mod input;
mod interactions;
mod item_lookup;
mod key_column;
mod key_interner;
mod keys;
mod locations;
pub mod merge;
pub mod movielens;
pub mod pairs;
mod part;
mod rating_fast_path;
mod rating_parser;
pub mod records;
mod rejects;
mod scale;
pub mod settings;
mod tabular;
#[cfg(test)]
mod testing;
mod title;
mod unmapped_ratings;
mod unrated;
mod values;
pub mod vectors;

pub use error::{Error, Result, redact_values};
pub use interactions::deduplicate_ratings;
pub use part::InputPart;
