//! The fake SbieIni.exe.

use std::io::Write;

use super::installation::{FakeSandboxie, Fault, GLOBAL_SECTION};
use crate::model::get_values;

/// The size of the buffer into which SbieIni.exe reads a value.
const MAX_VALUE_CHARACTERS: usize = 509;
const USAGE_EXIT_CODE: i32 = 1;
const PASSWORD_REQUIRED_EXIT_CODE: i32 = 2;

pub fn main(sandboxie: &FakeSandboxie, arguments: &[String]) -> i32 {
    let operands: Vec<_> = arguments
        .iter()
        .map(|argument| argument.trim_matches(['"', ' ']))
        .filter(|argument| !argument.is_empty() && !argument.starts_with('/'))
        .collect();
    match operands[..] {
        ["query", "*"] => {
            for (section_name, _) in sandboxie.list_sections() {
                print_line(&section_name);
            }
        }
        ["query", section_name] | ["query", section_name, "*"] => {
            print_keys(sandboxie, section_name);
        }
        ["query", section_name, key] => print_values(sandboxie, section_name, key),
        ["set" | "append", _, _, ..] if sandboxie.has_fault(Fault::HasPassword) => {
            return PASSWORD_REQUIRED_EXIT_CODE;
        }
        ["set" | "append", _, _, ..] if sandboxie.has_fault(Fault::IgnoresWrites) => {}
        ["set", _, "ClosedFilePath", _] if sandboxie.has_fault(Fault::IgnoresClosedPaths) => {}
        ["set", section_name, "*"] => sandboxie.edit_section(section_name, Vec::clear),
        ["set", section_name, key] => set_values(sandboxie, section_name, key, ""),
        ["set", section_name, key, values] => set_values(sandboxie, section_name, key, values),
        ["append", section_name, key, value] => sandboxie.add_setting(section_name, key, value),
        _ => return USAGE_EXIT_CODE,
    }
    0
}

fn print_keys(sandboxie: &FakeSandboxie, section_name: &str) {
    let section = sandboxie.get_section(section_name);
    let mut keys: Vec<_> = section.iter().map(|(key, _)| key).collect();
    keys.dedup();
    for key in keys {
        print_line(key);
    }
}

/// Prints the section's values and then the global ones, and stops at a value that is too long.
fn print_values(sandboxie: &FakeSandboxie, section_name: &str, key: &str) {
    let mut section = sandboxie.get_section(section_name);
    if section_name != GLOBAL_SECTION {
        section.extend(sandboxie.get_section(GLOBAL_SECTION));
    }
    for value in get_values(&section, key) {
        if value.chars().count() > MAX_VALUE_CHARACTERS {
            break;
        }
        print_line(value);
    }
}

/// Replaces the values of `key` with the lines of `values`.
fn set_values(sandboxie: &FakeSandboxie, section_name: &str, key: &str, values: &str) {
    sandboxie.edit_section(section_name, |section| {
        section.retain(|(other_key, _)| !other_key.eq_ignore_ascii_case(key));
        section.extend(values.lines().map(|value| (key.into(), value.into())));
    });
}

/// Prints as `printf("%S\n")` does in the C locale, which stops at a character beyond Latin-1.
fn print_line(text: &str) {
    let line = format!("{text}\r\n");
    let bytes: Vec<u8> = line.chars().map_while(|character| character.try_into().ok()).collect();
    let mut stdout = std::io::stdout();
    stdout.write_all(&bytes).unwrap();
    stdout.flush().unwrap();
}
