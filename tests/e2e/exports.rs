//! Exports as Python, pandas and spreadsheets write them.

use std::fs;

use guru_schema::tables::{FACTS, ITEMS, PROVENANCE, REJECTS, SYNOPSES};

use crate::support::{Project, resolve_shared_path};

fn create_project(settings: &str) -> Project {
    let project = Project::new();
    project.write("pipelines.toml", format!("[pipelines.test]\nsources = []\n{settings}"));
    project
}

/// Creates a project whose `items` file is `file_name`.
fn create_catalogue(file_name: &str, content: &str) -> Project {
    let project = create_project(&format!("items = '{file_name}'"));
    project.write(file_name, content);
    project
}

/// Returns the sorted values of `field` for the item named `title`.
#[track_caller]
fn get_facts(project: &Project, title: &str, field: &str) -> Vec<String> {
    let items = project.read_table(ITEMS);
    let item = items.iter().find(|item| item.title == title).expect(title);
    let facts = project.read_table(FACTS).into_iter();
    let facts = facts.filter(|fact| fact.item_id == item.item_id && fact.field == field);
    let mut values: Vec<String> = facts.map(|fact| fact.value.to_string()).collect();
    values.sort();
    values
}

fn get_titles(project: &Project) -> Vec<String> {
    let mut titles: Vec<String> =
        project.read_table(ITEMS).into_iter().map(|item| item.title).collect();
    titles.sort();
    titles
}

fn get_synopses(project: &Project) -> Vec<String> {
    project.read_table(SYNOPSES).into_iter().map(|synopsis| synopsis.text).collect()
}

fn get_rejected_lines(project: &Project) -> Vec<i64> {
    let mut lines: Vec<i64> =
        project.read_table(REJECTS).iter().map(|reject| reject.line).collect();
    lines.sort();
    lines
}

#[test]
fn python_dict_lists_in_csv_are_parsed_to_names() {
    let project = create_project(
        "items = { file = 'movies.csv', columns = { year = 'release_date', \
         countries = 'production_countries', languages = 'spoken_languages' } }",
    );
    project.write(
        "movies.csv",
        r#"adult,belongs_to_collection,genres,id,imdb_id,overview,production_countries,release_date,spoken_languages,title
False,"{'id': 10, 'name': 'Orchard Collection', 'poster_path': None}","[{'id': 18, 'name': 'Drama'}, {'id': 9648, 'name': 'Mystery'}]",862,tt9900021,A widow finds a box.,"[{'iso_3166_1': 'CI', 'name': ""Cote D'Ivoire""}]",1995-10-30,"[{'iso_639_1': 'fr', 'name': 'Fran\xe7ais'}, {'iso_639_1': 'xx', 'name': ''}]",Pear Trees
False,,[],863,tt9900022,nan,[],1996-01-02,[],Night Boat
"#,
    );
    project.run();
    assert_eq!(get_facts(&project, "Pear Trees", "genres"), ["Drama", "Mystery"]);
    assert_eq!(get_facts(&project, "Pear Trees", "countries"), ["Cote D'Ivoire"]);
    assert_eq!(get_facts(&project, "Pear Trees", "languages"), ["French"]);
    assert!(get_facts(&project, "Night Boat", "genres").is_empty());
    assert_eq!(get_synopses(&project), ["A widow finds a box."]);
}

#[test]
fn python_values_in_json_lines_are_parsed() {
    let project = create_catalogue(
        "films.jsonl",
        r#"{"id": 1, "title": "Pear Trees", "year": NaN, "genres": "('Drama', 'War')", "cast": "['Ada Roe' 'Oro']"}
{'id': 2, 'title': "Sailor's Knife", 'year': None, 'genres': {'Comedy'}, 'description': ['It folds.', 'It cuts.']}
"#,
    );
    project.run();
    assert_eq!(get_facts(&project, "Pear Trees", "genres"), ["Drama", "War"]);
    assert_eq!(get_facts(&project, "Pear Trees", "stars"), ["Ada Roe", "Oro"]);
    assert_eq!(get_facts(&project, "Sailor's Knife", "genres"), ["Comedy"]);
    assert_eq!(get_synopses(&project), ["It folds.\n\nIt cuts."]);
}

#[test]
fn commas_separate_names_in_every_row_of_a_column() {
    let project = create_project(
        "items = { file = 'titles.csv', columns = { item_id = 'show_id', genres = 'listed_in' } }",
    );
    project.write(
        "titles.csv",
        r#"show_id,type,title,director,cast,country,date_added,release_year,listed_in,description
s1,Movie,Pear Trees,Ilse Varn,"Ada Roe, Tom Ash, Jr., Bo Ek","France, Peru","May 2, 2021",2020,"Dramas, Thrillers",A widow finds a box.
s2,Movie,Night Boat,"Oro, Piet Lund","Ada Roe, Zenna, Bo Ek","Peru,","May 3, 2021",2021,Comedies,Two rivals row home.
s3,TV Show,Low Tide,,"Kit, Zenna",,"May 4, 2021",2021,Docuseries,Crabs cross a beach.
"#,
    );
    project.run();
    assert_eq!(get_facts(&project, "Pear Trees", "stars"), ["Ada Roe", "Bo Ek", "Tom Ash Jr."]);
    assert_eq!(get_facts(&project, "Night Boat", "stars"), ["Ada Roe", "Bo Ek", "Zenna"]);
    assert_eq!(get_facts(&project, "Night Boat", "directors"), ["Oro", "Piet Lund"]);
    assert_eq!(get_facts(&project, "Night Boat", "countries"), ["Peru"]);
    assert_eq!(get_facts(&project, "Low Tide", "stars"), ["Kit", "Zenna"]);
}

#[test]
fn commas_are_text_in_a_column_with_another_separator() {
    let project = create_catalogue(
        "films.csv",
        "id,title,keywords,cast\n1,A,heist|train,\"Roe, Ada; Ek, Bo\"\n\
         2,B,\"Paris, Texas\",\"Ruiz Mora, Ana Luz\"\n",
    );
    project.run();
    assert_eq!(get_facts(&project, "B", "keywords"), ["Paris, Texas"]);
    assert_eq!(get_facts(&project, "B", "stars"), ["Ruiz Mora, Ana Luz"]);
}

#[test]
fn ambiguous_commas_fail_the_run_until_list_separator_is_set() {
    let content = "id,title,cast\n1,A,\"Ada Roe, Bo Ek\"\n2,B,\"Oro, Zenna\"\n";
    let project = create_catalogue("films.csv", content);
    project.assert_failure(&["run"], &["films.csv", "`Oro, Zenna` on line 3", "`list_separator`"]);
    let project = create_project("items = { file = 'films.csv', list_separator = ',' }");
    project.write("films.csv", content).run();
    assert_eq!(get_facts(&project, "B", "stars"), ["Oro", "Zenna"]);
}

#[test]
fn markup_is_removed_from_every_text_field() {
    let project = create_catalogue(
        "films.csv",
        "id,title,genres,cast,keywords,awards,description\n\
         1,<i>Salt</i> &amp;amp; Ash,<b>Drama</b>;War,<a href='/1'>Zo&euml; Roe</a><br>Bo Ek,cat &amp; mouse,<em>One</em> prize,\
         <blockquote>A box.</blockquote>It is <s>sold</s> <cite>twice</cite>.\n\
         2,<3,,,a < b,,She proves that a < b and b > c.\n",
    );
    project.run();
    assert_eq!(get_titles(&project), ["<3", "Salt & Ash"]);
    assert_eq!(get_facts(&project, "Salt & Ash", "genres"), ["Drama", "War"]);
    assert_eq!(get_facts(&project, "Salt & Ash", "stars"), ["Bo Ek", "Zoë Roe"]);
    assert_eq!(get_facts(&project, "Salt & Ash", "keywords"), ["cat & mouse"]);
    assert_eq!(get_facts(&project, "<3", "keywords"), ["a < b"]);
    assert_eq!(project.read_table(PROVENANCE)[0].awards.as_deref(), Some("One prize"));
    let expected = ["A box.\n\nIt is sold twice.", "She proves that a < b and b > c."];
    assert_eq!(get_synopses(&project), expected);
}

#[test]
fn spreadsheet_formulas_and_backslash_escapes_are_decoded() {
    let project = create_catalogue(
        "films.csv",
        r#"id,title,genres
1,"=""1984""",#REF!
2,"Tales of \"Old Tom\"","="""""
3,=B2&C2,War
4,None,<NA>
"#,
    );
    project.run();
    assert_eq!(get_titles(&project), ["1984", "None", "Tales of \"Old Tom\""]);
    assert!(project.read_table(PROVENANCE).iter().all(|film| film.genres.is_empty()));
    assert_eq!(get_rejected_lines(&project), [4]);
}

#[test]
fn each_invalid_row_of_items_is_rejected_once() {
    let valid_rows: String = (10..30).map(|id| format!("{id},Film {id},1999,\n")).collect();
    let project = create_catalogue(
        "films.csv",
        &format!(
            "id,title,year,cast\n1,A,1998,\n2,\"Unclosed,2004,\n3,Too,many,cells,here\n\
             1,Duplicate,soon,\n4,D,2001,['Ada Roe' ... 'Bo Ek']\n{valid_rows}"
        ),
    );
    project.run();
    assert_eq!(get_rejected_lines(&project), [3, 4, 5, 6]);
}

#[test]
fn a_second_table_and_quoted_rows_fail_the_run_with_the_cause() {
    let two_tables = "id,name,tags\n1,My list,\n\nposition,name,id\n1,Pear Trees,7\n";
    create_catalogue("list.csv", two_tables)
        .assert_failure(&["run"], &["line 4", "a second table"]);
    let quoted_rows = "id,title,director\n\"1,Pear Trees,\"\"Varn, Ilse\"\"\"\n";
    create_catalogue("films.csv", quoted_rows)
        .assert_failure(&["run"], &["line 2", "whole row is quoted"]);
}

fn copy_shared_case(name: &str) -> Project {
    let project = Project::new();
    for entry in fs::read_dir(resolve_shared_path("../cases").join(name)).unwrap() {
        let entry = entry.unwrap();
        project.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    project
}

fn run_shared_case(name: &str) -> Project {
    let project = copy_shared_case(name);
    project.run();
    project
}

#[test]
#[ignore = "needs ../shared/cases"]
fn shared_cases_produce_their_expected_results() {
    let titles = get_titles(&run_shared_case("backslash-quotes"));
    assert!(titles.contains(&"The \"Salt\" Ledger".into()), "{titles:?}");
    assert!(titles.contains(&"Tales of \"Old Tom\"".into()), "{titles:?}");

    let synopses = get_synopses(&run_shared_case("html-tags-in-blurb"));
    assert_eq!(synopses.len(), 2);
    assert!(synopses.iter().all(|synopsis| !synopsis.contains('<')), "{synopses:?}");

    let project = run_shared_case("one-word-name-in-list");
    assert_eq!(get_facts(&project, "Late Ferry", "stars").len(), 3);
    assert_eq!(get_facts(&project, "Late Ferry", "directors").len(), 2);

    let project = run_shared_case("python-dict-lists");
    assert_eq!(get_facts(&project, "The Tin Orchard", "genres"), ["Drama", "Mystery"]);
    assert_eq!(get_facts(&project, "The Tin Orchard", "keywords"), ["widow's secret"]);
    assert_eq!(get_facts(&project, "Late Ferry", "genres"), ["Comedy"]);

    let titles = get_titles(&run_shared_case("python-literal-lines"));
    assert_eq!(titles, ["Brass compass", "Sailor's knife"]);

    copy_shared_case("rows-quoted-whole").assert_failure(&["run"], &["whole row is quoted"]);
    copy_shared_case("two-tables-in-one-file")
        .assert_failure(&["run"], &["line 5", "a second table"]);

    let project = run_shared_case("unclosed-quote-blocks-publish");
    assert_eq!(get_rejected_lines(&project), [3]);
    assert_eq!(get_titles(&project).len(), 4);
    assert!(project.resolve_path("lake/latest").exists());

    assert_eq!(get_rejected_lines(&run_shared_case("empty-formula-key")), [3]);
    assert_eq!(get_synopses(&run_shared_case("imdb-id-as-key")).len(), 1);
    copy_shared_case("unrated-marker").assert_failure(&["run"], &["-1", "unrated"]);
}
