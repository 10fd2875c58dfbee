//! Lookup tables for the Wikidata items that films reference most, so their labels need no request.

use crate::WorkKind;

/// Maps a value of "instance of" (P31) to a work kind.
pub(super) fn get_work_kind(class_id: &str) -> Option<WorkKind> {
    Some(match class_id {
        "Q11424" | "Q24869" | "Q24862" | "Q506240" | "Q202866" | "Q29168811" | "Q20650540"
        | "Q17517379" | "Q93204" | "Q226730" => WorkKind::Film,
        "Q5398426" | "Q526877" | "Q15416" | "Q1259759" | "Q3464665" | "Q63952888" | "Q581714"
        | "Q117467246" => WorkKind::Series,
        "Q21191270" => WorkKind::Episode,
        "Q7889" => WorkKind::Other,
        _ => return None,
    })
}

/// Maps a value of "MPA film rating" (P1657) to its rating.
pub(super) fn get_mpaa_rating(item_id: &str) -> Option<&'static str> {
    Some(match item_id {
        "Q18665330" => "G",
        "Q18665334" => "PG",
        "Q18665339" => "PG-13",
        "Q18665344" => "R",
        "Q18665349" => "NC-17",
        "Q29841070" => "M",
        "Q50321114" => "M/PG",
        "Q29841078" => "GP",
        "Q47274658" => "X",
        _ => return None,
    })
}

/// Returns the English label of a common genre, class, country or language.
pub(super) fn get_label(item_id: &str) -> Option<&'static str> {
    Some(match item_id {
        "Q130232" => "drama film",
        "Q157443" => "comedy film",
        "Q188473" => "action film",
        "Q319221" => "adventure film",
        "Q2484376" => "thriller film",
        "Q959790" => "crime film",
        "Q200092" => "horror film",
        "Q1054574" => "romance film",
        "Q860626" => "romantic comedy",
        "Q369747" => "war film",
        "Q471839" => "science fiction film",
        "Q842256" => "musical film",
        "Q157394" => "fantasy film",
        "Q645928" => "biographical film",
        "Q93204" => "documentary film",
        "Q226730" => "silent film",
        "Q859369" => "comedy drama",
        "Q1200678" => "mystery film",
        "Q172980" => "Western film",
        "Q185867" => "film noir",
        "Q2143665" => "children's film",
        "Q1361932" => "family film",
        "Q52162262" => "film based on literature",
        "Q2421031" => "neo-noir",
        "Q1146335" => "teen film",
        "Q20442589" => "LGBT-related film",
        "Q20443008" => "dystopian film",
        "Q853630" => "slasher film",
        "Q1535153" => "superhero film",
        "Q17013749" => "historical film",
        "Q118612349" => "romantic comedy film",
        "Q2297927" => "spy film",
        "Q496523" => "heist film",
        "Q28026639" => "Christmas film",
        "Q3072049" => "zombie film",
        "Q1342372" => "monster film",
        "Q846544" => "disaster film",
        "Q102429885" => "coming-of-age film",
        "Q1033891" => "martial arts film",
        "Q1339864" => "sports film",
        "Q1341051" => "post-apocalyptic film",
        "Q109733304" => "psychological thriller film",
        "Q202866" => "animated film",

        "Q29168811" => "animated feature film",
        "Q17517379" => "animated short film",
        "Q20650540" => "anime film",
        "Q30" => "United States",
        "Q145" => "United Kingdom",
        "Q142" => "France",
        "Q183" => "Germany",
        "Q38" => "Italy",
        "Q29" => "Spain",
        "Q16" => "Canada",
        "Q408" => "Australia",
        "Q17" => "Japan",
        "Q668" => "India",
        "Q1860" => "English",
        "Q150" => "French",
        "Q188" => "German",
        "Q1321" => "Spanish",
        "Q652" => "Italian",
        "Q7737" => "Russian",
        "Q1568" => "Hindi",
        "Q5287" => "Japanese",
        "Q9176" => "Korean",
        "Q9027" => "Swedish",
        _ => return None,
    })
}
