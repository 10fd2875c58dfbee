//! An arc diagram: a graph whose nodes are the rows of a list, joined by arcs in the list's margin.

use askama::Template;

/// The row height in SVG units. It must match the stylesheet's row height of 1.75 rem.
const ROW_HEIGHT: f32 = 28.0;
const WIDTH: f32 = 96.0;
const NODE_X: f32 = WIDTH - 6.0;

/// An undirected edge between two row indices.
#[derive(Clone, Copy, PartialEq)]
pub struct RowEdge {
    pub upper_row: usize,
    pub lower_row: usize,
    pub weight: f32,
}

impl RowEdge {
    pub fn new(row: usize, other_row: usize, weight: f32) -> Self {
        Self { upper_row: row.min(other_row), lower_row: row.max(other_row), weight }
    }
}

#[derive(Template)]
#[template(path = "charts/arc_diagram.html")]
pub struct ArcDiagram {
    row_count: usize,
    arcs: Vec<ArcPath>,
    highlighted_row: Option<usize>,
}

struct ArcPath {
    path: String,
    opacity: f32,
    is_highlighted: bool,
}

impl ArcDiagram {
    /// Draws one arc per edge, with an opacity that increases with its weight.
    pub fn new(row_count: usize, edges: &[RowEdge], highlighted_row: Option<usize>) -> Self {
        let max_weight = edges.iter().map(|edge| edge.weight).fold(f32::MIN_POSITIVE, f32::max);
        let mut arcs = Vec::new();
        for edge in edges {
            arcs.push(ArcPath {
                path: format_arc_path(edge, row_count),
                opacity: 0.15 + 0.7 * (edge.weight / max_weight).powi(2),
                is_highlighted: highlighted_row == Some(edge.upper_row)
                    || highlighted_row == Some(edge.lower_row),
            });
        }
        // SVG paints in document order, so this puts highlighted arcs on top.
        arcs.sort_by_key(|arc| arc.is_highlighted);
        Self { row_count, arcs, highlighted_row }
    }

    /// Yields each node's y coordinate and whether it is highlighted.
    fn iter_nodes(&self) -> impl Iterator<Item = (f32, bool)> {
        (0..self.row_count).map(|row| (compute_row_centre(row), self.highlighted_row == Some(row)))
    }

    fn height(&self) -> f32 {
        self.row_count as f32 * ROW_HEIGHT
    }
}

/// Returns the SVG path data of a half ellipse between the two rows of `edge`.
fn format_arc_path(edge: &RowEdge, row_count: usize) -> String {
    let row_span = (edge.lower_row - edge.upper_row) as f32;
    let start_y = compute_row_centre(edge.upper_row);
    let height = row_span * ROW_HEIGHT;
    let radius_y = height / 2.0;
    let radius_x = ((NODE_X - 2.0) * (row_span / (row_count - 1) as f32).powf(0.7)).min(radius_y);
    format!("M{NODE_X} {start_y}a{radius_x:.1} {radius_y} 0 0 0 0 {height}")
}

fn compute_row_centre(row: usize) -> f32 {
    (row as f32 + 0.5) * ROW_HEIGHT
}
