//! Canonical English names of countries and languages.

use guru_schema::text::fold_text;

/// Canonical names with their `|`-separated aliases. The aliases of the empty name are dropped.
type AliasTable = &'static [(&'static str, &'static str)];

const COUNTRIES: AliasTable = &[
    ("", "N/A|None"),
    ("China", "People's Republic of China"),
    ("Czech Republic", "Czechia"),
    ("Ireland", "Republic of Ireland"),
    ("Netherlands", "The Netherlands|Kingdom of the Netherlands|Holland"),
    ("Denmark", "Kingdom of Denmark"),
    ("North Macedonia", "Macedonia|Republic of Macedonia|Republic of North Macedonia"),
    ("Russia", "Russian Federation"),
    ("South Korea", "Republic of Korea|Korea, South"),
    ("Soviet Union", "USSR"),
    ("Turkey", "Türkiye"),
    ("United Arab Emirates", "UAE"),
    ("United Kingdom", "UK|U.K.|GB|Great Britain|Britain|England"),
    ("United States", "USA|US|U.S.|U.S.A.|United States of America"),
    ("Vietnam", "Viet Nam"),
    ("Yugoslavia", "Federal Republic of Yugoslavia|Socialist Federal Republic of Yugoslavia"),
];

const LANGUAGES: AliasTable = &[
    ("", "N/A|None|No Language|Silent|More"),
    ("Albanian", "shqip"),
    ("Arabic", "العربية|ar"),
    ("Azerbaijani", "Azərbaycan"),
    ("Basque", "euskera|euskara"),
    ("Bengali", "বাংলা|Bangla"),
    ("Bosnian", "Bosanski"),
    ("Bulgarian", "български език"),
    ("Cantonese", "广州话 / 廣州話"),
    ("Catalan", "Català"),
    ("Croatian", "Hrvatski"),
    ("Czech", "Český|Čeština|cs"),
    ("Danish", "Dansk|da"),
    ("Dutch", "Nederlands|nl"),
    ("English", "en|eng|en-US|en-GB|American English|British English"),
    ("Estonian", "Eesti"),
    ("Finnish", "suomi|fi"),
    ("French", "Français|fr|fre|fra"),
    ("Georgian", "ქართული"),
    ("German", "Deutsch|de|ger|deu"),
    ("Greek", "ελληνικά|Modern Greek|el"),
    ("Hebrew", "עִבְרִית|he"),
    ("Hindi", "हिन्दी|hi"),
    ("Hungarian", "Magyar|hu"),
    ("Icelandic", "Íslenska"),
    ("Indonesian", "Bahasa Indonesia"),
    ("Irish", "Gaeilge|Irish Gaelic"),
    ("Italian", "Italiano|it|ita"),
    ("Japanese", "日本語|ja|jpn"),
    ("Korean", "한국어/조선말|한국어|ko"),
    ("Latvian", "Latviešu"),
    ("Lithuanian", "Lietuviškai"),
    ("Malay", "Bahasa Melayu"),
    ("Maltese", "Malti"),
    ("Mandarin", "普通话|Mandarin Chinese|Standard Chinese|Putonghua"),
    ("Norwegian", "Norsk|Bokmål|no"),
    ("Pashto", "پښتو|Pushto"),
    ("Persian", "فارسی|Farsi|fa"),
    ("Polish", "Polski|pl"),
    ("Portuguese", "Português|Brazilian Portuguese|pt|por"),
    ("Punjabi", "ਪੰਜਾਬੀ|Panjabi"),
    ("Romanian", "Română|ro"),
    // TMDB spells it with a Latin P.
    ("Russian", "Русский|Pусский|ru|rus"),
    ("Serbian", "Srpski"),
    ("Sinhala", "සිංහල|Sinhalese"),
    ("Slovak", "Slovenčina"),
    ("Slovenian", "Slovenščina|Slovene"),
    ("Spanish", "Español|es|spa"),
    ("Swahili", "Kiswahili"),
    ("Swedish", "svenska|sv|swe"),
    ("Tamil", "தமிழ்"),
    ("Telugu", "తెలుగు"),
    ("Thai", "ภาษาไทย"),
    ("Turkish", "Türkçe|tr"),
    ("Ukrainian", "Український|Українська"),
    ("Urdu", "اردو"),
    ("Vietnamese", "Tiếng Việt"),
    ("Welsh", "Cymraeg"),
    ("Zulu", "isiZulu"),
];

pub(super) fn look_up_country(spelling: &str) -> Option<Vec<&'static str>> {
    look_up_name(COUNTRIES, spelling)
}

pub(super) fn look_up_language(spelling: &str) -> Option<Vec<&'static str>> {
    look_up_name(LANGUAGES, spelling)
}

/// Returns the canonical name of `spelling`: an empty list if it is dropped, `None` if it is
/// unknown.
fn look_up_name(table: AliasTable, spelling: &str) -> Option<Vec<&'static str>> {
    let spelling = fold_text(spelling.trim_end_matches(" language"));
    let &(name, _) = table.iter().find(|(name, aliases)| {
        aliases.split('|').chain([*name]).any(|alias| fold_text(alias) == spelling)
    })?;
    Some(if name.is_empty() { Vec::new() } else { vec![name] })
}
