//! The dependency graph of stages. A stage depends on every other stage that writes one of its inputs.
//!
//! A set of stages is a mask: one `bool` for each stage, in topological order.

use super::Stage;

/// Sorts `stages` by depth in the dependency graph, keeping the given order within a level.
///
/// # Panics
///
/// If the dependencies form a cycle.
pub fn sort_topologically(mut stages: Vec<Stage<'_>>) -> Vec<Stage<'_>> {
    let mut sorted_stages = Vec::with_capacity(stages.len());
    while !stages.is_empty() {
        let is_ready = |stage: &Stage| !stages.iter().any(|other| stage.depends_on(other));
        let mut ready_flags = Vec::from_iter(stages.iter().map(is_ready)).into_iter();
        let previous_count = sorted_stages.len();
        sorted_stages.extend(stages.extract_if(.., |_| ready_flags.next() == Some(true)));
        assert!(
            sorted_stages.len() > previous_count,
            "dependency cycle among {:?}",
            Vec::from_iter(stages.iter().map(|stage| &stage.name))
        );
    }
    sorted_stages
}

/// Adds to `mask` the transitive dependencies of its stages.
pub fn include_ancestors(stages: &[Stage], mask: &mut [bool]) {
    for (index, stage) in stages.iter().enumerate().rev() {
        mask[index] |= (index + 1..stages.len())
            .any(|downstream| mask[downstream] && stages[downstream].depends_on(stage));
    }
}

/// Adds to `mask` the transitive dependents of its stages.
pub fn include_descendants(stages: &[Stage], mask: &mut [bool]) {
    for (index, stage) in stages.iter().enumerate() {
        mask[index] |=
            (0..index).any(|upstream| mask[upstream] && stage.depends_on(&stages[upstream]));
    }
}
