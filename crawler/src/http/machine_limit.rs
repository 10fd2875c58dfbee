//! Extends a shared rate limit to all processes on this machine, through lock files.
//!
//! A process holds the lock for the duration of one request, and leaves in the file the earliest
//! time for the next one. The operating system releases the lock if the process dies.

use std::{
    collections::BTreeSet,
    fs::{File, Permissions},
    io,
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use guru_schema::TimestampMicros;
use serde::{Deserialize, Serialize};

use super::{Budget, Site, is_loopback};
use crate::{Error, Result};

/// The maximum wait for a lock, whose holder may have been suspended.
const LOCK_TIMEOUT: Duration = Duration::from_mins(10);
/// The size of the padded [`Schedule`] in a lock file, so that one write replaces it.
const SCHEDULE_BYTES: usize = 256;

/// The limiter of the sites whose policy has `shares_rate_limit`.
pub struct MachineLimiter {
    /// In the same order in every process, which prevents a deadlock.
    lock_paths: Vec<PathBuf>,
}

/// Held for the duration of one request. Dropping it releases the locks.
#[derive(Default)]
pub struct MachinePermit {
    files: Vec<File>,
    schedule: Schedule,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Schedule {
    written_at: TimestampMicros,
    next_request_at: TimestampMicros,
    /// Whether `next_request_at` is the end of a backoff that the site demanded.
    is_backoff: bool,
}

impl MachineLimiter {
    /// All remote sites have one lock. Each loopback server has its own, since it is not a part of
    /// the same service, and a site without a rate limit has none.
    pub fn new(sites: &[&Site]) -> Result<Self> {
        let mut scopes = BTreeSet::new();
        for site in sites.iter().filter(|site| is_limited(site)) {
            scopes.insert(match site.base_url.port_or_known_default() {
                Some(port) if is_loopback(&site.base_url) => format!("port-{port}"),
                _ => "remote".into(),
            });
        }
        let lock_paths =
            scopes.iter().map(|scope| create_lock_file(scope)).collect::<Result<_>>()?;
        Ok(Self { lock_paths })
    }

    /// Waits until a request to `site` may start. Returns `Ok(None)` if `budget` is exhausted first,
    /// and as an error the reason why the site cannot be requested in this run.
    pub async fn acquire_permit(
        &self,
        site: &Site,
        budget: &Budget,
        max_wait: Duration,
    ) -> Result<Option<MachinePermit>, String> {
        if !is_limited(site) || self.lock_paths.is_empty() {
            return Ok(Some(MachinePermit::default()));
        }
        let files = tokio::select! {
            result = lock_files(self.lock_paths.as_slice().into()) => result?,
            () = budget.wait_for_deadline() => return Ok(None),
            () = tokio::time::sleep(LOCK_TIMEOUT) => {
                return Err(format!(
                    "another process has held {} for {LOCK_TIMEOUT:?}",
                    self.lock_paths[0].display()
                ));
            }
        };
        let schedules = files.iter().filter_map(read_schedule);
        let schedule =
            schedules.max_by_key(|schedule| schedule.next_request_at).unwrap_or_default();
        let delay = schedule.next_request_at.duration_since(TimestampMicros::now());
        if schedule.is_backoff && delay > max_wait {
            return Err(format!(
                "the host throttled a request from this machine; backing off until {}",
                schedule.next_request_at
            ));
        }
        tokio::select! {
            () = tokio::time::sleep_until((Instant::now() + delay).into()) => {}
            () = budget.wait_for_deadline() => return Ok(None),
        }
        let mut permit = MachinePermit { files, schedule: Schedule::default() };
        permit.delay_next_request(site.min_interval, false);
        Ok(Some(permit))
    }
}

impl MachinePermit {
    /// Makes every process wait for at least `delay` from now.
    pub fn delay_next_request(&mut self, delay: Duration, is_backoff: bool) {
        let written_at = TimestampMicros::now();
        let next_request_at = written_at.saturating_add(delay);
        if self.files.is_empty() || next_request_at <= self.schedule.next_request_at {
            return;
        }
        self.schedule = Schedule { written_at, next_request_at, is_backoff };
        let json = serde_json::to_string(&self.schedule).expect("serialisable data");
        for file in &self.files {
            if let Err(error) = file.write_all_at(format!("{json:SCHEDULE_BYTES$}").as_bytes(), 0) {
                tracing::warn!("cannot share the rate limit with other processes: {error}");
            }
        }
    }
}

fn is_limited(site: &Site) -> bool {
    site.policy.shares_rate_limit && !site.min_interval.is_zero()
}

/// `/tmp` is preferred because `TMPDIR` often differs between users and between scheduled jobs.
fn create_lock_file(scope: &str) -> Result<PathBuf> {
    let file_name = format!("guru-rate-limit-{scope}.lock");
    let shared_path = Path::new("/tmp").join(&file_name);
    if open_lock_file(&shared_path).is_ok() {
        return Ok(shared_path);
    }
    let path = std::env::temp_dir().join(file_name);
    open_lock_file(&path).map_err(Error::with_path(&path))?;
    Ok(path)
}

/// Opens or creates a file that every user can write.
fn open_lock_file(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Ok(file) => {
            file.set_permissions(Permissions::from_mode(0o666))?;
            Ok(file)
        }
        // Another user could link the name to a file of this user, which a write would corrupt.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && !path.is_symlink() => {
            File::options().read(true).write(true).open(path)
        }
        Err(error) => Err(error),
    }
}

/// A blocked thread, unlike polling, gets its turn as soon as the holder releases the lock. It is
/// detached, so that a cancelled wait does not delay the end of the crawl.
async fn lock_files(paths: Arc<[PathBuf]>) -> Result<Vec<File>, String> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let files = paths.iter().map(|path| {
            let result = open_lock_file(path).and_then(|file| file.lock().map(|()| file));
            result.map_err(|error| format!("cannot lock {}: {error}", path.display()))
        });
        // Sending fails only if the wait was cancelled, which drops and unlocks the files.
        let _ = sender.send(files.collect());
    });
    receiver.await.expect("the thread always sends a result")
}

/// Returns `None` for a new file, and for one that was written before the clock was set back.
fn read_schedule(file: &File) -> Option<Schedule> {
    let mut bytes = [0; SCHEDULE_BYTES];
    file.read_exact_at(&mut bytes, 0).ok()?;
    let schedule: Schedule = serde_json::from_slice(&bytes).ok()?;
    (schedule.written_at <= TimestampMicros::now()).then_some(schedule)
}
