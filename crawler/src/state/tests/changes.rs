//! Suspect changes, over simulated days and across compactions.

use guru_parsers::ParsedPage;
use guru_schema::ItemId;

use super::*;

const CONFIRM_PERIOD: Duration = Duration::from_hours(7 * 24);
const LOGIN_WALL: &str = "Sign in to your account to read the synopsis of this film.";

#[derive(Clone)]
enum Page {
    Synopsis(String),
    Maintenance,
    Status(u16),
}

fn build_plot(film: usize, version: usize) -> Page {
    Page::Synopsis(format!(
        "Pilot {film} loses cargo {version} in a storm, and rows out to find it."
    ))
}

/// An archive and its state. The id of a response is its index among all that were ever recorded.
#[derive(Default)]
struct Archive {
    records: Vec<FetchRecord>,
    state: CrawlState,
    record_count: usize,
}

impl Archive {
    /// Records `page` as the response for `film` at `hour`, and returns its id.
    fn record_page(&mut self, film: usize, hour: u64, page: &Page) -> usize {
        let mut result = ResourceResult::new(build_key(&film.to_string()), Outcome::Fetched);
        result.items.push(ItemId(film as i32));
        let mut record = FetchRecord::new("", Outcome::Fetched);
        match page {
            Page::Synopsis(text) => {
                let mut page = ParsedPage::default();
                page.record.title = Some(format!("Tide {film}"));
                page.record.synopsis = Some(text.clone());
                result.summary = Some(ContentSummary::from_page(&page));
            }
            Page::Maintenance => {
                result.outcome = Outcome::Rejected;
                result.summary = Some(ContentSummary::NoRecord);
            }
            Page::Status(status) => {
                result.outcome = match status {
                    304 => Outcome::Unchanged,
                    500 => Outcome::Failed,
                    _ => Outcome::Missing,
                };
                record.status = Some(*status);
            }
        }
        self.record_count += 1;
        record.attempted_at =
            TimestampMicros(self.record_count as i64).saturating_add(Duration::from_hours(hour));
        record.response_id = Some(self.record_count.to_string());
        record.results.push(result);
        self.state.confirm_period = CONFIRM_PERIOD;
        self.state.annotate_record(&mut record);
        self.state.apply_record(record.clone());
        self.records.push(record);
        self.record_count
    }

    /// Drops the records that the state does not need, unless `is_referenced`, and reloads it.
    fn compact(&mut self, mut is_referenced: impl FnMut() -> bool) {
        self.records.retain(|record| self.state.depends_on_record(record) || is_referenced());
        let json = serde_json::to_string(&self.records).unwrap();
        let records: Vec<FetchRecord> = serde_json::from_str(&json).unwrap();
        self.state = CrawlState::from_records(records.iter().collect(), &Default::default());
        self.state.confirm_period = CONFIRM_PERIOD;
    }

    fn get_effective_id(&self, film: usize) -> Option<usize> {
        self.state.get_stored_response(&build_key(&film.to_string()))?.response_id.parse().ok()
    }

    fn get_due_hour(&self, film: usize) -> u64 {
        self.state.get_due_time(&build_key(&film.to_string()), MAX_AGE).0 as u64 / 3_600_000_000
    }
}

#[test]
fn change_is_rechecked_with_backoff_and_accepted_after_confirm_period() {
    let pages = [Page::Synopsis("Lol.".into()), Page::Synopsis(String::new()), Page::Maintenance];
    for page in pages.into_iter().chain([Page::Status(404)]) {
        let mut archive = Archive::default();
        let valid_id = archive.record_page(1, 0, &build_plot(1, 0));
        let mut hours = vec![1000];
        let last_id = loop {
            let response_id = archive.record_page(1, hours[hours.len() - 1], &page);
            archive.compact(|| false);
            if archive.get_effective_id(1) != Some(valid_id) {
                break response_id;
            }
            hours.push(archive.get_due_hour(1));
        };
        assert_eq!(hours[..9], [1000, 1000, 1000, 1001, 1003, 1007, 1015, 1031, 1051]);
        assert_eq!(hours.last(), Some(&1168));
        let expected_id = if matches!(page, Page::Status(_)) { None } else { Some(last_id) };
        assert_eq!(archive.get_effective_id(1), expected_id);
        assert_eq!(archive.get_due_hour(1), 1168 + 168);

        let recovered_id = archive.record_page(1, 1336, &build_plot(1, 0));
        assert_eq!(archive.get_effective_id(1), Some(recovered_id));
        assert!(archive.get_due_hour(1) >= 1336 + 30 * 24);
    }
}

#[test]
fn recovery_restarts_confirm_period() {
    for page in [Page::Synopsis("Lol.".into()), Page::Status(404)] {
        let mut archive = Archive::default();
        archive.record_page(1, 0, &build_plot(1, 0));
        archive.record_page(1, 10, &page);
        let valid_id = archive.record_page(1, 11, &build_plot(1, 0));
        archive.record_page(1, 500, &page);
        archive.record_page(1, 501, &page);
        assert_eq!(archive.get_effective_id(1), Some(valid_id));
    }
}

#[test]
fn repetition_reverts_pages_that_were_accepted_before_it_was_known() {
    let mut archive = Archive::default();
    let valid_ids = [1, 2, 3].map(|film| Some(archive.record_page(film, 0, &build_plot(film, 0))));
    let wall = Page::Synopsis(LOGIN_WALL.into());
    let first_wall_id = archive.record_page(1, 10, &wall);
    archive.record_page(2, 20, &wall);
    assert_eq!(archive.get_effective_id(1), Some(first_wall_id));
    archive.record_page(3, 30, &wall);
    archive.compact(|| false);
    assert_eq!([1, 2, 3].map(|film| archive.get_effective_id(film)), valid_ids);
    assert_eq!(archive.get_due_hour(1), 10);

    // The last page with the wall is still held when the others have recovered.
    archive.record_page(1, 40, &wall);
    archive.record_page(2, 40, &build_plot(2, 0));
    archive.record_page(3, 40, &build_plot(3, 1));
    archive.compact(|| false);
    assert_eq!(archive.get_effective_id(1), valid_ids[0]);
}

#[test]
fn compaction_changes_neither_effective_response_nor_due_time() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut archive = Archive::default();
        let mut compacted_archive = Archive::default();
        let mut hour = 0;
        for _ in 0..30 {
            hour += rng.u64(0..120);
            let page = match rng.u8(0..9) {
                0 | 1 => build_plot(1, rng.usize(0..3)),
                2 | 3 => Page::Synopsis("a".repeat(rng.usize(0..3) * 4)),
                4 => Page::Maintenance,
                _ => Page::Status([304, 304, 404, 404, 410, 500][rng.usize(0..6)]),
            };
            archive.record_page(1, hour, &page);
            compacted_archive.record_page(1, hour, &page);
            compacted_archive.compact(|| rng.bool());
            assert_eq!(
                compacted_archive.get_effective_id(1),
                archive.get_effective_id(1),
                "{seed}"
            );
            // A reloaded state makes a failed resource the probe, which shortens its backoff.
            compacted_archive.state.probe_key = None;
            assert_eq!(compacted_archive.get_due_hour(1), archive.get_due_hour(1), "{seed}");
        }
    }
}
