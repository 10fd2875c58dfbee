//! Authorisation, origin and host checks, request size limits, startup and shutdown.

mod proxy;

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use guru_schema::tables::LABELS;

use super::client::Server;
use crate::support::Project;

const TOKEN: &str = "a token for this test";

#[test]
fn rejects_cross_site_unknown_host_and_oversized_requests() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    assert!(server.url.starts_with("http://127.0.0.1:"));
    let build_request = || server.build_label_request("ann", 1, 2, "similar");
    server
        .send(build_request().header("origin", "https://other.example"))
        .assert_error(403, "Other sites");
    server
        .send(build_request().header("sec-fetch-site", "cross-site"))
        .assert_error(403, "Other sites");
    for request in [server.build_get("/"), server.build_get("/api/items/1"), build_request()] {
        let response = server.send(request.header("host", "other.example"));
        response.assert_error(421, "--allow-host");
        assert!(!response.body.contains("Snapshot"));
    }
    server.send(build_request().body(" ".repeat(17_000))).assert_error(413, "limit");
    server.get(&format!("/api/search?q={}", "a".repeat(201))).assert_error(400, "200 characters");
    server.get(&format!("/?q={}", "a".repeat(3000))).assert_error(414, "2048 bytes");
    assert_eq!(project.open_lake().read_log(LABELS).unwrap(), []);

    server.send(build_request().header("origin", &server.url)).assert_ok();
    for path in ["/", "/nothing", "/api/items/1"] {
        assert!(
            server.get(path).header("content-security-policy").starts_with("default-src 'none'")
        );
    }
}

#[test]
fn shared_server_requires_its_token_for_writes() {
    let project = Project::with_published_sample();
    let create_serve_command =
        || project.build_command(&["serve", "--allow-host", "films.example"]);
    let server = Server::spawn(create_serve_command().env_remove("GURU_TOKEN"));
    server.send(server.build_get("/health").header("host", "films.example")).assert_ok();
    server.send(server.build_label_request("ann", 1, 2, "similar")).assert_error(403, "read-only");
    assert!(server.get_page("/label").contains("read-only"));

    let server = Server::spawn(create_serve_command().env("GURU_TOKEN", TOKEN));
    let build_request = || server.build_label_request("ann", 1, 2, "similar");
    assert!(server.get("/study").assert_ok().contains(r#"action="/unlock""#));
    server.send(build_request()).assert_error(401, "token");
    server.post_form("/study", &[("consent", "true")]).assert_error(401, "token");
    server.post_form("/unlock", &[("token", "not the token")]).assert_error(401, "not this server");
    assert_eq!(project.open_lake().read_log(LABELS).unwrap(), []);

    let post_unlock =
        |redirect_path| server.post_form("/unlock", &[("token", TOKEN), ("then", redirect_path)]);
    assert_eq!(post_unlock("//other.example").header("location"), "/");
    let unlock_response = post_unlock("/label");
    assert_eq!(unlock_response.header("location"), "/label");
    let cookie = unlock_response.header("set-cookie").split(';').next().unwrap();
    server.send(build_request().header("cookie", cookie)).assert_ok();
    server.send(build_request().bearer_auth(TOKEN)).assert_ok();
}

#[test]
fn unlocking_returns_to_the_page_even_after_a_wrong_token() {
    const PATH: &str = "/label/5?utm_source=caf%C3%A9";
    let project = Project::with_published_sample();
    let server = Server::spawn(project.build_command(&["serve"]).env("GURU_TOKEN", TOKEN));
    let return_field = format!(r#"name="then" value="{PATH}""#);

    let page = server.get_page(PATH);
    assert!(page.contains(&return_field), "{page}");
    let write_request =
        server.build_post("/label").header("referer", format!("{}{PATH}", server.url));
    server.send(write_request).assert_error(401, &return_field);
    server
        .post_form("/unlock", &[("token", "wrong"), ("then", PATH)])
        .assert_error(401, &return_field);
    let response = server.post_form("/unlock", &[("token", TOKEN), ("then", PATH)]);
    assert_eq!(response.header("location"), PATH);
    // A browser would discard a `Secure` cookie that arrives over plain HTTP.
    assert!(!response.header("set-cookie").contains("Secure"));
}

#[test]
#[cfg(unix)]
fn health_answers_while_idle_connections_exceed_the_descriptor_limit() {
    let project = Project::with_published_sample();
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -n 128 && exec "$0" serve "$@""#, env!("CARGO_BIN_EXE_guru")]);
    let server = Server::spawn(command.current_dir(project.resolve_path("")));

    let mut streams = Vec::new();
    let incomplete_body =
        "POST /api/labels HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n";
    for text in ["", "GET / HTTP/1.1\r\n", incomplete_body].repeat(70) {
        let mut stream = TcpStream::connect(server.url.trim_prefix("http://")).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        streams.push(stream);
    }
    server.get("/health").assert_ok();
    server.get_page("/items/1");

    // The oldest connection was evicted, and the newest has not timed out.
    assert_eq!(streams[0].read(&mut [0]).unwrap(), 0);
    let newest_stream = streams.last_mut().unwrap();
    newest_stream.set_nonblocking(true).unwrap();
    assert_eq!(newest_stream.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn startup_errors_name_the_cause() {
    Project::new().assert_failure(&["serve", "--port", "0"], &["no snapshot", "guru run"]);
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let port = server.url.rsplit(':').next().unwrap();
    project.assert_failure(&["serve", "--port", port], &["cannot listen", "--port"]);
    let settings = std::fs::read_to_string(project.resolve_path("pipelines.toml")).unwrap();
    for (line, expected_text) in [
        (r#"study.conditions = ["txt"]"#, "is not a condition"),
        ("study.per_condition = 0", "study.per_condition"),
        (r#"labelling.methods = ["best"]"#, "labelling.methods"),
        ("labelling.gaol = 5", "gaol"),
    ] {
        project.write("pipelines.toml", format!("{settings}{line}\n"));
        project.assert_failure(&["serve", "--port", "0"], &[expected_text]);
    }
}

#[test]
#[cfg(unix)]
fn sigterm_exits_with_success() {
    let project = Project::with_published_sample();
    let mut server = Server::start(&project);
    server.get("/health").assert_ok();
    let kill_command = format!("kill -TERM {}", server.process.id());
    assert!(Command::new("sh").args(["-c", &kill_command]).status().unwrap().success());
    assert!(server.process.wait().unwrap().success());
}
