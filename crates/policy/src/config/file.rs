//! Parses a config file. Every section is validated, even one that does not apply to the run.

use std::fmt::Display;
use std::path::Path;
use std::{fs, io, slice};

use belljar_common::escape::escape_for_display;
use belljar_common::{Context, Error, ErrorKind, Result};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::host::{HostEnvironment, is_same_variable_name};
use crate::options::{Arity, EffectivePolicy, InProject, PolicyOption, list_options};
use crate::source::Sourced;

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The Jaro-Winkler similarity from which a known key is suggested for an unknown one.
const MIN_SUGGESTION_SIMILARITY: f64 = 0.75;
const COMMAND_SECTION: &str = "command";
const PROJECT_SECTION: &str = "project";

type Key<'a> = Spanned<DeString<'a>>;
type Value<'a> = Spanned<DeValue<'a>>;

/// Who controls a config file, which determines the keys that the file can have.
#[derive(Clone, Copy, PartialEq)]
pub enum ConfigOwner {
    User,
    Project,
}

/// Merges into `merged` the sections of `path` that apply to the project and to `program`.
///
/// A missing file is not an error.
pub fn merge_config_file(
    merged: &mut EffectivePolicy,
    path: &Path,
    owner: ConfigOwner,
    host: &HostEnvironment,
    program: Option<&Path>,
) -> Result<()> {
    let Some(text) = read_config_text(path)? else { return Ok(()) };
    tracing::debug!(?path, "reading a config file");
    let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let parser = ConfigParser { path, owner, host, program, line_ends };
    let table = DeTable::parse(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let reason = escape_for_display(error.message().trim());
        parser.build_error_at(offset, format_args!("this is not TOML: {reason}"))
    })?;
    let sections: &[_] = match owner {
        ConfigOwner::User => &[COMMAND_SECTION, PROJECT_SECTION],
        ConfigOwner::Project => &[COMMAND_SECTION],
    };
    parser.merge_table(merged, table.get_ref(), sections)
}

fn read_config_text(path: &Path) -> Result<Option<String>> {
    let operation = format_args!("read {}", escape_for_display(path));
    let invalid_file = |reason| {
        Error::new(ErrorKind::InvalidConfig, format!("cannot {operation}: it is not {reason}"))
    };
    // A dangling symlink is an error, unlike a missing file.
    if let Err(error) = path.symlink_metadata() {
        return match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Ok(None),
            _ => Err(Error::io(operation, error)),
        };
    }
    // Reading a FIFO would block forever.
    let metadata = path.metadata().context(operation)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(invalid_file("a file of at most 1 MiB"));
    }
    match String::from_utf8(fs::read(path).context(operation)?) {
        Ok(text) => Ok(Some(text)),
        Err(_) => Err(invalid_file("UTF-8").with_hint("save it with that encoding")),
    }
}

struct ConfigParser<'a> {
    path: &'a Path,
    owner: ConfigOwner,
    host: &'a HostEnvironment,
    program: Option<&'a Path>,
    /// The byte offset of each newline.
    line_ends: Vec<usize>,
}

impl ConfigParser<'_> {
    /// Merges the keys of `table`, then its sections, which must be of the kinds in `sections`.
    fn merge_table(
        &self,
        merged: &mut EffectivePolicy,
        table: &DeTable<'_>,
        sections: &[&'static str],
    ) -> Result<()> {
        let option_names = list_options().map(|option| option.info.name());
        let known_keys: Vec<_> = option_names.chain(sections.iter().copied()).collect();
        if let Some(key) = table.keys().find(|key| !known_keys.contains(&&**key.get_ref())) {
            return Err(self.build_unknown_key_error(key, &known_keys));
        }
        for option in list_options() {
            if let Some(value) = table.get(option.info.name()) {
                self.merge_key(merged, option, value)?;
            }
        }
        for (name, section) in self.list_sections(table, COMMAND_SECTION)? {
            if self.program.is_some_and(|program| has_program_name(program, name.get_ref())) {
                self.merge_table(merged, section, &[])?;
            } else {
                self.merge_table(&mut EffectivePolicy::default(), section, &[])?;
            }
        }
        self.merge_project_sections(merged, table)
    }

    /// Merges the sections of the directories that contain the project, outermost first.
    fn merge_project_sections(
        &self,
        merged: &mut EffectivePolicy,
        table: &DeTable<'_>,
    ) -> Result<()> {
        let mut matching_sections = Vec::new();
        for (name, section) in self.list_sections(table, PROJECT_SECTION)? {
            self.merge_table(&mut EffectivePolicy::default(), section, &[COMMAND_SECTION])?;
            let path = Path::new(&**name.get_ref());
            if !path.is_absolute() && !path.starts_with("~") {
                return Err(self
                    .build_error_at(name.span().start, "a project is named by its whole path")
                    .with_hint(r#"write it as in [project."~/code/app"]"#));
            }
            let directory = self.host.resolve_target(path);
            if self.host.project.starts_with(&directory) {
                matching_sections.push((directory, section));
            }
        }
        matching_sections.sort_by(|left, right| left.0.cmp(&right.0));
        for (_, section) in matching_sections {
            self.merge_table(merged, section, &[COMMAND_SECTION])?;
        }
        Ok(())
    }

    /// Returns the name and the table of each `[kind.NAME]` section.
    fn list_sections<'table, 'input>(
        &self,
        table: &'table DeTable<'input>,
        kind: &str,
    ) -> Result<Vec<(&'table Key<'input>, &'table DeTable<'input>)>> {
        let require_table = |value: &'table Value<'input>| {
            value.get_ref().as_table().ok_or_else(|| {
                let example = if kind == COMMAND_SECTION { "claude" } else { r#""~/code/app""# };
                self.build_error_at(
                    value.span().start,
                    format_args!("each {kind} needs its own section"),
                )
                .with_hint(format!("start it with a line such as [{kind}.{example}]"))
            })
        };
        let Some(value) = table.get(kind) else { return Ok(Vec::new()) };
        let mut sections = Vec::new();
        for (name, section) in require_table(value)? {
            sections.push((name, require_table(section)?));
        }
        Ok(sections)
    }

    fn merge_key(
        &self,
        merged: &mut EffectivePolicy,
        option: &PolicyOption,
        value: &Value<'_>,
    ) -> Result<()> {
        let items = match (option.info.arity, value.get_ref()) {
            (Arity::List, DeValue::Array(items)) => &items[..],
            _ => slice::from_ref(value),
        };
        // For these two keys an empty list must not mean that there is no restriction.
        match option.info.name() {
            "net-allow" if items.is_empty() => {
                let source = self.describe_source(option, value);
                merged.network.allow_hosts(Sourced::new(source, Vec::new()));
            }
            "allow" if items.is_empty() => {
                return Err(self
                    .build_error_at(value.span().start, "allow names no path")
                    .with_hint("remove it, or write readonly = true"));
            }
            _ => {}
        }
        items.iter().try_for_each(|item| self.merge_value(merged, option, item))
    }

    fn merge_value(
        &self,
        merged: &mut EffectivePolicy,
        option: &PolicyOption,
        value: &Value<'_>,
    ) -> Result<()> {
        let invalid_value = |reason: &str| {
            let name = option.info.name();
            let problem = format_args!("cannot use this value of {name}: {reason}");
            self.build_error_at(value.span().start, problem)
        };
        let text = get_value_text(option.info.arity, value.get_ref()).map_err(invalid_value)?;
        let source = self.describe_source(option, value);
        option.merge_config(merged, source.into(), text).map_err(invalid_value)?;

        let is_disabled_switch = matches!(value.get_ref(), DeValue::Boolean(false));
        let can_restrict =
            matches!(option.info.in_project, InProject::Restricts | InProject::Custom);
        if self.owner == ConfigOwner::Project && (is_disabled_switch || !can_restrict) {
            return Err(invalid_value("a project's config can only narrow what the box may do")
                .with_hint("remove it; to have it, use the flag or your own config.toml"));
        }
        Ok(())
    }

    fn build_unknown_key_error(&self, key: &Key<'_>, known_keys: &[&str]) -> Error {
        let lowercase_key = key.get_ref().to_lowercase();
        let similarity = |name: &str| strsim::jaro_winkler(name, &lowercase_key);
        let nearest_key =
            known_keys.iter().max_by(|left, right| similarity(left).total_cmp(&similarity(right)));
        let hint = match nearest_key {
            Some(name) if similarity(name) >= MIN_SUGGESTION_SIMILARITY => {
                format!("did you mean `{name}`?")
            }
            _ => format!("the keys here are {}", known_keys.join(", ")),
        };
        let escaped_key = escape_for_display(&**key.get_ref());
        self.build_error_at(key.span().start, format_args!("unknown key `{escaped_key}`"))
            .with_hint(hint)
    }

    fn describe_source(&self, option: &PolicyOption, value: &Value<'_>) -> String {
        format!("{} in {}", option.info.name(), self.format_location(value.span().start))
    }

    fn build_error_at(&self, offset: usize, problem: impl Display) -> Error {
        Error::new(ErrorKind::InvalidConfig, format!("{}: {problem}", self.format_location(offset)))
    }

    /// Formats the byte `offset` as `PATH:LINE`.
    fn format_location(&self, offset: usize) -> String {
        let line_number = self.line_ends.partition_point(|end| *end < offset) + 1;
        format!("{}:{line_number}", escape_for_display(self.path))
    }
}

/// Returns `value` as a flag would spell it, or the reason why its TOML type does not fit `arity`.
fn get_value_text<'a>(arity: Arity, value: &'a DeValue<'_>) -> Result<&'a str, &'static str> {
    match (arity, value) {
        (Arity::Switch, DeValue::Boolean(true)) => Ok("true"),
        (Arity::Switch, DeValue::Boolean(false)) => Ok("false"),
        (Arity::Switch, _) => Err("it has to be true or false, without quotes"),
        (_, DeValue::String(text)) => Ok(text),
        (_, DeValue::Integer(integer)) if integer.radix() == 10 => Ok(integer.as_str()),
        (Arity::Single, _) => Err("it has to be a string or a whole number"),
        (Arity::List, _) => Err(r#"it has to be a list, such as ["a", "b"]"#),
    }
}

/// On Windows the extension is optional, so that `claude` matches `claude.cmd`.
fn has_program_name(program: &Path, name: &str) -> bool {
    let stem = program.file_stem().filter(|_| cfg!(windows));
    let mut candidates = program.file_name().into_iter().chain(stem);
    // File names and variable names have the same case sensitivity on both platforms.
    candidates.any(|candidate| is_same_variable_name(candidate, name.as_ref()))
}
