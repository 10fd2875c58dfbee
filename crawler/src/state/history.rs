//! Selects the response of one resource from which its record is parsed.
//!
//! That is the latest valid response, unless it is a [`SuspectChange`]: until the change is
//! confirmed, the previous response is used. A change is detected when it is fetched and is stored
//! with that result, so that neither compaction nor a new setting alters past decisions.

use std::sync::Arc;

use guru_schema::{TimestampMicros, tables::Outcome};

use super::synopsis_index::SynopsisIndex;
use crate::record::{ChangeCause, ResourceResult, SuspectChange};

/// A synopsis has collapsed if the previous one is more than this many times as long.
const COLLAPSE_RATIO: u64 = 3;

/// An archived response, with its result for one resource.
pub struct StoredResponse {
    pub response_id: Arc<str>,
    pub fetched_at: TimestampMicros,
    pub result: ResourceResult,
    /// See [`ResourceResult::shares_outlinks`].
    pub shared_outlinks: Option<Arc<[String]>>,
}

#[derive(Default)]
pub struct ResponseHistory {
    /// The last valid response. If there is none, the last rejected one, which another parser or
    /// selector may accept.
    latest: Option<Box<StoredResponse>>,
    /// The last valid response with another synopsis, while a change may need to be reverted.
    previous: Option<Box<StoredResponse>>,
    /// Set if the synopsis of `latest` is suspect.
    synopsis_change: Option<RecordedChange>,
    /// Set if the resource has been missing or rejected since its last valid response.
    absence: Option<RecordedChange>,
    /// The `attempted_at` of the revalidation that last ended an absence.
    recovered_at: Option<TimestampMicros>,
}

#[derive(Clone, Copy)]
struct RecordedChange {
    change: SuspectChange,
    /// The `attempted_at` of the last record that contains `change`.
    recorded_at: TimestampMicros,
}

impl ResponseHistory {
    pub fn get_latest_response(&self) -> Option<&StoredResponse> {
        self.latest.as_deref()
    }

    pub fn get_effective_response(&self, synopses: &SynopsisIndex) -> Option<&StoredResponse> {
        match &self.previous {
            Some(previous) if self.is_latest_suspect(synopses) => Some(previous),
            _ => self.get_latest_response(),
        }
    }

    /// The latest response, if the previous one is used instead.
    pub fn get_held_response(&self, synopses: &SynopsisIndex) -> Option<&StoredResponse> {
        let is_held = self.previous.is_some() && self.is_latest_suspect(synopses);
        self.get_latest_response().filter(|_| is_held)
    }

    /// The change that the resource is in, whether or not it is confirmed.
    pub fn get_change(&self, synopses: &SynopsisIndex) -> Option<SuspectChange> {
        self.absence.map(|absence| absence.change).or_else(|| self.get_synopsis_change(synopses))
    }

    /// The unconfirmed change despite which an earlier valid response is used, if any.
    pub fn get_held_change(&self, synopses: &SynopsisIndex) -> Option<SuspectChange> {
        let has_earlier_response =
            self.previous.is_some() || (self.absence.is_some() && self.has_valid_response());
        self.get_change(synopses).filter(|change| has_earlier_response && !change.is_confirmed)
    }

    /// The result of the latest response, if it should describe a film and was rejected.
    pub fn get_unusable_result(&self) -> Option<&ResourceResult> {
        let result = &self.latest.as_ref()?.result;
        (result.outcome == Outcome::Rejected && result.summary.is_some()).then_some(result)
    }

    /// Whether the record with `attempted_at` and `response_id` is needed to rebuild this history.
    pub fn depends_on_record(
        &self,
        attempted_at: TimestampMicros,
        response_id: Option<&str>,
        synopses: &SynopsisIndex,
    ) -> bool {
        let responses = [self.get_latest_response(), self.get_effective_response(synopses)];
        let mut changes = self.synopsis_change.iter().chain(&self.absence);
        responses.into_iter().flatten().any(|stored| Some(&*stored.response_id) == response_id)
            || changes.any(|recorded| recorded.recorded_at == attempted_at)
            || self.recovered_at == Some(attempted_at)
    }

    /// The change that `result` starts or continues. It does not confirm a change.
    pub fn detect_change(
        &self,
        result: &ResourceResult,
        attempted_at: TimestampMicros,
        synopses: &SynopsisIndex,
    ) -> Option<SuspectChange> {
        let absence = self.absence.map(|absence| absence.change);
        let synopsis_change = self.get_synopsis_change(synopses);
        let (cause, ongoing_change) = match result.outcome {
            Outcome::Missing if absence.is_some() || self.latest.is_some() => {
                (ChangeCause::Missing, absence)
            }
            Outcome::Rejected if absence.is_some() || self.has_valid_response() => {
                (ChangeCause::NoRecord, absence)
            }
            Outcome::Fetched if self.has_new_synopsis(result) => {
                let cause = self.find_synopsis_defect(result, synopses)?;
                (cause, synopsis_change.filter(|change| !change.is_confirmed))
            }
            Outcome::Fetched | Outcome::Unchanged => return synopsis_change,
            _ => return None,
        };
        let new_change = SuspectChange { cause, since: attempted_at, is_confirmed: false };
        Some(SuspectChange { cause, ..ongoing_change.unwrap_or(new_change) })
    }

    /// Applies a result whose response was archived.
    pub fn apply_response(
        &mut self,
        stored: StoredResponse,
        attempted_at: TimestampMicros,
        synopses: &SynopsisIndex,
    ) {
        match stored.result.outcome {
            Outcome::Fetched | Outcome::Imported => {
                self.apply_valid_response(stored, attempted_at, synopses);
            }
            Outcome::Rejected => self.apply_rejected_response(stored),
            _ => {}
        }
    }

    fn apply_valid_response(
        &mut self,
        stored: StoredResponse,
        attempted_at: TimestampMicros,
        synopses: &SynopsisIndex,
    ) {
        if self.has_new_synopsis(&stored.result) {
            // Compaction may have dropped the record that confirmed `latest`.
            let is_latest_trusted = match (stored.result.change, &self.latest) {
                (Some(change), Some(latest)) => latest.fetched_at < change.since,
                _ => !self.is_latest_suspect(synopses),
            };
            if is_latest_trusted {
                self.previous = self.latest.take();
            }
            self.previous.take_if(|previous| {
                let synopsis = previous.result.get_synopsis();
                synopsis.is_none_or(|synopsis| synopsis.length == 0)
                    || has_same_synopsis(&previous.result, &stored.result)
            });
        }
        self.synopsis_change = None;
        self.absence = None;
        self.recovered_at = None;
        self.record_synopsis_change(stored.result.change, attempted_at);
        self.latest = Some(Box::new(stored));
    }

    /// Applies a result with an outcome of `Unchanged`.
    pub fn apply_revalidation(&mut self, result: ResourceResult, attempted_at: TimestampMicros) {
        let Some(latest) = &mut self.latest else { return };
        latest.result.etag = result.etag.or(latest.result.etag.take());
        latest.result.last_modified = result.last_modified.or(latest.result.last_modified.take());
        if self.has_valid_response() && self.absence.take().is_some() {
            self.recovered_at = Some(attempted_at);
        }
        self.record_synopsis_change(result.change, attempted_at);
    }

    /// Applies the `change` of a missing or rejected result. A confirmed one withdraws the record.
    pub fn apply_absence(&mut self, change: SuspectChange, recorded_at: TimestampMicros) {
        if change.is_confirmed
            && (change.cause == ChangeCause::Missing || self.has_valid_response())
        {
            *self = Self::default();
        }
        self.absence = Some(RecordedChange { change, recorded_at });
    }

    /// Stores a rejected response, unless there is a valid or an identical one.
    fn apply_rejected_response(&mut self, stored: StoredResponse) {
        let latest_version = self.latest.as_ref().and_then(|latest| latest.result.version.as_ref());
        let is_identical =
            latest_version.is_some() && latest_version == stored.result.version.as_ref();
        if !self.has_valid_response() && !is_identical {
            self.latest = Some(Box::new(stored));
        }
    }

    fn record_synopsis_change(
        &mut self,
        change: Option<SuspectChange>,
        recorded_at: TimestampMicros,
    ) {
        let Some(change) = change else { return };
        if change.is_confirmed {
            self.previous = None;
        }
        self.synopsis_change = Some(RecordedChange { change, recorded_at });
    }

    fn has_valid_response(&self) -> bool {
        self.latest.as_ref().is_some_and(|latest| latest.result.outcome != Outcome::Rejected)
    }

    fn has_new_synopsis(&self, result: &ResourceResult) -> bool {
        self.latest.as_ref().is_none_or(|latest| !has_same_synopsis(&latest.result, result))
    }

    fn is_latest_suspect(&self, synopses: &SynopsisIndex) -> bool {
        self.get_synopsis_change(synopses).is_some_and(|change| !change.is_confirmed)
    }

    fn get_synopsis_change(&self, synopses: &SynopsisIndex) -> Option<SuspectChange> {
        if let Some(recorded) = self.synopsis_change {
            return Some(recorded.change);
        }
        // The first pages with a repeated synopsis were not suspect when they were fetched.
        let latest = self.latest.as_ref()?;
        synopses.is_repeated(&latest.result).then_some(SuspectChange {
            cause: ChangeCause::Repeated,
            since: latest.fetched_at,
            is_confirmed: false,
        })
    }

    /// Compares the synopsis of `result` with the last one that is not suspect.
    fn find_synopsis_defect(
        &self,
        result: &ResourceResult,
        synopses: &SynopsisIndex,
    ) -> Option<ChangeCause> {
        let length = u64::from(result.get_synopsis()?.length);
        let baseline = if self.is_latest_suspect(synopses) { &self.previous } else { &self.latest };
        let baseline_synopsis = baseline.as_ref().and_then(|stored| stored.result.get_synopsis());
        let baseline_length = baseline_synopsis.map_or(0, |synopsis| u64::from(synopsis.length));
        if length * COLLAPSE_RATIO < baseline_length {
            return Some(if length == 0 {
                ChangeCause::NoSynopsis
            } else {
                ChangeCause::Collapsed
            });
        }
        synopses.is_repeated(result).then_some(ChangeCause::Repeated)
    }
}

fn has_same_synopsis(a: &ResourceResult, b: &ResourceResult) -> bool {
    a.get_synopsis().map(|synopsis| synopsis.hash) == b.get_synopsis().map(|synopsis| synopsis.hash)
}
