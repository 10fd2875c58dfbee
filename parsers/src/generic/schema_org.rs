//! schema.org descriptions of works, as JSON-LD or as microdata.

use scraper::{ElementRef, Html};
use serde_json::{Value, json};

use super::{description, metadata::split_title_and_year};
use crate::{ParsedPage, WorkKind, field::Field, html, json, normalize, page::MAX_STARS};

/// The JSON-LD paths of a page's main entity. Works that are only reviewed or listed are elsewhere.
const MAIN_ENTITY_PATHS: [&str; 4] = ["", "@graph", "mainEntity", "@graph.mainEntity"];

/// The schema.org properties of each field. `dateCreated` is omitted: sites use it for the page.
const PROPERTIES_BY_FIELD: [(Field, &[&str]); 10] = [
    (Field::Year, &["datePublished", "copyrightYear", "startDate", "releasedEvent.startDate"]),
    (Field::Mpaa, &["contentRating"]),
    (Field::Genres, &["genre"]),
    (Field::Directors, &["director", "directors"]),
    (Field::Writers, &["author", "creator"]),
    (Field::Stars, &["actor", "actors"]),
    (Field::Countries, &["countryOfOrigin"]),
    (Field::Languages, &["inLanguage"]),
    (Field::Keywords, &["keywords"]),
    (Field::Awards, &["award", "awards"]),
];

/// Parses the first work that is the main entity of a JSON-LD script in `text`.
pub(crate) fn parse_json_ld(text: &str) -> Option<ParsedPage> {
    html::find_scripts(text, "application/ld+json").find_map(|script| {
        let root = parse_script(script)?;
        MAIN_ENTITY_PATHS
            .iter()
            .flat_map(|path| json::select_values(&root, path))
            .find_map(parse_work)
    })
}

/// Parses the first JSON value in `script`, tolerating a CDATA wrapper and unescaped line breaks.
fn parse_script(script: &str) -> Option<Value> {
    let script = skip_to_bracket(script)?.trim_start_matches("[CDATA[");
    let script = skip_to_bracket(script)?.replace(['\n', '\r', '\t'], " ");
    serde_json::Deserializer::from_str(&script).into_iter::<Value>().next()?.ok()
}

fn skip_to_bracket(text: &str) -> Option<&str> {
    text.get(text.find(['{', '['])?..)
}

/// Parses the first microdata work that is top-level or a `mainEntity`.
pub(super) fn parse_microdata(document: &Html) -> Option<ParsedPage> {
    let scope = document
        .select(css!("[itemtype]:not([itemprop]), [itemtype][itemprop=mainEntity]"))
        .find(|scope| scope.attr("itemtype").and_then(parse_kind).is_some())?;
    parse_work(&microdata_to_json(scope))
}

/// Converts an element with `itemscope` to the equivalent JSON-LD object.
fn microdata_to_json(scope: ElementRef<'_>) -> Value {
    let mut item = json!({"@type": scope.attr("itemtype")});
    let mut stack: Vec<_> = scope.children().rev().filter_map(ElementRef::wrap).collect();
    while let Some(element) = stack.pop() {
        let is_scope = element.attr("itemscope").or(element.attr("itemtype")).is_some();
        let Some(property) = element.attr("itemprop") else {
            if !is_scope {
                stack.extend(element.children().rev().filter_map(ElementRef::wrap));
            }
            continue;
        };

        let value = if is_scope {
            microdata_to_json(element)
        } else if let Some(attribute) = element.attr("content").or(element.attr("datetime")) {
            attribute.into()
        } else {
            html::extract_text(element).into()
        };
        match &mut item[property] {
            Value::Array(values) => values.push(value),
            entry => *entry = Value::Array(vec![value]),
        }
    }
    item
}

/// Maps a schema.org type, as a name or a URL, to a work kind.
fn parse_kind(type_name: &str) -> Option<WorkKind> {
    match type_name.rsplit(['/', ':']).next()? {
        "Movie" => Some(WorkKind::Film),
        "TVSeries" | "TVSeason" => Some(WorkKind::Series),
        "TVEpisode" => Some(WorkKind::Episode),
        _ => None,
    }
}

/// Returns `None` unless `item` has a work's `@type` and a name.
fn parse_work(item: &Value) -> Option<ParsedPage> {
    let kind = json::select_strings(item, "@type").iter().find_map(|name| parse_kind(name))?;
    let name = normalize::clean_line(get_property_texts(item, "name").first()?)?;
    let (title, title_year) = split_title_and_year(&name);
    let other_titles = get_property_texts(item, "alternateName");
    let mut page = ParsedPage { kind, other_titles, ..ParsedPage::default() };

    let record = &mut page.record;
    record.title = Some(title.to_owned());
    record.url = json::find_string(item, "url");
    record.synopsis = ["description", "abstract"]
        .iter()
        .flat_map(|property| get_property_texts(item, property))
        .find_map(|text| description::to_synopsis(&text));
    for (field, properties) in PROPERTIES_BY_FIELD {
        for value in properties.iter().flat_map(|property| get_property_texts(item, property)) {
            field.merge_value(record, &value);
        }
    }
    record.year = title_year.or(record.year);
    record.stars.truncate(MAX_STARS);

    for url in json::select_strings(item, "sameAs") {
        page.add_id_from_url(&url);
    }
    Some(page)
}

/// Returns each value of `property` as text, skipping organizations. A value is a string, a `Thing`
/// with a name, or a `Role` that nests such a `Thing` under the same property.
fn get_property_texts(item: &Value, property: &str) -> Vec<String> {
    let mut texts = Vec::new();
    for value in json::select_values(item, property) {
        if value["@type"] == "Organization" {
            continue;
        }
        let paths = [&format!("{property}.name"), "name", "@value", ""];
        if let Some(text) = paths.iter().find_map(|path| json::find_string(value, path)) {
            texts.push(html::strip_tags(&text));
        }
    }
    texts
}
