//! `guru serve`: the dialogue, "more like this", labelling, a blind study and the lake, as
//! server-rendered pages and a JSON API.
//!
//! The server keeps no sessions. A dialogue's state is in its URL (a snapshot number, a random seed
//! and the answers so far), and each request replays it. Labels, ratings and a study's progress are
//! read from the lake's logs, for the person that a cookie names.

mod api;
mod charts;
mod cookies;
mod dialogue;
mod family_index;
mod http_error;
mod item_reference;
mod labelling;
mod lake_statistics;
mod metrics;
mod pages;
mod response_log;
mod security;
mod server;
mod snapshot;
mod snapshot_cache;
mod state;
mod study;

pub use self::server::{Error, Options, Server};
