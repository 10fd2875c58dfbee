//! The text hash for digests that are stored in tables.

/// Returns the XXH64 hash of `text` with seed 0.
pub(crate) fn hash_text(text: &str) -> i64 {
    twox_hash::XxHash64::oneshot(0, text.as_bytes()).cast_signed()
}
