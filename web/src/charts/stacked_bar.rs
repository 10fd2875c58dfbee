//! A horizontal stacked bar.

use askama::Template;

#[derive(Template)]
#[template(path = "charts/stacked_bar.html")]
pub struct StackedBar {
    segments: Vec<Segment>,
}

/// `offset` and `width` are percentages of the bar's width.
#[derive(Debug, PartialEq)]
struct Segment {
    css_class: &'static str,
    offset: f32,
    width: f32,
}

impl StackedBar {
    /// Stacks the positive `values`, each paired with the CSS class that colours it. A total of
    /// `max_value` fills the bar.
    pub fn new(values: &[(&'static str, f32)], max_value: f32) -> Self {
        let mut segments = Vec::new();
        let mut end = 0.0;
        for &(css_class, value) in values {
            if value > 0.0 {
                let width = 100.0 * value / max_value.max(value);
                end += width;
                segments.push(Segment { css_class, offset: end - width, width });
            }
        }
        Self { segments }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skips_negative_values() {
        let bar = StackedBar::new(&[("a", 1.0), ("b", -1.0), ("c", 2.0)], 4.0);
        let expected = [
            Segment { css_class: "a", offset: 0.0, width: 25.0 },
            Segment { css_class: "c", offset: 25.0, width: 50.0 },
        ];
        assert_eq!(bar.segments, expected);
    }
}
