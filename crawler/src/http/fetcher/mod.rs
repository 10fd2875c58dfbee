//! Applies the HTTP policies in order: redirects, robots.txt, retries, then rate limiting.

mod send;

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use guru_schema::tables::Outcome;
use url::Url;

use super::{
    Attempt, AttemptLog, BatchSizer, Budget, Classification, Request, RobotsScope, Site,
    backoff::enforce_backoff,
    client::HttpClient,
    host::Host,
    lag::LagTracker,
    machine_limit::MachineLimiter,
    rate_limit::RateLimiter,
    redirect::RedirectPolicy,
    retry::RetryPolicy,
    robots::{self, ROBOTS_PATH, Rules},
};
use crate::{Result, record::HostBackoff, settings::Settings};

/// Sends all requests of a crawl.
///
/// A method that returns `Option<Attempt>` returns `None` if the host's circuit is open or the
/// budget is exhausted.
pub struct Fetcher<'a> {
    budget: Budget,
    client: HttpClient,
    redirect_policy: RedirectPolicy,
    retry_policy: RetryPolicy,
    max_wait: Duration,
    attempt_log: Option<&'a dyn AttemptLog>,
    hosts_by_origin: RefCell<HashMap<String, Rc<Host>>>,
    /// The rate limiter of the sites whose policy has `shares_rate_limit`.
    shared_rate_limiter: Rc<RateLimiter>,
    /// The backoff of those sites that expires last.
    shared_backoff: RefCell<Option<HostBackoff>>,
    machine_limiter: MachineLimiter,
    lag_tracker: LagTracker,
    /// The batch size of each API operation, by its URL without the batch's entries.
    pub batch_sizers: RefCell<HashMap<Url, BatchSizer>>,
}

impl<'a> Fetcher<'a> {
    pub fn new(
        settings: &Settings,
        sites: &[&Site],
        budget: Budget,
        attempt_log: Option<&'a dyn AttemptLog>,
    ) -> Result<Self> {
        let redirect_policy = RedirectPolicy::default();
        Ok(Self {
            budget,
            client: HttpClient::new(settings, sites, &redirect_policy)?,
            redirect_policy,
            retry_policy: RetryPolicy::from_settings(settings),
            max_wait: settings.max_wait(),
            attempt_log,
            hosts_by_origin: RefCell::default(),
            shared_rate_limiter: Rc::new(RateLimiter::new(Duration::ZERO, 1)),
            shared_backoff: RefCell::default(),
            machine_limiter: MachineLimiter::new(sites)?,
            lag_tracker: LagTracker::new(settings.max_lag()),
            batch_sizers: RefCell::default(),
        })
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Returns the last attempt for `request`, which the caller must archive. The attempts before
    /// it go to the [`AttemptLog`].
    pub async fn fetch(&self, site: &Site, request: &Request) -> Option<Attempt> {
        self.follow_redirects(site, request, site.policy.robots_scope).await
    }

    /// Applies a backoff from this run or a previous one.
    pub fn apply_backoff(&self, site: &Site, backoff: &HostBackoff) {
        if let Ok(url) = backoff.origin.parse() {
            enforce_backoff(&self.get_or_create_host(site, &url), backoff, self.max_wait);
        }
        let mut shared_backoff = self.shared_backoff.borrow_mut();
        let is_latest = shared_backoff.as_ref().is_none_or(|current| current.until < backoff.until);
        if backoff.is_shared && is_latest {
            *shared_backoff = Some(backoff.clone());
        }
    }

    /// Stops all requests to the host of `site` for the rest of the run.
    pub fn open_circuit(&self, site: &Site, reason: String) {
        self.get_or_create_host(site, &site.base_url).circuit_breaker.open_circuit(reason);
    }

    /// The reason why `site` gets no more requests in this run, other than the budget alone.
    pub fn get_open_circuit_reason(&self, site: &Site) -> Option<String> {
        if let Some(reason) =
            self.hosts_by_origin.borrow().get(&site.origin())?.circuit_breaker.open_reason()
        {
            return Some(reason);
        }
        let has_stopped_waiting =
            self.lag_tracker.has_timed_out(site) || self.budget.is_exhausted();
        self.lag_tracker.describe_lag(site).filter(|_| has_stopped_waiting)
    }

    /// Whether a request to `site` is being retried until its lag ends.
    pub fn is_waiting_for_lag(&self, site: &Site) -> bool {
        self.lag_tracker.is_persistent(site) && self.get_open_circuit_reason(site).is_none()
    }

    fn get_or_create_host(&self, site: &Site, url: &Url) -> Rc<Host> {
        let mut hosts = self.hosts_by_origin.borrow_mut();
        let host = hosts.entry(url.origin().ascii_serialization()).or_insert_with_key(|origin| {
            let rate_limiter = if site.policy.shares_rate_limit {
                self.shared_rate_limiter.clone()
            } else {
                Rc::new(RateLimiter::new(site.min_interval, site.max_concurrency))
            };
            Rc::new(Host::new(origin.clone(), rate_limiter))
        });
        // If several sources use one host, the lowest rate applies.
        host.rate_limiter.increase_interval(site.min_interval);
        host.clone()
    }

    async fn follow_redirects(
        &self,
        site: &Site,
        request: &Request,
        robots_scope: RobotsScope,
    ) -> Option<Attempt> {
        let mut url = request.url.clone();
        let mut redirect_count = 0;
        loop {
            let host = self.get_or_create_host(site, &url);
            let attempt = if robots_scope.applies_to(&url, &request.url) {
                self.send_if_robots_allow(site, &host, request, &url).await
            } else {
                self.send_with_retries(site, &host, request, &url).await
            };
            let Some(mut attempt) = attempt else {
                if url.origin() == request.url.origin() {
                    return None;
                }
                // An open circuit on another origin fails this request, but not the source.
                let reason = host.circuit_breaker.open_reason()?;
                let classification = Classification::with_detail(Outcome::Failed, reason);
                return Some(Attempt::new(request, &url, classification, None));
            };

            let location = match &attempt.response {
                Some(response) if attempt.record.outcome == Outcome::Redirected => {
                    response.location.as_deref()
                }
                _ => return Some(attempt),
            };
            match self.redirect_policy.resolve_location(&url, location, redirect_count).await {
                Ok(next_url) => url = next_url,
                Err(detail) => {
                    attempt.record.mark_failed(detail);
                    return Some(attempt);
                }
            }
            if let Some(api_key) = &site.api_key {
                api_key.remove_from_url(&mut url);
            }
            self.log_attempt(site, attempt).await;
            redirect_count += 1;
        }
    }

    async fn send_if_robots_allow(
        &self,
        site: &Site,
        host: &Host,
        request: &Request,
        url: &Url,
    ) -> Option<Attempt> {
        // Boxed because it calls `follow_redirects` recursively.
        let fetch_rules = Box::pin(self.fetch_robots_rules(site, host, url));
        if !host.robots_cache.get_or_fetch(fetch_rules).await?.is_allowed(url) {
            let classification = Classification::new(Outcome::Disallowed);
            return Some(Attempt::new(request, url, classification, None));
        }
        self.send_with_retries(site, host, request, url).await
    }

    /// Fetches the robots.txt of `host` and applies its `Crawl-delay`.
    async fn fetch_robots_rules(&self, site: &Site, host: &Host, url: &Url) -> Option<Rules> {
        let request = Request::new(url.join(ROBOTS_PATH).ok()?);
        let attempt = self.follow_redirects(site, &request, RobotsScope::Never).await?;
        let rules = robots::parse_attempt(&attempt);
        match rules.as_ref().map(|rules| rules.crawl_delay.unwrap_or_default()) {
            Some(delay) if delay > self.max_wait => host.circuit_breaker.open_circuit(format!(
                "its Crawl-delay of {delay:?} is longer than `max_wait_seconds`"
            )),
            Some(delay) => host.rate_limiter.increase_interval(delay),
            None => {
                let detail = attempt.record.detail.as_deref().unwrap_or_default();
                let reason = format!("its robots.txt cannot be read: {detail}");
                host.circuit_breaker.open_circuit(reason);
            }
        }
        self.log_attempt(site, attempt).await;
        rules
    }

    async fn log_attempt(&self, site: &Site, attempt: Attempt) {
        if let Some(attempt_log) = self.attempt_log {
            attempt_log.log_attempt(&site.name, attempt).await;
        }
    }
}
