//! The charts of row counts, coverage and list churn over recent snapshots.

use std::collections::BTreeSet;

use askama::Template;
use guru_pipeline::operations::trends::{TrendPoint, Trends};
use guru_schema::tables::{FAMILIES, ITEMS, RATINGS, SYNOPSES};

use crate::{charts::LineChart, pages::text, snapshot::LoadedSnapshot};

/// The minimum span of a chart's y axis, as a fraction of its largest value.
const MIN_RELATIVE_SPAN: f64 = 0.1;

#[derive(Clone, Copy)]
enum Unit {
    Count,
    Fraction,
}

impl Unit {
    fn format_value(self, value: f64) -> String {
        match self {
            Self::Count => text::format_number(value as usize),
            Self::Fraction => text::format_percentage(value),
        }
    }
}

/// One measurement of each snapshot.
struct Series {
    title: String,
    unit: Unit,
    /// Oldest first. At least one is present.
    values: Vec<Option<f64>>,
    min_value: f64,
    max_value: f64,
}

impl Series {
    /// Returns `None` if no snapshot has a value.
    fn new(title: String, unit: Unit, values: Vec<Option<f64>>) -> Option<Self> {
        let min_value = values.iter().flatten().copied().reduce(f64::min)?;
        let max_value = values.iter().flatten().copied().reduce(f64::max)?;
        Some(Self { title, unit, values, min_value, max_value })
    }

    fn build_chart(&self) -> LineChart {
        // A chart that is scaled to a negligible change would show it as a large one.
        let spread = self.max_value - self.min_value;
        let padding = (MIN_RELATIVE_SPAN * self.max_value - spread).max(0.0) / 2.0;
        LineChart::new(&self.values, self.min_value - padding, self.max_value + padding)
    }

    fn format_value_at(&self, index: usize) -> String {
        self.values[index].map_or("–".into(), |value| self.unit.format_value(value))
    }

    fn describe_axis(&self) -> String {
        let [min, max] =
            [self.min_value, self.max_value].map(|value| self.unit.format_value(value));
        if self.min_value == self.max_value { "Constant".into() } else { format!("{min} to {max}") }
    }
}

#[derive(Template)]
#[template(path = "lake/trends.html")]
pub struct TrendsSection<'a> {
    noun: &'a str,
    trends: &'a Trends,
    is_sampled: bool,
    series: Vec<Series>,
}

impl<'a> TrendsSection<'a> {
    pub fn new(snapshot: &'a LoadedSnapshot, trends: &'a Trends) -> Self {
        let points = &trends.points;
        let build_series = |title, unit, get_value: &dyn Fn(&TrendPoint) -> Option<f64>| {
            Series::new(title, unit, points.iter().map(get_value).collect())
        };

        let mut series = Vec::new();
        for table in [ITEMS.name(), SYNOPSES.name(), RATINGS.name(), FAMILIES.name()] {
            let title = super::name_table(snapshot, table);
            series.extend(build_series(title, Unit::Count, &|point| count_rows(point, table)));
        }
        let churn = build_series("List churn".into(), Unit::Fraction, &|point| point.churn);
        series.extend(churn.map(|churn| Series { min_value: 0.0, ..churn }));
        series.extend(build_series("Coverage".into(), Unit::Fraction, &|point| point.coverage));

        // The coverage of a sole source is that of the lake.
        let sources: BTreeSet<_> = points.iter().flat_map(|p| p.synopsis_counts.keys()).collect();
        if sources.len() > 1 {
            for source in sources {
                let title = format!("Coverage by {}", text::format_name(source));
                series.extend(build_series(title, Unit::Fraction, &|point| {
                    let synopsis_count = point.synopsis_counts.get(source).unwrap_or(&0.0);
                    point.coverage?;
                    Some(synopsis_count / count_rows(point, ITEMS.name())?.max(1.0))
                }));
            }
        }
        let is_sampled = trends.sample_size < snapshot.item_count();
        Self { noun: snapshot.noun(), trends, is_sampled, series }
    }
}

fn count_rows(point: &TrendPoint, table_name: &str) -> Option<f64> {
    point.row_counts.get(table_name).map(|&count| count as f64)
}
