//! `guru serve` behind nginx, which terminates TLS.

use std::{
    fs,
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Child, Command},
};

use guru_schema::tables::LABELS;
use reqwest::{Certificate, Client, redirect::Policy};

use super::TOKEN;
use crate::{
    serve::client::{Response, Server},
    support::{Project, assert_exit_code, wait_until},
};

const HOST: &str = "films.example";

/// A running nginx. Dropping it sends SIGKILL.
struct Proxy(Child);

impl Proxy {
    /// Starts nginx in front of `server`, whose requests then go through it.
    fn start(project: &Project, server: &mut Server) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let certificate = create_certificate(project);
        project.write("nginx.conf", format_config(address, &server.url));
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(project.resolve_path(""));
        let mut proxy = Self(command.spawn().expect("nginx is on PATH; source .ci/needs/proxy.sh"));
        wait_until(|| {
            assert_eq!(proxy.0.try_wait().unwrap(), None, "nginx exited");
            TcpStream::connect(address).is_ok()
        });

        let builder = Client::builder().no_proxy().redirect(Policy::none()).resolve(HOST, address);
        server.client = builder.tls_certs_only([certificate]).build().unwrap();
        server.url = format!("https://{HOST}:{}", address.port());
        proxy
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // The process may have exited already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn create_certificate(project: &Project) -> Certificate {
    let args = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
         -out certificate.pem -subj /CN={HOST} -addext subjectAltName=DNS:{HOST} \
         -addext basicConstraints=critical,CA:FALSE"
    );
    let mut command = Command::new("openssl");
    assert_exit_code(command.args(args.split(' ')).current_dir(project.resolve_path("")), 0, &[]);
    Certificate::from_pem(&fs::read(project.resolve_path("certificate.pem")).unwrap()).unwrap()
}

/// The `location` block is that of docs/serving.md. nginx looks up `user` if it runs as root, and its
/// default group does not exist on Debian.
fn format_config(address: SocketAddr, upstream_url: &str) -> String {
    let temp_paths = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"]
        .map(|name| format!("{name}_temp_path temp;"))
        .concat();
    format!(
        "user root; daemon off; master_process off; pid nginx.pid; events {{}}
         http {{
             access_log off; {temp_paths}
             server {{
                 listen {address} ssl; http2 on;
                 ssl_certificate certificate.pem; ssl_certificate_key key.pem;
                 location / {{ proxy_pass {upstream_url}; proxy_set_header Host $http_host; }}
             }}
         }}"
    )
}

/// Returns the name and value of the cookie that `response` sets, which must be restricted to HTTPS.
#[track_caller]
fn extract_secure_cookie(response: &Response) -> &str {
    let header = response.header("set-cookie");
    assert!(header.contains("; Secure") && header.contains("; HttpOnly"), "{header}");
    header.split(';').next().unwrap()
}

#[test]
#[ignore = "needs nginx and openssl"]
fn unlocking_signing_in_and_labelling_work_behind_a_tls_proxy() {
    let project = Project::with_published_sample();
    let mut command = project.build_command(&["serve", "--allow-host", HOST]);
    let mut server = Server::spawn(command.env("GURU_TOKEN", TOKEN));
    let _proxy = Proxy::start(&project, &mut server);
    let post_from = |origin: &str, cookies: &str, path: &str, fields: &[(&str, &str)]| {
        let request = server.build_post(path).header("origin", origin).header("cookie", cookies);
        server.send(request.form(fields))
    };
    let post = |cookies: &str, path: &str, fields: &[(&str, &str)]| {
        post_from(&server.url, cookies, path, fields)
    };

    assert!(server.get("/items/1").assert_ok().contains("Jurassic Park"));
    post("", "/label/sign-in", &[("name", "ann")]).assert_error(401, r#"action="/unlock""#);
    let unlock_response = post("", "/unlock", &[("token", TOKEN), ("then", "/label")]);
    assert_eq!(unlock_response.header("location"), "/label");
    let key_cookie = extract_secure_cookie(&unlock_response);
    let sign_in_response = post(key_cookie, "/label/sign-in", &[("name", "ann")]);
    let cookies = format!("{key_cookie}; {}", extract_secure_cookie(&sign_in_response));

    let label = [("item_id", "1"), ("other_id", "2"), ("verdict", "similar")];
    for origin in ["https://other.example", "https://films.example:1", "null"] {
        post_from(origin, &cookies, "/label", &label).assert_error(403, "Other sites");
    }
    assert_eq!(project.open_lake().read_log(LABELS).unwrap(), []);
    let label_response = post(&cookies, "/label", &label);
    assert!(label_response.header("location").starts_with("/label/1"), "{}", label_response.body);
    server.send(server.build_label_request("bob", 1, 3, "similar").bearer_auth(TOKEN)).assert_ok();

    let labels = project.open_lake().read_log(LABELS).unwrap();
    let stored = labels.iter().map(|label| (label.labeller.as_str(), label.other_id.0));
    assert_eq!(Vec::from_iter(stored), [("ann", 2), ("bob", 3)]);
}
