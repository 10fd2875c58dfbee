//! Maps Wikidata's fine-grained genres to the broad genres that catalogues use.

use guru_schema::{tables::Record, text::fold_text};

/// Each broad genre, and the phrases in a label that imply it.
const BROAD_GENRES: &[(&str, &[&str])] = &[
    ("Action", &["action", "martial arts", "kung fu", "superhero", "wuxia"]),
    ("Adventure", &["adventure", "swashbuckler", "pirate"]),
    ("Animation", &["animated", "animation", "anime", "cartoon"]),
    ("Biography", &["biographical", "biography", "biopic"]),
    ("Children", &["children", "family film"]),
    (
        "Comedy",
        &[
            "comedy",
            "comedic",
            "parody",
            "satire",
            "satirical",
            "slapstick",
            "farce",
            "mockumentary",
            "tragicomedy",
            "sitcom",
        ],
    ),
    ("Crime", &["crime", "gangster", "heist", "caper", "mafia", "yakuza"]),
    ("Documentary", &["documentary", "rockumentary"]),
    ("Drama", &["drama", "melodrama", "docudrama", "tragicomedy"]),
    ("Fantasy", &["fantasy", "fairy tale", "sword and sorcery"]),
    ("Film-Noir", &["film noir"]),
    ("History", &["historical"]),
    ("Horror", &["horror", "slasher", "splatter", "zombie"]),
    ("Musical", &["musical"]),
    ("Mystery", &["mystery", "detective", "whodunit"]),
    ("Romance", &["romance", "romantic"]),
    ("Sci-Fi", &["science fiction", "science fantasy", "cyberpunk", "space opera"]),
    ("Sport", &["sport", "sports", "boxing", "baseball", "basketball", "football"]),
    ("Thriller", &["thriller", "suspense"]),
    ("War", &["war"]),
    ("Western", &["western"]),
];

/// Returns the broad genres that `label` implies. Phrases match whole words only.
pub(super) fn find_broad_genres(label: &str) -> impl Iterator<Item = String> {
    // "live action" does not imply Action, nor "cold war" War.
    let padded_label =
        format!(" {} ", fold_text(label)).replace(" live action ", " ").replace(" cold war ", " ");
    BROAD_GENRES
        .iter()
        .filter(move |(_, phrases)| {
            phrases.iter().any(|phrase| padded_label.contains(&format!(" {phrase} ")))
        })
        .map(|(genre, _)| (*genre).to_owned())
}

/// Adds the broad genres of `label` to `record`. A label that implies none, such as "buddy film",
/// is added as a keyword.
pub(super) fn add_genre_label(record: &mut Record, label: &str) {
    let previous_count = record.genres.len();
    record.genres.extend(find_broad_genres(label));
    if record.genres.len() == previous_count {
        record.keywords.push(label.trim_end_matches(" film").to_owned());
    }
}
