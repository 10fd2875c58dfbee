//! Custom rationales, which a file of embeddings defines.

use guru_schema::{
    Rationale,
    tables::{FAMILIES, FAMILY_MEMBERS, REJECTS, SIMILAR, edges_table},
};

use crate::support::Project;

const SETTINGS: &str = "rationales.poster.vectors = 'vectors.csv'\n";
const CLUSTER_COUNT: i32 = 15;

/// Formats a CSV row whose vector points near the axis `item_id % CLUSTER_COUNT`.
fn format_row(item_id: i32) -> String {
    let mut vector = [0.0; CLUSTER_COUNT as usize + 1];
    vector[(item_id % CLUSTER_COUNT) as usize] = 2.0;
    vector[CLUSTER_COUNT as usize] = f64::from(item_id) / 1000.0;
    format!("{item_id},\"{vector:?}\"\n")
}

fn create_project(extra_settings: &str) -> Project {
    let project = Project::with_sample();
    let rows: String = (1..=149).map(format_row).collect();
    project.write("vectors.csv", format!("item_id,vector\n{rows}"));
    project.append("pipelines.toml", &format!("{SETTINGS}{extra_settings}"));
    project
}

fn parse_rationale() -> Rationale {
    "poster".parse().unwrap()
}

#[test]
fn embeddings_get_a_graph_families_and_a_ranker_signal() {
    let project = create_project("rationales.poster.min_weight = 0.5\n");
    project.run();
    let edges = project.read_table(edges_table(parse_rationale()));
    assert_eq!(edges.len(), 14 * 45 + 36);
    assert!(edges.iter().all(|edge| (edge.dst.0 - edge.src.0) % CLUSTER_COUNT == 0));

    let mut families = project.read_table(FAMILIES);
    assert!(families.iter().all(|family| family.name.is_some()));
    families.retain(|family| family.rationale == parse_rationale());
    assert_eq!(families.len(), 149);
    for family in families {
        assert_eq!(family.canonical_seed_id.unwrap().0, (family.seed_id.0 - 1) % CLUSTER_COUNT + 1);
    }

    let neighbours = project.run_json(&["similar", "#1", "--rationale", "poster"]);
    let neighbour_ids = neighbours.as_array().unwrap().iter().map(|row| row["item_id"].as_i64());
    assert!(neighbour_ids.map(Option::unwrap).all(|id| id % i64::from(CLUSTER_COUNT) == 1));
    project.assert_failure(&["similar", "#1", "--rationale", "postr"], &["`postr`", "poster"]);
    project.assert_success(&["verify"]);

    // Without the rationale, its tables go, and fewer lists pair the items of one cluster.
    let count_cluster_pairs = || {
        let rows = project.read_table(SIMILAR).into_iter().filter(|row| row.rank <= 20);
        rows.filter(|row| (row.item_id.0 - row.similar_id.0) % CLUSTER_COUNT == 0).count()
    };
    let pair_count = count_cluster_pairs();
    project.edit("pipelines.toml", |text| text.replace("\nrationales.", "\n# rationales.")).run();
    assert!(count_cluster_pairs() < pair_count);
    assert!(project.read_table(FAMILY_MEMBERS).iter().all(|row| !row.rationale.is_custom()));
    assert!(!project.resolve_path("lake/latest/edges_poster").exists());
}

#[test]
fn a_new_vector_updates_only_its_own_graph() {
    let project = create_project("incremental.enabled = true\n");
    project.run();
    let built_stages = project.append("vectors.csv", &format_row(150)).run();
    assert!(built_stages.contains(&"graph_poster".into()), "{built_stages:?}");
    assert!(!built_stages.contains(&"ingest_records".into()), "{built_stages:?}");
    let edges = project.read_table(edges_table(parse_rationale()));
    assert!(edges.iter().any(|edge| (edge.src.0, edge.dst.0) == (135, 150)));
}

#[test]
fn invalid_vectors_are_rejected_and_unknown_items_are_skipped() {
    let project = create_project("");
    project.append("vectors.csv", &format!("150,\"[1, 2]\"\n{}", format_row(999))).run();
    let rejects = project.read_table(REJECTS);
    let rejects =
        Vec::from_iter(rejects.iter().map(|reject| (reject.line, reject.reason.as_str())));
    assert_eq!(rejects, [(151, "vector has 2 numbers, but most have 16")]);

    let rows: String = (1001..1100).map(format_row).collect();
    project.write("vectors.csv", format!("item_id,vector\n{rows}"));
    project.assert_failure(&["run"], &["vectors.csv", "not in the catalogue"]);

    for name in ["text", "Poster"] {
        let project = Project::with_sample();
        project.append("pipelines.toml", &SETTINGS.replace("poster", name));
        project.assert_failure(&["run"], &[name, "name"]);
    }
}
