//! Directories, globs and lists on the local disk.

use guru_schema::tables::{CATALOGUE, GIVEN_LABELS, RECORDS, REJECTS, SUBSET, UNAVAILABLE};

use super::*;

#[test]
fn every_input_reads_a_directory_of_parts() {
    let project = create_project(
        "items = 'items'\ninteractions = 'events'\nrecords = ['notes']\nlabels = ['labels']\n\
         subset = 'subset'\navailable = 'available'\nrationales.style.vectors = 'vectors'",
    );
    for (directory, first_part, second_part) in [
        ("items", "item_id,title\nt1,Ink\nt2,Oak\n", "Title;ID\nElm;t3\nAsh;t4\nInk;t1\n"),
        ("events", "user,item\nann,t1\n", "{\"item\": \"t3\", \"user\": \"bob\"}\n"),
        ("notes", "item_id,plot\nt9,Lost.\n", "plot,item_id\nA keeper tends a lamp.,t3\n"),
        ("labels", "item_id,other_id\nt1,t2\n", "other_id,item_id\nt3,t1\n"),
        ("subset", "item_id\nt1\nt2\n", "item_id\nt3\n"),
        ("available", "item_id\nt1\n", "item_id\nt3\nt4\n"),
        ("vectors", "item_id,vector\nt1,1 0\nt2,0 1\n", "vector,item_id\n1 1,t3\n1 2,t1\n"),
    ] {
        project.write(&format!("{directory}/part-0"), "");
        project.write(&format!("{directory}/part-1"), first_part);
        project.write(&format!("{directory}/part-2"), second_part);
        project.write(&format!("{directory}/part-3"), first_part.lines().next().unwrap());
        for name in ["_SUCCESS", ".part-1.crc", "_temporary/0/part-4", "part-5.tmp"] {
            project.write(&format!("{directory}/{name}"), [0xff; 9]);
        }
    }
    project.run();

    assert_eq!(project.read_table(REJECTS), []);
    assert_eq!(project.read_table(CATALOGUE).len(), 4);
    assert_eq!(project.read_table(RATINGS).len(), 2);
    assert_eq!(project.read_table(SUBSET).len(), 3);
    assert_eq!(project.read_table(UNAVAILABLE).len(), 1);
    assert_eq!(project.run_json(&["show"])["tables"]["vectors_style"]["rows"], 3);
    assert!(project.read_table(RECORDS).iter().any(|record| record.source == "notes"));
    let labels = project.read_table(GIVEN_LABELS);
    assert!(labels.iter().map(|label| &*label.file).eq(["labels/part-1", "labels/part-2"]));
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn globs_and_lists_read_each_file_once() {
    let project = create_project("");
    for day in 0..3 {
        project.write(&format!("events/day={day}/[1].csv"), format_day(day));
    }
    project.write("events/schema.json", "{\n}");
    for file in [
        "'events/day=*'",
        "'events/**/*.csv'",
        "['events/day=0/[1].csv', './events/day=[0-1]', 'events/day=2/']",
    ] {
        let interactions = format!("interactions = {{ file = {file}, feedback = 'implicit' }}");
        write_settings(&project, &format!("items = ['items.csv']\n{interactions}"));
        project.run();
        assert_eq!(project.run_json(&["show"])["tables"]["events"]["rows"], 180, "{file}");
    }
}

#[test]
fn partitions_supply_the_columns_that_a_file_lacks() {
    let project = create_project("items = 'items.csv'\ninteractions = 'events'");
    project.write("events/day=2024-01-31/rating=4/a.csv", "user_id,item_id\nann,t1\n");
    project.write("events/day=2024-02-01/rating=2/a.csv", "user_id,item_id\nann,t1\n");
    project
        .write("events/day=2024-02-02/rating=3/a.csv", "user_id,item_id,date\nann,t1,2020-01-01");
    project.run();
    let [rating] = project.read_table(RATINGS)[..] else { panic!("expected one rating") };
    assert_eq!(rating.rating, 2.0);
    assert_eq!(rating.rated_at.unwrap().to_string(), "2024-02-01T00:00:00Z");
}

#[test]
fn an_input_without_data_files_fails() {
    let project = create_project("");
    project.write("events/_SUCCESS", "").write("table/_delta_log/0.json", "{}");
    for (location, expected) in [
        ("events", "events matches no data file"),
        ("events/*.csv", "events/*.csv matches no data file"),
        ("evnets/*.csv", "cannot list"),
        ("table", "Export its current version"),
    ] {
        write_settings(&project, &format!("items = 'items.csv'\ninteractions = '{location}'"));
        project.assert_failure(&["run"], &[expected]);
    }
}
