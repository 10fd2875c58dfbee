//! Selecting a subset of a pipeline's stages.

use anyhow::{Result, ensure};

use super::{Stage, dag};

/// The stages to bring up to date. The default selects all of them.
///
/// Each name is a stage, or a group: `graph` matches every stage whose name starts with `graph_`.
#[derive(Clone, Debug, Default)]
pub struct StageSelection {
    /// Selects only this stage. Overrides `from` and `to`.
    pub only: Option<String>,
    /// Limits the selection to this stage and its transitive dependents.
    pub from: Option<String>,
    /// Limits the selection to this stage and its transitive dependencies.
    pub to: Option<String>,
    /// Builds the selected stages even if they are up to date.
    pub force: bool,
}

impl StageSelection {
    /// Returns whether each of `stages`, which must be in topological order, is selected.
    pub(crate) fn to_mask(&self, stages: &[Stage]) -> Result<Vec<bool>> {
        if self.only.is_some() {
            return match_stages(stages, self.only.as_deref());
        }
        let mut from_mask = match_stages(stages, self.from.as_deref())?;
        dag::include_descendants(stages, &mut from_mask);
        let mut to_mask = match_stages(stages, self.to.as_deref())?;
        dag::include_ancestors(stages, &mut to_mask);

        let mask: Vec<_> =
            (0..stages.len()).map(|index| from_mask[index] && to_mask[index]).collect();
        ensure!(
            mask.contains(&true),
            "no stage is both downstream of --from {} and upstream of --to {}",
            self.from.as_deref().unwrap_or_default(),
            self.to.as_deref().unwrap_or_default()
        );
        Ok(mask)
    }
}

/// Returns the mask of the stage `name` or, if there is none, of the group `name`. `None` matches
/// every stage.
fn match_stages(stages: &[Stage], name: Option<&str>) -> Result<Vec<bool>> {
    let Some(name) = name else { return Ok(vec![true; stages.len()]) };
    let stage_names: Vec<&str> = stages.iter().map(|stage| stage.name.as_str()).collect();
    if stage_names.contains(&name) {
        return Ok(stage_names.iter().map(|&stage_name| stage_name == name).collect());
    }
    let mask: Vec<bool> = stage_names
        .iter()
        .map(|stage_name| stage_name.split_once('_').is_some_and(|(group, _)| group == name))
        .collect();
    ensure!(
        mask.contains(&true),
        "there is no stage `{name}`; expected one of {}",
        stage_names.join(", ")
    );
    Ok(mask)
}
