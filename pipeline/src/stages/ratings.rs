//! The stages that derive popularity, biases and latent factors from ratings.

use std::collections::HashSet;

use anyhow::Result;
use guru_features::{Biases, FactorInputs, Factorisation};
use guru_schema::{Change, ItemIndex, tables::*};
use guru_vectors::RatingMatrix;
use serde_json::json;

use crate::{
    Config,
    scheduler::{
        Stage, StageContext,
        write_mode::{KeepPrevious, Overwrite, ReplaceChangedItems},
    },
};

/// The crawl depends on this stage. It is separate from `biases`, which depends on the crawl
/// through `basis`.
pub fn declare_popularity_stage() -> Stage<'static> {
    Stage::new("features_popularity", build_popularity).input(RATINGS).output(POPULARITY)
}

fn build_popularity(context: &mut StageContext) -> Result<()> {
    let rating_counts = guru_features::count_ratings(&context.inputs.read(RATED_ITEM_IDS)?);
    context.write(POPULARITY, rating_counts, Overwrite)
}

pub fn declare_biases_stage(config: &Config) -> Stage<'static> {
    let is_implicit =
        config.pipeline.interactions.as_ref().is_some_and(|input| !input.feedback.is_explicit());
    Stage::new("biases", move |context| build_biases(context, is_implicit))
        .incremental()
        .input(RATINGS)
        .output(RATING_SCALE)
        .output(ITEM_BIASES)
        .output(USER_BIASES)
        .settings(json!({ "implicit": is_implicit }))
}

fn build_biases(context: &mut StageContext, is_implicit: bool) -> Result<()> {
    let previous_scale = context.read_previous_output(RATING_SCALE)?.unwrap_or_default();
    let previous_scale = previous_scale.into_iter().next().unwrap_or_default();
    let previous_biases = Biases {
        scale: RatingScale { implicit: Some(is_implicit), ..previous_scale },
        items: context.read_previous_output(ITEM_BIASES)?.unwrap_or_default(),
        users: context.read_previous_output(USER_BIASES)?.unwrap_or_default(),
    };
    let biases = match context.diff_input(RATING_VALUES)? {
        Some(changes) => {
            let [removed_ratings, added_ratings] = Change::split_removed_added(changes);
            previous_biases.apply_changes(&added_ratings, &removed_ratings)
        }
        None => {
            previous_biases.reset_counts().apply_changes(&context.inputs.read(RATING_VALUES)?, &[])
        }
    };
    context.write(RATING_SCALE, vec![biases.scale], Overwrite)?;
    context.write(ITEM_BIASES, biases.items, Overwrite)?;
    context.write(USER_BIASES, biases.users, Overwrite)
}

pub fn declare_features_stage(config: &Config) -> Stage<'_> {
    let settings = &config.pipeline.features;
    let stage = Stage::new("features_ratings", |context| build_factors(context, settings))
        .incremental()
        .input(RATING_SCALE)
        .input(ITEM_BIASES)
        .input(USER_BIASES)
        .output(AUDIENCE_FACTORS)
        .output(TASTE_FACTORS)
        .state_output(USER_FACTORS)
        .settings(json!({
            "audience_dimensions": settings.audience_dimensions,
            "factorisation": settings.factorisation,
        }));
    if settings.factorisation == Factorisation::Plain {
        // Plain factors are centred on the mean of all items, so every item is recomputed.
        stage.input(RATINGS)
    } else {
        stage.per_item_input(RATING_VALUES)
    }
}

fn build_factors(context: &mut StageContext, settings: &guru_features::Settings) -> Result<()> {
    let item_biases = context.read_changed_items(ITEM_BIASES)?;
    let user_biases = context.inputs.read(USER_BIASES)?;
    let items: ItemIndex = item_biases.iter().map(|bias| bias.item_id).collect();
    let ratings = RatingMatrix::new(
        &items,
        &context.read_changed_items_unordered(RATING_VALUES)?,
        context.inputs.read_single_row(RATING_SCALE)?,
    );
    let inputs = FactorInputs {
        items: &items,
        ratings,
        item_biases: &item_biases,
        user_biases: &user_biases,
        factorisation: settings.factorisation,
    };

    let factors = match context.read_previous_output(USER_FACTORS)? {
        Some(user_factors) => inputs.fold_in_items(user_factors),
        None => inputs.compute_factors(settings.audience_dimensions),
    };
    context.write(AUDIENCE_FACTORS, factors.audiences, ReplaceChangedItems)?;
    context.write(TASTE_FACTORS, factors.tastes, ReplaceChangedItems)?;
    write_user_factors(context, factors.users, &user_biases)
}

/// Writes the `factors` of the users who still have a rating, which are those in `user_biases`.
fn write_user_factors(
    context: &mut StageContext,
    mut factors: Vec<UserFactors>,
    user_biases: &[UserBias],
) -> Result<()> {
    let original_count = factors.len();
    let current_users: HashSet<_> = user_biases.iter().map(|bias| bias.user_id).collect();
    factors.retain(|row| current_users.contains(&row.user_id));
    if factors.len() == original_count {
        context.write(USER_FACTORS, factors, KeepPrevious)
    } else {
        context.write(USER_FACTORS, factors, Overwrite)
    }
}
