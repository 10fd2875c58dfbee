//! Classifies the URL schemes that are not those of an object store.

use anyhow::{Result, bail};

const QUERY: &str = "SELECT * FROM events";
/// Database schemes for which there is no recipe of their own.
const OTHER_DATABASES: &str = "jdbc odbc mssql sqlserver oracle snowflake bigquery clickhouse \
    databricks trino presto hive athena mongodb cassandra redis";

pub fn is_web_url(location: &str) -> bool {
    location.starts_with("https://") || location.starts_with("http://")
}

/// Fails if `location` is a URL. The error quotes only its scheme, as the rest may hold a password.
pub fn check_is_path(location: &str) -> Result<()> {
    let Some((scheme, remainder)) = location.trim_prefix("jdbc:").split_once(':') else {
        return Ok(());
    };
    // SQLAlchemy appends the driver, as in `postgresql+psycopg`.
    let scheme = scheme.split('+').next().unwrap_or(scheme).to_lowercase();
    if let Some(recipe) = format_export_recipe(&scheme) {
        bail!("guru reads files, not {scheme} databases. Export the table first: {recipe}");
    }
    if remainder.starts_with("//") {
        bail!(
            "an input cannot be a {scheme}:// URL. Use a path, or an s3://, gs://, az:// or \
             https:// URL"
        );
    }
    Ok(())
}

fn format_export_recipe(scheme: &str) -> Option<String> {
    Some(match scheme {
        "postgres" | "postgresql" | "redshift" | "cockroachdb" => {
            format!("psql \"$DATABASE_URL\" --csv -c '{QUERY}' > events.csv")
        }
        "mysql" | "mariadb" => format!("mysql --batch -e '{QUERY}' DATABASE > events.tsv"),
        "sqlite" | "sqlite3" => format!("sqlite3 -header -csv FILE '{QUERY}' > events.csv"),
        "duckdb" => format!("duckdb FILE \"COPY ({QUERY}) TO 'events.parquet'\""),
        _ if OTHER_DATABASES.split(' ').any(|name| name == scheme) => {
            format!("polars.read_database('{QUERY}', connection).write_parquet('events.parquet')")
        }
        _ => return None,
    })
}
