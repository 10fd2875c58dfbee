//! Runs the sources concurrently, each as soon as the ids that it requires are available.

use std::{cell::Cell, collections::BTreeMap, ops::Range, time::Duration};

use futures::future::{join, join_all};
use guru_schema::ProgressTask;
use tokio::sync::Notify;

use crate::{
    Result,
    source_api::{EnabledSource, FetchContext, FetchError, FetchResult, FetchTask},
    target::CrawlTarget,
};

/// Each batch of targets goes through all identity providers before the next starts, so that a
/// small budget yields complete records of the most rated films. The batch size doubles each time.
const INITIAL_BATCH_SIZE: usize = 50;
const MAX_BATCH_SIZE: usize = 1600;
/// The interval between progress messages in the log.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(60);
/// The interval at which a provider is checked for lag.
const LAG_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Fetches the due resources of `sources`. Returns the reason for each source that was aborted.
pub async fn fetch_sources(
    context: &FetchContext<'_>,
    sources: &[EnabledSource],
    targets: &[CrawlTarget],
    progress: &dyn ProgressTask,
) -> Result<BTreeMap<String, String>> {
    for source in sources {
        for backoff in context.frontier().get_state(&source.config).backoffs() {
            context.fetcher.apply_backoff(&source.config.site, backoff);
        }
    }
    progress.add_total(targets.len() * sources.len());

    let (providers, other_sources): (Vec<_>, Vec<_>) =
        sources.iter().partition(|source| source.is_identity_provider());
    let scheduler =
        Scheduler { context, targets, providers, other_sources, has_bypassed: Cell::new(false) };
    tokio::select! {
        result = scheduler.run_sources(progress) => result?,
        () = log_heartbeats(context) => unreachable!("the heartbeat loop never ends"),
    }

    let mut abort_reasons = BTreeMap::new();
    for source in sources {
        if let Some(reason) = context.fetcher.get_open_circuit_reason(&source.config.site) {
            tracing::warn!("{}: crawl aborted: {reason}", source.name());
            abort_reasons.insert(source.name().to_owned(), reason);
        }
    }
    if context.fetcher.budget().is_exhausted() {
        tracing::warn!(
            "the crawl was stopped by `crawler.max_requests`, `crawler.max_minutes` or a signal; \
             the next run resumes it"
        );
    }
    Ok(abort_reasons)
}

struct Scheduler<'a> {
    context: &'a FetchContext<'a>,
    targets: &'a [CrawlTarget],
    providers: Vec<&'a EnabledSource>,
    other_sources: Vec<&'a EnabledSource>,
    /// Whether targets were released to `other_sources` before a lagging provider resolved them.
    has_bypassed: Cell<bool>,
}

impl Scheduler<'_> {
    async fn run_sources(&self, progress: &dyn ProgressTask) -> Result<()> {
        let (provider_result, other_result) =
            join(self.run_providers(progress), self.run_other_sources(progress)).await;
        provider_result.and(other_result)?;
        if self.has_bypassed.get() {
            self.run_other_sources(&()).await?;
        }
        Ok(())
    }

    async fn run_other_sources(&self, progress: &dyn ProgressTask) -> Result<()> {
        let futures = self.other_sources.iter().map(|&source| {
            let task = FetchTask { context: self.context, source, targets: self.targets, progress };
            source.implementation.fetch_resources(task)
        });
        for result in join_all(futures).await {
            check_aborted(result)?;
        }
        Ok(())
    }

    async fn run_providers(&self, progress: &dyn ProgressTask) -> Result<()> {
        for &source in &self.providers {
            let task = self.build_task(source, &(0..self.targets.len()));
            source.implementation.prefetch_resources(task).await;
        }
        let result = self.fetch_batches(progress).await;
        // This unblocks the other sources, even if the providers stopped early.
        self.release_targets(self.targets.len());
        result
    }

    async fn fetch_batches(&self, progress: &dyn ProgressTask) -> Result<()> {
        let batches = split_into_batches(self.targets.len());
        for (index, batch) in batches.iter().enumerate() {
            for &source in &self.providers {
                self.fetch_or_bypass(source, &batches[index..]).await?;
            }
            self.release_targets(batch.end);
            progress.advance(batch.len() * self.providers.len());
            // A batch with nothing due has no await point, and would starve the other sources.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Fetches the first of `batches` from `source`. While it waits for lag to end, the other
    /// sources continue with `batches` as if it were unavailable.
    async fn fetch_or_bypass(
        &self,
        source: &EnabledSource,
        batches: &[Range<usize>],
    ) -> Result<()> {
        let completion = Notify::new();
        let fetch = async {
            let result = self.fetch_batch(source, &batches[0]).await;
            completion.notify_one();
            result
        };
        let bypass = async {
            loop {
                tokio::select! {
                    biased;
                    () = completion.notified() => return Ok(()),
                    () = self.wait_for_lag(source) => self.bypass_provider(source, batches).await?,
                }
            }
        };
        let (fetch_result, bypass_result): (Result<()>, Result<()>) = join(fetch, bypass).await;
        fetch_result.and(bypass_result)
    }

    /// Returns when the lag of `lagging_source` has ended.
    async fn bypass_provider(
        &self,
        lagging_source: &EnabledSource,
        batches: &[Range<usize>],
    ) -> Result<()> {
        let frontier = self.context.recorder.frontier;
        self.has_bypassed.set(true);
        frontier.borrow_mut().mark_aborted(lagging_source.name());
        for batch in batches.iter().take_while(|_| self.is_waiting_for_lag(lagging_source)) {
            for &source in &self.providers {
                self.fetch_batch(source, batch).await?;
            }
            self.release_targets(batch.end);
            tokio::task::yield_now().await;
        }
        while self.is_waiting_for_lag(lagging_source) {
            tokio::time::sleep(LAG_POLL_INTERVAL).await;
        }
        if !self.is_aborted(lagging_source) {
            frontier.borrow_mut().mark_available(lagging_source.name());
        }
        Ok(())
    }

    /// Does nothing if `source` is unavailable, and marks it as such if it is aborted.
    async fn fetch_batch(&self, source: &EnabledSource, batch: &Range<usize>) -> Result<()> {
        if !self.context.frontier().is_available(source.name()) {
            return Ok(());
        }
        let result = source.implementation.fetch_resources(self.build_task(source, batch)).await;
        if check_aborted(result)? || self.is_aborted(source) {
            self.context.recorder.frontier.borrow_mut().mark_aborted(source.name());
        }
        Ok(())
    }

    fn build_task<'a>(&'a self, source: &'a EnabledSource, batch: &Range<usize>) -> FetchTask<'a> {
        FetchTask {
            context: self.context,
            source,
            targets: &self.targets[batch.clone()],
            progress: &(),
        }
    }

    fn release_targets(&self, target_count: usize) {
        self.context.resolved_count.send_modify(|count| *count = target_count.max(*count));
    }

    fn is_aborted(&self, source: &EnabledSource) -> bool {
        self.context.fetcher.get_open_circuit_reason(&source.config.site).is_some()
    }

    fn is_waiting_for_lag(&self, source: &EnabledSource) -> bool {
        self.context.fetcher.is_waiting_for_lag(&source.config.site)
    }

    async fn wait_for_lag(&self, source: &EnabledSource) {
        while !self.is_waiting_for_lag(source) {
            tokio::time::sleep(LAG_POLL_INTERVAL).await;
        }
    }
}

fn split_into_batches(target_count: usize) -> Vec<Range<usize>> {
    let mut batches = Vec::new();
    let mut start = 0;
    let mut batch_size = INITIAL_BATCH_SIZE;
    while start < target_count {
        batches.push(start..target_count.min(start + batch_size));
        start += batch_size;
        batch_size = (batch_size * 2).min(MAX_BATCH_SIZE);
    }
    batches
}

/// Returns whether a source was aborted, and propagates a fatal error.
fn check_aborted(result: FetchResult) -> Result<bool> {
    match result {
        Ok(()) => Ok(false),
        Err(FetchError::Aborted) => Ok(true),
        Err(FetchError::Fatal(error)) => Err(error),
    }
}

async fn log_heartbeats(context: &FetchContext<'_>) {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        tracing::info!("crawling: {} requests so far", context.fetcher.budget().request_count());
    }
}
