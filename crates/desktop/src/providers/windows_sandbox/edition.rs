//! Checks whether an edition and build of Windows provides `wsb.exe`.

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, Result};

/// Windows 11 24H2.
const MIN_BUILD_NUMBER: u32 = 26_100;

/// The registry values that identify a Windows installation.
#[derive(Clone, Debug, Default)]
pub struct WindowsEdition {
    /// `CurrentBuildNumber`.
    pub build_number: u32,
    /// `EditionID`, such as `Professional`.
    pub edition_id: String,
    /// `InstallationType`, such as `Client`.
    pub installation_type: String,
}

impl WindowsEdition {
    /// Returns a description of the edition, or the reason why it has no `wsb.exe`.
    pub fn check_supported(&self) -> Result<String> {
        let Self { build_number, edition_id, installation_type } = self;
        // Server 2025 has the build number of 24H2, so the installation type is checked first.
        if installation_type.starts_with("Server") {
            let message = "no build of Windows Server has Windows Sandbox";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_hint("use Windows 11 Pro, Enterprise or Education"));
        }
        if edition_id.starts_with("Core") {
            return Err(Error::new(ErrorKind::Unsupported, "Windows Home has no Windows Sandbox")
                .with_hint("upgrade to Pro, Enterprise or Education"));
        }
        if *build_number < MIN_BUILD_NUMBER {
            let message = format!("this is build {build_number} of Windows, which has no wsb.exe");
            return Err(Error::new(ErrorKind::Unsupported, message).with_hint(format!(
                "update to Windows 11 24H2 (build {MIN_BUILD_NUMBER}) or later"
            )));
        }
        Ok(format!("{}, build {build_number}", escape_for_display(edition_id)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_edition(
        build_number: u32,
        edition_id: &str,
        installation_type: &str,
    ) -> Result<String> {
        let edition = WindowsEdition {
            build_number,
            edition_id: edition_id.into(),
            installation_type: installation_type.into(),
        };
        edition.check_supported()
    }

    #[test]
    fn supported_edition_is_described() {
        let description = check_edition(26_100, "Professional", "Client").unwrap();
        assert_eq!(description, "Professional, build 26100");
    }

    #[test]
    fn each_unsupported_edition_has_its_own_diagnosis() {
        for (build_number, edition_id, installation_type, expected) in [
            (22_631, "Enterprise", "Client", "build 22631"),
            (26_100, "CoreSingleLanguage", "Client", "Home"),
            (20_348, "ServerStandard", "Server Core", "Server"),
        ] {
            let error = check_edition(build_number, edition_id, installation_type).unwrap_err();
            assert!(error.message.contains(expected), "{error}");
        }
    }
}
