//! The storage side of an erasure.

use std::{assert_matches, collections::BTreeSet};

use guru_schema::{
    ItemId, UserId,
    tables::{ITEM_RATINGS, ItemRatings, LABELS, LOGS, TAGS},
};

use super::{
    append_labels, build_catalog, count_table_parts, create_local_lake,
    delta::assert_delta_logs_match, get_label_ids, list_problems, publish_version,
};
use crate::{Error, Lake};

pub(super) fn erasure_deletes_tagged_snapshots_and_superseded_logs(lake: &Lake) {
    publish_version(lake, 1);
    append_labels(lake, [7, 8]);
    publish_version(lake, 2);
    lake.set_tag("release", 2, false).unwrap();

    lake.rewrite_log(LABELS, |labels| labels.retain(|label| label.item_id != ItemId(7))).unwrap();
    lake.begin_erasure(&["ada".into()], &BTreeSet::from([1])).unwrap();
    assert_matches!(lake.roll_back(2, LOGS), Err(Error::ErasurePending(_)));
    assert_matches!(lake.finish_erasure(&build_catalog()), Err(Error::ErasurePending(_)));

    let mut manifest = lake.latest().unwrap().manifest;
    let tags = manifest.tables.get_mut("tags").unwrap();
    *tags = lake.remove_ids(&TAGS.schema, tags, "user_id", &|_| true).unwrap();
    lake.publish_erasure(manifest, LOGS).unwrap();
    let report = lake.finish_erasure(&build_catalog()).unwrap();

    assert_eq!((report.snapshots, report.tags), (vec![2], vec!["release".into()]));
    assert_eq!(count_table_parts(lake, "tags"), 2);
    assert_eq!(lake.store.list("logs/labels").unwrap().len(), 1);
    assert_eq!(get_label_ids(lake.latest().unwrap().read(LABELS)), [8]);
    let erased_keys = lake.read_erased_keys().unwrap();
    assert!(erased_keys.contains("ada") && !erased_keys.contains("Ada"));
    assert_delta_logs_match(lake);
    assert!(list_problems(lake).is_empty());
    assert!(lake.roll_back(3, LOGS).unwrap().erasure);
}

#[test]
fn id_in_a_list_is_removed_with_its_parallel_elements() {
    let (_directory, lake) = create_local_lake();
    let create_row = |item_id, user_ids: &[i32]| ItemRatings {
        item_id: ItemId(item_id),
        part: 0,
        user_ids: user_ids.iter().copied().map(UserId).collect(),
        ratings: user_ids.iter().map(|&id| id as f32 / 2.0).collect(),
    };
    let mut rows = [create_row(1, &[4, 5, 6]), create_row(2, &[5]), create_row(3, &[6])];
    let table = lake.write(ITEM_RATINGS, &mut rows).unwrap();

    let table = lake.remove_ids(&ITEM_RATINGS.schema, &table, "user_ids", &|id| id == 5).unwrap();
    let reader = lake.reader([(ITEM_RATINGS.name().into(), table)].into());
    assert_eq!(reader.read(ITEM_RATINGS).unwrap(), [create_row(1, &[4, 6]), create_row(3, &[6])]);
}
