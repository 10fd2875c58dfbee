//! Estimates of a stage's cost, computed before it is built.

use anyhow::Result;
use guru_lake::{Lake, Reader};
use serde::Serialize;

/// The expected cost of building a stage.
#[derive(Debug, Default, Serialize)]
pub struct Estimate {
    /// The cost as text.
    pub summary: String,
    /// The cost as stage-specific JSON fields.
    #[serde(flatten)]
    pub figures: serde_json::Map<String, serde_json::Value>,
    /// Set if the stage would exceed a limit. Names the limit and the remedies.
    #[serde(rename = "refusal")]
    pub rejection_reason: Option<String>,
    /// Whether a volatile stage has work to do even if its inputs are unchanged.
    #[serde(skip)]
    pub(crate) has_pending_work: bool,
    /// Whether the output of a volatile stage may change even without pending work.
    #[serde(skip)]
    pub(crate) may_change: bool,
}

type EstimateFn<'a> = Box<dyn Fn(&Lake, &Reader) -> Result<Estimate> + Sync + 'a>;

/// Computes a stage's [`Estimate`] from the outputs of upstream stages.
pub struct Estimator<'a> {
    /// The tables that `estimate_fn` requires.
    pub tables: Vec<&'static str>,
    pub(super) estimate_fn: EstimateFn<'a>,
}

impl Estimator<'_> {
    /// Whether the estimate depends on any of `tables`.
    pub fn reads_any(&self, tables: &[&str]) -> bool {
        self.tables.iter().any(|table| tables.contains(table))
    }

    /// Returns `None` if `reader` lacks a required table.
    pub fn compute_estimate(&self, lake: &Lake, reader: &Reader) -> Result<Option<Estimate>> {
        if self.tables.iter().any(|table| reader.table_files(table).is_none()) {
            return Ok(None);
        }
        Ok(Some((self.estimate_fn)(lake, reader)?))
    }
}
