//! Tables and input files as OpenLineage datasets.

use std::path;

use guru_schema::tables::find_schema;
use serde_json::{Value, json};
use url::{Position, Url};

use super::build_facet;

/// Describes the tables of one lake. Each is named by its Delta table, as the engines that read it
/// name it, so that their lineage joins guru's.
pub(super) struct DatasetNamer {
    lake_location: String,
}

impl DatasetNamer {
    pub fn new(lake_location: &str) -> Self {
        Self { lake_location: lake_location.trim_end_matches('/').to_owned() }
    }

    /// `row_count` is `None` for a log.
    pub fn describe_input(&self, table_name: &str, row_count: Option<u64>) -> Value {
        let mut dataset = self.name_table(table_name);
        if let Some(row_count) = row_count {
            let fields = json!({ "rowCount": row_count });
            dataset["inputFacets"]["inputStatistics"] =
                build_facet("1-0-0", "InputStatisticsInputDatasetFacet", fields);
        }
        dataset
    }

    pub fn describe_output(&self, table_name: &str, row_count: u64) -> Value {
        let mut dataset = self.name_table(table_name);
        let fields = json!({ "rowCount": row_count });
        dataset["outputFacets"]["outputStatistics"] =
            build_facet("1-0-2", "OutputStatisticsOutputDatasetFacet", fields);
        dataset
    }

    /// Like [`Self::describe_output`], with the table's columns and its `snapshot`.
    pub fn describe_published(&self, table_name: &str, row_count: u64, snapshot: u64) -> Value {
        let columns = find_schema(table_name).map_or_default(|schema| (schema.columns)());
        let fields: Vec<Value> = columns
            .iter()
            .map(|column| {
                json!({ "name": column.name, "type": column.type_name(), "description": column.doc })
            })
            .collect();
        let version = json!({ "datasetVersion": snapshot.to_string() });

        let mut dataset = self.describe_output(table_name, row_count);
        dataset["facets"] = json!({
            "schema": build_facet("1-2-0", "SchemaDatasetFacet", json!({ "fields": fields })),
            "version": build_facet("1-0-1", "DatasetVersionDatasetFacet", version),
        });
        dataset
    }

    fn name_table(&self, table_name: &str) -> Value {
        name_dataset(&format!("{}/tables/{table_name}", self.lake_location))
    }
}

/// Names a path or a URL by OpenLineage's conventions. A URL's credentials and query are dropped.
pub(super) fn name_dataset(location: &str) -> Value {
    if let Ok(url) = Url::parse(location)
        && url.has_host()
    {
        let authority = &url[Position::BeforeHost..Position::AfterPort];
        let namespace = format!("{}://{authority}", url.scheme());
        return json!({ "namespace": namespace, "name": url.path().trim_start_matches('/') });
    }
    let absolute_path = path::absolute(location).unwrap_or_else(|_| location.into());
    json!({ "namespace": "file", "name": absolute_path.to_string_lossy() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_split_at_the_host_and_lose_their_credentials() {
        assert_eq!(
            name_dataset("s3://films/lake/tables/items"),
            json!({ "namespace": "s3://films", "name": "lake/tables/items" })
        );
        assert_eq!(
            name_dataset("https://ada:secret@files.example:8443/items.csv?signature=secret"),
            json!({ "namespace": "https://files.example:8443", "name": "items.csv" })
        );
    }
}
