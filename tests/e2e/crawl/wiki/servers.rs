//! One interface to Debian's MediaWiki and to the mock, so that a test runs against both.

use std::{
    fmt::Write as _,
    fs,
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::symlink,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
};

use guru_testkit::MockWikimedia;
use tempfile::TempDir;

const MEDIAWIKI_DIRECTORY: &str = "/usr/share/mediawiki";
/// Less than the listing of 150 films, and enough for a batch's titles and one short article.
const SMALL_RESULT_BYTES: usize = 4000;

/// The title and the wikitext of a page.
pub type WikiPage = (String, String);

/// A wiki on the loopback interface, with no Wikidata beside it.
pub trait Wiki {
    fn start(pages: &[WikiPage]) -> Self;
    fn get_base_url(&self) -> &str;
    /// Creates the page `title`, or a new revision of it.
    fn edit_page(&self, title: &str, wikitext: &str);
    /// Renames a page, and leaves a redirect.
    fn move_page(&self, old_title: &str, new_title: &str);
    fn delete_page(&self, title: &str);
    fn set_lag(&self, lag_seconds: u32);
    /// Limits responses to a few articles, and to fewer than 150 category members.
    fn force_continuation(&self);
}

impl Wiki for MockWikimedia {
    fn start(pages: &[WikiPage]) -> Self {
        let wiki = Self::start(Vec::new()).unwrap();
        pages.iter().for_each(|(title, wikitext)| wiki.edit_page(title, wikitext));
        wiki
    }

    fn get_base_url(&self) -> &str {
        self.base_url()
    }

    fn edit_page(&self, title: &str, wikitext: &str) {
        self.edit_page(title, wikitext);
    }

    fn move_page(&self, old_title: &str, new_title: &str) {
        self.move_page(old_title, new_title);
    }

    fn delete_page(&self, title: &str) {
        self.delete_page(title);
    }

    fn set_lag(&self, lag_seconds: u32) {
        self.set_lag(lag_seconds);
    }

    fn force_continuation(&self) {
        self.set_max_articles_per_response(3);
        self.set_max_members_per_response(100);
    }
}

/// A new MediaWiki installation on SQLite, served by `php -S` until it is dropped.
pub struct MediaWiki {
    server: Child,
    base_url: String,
    directory: TempDir,
}

impl MediaWiki {
    /// Runs a maintenance script, and then the jobs that it queued.
    fn run_maintenance(&self, script: &str, args: &[&str], input: &str) {
        for (script, args, input) in [(script, args, input), ("runJobs.php", &[], "")] {
            let mut command = build_script_command(script);
            command.args(args).env("MW_CONFIG_FILE", self.directory.path().join("settings.php"));
            run_command(command, input);
        }
    }

    fn write_setting(&self, name: &str, value: impl ToString) {
        fs::write(self.directory.path().join(name), value.to_string()).unwrap();
    }
}

impl Wiki for MediaWiki {
    fn start(pages: &[WikiPage]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        install_wiki(directory.path());
        let (server, base_url) = start_server(directory.path());
        let wiki = Self { server, base_url, directory };
        wiki.run_maintenance("importDump.php", &[], &render_dump(pages));
        wiki
    }

    fn get_base_url(&self) -> &str {
        &self.base_url
    }

    fn edit_page(&self, title: &str, wikitext: &str) {
        self.run_maintenance("edit.php", &[title], wikitext);
    }

    fn move_page(&self, old_title: &str, new_title: &str) {
        self.run_maintenance("moveBatch.php", &[], &format!("{old_title}|{new_title}\n"));
    }

    fn delete_page(&self, title: &str) {
        self.run_maintenance("deleteBatch.php", &[], &format!("{title}\n"));
    }

    fn set_lag(&self, lag_seconds: u32) {
        self.write_setting("lag_seconds", lag_seconds);
    }

    fn force_continuation(&self) {
        self.write_setting("max_result_size", SMALL_RESULT_BYTES);
    }
}

impl Drop for MediaWiki {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}

fn install_wiki(directory: &Path) {
    let mut command = build_script_command("install.php");
    command.args(["--dbtype", "sqlite", "--scriptpath", "/w", "--server", "http://127.0.0.1"]);
    command.arg("--dbpath").arg(directory.join("database")).arg("--confpath").arg(directory);
    command.args(["--skins", "Vector", "--pass", "a-test-password", "Films", "Admin"]);
    run_command(command, "");

    fs::write(directory.join("settings.php"), include_str!("settings.php")).unwrap();
    fs::create_dir(directory.join("public")).unwrap();
    symlink(MEDIAWIKI_DIRECTORY, directory.join("public/w")).unwrap();
}

/// Starts PHP's web server on an ephemeral port, and returns it with its URL.
fn start_server(directory: &Path) -> (Child, String) {
    let mut server = Command::new("php")
        .args(["-S", "127.0.0.1:0", "-t"])
        .arg(directory.join("public"))
        .env("MW_CONFIG_FILE", directory.join("settings.php"))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The first line of its log has the URL in parentheses.
    let mut log = BufReader::new(server.stderr.take().unwrap());
    let mut line = String::new();
    log.read_line(&mut line).unwrap();
    let base_url = line.split(['(', ')']).nth(1).expect(&line).to_owned();
    thread::spawn(move || io::copy(&mut log, &mut io::sink()));
    (server, base_url)
}

fn build_script_command(script: &str) -> Command {
    let mut command = Command::new("php");
    command.arg(format!("{MEDIAWIKI_DIRECTORY}/maintenance/{script}"));
    command
}

/// Runs `command` with `input` as its stdin, and asserts that it succeeds.
fn run_command(mut command: Command, input: &str) {
    let mut input_file = tempfile::NamedTempFile::new().unwrap();
    input_file.write_all(input.as_bytes()).unwrap();
    let output = command.stdin(input_file.reopen().unwrap()).output().expect("php is installed");
    assert!(output.status.success(), "{command:?} failed: {output:?}");
}

/// Renders `pages` as an XML dump.
fn render_dump(pages: &[WikiPage]) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    let mut dump = String::from("<mediawiki>");
    for (title, wikitext) in pages {
        let (title, wikitext) = (escape(title), escape(wikitext));
        write!(
            dump,
            "<page><title>{title}</title><revision><timestamp>2020-01-01T00:00:00Z</timestamp>\
             <contributor><ip>127.0.0.1</ip></contributor><text>{wikitext}</text></revision></page>"
        )
        .unwrap();
    }
    dump + "</mediawiki>"
}
