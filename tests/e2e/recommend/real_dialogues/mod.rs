//! Plays seeded dialogues with random answers on real films and books, and checks them against the
//! tables.

mod catalogue;

use guru_recommend::{
    Condition, Filter, Recommender,
    dialogue::{Answer, Question},
};
use guru_schema::{ItemId, tables::SIMILAR};

use self::catalogue::{Catalogue, Subject};
use super::publish_sample;
use crate::support::{Project, datasets, reason_checker::ReasonChecker};

/// Every dialogue whose seed is a multiple of this has a second liked item and an exclusion.
const SEVERAL_ITEMS_INTERVAL: u64 = 10;
/// Every dialogue whose seed is a multiple of this is stopped before its first question.
const NO_QUESTIONS_INTERVAL: u64 = 13;

struct Turn {
    question: Question,
    subjects: Vec<Subject>,
    answer: Answer,
}

/// The totals that show that the dialogues exercised the checks.
#[derive(Debug, Default)]
struct Counts {
    pick_count: usize,
    rejected_topic_count: usize,
    accepted_topic_count: usize,
    selection_count: usize,
}

struct Simulation {
    recommender: Recommender,
    catalogue: Catalogue,
    reason_checker: ReasonChecker,
    counts: Counts,
    violations: Vec<String>,
}

impl Simulation {
    fn new(project: &Project) -> Self {
        let snapshot = project.open_lake().latest().unwrap();
        let reason_checker = ReasonChecker::new(&snapshot);
        let recommender = Recommender::open(snapshot).unwrap().preload().unwrap();
        Self {
            catalogue: Catalogue::read(&recommender.snapshot, &recommender.item_schema),
            recommender,
            reason_checker,
            counts: Counts::default(),
            violations: Vec::new(),
        }
    }

    fn sample_item(&self, rng: &mut fastrand::Rng) -> ItemId {
        rng.choice(self.recommender.titles.as_slice()).unwrap().item_id
    }

    fn play_dialogue(&mut self, seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut liked_items = vec![self.sample_item(&mut rng)];
        let has_several_items = seed.is_multiple_of(SEVERAL_ITEMS_INTERVAL);
        if has_several_items {
            liked_items.push(self.sample_item(&mut rng));
        }
        let recommender = &self.recommender;
        let mut dialogue =
            recommender.start_dialogue_with(liked_items[0], &liked_items[1..]).unwrap();
        let excluded_items: Vec<ItemId> =
            dialogue.prospects().take(usize::from(has_several_items)).collect();
        let conditions = vec![Condition::from_excluded_items(&excluded_items)];
        recommender.filter_dialogue(&mut dialogue, &Filter { conditions }).unwrap();

        let mut turns = Vec::new();
        while !seed.is_multiple_of(NO_QUESTIONS_INTERVAL)
            && let Some(question) = dialogue.next_question()
        {
            let answer = sample_answer(&question, &mut rng);
            dialogue.apply_answer(&question, &answer);
            turns.push(Turn {
                subjects: self.catalogue.parse_question(&question),
                question,
                answer,
            });
        }

        let picks = recommender.select_picks(&dialogue, seed).unwrap().items;
        let mut violations = find_repeated_questions(&turns);
        let must_follow_ranker =
            recommender.dialogue_settings.ranked_picks && turns.is_empty() && !has_several_items;
        let mut forbidden_items = [&liked_items[..], &excluded_items].concat();
        for pick in &picks {
            let item = pick.item_id;
            let mut faults = self.find_contradictions(item, &turns);
            faults.extend(self.reason_checker.check(&liked_items, item, &pick.reason).err());
            if forbidden_items.contains(&item) {
                faults.push("is liked, excluded or picked twice".into());
            }
            if must_follow_ranker && !self.is_neighbour(liked_items[0], item) {
                faults.push("is not in the starter's `similar` list".into());
            }
            forbidden_items.push(item);
            let title = recommender.titles.format_item(item);
            violations.extend(faults.iter().map(|fault| format!("{title}: {fault}")));
        }

        let starter = recommender.titles.format_item(liked_items[0]);
        self.violations
            .extend(violations.iter().map(|text| format!("seed {seed}, {starter}: {text}")));
        self.counts.add_dialogue(&turns, picks.len());
    }

    fn is_neighbour(&self, starter: ItemId, item: ItemId) -> bool {
        let rows = self.recommender.snapshot.lookup(SIMILAR, "item_id", [starter]).unwrap();
        rows.iter().any(|row| row.similar_id == item)
    }

    /// Describes each answer in `turns` that `item` contradicts.
    fn find_contradictions(&self, item: ItemId, turns: &[Turn]) -> Vec<String> {
        let premise = self.recommender.read_summary(item).unwrap().short.unwrap_or_default();
        let catalogue = &self.catalogue;
        let is_contradicted = |Turn { subjects, answer, .. }: &&Turn| match answer {
            Answer::Yes => !catalogue.supports(item, &premise, &subjects[0]),
            Answer::No => catalogue.mentions(item, &premise, &subjects[0]),
            Answer::Selected(indices) => {
                !indices.iter().any(|&index| catalogue.supports(item, &premise, &subjects[index]))
            }
            Answer::NoPreference => false,
        };
        let contradicted_turns = turns.iter().filter(is_contradicted);
        contradicted_turns.map(|turn| format!("{:?} {:?}", turn.question, turn.answer)).collect()
    }
}

impl Counts {
    fn add_dialogue(&mut self, turns: &[Turn], pick_count: usize) {
        self.pick_count += pick_count;
        for turn in turns {
            match (&turn.answer, &turn.subjects[0]) {
                (Answer::No, Subject::Topic(_)) => self.rejected_topic_count += 1,
                (Answer::Yes, Subject::Topic(_)) => self.accepted_topic_count += 1,
                (Answer::Selected(_), _) => self.selection_count += 1,
                _ => {}
            }
        }
    }
}

fn sample_answer(question: &Question, rng: &mut fastrand::Rng) -> Answer {
    if rng.u8(..5) == 0 {
        return Answer::NoPreference;
    }
    if question.options.is_empty() {
        return if rng.u8(..3) == 0 { Answer::Yes } else { Answer::No };
    }
    let count = rng.usize(1..=3);
    Answer::Selected(rng.choose_multiple(0..question.options.len(), count))
}

fn find_repeated_questions(turns: &[Turn]) -> Vec<String> {
    let mut violations = Vec::new();
    for (index, turn) in turns.iter().enumerate() {
        for earlier_turn in &turns[..index] {
            let is_repeated = turn.question.text == earlier_turn.question.text
                || turn.subjects.iter().any(|subject| {
                    earlier_turn.subjects.iter().any(|other| subject.says_the_same_as(other))
                });
            if is_repeated {
                violations.push(format!("{:?} repeats {:?}", turn.question, earlier_turn.question));
            }
        }
    }
    violations
}

/// Plays `dialogue_count` dialogues, and asserts that none has a violation.
fn play_dialogues(project: &Project, dialogue_count: usize) -> Counts {
    let mut simulation = Simulation::new(project);
    for seed in 1..=dialogue_count {
        simulation.play_dialogue(seed as u64);
    }
    let Simulation { violations, counts, .. } = simulation;
    assert!(violations.is_empty(), "{} violations:\n{}", violations.len(), violations.join("\n"));
    counts
}

fn assert_dialogues_are_consistent(project: &Project, dialogue_count: usize) {
    let counts = play_dialogues(project, dialogue_count);
    assert!(
        counts.pick_count >= 4 * dialogue_count
            && counts.rejected_topic_count >= dialogue_count / 3
            && counts.accepted_topic_count >= dialogue_count / 6
            && counts.selection_count >= dialogue_count / 3,
        "{counts:?}"
    );
}

#[test]
fn sample_dialogues_contradict_no_answer_under_either_procedure() {
    for settings in ["", "preset = \"paper\"\n"] {
        let counts = play_dialogues(&publish_sample(settings), 100);
        assert!(counts.pick_count >= 300 && counts.rejected_topic_count >= 10, "{counts:?}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn film_dialogues_contradict_no_answer_and_give_true_reasons() {
    assert_dialogues_are_consistent(datasets::get_ml_latest_small(), 300);
}

#[test]
#[ignore = "needs ../shared"]
fn book_dialogues_contradict_no_answer_and_give_true_reasons() {
    assert_dialogues_are_consistent(datasets::get_goodbooks(), 200);
}
