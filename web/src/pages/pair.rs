//! The page that says what two items share and what each signal adds to their score.

use askama::Template;
use axum::{extract::Path, response::Response};
use guru_recommend::{ranker::Method, reason::Comparison};
use guru_schema::{ItemId, Rationale, wording::format_list};
use guru_text::strip_series_suffix;

use super::{
    card::Card,
    layout::{Section, render_page},
    text,
};
use crate::{
    charts::StackedBar, http_error::Result, item_reference::ItemReference,
    snapshot::LoadedSnapshot, state::SharedState,
};

/// Contributions of smaller magnitude would be displayed as 0.00, and are omitted.
const MIN_VISIBLE_CONTRIBUTION: f32 = 0.005;

#[derive(Template)]
#[template(path = "pair.html")]
struct PairPage {
    cards: Vec<Card>,
    comparison: Comparison,
    score: PairScore,
}

impl PairPage {
    fn has_shared_story(&self) -> bool {
        let Comparison { topics, names, has_similar_synopses, keywords, .. } = &self.comparison;
        *has_similar_synopses || [topics, names, &keywords.safe].iter().any(|list| !list.is_empty())
    }

    /// Says why the stories have nothing in common.
    fn describe_unrelated_stories(&self) -> String {
        match self.cards.iter().map(|card| card.summary.short.is_some()).collect::<Vec<_>>()[..] {
            [false, false] => "Neither has a synopsis.".into(),
            [false, _] => format!("{} has no synopsis.", self.cards[0].title),
            [_, false] => format!("{} has no synopsis.", self.cards[1].title),
            _ => "Their synopses show no shared theme.".into(),
        }
    }

    fn describe_audience(&self) -> String {
        let audience = &self.comparison.audience;
        let verb = audience.verb.as_deref().unwrap_or("rated");
        let people = text::format_people(audience.user_count);
        if let Some(index) = audience.item_user_counts.iter().position(|&count| count == 0) {
            return format!("Nobody has {verb} {}.", self.cards[index].title);
        }
        match (audience.user_count, audience.fan_count) {
            (0, _) => format!("Nobody has {verb} both."),
            _ if audience.verb.is_some() => format!("{people} {verb} both."),
            (1, 0) => format!("{people} rated both, and did not like both."),
            (1, _) => format!("{people} rated both, and liked both."),
            (_, 0) => format!("{people} rated both, and none of them liked both."),
            (_, count) => {
                format!(
                    "{people} rated both, and {} of them liked both.",
                    text::format_number(count)
                )
            }
        }
    }

    /// Gives each item's own number of users, against which the overlap can be judged.
    fn describe_audience_sizes(&self) -> String {
        let audience = &self.comparison.audience;
        let [count, other_count] = audience.item_user_counts;
        let verb = audience.verb.as_deref().unwrap_or("rated");
        format!(
            "In all, {} {verb} {}, and {} {verb} {}.",
            text::format_people(count),
            strip_series_suffix(&self.cards[0].title),
            text::format_number(other_count),
            strip_series_suffix(&self.cards[1].title)
        )
    }
}

struct PairScore {
    /// In descending order of contribution.
    signals: Vec<SignalRow>,
    intercept: f32,
    total: f32,
}

struct SignalRow {
    description: String,
    contribution: f32,
    bar: StackedBar,
}

impl PairScore {
    fn compute(snapshot: &LoadedSnapshot, [item_id, other_id]: [ItemId; 2]) -> Result<Self> {
        let scorer =
            snapshot.recommender.load_item_scorer(Method::Learned, &[item_id, other_id])?;
        let mut contributions = scorer.explain_pairs(&[(item_id, other_id)]).concat();
        contributions.sort_by(|(_, left), (_, right)| right.total_cmp(left));

        let max_contribution = contributions.first().map_or(0.0, |&(_, value)| value);
        let verb = snapshot.recommender.item_schema.interaction_verb.as_deref();
        let mut signals = Vec::new();
        for &(name, contribution) in &contributions {
            if contribution.abs() >= MIN_VISIBLE_CONTRIBUTION {
                signals.push(SignalRow {
                    description: text::describe_signal(name, verb),
                    contribution,
                    bar: StackedBar::new(&[("plain", contribution)], max_contribution),
                });
            }
        }
        let intercept = scorer.sum_contributions(&[]);
        Ok(Self { signals, intercept, total: scorer.sum_contributions(&contributions) })
    }
}

pub async fn show_pair(
    state: SharedState,
    Path((item, other)): Path<(ItemReference, ItemReference)>,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let item_ids =
                [snapshot.resolve_linked_item(&item)?, snapshot.resolve_linked_item(&other)?];
            let page = PairPage {
                cards: Card::load_all(&snapshot, &item_ids)?,
                comparison: snapshot.recommender.compare_items(item_ids)?,
                score: PairScore::compute(&snapshot, item_ids)?,
            };
            let title = format!("{} and {}", page.cards[0].title, page.cards[1].title);
            render_page(&snapshot, Section::Browse, &title, &page)
        })
        .await
}
