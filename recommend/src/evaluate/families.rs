//! Quality metrics of each graph and its families.

use foldhash::{HashMap, HashSet};
use guru_lake::Result;
use guru_schema::{ItemId, Rationale, tables::*};
use serde::Serialize;

use super::metrics::compute_jaccard;
use crate::{Recommender, TitleIndex, store::ItemReader};

/// The minimum size of a family that counts towards [`FamilyQuality::with_family`].
const MIN_USEFUL_SIZE: i32 = 5;

/// The metrics of one graph and its families.
#[derive(Debug, Serialize)]
pub struct FamilyQuality {
    /// The graph's rationale.
    pub rationale: Rationale,
    /// The number of items with an edge, each of which seeds one family.
    pub nodes: usize,
    /// The number of edges.
    pub edges: usize,
    /// The mean edge weight of the graph.
    pub edge_weight: f64,
    /// The mean size of all families.
    pub size: f64,
    /// The mean density of all families.
    pub density: f64,
    /// The mean, over all families, of the mean edge weight.
    pub weight: f64,
    /// The mean score of all families.
    pub score: f64,
    /// The number of evaluated seeds. The following fields cover only their families.
    pub seeds: usize,
    /// The mean family size.
    pub seed_size: f64,
    /// The mean Jaccard coefficient between the categories of a seed and of its family's other
    /// members.
    pub genre_overlap: f64,
    /// The largest share of the families that any one item belongs to.
    pub magnet: f64,
    /// The share of the seeds whose family has at least five members.
    pub with_family: f64,
}

/// Returns the metrics of each graph. The evaluated seeds are the items with at least `min_ratings`
/// ratings, or all items if there are none.
pub fn evaluate_families(
    recommender: &Recommender,
    min_ratings: i32,
) -> Result<Vec<FamilyQuality>> {
    let reader = recommender.as_reader();
    let evaluator = FamilyEvaluator {
        categories: read_categories(reader)?,
        seeds: select_seeds(reader.titles, min_ratings),
        families: reader.snapshot.read(FAMILIES)?,
        members: reader.snapshot.read(FAMILY_MEMBERS)?,
    };

    let mut qualities = Vec::new();
    for &rationale in &recommender.rationales {
        let edges = reader.snapshot.read(edges_table(rationale))?;
        qualities.push(evaluator.evaluate_graph(rationale, &edges));
    }
    Ok(qualities)
}

/// Returns each item's categories from `catalogue` if that has any, and otherwise from `facts`.
fn read_categories(reader: ItemReader) -> Result<HashMap<ItemId, Vec<String>>> {
    let catalogue = reader.snapshot.read(CATALOGUE)?;
    let mut categories: HashMap<ItemId, Vec<String>> =
        catalogue.into_iter().map(|row| (row.item_id, row.genres)).collect();
    if reader.item_schema.is_category_in_catalogue() && !categories.values().all(Vec::is_empty) {
        return Ok(categories);
    }

    categories.values_mut().for_each(Vec::clear);
    for fact in reader.snapshot.read(FACT_VALUES)? {
        if fact.field == reader.item_schema.category {
            categories.entry(fact.item_id).or_default().push(fact.value.into());
        }
    }
    Ok(categories)
}

fn select_seeds(titles: &TitleIndex, min_ratings: i32) -> HashSet<ItemId> {
    let items = titles.as_slice().iter().map(|title| title.item_id);
    let seeds: HashSet<ItemId> =
        items.clone().filter(|&item| titles.rating_count(item) >= min_ratings).collect();
    if seeds.is_empty() { items.collect() } else { seeds }
}

/// The inputs that the graphs' evaluations share.
struct FamilyEvaluator {
    categories: HashMap<ItemId, Vec<String>>,
    seeds: HashSet<ItemId>,
    families: Vec<Family>,
    members: Vec<Member>,
}

impl FamilyEvaluator {
    fn evaluate_graph(&self, rationale: Rationale, edges: &[Edge]) -> FamilyQuality {
        let families: Vec<&Family> =
            self.families.iter().filter(|family| family.rationale == rationale).collect();
        let seed_families: Vec<&Family> = families
            .iter()
            .copied()
            .filter(|family| self.seeds.contains(&family.seed_id))
            .collect();
        let members: Vec<&Member> = self
            .members
            .iter()
            .filter(|member| member.rationale == rationale && self.seeds.contains(&member.seed_id))
            .collect();

        let category_overlaps = members
            .chunk_by(|a, b| a.seed_id == b.seed_id)
            .map(|family_members| self.compute_category_overlap(family_members));
        let useful_family_count =
            seed_families.iter().filter(|family| family.size >= MIN_USEFUL_SIZE).count();
        FamilyQuality {
            rationale,
            nodes: families.len(),
            edges: edges.len(),
            edge_weight: compute_mean(edges.iter().map(|edge| edge.weight.into())),
            size: compute_mean(families.iter().map(|family| family.size.into())),
            density: compute_mean(families.iter().map(|family| family.density)),
            weight: compute_mean(families.iter().map(|family| family.mean_weight)),
            score: compute_mean(families.iter().map(|family| family.score)),
            seeds: self.seeds.len(),
            seed_size: compute_mean(seed_families.iter().map(|family| family.size.into())),
            genre_overlap: compute_mean(category_overlaps),
            magnet: count_max_memberships(&members) as f64 / seed_families.len().max(1) as f64,
            with_family: useful_family_count as f64 / self.seeds.len().max(1) as f64,
        }
    }

    /// `members` are the rows of one family.
    fn compute_category_overlap(&self, members: &[&Member]) -> f64 {
        let overlaps =
            members.iter().filter(|member| member.item_id != member.seed_id).map(|member| {
                compute_jaccard(
                    &self.categories[&member.seed_id],
                    &self.categories[&member.item_id],
                )
            });
        compute_mean(overlaps)
    }
}

/// Returns the largest number of rows in `members` that belong to one item.
fn count_max_memberships(members: &[&Member]) -> usize {
    let mut counts = HashMap::<ItemId, usize>::default();
    for member in members {
        *counts.entry(member.item_id).or_default() += 1;
    }
    counts.into_values().max().unwrap_or(0)
}

/// Returns 0 if `values` is empty.
fn compute_mean(values: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0_u32;
    for value in values {
        sum += value;
        count += 1;
    }
    sum / f64::from(count.max(1))
}
