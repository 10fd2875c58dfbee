//! The commands for analysts, and the lake as third-party tools read it.

mod docs;
mod sql;

use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    process::{Command, Stdio},
};

use guru_schema::{
    ItemId, Rationale,
    tables::{self, EDGES_TEXT, FAMILY_MEMBERS, ITEMS},
};
use serde_json::Value;

use crate::support::Project;

/// A title that must be escaped in CSV (as a spreadsheet formula), XML and SQL.
const SPECIAL_CHARACTER_TITLE: &str = "=1+1 <3 Q&A > it's";
const JURASSIC_PARK: ItemId = ItemId(1);
const MOVIES_PATH: &str = "sample/movies.csv";

/// Publishes the sample with film 10 renamed to [`SPECIAL_CHARACTER_TITLE`].
fn publish_sample() -> Project {
    let project = Project::with_sample();
    project.edit(MOVIES_PATH, |movies| movies.replace("Tremors", SPECIAL_CHARACTER_TITLE)).run();
    project
}

/// Creates a command that runs `program` in the project directory, with this guru on `PATH`.
pub fn create_command(project: &Project, program: &str, args: &[&str]) -> Command {
    let binary_directory = Path::new(env!("CARGO_BIN_EXE_guru")).parent().unwrap().display();
    let mut command = Command::new(program);
    command.args(args).current_dir(project.resolve_path("")).stdin(Stdio::null());
    command.env("PATH", format!("{binary_directory}:{}", std::env::var("PATH").unwrap()));
    command
}

/// Runs `command`, asserts that it succeeds, and returns its stdout.
#[track_caller]
pub fn capture_stdout(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn create_python_command(project: &Project, script: &str) -> Command {
    create_command(project, "python", &["-c", script])
}

fn collect_item_ids(rows: &Value) -> BTreeSet<ItemId> {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| ItemId(row["item_id"].as_i64().unwrap() as i32)).collect()
}

fn read_family_member_ids(project: &Project, rationale: Rationale) -> BTreeSet<ItemId> {
    let members = project.read_table(FAMILY_MEMBERS).into_iter();
    let members =
        members.filter(|member| (member.rationale, member.seed_id) == (rationale, JURASSIC_PARK));
    members.map(|member| member.item_id).collect()
}

#[test]
fn table_reference_is_up_to_date() {
    assert!(
        Project::new().assert_success(&["tables", "--reference"])
            == include_str!("../../../docs/tables.md"),
        "docs/tables.md is out of date; run `cargo run -q -- tables --reference > docs/tables.md`"
    );
}

#[test]
fn tables_and_path_commands_list_schemas_and_files() {
    let project = publish_sample();
    let items = project.run_json(&["tables", "items"]);
    assert_eq!(items["rows"], project.read_table(ITEMS).len());
    assert_eq!(items["columns"][1]["name"], "title");
    assert!(
        project
            .assert_success(&["tables", "edges_text"])
            .contains("The lower of the two item ids.")
    );
    let listing = project.assert_success(&["tables"]);
    assert!(listing.contains("family_members") && listing.contains("neighbours"), "{listing}");
    project.assert_failure(&["tables", "item"], &["`item`", "items"]);
    project.assert_failure(&["path", "item"], &["`item`", "items"]);

    let first_snapshot_path = project.assert_success(&["path", "items"]);
    let symlink =
        fs::read_dir(project.resolve_path("lake/latest/items")).unwrap().next().unwrap().unwrap();
    assert_eq!(Path::new(first_snapshot_path.trim_end()), symlink.path().canonicalize().unwrap());
    project.append(MOVIES_PATH, "9000,A Late Arrival (2001),Drama\n").run();
    assert_ne!(project.assert_success(&["path", "items"]), first_snapshot_path);
    assert_eq!(project.assert_success(&["path", "items", "--snapshot", "1"]), first_snapshot_path);
}

#[test]
fn family_command_lists_seeded_and_containing_families() {
    let project = publish_sample();
    let seeded_families = project.run_json(&["family", "jurassic park"]);
    assert_eq!(seeded_families.as_array().unwrap().len(), 3);
    for (family, rationale) in seeded_families.as_array().unwrap().iter().zip(Rationale::ALL) {
        assert_eq!(family["rationale"], rationale.name());
        assert_eq!(
            collect_item_ids(&family["members"]),
            read_family_member_ids(&project, rationale)
        );
    }
    let containing_families =
        project.run_json(&["family", "jurassic park", "--all", "--rationale", "text"]);
    let memberships = project.read_table(FAMILY_MEMBERS).into_iter();
    let memberships = memberships
        .filter(|member| (member.rationale, member.item_id) == (Rationale::Text, JURASSIC_PARK));
    assert_eq!(containing_families.as_array().unwrap().len(), memberships.count());
    assert_eq!(containing_families[0], seeded_families[0]);
    let stdout = project.assert_success(&["family", "jurassic park"]);
    assert!(stdout.starts_with("The text family of Jurassic Park (1993)"), "{stdout}");
}

#[test]
fn graphml_exports_a_graph_or_one_family() {
    let project = publish_sample();
    let edges = project.read_table(EDGES_TEXT);
    let count_nodes_and_edges = |args: &[&str]| {
        let graph = project.assert_success(&[&["graphml", "text"], args].concat());
        (graph.matches("<node ").count(), graph.matches("<edge ").count())
    };
    assert_eq!(count_nodes_and_edges(&[]).1, edges.len());
    assert_eq!(
        count_nodes_and_edges(&["--min-weight", "0.2"]).1,
        edges.iter().filter(|edge| edge.weight >= 0.2).count()
    );
    let members = read_family_member_ids(&project, Rationale::Text);
    let internal_edges =
        edges.iter().filter(|edge| members.contains(&edge.src) && members.contains(&edge.dst));
    assert_eq!(
        count_nodes_and_edges(&["--family", "Jurassic Park"]),
        (members.len(), internal_edges.count())
    );
    project.assert_failure(&["graphml", "text", "--min-weight", "30"], &["--min-weight", "0 to 1"]);
}

#[test]
#[ignore = "needs Python with networkx"]
fn networkx_parses_the_graphml_export() {
    let project = publish_sample();
    project.write("text.graphml", project.assert_success(&["graphml", "text"]));
    let script = "import networkx; g = networkx.read_graphml('text.graphml'); \
                  print(g.number_of_edges(), g.nodes['10']['label'], g.nodes['10']['year'] + 1)";
    let edge_count = project.read_table(EDGES_TEXT).len();
    assert_eq!(
        capture_stdout(&mut create_python_command(&project, script)),
        format!("{edge_count} {SPECIAL_CHARACTER_TITLE} (1990) 1991\n")
    );
}

#[test]
#[ignore = "needs Python with duckdb and polars"]
fn unmodified_duckdb_and_polars_read_every_table() {
    let project = publish_sample();
    let table_names =
        capture_stdout(&mut create_python_command(&project, include_str!("read_all_tables.py")));
    let tables = project.open_lake().latest().unwrap().manifest.tables;
    assert_eq!(Vec::from_iter(table_names.lines()), Vec::from_iter(tables.keys()));
    assert!(tables.contains_key(tables::SIMILAR.name()));
}

#[test]
#[ignore = "needs Python with duckdb"]
fn duckdb_views_match_their_schemas_in_a_path_with_special_characters() {
    let project = publish_sample();
    let edge_count: usize = Rationale::ALL
        .map(|rationale| project.read_table(tables::edges_table(rationale)).len())
        .iter()
        .sum();
    let lake = "year=2/it's [a]*/lake";
    fs::create_dir_all(project.resolve_path(lake).parent().unwrap()).unwrap();
    fs::rename(project.resolve_path("lake"), project.resolve_path(lake)).unwrap();
    project.write("views.sql", project.assert_success(&["views", "--lake", lake]));
    project.write("tables.json", project.assert_success(&["tables", "--json", "--lake", lake]));
    let script = r#"
import duckdb, json
duckdb.execute(open("views.sql").read())
for table in json.load(open("tables.json")):
    assert duckdb.sql(f'FROM "{table["name"]}"').columns == [c["name"] for c in table["columns"]]
print(*duckdb.sql("SELECT count(*), sum(item_id - other_id) FROM neighbours").fetchall()[0])"#;
    assert_eq!(
        capture_stdout(&mut create_python_command(&project, script)),
        format!("{} 0\n", 2 * edge_count)
    );
}

#[test]
#[ignore = "needs Python with duckdb"]
fn pinned_joins_read_one_snapshot_during_publishes_and_gc() {
    let project = publish_sample();
    let mut join_process = create_python_command(&project, include_str!("pinned_joins.py"));
    let mut join_process =
        join_process.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !project.resolve_path("started").exists() && join_process.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    for item_id in 1001..=1020 {
        project.append(MOVIES_PATH, &format!("{item_id},Edition {item_id} (2001),Drama\n"));
        project.append("sample/ratings.csv", &format!("1,{item_id},4.0,0\n")).run();
        project.assert_success(&["gc", "--keep", "1", "--grace", "5s"]);
    }
    project.write("stop", "");
    let output = join_process.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let observed_snapshot_count: usize =
        String::from_utf8(output.stdout).unwrap().trim().parse().unwrap();
    assert!(observed_snapshot_count > 1, "the joins did not overlap the publishes");
    let snapshots = project.open_lake().list_snapshot_numbers().unwrap();
    assert!(snapshots.last() == Some(&21) && snapshots.len() < 21, "{snapshots:?}");
}

#[test]
#[ignore = "needs Python with the benchmark's peers"]
fn benchmark_baselines_match_gurus_row_counts() {
    let benchmark_directory = concat!(env!("CARGO_MANIFEST_DIR"), "/bench/pipeline");
    let arguments = [
        benchmark_directory,
        "--size=tiny",
        "--repeats=1",
        "--cache=.",
        "--guru",
        env!("CARGO_BIN_EXE_guru"),
    ];
    let stdout = capture_stdout(&mut create_command(&Project::new(), "python", &arguments));
    assert_eq!(stdout.matches("| agree").count(), 7, "{stdout}");
}
