//! `guru recommend`: runs the dialogue, interactively or from scripted answers.

mod interactive;
pub(super) mod results;
mod scripted;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use guru_recommend::{Condition, Filter, FilterScope, Polarity, Recommender, dialogue::MAX_PICKS};

use self::{
    results::{format_liked_titles, load_recommendations, print_recommendations},
    scripted::ScriptedAnswer,
};
use super::{
    GlobalArgs, SnapshotArgs,
    filter::{ExcludeArgs, WithArgs, report_shortfall, resolve_flag},
    title::resolve_title,
};
use crate::{output::print_item_json, prompt::is_interactive};

#[derive(Args)]
pub struct RecommendArgs {
    /// Title of a film you enjoyed. If omitted, you choose from a list of popular ones
    title: Vec<String>,
    #[command(flatten)]
    with_args: WithArgs,
    #[command(flatten)]
    exclude_args: ExcludeArgs,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    /// Skip the questions, and print recommendations immediately
    #[arg(long, conflicts_with_all = ["answer", "answers"])]
    no_questions: bool,
    /// Include only items with this topic, person, genre, decade ("1990s") or MPAA rating; commas mean "or"
    #[arg(long, value_name = "TRAIT")]
    want: Vec<String>,
    /// Exclude items with this topic, person, genre, decade or MPAA rating
    #[arg(long, value_name = "TRAIT")]
    avoid: Vec<String>,
    /// Answer to the next question: yes, no, any, or comma-separated options. Repeatable
    #[arg(long, conflicts_with = "answers")]
    answer: Vec<String>,
    /// File with one answer per line, or - for standard input
    #[arg(long, value_name = "FILE")]
    answers: Option<PathBuf>,
    /// Also print the full synopses, which may reveal endings
    #[arg(long)]
    spoilers: bool,
    /// Random seed, for reproducible recommendations
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl RecommendArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let recommender = self.snapshot_args.open_recommender()?;
        let filter = self.resolve_filter(&recommender)?;
        let with_items = self.with_args.resolve(&recommender)?;
        let random_seed = self.seed.unwrap_or_else(|| fastrand::u64(..));
        let starter_id = if !self.title.is_empty() {
            resolve_title(&recommender, &self.title.join(" "))?
        } else if let Some(&first_item) = with_items.first() {
            first_item
        } else {
            interactive::select_starter(&recommender, random_seed)?
        };

        let scripted_answers = self.load_scripted_answers()?;
        let should_prompt = is_interactive() && !self.no_questions && scripted_answers.is_none();
        let mut dialogue =
            if should_prompt || scripted_answers.is_some() || !filter.conditions.is_empty() {
                recommender.start_dialogue_with(starter_id, &with_items)?
            } else {
                recommender.start_dialogue_without_preferences(starter_id, &with_items)?
            };
        let liked_titles = format_liked_titles(&recommender, dialogue.liked_items());
        recommender.filter_dialogue(&mut dialogue, &filter)?;
        if let Some(answers) = &scripted_answers {
            scripted::apply_answers(&mut dialogue, answers)?;
        } else if should_prompt {
            interactive::ask_questions(&mut dialogue, &liked_titles)?;
        }

        let picks = recommender.select_picks(&dialogue, random_seed)?;
        let recommendations = load_recommendations(&recommender, picks.items, self.spoilers)?;
        if let Some(shortfall) = picks.shortfall {
            let reason = shortfall.describe(&liked_titles);
            report_shortfall(global_args, &filter, recommendations.len(), MAX_PICKS, &reason);
        }

        if global_args.json {
            return Ok(print_item_json(&recommender.keys, &recommendations)?);
        }
        print_recommendations(&recommender, dialogue.liked_items(), &recommendations)?;
        if should_prompt && !self.spoilers {
            interactive::prompt_for_full_synopses(&recommender, &recommendations)?;
        }
        Ok(())
    }

    fn resolve_filter(&self, recommender: &Recommender) -> Result<Filter> {
        let scope = FilterScope::AnyAttribute;
        let mut conditions = Vec::new();
        for text in &self.want {
            conditions.push(resolve_flag(recommender, "--want", text, scope, Polarity::Include)?);
        }
        for text in &self.avoid {
            conditions.push(resolve_flag(recommender, "--avoid", text, scope, Polarity::Exclude)?);
        }
        let excluded_items = self.exclude_args.resolve(recommender)?;
        if !excluded_items.is_empty() {
            conditions.push(Condition::from_excluded_items(&excluded_items));
        }
        Ok(Filter { conditions })
    }

    /// Returns the answers of `--answers` or `--answer`, or `None` if neither flag is given.
    fn load_scripted_answers(&self) -> Result<Option<Vec<ScriptedAnswer>>> {
        if let Some(path) = &self.answers {
            return Ok(Some(scripted::read_answer_file(path)?));
        }
        if self.answer.is_empty() {
            return Ok(None);
        }
        Ok(Some(scripted::collect_flag_answers(&self.answer)))
    }
}
