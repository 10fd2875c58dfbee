//! The metadata of each attempt. Its JSON form is stored in the archive, so fields can only be added.

mod backoff;
mod change;
mod fetch_record;
mod identity;
mod resource_result;
mod summary;

pub use self::{
    backoff::HostBackoff,
    change::{ChangeCause, SuspectChange},
    fetch_record::FetchRecord,
    identity::Identity,
    resource_result::ResourceResult,
    summary::ContentSummary,
};
