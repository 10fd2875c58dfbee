//! Normalizing user input and catalogue text for comparison, without conflating non-Latin words.

use guru_schema::text::fold_text;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::{
    CodePointMapData,
    props::{GeneralCategory, GeneralCategoryGroup, Script},
};

/// Lower-case words with single spaces and without accents or punctuation. Latin text is folded to
/// ASCII. Other scripts keep their letters, because transliteration maps homophones to one string.
pub(crate) fn normalize_text(text: &str) -> String {
    if text.is_ascii() || !text.chars().any(is_non_latin_letter) {
        return fold_text(text);
    }
    let decomposed_text = DecomposingNormalizer::new_nfkd().normalize(text);
    let unaccented_text = decomposed_text.replace(is_optional_diacritic, "");
    let composed_text = ComposingNormalizer::new_nfc().normalize(&unaccented_text);
    let characters: Vec<char> = composed_text.chars().collect();
    let mut words = Vec::new();
    for run in characters.chunk_by(|&a, &b| is_non_latin_letter(a) == is_non_latin_letter(b)) {
        let run_text = String::from_iter(run);
        if is_non_latin_letter(run[0]) {
            words.push(run_text.to_lowercase().replace('ς', "σ"));
        } else {
            words.push(fold_text(&run_text));
        }
    }
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

/// Whether two normalized texts differ at most in their spaces.
pub(crate) fn equals_ignoring_spaces(a: &str, b: &str) -> bool {
    a.bytes().filter(|&byte| byte != b' ').eq(b.bytes().filter(|&byte| byte != b' '))
}

/// Whether `character` is a Han ideograph, so that replacing it changes a word, not its spelling.
pub(crate) fn is_ideograph(character: char) -> bool {
    CodePointMapData::<Script>::new().get(character) == Script::Han
}

fn is_non_latin_letter(character: char) -> bool {
    // The katakana length mark belongs to the Common script, but distinguishes words.
    if character == 'ー' {
        return true;
    }
    let script = CodePointMapData::<Script>::new().get(character);
    if [Script::Latin, Script::Common, Script::Inherited].contains(&script) {
        return false;
    }
    let category = CodePointMapData::<GeneralCategory>::new().get(character);
    GeneralCategoryGroup::Letter.contains(category) || GeneralCategoryGroup::Mark.contains(category)
}

/// Marks that writers commonly omit: Latin, Greek and Cyrillic accents (except the breve of `й`),
/// Hebrew points, and Arabic vowel marks and tatweel. Kana voicing and Indic vowel signs are kept.
fn is_optional_diacritic(character: char) -> bool {
    matches!(
        character,
        '\u{300}'..='\u{305}'
            | '\u{307}'..='\u{36f}'
            | '\u{591}'..='\u{5bd}'
            | '\u{5bf}'..='\u{5c7}'
            | '\u{640}'
            | '\u{64b}'..='\u{65f}'
            | '\u{670}'
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_accents_and_width_are_normalized_in_every_script() {
        for (a, b) in [
            ("Amélie!", "amelie"),
            ("Ёлки 2", "елки 2"),
            ("Κυνόδοντας", "ΚΥΝΟΔΟΝΤΑΣ"),
            ("火车２：Café", "火车 2 cafe"),
            ("ｺﾞｼﾞﾗ", "ゴジラ"),
            ("الرِّسَالَة", "الرسالة"),
        ] {
            assert_eq!(normalize_text(a), normalize_text(b));
        }
    }

    #[test]
    fn different_non_latin_words_stay_different() {
        for (a, b) in [
            ("活着", "或者"),
            ("мать", "мат"),
            ("мой", "мои"),
            ("ビル", "ビール"),
            ("かき", "かぎ"),
            ("ข้าว", "ขาว"),
            ("दिल", "दाल"),
        ] {
            assert_ne!(normalize_text(a), normalize_text(b));
        }
    }
}
