//! Normalization of scraped text into field values.

use guru_schema::text::is_placeholder_synopsis;

/// Collapses whitespace to single spaces and removes invisible characters. Returns `None` if the
/// result is empty, `N/A` or `NA`.
pub(crate) fn clean_line(text: &str) -> Option<String> {
    let mut line = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !line.is_empty() && !line.ends_with(' ') {
            line.push(' ');
        }
        line.extend(word.chars().filter(|&character| !is_invisible(character)));
    }
    line.truncate(line.trim_end().len());

    if matches!(line.as_str(), "" | "N/A" | "NA") {
        return None;
    }
    Some(line)
}

/// Whether `character` is a control character, a soft hyphen, zero-width or a direction mark.
#[inline]
fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{ad}'
                | '\u{200b}'
                | '\u{200e}'
                | '\u{200f}'
                | '\u{202a}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}'
                | '\u{feff}'
        )
}

/// Removes footnote markers and makes each line a paragraph. Returns `None` for a placeholder such
/// as "No overview found."
pub(crate) fn clean_synopsis(text: &str) -> Option<String> {
    let footnote_marker =
        regex!(r"\s?\[(?:[0-9]{1,3}|(?:note|nb|N) [0-9]+|[a-z ]{1,20} needed|edit)\]");
    let paragraphs: Vec<String> =
        footnote_marker.replace_all(text, "").lines().filter_map(clean_line).collect();
    let synopsis = paragraphs.join("\n\n");
    if is_placeholder_synopsis(&synopsis) {
        return None;
    }
    Some(synopsis)
}

/// Parses the current or retired MPAA rating at the start of `text`. Returns `None` for television
/// ratings and other countries' certificates.
pub(crate) fn parse_mpaa(text: &str) -> Option<String> {
    let pattern = regex!(
        r"(?i)^\s*(?:(?:rated|MPAA?|USA?):?\s*)?(PG-?13|NC-?17|M/PG|PG|GP|G|R|M|X)(?:\s*$|\s*[(|,]|\s+for\b)"
    );
    Some(match pattern.captures(text)?[1].to_uppercase().as_str() {
        "PG13" => "PG-13".to_owned(),
        "NC17" => "NC-17".to_owned(),
        rating => rating.to_owned(),
    })
}

/// Returns every number from 1870 to 2099 in `text`.
pub(crate) fn find_years(text: &str) -> impl Iterator<Item = i32> {
    regex!(r"\b(?:18[7-9]|19[0-9]|20[0-9])[0-9]\b")
        .find_iter(text)
        .filter_map(|year| year.as_str().parse().ok())
}

/// Splits a list at line breaks and punctuation. Drops bracketed remarks and `Label:` prefixes, and
/// rejoins a suffix such as `Jr.` to the preceding name.
pub(crate) fn split_list(text: &str) -> Vec<String> {
    let text = regex!(r"\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\]").replace_all(text, "");
    let lines = text.lines().filter_map(|line| line.rsplit(':').next());
    let parts = lines.flat_map(|line| line.split([',', ';', '•', '·', '|']));

    let mut values: Vec<String> = Vec::new();
    for part in parts.filter_map(clean_line) {
        if let Some(name) = values.last_mut()
            && regex!(r"^(?:[JS]r\.?|II|III|IV)$").is_match(&part)
        {
            name.push_str(", ");
            name.push_str(&part);
        } else if part.contains(char::is_alphanumeric) {
            values.push(part);
        }
    }
    values
}

/// Like [`split_list`], for people's names. Also splits at "and" if each side has several words, so
/// a duo such as "Pim and Pom" remains one name.
pub(crate) fn split_names(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    for entry in split_list(text) {
        let entry =
            regex!(r"^(?:and|&|with) | (?:and|&)$|\s*[*†]+$| (?:(?:and|&) others|et al)\.?$")
                .replace_all(&entry, "");
        let parts: Vec<&str> = regex!(r" (?:and|&|/) ").split(&entry).collect();
        if parts.iter().all(|part| part.contains(' ')) {
            names.extend(parts.into_iter().map(str::to_owned));
        } else if !regex!(r"(?i)^(?:and|with|various|unknown|none)$").is_match(&entry) {
            names.push(entry.into_owned());
        }
    }
    names.retain(|name| !is_navigation_text(name) && !is_credit_remark(name));
    names
}

/// Whether `text` qualifies or abbreviates a list of credits, as "Uncredited" and "et al." do.
fn is_credit_remark(text: &str) -> bool {
    let pattern = regex!(
        r"(?ix)^(?:(?:many\ |several\ |various\ )?others | et\.?\ al | etc | (?:un)?credited | also
        | voices? | narrat(?:ed\ by|or|ion) | (?:story|screenplay|dialogue|adaptation)(?:\ by)?
        | (?:english|japanese|original)\ (?:version|dub) | animation | live[\ -]action | segments?)\.?$"
    );
    pattern.is_match(text)
}

/// Like [`split_list`], for countries and languages. Also splits at "and", except within the name of
/// a country.
pub(crate) fn split_locale_names(text: &str) -> Vec<String> {
    let compound_name = regex!(
        r"(?i)\b(?:Antigua|Bosnia|Heard Island|Kitts|Pierre|Serbia|Svalbard|Tom[eé]|Trinidad|Turks|Vincent|Wallis|Bohemia) (?:and|&) "
    );
    let mut names = Vec::new();
    for entry in split_list(text) {
        if compound_name.is_match(&entry) {
            names.push(entry.trim_prefix("and ").to_owned());
        } else {
            names.extend(regex!(r"(?:^| )(?:and|&|/)(?: |$)").split(&entry).filter_map(clean_line));
        }
    }
    names.retain(|name| !is_credit_remark(name));
    names
}

/// Whether `text` is a link label such as "See full cast" or "3 more credits".
fn is_navigation_text(text: &str) -> bool {
    let pattern = regex!(
        r"(?i)^(?:(?:see|view|show) (?:below|list|cast|full|all|more)|full (?:list|cast)|(?:[0-9]+ )?more(?: credits?)?$)"
    );
    pattern.is_match(text)
}

/// Formats the non-zero counts, as in `1 win & 2 nominations`. Returns `None` if both are 0.
pub(crate) fn format_awards(win_count: u64, nomination_count: u64) -> Option<String> {
    let mut phrases = Vec::new();
    for (count, noun) in [(win_count, "win"), (nomination_count, "nomination")] {
        match count {
            0 => {}
            1 => phrases.push(format!("1 {noun}")),
            _ => phrases.push(format!("{count} {noun}s")),
        }
    }
    clean_line(&phrases.join(" & "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_names_drops_roles_and_retains_suffixes() {
        assert_eq!(
            split_names(
                "Story:\nAda Roe (novel, play (1931)), Tom Vale, Jr.\nIan Orr & Eve Lam, and Pim and Pom"
            ),
            ["Ada Roe", "Tom Vale, Jr.", "Ian Orr", "Eve Lam", "Pim and Pom"]
        );
    }

    #[test]
    fn split_names_drops_remarks() {
        let text = "Ada Roe and others\nUncredited\nTom Vale, Eve Lam, and many others.";
        assert_eq!(split_names(text), ["Ada Roe", "Tom Vale", "Eve Lam"]);
    }

    #[test]
    fn split_locale_names_splits_at_and_outside_the_name_of_a_country() {
        assert_eq!(split_locale_names("Manx, Welsh and Irish"), ["Manx", "Welsh", "Irish"]);
        assert_eq!(
            split_locale_names("France & Italy, and Trinidad and Tobago"),
            ["France", "Italy", "Trinidad and Tobago"]
        );
    }

    #[test]
    fn parse_mpaa_rejects_other_rating_systems() {
        for (text, rating) in
            [("PG-13 (Peril)", "PG-13"), ("Rated R for gore", "R"), ("nc17", "NC-17")]
        {
            assert_eq!(parse_mpaa(text).as_deref(), Some(rating));
        }
        for text in ["TV-14", "14A", "NOT RATED", "R-18", "MA15+", "Passed", "PG-12"] {
            assert_eq!(parse_mpaa(text), None, "{text}");
        }
    }

    #[test]
    fn clean_synopsis_removes_footnote_markers_and_placeholders() {
        let text = " A\u{a0}ferry\u{1b} sinks.[1][citation needed]\n \n\nAll swim. ";
        assert_eq!(clean_synopsis(text).as_deref(), Some("A ferry sinks.\n\nAll swim."));
        assert_eq!(clean_synopsis("No overview found."), None);
    }
}
