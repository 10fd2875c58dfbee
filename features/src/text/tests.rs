use guru_schema::tables::SynopsisLength;

use super::*;

/// Analyses one document per text, with item ids from 1. `complete` sets each one's other fields.
fn analyse_with(texts: &[&str], complete: impl Fn(&mut Document)) -> Corpus {
    let synopses: Vec<_> = texts
        .iter()
        .zip(1..)
        .map(|(&text, id)| Synopsis {
            item_id: ItemId(id),
            source: "test".into(),
            kind: if text.len() < 400 { SynopsisLength::Short } else { SynopsisLength::Full },
            text: text.into(),
            url: None,
            licence: None,
            digest: 0,
        })
        .collect();
    let mut documents: Vec<_> = synopses
        .chunks(1)
        .map(|synopses| Document {
            item_id: synopses[0].item_id,
            title: "",
            synopses,
            keywords: Vec::new(),
            categories: Vec::new(),
            person_names: Vec::new(),
        })
        .collect();
    documents.iter_mut().for_each(complete);
    analyse_documents(&documents, None)
}

fn analyse_texts(texts: &[&str], person_names: &[&'static str]) -> Corpus {
    analyse_with(texts, |document| document.person_names = person_names.to_vec())
}

#[track_caller]
fn assert_counts(counts: &TokenCounts, id: i32, expected: &[(&str, i32)]) {
    let rows: Vec<_> = counts.rows().filter(|row| row.item_id == ItemId(id)).collect();
    let actual: Vec<_> = rows.iter().map(|row| (row.token.as_str(), row.tf)).collect();
    assert_eq!(actual, expected);
}

#[test]
fn removes_stop_words_separates_proper_nouns_and_stems_tokens() {
    let texts =
        ["Sharks circle Rose. Rose swims, and a shark is swimming to Cuba.", "A rose for sharks."];
    let corpus = analyse_texts(&texts, &[]);

    assert_counts(&corpus.tokens, 1, &[("circl", 1), ("shark", 2), ("swim", 2)]);
    assert_counts(&corpus.names, 1, &[("cuba", 1), ("rose", 2)]);
    assert_counts(&corpus.tokens, 2, &[("rose", 1), ("shark", 1)]);
    let entry = corpus.vocabulary.iter().find(|entry| entry.token == "shark").unwrap();
    assert_eq!((entry.df, entry.idf), (2, 0.0));
}

#[test]
fn person_names_disambiguate_sentence_initial_word() {
    let texts = ["Stone falls.", "A stone falls."];
    assert_counts(&analyse_texts(&texts, &[]).tokens, 1, &[("fall", 1), ("stone", 1)]);
    assert_counts(&analyse_texts(&texts, &["Ida Stone"]).tokens, 1, &[("fall", 1)]);
}

#[test]
fn idf_excludes_documents_without_tokens() {
    let corpus = analyse_texts(&["A whale, a whale, a ship.", "A ship.", "Of the and."], &[]);
    let tokens = corpus.tokens.rows().collect();

    let features =
        Vec::from_iter(compute_text_features(tokens, &corpus.vocabulary, TermFrequency::Raw));

    assert_eq!(features[1].token, "whale");
    assert!((features[1].weight - 2.0 * 2.0_f32.ln()).abs() < 1e-6);
}

#[test]
fn topics_are_canonical_phrases_of_the_premise() {
    let text = "During the Second World War, a spy and a cop plan a caper at a hotel in the rain.";
    let row = &analyse_texts(&[text], &[]).topics[0];
    assert_eq!(row.topics, ["World War II", "a heist", "espionage", "the police"]);
    // `crime` is implied by the heist.
    let terms = row.terms.as_ref().unwrap();
    assert!(["crime", "hotel", "polic", "rain"].iter().all(|&term| terms.contains(&term.into())));
}

#[test]
fn keyword_confirms_a_topic_but_does_not_introduce_one() {
    let corpus = analyse_with(&["Two strangers meet at a hotel."], |document| {
        document.keywords = vec!["hotel", "suicide", "time travel"];
    });
    assert_eq!(corpus.topics[0].topics, ["a hotel"]);
}

#[test]
fn long_plot_gives_recurring_subjects_of_its_first_half() {
    let filler = "They talk for a while and then walk on together. ".repeat(30);
    let plot = format!(
        "A waitress drives home past a pirate flag. {filler} She meets a vampire. The vampire is \
         lonely. {filler} Other vampires come. She was a ghost. The ghost leaves, as ghosts do."
    );
    let topics = &analyse_texts(&[&plot], &[]).topics[0].topics;
    assert_eq!(topics[0], "vampires");
    assert!(!topics.contains(&"ghosts".into()) && !topics.contains(&"a waitress".into()));
}

#[test]
fn corpus_noun_in_title_is_topic_with_inferred_article() {
    let texts = [
        "She finds an abacus, in a car. With an abacus, and a car, she counts. An abacus!",
        "He sells an abacus, and a car.",
        "Nothing happens.",
    ];
    let corpus = analyse_with(&texts, |document| document.title = "The Abacus");
    assert_eq!(corpus.topics[0].topics, ["an abacus"]);
    assert!(corpus.topics[1].topics.is_empty());
}
