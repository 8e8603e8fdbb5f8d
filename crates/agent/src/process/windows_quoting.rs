//! Argument quoting for Windows, where a process receives one UTF-16 command line.

use std::iter::repeat_n;

const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;
const SPACE: u16 = b' ' as u16;
/// The characters at which a cmd built-in splits its arguments.
const CMD_SEPARATORS: &[u8] = b" \t,;=";

/// Returns a command line that the C runtime splits into exactly `arguments`.
pub fn quote_for_c_runtime(arguments: &[Vec<u16>]) -> Vec<u16> {
    let quoted: Vec<_> = arguments.iter().map(|argument| quote_argument(argument)).collect();
    quoted.join(&SPACE)
}

fn quote_argument(argument: &[u16]) -> Vec<u16> {
    let mut quoted = vec![QUOTE];
    let mut backslash_count = 0;
    // Backslashes are escapes only before a quotation mark, including the closing one.
    for &code_unit in argument {
        if code_unit == QUOTE {
            quoted.extend(repeat_n(BACKSLASH, backslash_count + 1));
        }
        backslash_count = if code_unit == BACKSLASH { backslash_count + 1 } else { 0 };
        quoted.push(code_unit);
    }
    quoted.extend(repeat_n(BACKSLASH, backslash_count));
    quoted.push(QUOTE);
    quoted
}

/// Returns the text that passes `arguments` to cmd's `built_in`, or `None` if no text does.
///
/// `echo` and `set` take their text verbatim. The other built-ins split the text, and have no
/// escape for a quotation mark.
pub fn quote_for_built_in(built_in: &str, arguments: &[Vec<u16>]) -> Option<Vec<u16>> {
    if matches!(built_in, "echo" | "set") {
        return Some(arguments.join(&SPACE));
    }
    let mut quoted = Vec::new();
    for argument in arguments {
        if argument.contains(&QUOTE) {
            return None;
        }
        if argument.is_empty() || argument.iter().copied().any(is_cmd_separator) {
            quoted.push([&[QUOTE], &argument[..], &[QUOTE]].concat());
        } else {
            quoted.push(argument.clone());
        }
    }
    Some(quoted.join(&SPACE))
}

fn is_cmd_separator(code_unit: u16) -> bool {
    u8::try_from(code_unit).is_ok_and(|byte| CMD_SEPARATORS.contains(&byte))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn encode_arguments(arguments: &[impl AsRef<str>]) -> Vec<Vec<u16>> {
        arguments.iter().map(|argument| argument.as_ref().encode_utf16().collect()).collect()
    }

    fn quote_as_string(built_in: &str, arguments: &[&str]) -> Option<String> {
        let quoted = quote_for_built_in(built_in, &encode_arguments(arguments))?;
        Some(String::from_utf16_lossy(&quoted))
    }

    /// Splits `command_line` by the C runtime's rules, as Microsoft documents them.
    fn split_command_line(command_line: &str) -> Vec<String> {
        let mut arguments = Vec::new();
        let mut argument = String::new();
        let mut backslash_count = 0;
        let mut is_quoted = false;
        for character in command_line.chars().chain([' ']) {
            if character == '\\' {
                backslash_count += 1;
                continue;
            }
            let literal_count =
                if character == '"' { backslash_count / 2 } else { backslash_count };
            argument += &r"\".repeat(literal_count);
            match character {
                '"' if backslash_count % 2 == 0 => is_quoted = !is_quoted,
                ' ' | '\t' if !is_quoted => arguments.push(std::mem::take(&mut argument)),
                _ => argument.push(character),
            }
            backslash_count = 0;
        }
        arguments
    }

    #[test]
    fn backslashes_are_doubled_only_before_a_quotation_mark() {
        let command_line = quote_for_c_runtime(&encode_arguments(&["", r"a\b c\", r#"\"x""#]));
        assert_eq!(String::from_utf16_lossy(&command_line), r#""" "a\b c\\" "\\\"x\"""#);
    }

    #[test]
    fn built_in_argument_is_quoted_only_if_it_has_a_separator() {
        let quoted = quote_as_string("dir", &["/b", "a b", "c,d", "e&f"]);
        assert_eq!(quoted.unwrap(), r#"/b "a b" "c,d" e&f"#);
    }

    #[test]
    fn echo_arguments_are_verbatim() {
        assert_eq!(quote_as_string("echo", &["a b", "\"c\""]).unwrap(), r#"a b "c""#);
    }

    #[test]
    fn built_in_argument_with_a_quotation_mark_is_rejected() {
        assert_eq!(quote_as_string("del", &["a\" \"b"]), None);
        assert_eq!(quote_as_string("del", &["a b"]).unwrap(), r#""a b""#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn arguments_round_trip(arguments in prop::collection::vec("[a \t\n\"\\\\é]{0,6}", 1..5)) {
            let command_line = quote_for_c_runtime(&encode_arguments(&arguments));
            let command_line = String::from_utf16_lossy(&command_line);
            prop_assert_eq!(split_command_line(&command_line), arguments);
        }
    }
}
