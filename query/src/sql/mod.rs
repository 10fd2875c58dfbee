//! SQL over one snapshot, executed by polars.

mod result;

use std::ops::ControlFlow;

use guru_lake::{Lake, Location, Manifest, TableFiles};
use polars::{
    prelude::{LazyFrame, PlRefPath, PolarsError, ScanArgsParquet, ScanSources},
    sql::{SQLContext, extract_table_identifiers},
};
use rayon::prelude::*;
use sqlparser::{
    ast::{Query, Statement, Visit, Visitor},
    dialect::GenericDialect,
    parser::{Parser, ParserError, ParserOptions},
};

pub use self::result::{QueryResult, format_cell};
use crate::views::{self, View};

/// A failure to parse or execute a query.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error(transparent)]
    Syntax(#[from] ParserError),
    #[error("expected exactly one SELECT statement; a snapshot is read-only")]
    NotSingleSelect,
    #[error("the WITH clause `{0}` conflicts with a table or view of the same name; rename it")]
    CteNameConflict(String),
    #[error("{0}\n`guru tables` lists the tables, and `guru tables NAME` the columns of one")]
    Polars(String),
    #[error(transparent)]
    Lake(#[from] guru_lake::Error),
}

impl From<PolarsError> for Error {
    fn from(error: PolarsError) -> Self {
        // Polars appends its internal query plan, which would obscure the cause.
        let message = error.to_string();
        Self::Polars(message.split("Resolved plan until").next().unwrap_or_default().trim().into())
    }
}

/// Executes `query` over the tables and views of `manifest`. Only referenced tables are opened.
pub fn execute_query(lake: &Lake, manifest: &Manifest, query: &str) -> Result<QueryResult, Error> {
    let mut views = views::list_views(manifest)?;
    validate_query(manifest, &views, query)?;
    let mut referenced_names = extract_table_identifiers(query, false, true)?;
    // A view reads only earlier views, so one reverse pass finds every indirect reference.
    for view in views.iter().rev() {
        if referenced_names.iter().any(|name| name == view.name) {
            referenced_names.extend(view.inputs.iter().map(|&name| name.into()));
        }
    }
    let is_referenced = |name: &str| referenced_names.iter().any(|other| other == name);
    views.retain(|view| is_referenced(view.name));

    let mut frames = Vec::new();
    for (name, table) in &manifest.tables {
        if is_referenced(name) {
            frames.push((name.as_str(), scan_table(lake, table)?));
        }
    }
    for view in views {
        frames.push((view.name, plan_query(&frames, &view.to_sql())?));
    }
    Ok(QueryResult(plan_query(&frames, query)?.collect()?))
}

/// Each query gets a new context, because polars keeps a query's table aliases for the next one.
fn plan_query(frames: &[(&str, LazyFrame)], query: &str) -> Result<LazyFrame, PolarsError> {
    let mut context = SQLContext::new();
    for (name, frame) in frames {
        context.register(name, frame.clone());
    }
    context.execute(query)
}

/// Rejects statements for which polars returns misleading results: it returns the rows that a
/// `DELETE` would leave, and it resolves a `WITH` clause to the table of the same name.
fn validate_query(manifest: &Manifest, views: &[View], query: &str) -> Result<(), Error> {
    let parser =
        Parser::new(&GenericDialect).with_options(ParserOptions::new().with_trailing_commas(true));
    let statements = parser.try_with_sql(query)?.parse_statements()?;
    let [statement @ (Statement::Query(_) | Statement::Explain { .. })] = &statements[..] else {
        return Err(Error::NotSingleSelect);
    };
    match statement.visit(&mut CteConflictFinder { manifest, views }) {
        ControlFlow::Break(name) => Err(Error::CteNameConflict(name)),
        ControlFlow::Continue(()) => Ok(()),
    }
}

/// Finds the first common table expression (`WITH` clause) that is named like a table or view.
struct CteConflictFinder<'a> {
    manifest: &'a Manifest,
    views: &'a [View],
}

impl Visitor for CteConflictFinder<'_> {
    type Break = String;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<String> {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            let name = &cte.alias.name.value;
            let is_view = self.views.iter().any(|view| view.name == name);
            if is_view || self.manifest.tables.contains_key(name) {
                return ControlFlow::Break(name.clone());
            }
        }
        ControlFlow::Continue(())
    }
}

/// Polars memory-maps local files. Remote files are downloaded through `lake`, so that there is one
/// client and one source of credentials.
fn scan_table(lake: &Lake, table: &TableFiles) -> Result<LazyFrame, Error> {
    let files = table.files.par_iter();
    let sources = if matches!(lake.location(), Location::Local(_)) {
        let paths =
            files.map(|file| Ok(PlRefPath::from(lake.resolve_file_location(file)?.as_str())));
        ScanSources::Paths(paths.collect::<guru_lake::Result<Vec<_>>>()?.into())
    } else {
        let buffers =
            files.map(|file| lake.read_file(file)).collect::<guru_lake::Result<Vec<_>>>()?;
        ScanSources::Buffers(buffers.into_iter().map(|bytes| Vec::from(bytes).into()).collect())
    };
    let mut options = ScanArgsParquet { glob: false, ..Default::default() };
    options.hive_options.enabled = Some(false);
    Ok(LazyFrame::scan_parquet_sources(sources, options)?)
}
