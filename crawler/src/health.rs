//! Which sources are failing, and since when, derived from the `fetches` and `runs` logs.
//!
//! A source starts failing in a run in which most requested items fail, or which ends in an outage
//! or a host-wide failure. It recovers in a run in which most succeed. An item that fails while the
//! source works is a broken page, and its later failures do not count against the source.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use guru_schema::{
    ItemId, TimestampMicros,
    redact::redact_message,
    tables::{Fetch, Outcome, Run, RunOutcome},
};
use serde::Serialize;

use crate::{
    outcome::{describe_failure, is_failure, is_host_failure},
    sources::is_batch_api_url,
    target::IDENTITY_MISMATCH,
};

/// Failures after a run's last success that indicate an outage, and not a few broken pages.
const OUTAGE_FAILURE_COUNT: usize = 8;
/// The same threshold for requests that got no response.
const OUTAGE_TIMEOUT_COUNT: usize = 2;

/// A source that has not recovered from a failure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FailingSource {
    /// The source's name.
    pub source: String,
    /// The time of the first failure since it last worked.
    pub failing_since: TimestampMicros,
    /// The time of the most recent failure.
    pub last_failed_at: TimestampMicros,
    /// The cause of the most recent failure.
    pub reason: String,
}

/// Finds the failing sources among those in `fetches`, in order of name. `runs` gives the
/// boundaries between crawls. Rows with a timestamp in the future are ignored.
pub fn find_failing_sources(fetches: &[Fetch], runs: &[Run]) -> Vec<FailingSource> {
    let mut runs: Vec<&Run> = runs.iter().collect();
    // A run with a commit conflict starts during another run's crawl.
    runs.retain(|run| run.outcome != RunOutcome::Overtaken);
    runs.sort_by_key(|run| run.started_at);
    let count_started_runs =
        |fetch: &Fetch| runs.partition_point(|run| run.started_at <= fetch.fetched_at);

    let mut fetches_by_source = BTreeMap::<&str, Vec<&Fetch>>::new();
    for fetch in fetches {
        let is_import = fetch.outcome == Outcome::Imported || fetch.url.starts_with("file:");
        // An `outdated` row is followed by the request, or marks a page for a later one.
        if !is_import && fetch.outcome != Outcome::Outdated && !fetch.fetched_at.is_in_future() {
            fetches_by_source.entry(&fetch.source).or_default().push(fetch);
        }
    }

    let mut failing_sources = Vec::new();
    for mut fetches in fetches_by_source.into_values() {
        fetches.sort_by_key(|fetch| fetch.fetched_at);
        let mut health = SourceHealth::default();
        for crawl in fetches.chunk_by(|a, b| count_started_runs(a) == count_started_runs(b)) {
            let run = runs[..count_started_runs(crawl[0])].last();
            let was_cancelled = run.is_some_and(|run| run.outcome == RunOutcome::Stopped);
            health.apply_crawl(crawl, was_cancelled);
        }
        failing_sources.extend(health.failure);
    }
    failing_sources
}

/// The item or resource of a request. Rows of retries have no `subject`, so `item_id` is preferred.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum RequestTarget<'a> {
    Item(ItemId),
    Resource(&'a str),
}

fn get_target(fetch: &Fetch) -> Option<RequestTarget<'_>> {
    fetch.item_id.map(RequestTarget::Item).or(fetch.subject.as_deref().map(RequestTarget::Resource))
}

/// Whether a site served a page that describes no work, such as a maintenance notice.
fn is_error_page(fetch: &Fetch) -> bool {
    fetch.outcome == Outcome::Rejected
        && fetch.detail.as_deref() != Some(IDENTITY_MISMATCH)
        && !is_batch_api_url(&fetch.url)
}

/// The attempts of one run on one source.
#[derive(Default)]
struct CrawlSummary<'a> {
    succeeded_targets: HashSet<RequestTarget<'a>>,
    /// Successful API batches that have no target, such as Wikidata's labels.
    batch_success_count: usize,
    last_success_at: TimestampMicros,
    /// The first and the last failure of each target whose last attempt failed.
    failed_targets: HashMap<RequestTarget<'a>, (&'a Fetch, &'a Fetch)>,
    /// Failures since the last success that have no target: robots.txt, or a whole batch.
    untargeted_failures: Vec<&'a Fetch>,
}

impl<'a> CrawlSummary<'a> {
    fn add_fetch(&mut self, fetch: &'a Fetch) {
        let target = get_target(fetch);
        if is_failure(fetch.outcome) || is_error_page(fetch) {
            match target {
                Some(target) => {
                    self.succeeded_targets.remove(&target);
                    self.failed_targets.entry(target).or_insert((fetch, fetch)).1 = fetch;
                }
                None => self.untargeted_failures.push(fetch),
            }
            return;
        }
        // Another request follows a redirect.
        if fetch.outcome == Outcome::Redirected {
            return;
        }
        self.untargeted_failures.clear();
        match target {
            Some(target) => {
                self.failed_targets.remove(&target);
                self.succeeded_targets.insert(target);
            }
            None if is_batch_api_url(&fetch.url) => self.batch_success_count += 1,
            // A site that serves robots.txt may still serve no page.
            None => return,
        }
        self.last_success_at = fetch.fetched_at;
    }

    /// The failures that show that the source stopped working during the run, if it did.
    fn find_outage_failures(&self) -> Vec<&'a Fetch> {
        let last_failures = self.failed_targets.values().map(|&(_, last)| last);
        let host_failures: Vec<&Fetch> = last_failures
            .chain(self.untargeted_failures.last().copied())
            .filter(|fetch| is_host_failure(fetch.outcome))
            .collect();
        if !host_failures.is_empty() {
            return host_failures;
        }
        let mut trailing_failures = self.untargeted_failures.clone();
        for &(first, last) in self.failed_targets.values() {
            if first.fetched_at > self.last_success_at && last.outcome == Outcome::Failed {
                trailing_failures.push(last);
            }
        }
        let timeout_count = trailing_failures.iter().filter(|fetch| fetch.status.is_none()).count();
        if trailing_failures.len() < OUTAGE_FAILURE_COUNT && timeout_count < OUTAGE_TIMEOUT_COUNT {
            trailing_failures.clear();
        }
        trailing_failures
    }
}

#[derive(Default)]
struct SourceHealth<'a> {
    failure: Option<FailingSource>,
    /// Targets that failed while the source worked, and have not succeeded since.
    broken_targets: HashSet<RequestTarget<'a>>,
}

impl<'a> SourceHealth<'a> {
    /// Applies one run's `fetches`, which are in order of time and not empty.
    fn apply_crawl(&mut self, fetches: &[&'a Fetch], was_cancelled: bool) {
        let mut crawl = CrawlSummary::default();
        for fetch in fetches {
            // A signal cancels the open requests, which are logged as failures without a status.
            if !was_cancelled || fetch.status.is_some() {
                crawl.add_fetch(fetch);
            }
        }
        self.broken_targets.retain(|target| !crawl.succeeded_targets.contains(target));
        let mut new_failures = Vec::new();
        for (target, &(_, last)) in &crawl.failed_targets {
            if !self.broken_targets.contains(target) || is_host_failure(last.outcome) {
                new_failures.push(last);
            }
        }

        let success_count = crawl.succeeded_targets.len() + crawl.batch_success_count;
        if success_count > 0 && success_count >= new_failures.len() {
            self.failure = None;
            let outage = crawl.find_outage_failures();
            if outage.is_empty() {
                self.broken_targets.extend(crawl.failed_targets.into_keys());
            }
            self.record_failures(&outage);
        } else if !crawl.failed_targets.is_empty() {
            self.record_failures(&new_failures);
        } else if !crawl.untargeted_failures.is_empty() {
            self.record_failures(&crawl.untargeted_failures);
        } else if !was_cancelled && fetches.iter().all(|fetch| get_target(fetch).is_none()) {
            // robots.txt is requested only when a page is due.
            let reason = "no page was requested after robots.txt; check its Crawl-delay against \
                          `crawler.max_wait_seconds`, and check `crawler.max_requests` and \
                          `crawler.max_minutes`";
            self.record_failure(fetches[0], fetches[0], reason.into());
        }
    }

    fn record_failures(&mut self, failures: &[&Fetch]) {
        let first = failures.iter().min_by_key(|fetch| fetch.fetched_at);
        let last = failures.iter().max_by_key(|fetch| fetch.fetched_at);
        let (Some(first), Some(last)) = (first, last) else { return };
        let mut reason = redact_message(&describe_failure(last.outcome, last.detail.as_deref()));
        if last.url.ends_with("/robots.txt") {
            reason = format!("robots.txt is unavailable: {reason}");
        }
        self.record_failure(first, last, reason);
    }

    fn record_failure(&mut self, first: &Fetch, last: &Fetch, reason: String) {
        let failing_since =
            self.failure.as_ref().map_or(first.fetched_at, |failure| failure.failing_since);
        self.failure = Some(FailingSource {
            source: first.source.clone(),
            failing_since,
            last_failed_at: last.fetched_at,
            reason,
        });
    }
}

#[cfg(test)]
mod tests {
    use Outcome::*;

    use super::*;

    const DAY_MICROS: i64 = 86_400_000_000;
    /// The item id that represents robots.txt in a test crawl.
    const ROBOTS: i32 = 0;

    /// Logs one crawl a day, from day 0, and returns the day since which the source is failing.
    fn find_failing_day(crawls: &[Vec<(i32, Outcome)>]) -> Option<i64> {
        let mut fetches = Vec::new();
        let mut runs = Vec::new();
        for (day, crawl) in (0..).zip(crawls) {
            runs.push(Run {
                run_id: day.to_string(),
                started_at: TimestampMicros(day * DAY_MICROS),
                seconds: 1.0,
                outcome: RunOutcome::Published,
                snapshot: None,
                built: Vec::new(),
                error: None,
                version: String::new(),
            });
            for (offset, &(item, outcome)) in (1..).zip(crawl) {
                let path = if item == ROBOTS { "robots.txt".into() } else { item.to_string() };
                fetches.push(Fetch {
                    source: "site".into(),
                    item_id: (item != ROBOTS).then_some(ItemId(item)),
                    url: format!("http://localhost/{path}"),
                    outcome,
                    status: Some(if outcome == Failed { 500 } else { 200 }),
                    fetched_at: TimestampMicros(day * DAY_MICROS + offset),
                    subject: None,
                    detail: None,
                });
            }
        }
        let failing_source = find_failing_sources(&fetches, &runs).pop()?;
        Some(failing_source.failing_since.0 / DAY_MICROS)
    }

    /// A crawl that reads robots.txt and then has `outcome` for each range of items.
    fn build_crawl(ranges: &[(std::ops::Range<i32>, Outcome)]) -> Vec<(i32, Outcome)> {
        let mut crawl = vec![(ROBOTS, Fetched)];
        for (items, outcome) in ranges {
            crawl.extend(items.clone().map(|item| (item, *outcome)));
        }
        crawl
    }

    #[test]
    fn source_is_failing_from_first_failure_until_success() {
        for outcome in [Failed, Disallowed, Throttled, Quota, Unauthorised, Blocked] {
            let working = build_crawl(&[(1..4, Fetched)]);
            let failing = build_crawl(&[(1..2, outcome)]);
            let mut crawls = vec![working.clone(), failing.clone(), Vec::new(), failing];
            assert_eq!(find_failing_day(&crawls), Some(1), "{outcome}");
            crawls.push(working);
            assert_eq!(find_failing_day(&crawls), None, "{outcome}");
        }
    }

    #[test]
    fn crawl_that_ends_at_robots_txt_is_failure() {
        for outcome in [Failed, Blocked, Fetched] {
            let crawls = [build_crawl(&[(1..4, Fetched)]), vec![(ROBOTS, outcome)]];
            assert_eq!(find_failing_day(&crawls), Some(1), "{outcome}");
        }
    }

    #[test]
    fn broken_pages_do_not_make_a_working_source_fail() {
        let first_crawl = build_crawl(&[(1..21, Failed), (21..90, Fetched), (90..93, Failed)]);
        let retries = build_crawl(&[(1..21, Failed), (90..93, Failed)]);
        let mut crawls = vec![first_crawl, retries.clone(), retries];
        assert_eq!(find_failing_day(&crawls), None);
        crawls.push(build_crawl(&[(1..3, Failed), (50..51, Failed)]));
        assert_eq!(find_failing_day(&crawls), Some(3));
    }

    #[test]
    fn successful_retry_is_not_failure() {
        let crawl = build_crawl(&[(1..4, Failed), (1..4, Throttled), (1..4, Fetched)]);
        assert_eq!(find_failing_day(&[crawl]), None);
    }

    #[test]
    fn majority_of_failures_marks_source_failing() {
        let crawls = [
            build_crawl(&[(1..10, Failed), (10..11, Fetched)]),
            build_crawl(&[(1..9, Failed), (9..10, Fetched)]),
        ];
        assert_eq!(find_failing_day(&crawls), Some(0));
    }

    #[test]
    fn outage_or_host_failure_counts_from_run_it_aborted() {
        let outage = build_crawl(&[(1..50, Fetched), (50..58, Failed)]);
        assert_eq!(find_failing_day(&[outage, build_crawl(&[(50..58, Failed)])]), Some(0));
        let block = build_crawl(&[(1..50, Fetched), (50..51, Blocked), (51..52, Fetched)]);
        assert_eq!(find_failing_day(&[block, Vec::new()]), Some(0));
        let daily_quota = [
            build_crawl(&[(1..50, Fetched), (50..51, Quota)]),
            build_crawl(&[(50..99, Fetched), (99..100, Quota)]),
        ];
        assert_eq!(find_failing_day(&daily_quota), Some(1));
    }
}
