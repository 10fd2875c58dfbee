//! Matching queries with titles. Keys and external ids are tested end to end.

use std::assert_matches;

use guru_schema::tables::Popularity;

use super::*;

/// Titles with their index.
struct Catalogue {
    titles: TitleIndex,
    rows: TitleIndexRows,
}

impl Catalogue {
    fn new(titles: Vec<Title>, rating_counts: Vec<Popularity>) -> Self {
        let rows = TitleIndexRows::from_titles(&titles, &|_| Vec::new());
        Self { titles: TitleIndex::from_rows(titles, rating_counts), rows }
    }

    fn start_search(&self, query: &str) -> TitleSearch<'_> {
        TitleSearch::start(&self.titles, NameSource::Memory(&self.rows), query).unwrap()
    }

    fn find(&self, query: &str) -> TitleMatch<'_> {
        self.start_search(query).find_title().unwrap()
    }

    fn search(&self, query: &str, limit: usize) -> Vec<&Title> {
        self.start_search(query).list_titles(limit).unwrap()
    }

    fn as_slice(&self) -> &[Title] {
        self.titles.as_slice()
    }
}

/// Returns the ids that `query` matches in a catalogue numbered from 1.
fn find_ids(query: &str) -> Vec<i32> {
    let rows = [
        ("The Matrix", 1999, "", "tt1"),
        ("The Matrix Reloaded", 2003, "", "tt2"),
        ("Amélie", 2001, "Le fabuleux destin d'Amélie Poulain", "tt3"),
        ("Sabrina", 1954, "", "tt4"),
        ("Sabrina", 1995, "", "tt5"),
        ("Blade Runner 2049", 2017, "", "tt6"),
        ("Chasing Amy", 1997, "", "tt7"),
        ("Chasing Amy", 1997, "", "tt7"),
        ("Heat", 1995, "", "tt9"),
        ("The Heat", 2013, "", "tt10"),
    ];
    let mut titles = Vec::new();
    for ((title, year, aliases, imdb_id), id) in rows.into_iter().zip(1..) {
        titles.push(Title {
            item_id: ItemId(id),
            title: title.into(),
            year: Some(year),
            aliases: aliases.split_terminator('|').map(String::from).collect(),
            imdb_id: Some(imdb_id.into()),
        });
    }
    match Catalogue::new(titles, Vec::new()).find(query) {
        TitleMatch::Unique(title) | TitleMatch::Approximate(title) => vec![title.item_id.0],
        TitleMatch::Ambiguous(titles) => titles.iter().map(|title| title.item_id.0).collect(),
        TitleMatch::NotFound => Vec::new(),
    }
}

#[test]
fn tolerates_case_accents_articles_and_typos() {
    for query in ["the matrix", "MATRIX", "Matrix, The (1999)", "the matirx", "teh matrix"] {
        assert_eq!(find_ids(query), [1], "{query}");
    }
    assert_eq!(find_ids("amelie"), [3]);
    assert_eq!(find_ids("fabuleux destin d’Amelie poulain"), [3]);
    assert_eq!(find_ids("reloded"), [2]);
}

#[test]
fn year_or_article_disambiguates_equal_titles() {
    assert_eq!(find_ids("sabrina"), [4, 5]);
    assert_eq!(find_ids("Sabrina (1995)"), [5]);
    assert_eq!(find_ids("sabrina 1954"), [4]);
    assert_eq!(find_ids("blade runner 2049"), [6]);
    assert_eq!(find_ids("heat"), [9]);
    assert_eq!(find_ids("the heat"), [10]);
    assert_eq!(find_ids("chasing amy"), [7]);
}

fn create_titles(names: &[&str]) -> Catalogue {
    let create_title = |(name, id): (&&str, i32)| Title {
        item_id: ItemId(id),
        title: name.to_string(),
        ..Title::default()
    };
    Catalogue::new(names.iter().zip(1..).map(create_title).collect(), Vec::new())
}

#[test]
fn accepts_close_query() {
    for (query, title) in [
        ("alein", "Alien"),
        ("alien 3", "Alien³"),
        ("forest gump", "Forrest Gump"),
        ("toy stroy 2", "Toy Story 2"),
        ("jurasicpark", "Jurassic Park"),
        ("shawshank", "The Shawshank Redemption"),
        ("lord of rings", "The Lord of the Rings"),
        ("godfather 2", "The Godfather: Part II"),
        ("2001", "2001: A Space Odyssey"),
        ("divergent", "Divergent (Divergent, #1)"),
        ("салярис", "Солярис"),
        ("solyaris", "Солярис"),
        ("huo che", "火车"),
    ] {
        let titles = create_titles(&[title]);
        let result = titles.find(query);
        assert!(
            matches!(result, TitleMatch::Unique(_) | TitleMatch::Approximate(_)),
            "{query}: {result:?}"
        );
    }
}

#[test]
fn low_confidence_match_is_ambiguous() {
    for (query, title) in [
        ("alien, aliens, alien 3", "Alien 3"),
        ("heat and casino", "Heat"),
        ("toy story 4", "Toy Story 3"),
        ("rocky vi", "Rocky IV"),
        ("frozen 2", "Frozen"),
        ("blade runner", "Blade Runner 2049"),
        ("nope", "Rope"),
        ("bad moms", "Bad Boys"),
        ("joker", "Batman Beyond: Return of the Joker"),
        ("喜剧", "戏剧"),
        ("我的父亲", "我的母亲"),
        ("火车", "火车站"),
        ("сон", "Son"),
    ] {
        let titles = create_titles(&[title]);
        assert_eq!(
            titles.find(query),
            TitleMatch::Ambiguous(vec![&titles.as_slice()[0]]),
            "{query}"
        );
    }
}

#[test]
fn sequel_number_is_not_a_typo() {
    let titles = create_titles(&["The Godfather", "The Godfather: Part II"]);
    assert_eq!(titles.find("godfather 2"), TitleMatch::Approximate(&titles.as_slice()[1]));
}

#[test]
fn homophone_does_not_match() {
    let titles = create_titles(&["或者", "火星汽车", "戏剧"]);
    assert_eq!(titles.find("火车"), TitleMatch::NotFound);
    assert!(titles.search("喜剧", 10).is_empty());
    assert_eq!(titles.search("汽车", 10), [&titles.as_slice()[1]]);
}

#[test]
fn unrelated_query_matches_nothing() {
    assert!(["", "?!", "zebra crossing", "#99"].iter().all(|query| find_ids(query).is_empty()));
}

/// Each title with its rating count.
const POPULAR_TITLES: [(&str, i32); 22] = [
    ("E.T. the Extra-Terrestrial", 120),
    ("Eternal Sunshine of the Spotless Mind", 130),
    ("Star Wars: Episode IV - A New Hope", 250),
    ("Star Wars: Episode V - The Empire Strikes Back", 210),
    ("Star Trek", 60),
    ("Rocky", 64),
    ("Rocky II", 20),
    ("Rocky III", 25),
    ("The Godfather", 190),
    ("The Godfather: Part II", 130),
    ("Twelve Monkeys", 170),
    ("Terminator 2: Judgment Day", 220),
    ("Dune (Dune Chronicles #1)", 90),
    ("Dune Messiah (Dune Chronicles #2)", 30),
    ("Foundation (Foundation #1)", 70),
    ("Foundation and Empire (Foundation #2)", 80),
    ("Harry Potter and the Sorcerer's Stone (Harry Potter, #1)", 900),
    ("Harry Potter and the Chamber of Secrets (Harry Potter, #2)", 700),
    ("A.I. Artificial Intelligence", 50),
    ("Air Force One", 60),
    ("Air Force", 1),
    ("Die Hard", 140),
];

#[test]
fn common_spellings_resolve_and_come_first() {
    let titles = create_titles(&POPULAR_TITLES.map(|(title, _)| title));
    let rating_counts = POPULAR_TITLES.iter().zip(1..);
    let rating_counts =
        rating_counts.map(|(&(_, ratings), id)| Popularity { item_id: ItemId(id), ratings });
    let titles = Catalogue::new(titles.as_slice().to_vec(), rating_counts.collect());
    for (query, expected_index) in [
        ("E.T.", 0),
        ("et", 0),
        ("star wars 5", 3),
        ("empire strikes back", 3),
        ("rocky 1", 5),
        ("rocky 2", 6),
        ("rocky2", 6),
        ("rocky three", 7),
        ("godfather part 1", 8),
        ("godfather 2", 9),
        ("the godfather part two", 9),
        ("12 monkeys", 10),
        ("terminator ii", 11),
        ("Dune", 12),
        ("Foundation", 14),
        ("foundation 2", 15),
        ("sorcerers stone", 16),
        ("harry potter 2", 17),
        ("A.I.", 18),
        ("air force one", 19),
        ("diehard", 21),
    ] {
        let expected_title = &titles.as_slice()[expected_index];
        assert_matches!(
            titles.find(query),
            TitleMatch::Unique(title) | TitleMatch::Approximate(title) if title == expected_title,
            "{query}"
        );
        assert_eq!(titles.search(query, 1), [expected_title], "{query}");
    }
    let star_wars_films = vec![&titles.as_slice()[2], &titles.as_slice()[3]];
    assert_eq!(titles.search("starwars", 10), star_wars_films);
    assert_eq!(titles.find("starwars"), TitleMatch::Ambiguous(star_wars_films));
    assert_eq!(titles.search("harrypotter", 1), [&titles.as_slice()[16]]);
}

#[test]
fn number_suggests_the_item_at_that_position_of_an_unnumbered_series() {
    let rows = [
        ("The Matrix Revisited", 2001, 2),
        ("The Matrix Reloaded", 2003, 90),
        ("The Matrix", 1999, 270),
    ];
    let mut titles = Vec::new();
    let mut rating_counts = Vec::new();
    for ((title, year, ratings), id) in rows.into_iter().zip(1..) {
        let item_id = ItemId(id);
        titles.push(Title { item_id, title: title.into(), year: Some(year), ..Title::default() });
        rating_counts.push(Popularity { item_id, ratings });
    }
    let titles = Catalogue::new(titles, rating_counts);
    let sequel = &titles.as_slice()[1];
    assert_eq!(titles.search("matrix 2", 1), [sequel]);
    assert_matches!(titles.find("matrix 2"), TitleMatch::Ambiguous(titles) if titles[0] == sequel);
}
