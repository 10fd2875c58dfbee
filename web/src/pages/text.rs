//! Text formatting functions for templates.
//!
//! askama passes some arguments by reference, so counts are taken as `impl Borrow<usize>`.

use std::borrow::Borrow;

use guru_schema::{
    Rationale, TimestampMicros,
    item_schema::ItemSchema,
    wording::{format_list, select_article},
};

/// Prefixes `noun` with its indefinite article: "a film".
pub fn add_article(noun: &str) -> String {
    format!("{} {noun}", select_article(noun))
}

pub fn pluralize(noun: &str) -> String {
    if let Some(stem) = noun.strip_suffix('y')
        && !stem.ends_with(['a', 'e', 'o', 'u'])
    {
        format!("{stem}ies")
    } else if noun.ends_with("ies") {
        noun.into()
    } else if ["s", "x", "ch", "sh"].iter().any(|suffix| noun.ends_with(suffix)) {
        format!("{noun}es")
    } else {
        format!("{noun}s")
    }
}

/// Formats `number` with thousands separators: "1,204".
pub fn format_number(number: impl Borrow<usize>) -> String {
    guru_pipeline::format_count(*number.borrow())
}

/// Formats `count` with the singular or plural of `noun`: "1 film", "1,204 films".
pub fn format_count(count: impl Borrow<usize>, noun: &str) -> String {
    match *count.borrow() {
        1 => format!("1 {noun}"),
        count => format!("{} {}", format_number(count), pluralize(noun)),
    }
}

/// Formats `count` as "1 person" or "1,204 people".
pub fn format_people(count: impl Borrow<usize>) -> String {
    match *count.borrow() {
        1 => "1 person".into(),
        count => format!("{} people", format_number(count)),
    }
}

/// Formats `fraction` as "12.5%". Only 0 gives "0.0%", and only 1 gives "100.0%".
pub fn format_percentage(fraction: f64) -> String {
    let is_partial = 0.0 < fraction && fraction < 1.0;
    match 100.0 * fraction {
        ..0.05 if is_partial => "<0.1%".into(),
        99.9.. if is_partial => "99.9%".into(),
        percentage => format!("{percentage:.1}%"),
    }
}

/// Converts the first letter of `text` to upper case.
pub fn capitalize(text: &str) -> String {
    let (initial, remainder) = text.split_at(text.ceil_char_boundary(1));
    initial.to_uppercase() + remainder
}

/// Formats `timestamp` relative to the current time: "3 hours ago".
pub fn format_relative_time(timestamp: &TimestampMicros) -> String {
    if timestamp.is_in_future() {
        return "in the future by this machine's clock".into();
    }
    let minutes = ((TimestampMicros::now().0 - timestamp.0) / 60_000_000).max(0) as usize;
    match minutes {
        0 => "just now".into(),
        1..90 => format_count(minutes, "minute") + " ago",
        90..2880 => format_count((minutes + 30) / 60, "hour") + " ago",
        2880..1_051_920 => format_count(minutes / 1440, "day") + " ago",
        _ => format_count(minutes / 525_960, "year") + " ago",
    }
}

/// Formats `timestamp` as "2027-01-02 16:41 UTC".
pub fn format_timestamp(timestamp: &TimestampMicros) -> String {
    jiff::Timestamp::from(*timestamp).strftime("%F %R UTC").to_string()
}

/// Converts the identifier of a field, signal or source to its display name.
pub fn format_name(identifier: &str) -> String {
    let display_name = match identifier {
        ItemSchema::CERTIFICATE_FIELD => "MPAA rating",
        "imdb" => "IMDb",
        "imdb_bulk" => "IMDb's files",
        "omdb" => "OMDb",
        "tmdb" => "TMDB",
        "tcm" => "TCM",
        "tvguide" => "TV Guide",
        "movielens" => "MovieLens",
        "rottentomatoes" => "Rotten Tomatoes",
        _ => return capitalize(&identifier.replace('_', " ")),
    };
    display_name.into()
}

/// Formats the display names of `sources` as an English list.
pub fn format_sources<'a>(sources: impl IntoIterator<Item = &'a String>) -> String {
    let display_names: Vec<String> = sources.into_iter().map(|name| format_name(name)).collect();
    format_list(&display_names)
}

/// Returns the name of `rationale` on every page.
pub fn name_rationale(rationale: &Rationale) -> String {
    match rationale {
        Rationale::Text => "Story".into(),
        Rationale::Provenance => "Origins".into(),
        Rationale::Ratings => "Audience".into(),
        custom_rationale => format_name(custom_rationale.name()),
    }
}

/// Describes what items that are similar under `rationale` have in common.
pub fn describe_rationale(rationale: &Rationale) -> String {
    match rationale {
        Rationale::Text => "a similar story".into(),
        Rationale::Provenance => "similar origins".into(),
        Rationale::Ratings => "a similar audience".into(),
        Rationale::Custom(_) => format!("similar {} vectors", rationale.name().replace('_', " ")),
    }
}

/// Describes what the ranker signal `name` compares. `verb` is what users did with items, if the
/// feedback is implicit.
pub fn describe_signal(name: &str, verb: Option<&str>) -> String {
    let description = match (name, verb) {
        ("title", _) => "Words of the titles",
        ("title_series", _) => "Titles of one series",
        ("plot", _) => "Words of the synopses",
        ("topics", _) => "What the stories are about",
        ("names", _) => "Characters and places",
        ("themes", _) => "The stories’ broad themes",
        ("credits", _) => "Anyone in common, in any role",
        ("taste", _) => "The tastes that they appeal to",
        ("random_walk", _) => "How often one’s audience leads to the other",
        ("evidence", _) => "How much is known about them",
        ("residuals", None) => "Who rated both unusually high or low",
        ("residuals", Some(verb)) => &format!("How much the same people {verb} both"),
        ("fans", _) => &format!("Who {} both", verb.unwrap_or("liked")),
        ("audience", _) => &format!("The kind of people who {} them", verb.unwrap_or("liked")),
        ("acclaim", None) => "How well both are rated",
        ("acclaim", Some(verb)) => &format!("How much each is {verb}"),
        _ => &format_name(name),
    };
    description.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pluralizes_nouns() {
        let nouns = ["book", "story", "play", "sketch", "series"];
        assert_eq!(nouns.map(pluralize), ["books", "stories", "plays", "sketches", "series"]);
        assert_eq!(format_count(1, "film"), "1 film");
        assert_eq!(format_count(1204, "film"), "1,204 films");
    }

    #[test]
    fn rounds_no_partial_fraction_to_none_or_all() {
        let percentages = [0.0, 0.0001, 0.125, 0.9999, 1.0].map(format_percentage);
        assert_eq!(percentages, ["0.0%", "<0.1%", "12.5%", "99.9%", "100.0%"]);
    }

    #[test]
    fn capitalizes_identifiers() {
        assert_eq!(["page_count", "époque", ""].map(format_name), ["Page count", "Époque", ""]);
    }
}
