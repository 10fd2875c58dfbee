//! The ranker's signal for a custom rationale.

use guru_schema::tables::{MODEL, TEXT_FACTORS};

use super::*;

const SIGNAL: &str = "rationale:style";
const FILM_COUNT: i32 = 150;

fn write_vectors(project: &Project, vectors: impl Iterator<Item = (i32, Vec<f32>)>) {
    let rows = vectors.map(|(item_id, vector)| format!("{item_id},\"{vector:?}\"\n"));
    project.write("vectors.csv", format!("item_id,vector\n{}", String::from_iter(rows)));
}

/// Returns the published sample, whose next run reads `vectors.csv`.
fn create_project(extra_settings: &str) -> Project {
    let project = Project::with_published_sample();
    project.append("pipelines.toml", "rationales.style.vectors = 'vectors.csv'\n");
    project.append("pipelines.toml", extra_settings);
    project
}

/// All values are positive, so the raw cosine of any two vectors is high.
fn generate_random_vectors(dimension_count: usize) -> impl Iterator<Item = (i32, Vec<f32>)> {
    (1..=FILM_COUNT).map(move |item_id| {
        let mut rng = guru_schema::random::create_item_rng(ItemId(item_id));
        (item_id, (0..dimension_count).map(|_| rng.f32()).collect())
    })
}

fn read_text_vectors(project: &Project) -> impl Iterator<Item = (i32, Vec<f32>)> + use<> {
    project.read_table(TEXT_FACTORS).into_iter().map(|row| (row.item_id.0, row.vector))
}

fn read_weight(project: &Project) -> f32 {
    project.read_table(MODEL).iter().find(|row| row.signal == SIGNAL).unwrap().weight
}

fn list_top_pairs(project: &Project) -> Vec<(i32, i32)> {
    let rows = project.read_table(SIMILAR).into_iter().filter(|row| row.rank <= 10);
    rows.map(|row| (row.item_id.0, row.similar_id.0)).collect()
}

#[test]
fn random_vectors_barely_change_the_lists() {
    let project = create_project("");
    let expected = list_top_pairs(&project);
    for dimension_count in [2, 200] {
        write_vectors(&project, generate_random_vectors(dimension_count));
        project.assert_success(&["run", "--accept", "rows"]);
        let kept_count =
            list_top_pairs(&project).iter().filter(|pair| expected.contains(pair)).count();
        assert!(kept_count * 100 >= expected.len() * 95, "{kept_count} of {}", expected.len());
    }
}

#[test]
fn replacing_random_vectors_by_informative_ones_raises_their_weight() {
    let project = create_project("incremental.enabled = true\n");
    write_vectors(&project, generate_random_vectors(16));
    project.run();
    let random_weight = read_weight(&project);
    write_vectors(&project, read_text_vectors(&project));
    project.assert_success(&["run", "--accept", "rows"]);
    assert!(read_weight(&project) > 5.0 * random_weight);
}

#[test]
fn items_without_a_vector_keep_their_share_of_the_lists() {
    let project = create_project("");
    let count_odd_neighbours =
        || list_top_pairs(&project).iter().filter(|(_, id)| id % 2 == 1).count();
    let expected = count_odd_neighbours();
    write_vectors(&project, read_text_vectors(&project).filter(|(item_id, _)| item_id % 2 == 0));
    project.run();

    let actual = count_odd_neighbours();
    assert!(actual.abs_diff(expected) * 20 <= expected, "expected about {expected}, got {actual}");
    assert_scores_are_consistent(&open_recommender(&project));
}

#[test]
fn labels_raise_the_weight_of_vectors_that_predict_them() {
    const CLUSTER_COUNT: i32 = 10;
    let project = create_project("");
    let to_vector = |item_id: i32| {
        (
            item_id,
            (0..CLUSTER_COUNT).map(|axis| f32::from(axis == item_id % CLUSTER_COUNT)).collect(),
        )
    };
    write_vectors(&project, (1..=FILM_COUNT).map(to_vector));
    project.run();
    let default_weight = read_weight(&project);

    let mut labels = String::from("item_id,other_id,label\n");
    for item_id in 1..=100 {
        for offset in [20, 25, 30, 33] {
            let label = offset % CLUSTER_COUNT == 0;
            labels.push_str(&format!("{item_id},{},{label}\n", item_id + offset));
        }
    }
    project.write("labels.csv", labels).append("pipelines.toml", "labels = ['labels.csv']\n").run();
    assert!(read_weight(&project) > default_weight + 0.5);
}

#[test]
fn pair_with_or_without_vectors_has_its_stored_score_alone() {
    let project = create_project("");
    write_vectors(&project, read_text_vectors(&project).filter(|(item_id, _)| item_id % 4 != 0));
    project.run();
    item_scorer::assert_pairs_score_alone(&project);
}
