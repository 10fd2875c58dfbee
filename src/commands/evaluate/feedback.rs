//! Prints the ratings and the labeller agreement that `guru serve` collected.

use anyhow::Result;
use guru_pipeline::format_count;
use guru_recommend::evaluate::{FeedbackReport, RatingSummary};

use super::{format_estimate, format_percentage};
use crate::output::{outln, print_table};

/// Prints the tables of `report` that have data.
pub fn print_feedback(report: &FeedbackReport) -> Result<()> {
    let mut rating_rows = Vec::new();
    for (condition, summary) in &report.study {
        rating_rows.push(format_rating_row(format!("study: {condition}"), summary));
    }
    if let Some(summary) = &report.feedback {
        rating_rows.push(format_rating_row("dialogue".into(), summary));
    }
    if !rating_rows.is_empty() {
        let header = ["Enjoyment, 1 to 5", "people", "ratings", "mean", "95% interval"];
        outln!()?;
        print_table(&header, rating_rows)?;
    }

    if let Some(agreement) = &report.agreement {
        let rows = [
            vec!["Pairs judged by two or more".into(), format_count(agreement.pairs)],
            vec!["All agree".into(), format_percentage(agreement.unanimous)],
            vec!["Two in three agree".into(), format_percentage(agreement.two_thirds)],
            vec!["Krippendorff's alpha".into(), format_estimate(agreement.alpha)],
        ];
        outln!()?;
        print_table(&["Labellers", ""], rows)?;
    }
    Ok(())
}

fn format_rating_row(label: String, summary: &RatingSummary) -> Vec<String> {
    vec![
        label,
        format_count(summary.rater_count),
        format_count(summary.rating_count),
        format!("{:.2}", summary.mean),
        summary.interval.map_or("-".into(), |[low, high]| format!("{low:.2} to {high:.2}")),
    ]
}
