//! Recommending from a snapshot: title and free-text search, GURU's dialogue, the learned "more like this"
//! ranker, and their evaluation. [`Recommender`] is the entry point.

mod attribute;
pub mod dialogue;
pub mod evaluate;
pub mod explain;
mod filter;
mod franchise;
mod item_keys;
pub mod labelling;
mod lazy;
mod normalize;
pub mod ranker;
pub mod reason;
mod recommender;
pub mod responses;
mod search;
mod similar;
mod store;
pub mod study;
mod synopsis;
pub mod text_search;
mod titles;

pub use filter::{Condition, Filter, FilterScope, Polarity};
pub use item_keys::{ItemKeys, parse_id};
pub use recommender::Recommender;
pub use search::{TitleIndexRows, TitleMatch};
pub use similar::{BatchSearch, SimilarQuery, Suggestion, needs_sketches};
pub use synopsis::SynopsisSummary;
pub use text_search::{SearchResult, TextQuery};
pub use titles::{TitleIndex, format_title};
