//! Unit tests of the dialogue's state machine.

use guru_text::extract_terms;

use super::{ranking::compute_rank_weight, *};
use crate::{
    attribute::{Attribute, Facet},
    reason::Reason,
};

const GENRE: Facet = Facet::Field(0);
const DIRECTOR: Facet = Facet::Field(1);
const STAR: Facet = Facet::Field(2);
const WRITER: Facet = Facet::Field(3);

/// An attribute, and the predicate on an item's id that tells whether the item lists it.
type Column = (Facet, &'static str, fn(u32) -> bool);

/// "sharks" applies to all of four families, and "boats" to half of every family.
const SEA_COLUMNS: &[Column] = &[
    (Facet::Topic, "boats", |id| id.is_multiple_of(2)),
    (Facet::Topic, "sharks", |id| id < 16),
    (GENRE, "Horror", |id| id < 8),
    (GENRE, "Comedy", |id| id >= 20),
];

/// Creates a dialogue over eight families of four items, whose ids are their ranks. The starter
/// has the first of `columns`.
fn create_dialogue(columns: &[Column], ranked_picks: bool) -> Dialogue {
    let create_prospect = |id: u32| {
        let listed_columns = columns.iter().zip(0..).filter(|(column, _)| column.2(id));
        let mut terms: Vec<_> =
            listed_columns.clone().flat_map(|(column, _)| extract_terms(column.1)).collect();
        terms.sort_unstable();
        Prospect {
            item: ItemId(id as i32),
            title: format!("Film{}", "e".repeat(id as usize)),
            attribute_indices: listed_columns.map(|(_, index)| index).collect(),
            terms,
            family_indices: vec![id / 4],
            relevance: compute_rank_weight(id as usize + 1),
            familiarity: 1.0,
            ..Prospect::default()
        }
    };
    let create_family =
        |index: u32| Family { members: (4 * index..4 * index + 4).collect(), utility: 0.5 };
    let prospects = ProspectSet {
        liked_items: vec![ItemId(99)],
        items: (0..32).map(create_prospect).collect(),
        attributes: columns
            .iter()
            .map(|&(facet, value, _)| Attribute { facet, value: value.into() })
            .collect(),
        liked_attribute_count: 1,
    };
    let settings = Settings { ranked_picks, ..Settings::default() };
    Dialogue::new(prospects, (0..8).map(create_family).collect(), ItemSchema::films(), settings)
}

fn get_prospects_mut(dialogue: &mut Dialogue) -> &mut [Prospect] {
    &mut Arc::get_mut(&mut dialogue.prospects).unwrap().items
}

/// Answers the next question, and returns its text.
fn answer_next(dialogue: &mut Dialogue, input: &str) -> String {
    let question = dialogue.next_question().unwrap();
    dialogue.apply_answer(&question, &question.parse_answer(input).unwrap());
    question.text
}

/// Returns the questions that are asked if every answer is "no preference".
fn list_questions(mut dialogue: Dialogue) -> Vec<Question> {
    let mut questions = Vec::new();
    while let Some(question) = dialogue.next_question() {
        let effect = dialogue.apply_answer(&question, &Answer::NoPreference);
        assert_eq!(effect, AnswerEffect::Unchanged);
        questions.push(question);
    }
    questions
}

fn build_picks(dialogue: &Dialogue, seed: u64, is_supported: bool) -> Picks {
    let explain = |index| (index, Reason { text: String::new(), is_supported });
    dialogue.build_picks(dialogue.sample_candidates(seed).into_iter().map(explain).collect())
}

fn list_pick_ids(dialogue: &Dialogue, seed: u64) -> Vec<i32> {
    build_picks(dialogue, seed, true).items.iter().map(|pick| pick.item_id.0).collect()
}

#[test]
fn paper_procedure_asks_about_attributes_that_separate_families() {
    let mut dialogue = create_dialogue(SEA_COLUMNS, false);
    assert_eq!(answer_next(&mut dialogue, "Yes"), "Would you like a film about sharks?");

    let question = dialogue.next_question().unwrap();
    assert_eq!(question.options, ["Horror"]);
    assert!(question.parse_answer("Western").unwrap_err().contains("some of: Horror"));
    answer_next(&mut dialogue, "horror");
    assert_eq!(dialogue.next_question(), None, "questions stop at two useful families");

    let pick_ids = list_pick_ids(&dialogue, 1);
    let family_indices: Vec<i32> = pick_ids.iter().map(|id| id / 4).collect();
    assert_eq!(family_indices, [0, 1, 0, 1, 0, 1], "picks alternate between the families");
}

#[test]
fn paper_procedure_asks_no_question_twice() {
    let questions = list_questions(create_dialogue(SEA_COLUMNS, false));
    let texts: Vec<String> = questions.into_iter().map(|question| question.text).collect();
    assert_eq!(texts, ["Would you like a film about sharks?", "Which kinds of film appeal?"]);
}

#[test]
fn questions_are_asked_in_order_of_expected_information() {
    let columns: &[Column] = &[
        (Facet::Topic, "pirates", |_| false),
        (Facet::Topic, "boats", |id| id > 28),
        (Facet::Topic, "whales", |id| id.is_multiple_of(5)),
        (Facet::Topic, "sharks", |id| id.is_multiple_of(2)),
        (GENRE, "Horror", |id| id % 3 == 0),
        (GENRE, "Comedy", |id| id % 3 == 1),
        (GENRE, "Western", |id| id % 3 == 2),
    ];
    let questions = list_questions(create_dialogue(columns, true));
    let values: Vec<&str> =
        questions.iter().map(|question| &*question.attributes[0].value).collect();
    assert_eq!(values, ["Comedy", "sharks", "whales"], "boats would tell too little");
}

#[test]
fn answer_about_topic_covers_genre_and_premise() {
    let columns: &[Column] = &[(Facet::Topic, "crime", |id| id < 4), (GENRE, "Crime", |id| id < 8)];
    for (input, expected_ids) in [("yes", 0..9), ("no", 9..32)] {
        for ranked_picks in [false, true] {
            let mut dialogue = create_dialogue(columns, ranked_picks);
            get_prospects_mut(&mut dialogue)[8].terms = extract_terms("crimes");
            assert_eq!(answer_next(&mut dialogue, input), "Would you like a film about crime?");
            assert!(dialogue.prospects().eq(expected_ids.clone().map(ItemId)));
        }
    }
}

#[test]
fn rejecting_actor_removes_minor_roles() {
    let mut dialogue = create_dialogue(&[(STAR, "Ann Lee", |id| id < 4)], true);
    get_prospects_mut(&mut dialogue)[4].minor_credit_indices = vec![0];
    answer_next(&mut dialogue, "no");
    assert!(dialogue.prospects().eq((5..32).map(ItemId)));
}

#[test]
fn no_question_repeats_another_in_other_words() {
    let repetitions: [[Column; 2]; 4] = [
        [(Facet::Topic, "a serial killer", |id| id < 4), (Facet::Topic, "killers", |id| id > 20)],
        [(Facet::Topic, "a serial killer", |id| id < 4), (Facet::Topic, "crime", |id| id > 20)],
        [(DIRECTOR, "Ann Lee", |id| id < 8), (STAR, "Ann Lee", |id| id > 20)],
        [(DIRECTOR, "Ann Lee", |id| id < 8), (WRITER, "Bob Lee", |id| id < 7)],
    ];
    for columns in repetitions {
        for ranked_picks in [false, true] {
            let questions = list_questions(create_dialogue(&columns, ranked_picks));
            assert_eq!(questions.len(), 1, "{questions:?}");
        }
    }
}

#[test]
fn topic_is_not_asked_about_after_its_genre() {
    let columns: &[Column] = &[
        (Facet::Topic, "pirates", |_| false),
        (Facet::Topic, "war", |id| id < 12),
        (GENRE, "War", |id| id % 3 == 0),
        (GENRE, "Comedy", |id| id % 3 == 1),
        (GENRE, "Western", |id| id % 3 == 2),
    ];
    let questions = list_questions(create_dialogue(columns, true));
    assert_eq!(questions.len(), 1);
    assert_eq!(questions[0].options, ["Comedy", "War", "Western"]);
}

#[test]
fn prospects_that_match_selected_options_exactly_come_first() {
    let columns: &[Column] = &[
        (GENRE, "Comedy", |id| id < 24),
        (GENRE, "Romance", |id| (10..16).contains(&id)),
        (GENRE, "Horror", |id| id < 5),
    ];
    let mut dialogue = create_dialogue(columns, true);
    answer_next(&mut dialogue, "comedy, romance");
    assert_eq!(dialogue.prospect_count(), 24);
    assert!((10..16).contains(&list_pick_ids(&dialogue, 1)[0]));
}

#[test]
fn unsatisfiable_preference_leaves_no_question_and_no_pick() {
    for ranked_picks in [false, true] {
        let mut dialogue = create_dialogue(SEA_COLUMNS, ranked_picks);
        let effect = dialogue.apply_preference(&[], &[false; 32], Polarity::Include);
        assert_eq!(effect, AnswerEffect::Narrowed);
        assert_eq!(dialogue.next_question(), None);
        let expected = Picks { items: Vec::new(), shortfall: Some(Shortfall::Preferences) };
        assert_eq!(build_picks(&dialogue, 1, true), expected);
    }
}

#[test]
fn answer_matches_literal_option_and_rejects_homophone() {
    let mut question = create_dialogue(SEA_COLUMNS, false).next_question().unwrap();
    question.options = ["悬疑", "喜剧", "戏剧", "A+", "A"].map(String::from).into();
    assert_eq!(question.parse_answer("戏剧, a"), Ok(Answer::Selected(vec![2, 4])));
    assert!(question.parse_answer("玄医").is_err());
}

#[test]
fn picks_are_determined_by_seed() {
    for ranked_picks in [false, true] {
        let dialogue = create_dialogue(SEA_COLUMNS, ranked_picks);
        assert_eq!(list_pick_ids(&dialogue, 7), list_pick_ids(&dialogue, 7));
        assert_ne!(list_pick_ids(&dialogue, 7), list_pick_ids(&dialogue, 8));
    }
}

#[test]
fn ranked_picks_keep_ranker_order_and_spread_over_families() {
    let dialogue = create_dialogue(SEA_COLUMNS, true);
    let mut without_families = create_dialogue(SEA_COLUMNS, true);
    for prospect in get_prospects_mut(&mut without_families) {
        prospect.family_indices.clear();
    }
    let count_families = |dialogue: &Dialogue, seed| {
        let pick_ids = list_pick_ids(dialogue, seed);
        assert!(pick_ids.len() == MAX_PICKS && pick_ids.is_sorted(), "{pick_ids:?}");
        pick_ids.chunk_by(|a, b| a / 4 == b / 4).count()
    };
    let [diverse_count, plain_count] = [&dialogue, &without_families]
        .map(|dialogue| (0..100).map(|seed| count_families(dialogue, seed)).sum::<usize>());
    assert!(diverse_count > plain_count + 20, "{diverse_count} and {plain_count}");
}

#[test]
fn picks_per_series_are_limited_while_others_remain() {
    let mut dialogue = create_dialogue(SEA_COLUMNS, true);
    for prospect in &mut get_prospects_mut(&mut dialogue)[..16] {
        prospect.title = format!("Saga Part {}", prospect.item.0 + 2);
    }
    assert_eq!(list_pick_ids(&dialogue, 1).iter().filter(|&&id| id < 16).count(), 2);

    let is_saga: Vec<bool> = (0..32).map(|id| id < 16).collect();
    dialogue.apply_preference(&[], &is_saga, Polarity::Include);
    assert_eq!(list_pick_ids(&dialogue, 1).len(), MAX_PICKS);
}

#[test]
fn little_evidence_gives_fewer_picks() {
    let dialogue = create_dialogue(SEA_COLUMNS, true);
    let picks = build_picks(&dialogue, 1, false);
    assert_eq!((picks.items.len(), picks.shortfall), (4, Some(Shortfall::LittleEvidence)));

    let candidates = dialogue.sample_candidates(1);
    let explain = |(position, &index): (usize, &usize)| {
        (index, Reason { text: position.to_string(), is_supported: position >= 6 })
    };
    let picks = dialogue.build_picks(candidates.iter().enumerate().map(explain).collect());
    let mut positions: Vec<String> = picks.items.into_iter().map(|pick| pick.reason).collect();
    positions.sort();
    assert_eq!(positions, ["0", "1", "2", "3", "6", "7"]);
}
