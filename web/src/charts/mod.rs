//! SVG charts. They contain only numbers; titles and names are rendered as adjacent HTML.

mod arc_diagram;
mod histogram;
mod line_chart;
mod stacked_bar;

pub use self::{
    arc_diagram::{ArcDiagram, RowEdge},
    histogram::Histogram,
    line_chart::LineChart,
    stacked_bar::StackedBar,
};
