//! A generated catalogue that is large enough for an approximate search to miss neighbours, and for
//! every shard to have work.

use std::fmt::Write;

use crate::support::Project;

const ITEM_COUNT: usize = 1200;
const CLUSTER_COUNT: usize = 12;
const USER_COUNT: usize = 600;
const VECTOR_LENGTH: usize = 16;

const SETTINGS: &str = "[pipelines.shop]
lake = \"lake\"
sources = []
items = 'items.csv'
interactions = 'ratings.csv'
available = 'available.csv'
rationales.cover.vectors = 'vectors.csv'
features.text_dimensions = 16
features.audience_dimensions = 16
graphs.text.neighbours = 8
graphs.provenance.neighbours = 8
graphs.ratings.neighbours = 8
rationales.cover.neighbours = 8
similar.neighbours = 10
";

/// Creates a project with ratings, synopses, a custom rationale and unavailable items.
pub fn create_project(neighbour_search: &str) -> Project {
    let mut rng = fastrand::Rng::with_seed(1);
    let available_ids = (1..=ITEM_COUNT).filter(|item_id| item_id % 5 != 0);
    let available_rows: String = available_ids.map(|item_id| format!("{item_id}\n")).collect();

    let project = Project::new();
    project
        .write("pipelines.toml", format!("{SETTINGS}neighbour_search = '{neighbour_search}'\n"))
        .write("items.csv", generate_items(&mut rng))
        .write("ratings.csv", generate_ratings(&mut rng))
        .write("vectors.csv", generate_vectors(&mut rng))
        .write("available.csv", format!("item_id\n{available_rows}"));
    project
}

/// Returns a number below `count` that is congruent to `cluster`, or one time in three any other.
fn sample_near_cluster(rng: &mut fastrand::Rng, cluster: usize, count: usize) -> usize {
    let number = rng.usize(..count);
    if rng.usize(..3) == 0 { number } else { number - number % CLUSTER_COUNT + cluster }
}

/// Spells `number` in syllables, so that it is tokenised as a word.
fn format_word(number: usize) -> String {
    const SYLLABLES: [&str; 10] = ["ba", "do", "fu", "ga", "ko", "lu", "ma", "no", "pu", "ra"];
    [100, 10, 1].map(|divisor| SYLLABLES[number / divisor % 10]).concat()
}

fn generate_items(rng: &mut fastrand::Rng) -> String {
    let mut csv = String::from("item_id,title,year,genres,directors,synopsis\n");
    for index in 0..ITEM_COUNT {
        let cluster = index % CLUSTER_COUNT;
        let year = rng.usize(1950..2020);
        let mut sample_word = |count| format_word(sample_near_cluster(rng, cluster, count));
        let title = format!("{} {}", sample_word(960), sample_word(960));
        let genre = ["Drama", "Comedy", "Horror", "Western"][cluster % 4];
        let director = format!("Ann {}", sample_word(240));
        let synopsis = Vec::from_iter((0..30).map(|_| sample_word(960))).join(" ");
        writeln!(csv, "{},{title},{year},{genre},{director},{synopsis}.", index + 1).unwrap();
    }
    csv
}

fn generate_ratings(rng: &mut fastrand::Rng) -> String {
    let mut csv = String::from("user_id,item_id,rating\n");
    for user_id in 1..=USER_COUNT {
        for _ in 0..25 {
            let item_id = sample_near_cluster(rng, user_id % CLUSTER_COUNT, ITEM_COUNT) + 1;
            writeln!(csv, "{user_id},{item_id},{}", rng.usize(1..=5)).unwrap();
        }
    }
    csv
}

fn generate_vectors(rng: &mut fastrand::Rng) -> String {
    let mut csv = String::from("item_id,vector\n");
    for index in 0..ITEM_COUNT {
        let mut vector = [0.0; VECTOR_LENGTH].map(|_| rng.f32() - 0.5);
        vector[index % CLUSTER_COUNT] += 1.0;
        writeln!(csv, "{},\"{vector:?}\"", index + 1).unwrap();
    }
    csv
}
