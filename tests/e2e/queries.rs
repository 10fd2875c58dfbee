//! Users' keys, availability, several liked items, exports and `diff`, on a catalogue of books.

mod availability;
mod export;
mod keys;
mod liked_items;
mod snapshots;
mod streaming_week;

use serde_json::Value;

use crate::support::Project;

const BOOK_COUNT: usize = 120;
/// Book `index` has the subject `index % 4`.
const SUBJECTS: [(&str, &str); 4] = [
    ("Seafaring", "ship captain storm harbour island crew reef voyage"),
    ("Crime", "detective murder alibi police witness poison motive trial"),
    ("Space", "planet rocket orbit robot colony comet station pilot"),
    ("Cookery", "kitchen recipe bread garden feast butter oven market"),
];
/// The keys of the first books. The others are `book-INDEX`.
const SPECIAL_KEYS: [&str; 8] =
    ["007", "7", "1400052920", "9780306406157", "a/b c?d&e", "it's, \"x\"", "-wX_a9", "@SUM(A1)"];

fn get_key(index: usize) -> String {
    SPECIAL_KEYS.get(index).map_or_else(|| format!("book-{index}"), |&key| key.into())
}

fn get_title(index: usize) -> String {
    let [first, second] = [index / 26, index % 26].map(|letter| char::from(b'a' + letter as u8));
    format!("M{first}r{second}o{second}{first}n")
}

fn format_csv<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header).unwrap();
    rows.into_iter().for_each(|row| writer.write_record(row).unwrap());
    writer.into_inner().unwrap()
}

/// Creates a project of [`BOOK_COUNT`] books with text keys. Each reader likes one subject. Lines
/// that are appended to `pipelines.toml` become the pipeline's settings.
fn create_library() -> Project {
    let mut rng = fastrand::Rng::with_seed(1);
    let books = (0..BOOK_COUNT).map(|index| {
        let (subject, words) = SUBJECTS[index % 4];
        let words: Vec<&str> = words.split(' ').collect();
        let [a, b, c, d] = std::array::from_fn(|_| words[rng.usize(..words.len())]);
        [
            get_key(index),
            get_title(index),
            (1950 + index / 2).to_string(),
            format!("Ann {}", get_title(index % 12 + 200)),
            format!("{subject}|Fiction"),
            (100 + index).to_string(),
            format!("The {a} and the {b} lead to a {c}, and then to the {d} of chapter {index}."),
        ]
    });
    let header = ["item_id", "title", "year", "authors", "subjects", "pages", "description"];
    let books = format_csv(header, books);

    let mut ratings = Vec::new();
    for user in 0..80 {
        for index in 0..BOOK_COUNT {
            let is_liked = index % 4 == user % 4;
            if rng.f32() < if is_liked { 0.6 } else { 0.1 } {
                let rating = if is_liked { rng.u8(4..=5) } else { rng.u8(1..=3) };
                ratings.push([format!("reader-{user}"), get_key(index), rating.to_string()]);
            }
        }
    }

    let project = Project::new();
    project.write("books.csv", books);
    project.write("ratings.csv", format_csv(["user_id", "item_id", "rating"], ratings));
    project.write(
        "pipelines.toml",
        "[pipelines.library]\nsources = []\nitems = 'books.csv'\ninteractions = 'ratings.csv'\n\
         similar.neighbours = 20\ndeclaration.noun = 'book'\ndeclaration.category = 'subjects'\n\
         declaration.fields = { authors = { phrase = 'by {}' }, subjects = {}, year = {}, \
         pages = { window = 50 } }\n",
    );
    project
}

fn publish_library() -> Project {
    let project = create_library();
    project.run();
    project
}

/// Writes `available.csv` with the books at `indices`.
fn write_available(project: &Project, indices: impl IntoIterator<Item = usize>) {
    let rows = indices.into_iter().map(|index| [get_key(index)]);
    project.write("available.csv", format_csv(["item_id"], rows));
}

/// Returns the `key` of each element of `items`.
#[track_caller]
fn list_keys(items: &Value) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item["key"].as_str().unwrap().into()).collect()
}

/// Returns the keys that `guru similar` lists for book `index`.
#[track_caller]
fn list_similar_keys(project: &Project, index: usize, flags: &[&str]) -> Vec<String> {
    list_keys(&project.run_json(&[&["similar", &get_title(index)], flags].concat()))
}

/// Percent-encodes the key of book `index`.
fn encode_key(index: usize) -> String {
    get_key(index).bytes().map(|byte| format!("%{byte:02X}")).collect()
}
