//! Pseudorandom values that are seeded by item ids, so that results do not depend on the thread
//! count and ties do not favour low ids.

use crate::ItemId;

/// Hashes `key` with the SplitMix64 finaliser, which is stable across platforms and releases.
#[inline]
pub const fn mix_bits(key: u64) -> u64 {
    let key = key.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let key = (key ^ (key >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let key = (key ^ (key >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    key ^ (key >> 31)
}

/// Returns a hash of the unordered pair `{a, b}`, for breaking ties.
#[inline]
pub fn tie_break_key(a: ItemId, b: ItemId) -> u64 {
    let min_id = u64::from(a.min(b).0.cast_unsigned());
    let max_id = u64::from(a.max(b).0.cast_unsigned());
    mix_bits(min_id << 32 | max_id)
}

/// Creates a random number generator that is seeded by `item`.
pub fn create_item_rng(item: ItemId) -> fastrand::Rng {
    fastrand::Rng::with_seed(tie_break_key(item, item))
}
