//! Code that several sources share.

pub mod api;
pub mod conditional;
pub mod mediawiki;
pub mod page_source;
pub mod wikimedia;
