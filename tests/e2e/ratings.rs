//! Ratings in users' files: outliers, markers for "not rated", and unmapped rating columns.

mod keys;

use guru_schema::tables::{POPULARITY, RATINGS, REJECTS, SIMILAR};

use crate::support::Project;

const ITEM_COUNT: usize = 20;
const USER_COUNT: usize = 50;
const ROW_COUNT: usize = ITEM_COUNT * USER_COUNT;

fn create_project(settings: &str) -> Project {
    let project = Project::new();
    write_settings(&project, settings);
    project
}

fn write_settings(project: &Project, settings: &str) {
    project.write(
        "pipelines.toml",
        format!("[pipelines.test]\nlake = 'lake'\nsources = []\n{settings}"),
    );
}

/// Sets `interactions` to `ratings.csv`, with `options` in its table.
fn set_options(project: &Project, options: &str) {
    let settings = format!(
        "items = 'movies.csv'\n[pipelines.test.interactions]\nfile = 'ratings.csv'\n{options}"
    );
    write_settings(project, &settings);
}

/// A project in which every user has a row for every item. `get_cells` is given the row's index.
fn create_rated_project(column_names: &str, get_cells: impl Fn(usize) -> String) -> Project {
    let project = Project::new();
    set_options(&project, "");
    let items = (1..=ITEM_COUNT).map(|id| format!("{id},Film {id} (1990),Drama\n"));
    project.write("movies.csv", format!("movieId,title,genres\n{}", String::from_iter(items)));
    let rows = (0..ROW_COUNT).map(|index| {
        format!("{},{},{}\n", index / ITEM_COUNT + 1, index % ITEM_COUNT + 1, get_cells(index))
    });
    project.write(
        "ratings.csv",
        format!("userId,movieId,{column_names}\n{}", String::from_iter(rows)),
    );
    project
}

fn generate_rating(index: usize) -> String {
    [4, 3, 5, 4, 1, 3, 2][(index + index * index / 11) % 7].to_string()
}

/// Like [`generate_rating`], with `marker` in every 13th row from index 12.
fn generate_rating_or(marker: &str, index: usize) -> String {
    if index % 13 == 12 { marker.into() } else { generate_rating(index) }
}

fn get_rating_values(project: &Project) -> Vec<f32> {
    project.read_table(RATINGS).iter().map(|row| row.rating).collect()
}

#[test]
fn single_outlier_rating_is_rejected_and_does_not_affect_similar() {
    let baseline_project = create_rated_project("rating", generate_rating);
    baseline_project.run();
    for outlier in ["-999", "45"] {
        let project = create_rated_project("rating", generate_rating);
        project.append("ratings.csv", &format!("1,2,{outlier}\n")).run();
        let rejects = project.read_table(REJECTS);
        assert_eq!(Vec::from_iter(rejects.iter().map(|row| row.line)), [ROW_COUNT as i64 + 2]);
        assert!(rejects[0].reason.contains(&format!("`{outlier}` is not from 1 to 5")));
        assert_eq!(project.read_table(RATINGS), baseline_project.read_table(RATINGS));
        assert_eq!(project.read_table(SIMILAR), baseline_project.read_table(SIMILAR));
    }
}

#[test]
fn a_declared_scale_replaces_the_inferred_one() {
    let project = create_rated_project("rating", generate_rating);
    set_options(&project, "scale = [0, 50]");
    project.append("ratings.csv", "1,1,0\n1,2,45\n1,3,51\n").run();
    assert_eq!(get_rating_values(&project)[..2], [0.0, 45.0]);
    assert_eq!(project.read_table(REJECTS)[0].reason, "the rating `51` is not from 0 to 50");
}

#[test]
fn heavy_tailed_counts_load_in_full() {
    let project =
        create_rated_project("rating", |index| (900_000 / (index + 1).pow(2)).to_string());
    project.run();
    assert_eq!(project.read_table(REJECTS), []);
    let counts = get_rating_values(&project);
    assert_eq!((counts.len(), counts[0], counts[ROW_COUNT - 1]), (ROW_COUNT, 900_000.0, 0.0));
}

/// Checks that every row is stored, the ratings unchanged and the unrated events within the scale.
fn assert_markers_are_events(project: &Project) {
    let values = get_rating_values(project);
    assert_eq!(values.len(), ROW_COUNT);
    for (index, value) in values.into_iter().enumerate() {
        match generate_rating_or("", index).parse::<f32>() {
            Ok(expected) => assert_eq!(value, expected),
            Err(_) => assert!((2.0..4.5).contains(&value), "row {index} is {value}"),
        }
    }
    assert!(project.read_table(POPULARITY).iter().all(|item| item.ratings == USER_COUNT as i32));
    assert_eq!(project.read_table(REJECTS), []);
}

#[test]
fn a_marker_below_the_scale_fails_the_run_until_unrated_is_set() {
    for marker in ["-1", "0"] {
        let project = create_rated_project("rating", |index| generate_rating_or(marker, index));
        let setting = format!("unrated = [{marker}]");
        project
            .assert_failure(&["run"], &["ratings.csv, line 14", &format!("`{marker}`"), &setting]);
        set_options(&project, &setting);
        project.run();
        assert_markers_are_events(&project);

        set_options(&project, "unrated = []");
        project.run();
        assert_eq!(get_rating_values(&project)[12].to_string(), marker);
    }
}

#[test]
fn a_marker_in_a_movielens_set_fails_the_run_until_unrated_is_set() {
    let project =
        create_rated_project("rating,timestamp", |index| generate_rating_or("0", index) + ",0");
    write_settings(&project, "movielens = '.'");
    project.assert_failure(&["run"], &["ratings.csv, line 14", "`0`", "`ingest`", "unrated = [0]"]);
    project.append("pipelines.toml", "\ningest.unrated = [0]").run();
    assert_markers_are_events(&project);
}

#[test]
fn an_unmapped_rating_column_fails_the_run_until_it_is_mapped_or_disabled() {
    for column_name in ["my_rating", "opinion"] {
        let project = create_rated_project(column_name, generate_rating);
        let mapping = format!("columns = {{ rating = \"{column_name}\" }}");
        project.assert_failure(&["run"], &["ratings.csv", &mapping, "has_ratings = false"]);
        set_options(&project, &mapping);
        project.run();
        assert_eq!(get_rating_values(&project)[..3], [4.0, 3.0, 5.0]);

        let project = create_rated_project(column_name, generate_rating);
        set_options(&project, "has_ratings = false");
        project.run();
        assert_eq!(get_rating_values(&project), [1.0; ROW_COUNT]);
    }
}

#[test]
fn an_event_log_with_other_columns_loads() {
    let get_cells = |index| format!("{},tablet,{index}", generate_rating(index));
    let project = create_rated_project("quantity,client,basket", get_cells);
    project.run();
    assert_eq!(get_rating_values(&project), [1.0; ROW_COUNT]);
}

#[test]
fn invalid_rating_settings_are_named() {
    let project = create_rated_project("rating", generate_rating);
    for (options, expected) in [
        ("scale = [5, 1]", "`scale` must be [min, max]"),
        ("unrated = [nan]", "`unrated` must be finite"),
        ("unrated = [0]\nhas_ratings = false", "conflicts with `unrated`"),
        ("[pipelines.test.ingest]\nunrated = [0]", "applies only to `movielens`"),
    ] {
        set_options(&project, options);
        project.assert_failure(&["run"], &[expected]);
    }
}
