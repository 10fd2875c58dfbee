//! The audits that gate publishing.

mod lineage;

use std::{
    assert_matches,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use guru_schema::{
    ItemId,
    tables::{AUDITS, AuditKind, AuditStatus, EDGES_TEXT, Edge, RunOutcome::*, SYNOPSES},
};
use guru_testkit::{MockResponse, MockServer};

use crate::support::{Project, assert_exit_code, parse_film_number, render_film_page};

/// Returns the kind and detail of each audit of the latest snapshot that has `status`.
fn read_audits_with_status(project: &Project, status: AuditStatus) -> Vec<(AuditKind, String)> {
    let audits = project.read_table(AUDITS).into_iter().filter(|audit| audit.status == status);
    audits.map(|audit| (audit.audit, audit.detail)).collect()
}

#[test]
fn a_drop_in_row_count_blocks_publishing_until_accepted() {
    let project = Project::with_published_sample();
    assert!(project.read_table(AUDITS).iter().all(|audit| audit.status == AuditStatus::Passed));
    project.truncate_lines("sample/ratings.csv", 3001);
    for args in [&["run"][..], &["run", "--accept", "yield"]] {
        assert_exit_code(
            &mut project.build_command(args),
            3,
            &["ratings went from", "to 3,000", "Restore the missing rows"],
        );
    }
    assert_eq!(project.list_snapshots(), [1]);
    assert!(project.assert_success(&["status"]).contains("ratings went from"));

    let report = project.run_json(&["run", "--accept", "rows"]);
    assert!(report["stages"].as_array().unwrap().iter().all(|stage| stage["status"] == "reused"));
    let accepted_audits = read_audits_with_status(&project, AuditStatus::Accepted);
    assert!(accepted_audits.iter().any(|(_, detail)| detail.starts_with("ratings")));
    project.run();
    assert_eq!(project.read_run_outcomes(), [Published, Refused, Refused, Published, Idle]);
}

#[test]
fn a_gradual_markup_change_fails_the_audit_and_names_the_source_and_field() {
    // The pages of films 1 to `changed_page_count` no longer match the selector `p.tale`.
    let changed_page_count = Arc::new(AtomicUsize::new(0));
    let site_changed_page_count = changed_page_count.clone();
    let site = MockServer::start(move |request| {
        let is_changed =
            parse_film_number(request) <= Some(site_changed_page_count.load(Ordering::SeqCst));
        render_film_page(request, if is_changed { "story" } else { "tale" })
    })
    .unwrap();
    let project = Project::with_mock_site(40, &site, "max_age_days = 1e-9");
    project.run();
    changed_page_count.store(6, Ordering::SeqCst);
    project.run();
    let snapshots_before = project.list_snapshots();
    site.take_requests();
    for (page_count, expected_yield) in [(12, "for 28 items"), (40, "for 0 items")] {
        changed_page_count.store(page_count, Ordering::SeqCst);
        assert_exit_code(
            &mut project.build_command(&["run"]),
            3,
            &["reels gives `synopsis`", expected_yield, "down from 40"],
        );
        assert_eq!(site.take_requests().iter().filter_map(parse_film_number).count(), 40);
    }
    assert_eq!(project.list_snapshots(), snapshots_before);
    assert_eq!(project.read_table(SYNOPSES).len(), 40);
}

#[test]
fn a_first_crawl_with_almost_no_synopses_fails_and_reports_the_cause() {
    for (status, expected_code, expected_cause) in
        [(404, 3, "reels missing"), (503, 75, "HTTP 503")]
    {
        let site = MockServer::start(move |request| match parse_film_number(request) {
            Some(2..) => MockResponse::status(status),
            _ => render_film_page(request, "tale"),
        })
        .unwrap();
        let project = Project::with_mock_site(31, &site, "");
        assert_exit_code(
            &mut project.build_command(&["run"]),
            expected_code,
            &["almost no text", "of 31", expected_cause],
        );
        assert_eq!(project.list_snapshots(), [0; 0]);
    }
}

#[test]
fn min_coverage_is_enforced_and_one_duplicate_synopsis_is_only_flagged() {
    let project = Project::with_sample();
    let plot =
        "A cartographer maps an island that moves each night, and cannot find the harbour again.";
    let format_record =
        |id| format!("{{\"item_id\": {id}, \"source\": \"own\", \"synopsis\": \"{plot}\"}}\n");
    project
        .truncate_lines("sample/records.jsonl", 100)
        .append("sample/records.jsonl", &[120, 130].map(format_record).concat());
    project.append("pipelines.toml", "audits.min_coverage = 0.9\n");
    assert_exit_code(
        &mut project.build_command(&["run"]),
        3,
        &["102 of 150 items", "audits.min_coverage"],
    );
    project.assert_success(&["run", "--accept", "coverage"]);
    let flagged_audits = read_audits_with_status(&project, AuditStatus::Flagged);
    assert_matches!(&flagged_audits[..], [(AuditKind::Plots, detail)] if detail.contains("(id 130)"));

    project.append("sample/ratings.csv", "9999,1,5,0\n").run();
    project.truncate_lines("sample/records.jsonl", 99);
    assert_exit_code(&mut project.build_command(&["run"]), 3, &["99 of 150 items"]);
    project.edit("pipelines.toml", |text| text.replace("0.9", "90"));
    assert_exit_code(
        &mut project.build_command(&["run"]),
        1,
        &["audits.min_coverage", "from 0 to 1"],
    );
}

#[test]
fn key_reference_and_range_constraints_are_checked_on_checkpointed_tables() {
    let project = Project::with_sample();
    project.assert_success(&["run", "--to", "families_text"]);
    let lake = project.open_lake();
    let mut graph_checkpoint = lake.load_checkpoint(None, "graph_text").unwrap().unwrap();
    let mut families_checkpoint = lake.load_checkpoint(None, "families_text").unwrap().unwrap();

    // A duplicate key, a weight above 1, and a reference to an unknown item.
    let mut invalid_edges = [(2, 0.5), (2, 0.5), (3, 7.0), (999, 0.5)].map(|(dst, weight)| Edge {
        src: ItemId(1),
        dst: ItemId(dst),
        weight,
    });
    let edge_files = lake.write(EDGES_TEXT, &mut invalid_edges).unwrap();
    families_checkpoint.inputs.insert(EDGES_TEXT.name().into(), edge_files.fingerprint());
    graph_checkpoint.outputs.insert(EDGES_TEXT.name().into(), edge_files);
    lake.save_checkpoint(None, &graph_checkpoint).unwrap();
    lake.save_checkpoint(None, &families_checkpoint).unwrap();

    let expected_substrings = [
        "keys: edges_text (src, dst) is not unique",
        "such as (1, 2)",
        "references: edges_text (dst) is not in catalogue",
        "ranges: edges_text (weight) is not from 0 to 1",
    ];
    assert_exit_code(&mut project.build_command(&["run"]), 3, &expected_substrings);
}
