use guru_schema::TimestampMicros;

use super::*;
use crate::testing::{TempDirectory, build_zip, compress_gzip};

fn read_dataset(path: &Path) -> Result<Catalogue> {
    let dataset = Dataset::from_path(path)?;
    let settings = IngestSettings::default();
    let films = dataset.read_films(&settings)?;
    let film_ids = films.items.iter().map(|film| film.item_id);
    let interactions = dataset.read_interactions(&settings, film_ids, &mut |_| {})?;
    let rejects = [films.rejects, interactions.rejects].concat();
    Ok(Catalogue { items: films.items, rejects, ..interactions })
}

/// Writes `files` to a temporary directory, and reads it as a dataset.
fn read_files(files: &[(&str, &[u8])]) -> Result<Catalogue> {
    let directory = TempDirectory::new();
    for (name, content) in files {
        directory.write(name, content);
    }
    read_dataset(directory.path())
}

#[test]
fn every_layout_parses_to_the_same_film_and_rating() {
    let u_item =
        b"7|Mis\xE9rables, Les (1995)|01-Jan-1995||url|0|0|0|0|0|0|0|0|1|0|0|0|0|0|0|0|0|1|0\n";
    let ratings_dat = ("ratings.dat", &b"3::7::4::900000000\n"[..]);
    let tags = compress_gzip("3::7::\"long\": very::900000000\n");
    let datasets: [&[(&str, &[u8])]; 4] = [
        &[("u.item", u_item), ("u.data", b"3\t7\t4\t900000000\n")],
        &[("movies.dat", b"7::Mis\xE9rables, Les (1995)::Drama|War\n"), ratings_dat],
        &[
            ("movies.dat", "7::Misérables, Les (1995)::Drama|War\n".as_bytes()),
            ratings_dat,
            ("tags.dat.gz", &tags),
        ],
        &[
            (
                "movies.csv",
                "movieId,title,genres\n7,\"Misérables, Les (1995)\",Drama|War\n".as_bytes(),
            ),
            ("ratings.csv", b"userId,movieId,rating,timestamp\n3,7,4.0,900000000\n"),
        ],
    ];
    for files in datasets {
        let catalogue = read_files(files).unwrap();
        let [film] = &catalogue.items[..] else { panic!("{catalogue:?}") };
        let [rating] = &catalogue.ratings[..] else { panic!("{catalogue:?}") };
        assert_eq!((&*film.title, film.year), ("Les Misérables", Some(1995)));
        assert_eq!(film.genres, ["Drama", "War"]);
        assert_eq!((rating.user_id, rating.item_id, rating.rating), (UserId(3), ItemId(7), 4.0));
        assert_eq!(rating.rated_at, Some(TimestampMicros(900_000_000_000_000)));
    }
    assert_eq!(read_files(datasets[2]).unwrap().tags[0].tag, "\"long\": very");
}

#[test]
fn rejects_dataset_in_an_unexpected_encoding() {
    let error = read_files(&[("movies.dat", "1::Amélie (2001)::Comedy\n".as_bytes())]).unwrap_err();
    assert!(error.to_string().contains("ingest.encoding"), "{error}");
    let error =
        read_files(&[("movies.csv", b"movieId,title,genres\n1,Am\xE9lie,Comedy\n")]).unwrap_err();
    assert!(error.to_string().contains("line 2: the text is not UTF-8"), "{error}");
}

#[test]
fn zip_may_have_any_top_level_directory() {
    let directory = TempDirectory::new();
    let members: [(&str, &[u8]); 3] = [
        ("__MACOSX/ml-10M100K/._movies.dat", b"\0"),
        ("ml-10M100K/movies.dat", b"1::One: Two (1990)::(no genres listed)\n"),
        ("ml-10M100K/ratings.dat", b"1::1::0.5::0\n"),
    ];
    let catalogue = read_dataset(&directory.write("set.zip", build_zip(&members))).unwrap();
    assert_eq!((&*catalogue.items[0].title, catalogue.items[0].genres.len()), ("One: Two", 0));
    assert_eq!((catalogue.ratings[0].rating, catalogue.ratings[0].rated_at), (0.5, None));
}

#[test]
fn films_with_the_same_title_or_external_id_are_all_kept() {
    let catalogue = read_files(&[
        ("movies.csv", b"movieId,title,genres\n1,Echo (1990),\n2,Echo (1990),\n14788.0,Echo II,\n"),
        ("links.csv", b"movieId,imdbId,tmdbId\n1,98764,5\n2,0098764,5\n14788,10044952,5.0\n"),
    ])
    .unwrap();
    let ids: Vec<_> = catalogue
        .items
        .iter()
        .map(|film| (film.item_id.0, film.imdb_id.as_deref().unwrap()))
        .collect();
    assert_eq!(ids, [(1, "tt0098764"), (2, "tt0098764"), (14788, "tt10044952")]);
    assert!(
        catalogue.items.iter().all(|catalogue_row| catalogue_row.tmdb_id.as_deref() == Some("5"))
    );
}

const FILMS: (&str, &[u8]) =
    ("movies.csv", b"movieId,title,genres\n1,A (1990),Drama\n2,B (1991),Drama\n");

#[test]
fn duplicate_ratings_resolve_by_timestamp_then_file_order() {
    let by_user = "1,1,5,900000009\n1,1,1,900000001\n1,2,2,\n1,2,3,\n2,1,4,\n";
    let shuffled = "2,1,4,\n1,2,2,\n1,1,5,900000009\n1,2,3,\n1,1,1,900000001\n";
    for ratings in [by_user, shuffled] {
        let catalogue = read_files(&[FILMS, ("ratings.csv", ratings.as_bytes())]).unwrap();
        assert_eq!(
            catalogue.ratings.iter().map(|row| row.rating).collect::<Vec<_>>(),
            [5.0, 3.0, 4.0]
        );
    }
}

#[test]
fn invalid_rows_are_rejected_up_to_max_reject_share() {
    let format_ratings = |valid_count: usize| {
        let valid_rows: String = (0..valid_count).map(|user| format!("{user},1,4,0\n")).collect();
        format!("userId,movieId,rating,timestamp\n1,9,4,0\n\n1,2,45,0\n1,2,3,5,0\n{valid_rows}")
    };
    let catalogue = read_files(&[FILMS, ("ratings.csv", format_ratings(300).as_bytes())]).unwrap();
    let rejects: Vec<_> =
        catalogue.rejects.iter().map(|row| (&*row.file, row.line, &*row.reason)).collect();
    assert_eq!(
        rejects,
        [
            ("ratings.csv", 2, "film 9 is not in movies.csv"),
            ("ratings.csv", 4, "the rating `45` is not from 0.5 to 5"),
            ("ratings.csv", 5, "5 cells, expected 4; quote any cell that contains `,`"),
        ]
    );
    let error = read_files(&[FILMS, ("ratings.csv", format_ratings(2).as_bytes())])
        .unwrap_err()
        .to_string();
    assert!(error.contains("3 of 5 rows") && error.contains("line 2: film 9"), "{error}");
}

#[test]
fn date_order_is_inferred_from_unambiguous_dates() {
    let read_first_timestamp = |ratings: &str| {
        let catalogue = read_files(&[FILMS, ("ratings.csv", ratings.as_bytes())])
            .map_err(|error| error.to_string())?;
        Ok::<_, String>(catalogue.ratings[0].rated_at.unwrap().to_string())
    };
    assert_eq!(
        read_first_timestamp("1,1,4,01/02/2024\n1,2,4,30/01/2024\n").unwrap(),
        "2024-02-01T00:00:00Z"
    );
    assert_eq!(
        read_first_timestamp("1,1,4,01/02/2024\n1,2,4,01/30/2024\n").unwrap(),
        "2024-01-02T00:00:00Z"
    );
    assert!(
        read_first_timestamp("1,1,4,01/02/2024\n").unwrap_err().contains("line 1: `01/02/2024`")
    );
}

#[test]
fn draining_loses_no_rating_when_the_file_is_read_twice() {
    let films = "movieId,title,genres\n7,Heat (1995),Crime\n";
    // Only the last rows show that the day comes first.
    let leading_rows = (1..=400_000).map(|user| format!("{user},7,4.0,900000000\n"));
    let ratings = format!(
        "userId,movieId,rating,timestamp\n{}9000001,7,3,01/02/2003\n9000002,7,3,31/01/2003\n",
        leading_rows.collect::<String>()
    );
    let directory = TempDirectory::new();
    directory.write("movies.csv", films);
    directory.write("ratings.csv", ratings);
    let mut drained_ratings = Vec::new();
    let dataset = Dataset::from_path(directory.path()).unwrap();
    // One thread gives the smallest batches, and so the most calls to `drain`.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let films = [guru_schema::ItemId(7)].into_iter();
    let remaining_ratings = pool
        .install(|| {
            dataset.read_interactions(&IngestSettings::default(), films, &mut |ratings| {
                drained_ratings.append(ratings)
            })
        })
        .unwrap()
        .ratings;
    assert!(!drained_ratings.is_empty());
    drained_ratings.extend(remaining_ratings);
    assert!(drained_ratings == read_dataset(directory.path()).unwrap().ratings);
    assert_eq!(
        drained_ratings[drained_ratings.len() - 2].rated_at,
        Some(TimestampMicros(1_044_057_600_000_000))
    );
}
