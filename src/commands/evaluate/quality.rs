//! Prints the quality metrics of the families, the rankers and the dialogue.

use anyhow::Result;
use guru_pipeline::format_count;
use guru_recommend::evaluate::{Comparison, DialogueQuality, FamilyQuality};

use super::{format_estimate, format_percentage};
use crate::output::{outln, print_table};

type CellFormatter = fn(&FamilyQuality) -> String;

/// Prints one row per metric and one column per graph.
pub fn print_family_quality(graphs: &[FamilyQuality]) -> Result<()> {
    let seeds_label = format!("Families of the {} best-known seeds", format_count(graphs[0].seeds));
    let metrics: [(&str, CellFormatter); 12] = [
        ("Nodes", |graph| format_count(graph.nodes)),
        ("Edges", |graph| format_count(graph.edges)),
        ("Mean edge weight", |graph| format!("{:.3}", graph.edge_weight)),
        ("Mean family size", |graph| format!("{:.1}", graph.size)),
        ("Mean family density", |graph| format_percentage(graph.density)),
        ("Mean family edge weight", |graph| format!("{:.3}", graph.weight)),
        ("Mean family score", |graph| format!("{:.4}", graph.score)),
        (&seeds_label, |_| String::new()),
        ("  mean size", |graph| format!("{:.1}", graph.seed_size)),
        ("  genre overlap", |graph| format!("{:.3}", graph.genre_overlap)),
        ("  magnet share", |graph| format_percentage(graph.magnet)),
        ("  five members or more", |graph| format_percentage(graph.with_family)),
    ];

    let mut header = vec!["Graphs"];
    header.extend(graphs.iter().map(|graph| graph.rationale.name()));
    let mut rows = Vec::new();
    for (label, format_cell) in metrics {
        let mut row = vec![label.to_owned()];
        row.extend(graphs.iter().map(format_cell));
        rows.push(row);
    }
    Ok(print_table(&header, rows)?)
}

/// Prints one row per ranking method. `training_label_count` is 0 if the snapshot's model has the
/// default weights.
pub fn print_ranking_quality(comparison: &Comparison, training_label_count: usize) -> Result<()> {
    outln!(
        "\nLabels: {}. Query items: {}. Top {}, with 95% intervals.\n",
        format_count(comparison.label_count),
        format_count(comparison.query_count),
        comparison.k
    )?;
    let rows = comparison.methods.iter().map(|result| {
        vec![
            result.method.clone(),
            format_estimate(result.map),
            format_estimate(result.precision),
            format_estimate(result.recall),
            format_estimate(result.auc),
            result.coverage.map_or("-".into(), format_percentage),
        ]
    });
    print_table(&["Method", "MAP", "precision", "recall", "AUC", "coverage"], rows)?;

    let training_set = if training_label_count == 0 {
        "has the default weights, which were trained on ReDial's pairs"
    } else {
        "was trained on the lake's labels"
    };
    outln!(
        "\n`learned` {training_set}, so its scores on those are optimistic. Each `refit` holds out \
         the query item's fold.\n"
    )?;
    Ok(())
}

/// Prints the matrix of the pairwise overlaps between the methods' rankings.
pub fn print_method_overlap(comparison: &Comparison) -> Result<()> {
    let results: Vec<_> =
        comparison.methods.iter().filter(|result| !result.overlap.is_empty()).collect();
    let numbers: Vec<String> = (1..=results.len()).map(|number| number.to_string()).collect();

    let mut header = vec!["Overlap"];
    header.extend(numbers.iter().map(String::as_str));
    let mut rows = Vec::new();
    for (result, number) in results.iter().zip(&numbers) {
        let mut row = vec![format!("{number:>2} {}", result.method)];
        for other_result in &results {
            let overlap = result.overlap.get(&other_result.method);
            row.push(overlap.map_or("-".into(), |fraction| format!("{fraction:.2}")));
        }
        rows.push(row);
    }
    Ok(print_table(&header, rows)?)
}

/// Prints how often simulated dialogues recommend their target item.
pub fn print_dialogue_quality(quality: &DialogueQuality) -> Result<()> {
    let header = ["Simulated dialogues", &format_count(quality.dialogue_count)];
    let rows = [
        vec!["Target item among the prospects".into(), format_estimate(quality.prospect_rate)],
        vec!["Among the six, without questions".into(), format_estimate(quality.initial_hit_rate)],
        vec!["Among the six, after questions".into(), format_estimate(quality.final_hit_rate)],
        vec!["Median questions".into(), quality.median_questions.to_string()],
    ];
    outln!()?;
    Ok(print_table(&header, rows)?)
}
