//! Operations on an existing lake. Each returns a typed report and prints nothing.

pub mod coverage;
pub mod diff;
pub mod evaluate;
pub mod families;
pub mod gc;
pub mod health;
pub mod history;
pub mod inputs;
pub mod metrics;
pub mod schedule;
pub mod status;
pub mod trends;
