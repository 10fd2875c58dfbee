//! Lease-based locks for object stores, which have no common lock API: the holder periodically
//! rewrites an empty claim object.

use std::{
    sync::{
        Arc, Mutex, Weak,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use bytes::Bytes;
use guru_schema::TimestampMicros;

use crate::{
    Error, Result, generate_id,
    layout::is_random_id,
    lock::OnContention,
    parallel::lock_mutex,
    store::{ObjectInfo, Store},
};

const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// How long after its last renewal other processes treat a claim as expired.
const LEASE_DURATION: Duration = Duration::from_secs(20);
/// How long after sending its last successful renewal the holder may write. The difference from
/// `LEASE_DURATION` covers writes in flight and the one-second resolution of the store's clock.
const WRITE_WINDOW: Duration = Duration::from_secs(17);

/// A held lease. Dropping it deletes the claim.
#[derive(Debug)]
pub(crate) struct Lease {
    state: Arc<LeaseState>,
    renewal_thread: Option<RenewalThread>,
}

#[derive(Debug)]
struct RenewalThread {
    /// Dropping this stops the thread.
    stop_sender: Sender<()>,
    handle: JoinHandle<()>,
}

#[derive(Debug)]
struct LeaseState {
    claim_path: String,
    /// The time until which the holder may write. `None` once the claim is known to be deleted.
    deadline: Mutex<Option<Instant>>,
}

impl LeaseState {
    fn is_valid(&self) -> bool {
        lock_mutex(&self.deadline).is_some_and(|deadline| Instant::now() < deadline)
    }

    /// Extends a valid lease. A lost one stays lost, since another process may have held it
    /// meanwhile.
    fn renew(&self, store: &Store) -> Result<()> {
        let sent_at = Instant::now();
        // The next holder deletes an expired claim. This also detects a suspended machine, on which
        // `Instant` does not advance.
        if !store.exists(&self.claim_path)? || !self.is_valid() {
            *lock_mutex(&self.deadline) = None;
            return Ok(());
        }
        store.put(&self.claim_path, Bytes::new())?;
        let deadline = self.is_valid().then_some(sent_at + WRITE_WINDOW);
        *lock_mutex(&self.deadline) = deadline;
        Ok(())
    }
}

/// The leases held through one store and its clones.
#[derive(Clone, Debug, Default)]
pub(crate) struct HeldLeases(Arc<Mutex<Vec<Weak<LeaseState>>>>);

impl HeldLeases {
    /// Returns the claim path of a lease that is still in use but no longer valid.
    pub(crate) fn find_lost_claim(&self) -> Option<String> {
        let mut states = lock_mutex(&self.0);
        states.retain(|state| state.strong_count() > 0);
        let lost_lease = states.iter().filter_map(Weak::upgrade).find(|state| !state.is_valid());
        lost_lease.map(|state| state.claim_path.clone())
    }
}

impl Lease {
    /// Acquires the lease under `prefix`. A background thread renews it until it is dropped.
    pub(crate) fn acquire(
        store: &Store,
        prefix: &str,
        on_contention: OnContention,
    ) -> Result<Self> {
        let state = Arc::new(write_claim(store, prefix, on_contention)?);
        lock_mutex(&store.leases.0).push(Arc::downgrade(&state));

        // The claim must be deletable after a lease is lost, so this clone checks none.
        let store = Store { leases: HeldLeases::default(), ..store.clone() };
        let thread_state = state.clone();
        let (stop_sender, stop_receiver) = mpsc::channel();
        let handle = thread::spawn(move || {
            while stop_receiver.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Err(error) = thread_state.renew(&store) {
                    tracing::warn!("cannot renew {}: {error}", thread_state.claim_path);
                }
            }
            // If this fails, the claim expires after `LEASE_DURATION`.
            if let Err(error) = store.delete([&thread_state.claim_path]) {
                tracing::debug!("cannot delete {}: {error}", thread_state.claim_path);
            }
        });
        Ok(Self { state, renewal_thread: Some(RenewalThread { stop_sender, handle }) })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(RenewalThread { stop_sender, handle }) = self.renewal_thread.take() {
            drop(stop_sender);
            if handle.join().is_err() {
                tracing::debug!("the renewal thread of {} panicked", self.state.claim_path);
            }
        }
        tracing::debug!("released {}", self.state.claim_path);
    }
}

/// Each process writes its claim and then lists all claims, so of two concurrent processes at least
/// one sees the other and deletes its own. The ages of claims are measured by the store's clock
/// only.
fn write_claim(store: &Store, prefix: &str, on_contention: OnContention) -> Result<LeaseState> {
    let mut previous_claims = Vec::<ObjectInfo>::new();
    loop {
        let claim_path = format!("{prefix}/{}", generate_id());
        let sent_at = Instant::now();
        store.put(&claim_path, Bytes::new())?;
        let mut claims = list_claims(store, prefix)?;
        let Some(claim_index) = claims.iter().position(|claim| claim.path() == claim_path) else {
            return Err(Error::LeaseLost { lake: store.location.to_string(), claim_path });
        };
        let now = claims.remove(claim_index).written_at;
        let (expired_claims, live_claims): (Vec<_>, Vec<_>) =
            claims.into_iter().partition(|claim| is_expired(claim, now));

        // After a slow listing, `now` is stale and a renewed claim would seem to be in the future.
        if sent_at.elapsed() >= WRITE_WINDOW {
            store.delete([&claim_path])?;
            return Err(Error::LeaseLost { lake: store.location.to_string(), claim_path });
        }
        store.delete(expired_claims.iter().map(ObjectInfo::path))?;
        if live_claims.is_empty() {
            return Ok(LeaseState { claim_path, deadline: Some(sent_at + WRITE_WINDOW).into() });
        }

        store.delete([&claim_path])?;
        // Only a renewal proves that the holder is alive. A killed process's claim is left to
        // expire.
        let is_renewed = previous_claims.iter().any(|previous| {
            live_claims.iter().any(|claim| {
                claim.path() == previous.path() && claim.written_at > previous.written_at
            })
        });
        if is_renewed && on_contention == OnContention::Fail {
            return Err(Error::Locked(store.location.to_string()));
        }
        previous_claims = live_claims;
        thread::sleep(Duration::from_millis(fastrand::u64(50..500)));
    }
}

/// Lists the claims under `prefix`, omitting foreign objects.
fn list_claims(store: &Store, prefix: &str) -> Result<Vec<ObjectInfo>> {
    let directory = format!("{prefix}/");
    let mut objects = store.list(prefix)?;
    objects.retain(|object| object.path().strip_prefix(&directory).is_some_and(is_random_id));
    Ok(objects)
}

/// A claim far in the future is expired too: it was written while the store's clock was fast.
fn is_expired(claim: &ObjectInfo, now: TimestampMicros) -> bool {
    now.duration_since(claim.written_at).max(claim.written_at.duration_since(now)) > LEASE_DURATION
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use object_store::memory::InMemory;

    use super::*;
    use crate::Location;

    fn create_store() -> Store {
        let location = Location::parse("s3://memory/lake", "".as_ref()).unwrap();
        let backend = Arc::new(InMemory::new());
        Store {
            buffered_backend: backend.clone(),
            backend,
            location: location.into(),
            leases: HeldLeases::default(),
        }
    }

    #[track_caller]
    fn assert_writes_fail(store: &Store) {
        assert_matches!(store.put("new", Bytes::new()), Err(Error::LeaseLost { .. }));
        assert_matches!(store.create("new", Bytes::new()), Err(Error::LeaseLost { .. }));
        assert!(store.delete(["existing"]).unwrap_err().is_retryable());
        assert!(store.exists("existing").unwrap() && !store.exists("new").unwrap());
    }

    #[test]
    fn deleted_claim_is_not_recreated_and_fails_all_writes() {
        let store = create_store();
        let other_process = Store { leases: HeldLeases::default(), ..store.clone() };
        let lease = Lease::acquire(&store, "locks/run", OnContention::Fail).unwrap();
        lease.state.renew(&other_process).unwrap();
        store.put("existing", Bytes::new()).unwrap();

        other_process.delete([&lease.state.claim_path]).unwrap();
        lease.state.renew(&other_process).unwrap();
        assert!(store.list("locks/run").unwrap().is_empty());
        assert_writes_fail(&store.clone());
        drop(lease);
        store.put("new", Bytes::new()).unwrap();
    }

    #[test]
    fn expired_lease_cannot_be_renewed() {
        let store = create_store();
        let unchecked_store = Store { leases: HeldLeases::default(), ..store.clone() };
        store.put("existing", Bytes::new()).unwrap();
        let lease = Lease::acquire(&store, "locks/run", OnContention::Fail).unwrap();
        *lock_mutex(&lease.state.deadline) = Some(Instant::now());
        assert_writes_fail(&store);
        lease.state.renew(&unchecked_store).unwrap();
        assert_writes_fail(&store);
    }

    #[test]
    fn foreign_object_under_prefix_is_not_a_claim() {
        let store = create_store();
        store.put("locks/run/notes.txt", "text".into()).unwrap();
        drop(Lease::acquire(&store, "locks/run", OnContention::Fail).unwrap());
        assert_eq!(store.list("locks/run").unwrap().len(), 1);
    }
}
