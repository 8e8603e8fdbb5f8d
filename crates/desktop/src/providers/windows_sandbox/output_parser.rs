//! Parses the output of `wsb --raw`. Plain-text output is localized, so it is only displayed.

use std::fmt;
use std::net::Ipv4Addr;

use belljar_common::escape::escape_bytes;
use serde_json::Value;

/// The HRESULT for starting a sandbox while another is running.
pub const HRESULT_ALREADY_RUNNING: u32 = 0x8004_01F6;
/// The HRESULT for running a command as the guest's user before that user has signed in.
pub const HRESULT_NO_LOGON_SESSION: u32 = 0x8007_0520;
/// The HRESULT for querying the address of a sandbox whose networking is disabled.
pub const HRESULT_NO_NETWORK: u32 = 0x803B_0001;

/// The severity bit, which is set in the HRESULT of a failure.
const HRESULT_FAILURE_BIT: u32 = 0x8000_0000;
const MAX_MESSAGE_BYTES: usize = 500;

/// The result of one invocation of wsb.exe.
#[derive(Clone, Debug, Default)]
pub struct WsbOutput {
    /// The exit code of wsb.exe itself.
    pub exit_code: u32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// A failed invocation of wsb.exe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WsbError {
    /// The HRESULT in the exit code or in the output.
    pub hresult: Option<u32>,
    /// The error text, escaped for display.
    pub message: String,
}

impl fmt::Display for WsbError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        if let Some(hresult) = self.hresult
            && find_hresult(self.message.as_bytes()) != Some(hresult)
        {
            write!(formatter, " ({hresult:#010X})")?;
        }
        Ok(())
    }
}

impl WsbOutput {
    /// Checks the result of a subcommand that prints no data.
    pub fn check_success(&self) -> Result<(), WsbError> {
        let error = self.to_error();
        if self.exit_code == 0 && error.hresult.is_none() { Ok(()) } else { Err(error) }
    }

    /// Parses the output of `list`. Malformed output is an error, never an empty list.
    pub fn parse_sandbox_ids(&self) -> Result<Vec<String>, WsbError> {
        self.parse_json(|json| {
            let sandboxes = json["WindowsSandboxEnvironments"].as_array()?;
            sandboxes.iter().map(|sandbox| normalize_sandbox_id(sandbox["Id"].as_str()?)).collect()
        })
    }

    /// Parses the output of `ip`.
    pub fn parse_ip_address(&self) -> Result<Ipv4Addr, WsbError> {
        self.parse_json(|json| {
            let networks = json["Networks"].as_array()?;
            networks.iter().find_map(|network| network["IpV4Address"].as_str()?.parse().ok())
        })
    }

    /// Parses the output of `exec`. wsb.exe exits with 0 whatever the command's exit code is.
    pub fn parse_command_exit_code(&self) -> Result<u32, WsbError> {
        if !self.stderr.trim_ascii().is_empty() {
            return Err(self.to_error());
        }
        self.parse_json(|json| {
            // The exit code may be printed as a signed or as an unsigned number.
            let exit_code = json["ExitCode"].as_i64()?;
            match i32::try_from(exit_code) {
                Ok(signed) => Some(signed.cast_unsigned()),
                Err(_) => u32::try_from(exit_code).ok(),
            }
        })
    }

    fn parse_json<T>(&self, extract: impl FnOnce(&Value) -> Option<T>) -> Result<T, WsbError> {
        let stdout = self.stdout.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.stdout);
        if self.exit_code == 0
            && let Ok(json) = serde_json::from_slice(stdout)
            && let Some(value) = extract(&json)
        {
            return Ok(value);
        }
        Err(self.to_error())
    }

    fn to_error(&self) -> WsbError {
        let streams = [self.stderr.trim_ascii(), self.stdout.trim_ascii()];
        let hresult = if self.exit_code & HRESULT_FAILURE_BIT != 0 {
            Some(self.exit_code)
        } else {
            streams.into_iter().find_map(find_hresult)
        };
        let message = match streams.into_iter().find(|stream| !stream.is_empty()) {
            Some(stream) => format_as_single_line(stream),
            None => format!("wsb.exe exited with {} and no output", self.exit_code.cast_signed()),
        };
        WsbError { hresult, message }
    }
}

fn format_as_single_line(output: &[u8]) -> String {
    let truncated = &output[..output.len().min(MAX_MESSAGE_BYTES)];
    let words: Vec<_> =
        truncated.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
    escape_bytes(&words.join(&b' ')).to_string()
}

/// Returns the first number of the form `0x8XXXXXXX` in `text`.
fn find_hresult(text: &[u8]) -> Option<u32> {
    text.windows(10)
        .filter(|candidate| candidate[..3].eq_ignore_ascii_case(b"0x8"))
        .find_map(|candidate| u32::from_str_radix(str::from_utf8(&candidate[2..]).ok()?, 16).ok())
}

/// Returns the GUID `text` in lower case and without braces. The result is a safe file name.
pub fn normalize_sandbox_id(text: &str) -> Option<String> {
    let id = text.trim().trim_matches(['{', '}']).to_ascii_lowercase();
    let is_guid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && id.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
    is_guid.then_some(id)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SANDBOX_ID: &str = "0a1b2c3d-0000-4000-8000-123456789abc";

    fn make_output(exit_code: u32, stdout: &str, stderr: &str) -> WsbOutput {
        WsbOutput { exit_code, stdout: stdout.into(), stderr: stderr.into() }
    }

    fn format_list(entries: &str) -> String {
        format!("\u{feff}{{\r\n \"WindowsSandboxEnvironments\": [{entries}]}}")
    }

    #[test]
    fn parses_the_list_of_sandboxes() {
        assert_eq!(make_output(0, &format_list(""), "").parse_sandbox_ids(), Ok(vec![]));
        let stdout =
            format_list(&format!(r#"{{"Id":"{}","Uptime":1}}"#, SANDBOX_ID.to_uppercase()));
        assert_eq!(make_output(0, &stdout, "").parse_sandbox_ids(), Ok(vec![SANDBOX_ID.into()]));
    }

    #[test]
    fn malformed_list_is_an_error() {
        for stdout in ["", "{}", "No sandboxes", &format_list(r#"{"Id":"..\\up"}"#)] {
            assert!(make_output(0, stdout, "").parse_sandbox_ids().is_err(), "{stdout}");
        }
    }

    #[test]
    fn parses_signed_and_unsigned_exit_codes() {
        for (number, expected) in
            [("7", 7), ("-1073741819", 0xC000_0005), ("3221225477", 0xC000_0005)]
        {
            let stdout = format!(r#"{{"ExitCode":{number}}}"#);
            assert_eq!(make_output(0, &stdout, "").parse_command_exit_code(), Ok(expected));
        }
    }

    #[test]
    fn exit_code_is_rejected_if_wsb_reports_anything_else() {
        for output in [
            make_output(1, r#"{"ExitCode":0}"#, ""),
            make_output(0, r#"{"ExitCode":0}"#, "no"),
            make_output(0, "{}", ""),
        ] {
            assert!(output.parse_command_exit_code().is_err(), "{output:?}");
        }
    }

    #[test]
    fn parses_the_ip_address() {
        let output = make_output(0, r#"{"Networks":[{"IpV4Address":"172.26.1.2"}]}"#, "");
        assert_eq!(output.parse_ip_address(), Ok([172, 26, 1, 2].into()));
    }

    #[test]
    fn empty_output_with_exit_code_zero_is_a_success() {
        assert_eq!(make_output(0, "", "").check_success(), Ok(()));
    }

    #[test]
    fn hresult_is_taken_from_the_exit_code() {
        let output = make_output(HRESULT_ALREADY_RUNNING, "", "Nur einmal\r\n\u{1b}[2J");
        let error = output.check_success().unwrap_err();
        assert_eq!(error.to_string(), r"Nur einmal \u{1b}[2J (0x800401F6)");
    }

    #[test]
    fn hresult_is_found_in_the_output() {
        let message = "The network was not found (0x803B0001)";
        let output = make_output(0, message, "");
        assert_eq!(output.parse_ip_address().unwrap_err().hresult, Some(HRESULT_NO_NETWORK));
        assert_eq!(output.check_success().unwrap_err().to_string(), message);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn error_message_has_no_control_characters(stdout: Vec<u8>, stderr: Vec<u8>) {
            let error = WsbOutput { exit_code: 1, stdout, stderr }.check_success().unwrap_err();
            prop_assert!(!error.to_string().contains(char::is_control));
        }
    }
}
