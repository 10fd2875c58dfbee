//! The result of a search, and the statistics stored in its [`Family`] and [`Member`] rows.

use guru_schema::{
    Rationale,
    tables::{Family, Member},
};

use crate::{Graph, Settings, graph::WEIGHT_SCALE};

/// The family of one seed.
pub(crate) struct SearchResult {
    pub seed: u32,
    /// All members, including the seed, sorted by node.
    pub members: Vec<ResultMember>,
    /// The number of members that are adjacent to the seed.
    pub seed_degree: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct ResultMember {
    pub node: u32,
    /// The fixed-point sum of the weights of the node's edges to the other members.
    pub internal_weight: u64,
}

impl SearchResult {
    /// Returns the fixed-point sum of the weights of all edges within the family.
    pub(crate) fn compute_total_weight(&self) -> u64 {
        self.members.iter().map(|member| member.internal_weight).sum::<u64>() / 2
    }

    /// Iterates over the indices into `members`, except that of the seed.
    pub(crate) fn iter_non_seed_indices(&self) -> impl Iterator<Item = usize> {
        (0..self.members.len()).filter(|&index| self.members[index].node != self.seed)
    }

    /// Returns the row of the family, and those of its members.
    pub(crate) fn build_rows(
        &self,
        graph: &Graph,
        settings: &Settings,
        rationale: Rationale,
    ) -> (Family, Vec<Member>) {
        let seed_id = graph.item_id(self.seed);
        let size = self.members.len();
        // Each member is compared with the other members, as a sample of the other nodes.
        let sample_size = (size - 1) as f64;
        let population_size = (graph.node_count() - 1) as f64;

        let mut member_rows = Vec::with_capacity(size);
        let mut seed_z = None;
        let mut member_z_scores = Vec::with_capacity(size);
        for member in &self.members {
            let internal_weight = member.internal_weight as f64;
            let summary = graph.summaries[member.node as usize];
            let population = Population {
                size: population_size,
                sum: summary.weight_sum as f64,
                squared_sum: summary.squared_weight_sum,
            };
            let z_score = compute_random_set_z(internal_weight, sample_size, population);
            if member.node == self.seed {
                seed_z = z_score;
            } else {
                member_z_scores.extend(z_score);
            }
            member_rows.push(Member {
                rationale,
                seed_id,
                item_id: summary.item_id,
                mean_weight: (internal_weight / sample_size / WEIGHT_SCALE) as f32,
                z: z_score.map(|z| z as f32),
            });
        }

        let total_weight = self.compute_total_weight();
        let pair_count = sample_size * (sample_size + 1.0) / 2.0;
        let edge_count = pair_count - sample_size + self.seed_degree as f64;
        let family = Family {
            rationale,
            seed_id,
            size: size as i32,
            density: edge_count / pair_count,
            mean_weight: total_weight as f64 / WEIGHT_SCALE / pair_count,
            score: settings.compute_score(total_weight, size),
            name: None,
            canonical_seed_id: None,
            seed_z,
            member_z: compute_mean(&member_z_scores),
        };
        (family, member_rows)
    }
}

fn compute_mean(values: &[f64]) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    Some(values.iter().sum::<f64>() / values.len() as f64)
}

/// The count, sum and sum of squares of a population of values.
struct Population {
    size: f64,
    sum: f64,
    squared_sum: f64,
}

/// Returns the z-score of a sample's mean among random samples of `sample_size` values drawn from
/// `population` without replacement (Newton et al. 2007), or `None` if their variance is negligible.
fn compute_random_set_z(sample_sum: f64, sample_size: f64, population: Population) -> Option<f64> {
    let mean = population.sum / population.size;
    let population_variance = population.squared_sum / population.size - mean * mean;
    let variance = population_variance * (population.size - sample_size)
        / ((population.size - 1.0) * sample_size);
    if variance > 1e-12 * mean * mean {
        Some((sample_sum / sample_size - mean) / variance.sqrt())
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_set_z_matches_closed_form() {
        // The sample {0.4, 0.7, 0.9} from the population {0, 0, 0, 0.1, 0.2, 0.4, 0.7, 0.9}.
        let population = Population { size: 8.0, sum: 2.3, squared_sum: 1.51 };
        assert!((compute_random_set_z(2.0, 3.0, population).unwrap() - 2.385_667).abs() < 1e-6);
    }

    #[test]
    fn random_set_z_is_undefined_for_entire_population() {
        let population = Population { size: 2.0, sum: 1.0, squared_sum: 0.5 };
        assert_eq!(compute_random_set_z(1.0, 2.0, population), None);
        let population = Population { size: 1.0, sum: 1.0, squared_sum: 1.0 };
        assert_eq!(compute_random_set_z(1.0, 1.0, population), None);
    }
}
