//! The canonical spellings of every kind of value, computed over all merged items.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use guru_schema::{Row, item_schema::ItemSchema, tables::SourceGenre};

use super::{
    CanonicalValues, ItemRecords,
    genres::look_up_genres,
    locale_names::{look_up_country, look_up_language},
    orthography::Spacing,
    people::build_people_map,
    spelling::SpellingMap,
};

type GenresBySource<'a> = HashMap<&'a str, HashSet<CompactString>>;

/// The state that merging any one item needs from all items and from previous merges.
pub(super) struct Vocabulary<'a> {
    pub(super) genres: SpellingMap,
    pub(super) people: SpellingMap,
    pub(super) countries: SpellingMap,
    pub(super) languages: SpellingMap,
    pub(super) keywords: SpellingMap,
    /// The values of the schema's custom fields.
    pub(super) custom_values: SpellingMap,
    /// The canonical genres that each source uses for at least one item.
    genres_by_source: GenresBySource<'a>,
}

impl<'a> Vocabulary<'a> {
    /// Extends `stored_values`, from previous merges, with the spellings in `items`.
    pub(super) fn build(
        items: &'a [ItemRecords],
        schema: &ItemSchema,
        stored_values: &'a CanonicalValues,
    ) -> Self {
        let stored_rows = &stored_values.spellings;
        let labels =
            items.iter().flat_map(ItemRecords::iter_genre_lists).flat_map(|(_, list)| list);
        let genres = SpellingMap::build("genres", Spacing::Ignored, stored_rows, labels, |label| {
            if schema.is_film_schema() { look_up_genres(label) } else { None }
        });

        let records = items.iter().flat_map(|item| &item.records);
        let countries = records.clone().flat_map(|record| &record.countries);
        let languages = records.clone().flat_map(|record| &record.languages);
        let keywords = records.flat_map(|record| &record.keywords);
        let custom_values =
            items.iter().flat_map(|item| &item.custom_facts).flat_map(|fact| &fact.values);
        Self {
            genres_by_source: collect_source_genres(items, &genres, &stored_values.source_genres),
            genres,
            people: build_people_map(items, stored_rows),
            countries: SpellingMap::build(
                "countries",
                Spacing::Ignored,
                stored_rows,
                countries,
                look_up_country,
            ),
            languages: SpellingMap::build(
                "languages",
                Spacing::Ignored,
                stored_rows,
                languages,
                look_up_language,
            ),
            keywords: SpellingMap::build(
                "keywords",
                Spacing::Ignored,
                stored_rows,
                keywords,
                |_| None,
            ),
            custom_values: SpellingMap::build(
                "declared",
                Spacing::Significant,
                stored_rows,
                custom_values,
                |_| None,
            ),
        }
    }

    pub(super) fn is_genre_used_by(&self, source: &str, genre: &str) -> bool {
        self.genres_by_source[source].contains(genre)
    }

    /// Returns the rows that are not in `stored_values`, sorted by key.
    pub(super) fn into_new_values(self, stored_values: &CanonicalValues) -> CanonicalValues {
        let mut source_genres = Vec::new();
        for (source, genres) in self.genres_by_source {
            for genre in genres {
                let row = SourceGenre { source: source.into(), genre };
                if stored_values
                    .source_genres
                    .binary_search_by(|other| other.compare(&row))
                    .is_err()
                {
                    source_genres.push(row);
                }
            }
        }
        source_genres.sort_by(Row::compare);

        // In order of `Spelling::kind`, which is the first key column.
        let maps = [
            self.countries,
            self.custom_values,
            self.genres,
            self.keywords,
            self.languages,
            self.people,
        ];
        let spellings = maps.into_iter().flat_map(SpellingMap::into_rows).collect();
        CanonicalValues { spellings, source_genres }
    }
}

fn collect_source_genres<'a>(
    items: &'a [ItemRecords],
    genres: &SpellingMap,
    stored_rows: &'a [SourceGenre],
) -> GenresBySource<'a> {
    let mut genres_by_source = GenresBySource::default();
    for SourceGenre { source, genre } in stored_rows {
        genres_by_source.entry(source).or_default().insert(genre.clone());
    }
    let source_labels: HashSet<_> = items
        .iter()
        .flat_map(ItemRecords::iter_genre_lists)
        .flat_map(|(source, labels)| labels.iter().map(move |label| (source, label)))
        .collect();
    for (source, label) in source_labels {
        let values = genres.canonicalize(std::slice::from_ref(label));
        genres_by_source.entry(source).or_default().extend(values.into_iter().map(Into::into));
    }
    genres_by_source
}
