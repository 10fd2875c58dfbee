//! The layout that all pages share: head, navigation and footer.

use std::fmt::Display;

use askama::Template;
use axum::response::{Html, IntoResponse, Response};

use super::{assets::ASSET_PREFIX, text};
use crate::{http_error::Result, snapshot::LoadedSnapshot};

/// The navigation entry that a page belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Find,
    Browse,
    Families,
    Label,
    Study,
    Lake,
    None,
}

struct NavigationLink {
    url: &'static str,
    caption: &'static str,
    section: Section,
}

const NAVIGATION_LINKS: [NavigationLink; 6] = [
    NavigationLink { url: "/", caption: "Find", section: Section::Find },
    NavigationLink { url: "/items", caption: "Browse", section: Section::Browse },
    NavigationLink { url: "/families", caption: "Families", section: Section::Families },
    NavigationLink { url: "/label", caption: "Label", section: Section::Label },
    NavigationLink { url: "/study", caption: "Study", section: Section::Study },
    NavigationLink { url: "/lake", caption: "Lake", section: Section::Lake },
];

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    snapshot: &'a LoadedSnapshot,
    section: Section,
    title: &'a str,
    asset_prefix: &'a str,
    body: &'a dyn Display,
}

impl Layout<'_> {
    fn needs_tmdb_attribution(&self) -> bool {
        self.snapshot.sources.iter().any(|source| source.eq_ignore_ascii_case("tmdb"))
    }
}

/// Renders `body` inside the layout. `body` is a template, so its output is already escaped.
pub fn render_page(
    snapshot: &LoadedSnapshot,
    section: Section,
    title: &str,
    body: &impl Template,
) -> Result<Response> {
    let layout = Layout { snapshot, section, title, asset_prefix: &ASSET_PREFIX, body };
    Ok(Html(layout.render()?).into_response())
}
