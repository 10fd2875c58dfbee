//! OpenLineage run events. The pipeline is one job, and each stage that is built is a child job.

mod dataset;
mod transport;

use std::{collections::BTreeMap, env, time::Duration};

use guru_schema::{
    TimestampMicros,
    tables::{Run, RunOutcome},
};
use serde_json::{Value, json};
use uuid::Uuid;

use self::{dataset::DatasetNamer, transport::Transport};
use crate::{Config, RunReport, StageReport, StageStatus, scheduler::Stage};

const PRODUCER: &str = concat!("pkg:cargo/guru@", env!("CARGO_PKG_VERSION"));
const SPECIFICATION_URL: &str = "https://openlineage.io/spec";

/// Emits the events of one run. A failure to deliver them is logged, and never fails the run.
pub struct LineageEmitter {
    transport: Transport,
    datasets: DatasetNamer,
    namespace: String,
    pipeline_name: String,
}

/// One execution of a job.
struct JobRun {
    job_name: String,
    run_id: String,
    facets: Value,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
}

impl LineageEmitter {
    /// Returns `None` unless `lineage_file` or `OPENLINEAGE_URL` is set.
    pub fn from_config(config: &Config) -> Option<Self> {
        let file = config.pipeline.lineage_file.as_ref().map(|path| config.directory.join(path));
        Some(Self {
            transport: Transport::from_environment(file)?,
            datasets: DatasetNamer::new(&config.lake_location().ok()?.to_string()),
            namespace: read_variable("OPENLINEAGE_NAMESPACE").unwrap_or_else(|| "guru".into()),
            pipeline_name: config.name.clone(),
        })
    }

    /// Emits the pipeline's `START` event.
    pub fn emit_start(&self, run_id: &str, started_at: TimestampMicros) {
        let pipeline_run = self.describe_pipeline(run_id);
        self.transport.send_events(&[self.build_event("START", started_at, &pipeline_run)]);
    }

    /// Emits the events of each stage that was built, then the pipeline's last event.
    pub fn emit_end(&self, run: &Run, report: &RunReport, stages: &[Stage]) {
        let mut row_counts = BTreeMap::<&str, u64>::new();
        for (table_name, row_count) in report.stages.iter().flat_map(|stage| &stage.row_counts) {
            *row_counts.entry(table_name).or_default() += row_count;
        }

        let mut pipeline_run = self.describe_pipeline(&run.run_id);
        let mut events = Vec::new();
        for stage in stages {
            if let Some(stage_report) = report.stages.iter().find(|other| other.name == stage.name)
                && stage_report.status == StageStatus::Built
            {
                let stage_run =
                    self.describe_stage(&pipeline_run, stage, stage_report, &row_counts);
                let finished_at = stage_report.finished_at;
                let duration = Duration::from_secs_f64(stage_report.seconds);
                events.push(self.build_event(
                    "START",
                    finished_at.saturating_sub(duration),
                    &stage_run,
                ));
                events.push(self.build_event("COMPLETE", finished_at, &stage_run));
            }
        }

        let event_type = match run.outcome {
            RunOutcome::Published | RunOutcome::Idle | RunOutcome::Partial => "COMPLETE",
            RunOutcome::Stopped | RunOutcome::Overtaken => "ABORT",
            RunOutcome::Refused | RunOutcome::Failed => "FAIL",
        };
        if event_type != "COMPLETE" {
            let fields = json!({ "message": run.error, "programmingLanguage": "Rust" });
            pipeline_run.facets["errorMessage"] =
                build_facet("1-0-1", "ErrorMessageRunFacet", fields);
        }
        if let Some(snapshot) = report.snapshot.filter(|_| report.is_published) {
            let describe_table =
                |(name, row_count)| self.datasets.describe_published(name, row_count, snapshot);
            pipeline_run.outputs = row_counts.into_iter().map(describe_table).collect();
        }
        events.push(self.build_event(event_type, TimestampMicros::now(), &pipeline_run));
        self.transport.send_events(&events);
    }

    fn describe_pipeline(&self, run_id: &str) -> JobRun {
        let mut facets = json!({});
        // Airflow and other schedulers pass their own run as `namespace/job/run id`.
        if let Some(parent_id) = read_variable("OPENLINEAGE_PARENT_ID")
            && let [run_id, job_name, namespace] = parent_id.rsplitn(3, '/').collect::<Vec<_>>()[..]
        {
            facets["parent"] = build_parent_facet(namespace, job_name, run_id);
        }
        JobRun {
            job_name: self.pipeline_name.clone(),
            run_id: Uuid::try_parse(run_id).unwrap_or_default().to_string(),
            facets,
            inputs: Vec::new(),
            outputs: Vec::new(),
        }
    }

    /// `row_counts` has the total of each table that the run's stages wrote.
    fn describe_stage(
        &self,
        parent: &JobRun,
        stage: &Stage,
        report: &StageReport,
        row_counts: &BTreeMap<&str, u64>,
    ) -> JobRun {
        let files = stage.list_input_locations().map(|location| dataset::name_dataset(&location));
        let tables = stage
            .input_tables()
            .map(|name| self.datasets.describe_input(name, row_counts.get(name).copied()));
        let outputs = report.row_counts.iter();
        let parent_facet = build_parent_facet(&self.namespace, &parent.job_name, &parent.run_id);
        JobRun {
            job_name: format!("{}.{}", parent.job_name, stage.name),
            run_id: Uuid::new_v4().to_string(),
            facets: json!({ "parent": parent_facet }),
            inputs: files.chain(tables).collect(),
            outputs: outputs
                .map(|(name, &count)| self.datasets.describe_output(name, count))
                .collect(),
        }
    }

    fn build_event(&self, event_type: &str, time: TimestampMicros, run: &JobRun) -> Value {
        json!({
            "eventType": event_type,
            "eventTime": jiff::Timestamp::from(time),
            "producer": PRODUCER,
            "schemaURL": format!("{SPECIFICATION_URL}/2-0-2/OpenLineage.json#/$defs/RunEvent"),
            "job": { "namespace": self.namespace, "name": run.job_name },
            "run": { "runId": run.run_id, "facets": run.facets },
            "inputs": run.inputs,
            "outputs": run.outputs,
        })
    }
}

fn build_parent_facet(namespace: &str, job_name: &str, run_id: &str) -> Value {
    let fields =
        json!({ "run": { "runId": run_id }, "job": { "namespace": namespace, "name": job_name } });
    build_facet("1-1-0", "ParentRunFacet", fields)
}

/// Adds to `fields` the properties that identify the standard facet `name` at `version`.
fn build_facet(version: &str, name: &str, mut fields: Value) -> Value {
    fields["_producer"] = PRODUCER.into();
    fields["_schemaURL"] =
        format!("{SPECIFICATION_URL}/facets/{version}/{name}.json#/$defs/{name}").into();
    fields
}

/// Returns the environment variable `name`, unless it is unset or empty.
fn read_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
