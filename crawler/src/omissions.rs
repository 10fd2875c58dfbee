//! Why a crawl has no page of a film from a source.

use foldhash::HashSet;
use guru_schema::{
    ItemId, Row,
    redact::redact_message,
    tables::{Omission, OmissionReason, OmittedPart, Outcome, Page},
};

use crate::{
    outcome::is_host_failure,
    record::Identity,
    resource::{ResourceKey, ResourceKind},
    source_api::{EnabledSource, Frontier},
    state::CrawlState,
    target::CrawlTarget,
};

type Finding = (OmissionReason, Option<String>);

/// Of the reasons of a film's several resources, the first in this list is reported.
const PRIORITIES: [OmissionReason; 7] = [
    OmissionReason::Blocked,
    OmissionReason::Disallowed,
    OmissionReason::FetchFailed,
    OmissionReason::NotFetched,
    OmissionReason::Namesake,
    OmissionReason::ParseError,
    OmissionReason::NotFound,
];
/// The reasons after which a later crawl may still get the page.
const TRANSIENT_REASONS: [OmissionReason; 3] =
    [OmissionReason::Blocked, OmissionReason::FetchFailed, OmissionReason::NotFetched];

impl Frontier {
    /// Returns a row for each item and source that has no row in `pages`, sorted by key. The
    /// extraction accounts for the others.
    pub fn list_omissions(
        &self,
        sources: &[EnabledSource],
        targets: &[CrawlTarget],
        pages: &[Page],
    ) -> Vec<Omission> {
        let mut rows = Vec::new();
        // The items for which an identity provider may still supply ids.
        let mut unresolved_items = HashSet::<ItemId>::default();
        for source in sources {
            let source_pages = pages.iter().filter(|page| page.source == source.name());
            let items_with_page: HashSet<_> =
                source_pages.filter_map(|page| page.item_id).collect();
            for target in
                targets.iter().filter(|target| !items_with_page.contains(&target.items[0]))
            {
                let is_unresolved = unresolved_items.contains(&target.items[0]);
                let Some((reason, detail)) = self.diagnose_target(source, target, is_unresolved)
                else {
                    continue;
                };
                if source.is_identity_provider() && TRANSIENT_REASONS.contains(&reason) {
                    unresolved_items.insert(target.items[0]);
                }
                rows.extend(target.items.iter().map(|&item_id| Omission {
                    detail: detail.clone(),
                    ..Omission::new(item_id, OmittedPart::Record, source.name(), reason)
                }));
            }
        }
        rows.sort_by(Row::compare);
        rows
    }

    /// Returns `None` if the source has a bulk file, in which the extraction looks for `target`.
    fn diagnose_target(
        &self,
        source: &EnabledSource,
        target: &CrawlTarget,
        is_unresolved: bool,
    ) -> Option<Finding> {
        let config = &source.config;
        let state = self.get_state(config);
        let keys = self.resolve_required_resources(source, target);
        if keys.iter().any(|key| {
            key.kind == ResourceKind::BulkFile && state.get_stored_response(key).is_some()
        }) {
            return None;
        }

        let findings = keys.iter().map(|key| diagnose_resource(state, key));
        let finding =
            findings.min_by_key(|(reason, _)| PRIORITIES.iter().position(|r| r == reason));
        Some(match finding {
            None | Some((OmissionReason::NotFetched, _)) if !config.is_fetch_enabled => {
                (OmissionReason::NotFound, Some("no page in `held` describes it".into()))
            }
            None if is_unresolved => {
                (OmissionReason::NotFetched, Some("its id has not been looked up yet".into()))
            }
            None => (OmissionReason::NoId, None),
            Some((OmissionReason::NotFetched, _))
                if let Some(backoff) = self.find_backoff(config)
                    && backoff.get_remaining_time().is_some() =>
            {
                (OmissionReason::Blocked, Some(redact_message(&backoff.to_string())))
            }
            Some(finding) => finding,
        })
    }
}

fn diagnose_resource(state: &CrawlState, key: &ResourceKey) -> Finding {
    let Some(outcome) = state.get_last_outcome(key) else {
        return (OmissionReason::NotFetched, None);
    };
    if let Some(identity) = state.get_identity(key) {
        return (OmissionReason::Namesake, Some(describe_subject(identity)));
    }
    let stored_detail = state.get_stored_result(key).and_then(|result| result.detail.clone());
    let detail = state.describe_status(key).or(stored_detail);
    match outcome {
        _ if is_host_failure(outcome) => (OmissionReason::Blocked, Some(outcome.to_string())),
        Outcome::Disallowed => (OmissionReason::Disallowed, None),
        Outcome::Failed | Outcome::Redirected => (OmissionReason::FetchFailed, detail),
        Outcome::Outdated => (OmissionReason::NotFetched, None),
        Outcome::Rejected => (OmissionReason::ParseError, detail),
        // This includes a search that succeeded, but found nothing.
        _ => (OmissionReason::NotFound, detail),
    }
}

/// Names the work that a page describes instead of the expected film.
pub fn describe_subject(identity: &Identity) -> String {
    let title = identity.titles.first().map_or("an untitled work", String::as_str);
    let year = identity.year.map(|year| year.to_string());
    let qualifiers: Vec<_> = year.into_iter().chain(identity.ids.get("imdb").cloned()).collect();
    if qualifiers.is_empty() {
        return format!("the page describes {title}");
    }
    format!("the page describes {title} ({})", qualifiers.join(", "))
}
