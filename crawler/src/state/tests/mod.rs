//! The schedule of refreshes and retries.

mod changes;

use super::{schedule::PROBE_INTERVAL, *};

const MAX_AGE: Duration = Duration::from_hours(30 * 24);
const EPOCH: TimestampMicros = TimestampMicros(0);

fn build_key(path: &str) -> ResourceKey {
    ResourceKey::new(ResourceKind::Page, path)
}

fn build_record(key: &ResourceKey, outcome: Outcome) -> FetchRecord {
    FetchRecord {
        attempted_at: EPOCH,
        results: vec![ResourceResult::new(key.clone(), outcome)],
        response_id: Some(outcome.to_string()),
        ..FetchRecord::new("", outcome)
    }
}

#[test]
fn jitter_spreads_due_times_after_max_age() {
    let mut state = CrawlState::default();
    let mut counts_by_day = [0; 45];
    for key in (0..1500).map(|index| build_key(&format!("/{index}"))) {
        state.apply_record(build_record(&key, Outcome::Fetched));
        counts_by_day[(state.get_due_time(&key, MAX_AGE).0 / 86_400_000_000) as usize] += 1;
    }
    assert_eq!(counts_by_day[..30], [0; 30]);
    let is_uniform = counts_by_day[30..].iter().all(|count| (60..150).contains(count));
    assert!(is_uniform, "{counts_by_day:?}");
}

#[test]
fn future_timestamp_is_due_unless_within_clock_skew() {
    let key = build_key("/");
    for (minutes_ahead, expected_due) in [(1, false), (10, true), (5_000_000, true)] {
        let mut record = build_record(&key, Outcome::Missing);
        record.attempted_at =
            TimestampMicros::now().saturating_add(Duration::from_mins(minutes_ahead));
        let mut state = CrawlState::default();
        state.apply_record(record);
        assert_eq!(state.get_due_time(&key, MAX_AGE) <= TimestampMicros::now(), expected_due);
    }
}

#[test]
fn one_resource_probes_failing_source() {
    let first_key = build_key("/first");
    let second_key = build_key("/second");
    let mut state = CrawlState::default();
    for _ in 0..10 {
        state.apply_record(build_record(&first_key, Outcome::Failed));
        state.apply_record(build_record(&second_key, Outcome::Failed));
    }
    state.probe_key = state.find_probe_key();
    assert_eq!(state.get_due_time(&first_key, MAX_AGE), EPOCH.saturating_add(PROBE_INTERVAL));
    let full_backoff = Duration::from_hours(128);
    assert_eq!(state.get_due_time(&second_key, MAX_AGE), EPOCH.saturating_add(full_backoff));
    state.apply_record(build_record(&build_key("/third"), Outcome::Fetched));
    assert_eq!(state.find_probe_key(), None);
}

#[test]
fn failures_retain_response_and_back_off_exponentially() {
    let key = build_key("/");
    let mut state = CrawlState::default();
    state.apply_record(build_record(&key, Outcome::Fetched));
    for expected_hours in [0, 0, 1, 2, 4] {
        state.apply_record(build_record(&key, Outcome::Failed));
        assert_eq!(state.get_due_time(&key, MAX_AGE).0 / 3_600_000_000, expected_hours);
    }
    state.apply_record(build_record(&key, Outcome::Missing));
    assert_eq!(&*state.get_stored_response(&key).unwrap().response_id, "fetched");
}
