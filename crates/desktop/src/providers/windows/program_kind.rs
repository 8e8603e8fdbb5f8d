//! Classifies a file to launch by its name.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProgramKind {
    Executable,
    Jar,
    /// The `java.exe` or `javaw.exe` of a Java runtime.
    JavaLauncher,
    BatchFile,
    Shortcut,
    ClickOnce,
}

impl ProgramKind {
    pub fn from_path(path: &Path) -> Self {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        // Windows ignores trailing dots and spaces in a file name.
        let file_name = file_name.trim_end_matches(['.', ' ']);
        match file_name.rsplit_once('.').unwrap_or((file_name, "exe")) {
            (_, "jar") => Self::Jar,
            (_, "bat" | "cmd") => Self::BatchFile,
            (_, "lnk") => Self::Shortcut,
            (_, "appref-ms") => Self::ClickOnce,
            ("java" | "javaw", "exe") => Self::JavaLauncher,
            _ => Self::Executable,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_file_name_is_classified() {
        for (path, expected) in [
            ("out/App.JAR", ProgramKind::Jar),
            ("bin/JavaW.exe", ProgramKind::JavaLauncher),
            ("java", ProgramKind::JavaLauncher),
            ("start.cmd. ", ProgramKind::BatchFile),
            ("My App.lnk", ProgramKind::Shortcut),
            ("a.appref-ms", ProgramKind::ClickOnce),
            ("java.tool.exe", ProgramKind::Executable),
            ("jar", ProgramKind::Executable),
        ] {
            assert_eq!(ProgramKind::from_path(path.as_ref()), expected, "{path}");
        }
    }
}
