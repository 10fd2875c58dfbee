//! Mock HTTP servers on the loopback interface and the sample catalogue, for the demo and for tests.

mod message;
mod sample;
mod server;
mod wikimedia;

pub use self::{
    message::{MockResponse, RecordedRequest},
    sample::Sample,
    server::MockServer,
    wikimedia::{MockFilm, MockWikimedia},
};
