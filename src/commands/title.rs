//! Resolves a title argument to an item, and formats an item's title.

use anyhow::{Result, bail};
use guru_recommend::{Recommender, TitleMatch, format_title};
use guru_schema::ItemId;

use crate::{
    output::sanitize_for_terminal,
    prompt::{is_interactive, select_option},
};

/// Returns the item that `query` identifies, by title or by a key such as an ISBN. An ambiguous
/// `query` causes a prompt in an interactive session, and an error otherwise.
pub fn resolve_title(recommender: &Recommender, query: &str) -> Result<ItemId> {
    let noun = &recommender.item_schema.noun;
    match recommender.find_item(query)? {
        TitleMatch::Unique(title) => Ok(title.item_id),
        TitleMatch::Approximate(title) => {
            let message = format!("\"{query}\" matches {}.", format_title(title));
            eprintln!("{}", sanitize_for_terminal(&message));
            Ok(title.item_id)
        }
        TitleMatch::NotFound => {
            bail!("no {noun} in the lake is called anything like \"{query}\"; try fewer words")
        }
        TitleMatch::Ambiguous(titles) => {
            let options: Vec<String> = titles
                .iter()
                .map(|title| {
                    format!("{}  #{}", format_title(title), recommender.keys.get_key(title.item_id))
                })
                .collect();
            if !is_interactive() {
                bail!(
                    "\"{query}\" does not identify one {noun}; give the full title and year, or the '#' and key, of one of these:\n  {}",
                    options.join("\n  ")
                );
            }
            let index = select_option(&format!("Which {noun} do you mean?"), &options)?;
            Ok(titles[index].item_id)
        }
    }
}

/// Returns the title and year of `item_id`, without control characters.
pub fn format_title_for_terminal(recommender: &Recommender, item_id: ItemId) -> String {
    sanitize_for_terminal(&recommender.titles.format_item(item_id))
}
