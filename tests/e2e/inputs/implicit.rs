//! Implicit feedback, from events to graphs, starters and reasons.

use guru_schema::tables::{CATALOGUE, EDGES_RATINGS, POPULARITY, PROTOTYPES, REJECTS};

use super::*;

const SETTINGS: &str = "items = 'items.csv'\n[pipelines.shop.interactions]\nfile = 'events.csv'\n\
                        feedback = 'implicit'\ncolumns = { rating = 'seconds' }\n";
const HEADER: &str = "user_id,item_id,seconds,date\n";

fn create_viewings(settings: &str, rows: &str) -> Project {
    let project = create_project(&format!("{SETTINGS}{settings}"));
    project.write("events.csv", format!("{HEADER}{rows}"));
    project
}

#[test]
fn viewings_add_up_and_decay_from_the_newest_event() {
    let rows = "ann,t1,3000,2024-01-01\nann,t1,3140,2024-01-01\nann,t1,4,2024-01-01\n\
                bob,t1,4,2024-01-01\nbob,t2,-5,2024-01-01\ncy,t2,2048,2024-01-31\n";
    for (settings, expected) in [("", [2.0, 1.0]), ("half_life = '30d'", [2.5_f32.log2(), 1.0])] {
        let project = create_viewings(settings, rows);
        project.run();
        assert_eq!(Vec::from_iter(read_ratings(&project).into_values()), expected, "{settings}");
        assert!(project.read_table(REJECTS)[0].reason.contains("is negative"));
    }
}

#[test]
fn a_title_that_everyone_abandons_is_neither_a_neighbour_nor_a_starter() {
    // Even users watch t0 to t4, odd users t5 to t9, and all of them skip t10 within seconds.
    let mut rows = String::new();
    for user in 0..80 {
        for index in (0..5).filter(|index| (user / 2 + index) % 7 != 0) {
            let seconds = 2500 + (user * 37 + index * 911) % 3000;
            rows += &format!("u{user},t{},{seconds},\n", user % 2 * 5 + index);
        }
        rows += &format!("u{user},t10,4,\nu{user},t10,9,\n");
    }
    let project = create_viewings("", &rows);
    project.run();

    let catalogue = project.read_table(CATALOGUE);
    let get_group = |id| {
        let title = &catalogue.iter().find(|row| row.item_id == id).unwrap().title;
        title.trim_prefix("Lantern ").parse::<usize>().unwrap() / 5
    };
    let edges = project.read_table(EDGES_RATINGS);
    assert!(edges.len() >= 20, "{edges:?}");
    assert!(
        edges.iter().all(|edge| get_group(edge.src) == get_group(edge.dst) && edge.weight > 0.3)
    );
    assert_eq!(project.read_table(POPULARITY).len(), 10);
    assert!(project.read_table(PROTOTYPES).iter().all(|row| get_group(row.item_id) < 2));
    let output = project.assert_success(&["similar", "Lantern 1"]);
    assert!(!output.contains("liked") && output.contains("watched"), "{output}");
}

#[test]
fn settings_that_cannot_apply_are_refused() {
    let project = create_viewings("half_life = '30d'", "ann,t1,3000,\n");
    project.assert_failure(&["run"], &["half_life is set, but no event has a time"]);
    project.edit("pipelines.toml", |text| text.replace("implicit", "explicit"));
    project.assert_failure(&["run"], &["require `feedback = \"implicit\"`"]);
}

#[test]
fn unrated_events_are_marked_as_estimated() {
    let project =
        create_project("items = 'items.csv'\ninteractions = { file = 'a.csv', unrated = [-1] }");
    project.write("a.csv", "user_id,item_id,rating\n1,t1,5\n2,t1,3\n3,t1,-1\n").run();
    let flags = project.read_table(RATINGS).into_iter().map(|row| row.estimated.unwrap());
    assert_eq!(Vec::from_iter(flags), [false, false, true]);
}
