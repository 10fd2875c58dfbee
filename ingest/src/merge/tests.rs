mod names;
mod title_collisions;

use guru_schema::{ItemId, Row, TimestampMicros, tables::SynopsisLength};

use super::*;

const PLOT: &str = "A lighthouse keeper finds a stranded violinist on the northern rocks. \
    They spend the winter repairing her instrument with driftwood and fishing line. \
    When spring comes the supply boat brings a detective who is looking for her.";
const OTHER_PLOT: &str = "Rival bakers in a desert town enter a contest whose prize is the only \
    working oven, and sabotage turns slowly into friendship.";

fn to_strings(values: &[&str]) -> Vec<String> {
    values.iter().map(|&value| value.into()).collect()
}

fn build_catalogue_row(id: i32, genres: &[&str]) -> CatalogueRow {
    let title = format!("Film {id}");
    let genres = to_strings(genres);
    CatalogueRow { item_id: ItemId(id), title, year: Some(1990), genres, ..CatalogueRow::default() }
}

fn build_record(id: i32, source: &str) -> Record {
    Record { item_id: ItemId(id), source: source.into(), ..Record::default() }
}

fn build_plot_record(id: i32, source: &str, text: &str) -> Record {
    Record { synopsis: Some(text.into()), ..build_record(id, source) }
}

fn merge_films(catalogue_rows: Vec<CatalogueRow>, records: Vec<Record>) -> MergeOutput {
    merge_records(
        MergeInputs { catalogue: catalogue_rows, records, ..MergeInputs::default() },
        &ItemSchema::films(),
        &CanonicalValues::default(),
    )
}

fn list_synopses(output: &MergeOutput) -> Vec<(i32, &str, SynopsisLength, &str)> {
    output.synopses.iter().map(|row| (row.item_id.0, &*row.source, row.kind, &*row.text)).collect()
}

#[test]
fn values_are_canonicalized_and_keep_their_sources() {
    let imdb = Record {
        writers: to_strings(&["Noel Coward (play)"]),
        stars: to_strings(&["Mei-Lin Tan", "Bo Ek, Jr."]),
        languages: to_strings(&["French"]),
        countries: to_strings(&["USA"]),
        mpaa: Some("Rated PG13 for peril".into()),
        ..build_record(1, "imdb")
    };
    let tmdb = Record {
        writers: to_strings(&["Noël Coward"]),
        stars: to_strings(&["Tan Mei-lin", "Bo Ek Jr."]),
        languages: to_strings(&["Français", "No Language"]),
        countries: to_strings(&["United States of America"]),
        ..build_record(1, "tmdb")
    };
    let other_film_record =
        Record { stars: to_strings(&["NOEL COWARD"]), ..build_record(2, "imdb") };
    let catalogue_rows = vec![
        build_catalogue_row(1, &["Sci-Fi", "IMAX", "Children's", "Film-Noir"]),
        build_catalogue_row(2, &[]),
    ];
    let output = merge_films(catalogue_rows, vec![tmdb, imdb, other_film_record]);
    let film = &output.provenance[0];
    assert_eq!(film.genres, ["Family", "Film Noir", "Science Fiction"]);
    assert_eq!(film.writers, ["Noël Coward"]);
    assert_eq!(output.provenance[1].stars, ["Noël Coward"]);
    assert_eq!(film.stars, ["Mei-Lin Tan", "Bo Ek Jr."]);
    assert_eq!(
        (&film.languages, &film.countries),
        (&to_strings(&["French"]), &to_strings(&["United States"]))
    );
    assert_eq!(film.mpaa.as_deref(), Some("PG-13"));
    let get_sources =
        |field: &str| &output.facts.iter().find(|fact| fact.field == field).unwrap().sources;
    assert_eq!(get_sources("writers"), &["imdb", "tmdb"]);
    assert_eq!(get_sources("year"), &["catalogue"]);
}

#[test]
fn incremental_merge_keeps_stored_spellings_and_returns_only_new_ones() {
    let build_cast_records =
        |id, stars| vec![Record { stars: to_strings(stars), ..build_record(id, "imdb") }];
    let stored_values =
        merge_films(vec![build_catalogue_row(1, &[])], build_cast_records(1, &["Noel Coward"]))
            .canonical_values;
    let catalogue_rows = vec![build_catalogue_row(2, &[])];
    let records = build_cast_records(2, &["Noël Coward", "Bo Ek"]);
    let output = merge_records(
        MergeInputs { catalogue: catalogue_rows, records, ..MergeInputs::default() },
        &ItemSchema::films(),
        &stored_values,
    );
    assert_eq!(output.provenance[0].stars, ["Noel Coward", "Bo Ek"]);
    assert_eq!(
        Vec::from_iter(
            output.canonical_values.spellings.iter().map(|row| (&*row.letters, &*row.values[0]))
        ),
        [("Bo Ek", "Bo Ek"), ("Noël Coward", "Noel Coward")]
    );
}

#[test]
fn genre_requires_the_catalogue_or_a_majority_of_sources() {
    let build_genre_record =
        |id, source, genres| Record { genres: to_strings(genres), ..build_record(id, source) };
    let output = merge_films(
        vec![build_catalogue_row(1, &["Drama"]), build_catalogue_row(2, &["War", "Crime"])],
        vec![
            build_genre_record(1, "imdb", &["War", "Crime", "Biography"]),
            build_genre_record(1, "tmdb", &["War"]),
        ],
    );
    assert_eq!(output.provenance[0].genres, ["Biography", "Drama", "War"]);
}

#[test]
fn removes_near_duplicate_texts_and_repeated_sentences() {
    let near_copy = PLOT.replace("stranded", "lost").replace("spring", "May");
    let opening = PLOT.split_inclusive(". ").next().unwrap();
    let output = merge_films(
        vec![build_catalogue_row(1, &[])],
        vec![
            build_plot_record(1, "imdb", PLOT),
            build_plot_record(1, "omdb", &near_copy),
            build_plot_record(1, "tmdb", opening),
        ],
    );
    assert_eq!(list_synopses(&output), [(1, "imdb", SynopsisLength::Short, PLOT)]);
}

#[test]
fn text_without_its_first_sentence_is_not_short() {
    let ending = "In the end she sails away.";
    let long_plot = format!(
        "{PLOT}\n\n{OTHER_PLOT} {}",
        "And then more happens to them all. ".repeat(3).trim()
    );
    let output = merge_films(
        vec![build_catalogue_row(1, &[])],
        vec![
            Record {
                outline: Some("Two strangers, one winter.".into()),
                ..build_plot_record(1, "imdb", &long_plot)
            },
            build_plot_record(1, "tmdb", &format!("{OTHER_PLOT} {ending}")),
            build_plot_record(1, "omdb", "No overview found."),
        ],
    );
    let expected = [
        (1, "imdb", SynopsisLength::Short, "Two strangers, one winter."),
        (1, "imdb", SynopsisLength::Full, &*long_plot),
        (1, "tmdb", SynopsisLength::Full, ending),
    ];
    assert_eq!(list_synopses(&output), expected);
}

#[test]
fn items_with_the_same_imdb_id_share_records() {
    let build_duplicate =
        |id| CatalogueRow { imdb_id: Some("tt0000001".into()), ..build_catalogue_row(id, &[]) };
    let output = merge_films(
        vec![build_duplicate(1), build_duplicate(2), build_catalogue_row(3, &[])],
        vec![build_plot_record(1, "wikipedia", PLOT)],
    );
    assert_eq!(output.items.len(), 3);
    assert_eq!(output.synopses.iter().map(|row| row.item_id.0).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn shared_plot_is_removed_only_where_other_sources_contradict_it() {
    let paraphrase = "On northern rocks a violinist hides from a detective in a lighthouse.";
    let output = merge_films(
        (1..=3).map(|id| build_catalogue_row(id, &[])).collect(),
        vec![
            build_plot_record(1, "tmdb", PLOT),
            build_plot_record(1, "omdb", paraphrase),
            build_plot_record(2, "tmdb", PLOT),
            build_plot_record(2, "omdb", OTHER_PLOT),
            build_plot_record(3, "tmdb", PLOT),
        ],
    );
    let item_ids = output.synopses.iter().filter(|row| row.text == PLOT).map(|row| row.item_id.0);
    assert_eq!(item_ids.collect::<Vec<_>>(), [1, 3]);
}

#[test]
fn record_with_conflicting_credits_and_plot_is_removed() {
    let build_directed_record = |source, director, text| Record {
        directors: to_strings(&[director]),
        ..build_plot_record(1, source, text)
    };
    let output = merge_films(
        vec![build_catalogue_row(1, &[])],
        vec![
            build_directed_record("imdb", "Ida Marsh", PLOT),
            build_directed_record("omdb", "Ida Marsh", PLOT),
            build_directed_record("tmdb", "Tom Quill", OTHER_PLOT),
        ],
    );
    assert_eq!(output.provenance[0].directors, ["Ida Marsh"]);
    assert_eq!(output.synopses.len(), 1);
}

#[test]
fn input_ids_take_precedence_over_crawled_ids() {
    let build_site_id = |site: &str, id: &str| SiteId {
        item_id: ItemId(1),
        site: site.into(),
        id: id.into(),
        source: "x".into(),
    };
    let inputs = MergeInputs {
        catalogue: vec![build_catalogue_row(1, &[])],
        given_ids: vec![build_site_id("wikipedia", "Mine")],
        found_ids: vec![build_site_id("wikipedia", "Found"), build_site_id("wikidata", "Q1")],
        ..MergeInputs::default()
    };
    let item =
        merge_records(inputs, &ItemSchema::films(), &CanonicalValues::default()).items.remove(0);
    assert_eq!(
        (item.wikipedia_title.unwrap(), item.wikidata_id.unwrap()),
        ("Mine".into(), "Q1".into())
    );
}

proptest::proptest! {
    #![proptest_config(crate::testing::build_proptest_config())]

    #[test]
    fn arbitrary_records_merge_into_rows_with_unique_keys(
        texts in proptest::collection::vec("(Ab|cé|Jr| |[.,()\"…<&\n]|Written by|—){0,30}", 1..6),
    ) {
        let build_source_record = |(source, text): (&&str, &String)| Record {
            mpaa: Some(text.clone()),
            genres: text.split('.').map(String::from).collect(),
            directors: text.split(',').map(String::from).collect(),
            ..build_plot_record(1, source, text)
        };
        let sources = ["imdb", "tmdb", "notes"].iter().cycle();
        let records = sources.zip(&texts).map(build_source_record).collect();
        let MergeOutput { synopses, facts, .. } =
            merge_films(vec![build_catalogue_row(1, &[])], records);
        proptest::prop_assert!(synopses.is_sorted_by(|a, b| a.compare(b).is_lt()));
        proptest::prop_assert!(facts.is_sorted_by(|a, b| a.compare(b).is_lt()));
        proptest::prop_assert!(synopses.iter().all(|synopsis| !synopsis.text.trim().is_empty()));
    }
}

#[test]
fn output_is_independent_of_row_order_and_fetch_times() {
    let build_rated_record = |source, mpaa: &str, text| Record {
        mpaa: Some(mpaa.into()),
        ..build_plot_record(1, source, text)
    };
    let records = vec![
        build_rated_record("imdb", "R", PLOT),
        build_rated_record("imdb", "PG", OTHER_PLOT),
        build_rated_record("tmdb", "G", PLOT),
    ];
    let refetched = (0..).zip(records.iter().rev()).map(|(timestamp, record)| Record {
        fetched_at: Some(TimestampMicros(timestamp)),
        ..record.clone()
    });
    let refetched = refetched.collect();
    assert_eq!(
        merge_films(vec![build_catalogue_row(1, &[])], records),
        merge_films(vec![build_catalogue_row(1, &[])], refetched)
    );
}
