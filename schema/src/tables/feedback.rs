//! Logs of the ratings that users submit through `guru serve`.

use super::SCAN_GROUP_ROWS;
use crate::{ItemId, TimestampMicros, row, table::tables};

tables! {
    /// An append-only log of users' ratings of the dialogue's recommendations, up to this snapshot.
    /// The latest row for a dialogue and item supersedes the others.
    FEEDBACK: Feedback = "feedback", SCAN_GROUP_ROWS, Log;
    /// An append-only log of the recommendations that users marked as known without rating them, up
    /// to this snapshot. The latest row for a dialogue and item supersedes the others, and a row of
    /// `feedback` supersedes them all.
    SEEN_ITEMS: SeenItem = "seen_items", SCAN_GROUP_ROWS, Log;
    /// An append-only log of participants' ratings in the blind study, up to this snapshot. The
    /// latest row for a participant and item supersedes the others. If a participant has several
    /// starters, only the one with the most rated items counts, or the earliest of those.
    STUDY_ANSWERS: StudyAnswer = "study_answers", SCAN_GROUP_ROWS, Log;
}

row! {
    /// One user's rating of one recommendation.
    Feedback by (answered_at, dialogue, item_id) item_columns (item_id) {
        /// A random id of the dialogue and its user. Its low 32 bits are the random seed of the
        /// recommendations.
        dialogue: i64,
        /// The number of the snapshot that the dialogue used.
        snapshot: i64,
        /// The id of the item at which the dialogue started.
        starter_id: ItemId,
        /// Each question that was asked, followed by its answer. Further liked items and a wish come
        /// first, in the same form.
        answers: Vec<String>,
        /// The id of the recommended item.
        item_id: ItemId,
        /// Whether the user already knew the item. If not, the rating is based on its synopsis.
        seen: bool,
        /// The rating, from 1 (not enjoyable at all) to 5 (extremely enjoyable).
        rating: i32,
        /// The time of the rating.
        answered_at: TimestampMicros,
    }
}

row! {
    /// One change to the "I already know this" checkbox of an unrated recommendation.
    SeenItem by (answered_at, dialogue, item_id) item_columns (item_id) {
        /// The dialogue's id, as in `feedback`.
        dialogue: i64,
        /// The id of the item at which the dialogue started.
        starter_id: ItemId,
        /// The id of the recommended item.
        item_id: ItemId,
        /// Whether the user already knew the item.
        seen: bool,
        /// The time of the change.
        answered_at: TimestampMicros,
    }
}

row! {
    /// One study participant's rating of one item.
    StudyAnswer by (answered_at, participant, item_id) item_columns (item_id) {
        /// A random id, generated when the participant consented.
        participant: i64,
        /// The number of the snapshot from which the items were sampled.
        snapshot: i64,
        /// The id of the item that the participant said they enjoyed.
        starter_id: ItemId,
        /// The id of the rated item.
        item_id: ItemId,
        /// The sampling method, such as `random` or `text+ratings`. The participant did not see it.
        condition: String,
        /// The item's position among those shown to the participant, starting at 1.
        position: i32,
        /// Whether the participant already knew the item. If not, the rating is based on its synopsis.
        seen: bool,
        /// The rating, from 1 (not enjoyable at all) to 5 (extremely enjoyable).
        rating: i32,
        /// The time of the rating.
        answered_at: TimestampMicros,
    }
}
