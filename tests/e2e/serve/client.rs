//! Starts `guru serve` for one test, and sends it HTTP requests.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use reqwest::{Client, RequestBuilder, header::HeaderMap, redirect::Policy};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::Project;

const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(120);

/// A running `guru serve`. Dropping it sends SIGKILL.
pub struct Server {
    pub process: Child,
    /// The base URL, without a trailing slash.
    pub url: String,
    pub client: Client,
    runtime: Runtime,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn assert_ok(self) -> String {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn assert_error(&self, status: u16, expected_text: &str) {
        assert!(
            self.status == status && self.body.contains(expected_text),
            "{} {}",
            self.status,
            self.body
        );
    }
}

impl Server {
    /// Serves the lake of `project` on a free loopback port.
    pub fn start(project: &Project) -> Self {
        Self::spawn(&mut project.build_command(&["serve", "--lake", "lake"]))
    }

    /// Spawns a `guru serve` command on a free port, and waits until it prints its URL.
    pub fn spawn(command: &mut Command) -> Self {
        command.args(["--port", "0", "--json"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let startup_message: Value =
            serde_json::from_str(&line).expect("stdout must start with a JSON line");
        Self {
            process,
            url: startup_message["url"].as_str().unwrap().trim_end_matches('/').into(),
            client: Client::builder().no_proxy().redirect(Policy::none()).build().unwrap(),
            runtime: Runtime::new().unwrap(),
        }
    }

    pub fn build_get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    pub fn build_post(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url))
    }

    pub fn send(&self, request: RequestBuilder) -> Response {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            let status = response.status().as_u16();
            let headers = response.headers().clone();
            Response { status, headers, body: response.text().await.unwrap() }
        })
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(self.build_get(path))
    }

    /// Requests `path` with the cookies of `labeller` and of study participant 7, follows redirects,
    /// and returns the body.
    #[track_caller]
    pub fn get_page_as(&self, labeller: &str, path: &str) -> String {
        let response = self.send(
            self.build_get(path)
                .header("cookie", format!("guru_labeller={labeller}; guru_participant=7")),
        );
        match response.header("location") {
            "" => response.assert_ok(),
            location => self.get_page_as(labeller, location),
        }
    }

    #[track_caller]
    pub fn get_page(&self, path: &str) -> String {
        self.get_page_as("ann", path)
    }

    #[track_caller]
    pub fn get_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path).assert_ok()).unwrap()
    }

    pub fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        self.send(self.build_post(path).form(fields))
    }

    /// Builds a `POST /api/labels` request for one item pair.
    pub fn build_label_request(
        &self,
        labeller: &str,
        item_id: i32,
        other_id: i32,
        verdict: &str,
    ) -> RequestBuilder {
        let label = json!({ "labeller": labeller, "item_id": item_id, "other_id": other_id, "verdict": verdict });
        self.build_post("/api/labels")
            .header("content-type", "application/json")
            .body(label.to_string())
    }

    #[track_caller]
    pub fn post_label(&self, labeller: &str, item_id: i32, other_id: i32, verdict: &str) -> Value {
        serde_json::from_str(
            &self.send(self.build_label_request(labeller, item_id, other_id, verdict)).assert_ok(),
        )
        .unwrap()
    }

    #[track_caller]
    pub fn wait_for_snapshot(&self, number: u64) {
        let start_time = Instant::now();
        while self.get_json("/health")["snapshot"] != number {
            assert!(
                start_time.elapsed() < SNAPSHOT_TIMEOUT,
                "timed out waiting for snapshot {number}"
            );
            thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The process may have exited already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Returns the text between each occurrence of `prefix` in `page` and the next double quote.
pub fn extract_attribute_values<'a>(page: &'a str, prefix: &str) -> Vec<&'a str> {
    page.split(prefix).skip(1).filter_map(|rest| rest.split('"').next()).collect()
}
