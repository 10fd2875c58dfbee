//! WARC 1.1 (ISO 28500).

mod read;
#[cfg(test)]
mod tests;
mod write;

pub use self::{
    read::WarcRecord,
    write::{compute_digest, encode_entry, encode_warcinfo, generate_record_id},
};
