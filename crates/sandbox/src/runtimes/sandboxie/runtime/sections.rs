//! A box's sections in Sandboxie.ini.
//!
//! Sandboxie reads a section whenever a process starts, so a section that is in use must not
//! change. Runs with the same rules share a section. A run with other rules takes the next section,
//! which uses the same overlay. Only the first section is kept after its runs have exited.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{io, panic, thread};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, IfFound, LogError, Result};
use belljar_policy::BoxDirectory;
use bstr::ByteSlice;

use super::installation::Installation;
use super::overlay_layout::get_overlay_root;
use crate::runtimes::sandboxie::output_parser::{matches_values, parse_values};
use crate::runtimes::sandboxie::settings::{
    BoxSettings, ISOLATION_OVERRIDE_KEYS, disables_isolation, format_section_name,
};
use crate::state::compute_digest;

pub const GLOBAL_SECTION: &str = "GlobalSettings";
const MAX_SECTION_COUNT: usize = 16;
/// The size of the values in one call of SbieIni.exe. A command line holds 32,767 characters.
const MAX_WRITE_BYTES: usize = 24_000;

/// The output of SbieIni.exe for each relevant global setting. Every box inherits these settings.
type GlobalSettings = BTreeMap<&'static str, Vec<u8>>;

/// An exclusive lock on a box's sections and redacted copies.
pub struct LockedSections<'a> {
    box_directory: &'a BoxDirectory,
    installation: &'a Installation,
    _lock: File,
}

/// A section that has a run's settings. The section is not modified until this is dropped.
pub struct SectionClaim {
    pub section_name: String,
    _shared_lock: File,
}

/// One of a box's sections, which need not exist in Sandboxie.ini.
struct Section {
    name: String,
    /// A file that exists if the section may exist. After the settings have been verified, it holds
    /// their fingerprint and a digest of Sandboxie.ini at that time.
    record_path: PathBuf,
    /// A file on which each run in the section holds a shared lock.
    lock_path: PathBuf,
}

impl<'a> LockedSections<'a> {
    pub fn lock(box_directory: &'a BoxDirectory, installation: &'a Installation) -> Result<Self> {
        let lock_path = box_directory.path.join("sections.lock");
        let lock = open_lock_file(&lock_path)?;
        lock.lock().context(format_args!("lock {}", escape_for_display(&lock_path)))?;
        Ok(Self { box_directory, installation, _lock: lock })
    }

    pub fn is_any_in_use(&self) -> bool {
        self.list_sections().any(|section| section.is_in_use())
    }

    /// Finds or writes a section that has exactly `settings`.
    pub fn claim_section(&self, settings: &BoxSettings) -> Result<SectionClaim> {
        let section = self.select_section(settings)?;
        let mut record = self.build_record(settings);
        let is_verified = record.as_ref().is_some_and(|record| *record == section.read_record());
        tracing::debug!(section.name, is_verified, "claiming a section");
        if !is_verified {
            let global_settings = self.read_global_settings(settings)?;
            let is_current = section.has_fingerprint_of(settings)
                && self.verify_section(&section, settings, &global_settings)?;
            if !is_current {
                self.write_section(&section, settings, &global_settings)?;
                record = self.build_record(settings);
            }
            section.write_record(record.as_deref().unwrap_or(settings.fingerprint()))?;
        }

        let shared_lock = open_lock_file(&section.lock_path)?;
        shared_lock
            .lock_shared()
            .context(format_args!("lock {}", escape_for_display(&section.lock_path)))?;
        Ok(SectionClaim { section_name: section.name, _shared_lock: shared_lock })
    }

    /// Removes the sections that no run is using, starting at `first_index`.
    pub fn remove_unused(&self, first_index: usize) -> Result<()> {
        for section in self.list_sections().skip(first_index) {
            if section.may_exist() && !section.is_in_use() {
                self.remove_section(&section)?;
            }
        }
        Ok(())
    }

    /// Terminates the processes that have outlived their runs. Requires the box's exclusive lock.
    pub fn terminate_processes(&self) -> Result<()> {
        for section in self.list_sections().filter(Section::may_exist) {
            self.installation.terminate_processes(&section.name)?;
        }
        Ok(())
    }

    fn list_sections(&self) -> impl Iterator<Item = Section> {
        let overlay_root = get_overlay_root(self.box_directory);
        (0..MAX_SECTION_COUNT).map(move |index| Section {
            name: format_section_name(&overlay_root, index),
            record_path: self.box_directory.path.join(format!("section-{index}")),
            lock_path: self.box_directory.path.join(format!("section-{index}.lock")),
        })
    }

    /// Returns the section of a run with the same `settings`, or else the first unused section.
    fn select_section(&self, settings: &BoxSettings) -> Result<Section> {
        self.list_sections()
            .find(|section| section.is_in_use() && section.has_fingerprint_of(settings))
            .or_else(|| self.list_sections().find(|section| !section.is_in_use()))
            .ok_or_else(|| {
                let message =
                    format!("this box already has {MAX_SECTION_COUNT} runs with different rules");
                Error::new(ErrorKind::Busy, message)
                    .with_hint("wait for one of them, or use the same options as one of them")
            })
    }

    /// Returns the record that stays valid for as long as Sandboxie.ini is unchanged.
    ///
    /// Returns `None` if the file lacks the fingerprint, because Sandboxie then uses another file.
    fn build_record(&self, settings: &BoxSettings) -> Option<String> {
        let ini_bytes = self.installation.read_ini_bytes();
        let fingerprint = settings.fingerprint();
        if !ini_bytes.contains_str(fingerprint) {
            return None;
        }
        Some(format!("{fingerprint} {}", compute_digest(&ini_bytes)))
    }

    /// Returns the values of `key` in a section, or the section's keys if `key` is `*`.
    fn query_setting(&self, section_name: &str, key: &str) -> Result<Vec<u8>> {
        self.installation.run_sbie_ini(&["query", section_name, key])
    }

    /// Fails if a global setting disables the isolation of every box.
    fn read_global_settings(&self, settings: &BoxSettings) -> Result<GlobalSettings> {
        let defined_keys = self.query_setting(GLOBAL_SECTION, "*")?;
        let box_keys = settings.list_entries().into_iter().map(|(key, _)| key);
        let mut global_settings = GlobalSettings::new();
        for key in box_keys.chain(ISOLATION_OVERRIDE_KEYS.iter().copied()) {
            if parse_values(&defined_keys).any(|defined_key| defined_key.eq_ignore_ascii_case(key))
            {
                global_settings.insert(key, self.query_setting(GLOBAL_SECTION, key)?);
            }
        }
        check_global_settings(&global_settings)?;
        Ok(global_settings)
    }

    /// Returns whether `section` has exactly `settings`.
    ///
    /// Each query starts a process, so the queries run concurrently.
    fn verify_section(
        &self,
        section: &Section,
        settings: &BoxSettings,
        global_settings: &GlobalSettings,
    ) -> Result<bool> {
        let entries = settings.list_entries();
        let is_expected_key =
            |name: &str| entries.iter().any(|(key, _)| name.eq_ignore_ascii_case(key));
        thread::scope(|scope| {
            let mut queries = Vec::new();
            for (key, _) in &entries {
                queries.push(scope.spawn(|| self.query_setting(&section.name, key)));
            }
            let stored_keys = self.query_setting(&section.name, "*")?;
            let mut is_equal = parse_values(&stored_keys).all(|key| is_expected_key(&key));
            for ((key, values), query) in entries.iter().zip(queries) {
                let output =
                    query.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
                let global_output = global_settings.get(key).map_or_default(Vec::as_slice);
                is_equal &= matches_values(values, global_output, &output);
            }
            Ok(is_equal)
        })
    }

    fn write_section(
        &self,
        section: &Section,
        settings: &BoxSettings,
        global_settings: &GlobalSettings,
    ) -> Result<()> {
        if section.is_in_use() {
            let message = format!("Sandboxie's box {} was modified during a run", section.name);
            return Err(Error::new(ErrorKind::Busy, message)
                .with_hint("wait for that run or terminate it, and try again"));
        }
        tracing::debug!(section.name, "writing a section");
        self.remove_section(section)?;
        section.write_record("")?;
        for (key, values) in settings.list_entries() {
            self.write_setting(section, key, values)?;
        }
        if self.verify_section(section, settings, global_settings)? {
            return Ok(());
        }
        self.remove_section(section).log_error("remove an incomplete section");
        Err(not_stored_error(section))
    }

    /// Sets as many `values` as fit in one command line, and appends the rest one at a time.
    fn write_setting(&self, section: &Section, key: &str, values: &[String]) -> Result<()> {
        let mut batch_bytes = 0;
        let mut batch_length = 0;
        for value in values {
            batch_bytes += value.len() + "\n".len();
            if batch_bytes > MAX_WRITE_BYTES {
                break;
            }
            batch_length += 1;
        }
        let (batch, remaining_values) = values.split_at(batch_length);
        self.installation.run_sbie_ini(&["set", &section.name, key, &batch.join("\n")])?;
        for value in remaining_values {
            self.installation.run_sbie_ini(&["append", &section.name, key, value])?;
        }
        Ok(())
    }

    fn remove_section(&self, section: &Section) -> Result<()> {
        if self.is_stored(section)? {
            tracing::debug!(section.name, "removing a section");
            self.installation.terminate_processes(&section.name)?;
            self.installation.run_sbie_ini(&["set", &section.name, "*"])?;
            if self.is_stored(section)? {
                return Err(not_stored_error(section));
            }
        }
        fs::remove_file(&section.record_path)
            .if_found()
            .context(format_args!("remove {}", escape_for_display(&section.record_path)))?;
        Ok(())
    }

    fn is_stored(&self, section: &Section) -> Result<bool> {
        Ok(!self.query_setting(&section.name, "*")?.is_empty())
    }
}

impl Section {
    fn may_exist(&self) -> bool {
        self.record_path.exists()
    }

    /// A lock that cannot be tested counts as held.
    fn is_in_use(&self) -> bool {
        match File::open(&self.lock_path) {
            Ok(lock) => lock.try_lock().is_err(),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }

    fn has_fingerprint_of(&self, settings: &BoxSettings) -> bool {
        self.read_record().starts_with(settings.fingerprint())
    }

    /// Returns an empty string if the record is missing or unreadable.
    fn read_record(&self) -> String {
        let result = fs::read_to_string(&self.record_path).if_found();
        result.log_error("read the record of a section").flatten().unwrap_or_default()
    }

    fn write_record(&self, record: &str) -> Result<()> {
        fs::write(&self.record_path, record)
            .context(format_args!("write {}", escape_for_display(&self.record_path)))
    }
}

fn check_global_settings(global_settings: &GlobalSettings) -> Result<()> {
    for (key, output) in global_settings {
        if ISOLATION_OVERRIDE_KEYS.contains(key)
            && let Some(value) = parse_values(output).find(|value| disables_isolation(key, value))
        {
            let message = format!(
                "Sandboxie's global setting {key}={} disables the isolation of every box",
                escape_for_display(&*value)
            );
            return Err(Error::new(ErrorKind::Unenforceable, message).with_hint(format!(
                "in Sandboxie.ini, move it from [{GLOBAL_SECTION}] to the boxes that need it"
            )));
        }
    }
    Ok(())
}

fn open_lock_file(path: &Path) -> Result<File> {
    let result = File::options().read(true).write(true).create(true).truncate(false).open(path);
    result.context(format_args!("open {}", escape_for_display(path)))
}

fn not_stored_error(section: &Section) -> Error {
    let message = format!("Sandboxie did not store the settings of its box {}", section.name);
    Error::new(ErrorKind::Unenforceable, message).with_hint(
        "check that its service is running (`sc query SbieSvc`), that EditAdminOnly is off, and \
         that belljar is not itself in a box",
    )
}
