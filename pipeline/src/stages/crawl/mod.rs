//! The stages that use the crawler. `crawl`, which fills the raw archive, is declared here.

mod discover;
mod extract;

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use guru_crawler::{CrawlTarget, Crawler};
use guru_lake::{Lake, Reader};
use guru_schema::tables::{CATALOGUE, GIVEN_IDS, OMISSIONS, PAGE_TIMES, PAGES, POPULARITY};
use serde_json::json;

use self::discover::SharedUsage;
use crate::{
    Config, Estimate, format_count,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
};

/// Declares the stages that use the crawler: `discover` if it is enabled, `crawl` and `extract`.
pub fn declare_stages(config: &Config) -> Result<Vec<Stage<'_>>> {
    let crawler = Arc::new(config.build_crawler()?);
    crawler.check_credentials()?;
    let usage = SharedUsage::default();
    let mut stages = Vec::from_iter(discover::declare_stage(config, &crawler, Arc::clone(&usage))?);
    let usage = (!stages.is_empty()).then_some(usage);
    stages.push(declare_crawl_stage(Arc::clone(&crawler), usage));
    stages.push(extract::declare_stage(crawler));
    Ok(stages)
}

/// `discovery_usage` is `None` if the pipeline has no discovery.
fn declare_crawl_stage<'a>(
    crawler: Arc<Crawler>,
    discovery_usage: Option<SharedUsage>,
) -> Stage<'a> {
    let settings = json!({ "sources": crawler.list_source_names() });
    let estimator_crawler = Arc::clone(&crawler);
    let build = move |context: &mut StageContext| {
        let Some(usage) = &discovery_usage else {
            guru_crawler::clear_discovery_state(context.lake)?;
            return crawl_pages(context, &crawler);
        };
        crawl_pages(context, &crawler.deduct_budget(usage.get().copied().unwrap_or_default()))
    };
    Stage::new("crawl", build)
        .volatile()
        .input(CATALOGUE)
        .input(GIVEN_IDS)
        .input(POPULARITY)
        .output(PAGES)
        .output(OMISSIONS)
        .settings(settings)
        .estimator([CATALOGUE.name(), GIVEN_IDS.name()], move |lake, tables| {
            estimate_crawl(&estimator_crawler, lake, tables)
        })
}

/// Lists the items to crawl for, by descending rating count if `tables` includes `popularity`.
fn read_targets(tables: &Reader) -> Result<Vec<CrawlTarget>> {
    let mut rating_counts = HashMap::new();
    if tables.has_table(POPULARITY) {
        rating_counts.extend(tables.read(POPULARITY)?.iter().map(|row| (row.item_id, row.ratings)));
    }
    let get_rating_count = |item| rating_counts.get(&item).copied().unwrap_or(0).into();
    Ok(CrawlTarget::from_catalogue(
        tables.read(CATALOGUE)?,
        tables.read(GIVEN_IDS)?,
        get_rating_count,
    ))
}

fn crawl_pages(context: &mut StageContext, crawler: &Crawler) -> Result<()> {
    let reusable_build = if context.is_up_to_date { context.open_last_build() } else { None };
    if let Some(last_build) = &reusable_build {
        let page_times = last_build.read(PAGE_TIMES)?;
        if crawler.is_idle(context.lake, page_times.iter().map(|row| row.fetched_at))? {
            context.reuse_last_build();
            return Ok(());
        }
    }

    let has_sources = !crawler.list_source_names().is_empty();
    let targets = if has_sources { read_targets(&context.inputs)? } else { Vec::new() };
    let progress = &context.progress;
    let cancel_flag = progress.cancellation.flag();
    let result = crawler.crawl(context.lake, &targets, cancel_flag, &*progress.task)?;

    if let Some(last_build) = reusable_build
        && result.request_count == 0
        && last_build.read(PAGES)? == result.pages
        && last_build.read(OMISSIONS)? == result.omissions
    {
        context.reuse_last_build();
        return Ok(());
    }
    context.write(OMISSIONS, result.omissions, Overwrite)?;
    context.write(PAGES, result.pages, Overwrite)
}

fn estimate_crawl(crawler: &Crawler, lake: &Lake, tables: &Reader) -> Result<Estimate> {
    let estimate = crawler.estimate(Some(lake), &read_targets(tables)?)?;
    let mut summary = match estimate.requests {
        0 => "no request is due".into(),
        request_count => {
            format!("about {}", format_cost(request_count, estimate.minutes, estimate.max_minutes))
        }
    };
    for source in &estimate.sources {
        let cost = format_cost(source.requests, source.minutes, source.max_minutes);
        let cost = source.backoff_reason.as_ref().unwrap_or(&cost);
        summary += &format!("\n  {}: {cost}", source.source);
    }

    let page_times = match lake.try_latest()? {
        Some(snapshot) if snapshot.has_table(PAGES) => snapshot.read(PAGE_TIMES)?,
        _ => Vec::new(),
    };
    let is_idle = crawler.is_idle(lake, page_times.iter().map(|row| row.fetched_at))?;
    Ok(Estimate {
        summary,
        figures: serde_json::from_value(serde_json::to_value(&estimate)?)?,
        rejection_reason: None,
        has_pending_work: estimate.requests > 0,
        may_change: !is_idle,
    })
}

fn format_cost(request_count: u64, min_minutes: f64, max_minutes: f64) -> String {
    format!(
        "{} requests, {min_minutes:.1} to {max_minutes:.1} minutes",
        format_count(request_count)
    )
}
