//! Opens a URL from the box in the user's browser, or prints it.

use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use belljar_common::LogError;
use belljar_common::escape::escape_for_display;
use belljar_policy::{HostEnvironment, NetworkAccess};
use belljar_sys::linux::process::{ForkOptions, fork_process};
use rustix::thread::UnshareFlags;
use url::{Url, form_urlencoded};

use super::program_lookup::find_trusted_program;
use super::proxy::ProxyProcess;
use crate::runtimes::namespaces::process::{LogDestination, detach_process, reap_child};

/// A login needs fewer URLs than this, and a test suite could flood the browser with more.
const MAX_URLS_PER_WINDOW: usize = 5;
const RATE_LIMIT_WINDOW: Duration = Duration::from_secs(60);
/// Marks the position of the URL in `$BROWSER`.
const URL_PLACEHOLDER: &str = "%s";
const MIN_UNPRIVILEGED_PORT: u16 = 1024;

pub struct BrowserLauncher<'a> {
    host: &'a HostEnvironment,
    network_access: &'a NetworkAccess,
    /// When each URL within [`RATE_LIMIT_WINDOW`] was opened.
    open_times: Vec<Instant>,
}

impl<'a> BrowserLauncher<'a> {
    pub fn new(host: &'a HostEnvironment, network_access: &'a NetworkAccess) -> Self {
        Self { host, network_access, open_times: Vec::new() }
    }

    /// Opens `url` if that is allowed and possible, and otherwise prints it. Ignores a URL that is
    /// not a plain HTTP URL.
    pub fn open_url(&mut self, url: &str, proxy: Option<&ProxyProcess>) {
        // A URL can hold a token, so it is never logged.
        let Some((authority, default_port)) = parse_authority(url) else {
            tracing::debug!("ignored a malformed URL");
            return;
        };
        let is_allowed = self.is_host_allowed(authority, default_port);
        self.open_times.retain(|time| time.elapsed() < RATE_LIMIT_WINDOW);
        let is_within_rate_limit = self.open_times.len() < MAX_URLS_PER_WINDOW;
        tracing::debug!(is_allowed, is_within_rate_limit, "the command asks to open a URL");

        if is_allowed && is_within_rate_limit {
            self.open_times.push(Instant::now());
            if let Some(proxy) = proxy
                && let Some(port) = find_callback_port(url)
            {
                proxy.publish_port(port);
            }
            if let Some(command) = self.build_command(url)
                && spawn_detached(command).log_error("start the browser").is_some()
            {
                return;
            }
        }
        print_url(url);
    }

    /// The user's browser must not carry data to a host that the box cannot reach.
    fn is_host_allowed(&self, authority: &str, default_port: u16) -> bool {
        if self.network_access.is_open() {
            return true;
        }
        let allow_list = self.network_access.allow_list();
        allow_list.is_some_and(|allow_list| allow_list.allows_authority(authority, default_port))
    }

    fn build_command(&self, url: &str) -> Option<Command> {
        let (program, mut command_line) =
            self.list_browser_commands().into_iter().find_map(|command_line| {
                let program = find_trusted_program(self.host, command_line.first()?)?;
                Some((program, command_line))
            })?;
        if !command_line.iter().any(|argument| argument.contains(URL_PLACEHOLDER)) {
            command_line.push(URL_PLACEHOLDER.into());
        }
        let mut command = Command::new(program);
        command
            .args(command_line[1..].iter().map(|argument| argument.replace(URL_PLACEHOLDER, url)))
            .current_dir("/")
            .env_clear()
            .envs(self.host.variables.iter().cloned());
        Some(command)
    }

    /// Returns the command lines to try, in order of preference.
    fn list_browser_commands(&self) -> Vec<Vec<String>> {
        let browser_list = self.host.get_variable("BROWSER").and_then(|value| value.to_str());
        let mut command_lines = Vec::new();
        for browser in browser_list.unwrap_or_default().split(':') {
            // An entry is either a path, which can contain spaces, or a command line.
            command_lines.push(vec![browser.to_owned()]);
            command_lines.extend(shlex::split(browser));
        }
        command_lines.push(vec!["wslview".to_owned()]);
        if ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| self.host.get_variable(name).is_some())
        {
            command_lines.push(vec!["xdg-open".to_owned()]);
        }
        command_lines
    }
}

fn print_url(url: &str) {
    // The terminal may be in raw mode.
    let line_ending = if io::stderr().is_terminal() { "\r\n" } else { "\n" };
    let url = escape_for_display(url);
    let message = format!("belljar: the command asks you to open {url}{line_ending}");
    io::stderr().write_all(message.as_bytes()).log_error("print a URL");
}

/// A browser can outlive the run, so it inherits none of the supervisor's streams, signals or locks.
fn spawn_detached(mut command: Command) -> io::Result<()> {
    let options = ForkOptions {
        user_namespace: None,
        new_namespaces: UnshareFlags::empty(),
        inherited_fds: &[],
    };
    let intermediate_pid = fork_process(options, move || {
        detach_process(c"belljar-browser", LogDestination::ParentStderr);
        command.stderr(Stdio::null()).spawn().log_error("start the browser");
    })?;
    reap_child(intermediate_pid);
    Ok(())
}

/// Returns the authority and the default port of an HTTP URL that has no character that a program
/// or a shell could misinterpret.
///
/// The browser receives the original text, so the authority is not normalized by a URL parser.
fn parse_authority(url: &str) -> Option<(&str, u16)> {
    let is_unsafe = |character: char| {
        character.is_control() || character.is_whitespace() || "\\\"<>`".contains(character)
    };
    if url.contains(is_unsafe) {
        return None;
    }
    let (scheme, remainder) = url.split_once("://")?;
    let default_port = match scheme.to_ascii_lowercase().as_str() {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };
    let authority = remainder.split(['/', '?', '#']).next()?;
    Some((authority, default_port))
}

/// Returns the loopback port to which an OAuth login will redirect the browser (RFC 8252).
fn find_callback_port(url: &str) -> Option<u16> {
    // Single-page applications put their query in the fragment, so each `?` starts one.
    let queries = url.split('?').skip(1);
    let callback = queries
        .flat_map(|query| form_urlencoded::parse(query.as_bytes()))
        .filter(|(name, _)| name.eq_ignore_ascii_case("redirect_uri"))
        .filter_map(|(_, value)| Url::parse(&value).ok())
        .find(|callback| callback.scheme() == "http")?;
    if !matches!(callback.host_str(), Some("localhost" | "127.0.0.1")) {
        return None;
    }
    callback.port().filter(|&port| port >= MIN_UNPRIVILEGED_PORT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_port_in_redirect(redirect_uri: &str) -> Option<u16> {
        find_callback_port(&format!("https://a.test/?x=1&redirect_uri={redirect_uri}&y=2"))
    }

    #[test]
    fn accepts_only_plain_http_urls() {
        assert_eq!(parse_authority("HTTPS://a.test:8443?b=/c"), Some(("a.test:8443", 443)));
        for url in ["file:///etc", "-x://a", "http://a.test\\@b", "http://a b", "http://\x1b[2J"] {
            assert_eq!(parse_authority(url), None, "{url}");
        }
    }

    #[test]
    fn callback_must_be_an_unprivileged_loopback_port() {
        assert_eq!(find_port_in_redirect("http%3A%2F%2Flocalhost%3A1455%2Fauth"), Some(1455));
        assert_eq!(find_port_in_redirect("http://127.0.0.1:8000"), Some(8000));
        for redirect_uri in [
            "http://a.test:8000/",
            "http://localhost:80/",
            "http://localhost:1023/",
            "http://localhost:8000@a.test:8000/",
            "https://localhost:8000/",
        ] {
            assert_eq!(find_port_in_redirect(redirect_uri), None, "{redirect_uri}");
        }
    }

    #[test]
    fn callback_is_fully_percent_decoded() {
        assert_eq!(find_port_in_redirect("http%3a%2f%2f127%2E0%2E0%2E1%3a8000%3Fa"), Some(8000));
    }

    #[test]
    fn callback_is_found_in_the_query_of_a_fragment() {
        let url = "https://a.test/#/login?redirect_uri=http://localhost:8000";
        assert_eq!(find_callback_port(url), Some(8000));
    }
}
