//! Tables whose files are edited row by row have the rows of a model, for guru and for stock readers.

use std::{collections::BTreeMap, process::Command};

use fastrand::Rng;
use guru_lake::{IdPair, Lake, Location, Reader, TableFiles};
use guru_schema::{
    ItemId, ItemIndex, Row, Table, TimestampMicros, UserId,
    tables::{Rating, Record},
};
use serde_json::json;

use crate::support::{Project, assert_exit_code};

/// A table with 1,024 rows per file, whose synopses fill several pages in each row group.
const RECORDS: Table<Record> = Table::new("records", 64, "");
/// A table with 64 rows per file.
const RATINGS: Table<Rating> = Table::new("ratings", 4, "");

fn create_lake(project: &Project) -> Lake {
    Lake::create(Location::Local(project.resolve_path("lake"))).unwrap()
}

fn open_table<R: Row>(lake: &Lake, table: Table<R>, files: &TableFiles) -> Reader {
    lake.reader([(table.name().into(), files.clone())].into())
}

fn generate_record(rng: &mut Rng, item: i32) -> Record {
    let generate_text = |length| format!("é{}", rng.alphanumeric()).repeat(length);
    let length = [0, 1, 300, 900, 9000][item as usize % 5];
    Record {
        item_id: ItemId(item),
        source: "site".into(),
        url: Some(format!("page/{item}")),
        synopsis: (item % 7 > 0).then_some(length).map(generate_text),
        year: rng.bool().then(|| rng.i32(1900..2030)),
        stars: (0..rng.usize(..3)).map(|_| format!("Star {}", rng.u8(..))).collect(),
        ..Record::default()
    }
}

/// Updates, removes, adds and renames records, and compares each version with the returned model.
fn edit_records(lake: &Lake, table: Table<Record>) -> (TableFiles, Vec<Record>) {
    let mut rng = Rng::with_seed(1);
    let mut model: BTreeMap<_, _> =
        (0..1200).map(|item| (item, generate_record(&mut rng, item))).collect();
    let mut files = lake.write(table, &mut Vec::from_iter(model.values().cloned())).unwrap();

    for step in 0..8 {
        // The last steps remove a whole row group, and then a whole file.
        let items = match step {
            6 => Vec::from_iter(60..140),
            7 => Vec::from_iter(1000..1300),
            _ => rng.choose_multiple(0..1200 + 20 * (step / 3), 25),
        };
        for &item in &items {
            let mut record = generate_record(&mut rng, item);
            match rng.u8(..4) {
                _ if step >= 6 => model.remove(&item),
                0 if step >= 2 => model.remove(&item),
                1 if step >= 3 => {
                    record.url = None;
                    model.insert(item, record)
                }
                2 => None,
                _ => model.insert(item, record),
            };
        }
        let rows = Vec::from_iter(items.iter().filter_map(|item| model.get(item).cloned()));
        let items: ItemIndex = items.into_iter().map(ItemId).collect();
        files = lake.replace_rows(table, &files, &items, rows.clone()).unwrap();

        let reader = open_table(lake, table, &files);
        assert!(reader.read(table).unwrap().iter().eq(model.values()), "step {step}");
        let mut expected = rows.clone();
        expected.sort_by(Row::compare);
        assert!(reader.lookup(table, "item_id", items.ids().to_vec()).unwrap() == expected);
        assert_eq!(files.row_count as usize, model.len());
        assert!(step >= 3 || !files.interleaved, "no row has been added by step {step}");
        assert_eq!(lake.replace_rows(table, &files, &items, rows).unwrap(), files);
    }
    (files, model.into_values().collect())
}

#[test]
fn replaced_records_equal_the_model_with_and_without_a_page_index() {
    let project = Project::new();
    for table in [RECORDS, RECORDS.with_pages(16)] {
        edit_records(&create_lake(&project), table);
    }
}

#[test]
#[ignore = "needs polars, DuckDB and pyarrow"]
fn stock_readers_read_edited_files() {
    let project = Project::new();
    for table in [RECORDS, RECORDS.with_pages(16)] {
        let (files, rows) = edit_records(&create_lake(&project), table);
        let paths =
            files.files.iter().map(|file| project.resolve_path(&format!("lake/{}", file.path)));
        project.write("expected.json", json!(rows).to_string());
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("read_edited_files.py")]);
        assert_exit_code(command.arg(project.resolve_path("expected.json")).args(paths), 0, &[]);
    }
}

#[test]
fn upserted_ratings_equal_the_model_as_the_table_grows() {
    let project = Project::new();
    let lake = create_lake(&project);
    let mut rng = Rng::with_seed(1);
    let mut model = BTreeMap::<IdPair, Rating>::new();
    let mut files = lake.write(RATINGS, &mut []).unwrap();

    for step in 0..12 {
        // Some users have several row groups, and new users have the highest ids.
        let generate_key = |_| [rng.i32(0..3 + step), rng.i32(0..60)];
        let mut keys = Vec::from_iter((0..[90, 1, 25][step as usize % 3]).map(generate_key));
        keys.sort_unstable();
        keys.dedup();
        let merge_row = |index: usize, stored_row: Option<&Rating>| {
            let [user, item] = keys[index];
            ((item + step) % 5 > 0).then(|| Rating {
                user_id: UserId(user),
                item_id: ItemId(item),
                rating: stored_row.map_or(0.5, |row| row.rating + 1.0),
                rated_at: (item % 3 > 0).then_some(TimestampMicros(step.into())),
                estimated: Some(false),
            })
        };

        let mut stored_rows = lake.look_up_pairs(RATINGS, &files, &keys).unwrap();
        stored_rows.sort_by(Row::compare);
        assert!(stored_rows.iter().eq(keys.iter().filter_map(|key| model.get(key))));

        files = lake.upsert_rows(RATINGS, &files, &keys, &merge_row).unwrap();
        for (index, &key) in keys.iter().enumerate() {
            model.extend(merge_row(index, model.get(&key)).map(|row| (key, row)));
        }
        let rows = open_table(&lake, RATINGS, &files).read(RATINGS).unwrap();
        assert_eq!(rows, Vec::from_iter(model.values().copied()), "step {step}");
        assert!(files.files.iter().all(|file| file.row_count < 2 * 64 + 8));
    }
    assert!(files.interleaved);
}
