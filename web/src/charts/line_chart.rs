//! A line chart of values at equal intervals, scaled to their range.

use askama::Template;

#[derive(Template)]
#[template(path = "charts/line_chart.html")]
pub struct LineChart {
    points: Vec<Point>,
}

/// Coordinates are percentages of the chart's size, from its top left corner.
#[derive(Debug, PartialEq)]
struct Point {
    x: f64,
    y: f64,
}

impl LineChart {
    /// Plots the `values` that are present, between `min_value` at the bottom and `max_value` at the
    /// top. If those are equal, the line is at the bottom.
    pub fn new(values: &[Option<f64>], min_value: f64, max_value: f64) -> Self {
        let last_index = values.len().saturating_sub(1).max(1) as f64;
        let mut points = Vec::new();
        for (index, value) in values.iter().enumerate() {
            let height = match *value {
                None => continue,
                Some(value) if min_value < max_value => {
                    (value - min_value) / (max_value - min_value)
                }
                Some(_) => 0.0,
            };
            points.push(Point { x: 100.0 * index as f64 / last_index, y: 100.0 * (1.0 - height) });
        }
        Self { points }
    }

    /// Returns the SVG path data that visits each point, with `suffix` after it.
    fn format_path(&self, command: &str, suffix: &str) -> String {
        let steps = self.points.iter().map(|Point { x, y }| format!("{x:.1} {y:.1}{suffix}"));
        format!("M{}", steps.collect::<Vec<_>>().join(command))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scales_to_the_range_and_skips_missing_values() {
        let chart = LineChart::new(&[None, Some(2.0), Some(6.0)], 2.0, 6.0);
        assert_eq!(chart.format_path("L", ""), "M50.0 100.0L100.0 0.0");
        assert_eq!(LineChart::new(&[Some(0.0)], 0.0, 0.0).points, [Point { x: 0.0, y: 100.0 }]);
    }
}
