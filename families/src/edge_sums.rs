//! Three sums over a node's edges to a family, packed into one integer.

/// The largest family for which no field of [`EdgeSums`] overflows.
pub(crate) const MAX_FAMILY_SIZE: usize = 1000;

const WEIGHT_BITS: u32 = 35;
const SLOT_BITS: u32 = 19;
const COUNT_SHIFT: u32 = WEIGHT_BITS + SLOT_BITS;

/// Sums over the edges from one node to the non-seed members of a family. From the high bits to the
/// low: the edge count (10 bits), the members' slots (19 bits) and the fixed-point weights (35 bits).
/// One integer addition updates all three.
#[derive(Clone, Copy, Default)]
pub(crate) struct EdgeSums(pub u64);

impl EdgeSums {
    /// Returns the smallest packed value with `edge_count` edges.
    #[inline]
    pub(crate) fn pack_edge_count(edge_count: usize) -> u64 {
        (edge_count as u64) << COUNT_SHIFT
    }

    /// Returns the packed value of one edge to the member in `slot`, excluding its weight.
    #[inline]
    pub(crate) fn pack_edge(slot: u32) -> u64 {
        Self::pack_edge_count(1) | u64::from(slot) << WEIGHT_BITS
    }

    #[inline]
    pub(crate) fn edge_count(self) -> usize {
        (self.0 >> COUNT_SHIFT) as usize
    }

    #[inline]
    pub(crate) fn slot_sum(self) -> u32 {
        (self.0 >> WEIGHT_BITS) as u32 & ((1 << SLOT_BITS) - 1)
    }

    #[inline]
    pub(crate) fn weight_sum(self) -> u64 {
        self.0 & ((1 << WEIGHT_BITS) - 1)
    }
}
