//! The `subset` and `max_memory_gb` settings.

use guru_schema::tables::*;

use crate::support::Project;

#[test]
fn subset_edges_equal_those_of_the_full_catalogue() {
    let project = Project::with_sample();
    project.append("pipelines.toml", "preset = \"paper\"\n").run();
    let full_catalogue_edges = [EDGES_TEXT, EDGES_PROVENANCE, EDGES_RATINGS]
        .map(|table| (table, project.read_table(table)));
    let project = Project::with_sample();
    project.write(
        "subset.csv",
        format!("movieId\n{}", (1..=40).map(|id| format!("{id}\n")).collect::<String>()),
    );
    project.append("pipelines.toml", "preset = \"paper\"\nsubset = \"subset.csv\"\n").run();
    for (table, mut expected) in full_catalogue_edges {
        expected.retain(|edge| edge.dst.0 <= 40);
        let actual = project.read_table(table);
        assert!(!actual.is_empty() && actual.len() == expected.len());
        assert!(
            actual.iter().zip(&expected).all(
                |(a, b)| (a.src, a.dst) == (b.src, b.dst) && (a.weight - b.weight).abs() < 1e-5
            )
        );
    }
    assert!(
        project.read_table(SIMILAR).iter().all(|row| row.item_id.0 <= 40 && row.similar_id.0 <= 40)
    );
    project.append("subset.csv", "999\n").assert_failure(&["run"], &["subset.csv, line 42", "999"]);
}

#[test]
fn graph_over_max_memory_is_rejected_with_its_estimate() {
    let project = Project::with_sample();
    project.append("pipelines.toml", "preset = \"paper\"\nmax_memory_gb = 0.00001\n");
    project.assert_failure(
        &["run"],
        &["graph_ratings was not started", "2,235 edges", "max_memory_gb"],
    );
}
