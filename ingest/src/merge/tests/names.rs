//! Tests of which spellings of a name are merged.

use std::collections::BTreeSet;

use super::*;

fn build_cast(id: i32, source: &str, stars: &[&str]) -> Record {
    Record { stars: to_strings(stars), ..build_record(id, source) }
}

fn merge_with_stored_values(records: Vec<Record>, stored_values: &CanonicalValues) -> MergeOutput {
    let ids = BTreeSet::from_iter(records.iter().map(|record| record.item_id.0));
    let catalogue_rows = ids.into_iter().map(|id| build_catalogue_row(id, &[])).collect();
    merge_records(
        MergeInputs { catalogue: catalogue_rows, records, ..MergeInputs::default() },
        &ItemSchema::films(),
        stored_values,
    )
}

/// Each item's stars, joined by commas.
fn merge_casts(records: Vec<Record>) -> Vec<String> {
    let output = merge_with_stored_values(records, &CanonicalValues::default());
    output.provenance.iter().map(|row| row.stars.join(", ")).collect()
}

/// Merges one item for each of `names`.
fn merge_names(names: &[&str]) -> Vec<String> {
    merge_casts((1..).zip(names).map(|(id, name)| build_cast(id, "imdb", &[name])).collect())
}

#[test]
fn conflicting_accents_or_word_boundaries_keep_names_distinct() {
    for names in [
        &["Nguyễn Văn Hưng", "Nguyễn Văn Hùng", "Nguyen Van Hung"][..],
        &["Lê Minh Thu", "Lê Minh Thư"],
        &["Jan Möller", "Jan Møller"],
        &["Lina", "Li Na"],
        &["Lina Chen", "Li Na Chen"],
        &["Al Marsh", "A. L. Marsh"],
        &["Ann Abel", "Anna Bel"],
        &["李娜", "李纳"],
    ] {
        assert_eq!(merge_names(names), names);
    }
}

#[test]
fn dropped_accents_case_and_punctuation_do_not_split_a_name() {
    for names in [
        ["Noël Coward", "Noel Coward"],
        ["Noël Coward", "NOËL COWARD"],
        ["Kyôko Mori", "Kyōko Mori"],
        ["Dan De Vries", "Dan DeVries"],
        ["Ida McKay", "Ida Mckay"],
        ["J. K. Marsh", "JK Marsh"],
        ["Ken'ichi Mori", "Kenichi Mori"],
        ["Kar Wai Tan", "Kar-wai Tan"],
        ["Νικος Παπας", "ΝΙΚΟΣ ΠΑΠΑΣ"],
        ["Bo O'Neil", "BO O'NEIL"],
    ] {
        assert_eq!(merge_names(&names), [names[0]; 2]);
    }
}

#[test]
fn an_ambiguous_name_is_resolved_within_each_item() {
    let casts = merge_casts(vec![
        build_cast(1, "imdb", &["Tran Hung"]),
        build_cast(1, "tmdb", &["Trần Hưng"]),
        build_cast(2, "imdb", &["Tran Hung"]),
        build_cast(2, "tmdb", &["Trần Hùng"]),
        build_cast(3, "imdb", &["Tran Hung"]),
    ]);
    assert_eq!(casts, ["Trần Hưng", "Trần Hùng", "Tran Hung"]);
}

#[test]
fn spellings_of_one_credit_are_merged_unless_a_source_uses_both() {
    let mut records = vec![
        build_cast(1, "imdb", &["Jan Sverák"]),
        build_cast(1, "tmdb", &["Jan Svěrák"]),
        build_cast(2, "omdb", &["Jan Sverak"]),
    ];
    assert_eq!(merge_casts(records.clone()), ["Jan Svěrák"; 2]);
    records.push(build_cast(3, "tmdb", &["Jan Sverák"]));
    assert_eq!(merge_casts(records), ["Jan Sverák, Jan Svěrák", "Jan Sverak", "Jan Sverák"]);
}

#[test]
fn names_that_share_a_list_stay_distinct_in_every_item() {
    let casts = merge_casts(vec![
        build_cast(1, "imdb", &["Paul Ek", "Paula Ek"]),
        build_cast(2, "imdb", &["Paul Ek"]),
        build_cast(2, "tmdb", &["Paula Ek"]),
    ]);
    assert_eq!(casts, ["Paul Ek, Paula Ek"; 2]);
}

#[test]
fn incremental_merge_keeps_a_new_person_distinct() {
    let first_records = vec![build_cast(1, "imdb", &["Trần Hùng", "Li Na"])];
    let stored_values =
        merge_with_stored_values(first_records, &CanonicalValues::default()).canonical_values;
    let new_records = vec![build_cast(2, "imdb", &["Trần Hưng", "Lina", "LI NA", "Trần Hùng"])];
    let output = merge_with_stored_values(new_records, &stored_values);
    assert_eq!(output.provenance[0].stars, ["Trần Hưng", "Lina", "Li Na", "Trần Hùng"]);
    let new_spellings = output.canonical_values.spellings.iter().map(|row| row.letters.as_str());
    assert_eq!(Vec::from_iter(new_spellings), ["LI NA", "Lina", "Trần Hưng"]);
}

#[test]
fn keywords_ignore_spacing() {
    let records = (1..).zip(["night club", "nightclub"]).map(|(id, keyword)| Record {
        keywords: to_strings(&[keyword]),
        ..build_record(id, "imdb")
    });
    let output = merge_with_stored_values(records.collect(), &CanonicalValues::default());
    assert_eq!(output.provenance[1].keywords, ["night club"]);
}
