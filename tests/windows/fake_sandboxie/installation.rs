//! The directory of a fake Sandboxie: its programs, its Sandboxie.ini, and its injected faults.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use belljar_common::IfFound;

use crate::model::Section;

pub const GLOBAL_SECTION: &str = "GlobalSettings";
const INI_FILE: &str = "Sandboxie.ini";
const CALL_LOG_FILE: &str = "calls";
const LAST_BOX_FILE: &str = "last-box";

/// A failure that a real installation can have.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The service is stopped, or only administrators may edit. Writes do nothing, and exit with 0.
    IgnoresWrites,
    /// Like `IgnoresWrites`, but only for `ClosedFilePath`.
    IgnoresClosedPaths,
    HasPassword,
    /// The user holds Ctrl and Shift.
    StartsOutsideBox,
    /// Sandboxie does not support this build of Windows.
    DoesNotIsolate,
    CannotStart,
    /// A reminder dialog waits for a click.
    ShowsReminder,
}

pub struct FakeSandboxie {
    pub directory: PathBuf,
}

pub fn copy_test_executable(destination: &Path) {
    let executable = std::env::current_exe().unwrap();
    fs::create_dir_all(destination.parent().unwrap()).unwrap();
    // A hard link is faster, but is impossible across volumes.
    if fs::hard_link(&executable, destination).is_err() {
        fs::copy(&executable, destination).unwrap();
    }
}

impl FakeSandboxie {
    pub fn install(directory: PathBuf) -> Self {
        copy_test_executable(&directory.join("Start.exe"));
        copy_test_executable(&directory.join("SbieIni.exe"));
        let sandboxie = Self { directory };
        sandboxie.add_setting(GLOBAL_SECTION, "FileRootPath", r"C:\Sandbox\%USER%\%SANDBOX%");
        sandboxie.add_setting(GLOBAL_SECTION, "Template", "WindowsRasMan");
        sandboxie.add_setting(GLOBAL_SECTION, "SeparateUserFolders", "y");
        sandboxie.add_setting("DefaultBox", "Enabled", "y");
        sandboxie
    }

    /// Injects `fault` for the duration of `action`.
    pub fn with_fault(&self, fault: Fault, action: impl FnOnce()) {
        fs::write(self.get_fault_path(fault), "").unwrap();
        action();
        fs::remove_file(self.get_fault_path(fault)).unwrap();
    }

    pub(super) fn has_fault(&self, fault: Fault) -> bool {
        self.get_fault_path(fault).exists()
    }

    fn get_fault_path(&self, fault: Fault) -> PathBuf {
        self.directory.join(format!("{fault:?}"))
    }

    /// Sandboxie's service handles one request at a time.
    pub(super) fn lock_service(&self) -> File {
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        let lock = options.open(self.directory.join("lock")).unwrap();
        lock.lock().unwrap();
        lock
    }

    pub(super) fn record_call(&self, program_name: &str, arguments: &[String]) {
        let _lock = self.lock_service();
        let line = format!("{program_name} {}\n", arguments.join(" ").replace('\n', " "));
        let log =
            File::options().append(true).create(true).open(self.directory.join(CALL_LOG_FILE));
        log.unwrap().write_all(line.as_bytes()).unwrap();
    }

    /// Returns the command lines of the fakes since the previous call of this method.
    pub fn take_calls(&self) -> Vec<String> {
        let _lock = self.lock_service();
        let log_path = self.directory.join(CALL_LOG_FILE);
        let calls = fs::read_to_string(&log_path).if_found().unwrap().unwrap_or_default();
        fs::write(log_path, "").unwrap();
        calls.lines().map(str::to_owned).collect()
    }

    /// Returns every section with its name.
    pub fn list_sections(&self) -> Vec<(String, Section)> {
        let _lock = self.lock_service();
        self.read_ini()
    }

    /// Returns an empty section if there is none named `section_name`.
    pub fn get_section(&self, section_name: &str) -> Section {
        let mut sections = self.list_sections().into_iter();
        let entry = sections.find(|(name, _)| name.eq_ignore_ascii_case(section_name));
        entry.map_or_default(|(_, section)| section)
    }

    pub fn add_setting(&self, section_name: &str, key: &str, value: &str) {
        self.edit_section(section_name, |section| section.push((key.into(), value.into())));
    }

    /// Creates the section if it is missing, and removes it if `edit` leaves it empty.
    pub(super) fn edit_section(&self, section_name: &str, edit: impl FnOnce(&mut Section)) {
        let _lock = self.lock_service();
        let mut sections = self.read_ini();
        let is_target = |(name, _): &(String, Section)| name.eq_ignore_ascii_case(section_name);
        let index = sections.iter().position(is_target).unwrap_or(sections.len());
        if index == sections.len() {
            sections.push((section_name.into(), Section::new()));
        }
        edit(&mut sections[index].1);
        sections.retain(|(_, section)| !section.is_empty());
        self.write_ini(&sections);
    }

    fn read_ini(&self) -> Vec<(String, Section)> {
        let bytes = fs::read(self.directory.join(INI_FILE)).if_found().unwrap().unwrap_or_default();
        let mut sections: Vec<(String, Section)> = Vec::new();
        for line in String::from_utf16le(&bytes).unwrap().lines() {
            if let Some(name) = line.strip_prefix('[') {
                sections.push((name.trim_end_matches(']').into(), Section::new()));
            } else if let Some((key, value)) = line.split_once('=') {
                let (_, section) = sections.last_mut().unwrap();
                section.push((key.into(), value.into()));
            }
        }
        sections
    }

    fn write_ini(&self, sections: &[(String, Section)]) {
        let mut text = String::from('\u{feff}');
        for (name, section) in sections {
            text += &format!("\r\n[{name}]\r\n");
            text.extend(section.iter().map(|(key, value)| format!("{key}={value}\r\n")));
        }
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs::write(self.directory.join(INI_FILE), bytes).unwrap();
    }

    /// Returns the name of the box in which a program was most recently started.
    pub fn read_last_box_name(&self) -> String {
        let _lock = self.lock_service();
        fs::read_to_string(self.directory.join(LAST_BOX_FILE)).unwrap()
    }

    /// The caller holds [`Self::lock_service`].
    pub(super) fn write_last_box_name(&self, box_name: &str) {
        fs::write(self.directory.join(LAST_BOX_FILE), box_name).unwrap();
    }
}
