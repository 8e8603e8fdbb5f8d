//! Starting an application by its id, or as the handler of a URI.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use url::Url;

use super::error::{DriverError, DriverResult};

/// Identifies an installed application. At least one of `app_id` and `uri` is set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActivationRequest {
    pub app_id: Option<String>,
    pub uri: Option<String>,
    pub arguments: Vec<OsString>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActivationResult {
    /// The engine must run this command to start the application.
    Command { arguments: Vec<OsString>, working_directory: Option<OsString> },
    /// The operating system has started the application, and may have reported its process id.
    Process(Option<u32>),
}

/// Returns the scheme of `uri`.
///
/// A URI without a scheme is rejected, because its handler could parse it as an option or a path.
/// So is a one-letter scheme, which is a Windows drive letter.
pub fn parse_uri_scheme(uri: &str) -> DriverResult<&str> {
    match uri.split_once(':') {
        Some((scheme, _)) if scheme.len() > 1 && is_valid_scheme(scheme) => Ok(scheme),
        _ => Err(DriverError::failed(format!("{uri:?} is not a URI: it has no scheme"))),
    }
}

/// Validates only the scheme: the handler defines the syntax of the rest of a URI.
fn is_valid_scheme(scheme: &str) -> bool {
    // The parser strips whitespace and control characters, so its result must equal its input.
    Url::parse(&format!("{scheme}://host"))
        .is_ok_and(|url| url.scheme().eq_ignore_ascii_case(scheme))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scheme_is_returned_regardless_of_the_rest() {
        assert_eq!(parse_uri_scheme("x-y.1+z:a:b"), Ok("x-y.1+z"));
        assert_eq!(parse_uri_scheme("HTTP:"), Ok("HTTP"));
        assert_eq!(parse_uri_scheme("file:///tmp"), Ok("file"));
    }

    #[test]
    fn options_and_paths_are_rejected() {
        for uri in ["", "file", "--help:x", r"C:\app.exe", "./a:b", " ab:c", "a\tb:c", "1a:b"] {
            assert!(parse_uri_scheme(uri).is_err(), "{uri:?}");
        }
    }
}
