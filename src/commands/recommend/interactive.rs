//! The prompts of `guru recommend`.

use anyhow::{Result, bail, ensure};
use console::style;
use guru_recommend::{
    Recommender,
    dialogue::{Answer, Dialogue, Question, STARTER_PAGE_SIZE},
};
use guru_schema::ItemId;

use super::results::Recommendation;
use crate::{
    commands::title::format_title_for_terminal,
    output::{outln, sanitize_for_terminal, wrap_text},
    prompt::{is_interactive, select_option, select_options},
};

/// Prompts for a starter, `STARTER_PAGE_SIZE` at a time. If the user has enjoyed none on a page, the
/// page is shown again with synopses.
pub fn select_starter(recommender: &Recommender, random_seed: u64) -> Result<ItemId> {
    let starter_ids = recommender.list_starters(random_seed)?;
    ensure!(
        !starter_ids.is_empty(),
        "the lake has no `{}` values to select starters from; give a title",
        recommender.item_schema.category
    );
    if !is_interactive() {
        let first_page = &starter_ids[..starter_ids.len().min(STARTER_PAGE_SIZE)];
        bail!(
            "there is no terminal to prompt on, so give a title, such as one of:\n  {}",
            format_titles(recommender, first_page).join("\n  ")
        );
    }

    let verb = recommender.item_schema.interaction_verb.as_deref().unwrap_or("enjoyed");
    for page in starter_ids.chunks(STARTER_PAGE_SIZE).cycle() {
        let prompt = format!("Which of these have you {verb}?");
        if let Some(item_id) = select_item(recommender, &prompt, page, "None of these")? {
            return Ok(item_id);
        }
        print_short_synopses(recommender, page)?;
        let prompt = "Which might you enjoy?";
        if let Some(item_id) = select_item(recommender, prompt, page, "Show me five more")? {
            return Ok(item_id);
        }
    }
    unreachable!("a cycle over a non-empty list does not end")
}

/// Prompts for the answer to each question until the dialogue has no more.
pub fn ask_questions(dialogue: &mut Dialogue, liked_titles: &str) -> Result<()> {
    eprintln!(
        "Starting from {}, there are {} prospects.",
        style(sanitize_for_terminal(liked_titles)).for_stderr().bold(),
        dialogue.prospect_count()
    );
    while let Some(question) = dialogue.next_question() {
        let answer = prompt_for_answer(&question)?;
        dialogue.apply_answer(&question, &answer);
    }
    eprintln!();
    Ok(())
}

/// Prints the full synopsis of each recommendation that the user selects, until they decline.
pub fn prompt_for_full_synopses(
    recommender: &Recommender,
    recommendations: &[Recommendation],
) -> Result<()> {
    let item_ids: Vec<ItemId> =
        recommendations.iter().map(|recommendation| recommendation.item_id).collect();
    let mut unread_synopses = Vec::new();
    for (&item_id, summary) in item_ids.iter().zip(recommender.read_summaries(&item_ids)?) {
        if let Some(synopsis) = summary.full {
            unread_synopses.push((recommender.titles.format_item(item_id), synopsis));
        }
    }

    while !unread_synopses.is_empty() {
        eprintln!();
        let mut options = vec!["No, thanks"];
        options.extend(unread_synopses.iter().map(|(title, _)| title.as_str()));
        let prompt = "Read a longer synopsis? Spoiler warning: it may give away the ending.";
        let option_index = select_option(prompt, &options)?;
        if option_index == 0 {
            break;
        }
        let (_, synopsis) = unread_synopses.remove(option_index - 1);
        outln!("\n{}", wrap_text(&synopsis, 3))?;
    }
    Ok(())
}

fn prompt_for_answer(question: &Question) -> Result<Answer> {
    if !question.options.is_empty() {
        let prompt = format!("{} (space ticks; tick none for no preference)", question.text);
        return Ok(Answer::Selected(select_options(&prompt, &question.options)?));
    }
    Ok(match select_option(&question.text, &["No preference", "Yes", "No"])? {
        0 => Answer::NoPreference,
        1 => Answer::Yes,
        _ => Answer::No,
    })
}

/// Prompts for one of `item_ids`. Returns `None` if the user selects `skip_label`.
fn select_item(
    recommender: &Recommender,
    prompt: &str,
    item_ids: &[ItemId],
    skip_label: &str,
) -> Result<Option<ItemId>> {
    let mut options = format_titles(recommender, item_ids);
    options.push(skip_label.into());
    let index = select_option(prompt, &options)?;
    Ok(item_ids.get(index).copied())
}

fn print_short_synopses(recommender: &Recommender, item_ids: &[ItemId]) -> Result<()> {
    for (&item_id, summary) in item_ids.iter().zip(recommender.read_summaries(item_ids)?) {
        let title = style(format_title_for_terminal(recommender, item_id)).for_stderr().bold();
        let synopsis = summary.short.as_deref().unwrap_or("No synopsis.");
        eprintln!("\n{title}\n{}", wrap_text(synopsis, 3));
    }
    eprintln!();
    Ok(())
}

fn format_titles(recommender: &Recommender, item_ids: &[ItemId]) -> Vec<String> {
    item_ids.iter().map(|&item_id| recommender.titles.format_item(item_id)).collect()
}
