//! The blind study, from the form to the report of `guru evaluate`.

use guru_schema::tables::STUDY_ANSWERS;
use serde_json::json;

use super::client::{Response, Server, extract_attribute_values};
use crate::support::Project;

/// A browser in which a participant has consented.
struct Participant {
    cookie: String,
    picker_path: String,
}

impl Participant {
    fn enrol(server: &Server) -> Self {
        let response = server.post_form("/study", &[("consent", "true")]);
        let cookie = response.header("set-cookie").split(';').next().unwrap().into();
        Self { cookie, picker_path: response.header("location").into() }
    }

    fn get(&self, server: &Server, path: &str) -> Response {
        server.send(server.build_get(path).header("cookie", &self.cookie))
    }

    /// Returns the URL of the next trial from `starter`.
    fn open_trial(&self, server: &Server, starter: &str) -> String {
        self.get(server, &format!("{}/{starter}", self.picker_path)).header("location").into()
    }

    fn get_item(&self, server: &Server, trial_url: &str) -> String {
        let page = self.get(server, trial_url).assert_ok();
        assert!(!page.contains("nearest-") && !page.contains("+ratings"));
        extract_attribute_values(&page, r#"name="item_id" value=""#)[0].into()
    }

    fn post_rating(&self, server: &Server, trial_url: &str, item: &str, rating: &str) -> Response {
        let request = server.build_post(trial_url).header("cookie", &self.cookie);
        server.send(request.form(&[("item_id", item), ("rating", rating)]))
    }
}

#[test]
fn study_uses_the_configured_conditions_and_evaluate_reports_them() {
    let project = Project::with_published_sample();
    project.append(
        "pipelines.toml",
        "study.conditions = [\"random\", \"nearest-ratings\", \"ratings+text\"]\n\
         study.contact = \"Ask Dr Vale\"\n",
    );
    let server =
        Server::spawn(&mut project.build_command(&["serve", "--config", "pipelines.toml"]));
    assert!(server.get("/study").assert_ok().contains("Ask Dr Vale"));
    server.post_form("/study", &[]).assert_error(400, "tick the box");

    let nearest = server.get_json("/api/items/1/similar?method=ratings&n=2");
    let is_nearest = |item: &str| {
        (0..2).any(|index| nearest["items"][index]["item_id"] == item.parse::<i32>().unwrap())
    };
    for high_rating in ["5", "4"] {
        let participant = Participant::enrol(&server);
        let picker_page = participant.get(&server, &participant.picker_path).assert_ok();
        assert!(picker_page.contains(&format!(r#"href="{}/"#, participant.picker_path)));
        let mut trial_url = participant.open_trial(&server, "1");
        participant.post_rating(&server, &trial_url, "1", "3").assert_error(409, "has changed");
        for _ in 0..6 {
            let item = participant.get_item(&server, &trial_url);
            participant.post_rating(&server, &trial_url, &item, "6").assert_error(422, "1 to 5");
            let rating = if is_nearest(&item) { high_rating } else { "2" };
            let response = participant.post_rating(&server, &trial_url, &item, rating);
            trial_url = response.header("location").into();
        }
        assert!(participant.get(&server, &trial_url).assert_ok().contains("Thank you"));
    }
    for (labeller, verdict) in [("ann", "similar"), ("bo", "not_similar")] {
        server.post_label(labeller, 1, 2, "similar");
        server.post_label(labeller, 1, 3, verdict);
    }

    // No snapshot has these answers yet.
    assert_eq!(project.read_table(STUDY_ANSWERS), []);
    let people = &project.run_json(&["evaluate"])["people"];
    let build_summary =
        |mean, interval| json!({ "people": 2, "ratings": 4, "mean": mean, "interval": interval });
    let nearest_summary = build_summary(4.5, [4.0, 5.0]);
    let other_summary = build_summary(2.0, [2.0, 2.0]);
    assert_eq!(
        people["study"],
        json!({ "nearest-ratings": nearest_summary, "random": other_summary, "text+ratings": other_summary })
    );
    assert_eq!(people["agreement"]["unanimous"], 0.5);
    let stdout = project.assert_success(&["evaluate"]);
    assert!(stdout.contains("4.50  4.00 to 5.00") && stdout.contains("Krippendorff"), "{stdout}");
    project.run();
    assert_eq!(project.read_table(STUDY_ANSWERS).len(), 12);
}

#[test]
fn participant_has_one_set_across_servers_and_a_deleted_snapshot() {
    let project = Project::with_published_sample();
    let [server, other_server] = [(); 2].map(|()| Server::start(&project));
    let participant = Participant::enrol(&server);
    let [first_url, abandoned_url] = ["1", "2"].map(|id| participant.open_trial(&server, id));
    let [first_item, abandoned_item] =
        [&first_url, &abandoned_url].map(|url| participant.get_item(&other_server, url));

    let stranger = Participant::enrol(&server);
    assert_eq!(stranger.get(&server, &first_url).header("location"), "/study");
    stranger.post_rating(&server, &first_url, &first_item, "1").assert_error(409, "Open Study");
    for server in [&server, &other_server] {
        assert_eq!(participant.post_rating(server, &first_url, &first_item, "4").status, 303);
        let response = participant.post_rating(server, &abandoned_url, &abandoned_item, "1");
        response.assert_error(409, "Open Study");
    }
    drop((server, other_server));

    project.append("pipelines.toml", "features.text_dimensions = 16\n");
    project.run();
    project.assert_success(&["gc", "--keep", "1", "--keep-for", "0s", "--grace", "0s"]);
    let server = Server::start(&project);
    let next_url = participant.open_trial(&server, "1");
    assert!(next_url.ends_with("snapshot=2&done=1"), "{next_url}");
    assert_eq!(participant.get_item(&server, &first_url), first_item);
    let next_item = participant.get_item(&server, &next_url);
    participant.post_rating(&server, &next_url, &next_item, "2");
    let rows = project.open_lake().read_log(STUDY_ANSWERS).unwrap();
    let answers = Vec::from_iter(rows.iter().map(|row| (row.snapshot, row.position, row.rating)));
    assert_eq!(answers, [(1, 1, 4), (2, 2, 2)]);
}
