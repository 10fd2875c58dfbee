//! A site-independent HTTP client. Each policy has a module, and [`Fetcher::fetch`] applies them.
//!
//! The `detail` strings of attempts are stored in the `fetches` log, and so are the reasons of an
//! open circuit when a redirect reaches that host.

mod api_key;
mod attempt;
mod backoff;
mod batch_size;
mod block_detection;
mod budget;
mod circuit_breaker;
mod classification;
mod client;
mod fetcher;
mod host;
mod lag;
mod machine_limit;
mod rate_limit;
mod redirect;
mod request;
mod response;
mod retry;
mod robots;
mod secret_pattern;
mod site;
mod user_agent;

pub use self::{
    api_key::ApiKey,
    attempt::{Attempt, AttemptLog, Classification, FailureCause},
    batch_size::BatchSizer,
    budget::Budget,
    fetcher::Fetcher,
    redirect::is_loopback,
    request::Request,
    response::{GZIP_MAGIC, Response, read_with_limit},
    robots::RobotsScope,
    site::{AccessPolicy, Site, SlowResponsePause},
    user_agent::build_user_agent,
};
