//! `guru sql`: runs a query. The engine is compiled only with the `sql` feature.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::commands::{GlobalArgs, SnapshotArgs};

#[derive(Args)]
pub struct SqlArgs {
    /// One SELECT statement, or - to read it from standard input
    query: String,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    /// Output format [default: from the extension of --output, else table]
    #[arg(short, long)]
    format: Option<OutputFormat>,
    /// Output file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OutputFormat {
    Table,
    Csv,
    Json,
    Parquet,
}

#[cfg(not(feature = "sql"))]
impl SqlArgs {
    pub fn run(self, _global_args: &GlobalArgs) -> Result<()> {
        anyhow::bail!(
            "this guru was built without SQL; build one with `cargo install --locked --path . --features sql`, \
             or query with DuckDB, which `guru views` sets up"
        )
    }
}

#[cfg(feature = "sql")]
mod execution {
    use std::{
        fs::File,
        io::{self, BufWriter, IsTerminal, Write},
    };

    use anyhow::{Context, bail, ensure};
    use guru_pipeline::format_count;
    use guru_query::sql::{self, QueryResult};

    use super::*;
    use crate::output::{print_data, print_table, sanitize_for_terminal};

    /// The maximum number of rows in the `table` format. The other formats have no limit.
    const MAX_TABLE_ROWS: usize = 1000;
    /// The width at which the `table` format truncates a cell.
    const MAX_CELL_WIDTH: usize = 100;

    impl SqlArgs {
        pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
            let format = self.resolve_format(global_args)?;
            let query =
                if self.query == "-" { io::read_to_string(io::stdin())? } else { self.query };
            let (lake, snapshot) = self.snapshot_args.open_lake_and_snapshot()?;
            let result = sql::execute_query(
                &lake,
                &snapshot.manifest,
                query.trim_start_matches('\u{FEFF}'),
            )?;

            match self.output {
                None if format == OutputFormat::Csv && io::stdout().is_terminal() => {
                    let mut buffer = Vec::new();
                    result.write_csv(&mut buffer)?;
                    Ok(print_data(&String::from_utf8_lossy(&buffer))?)
                }
                None => Ok(write_result(result, format, io::stdout())?),
                Some(path) => File::create(&path)
                    .and_then(|file| write_result(result, format, file))
                    .with_context(|| format!("cannot write {}", path.display())),
            }
        }

        fn resolve_format(&self, global_args: &GlobalArgs) -> Result<OutputFormat> {
            let format = match self.format {
                None | Some(OutputFormat::Json) if global_args.json => OutputFormat::Json,
                Some(_) if global_args.json => {
                    bail!("--json and --format disagree; give one of them")
                }
                Some(format) => format,
                None => self.infer_format_from_extension().unwrap_or(OutputFormat::Table),
            };

            if self.output.is_some() {
                ensure!(
                    format != OutputFormat::Table,
                    "--output must end in .csv, .json or .parquet, or give one of those as --format"
                );
            } else {
                ensure!(
                    format != OutputFormat::Parquet || !io::stdout().is_terminal(),
                    "cannot write Parquet to a terminal; name a file with --output"
                );
            }
            Ok(format)
        }

        fn infer_format_from_extension(&self) -> Option<OutputFormat> {
            let extension = self.output.as_ref()?.extension()?.to_str()?;
            let ignore_case = true;
            OutputFormat::from_str(extension, ignore_case).ok()
        }
    }

    fn write_result(
        result: QueryResult,
        format: OutputFormat,
        writer: impl Write,
    ) -> io::Result<()> {
        let writer = BufWriter::new(writer);
        match format {
            OutputFormat::Table => print_result_table(&result),
            OutputFormat::Csv => result.write_csv(writer),
            OutputFormat::Json => result.write_json(writer),
            OutputFormat::Parquet => result.write_parquet(writer),
        }
    }

    fn print_result_table(result: &QueryResult) -> io::Result<()> {
        let rows = result.rows();
        let row_count = rows.len();
        let formatted_rows = rows.take(MAX_TABLE_ROWS).map(|row| {
            row.into_iter()
                .map(|value| truncate_cell(&sql::format_cell(value)))
                .collect::<Vec<String>>()
        });
        print_table(&result.columns(), formatted_rows)?;

        if row_count > MAX_TABLE_ROWS {
            eprintln!(
                "These are the first {} of {} rows; --format csv gives them all.",
                format_count(MAX_TABLE_ROWS),
                format_count(row_count)
            );
        }
        Ok(())
    }

    fn truncate_cell(text: &str) -> String {
        console::truncate_str(&sanitize_for_terminal(text), MAX_CELL_WIDTH, "…").into_owned()
    }
}
