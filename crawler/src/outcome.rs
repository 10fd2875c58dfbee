//! Predicates on the outcome of an attempt.

use guru_schema::tables::Outcome;

/// Whether an attempt neither fetched nor revalidated its resource.
pub fn is_failure(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Failed | Outcome::Disallowed) || is_host_failure(outcome)
}

/// Whether a failure applies to the whole host, and not to one resource.
pub fn is_host_failure(outcome: Outcome) -> bool {
    matches!(
        outcome,
        Outcome::Throttled | Outcome::Quota | Outcome::Unauthorised | Outcome::Blocked
    )
}

/// Formats a failure for a summary, as in `blocked: the site returned a bot challenge`.
pub fn describe_failure(outcome: Outcome, detail: Option<&str>) -> String {
    match (outcome, detail) {
        (Outcome::Failed, Some(detail)) => detail.into(),
        (Outcome::Disallowed, _) => "disallowed by robots.txt".into(),
        (_, Some(detail)) => format!("{outcome}: {detail}"),
        (_, None) => outcome.to_string(),
    }
}
