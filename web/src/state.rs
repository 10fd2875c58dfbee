//! The state shared by all requests, the pool for their blocking tasks, and the reload thread.

use std::{sync::Arc, thread, time::Duration};

use axum::{http::StatusCode, response::Response};
use guru_lake::{Lake, Location};
use guru_recommend::{labelling::LabellingSettings, study};
use guru_schema::tables::{FEEDBACK, Feedback, SEEN_ITEMS, STUDY_ANSWERS, SeenItem, StudyAnswer};
use tokio::sync::Semaphore;

use crate::{
    http_error::{HttpError, Result},
    labelling::{CandidateCache, LabelStore},
    metrics::Metrics,
    response_log::ResponseLog,
    security::{AllowedHosts, WritePolicy},
    snapshot_cache::SnapshotCache,
};

/// The maximum number of blocking tasks that run concurrently.
const MAX_RUNNING_TASKS: usize = 16;
/// The maximum number of blocking tasks that are running or queued. Further requests get a 503.
const MAX_PENDING_TASKS: usize = 512;
const LOCAL_POLL_INTERVAL: Duration = Duration::from_millis(500);
const REMOTE_POLL_INTERVAL: Duration = Duration::from_secs(10);
/// How long another server's labels may be missing from the total that is counted without I/O.
const MAX_LABEL_COUNT_AGE: Duration = Duration::from_secs(5);
/// The poll interval doubles with each consecutive reload failure, at most this many times.
const MAX_BACKOFF_EXPONENT: u32 = 5;

/// The extractor through which handlers receive the [`AppState`].
pub type SharedState = axum::extract::State<Arc<AppState>>;

type BlockingTask = Box<dyn FnOnce(&AppState) -> Result<Response> + Send>;

pub struct AppState {
    pub lake: Lake,
    pub snapshots: SnapshotCache,
    pub allowed_hosts: AllowedHosts,
    pub write_policy: WritePolicy,
    pub labels: LabelStore,
    pub feedback: ResponseLog<Feedback>,
    pub seen_items: ResponseLog<SeenItem>,
    pub study_answers: ResponseLog<StudyAnswer>,
    pub candidates: CandidateCache,
    pub study_settings: study::Settings,
    pub metrics: Metrics,
    running_permits: Arc<Semaphore>,
    pending_permits: Semaphore,
}

impl AppState {
    /// Loads the latest snapshot and the label log of `lake`.
    pub fn new(
        lake: Lake,
        allowed_hosts: AllowedHosts,
        write_policy: WritePolicy,
        labelling_settings: LabellingSettings,
        study_settings: study::Settings,
    ) -> guru_lake::Result<Self> {
        let snapshots = SnapshotCache::new(lake.clone())?;
        let labels = LabelStore::new(lake.clone(), labelling_settings.goal);
        labels.refresh(Duration::ZERO)?;
        Ok(Self {
            feedback: ResponseLog::new(lake.clone(), FEEDBACK),
            seen_items: ResponseLog::new(lake.clone(), SEEN_ITEMS),
            study_answers: ResponseLog::new(lake.clone(), STUDY_ANSWERS),
            lake,
            snapshots,
            allowed_hosts,
            write_policy,
            labels,
            candidates: CandidateCache::new(labelling_settings),
            study_settings,
            metrics: Metrics::new(),
            running_permits: Arc::new(Semaphore::new(MAX_RUNNING_TASKS)),
            pending_permits: Semaphore::new(MAX_PENDING_TASKS),
        })
    }

    /// Runs `task` on the blocking thread pool. Once started, it runs to completion even if the
    /// client disconnects.
    pub async fn run_blocking(
        self: &Arc<Self>,
        task: impl FnOnce(&Self) -> Result<Response> + Send + 'static,
    ) -> Result<Response> {
        // Boxing makes tokio's task machinery compile once, instead of once per handler.
        self.run_boxed_task(Box::new(task)).await
    }

    async fn run_boxed_task(self: &Arc<Self>, task: BlockingTask) -> Result<Response> {
        let Ok(_pending_permit) = self.pending_permits.try_acquire() else {
            return Err(create_overload_error());
        };
        let Ok(running_permit) = self.running_permits.clone().acquire_owned().await else {
            return Err(create_overload_error());
        };

        let state = self.clone();
        let handle = tokio::task::spawn_blocking(move || {
            let _running_permit = running_permit;
            task(&state)
        });
        handle.await.map_err(|join_error| HttpError::internal(&join_error))?
    }

    /// Spawns a thread that polls the lake and loads each new snapshot. Requests use the previous
    /// snapshot until the load has finished.
    pub fn spawn_reload_thread(self: Arc<Self>) {
        let poll_interval = match self.lake.location() {
            Location::Local(_) => LOCAL_POLL_INTERVAL,
            Location::Remote(_) => REMOTE_POLL_INTERVAL,
        };
        thread::spawn(move || {
            let mut failure_count = 0;
            loop {
                thread::sleep(poll_interval * (1 << MAX_BACKOFF_EXPONENT.min(failure_count)));
                match self.reload_snapshot() {
                    Ok(()) => failure_count = 0,
                    Err(error) => {
                        failure_count += 1;
                        self.metrics.record_load_failure();
                        let number = self.snapshots.current().number();
                        tracing::warn!("reload failed, still serving snapshot {number}: {error}");
                    }
                }
            }
        });
    }

    /// Also refreshes the labels, which `/metrics` and the Lake page count without I/O.
    fn reload_snapshot(&self) -> guru_lake::Result<()> {
        self.snapshots.reload_current()?;
        self.labels.refresh(MAX_LABEL_COUNT_AGE)
    }
}

fn create_overload_error() -> HttpError {
    HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "guru is busy. Try again.")
}
