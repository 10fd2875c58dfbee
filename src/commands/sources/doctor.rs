//! `guru doctor`: tests each enabled source, and the MovieLens download.

use anyhow::{Result, ensure};
use clap::Args;
use guru_crawler::{Diagnosis, Error};
use guru_lake::Lake;
use guru_schema::Coverage;

use crate::{
    commands::{GlobalArgs, PipelineArgs},
    output::{outln, print_json, print_table, sanitize_for_terminal},
    progress::TaskBar,
};

#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    pipeline_args: PipelineArgs,
}

impl DoctorArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let config = self.pipeline_args.load_config()?;
        // The lake does not exist before the first run.
        let lake = Lake::open(config.lake_location()?).ok();
        let crawler = config.build_crawler()?;
        let mut diagnoses = crawler.diagnose(lake.as_ref(), &TaskBar::new("doctor"))?;
        diagnoses.extend(config.diagnose_download());
        if global_args.json {
            print_json(&diagnoses)?;
        } else {
            print_diagnoses(&diagnoses)?;
        }

        check_diagnoses(&diagnoses)
    }
}

/// Fails unless every source works. The error is retryable if all failures are temporary.
fn check_diagnoses(diagnoses: &[Diagnosis]) -> Result<()> {
    let list_failures = |is_temporary| -> Vec<String> {
        diagnoses
            .iter()
            .filter(|diagnosis| !diagnosis.is_working && diagnosis.is_temporary == is_temporary)
            .map(|diagnosis| diagnosis.coverage.source.clone())
            .collect()
    };
    let broken_names = list_failures(false);
    ensure!(
        broken_names.is_empty(),
        "not every source works; fix these, or disable them: {}",
        broken_names.join(", ")
    );
    let names = list_failures(true);
    if names.is_empty() { Ok(()) } else { Err(Error::TemporarilyUnavailable { names }.into()) }
}

fn print_diagnoses(diagnoses: &[Diagnosis]) -> Result<()> {
    if diagnoses.is_empty() {
        return Ok(outln!("This pipeline fetches from no source, so there is nothing to test.")?);
    }
    let header = ["source", "verdict", "films", "gives"];
    print_table(&header, diagnoses.iter().map(format_diagnosis_row))?;
    for diagnosis in diagnoses {
        for problem in &diagnosis.problems {
            outln!("\n{}: {}", diagnosis.coverage.source, sanitize_for_terminal(problem))?;
        }
    }
    Ok(())
}

fn format_diagnosis_row(diagnosis: &Diagnosis) -> Vec<String> {
    let coverage = &diagnosis.coverage;
    let status = match (diagnosis.is_working, diagnosis.is_temporary) {
        (true, _) => "works",
        (false, true) => "retry later",
        (false, false) => "fails",
    };
    let film_counts = match diagnosis.film_count {
        0 => "-".into(),
        film_count => format!("{} of {film_count}", coverage.films),
    };
    let covered_fields: Vec<&str> =
        Coverage::fields().filter(|&field| coverage.fields[field] > 0).collect();
    vec![coverage.source.clone(), status.into(), film_counts, covered_fields.join(", ")]
}
