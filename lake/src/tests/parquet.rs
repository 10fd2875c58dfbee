//! Writing, reading and validating Parquet files.

use std::{assert_matches, collections::BTreeMap};

use compact_str::CompactString;
use guru_schema::{
    ItemId, ItemIndex, Rationale, Row, Table, TimestampMicros, UserId, row,
    tables::{self, EDGES_TEXT, Edge, Factors, Member, SynopsisLength, TEXT_FACTORS, Token},
};
use proptest::prelude::*;

use super::{create_local_lake, faulty_store::count_reads};
use crate::{Constraint, Error, Lake, Reader, TableFiles, TermColumns, TermCounts};

row! {
    /// A row with every column type.
    Sample by (item_id) {
        /// An id.
        item_id: ItemId,
        /// A nullable id.
        user_id: Option<UserId>,
        /// A 32-bit integer.
        int32: i32,
        /// A nullable 64-bit integer.
        int64: Option<i64>,
        /// A list of floats.
        floats: Vec<f32>,
        /// A 64-bit float.
        float64: f64,
        /// A nullable timestamp.
        timestamp: Option<TimestampMicros>,
        /// A nullable boolean.
        flag: Option<bool>,
        /// A nullable string.
        text: Option<String>,
        /// A list of strings.
        strings: Vec<CompactString>,
        /// A string enum.
        rationale: Rationale,
        /// A nullable string enum.
        length: Option<SynopsisLength>,
    }
}

const SAMPLES: Table<Sample> = Table::new("samples", 3, "");

fn write_and_open<R: Row>(lake: &Lake, table: Table<R>, rows: &mut [R]) -> Reader {
    lake.reader(BTreeMap::from([(table.name().into(), lake.write(table, rows).unwrap())]))
}

prop_compose! {
    fn generate_sample()(
        item_id in any::<i32>(),
        user_id in any::<Option<i32>>(),
        int32 in any::<i32>(),
        int64 in any::<Option<i64>>(),
        floats in any::<Vec<f32>>(),
        float64 in any::<f64>(),
        timestamp in any::<Option<i64>>(),
        flag in any::<Option<bool>>(),
        text in any::<Option<String>>(),
        strings in prop::collection::vec(".*", 0..3),
        rationale in prop::sample::select(&Rationale::ALL[..]),
        length in prop::option::of(prop::sample::select(SynopsisLength::ALL)),
    ) -> Sample {
        Sample {
            item_id: ItemId(item_id),
            user_id: user_id.map(UserId),
            int32,
            int64,
            floats,
            float64,
            timestamp: timestamp.map(TimestampMicros),
            flag,
            text,
            strings: strings.into_iter().map(Into::into).collect(),
            rationale,
            length,
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: prop::test_runner::RngSeed::Fixed(5),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn every_column_type_round_trips(mut rows in prop::collection::vec(generate_sample(), 0..130)) {
        let (_directory, lake) = create_local_lake();
        prop_assert_eq!(write_and_open(&lake, SAMPLES, &mut rows).read(SAMPLES).unwrap(), rows);
    }
}

#[test]
fn lookup_of_one_item_reads_one_row_group() {
    let (_directory, lake) = create_local_lake();
    let (lake, store) = count_reads(&lake);
    let create_member = |id: i32| Member {
        rationale: Rationale::Text,
        seed_id: ItemId(id / 8),
        item_id: ItemId(id),
        mean_weight: 0.5,
        z: None,
    };
    let mut rows: Vec<_> = (0..200_000).rev().map(create_member).collect();
    let table = Table::<Member>::new("members", 32 * 1024, "");
    let reader = write_and_open(&lake, table, &mut rows);

    let members = reader.lookup(table, "seed_id", [ItemId(3000)]).unwrap();
    assert_eq!(members, Vec::from_iter((24_000..24_008).map(create_member)));
    assert_eq!(store.read_count(), 2, "the footer, and one of seven row groups");
}

#[test]
fn lookup_by_page_equals_a_filtered_scan() {
    let (_directory, lake) = create_local_lake();
    let table = Table::<Token>::new("tokens", 200, "").with_pages(16);
    let create_token = |index: i32| Token {
        item_id: ItemId(index / 7 * 2),
        token: format!("token {}", index % 7).into(),
        tf: index,
    };
    let mut tokens: Vec<_> = (0..10_000).map(create_token).collect();
    let token_reader = write_and_open(&lake, table, &mut tokens);
    let create_factors =
        |id: i32| Factors { item_id: ItemId(2 * id), vector: vec![id as f32; id as usize % 90] };
    let mut factors: Vec<_> = (0..3000).map(create_factors).collect();
    let factor_reader = write_and_open(&lake, TEXT_FACTORS, &mut factors);

    for ids in [vec![-1, 3, 9999], vec![0, 4, 56, 58, 914, 2856], (100..2500).step_by(3).collect()]
    {
        let items: ItemIndex = ids.into_iter().map(ItemId).collect();
        let mut expected_tokens = tokens.clone();
        expected_tokens.retain(|row| items.contains(row.item_id));
        let mut expected_factors = factors.clone();
        expected_factors.retain(|row| items.contains(row.item_id));
        let ids = items.ids().iter().copied();
        assert_eq!(token_reader.lookup(table, "item_id", ids.clone()).unwrap(), expected_tokens);
        assert_eq!(factor_reader.lookup(TEXT_FACTORS, "item_id", ids).unwrap(), expected_factors);
    }
}

#[test]
fn lookup_opens_no_file_whose_key_range_excludes_its_keys() {
    let (_directory, lake) = create_local_lake();
    let (lake, store) = count_reads(&lake);
    let table = Table::<Token>::new("tokens", 2, "");
    let create_token = |id| Token { item_id: ItemId(id), token: "tide".into(), tf: 1 };
    let reader = write_and_open(&lake, table, &mut Vec::from_iter((0..320).map(create_token)));

    assert_eq!(reader.lookup(table, "item_id", [ItemId(100)]).unwrap(), [create_token(100)]);
    assert_eq!(store.read_count(), 2, "the footer and one row group of one of ten files");
}

#[test]
fn merge_rejects_parts_with_different_columns() {
    let (_directory, lake) = create_local_lake();
    let name = String::from("edges_text");
    let part = lake.write(EDGES_TEXT, &mut []).unwrap();
    let mut narrower_part = part.clone();
    narrower_part.columns.pop();

    let result = TableFiles::merge_parts([(&name, &part), (&name, &narrower_part)]);
    assert_matches!(result, Err(Error::SchemaMismatch(table)) if table == name);
}

#[test]
fn table_names_are_unique_and_columns_are_documented() {
    let names: Vec<_> = tables::list_schemas().map(|table| table.name).collect();
    for table in tables::list_schemas() {
        assert_eq!(names.iter().filter(|&&name| name == table.name).count(), 1);
        assert!((table.columns)().iter().all(|column| column.doc.ends_with('.')), "{}", table.name);
    }
}

#[test]
fn validation_counts_violations_of_each_constraint_with_example() {
    let (_directory, lake) = create_local_lake();
    let to_edge = |(src, dst, weight)| Edge { src: ItemId(src), dst: ItemId(dst), weight };
    let parts =
        [[(1, 2, 0.5), (1, 3, 1.5), (3, 3, 0.1)], [(1, 2, 0.2), (1, 9, f32::NAN), (2, 3, 1.0)]]
            .map(|rows| lake.write(EDGES_TEXT, &mut rows.map(to_edge)).unwrap());
    let name = String::from(EDGES_TEXT.name());
    let reader =
        lake.reader(TableFiles::merge_parts(parts.iter().map(|part| (&name, part))).unwrap());
    let valid_ids: ItemIndex = (1..=3).map(ItemId).collect();
    let constraints = [
        Constraint::Unique,
        Constraint::ForeignKey("src", &valid_ids),
        Constraint::ForeignKey("dst", &valid_ids),
        Constraint::Range("weight", 0.0..=1.0),
        Constraint::LessThan("src", "dst"),
    ];
    let violations = reader.validate(&EDGES_TEXT.schema, &constraints, None).unwrap();
    let actual: Vec<_> =
        violations.iter().map(|entry| (entry.count, entry.example.as_deref())).collect();
    assert_eq!(
        actual,
        [(1, Some("(1, 2)")), (0, None), (1, Some("9")), (2, Some("1.5")), (1, Some("(3, 3)"))]
    );

    let factors = Factors { item_id: ItemId(1), vector: vec![0.0, f32::INFINITY] };
    let constraints = [Constraint::Range("vector", f64::MIN..=f64::MAX)];
    let reader = write_and_open(&lake, TEXT_FACTORS, &mut [factors]);
    assert_eq!(reader.validate(&TEXT_FACTORS.schema, &constraints, None).unwrap()[0].count, 1);
}

#[test]
fn term_ids_follow_sorted_order_across_files() {
    let (_directory, lake) = create_local_lake();
    let table = Table::new("tokens", 3, "");
    let columns = TermColumns { item_id: "item_id", term: "token", count: "tf" };

    // Terms first occur in descending order.
    let mut rows = Vec::new();
    let mut expected_cells = Vec::new();
    for item in 0..50 {
        for term_id in [49 - item, 50] {
            let token = format!("w{term_id:03}").into();
            rows.push(Token { item_id: ItemId(item), token, tf: item + 1 });
            expected_cells.push((ItemId(item), term_id as u32, item + 1));
        }
    }
    let reader = write_and_open(&lake, table, &mut rows);
    let counts = TermCounts::read(&reader, &table.schema, columns).unwrap();
    assert_eq!(Vec::from_iter(counts.entries()), expected_cells);

    let empty_reader = write_and_open(&lake, table, &mut []);
    assert_eq!(
        TermCounts::read(&empty_reader, &table.schema, columns).unwrap().entries().count(),
        0
    );
}

#[test]
fn repeated_hashed_ids_take_less_space_than_their_deltas() {
    let (_directory, lake) = create_local_lake();
    let hash_id = |id: u64| (guru_schema::random::mix_bits(id) >> 34) as i32 | 1 << 30;
    let mut rows: Vec<_> = (0..20_000)
        .map(|index| Edge {
            src: ItemId(hash_id(index / 20)),
            dst: ItemId(hash_id(index * 7 % 499)),
            weight: 1.0,
        })
        .collect();
    let reader = write_and_open(&lake, EDGES_TEXT, &mut rows);
    assert_eq!(reader.read(EDGES_TEXT).unwrap(), rows);
    assert_eq!(reader.lookup(EDGES_TEXT, "src", [rows[0].src]).unwrap(), rows[..20]);

    // The deltas of `dst` alone take nearly four bytes a row.
    let size = reader.table_files(EDGES_TEXT.name()).unwrap().files[0].size;
    assert!(size < 2 * rows.len() as u64, "{size} bytes");
}
