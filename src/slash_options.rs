//! Translates SunBoxed's spellings, such as `/readonly` and `/deny:.env`, to flags.

use std::ffi::{OsStr, OsString};

use belljar_policy::{Arity, list_options};
use bstr::ByteSlice;

const SWITCHES: &[&str] = &["net-block", "readonly", "no-pty", "show", "tty"];
const PATH_OPTIONS: &[&str] = &["allow", "deny"];
const SUBCOMMANDS: &[&str] = &["reset", "snap"];

/// Translates the arguments that precede the command. The first argument is the program's name.
pub fn translate_arguments(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut index = 1;
    let mut is_after_run = false;
    while let Some(argument) = arguments.get(index) {
        let bytes = argument.as_encoded_bytes();
        if !is_after_run && let Some(subcommand) = find_slash_name(bytes, SUBCOMMANDS) {
            arguments[index] = subcommand.into();
            if subcommand == "snap"
                && let Some(action) = arguments.get_mut(index + 1)
            {
                action.make_ascii_lowercase();
            }
            break;
        } else if let Some(flag) = translate_option(bytes) {
            arguments[index] = flag;
        } else if takes_value(argument) {
            index += 1;
        } else if argument == "run" && !is_after_run {
            is_after_run = true;
        } else if argument == "--" || !bytes.starts_with(b"-") {
            break;
        }
        index += 1;
    }
    arguments
}

/// Returns whether the argument after `flag` is its value, which must not be translated.
fn takes_value(flag: &OsStr) -> bool {
    flag == "-C"
        || list_options()
            .any(|option| option.info.flag == flag && option.info.arity != Arity::Switch)
}

fn translate_option(argument: &[u8]) -> Option<OsString> {
    let Some((name, path)) = argument.split_once_str(":") else {
        return find_slash_name(argument, SWITCHES).map(|switch| format!("--{switch}").into());
    };
    let mut flag = OsString::from(format!("--{}=", find_slash_name(name, PATH_OPTIONS)?));
    flag.push(path.to_os_str().ok()?);
    Some(flag)
}

/// Returns the one of `names` that follows the `/` of `argument`, in any letter case.
fn find_slash_name(argument: &[u8], names: &[&'static str]) -> Option<&'static str> {
    let given_name = argument.strip_prefix(b"/")?;
    names.iter().copied().find(|name| given_name.eq_ignore_ascii_case(name.as_bytes()))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn translate_line(line: &str) -> String {
        let arguments = format!("belljar {line}").split(' ').map(Into::into).collect();
        translate_arguments(arguments)[1..].join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn translates_in_any_letter_case() {
        for (line, expected) in [
            ("/Net-Block /DENY:.Env node /tty", "--net-block --deny=.Env node /tty"),
            ("run /allow:C:\\a -- /readonly", "run --allow=C:\\a -- /readonly"),
            ("-C /show /SNAP Create Name", "-C /show snap create Name"),
        ] {
            assert_eq!(translate_line(line), expected);
        }
    }

    #[test]
    fn programs_and_values_are_not_translated() {
        for line in ["/bin/sh /reset", "--share /tty /usr/bin/env", "run /reset", "/allowed:x"] {
            assert_eq!(translate_line(line), line);
        }
    }

    #[test]
    fn recognises_exactly_the_flags_that_take_a_value() {
        let mut cli = crate::cli::Cli::command();
        cli.build();
        for argument in cli.get_arguments().filter(|argument| !argument.is_positional()) {
            let flag = match argument.get_long() {
                Some(long) => format!("--{long}"),
                None => format!("-{}", argument.get_short().unwrap()),
            };
            assert_eq!(takes_value(flag.as_ref()), argument.get_action().takes_values(), "{flag}");
        }
    }
}
