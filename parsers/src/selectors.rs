//! User-configured CSS selectors that override a parser's values.

use guru_schema::tables::Record;
use scraper::{ElementRef, Html, Selector};
use serde::{Deserialize, Serialize};

use crate::{
    ParseError, ParsedPage,
    field::{Field, fill_missing_fields},
    html,
};

/// A validated CSS selector. With a suffix such as `@content`, it extracts that attribute of each
/// match instead of its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CssSelector {
    /// The string as configured, including any attribute suffix.
    source_text: String,
    selector: Selector,
    attribute: Option<String>,
}

impl TryFrom<String> for CssSelector {
    type Error = String;

    fn try_from(source_text: String) -> Result<Self, String> {
        let suffix = regex!(r"@([\w:-]+)\s*$").captures(&source_text);
        let selector_end =
            suffix.as_ref().map_or(source_text.len(), |suffix| suffix.get_match().start());
        let Ok(selector) = Selector::parse(&source_text[..selector_end]) else {
            return Err(format!(
                "{source_text:?} is not a CSS selector; write one like \"div.plot p\" or \"meta[name=plot]@content\""
            ));
        };
        let attribute = suffix.map(|suffix| suffix[1].to_owned());
        Ok(Self { source_text, selector, attribute })
    }
}

impl From<CssSelector> for String {
    fn from(selector: CssSelector) -> Self {
        selector.source_text
    }
}

impl CssSelector {
    /// Returns the attribute value or the text of each match in `document`.
    fn extract_values(&self, document: &Html) -> Vec<String> {
        let elements = document.select(&self.selector);
        match &self.attribute {
            Some(name) => {
                elements.filter_map(|element| element.attr(name)).map(str::to_owned).collect()
            }
            // A nested match is already part of its ancestor's text.
            None => elements
                .filter(|&element| !self.has_matching_ancestor(element))
                .map(html::extract_text)
                .collect(),
        }
    }

    fn has_matching_ancestor(&self, element: ElementRef<'_>) -> bool {
        element
            .ancestors()
            .filter_map(ElementRef::wrap)
            .any(|ancestor| self.selector.matches(&ancestor))
    }
}

macro_rules! define_selectors {
    ($($(#[$doc:meta])* $name:ident: $field:ident,)+) => {
        /// A CSS selector per record field. If a selector is `None` or matches nothing, the field
        /// keeps the value that the source's parser extracted.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Selectors {
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $name: Option<CssSelector>,
            )+
        }

        impl Selectors {
            /// Iterates over the fields that have a selector.
            fn iter(&self) -> impl Iterator<Item = (Field, &CssSelector)> {
                [$((Field::$field, &self.$name)),+]
                    .into_iter()
                    .filter_map(|(field, selector)| Some((field, selector.as_ref()?)))
            }
        }
    };
}

define_selectors! {
    /// The title: the first match.
    title: Title,
    /// The year: the earliest in any match.
    year: Year,
    /// The synopsis: each match is a paragraph.
    synopsis: Synopsis,
    /// The MPAA rating: the first match that is a valid rating.
    mpaa: Mpaa,
    /// Genres: one or more in each match, as for all the lists.
    genres: Genres,
    /// Directors.
    directors: Directors,
    /// Writers.
    writers: Writers,
    /// Lead actors.
    stars: Stars,
    /// Countries of production.
    countries: Countries,
    /// Spoken languages.
    languages: Languages,
    /// Subject keywords.
    keywords: Keywords,
    /// Awards, as text: the first match.
    awards: Awards,
}

impl Selectors {
    /// Overrides the fields of `parse_result` with the values that the selectors match in `text`.
    /// Any matched value also turns [`ParseError::NotAWork`] into a page.
    pub(crate) fn apply_overrides(
        &self,
        parse_result: Result<ParsedPage, ParseError>,
        text: &str,
    ) -> Result<ParsedPage, ParseError> {
        if self.iter().next().is_none() || !text.starts_with('<') {
            return parse_result;
        }

        let mut record = self.extract_record(&html::parse_document(text));
        let mut page = match parse_result {
            Ok(page) => page,
            Err(ParseError::NotAWork) if record != Record::default() => ParsedPage::default(),
            Err(error) => return Err(error),
        };
        fill_missing_fields(&mut record, page.record);
        page.record = record;
        Ok(page)
    }

    fn extract_record(&self, document: &Html) -> Record {
        let mut record = Record::default();
        for (field, selector) in self.iter() {
            let values = selector.extract_values(document);
            if field == Field::Synopsis {
                field.merge_value(&mut record, &values.join("\n"));
            } else {
                for value in &values {
                    field.merge_value(&mut record, value);
                }
            }
        }
        record
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generic;

    #[test]
    fn selectors_override_parsed_values_and_need_no_metadata() {
        let selectors: Selectors = toml::from_str(
            "title = 'h2'\nsynopsis = '.plot, .plot p'\nyear = 'time@datetime'\nstars = '.none'",
        )
        .unwrap();
        let body = "<h2>Low Tide</h2><time datetime=1971-02-03>Then</time><div class=plot><p>It sinks.<p>All swim.</div>";
        let json_ld = r#"<script type="application/ld+json">{"@type": "Movie", "name": "Wrong", "actor": "Eve Lam"}</script>"#;
        for (html, star_count) in [(body.to_owned(), 0), (format!("{json_ld}{body}"), 1)] {
            let record = generic::parse(html.as_bytes(), None, &selectors).unwrap().record;
            assert_eq!(
                (record.title.as_deref(), record.year, record.stars.len()),
                (Some("Low Tide"), Some(1971), star_count)
            );
            assert_eq!(record.synopsis.unwrap(), "It sinks.\n\nAll swim.");
        }
    }

    #[test]
    fn rejects_unknown_field_and_invalid_selector() {
        let get_error = |text| toml::from_str::<Selectors>(text).unwrap_err().to_string();
        assert!(get_error("synopsys = 'p'").contains("unknown field `synopsys`"));
        assert!(get_error("synopsis = 'p['").contains("is not a CSS selector"));
    }
}
