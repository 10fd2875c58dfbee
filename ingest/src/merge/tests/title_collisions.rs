//! Tests of records that have the plot of another item.

use super::*;

fn build_directed_record(id: i32, source: &str, text: &str, directors: &[&str]) -> Record {
    Record { directors: to_strings(directors), ..build_plot_record(id, source, text) }
}

/// Merges item 2's `records` together with item 1, which has `PLOT` and is by Ida Marsh.
fn merge_with_plot_owner(mut records: Vec<Record>) -> MergeOutput {
    let paraphrase = "On northern rocks a violinist hides from a detective in a lighthouse.";
    records.push(build_directed_record(1, "tmdb", PLOT, &["Ida Marsh"]));
    records.push(build_plot_record(1, "omdb", paraphrase));
    merge_films(vec![build_catalogue_row(1, &[]), build_catalogue_row(2, &[])], records)
}

fn list_second_item_texts(output: &MergeOutput) -> Vec<&str> {
    list_synopses(output).into_iter().filter(|row| row.0 == 2).map(|row| row.3).collect()
}

#[test]
fn only_the_plot_is_removed_from_a_record_with_distinct_credits() {
    for other_directors in [&[][..], &["Tom Quill"]] {
        let misattributed_record = Record {
            awards: Some("Won a medal.".into()),
            outline: Some("A violinist winters in a lighthouse.".into()),
            ..build_directed_record(2, "tmdb", PLOT, &["Tom Quill"])
        };
        let other_record = build_directed_record(2, "omdb", OTHER_PLOT, other_directors);
        let output = merge_with_plot_owner(vec![misattributed_record, other_record]);
        assert_eq!(output.provenance[1].directors, ["Tom Quill"]);
        assert_eq!(output.provenance[1].awards.as_deref(), Some("Won a medal."));
        assert_eq!(list_second_item_texts(&output), [OTHER_PLOT]);
    }
}

#[test]
fn correct_outline_is_kept_when_the_plot_is_misattributed() {
    let outline = "Two pastry cooks feud.";
    let misattributed_record = Record {
        outline: Some(outline.into()),
        ..build_directed_record(2, "tmdb", PLOT, &["Tom Quill"])
    };
    let output =
        merge_with_plot_owner(vec![misattributed_record, build_plot_record(2, "omdb", OTHER_PLOT)]);
    assert_eq!(list_second_item_texts(&output), [OTHER_PLOT, outline]);
}

#[test]
fn record_with_another_items_plot_and_director_is_removed() {
    let misattributed_record = build_directed_record(2, "tmdb", PLOT, &["Ida Marsh"]);
    let output =
        merge_with_plot_owner(vec![misattributed_record, build_plot_record(2, "omdb", OTHER_PLOT)]);
    assert!(output.provenance[1].directors.is_empty());
    assert_eq!(list_second_item_texts(&output), [OTHER_PLOT]);
}

#[test]
fn record_with_conflicting_year_is_kept_if_its_director_is_confirmed() {
    let reissue = Record {
        year: Some(2010),
        stars: to_strings(&["Bo Ek"]),
        ..build_directed_record(1, "tmdb", OTHER_PLOT, &["Zoë Marsh"])
    };
    let original =
        Record { year: Some(1990), ..build_directed_record(1, "omdb", PLOT, &["Zoe Marsh"]) };
    let output = merge_films(vec![build_catalogue_row(1, &[])], vec![reissue, original]);
    assert_eq!(output.provenance[0].stars, ["Bo Ek"]);
    assert_eq!(output.provenance[0].year, Some(1990));
}
