//! Evaluation of the ranking methods, the families and the dialogue, and summaries of user
//! feedback.

mod bootstrap;
mod families;
mod feedback;
mod methods;
mod metrics;
mod simulation;

pub use bootstrap::Estimate;
pub use families::{FamilyQuality, evaluate_families};
pub use feedback::{Agreement, FeedbackReport, RatingSummary};
pub use methods::{Comparison, MethodScores, compare_methods};
pub use simulation::{DialogueQuality, cross_validate_dialogue, evaluate_dialogue};
