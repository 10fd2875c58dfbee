use SynopsisLength::{Full, Short};
use guru_schema::ItemId;

use super::*;

const SETUP: &str = "A lighthouse keeper on a remote northern island takes in a shipwrecked \
    stranger, who will not say where his ship was bound or what became of its crew.";

fn create_synopsis(kind: SynopsisLength, text: &str) -> Synopsis {
    Synopsis {
        item_id: ItemId(1),
        source: "test".into(),
        kind,
        text: text.into(),
        url: None,
        licence: None,
        digest: 0,
    }
}

#[track_caller]
fn assert_premise(kind: SynopsisLength, text: &str, expected: &str) {
    assert_eq!(extract_premise(&create_synopsis(kind, text)), expected);
}

#[test]
fn short_synopsis_loses_its_outcome() {
    for outcome in [
        "They are finally rescued. Winter is long.",
        "It turns out that he is a ghost.",
        "The keeper rows him ashore and stays there.",
    ] {
        assert_premise(Short, &format!("{SETUP} {outcome}"), SETUP);
    }
    assert_premise(
        Short,
        "A bored aristocrat in an opulent city knows envy, melancholy and, finally, regret.",
        "A bored aristocrat in an opulent city knows envy, melancholy…",
    );
    assert_premise(Short, "A boxer returns. He dies in the ring.", "A boxer returns.");
    assert_premise(
        Short,
        "Two sisters sell forged paintings all over Europe until they are eventually shot.",
        "Two sisters sell forged paintings all over Europe…",
    );
}

#[test]
fn short_synopsis_without_outcome_is_kept_whole() {
    for text in [
        &format!("{SETUP} Now the keeper must decide whether to light the lamp."),
        &format!("{SETUP} Who wins?"),
        "Finally released from prison, a thief looks for his daughter.",
        "A couple grieves after their son dies.",
    ] {
        assert!(is_premise(&create_synopsis(Short, text)), "{text}");
    }
}

#[test]
fn full_synopsis_gives_opening_sentences_without_promotion() {
    let plot = "A ship sails. It leaks. The crew bails all night long. They all drown.";
    assert_premise(Full, plot, "A ship sails. It leaks.");
    assert_premise(Full, &format!("Now in paperback!\n\n{plot}"), "A ship sails. It leaks.");
    assert!(extract_premise(&create_synopsis(Full, &"é word".repeat(200))).ends_with('…'));
}

#[test]
fn premise_prefers_short_synopsis_with_longest_premise() {
    let synopses = [
        create_synopsis(Full, &SETUP.repeat(4)),
        create_synopsis(Short, "A keeper. In the end he leaves the island with the stranger."),
        create_synopsis(Short, "A keeper has a guest."),
    ];
    assert_eq!(select_premise(&synopses).unwrap(), "A keeper has a guest.");
    assert_eq!(select_premise(&[]), None);
}
