//! Copy-on-write row replacement, and reading the tables that it produces.

use std::collections::BTreeMap;

use guru_schema::{Change, ItemId, ItemIndex, Row, Table, tables::Edge};

use super::create_local_lake;
use crate::{Constraint, Lake, Reader, TableFiles};

/// A table with 64 rows per file.
const EDGES: Table<Edge> = Table::new("edges", 4, "");

/// The weight of each `(src, dst)` pair.
type EdgeMap = BTreeMap<(i32, i32), f32>;

fn to_rows(edges: &EdgeMap) -> Vec<Edge> {
    let entries = edges.iter();
    entries
        .map(|(&(src, dst), &weight)| Edge { src: ItemId(src), dst: ItemId(dst), weight })
        .collect()
}

fn create_reader(lake: &Lake, files: &TableFiles) -> Reader {
    lake.reader([(EDGES.name().into(), files.clone())].into())
}

/// Builds the complete graph on 30 items.
fn build_complete_graph() -> EdgeMap {
    (0..30).flat_map(|src| (src + 1..30).map(move |dst| ((src, dst), 0.5))).collect()
}

#[test]
fn replaced_table_matches_model_in_reads_lookups_and_changes() {
    let (_directory, lake) = create_local_lake();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut model = build_complete_graph();
    let mut files = lake.write(EDGES, &mut to_rows(&model)).unwrap();

    for step in 0..60 {
        let previous_model = model.clone();
        let item = rng.i32(0..30 + step);
        let has_item = |&(src, dst): &(i32, i32)| src == item || dst == item;
        model.retain(|pair, _| !has_item(pair) || rng.bool());
        for other in rng.choose_multiple(0..40, step as usize % 7) {
            model.insert((item.min(other), item.max(other)), f32::from(rng.u8(1..3)) / 2.0);
        }

        let mut new_edges = model.clone();
        let new_files = if rng.bool() {
            new_edges.retain(|pair, _| has_item(pair));
            let items = ItemIndex::from_iter([ItemId(item)]);
            lake.replace_rows(EDGES, &files, &items, to_rows(&new_edges)).unwrap()
        } else {
            lake.replace_all_rows(EDGES, &files, to_rows(&new_edges)).unwrap()
        };

        let reader = create_reader(&lake, &new_files);
        assert_eq!(reader.read(EDGES).unwrap(), to_rows(&model));
        assert_eq!(new_files.row_count as usize, model.len());

        let mut expected_edges = to_rows(&model);
        expected_edges.retain(|edge| edge.src.0 == item);
        assert_eq!(reader.lookup(EDGES, "src", [ItemId(item)]).unwrap(), expected_edges);

        let expected_changes =
            Change::diff_sorted([to_rows(&previous_model), to_rows(&model)], Edge::compare);
        let previous_reader = create_reader(&lake, &files);
        assert!(reader.read_changes(&previous_reader, EDGES).unwrap().eq(expected_changes));
        assert_eq!(new_files == files, model == previous_model);
        files = new_files;
    }
}

#[test]
fn insertions_reuse_full_files_and_compact_small_ones() {
    let (_directory, lake) = create_local_lake();
    let base = lake.write(EDGES, &mut to_rows(&build_complete_graph())).unwrap();
    let mut table = base.clone();
    for item in 30..130 {
        let new_rows = to_rows(&[((item % 30, item), 0.5)].into());
        let items = ItemIndex::from_iter([ItemId(item)]);
        table = lake.replace_rows(EDGES, &table, &items, new_rows).unwrap();
        assert!(table.interleaved && table.files.starts_with(&base.files));
        assert!(table.files.len() <= base.files.len() + 6, "{} files", table.files.len());
    }
}

#[test]
fn diff_reports_added_updated_and_removed_rows() {
    let old_rows = vec![(1, 'a'), (2, 'b'), (3, 'c')];
    let new_rows = vec![(2, 'b'), (3, 'x'), (4, 'd')];
    assert_eq!(
        Vec::from_iter(Change::diff_sorted([old_rows, new_rows], |left, right| left
            .0
            .cmp(&right.0))),
        [Change::Removed((1, 'a')), Change::Updated((3, 'c'), (3, 'x')), Change::Added((4, 'd'))]
    );
}

#[test]
fn validation_finds_key_duplicated_between_new_and_validated_files() {
    let (_directory, lake) = create_local_lake();
    let base = lake.write(EDGES, &mut to_rows(&build_complete_graph())).unwrap();
    let new_rows = to_rows(&[((7, 20), 0.9), ((7, 99), 0.9)].into());
    let table = lake.replace_rows(EDGES, &base, &ItemIndex::default(), new_rows).unwrap();

    let base_reader = create_reader(&lake, &base);
    let violations = create_reader(&lake, &table)
        .validate(&EDGES.schema, &[Constraint::Unique], Some(&base_reader))
        .unwrap();
    assert_eq!(violations[0].count, 1);
    assert_eq!(violations[0].example.as_deref(), Some("(7, 20)"));
}
