//! The family page, and the family diagrams that the item page also displays.

use std::collections::{BTreeSet, HashMap};

use askama::Template;
use axum::{extract::Path, response::Response};
use guru_schema::{
    ItemId, Rationale,
    tables::{Family, Member, Title, edges_table},
};

use super::{
    layout::{Section, render_page},
    text,
};
use crate::{
    charts::{ArcDiagram, RowEdge},
    family_index::{get_canonical_seed, get_name},
    http_error::{HttpError, Result},
    item_reference::ItemReference,
    snapshot::LoadedSnapshot,
    state::SharedState,
};

/// The maximum number of members in a diagram on the item page. The family page has no limit.
const MAX_PREVIEW_MEMBERS: usize = 14;
/// A family is nearly a clique, so only this many of each member's heaviest edges are drawn.
const MAX_MEMBER_EDGES: usize = 3;
/// The corresponding limit for the focus item.
const MAX_FOCUS_EDGES: usize = 2 * MAX_PREVIEW_MEMBERS;
/// Exceeds every edge weight, so that the focus item sorts first.
const FOCUS_SORT_KEY: f32 = 2.0;

/// Edge weights, keyed by `(smaller id, larger id)`.
struct EdgeWeights(HashMap<(ItemId, ItemId), f32>);

impl EdgeWeights {
    fn get(&self, item_id: ItemId, other_id: ItemId) -> Option<f32> {
        self.0.get(&(item_id.min(other_id), item_id.max(other_id))).copied()
    }
}

/// A family's members and edges, arranged around one member: the focus item.
#[derive(Template)]
#[template(path = "charts/family.html")]
pub struct FamilyDiagram {
    rationale: Rationale,
    /// The focus item, then the other members in descending order of edge weight to it.
    members: Vec<(Title, Option<f32>)>,
    arcs: ArcDiagram,
}

impl FamilyDiagram {
    fn new(
        snapshot: &LoadedSnapshot,
        family: &[Member],
        focus_id: ItemId,
        max_members: usize,
    ) -> Result<Self> {
        let rationale = family[0].rationale;
        let mut item_ids: Vec<ItemId> = family.iter().map(|member| member.item_id).collect();
        let edges = snapshot.recommender.snapshot.lookup(
            edges_table(rationale),
            "src",
            item_ids.clone(),
        )?;
        let weights =
            EdgeWeights(edges.iter().map(|edge| ((edge.src, edge.dst), edge.weight)).collect());

        let sort_key = |item_id| {
            if item_id == focus_id {
                return FOCUS_SORT_KEY;
            }
            weights.get(focus_id, item_id).unwrap_or(0.0)
        };
        item_ids.sort_by(|&left, &right| sort_key(right).total_cmp(&sort_key(left)));
        item_ids.truncate(max_members);

        let mut members = Vec::new();
        for &item_id in &item_ids {
            members.push((snapshot.require_item(item_id)?.clone(), weights.get(focus_id, item_id)));
        }
        let visible_edges = select_visible_edges(&item_ids, focus_id, &weights);
        let arcs = ArcDiagram::new(item_ids.len(), &visible_edges, Some(0));
        Ok(Self { rationale, members, arcs })
    }
}

/// Returns the union of each item's heaviest edges. Rows are indices into `item_ids`.
fn select_visible_edges(
    item_ids: &[ItemId],
    focus_id: ItemId,
    weights: &EdgeWeights,
) -> Vec<RowEdge> {
    let mut visible_edges = Vec::new();
    for (row, &item_id) in item_ids.iter().enumerate() {
        let mut item_edges = Vec::new();
        for (other_row, &other_id) in item_ids.iter().enumerate() {
            if let Some(weight) = weights.get(item_id, other_id) {
                item_edges.push(RowEdge::new(row, other_row, weight));
            }
        }
        item_edges.sort_by(|left, right| right.weight.total_cmp(&left.weight));
        item_edges.truncate(if item_id == focus_id { MAX_FOCUS_EDGES } else { MAX_MEMBER_EDGES });
        visible_edges.extend(item_edges);
    }
    visible_edges.sort_by_key(|edge| (edge.upper_row, edge.lower_row));
    visible_edges.dedup();
    visible_edges
}

/// An item's families under one rationale: a diagram of one, and links to the others.
pub struct FamilyPreview<'a> {
    /// The family in `diagram`. Its seed is the item itself if the item seeds a family.
    pub family: &'a Family,
    pub diagram: FamilyDiagram,
    /// Each other distinct family with the title of its seed, sorted by name.
    pub other_families: Vec<(&'a Family, String)>,
}

/// Returns a preview for each rationale under which `item_id` belongs to a family.
pub fn load_family_previews(
    snapshot: &LoadedSnapshot,
    item_id: ItemId,
) -> Result<Vec<FamilyPreview<'_>>> {
    let recommender = &snapshot.recommender;
    let index = snapshot.load_family_index()?;
    let members_by_family = recommender.read_families(item_id)?;
    let mut previews = Vec::new();
    for &rationale in &recommender.rationales {
        let mut families: Vec<&Family> = members_by_family
            .keys()
            .filter(|(family_rationale, _)| *family_rationale == rationale)
            .filter_map(|&(_, seed_id)| index.get_family(rationale, seed_id))
            .collect();
        families.sort_by_key(|family| (family.seed_id != item_id, get_name(family)));
        let mut canonical_seeds = BTreeSet::new();
        families.retain(|family| canonical_seeds.insert(get_canonical_seed(family)));
        let Some((family, other_families)) = families.split_first() else { continue };

        let members = &members_by_family[&(rationale, family.seed_id)];
        previews.push(FamilyPreview {
            family,
            diagram: FamilyDiagram::new(snapshot, members, item_id, MAX_PREVIEW_MEMBERS)?,
            other_families: other_families
                .iter()
                .map(|&other| (other, recommender.titles.format_item(other.seed_id)))
                .collect(),
        });
    }
    Ok(previews)
}

#[derive(Template)]
#[template(path = "family.html")]
struct FamilyPage<'a> {
    noun: &'a str,
    seed: &'a Title,
    family: &'a Family,
    diagram: FamilyDiagram,
}

pub async fn show_family(
    state: SharedState,
    Path((rationale_name, seed)): Path<(String, ItemReference)>,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let recommender = &snapshot.recommender;
            let rationale = Rationale::find_by_name(&recommender.rationales, &rationale_name)
                .map_err(HttpError::not_found)?;
            let seed_id = snapshot.resolve_linked_item(&seed)?;
            let seed = snapshot.require_item(seed_id)?;
            let family = snapshot.load_family_index()?.get_family(rationale, seed_id);
            let members = recommender.read_families(seed_id)?.remove(&(rationale, seed_id));
            let Some((family, members)) = family.zip(members) else {
                let name = text::name_rationale(&rationale);
                let message = format!("{} has no {name} family.", seed.title);
                return Err(HttpError::not_found(message));
            };

            let diagram = FamilyDiagram::new(&snapshot, &members, seed_id, members.len())?;
            let page = FamilyPage { noun: snapshot.noun(), seed, family, diagram };
            let title = text::capitalize(get_name(family));
            render_page(&snapshot, Section::Families, &title, &page)
        })
        .await
}
