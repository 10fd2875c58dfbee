use super::*;
use crate::testing::TempDirectory;

fn read_records(name: &str, content: &str) -> Result<Records> {
    read_incrementally(name, content, &[])
}

fn read_incrementally(
    name: &str,
    content: &str,
    previous_digests: &[RecordDigests],
) -> Result<Records> {
    let build_film = |id, imdb: &str| CatalogueRow {
        item_id: ItemId(id),
        imdb_id: Some(imdb.into()),
        ..CatalogueRow::default()
    };
    let catalogue_rows =
        [build_film(1, "tt0000011"), build_film(2, "tt0000011"), build_film(3, "tt0000033")];
    let settings = IngestSettings { max_reject_share: 1.0, ..IngestSettings::default() };
    let directory = TempDirectory::new();
    let files = [vec![directory.write(name, content).into()]];
    RecordJoiner::new(&catalogue_rows, &[], &ItemSchema::films()).read_records(
        &[],
        &files,
        &settings,
        previous_digests,
    )
}

#[test]
fn record_joins_every_item_with_its_imdb_id() {
    let output =
        read_records("a.jsonl", r#"{"imdb_id": 11, "source": "IMDb", "ids": {"tcm": 5}}"#).unwrap();
    let records: Vec<_> =
        output.records.iter().map(|record| (record.item_id.0, &*record.source)).collect();
    assert_eq!(records, [(1, "imdb"), (2, "imdb")]);
    assert!(output.ids.iter().any(|id| (id.item_id.0, &*id.site, &*id.id) == (2, "tcm", "5")));
}

#[test]
fn commas_separate_labels_and_full_names() {
    let text = "imdbID,Plot,Genre,Actors,Director,Rated\n\
        tt0000033,A tale.,\"Drama, War\",\"Ida Marsh, Bo Ek\",\"Quill, Tom\",N/A\n";
    let record = read_records("Notes.csv", text).unwrap().records.remove(0);
    assert_eq!(
        (&*record.source, record.synopsis.as_deref(), record.mpaa),
        ("notes", Some("A tale."), None)
    );
    assert_eq!(
        (record.genres, record.stars),
        (vec!["Drama".into(), "War".into()], vec!["Ida Marsh".into(), "Bo Ek".into()])
    );
    assert_eq!(record.directors, ["Quill, Tom"]);
}

#[test]
fn rows_of_one_source_are_merged() {
    let output =
        read_records("a.csv", "item_id,plot,stars\n3,First.,Ida Marsh\n3,Second.,Bo Ek\n").unwrap();
    let [record] = &output.records[..] else { panic!("{output:?}") };
    assert_eq!((record.synopsis.as_deref(), record.stars.len()), (Some("First.\n\nSecond."), 2));
}

#[test]
fn rejects_row_with_conflicting_or_missing_ids() {
    let output =
        read_records("a.csv", "item_id,imdb_id,plot\n3,11,Mixed up.\n,,Lost.\n3,33,Fine.\n")
            .unwrap();
    assert_eq!(output.rejects[0].reason, "item 3 is tt0000033 in the catalogue, not tt0000011");
    assert_eq!((output.rejects.len(), output.records.len()), (2, 1));
}

#[test]
fn all_rows_of_changed_items_and_no_others_are_reparsed() {
    let previous_digests =
        read_records("a.csv", "item_id,plot\n1,One.\n2,Two.\n2,More.\n").unwrap().digests;
    for (name, rows, expected_changed, expected_plots) in [
        ("a.csv", "item_id,plot\n2,Two.\n1,One.\n2,More.", &[][..], &[][..]),
        ("a.csv", "item_id,plot\n1,One.\n2,Two.\n2,More.\n3,New.", &[3], &["New."]),
        ("a.csv", "item_id,plot\n1,One.\n2,Two.\n2,Less.", &[2], &["Two.\n\nLess."]),
        ("a.csv", "item_id,plot\n1,One.\n2,More.\n2,Two.", &[2], &["More.\n\nTwo."]),
        ("a.csv", "item_id,plot\n2,Two.", &[1, 2], &["Two."]),
        // The same cells, with another source or column name.
        ("b.csv", "item_id,plot\n1,One.\n2,Two.\n2,More.", &[1, 2], &["One.", "Two.\n\nMore."]),
        ("a.csv", "item_id,outline\n1,One.\n2,Two.\n2,More.", &[1, 2], &[]),
    ] {
        let output = read_incrementally(name, rows, &previous_digests).unwrap();
        assert!(
            output.changed_items.ids().iter().map(|item| &item.0).eq(expected_changed),
            "{rows}"
        );
        assert!(
            output.records.iter().flat_map(|record| &record.synopsis).eq(expected_plots),
            "{rows}"
        );
        assert_eq!(output.digests, read_records(name, rows).unwrap().digests);
    }
}

#[test]
fn unchanged_row_is_reparsed_when_separators_change() {
    let first_version = "item_id,stars\n1,\"Oro, Zenna\"\n";
    let first_output = read_records("a.csv", first_version).unwrap();
    assert_eq!(first_output.records[0].stars, ["Oro, Zenna"]);
    let second_version = format!("{first_version}2,\"Ida Marsh, Bo Ek\"\n3,Tom Ash\n");
    let second_output =
        read_incrementally("a.csv", &second_version, &first_output.digests).unwrap();
    assert_eq!(second_output.records[0].stars, ["Oro", "Zenna"]);
}
