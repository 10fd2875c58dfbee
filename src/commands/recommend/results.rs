//! The output of `guru recommend`.

use anyhow::Result;
use console::style;
use guru_recommend::{Recommender, dialogue::Pick};
use guru_schema::{ItemId, wording::format_list};
use serde::Serialize;

use crate::{
    commands::title::format_title_for_terminal,
    output::{outln, sanitize_for_terminal, wrap_text},
};

/// A recommended item with its title and synopsis.
#[derive(Serialize)]
pub struct Recommendation {
    pub item_id: ItemId,
    title: String,
    year: Option<i32>,
    reason: String,
    synopsis: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    full_synopsis: Option<String>,
}

/// Reads the title and short synopsis of each of `picks`, and the full synopsis if `include_spoilers`.
pub fn load_recommendations(
    recommender: &Recommender,
    picks: Vec<Pick>,
    include_spoilers: bool,
) -> Result<Vec<Recommendation>> {
    let item_ids: Vec<ItemId> = picks.iter().map(|pick| pick.item_id).collect();
    let summaries = recommender.read_summaries(&item_ids)?;

    let mut recommendations = Vec::new();
    for (pick, summary) in picks.into_iter().zip(summaries) {
        let title_row = recommender.titles.get(pick.item_id);
        recommendations.push(Recommendation {
            item_id: pick.item_id,
            title: title_row.map_or_default(|row| row.title.clone()),
            year: title_row.and_then(|row| row.year),
            reason: pick.reason,
            synopsis: summary.short,
            full_synopsis: if include_spoilers { summary.full } else { None },
        });
    }
    Ok(recommendations)
}

/// Returns the titles of `liked_items` as one phrase: "Alien (1979) and Heat (1995)".
pub fn format_liked_titles(recommender: &Recommender, liked_items: &[ItemId]) -> String {
    let titles = liked_items.iter().map(|&item_id| recommender.titles.format_item(item_id));
    format_list(&titles.collect::<Vec<_>>())
}

/// Prints `recommendations` as a numbered list.
pub fn print_recommendations(
    recommender: &Recommender,
    liked_items: &[ItemId],
    recommendations: &[Recommendation],
) -> Result<()> {
    if !recommendations.is_empty() {
        let liked_titles = format_liked_titles(recommender, liked_items);
        outln!("If you enjoyed {}:", sanitize_for_terminal(&liked_titles))?;
    }
    for (recommendation, rank) in recommendations.iter().zip(1..) {
        let title = style(format_title_for_terminal(recommender, recommendation.item_id)).bold();
        outln!("\n{rank}. {title}\n{}", wrap_text(&recommendation.reason, 3))?;
        if let Some(synopsis) = &recommendation.synopsis {
            outln!("{}", style(wrap_text(synopsis, 3)).dim())?;
        }
        if let Some(synopsis) = &recommendation.full_synopsis {
            outln!("\n   {}\n{}", style("Spoilers follow.").yellow(), wrap_text(synopsis, 3))?;
        }
    }
    Ok(())
}
