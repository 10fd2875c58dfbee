//! The characters and places that two premises both name.

/// Lists the runs of proper nouns in `premise` whose words are all in `other_premise` too.
/// `is_name` tells whether a lower-case word is a proper noun in both items' synopses.
pub(super) fn list_shared_names(
    [premise, other_premise]: [&str; 2],
    is_name: impl Fn(&str) -> bool,
) -> Vec<String> {
    let other_words: Vec<&str> = other_premise.split(is_word_separator).collect();
    let is_shared_name = |word: &str| {
        word.starts_with(char::is_uppercase)
            && other_words.contains(&word)
            && is_name(&word.to_lowercase())
    };

    let mut names = Vec::<String>::new();
    for phrase in premise.split(|character| is_word_separator(character) && character != ' ') {
        let words: Vec<&str> = phrase.split(' ').collect();
        let runs = words.split(|word| !is_shared_name(word)).filter(|run| !run.is_empty());
        for run in runs {
            let name = run.join(" ");
            // `Buzz` repeats `Buzz Lightyear`.
            let is_repeated = |earlier: &String| earlier.split(' ').any(|word| run.contains(&word));
            if !names.iter().any(is_repeated) {
                names.push(name);
            }
        }
    }
    names
}

fn is_word_separator(character: char) -> bool {
    !character.is_alphanumeric()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_adjacent_words_and_lists_each_name_once() {
        let premises = [
            "The day that Ada's uncle, Bo Ray, meets Cy in Oslo, Bo leaves. Ada stays.",
            "The summer brings Bo Ray to Oslo, and Ada with him.",
        ];
        assert_eq!(list_shared_names(premises, |word| word != "the"), ["Ada", "Bo Ray", "Oslo"]);
    }
}
