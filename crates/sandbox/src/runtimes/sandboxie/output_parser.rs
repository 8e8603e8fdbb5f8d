//! Parses the output of Sandboxie's programs.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::patterns::ALL_PROGRAMS_PREFIX;

/// Returns the values or names in the output of `SbieIni.exe query`.
pub fn parse_values(output: &[u8]) -> impl Iterator<Item = Cow<'_, str>> {
    output.lines().filter(|line| !line.is_empty()).map(ByteSlice::to_str_lossy)
}

/// Returns whether the `output` of a query for one setting of a section lists `expected_values`.
///
/// `global_output` is the output of the same query for `[GlobalSettings]`, which SbieIni.exe also
/// prints after the section's own values.
///
/// SbieIni.exe prints narrow text, and may truncate a line, with its terminator, at a character
/// that is not ASCII. So each value is compared only up to its first such character.
pub fn matches_values(expected_values: &[String], global_output: &[u8], output: &[u8]) -> bool {
    let Some(mut remaining) = output.strip_suffix(global_output) else { return false };
    for (index, value) in expected_values.iter().enumerate() {
        let Some(after_prefix) = remaining.strip_prefix(get_ascii_prefix(value)) else {
            return false;
        };
        let rest_of_line = after_prefix.lines_with_terminator().next().unwrap_or_default();
        let mut unchecked_length = rest_of_line.len();
        // After a truncated line, the next value follows without a separator.
        if !value.is_ascii()
            && let Some(next_value) = expected_values.get(index + 1)
            && let Some(offset) = rest_of_line.find(get_ascii_prefix(next_value))
        {
            unchecked_length = offset;
        }
        let (unchecked, after_value) = after_prefix.split_at(unchecked_length);
        let has_extra_text = value.is_ascii() && !unchecked.trim_ascii().is_empty();
        if has_extra_text || unchecked.contains_str(ALL_PROGRAMS_PREFIX) {
            return false;
        }
        remaining = after_value;
    }
    remaining.is_empty()
}

fn get_ascii_prefix(value: &str) -> &[u8] {
    let length = value.bytes().take_while(u8::is_ascii).count();
    &value.as_bytes()[..length]
}

/// Parses the output of `Start.exe /listpids`: a count, followed by that many process ids.
pub fn parse_process_ids(output: &[u8]) -> Option<Vec<u32>> {
    let mut fields = output.to_str().ok()?.split_ascii_whitespace();
    let count: usize = fields.next()?.parse().ok()?;
    let process_ids: Vec<u32> = fields.map(|field| field.parse().ok()).collect::<Option<_>>()?;
    (process_ids.len() == count).then_some(process_ids)
}

/// Returns the directory of Sandboxie's service, given the service's `ImagePath` command line.
pub fn parse_service_directory(image_path: &str) -> Option<&str> {
    let end = image_path.to_ascii_lowercase().find(r"\sbiesvc.exe")?;
    Some(image_path[..end].trim_start_matches('"'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn to_strings(values: &[&str]) -> Vec<String> {
        values.iter().map(ToString::to_string).collect()
    }

    /// Prints `values` as SbieIni.exe does, which truncates each line after its Latin-1 prefix.
    fn print_narrow(values: &[String]) -> Vec<u8> {
        let mut output = Vec::new();
        for value in values {
            let line = format!("{value}\r\n");
            output.extend(line.chars().map_while(|character| u8::try_from(character).ok()));
        }
        output
    }

    #[test]
    fn missing_or_extra_text_does_not_match() {
        let values = to_strings(&[r"*,C:\a\*", r"*,C:\b\*"]);
        assert!(matches_values(&values, &[], b"*,C:\\a\\*\r\n*,C:\\b\\*\r\n"));
        for output in
            ["", "*,C:\\a\\*\r\n", "*,C:\\a\\*\r\n*,C:\\b\\*x\r\n", "*,C:\\a\\*\n*,C:\\b\\*\n*\n"]
        {
            assert!(!matches_values(&values, &[], output.as_bytes()), "{output:?}");
        }
    }

    #[test]
    fn global_value_does_not_count_as_section_value() {
        let values = to_strings(&["n"]);
        assert!(matches_values(&values, b"n\r\n", b"n\r\nn\r\n"));
        assert!(!matches_values(&values, b"n\r\n", b"n\r\n"));
    }

    #[test]
    fn non_ascii_values_may_be_replaced_or_truncated() {
        let values = to_strings(&[r"*,C:\é\*", r"*,C:\日\*", r"*,C:\z\*"]);
        assert!(matches_values(&values, &[], b"*,C:\\\xe9\\*\r\n*,C:\\?\\*\r\n*,C:\\z\\*\r\n"));
        assert!(matches_values(&values, &[], b"*,C:\\\xe9\\*\r\n*,C:\\*,C:\\z\\*\r\n"));
        assert!(!matches_values(&values, &[], b"*,C:\\\xe9\\*\r\n*,C:\\z\\*\r\n"));
        assert!(matches_values(&values, &[], b"*,C:\\\xe9*,C:\\*,C:\\z\\*\r\n"));
        assert!(!matches_values(&values[1..2], &[], b"*,C:\\*,C:\\z\\*\r\n"));
        assert!(matches_values(&to_strings(&[r"C:\日"]), b"D:\\box\r\n", b"C:\\D:\\box\r\n"));
    }

    #[test]
    fn process_list_must_match_its_count() {
        assert_eq!(parse_process_ids(b"2\r\n40\r\n1234\r\n"), Some(vec![40, 1234]));
        assert_eq!(parse_process_ids(b"0\r\n"), Some(vec![]));
        for output in ["", "2\r\n40\r\n", "1\r\nx\r\n"] {
            assert_eq!(parse_process_ids(output.as_bytes()), None, "{output:?}");
        }
    }

    #[test]
    fn service_directory_is_parsed_from_image_path() {
        assert_eq!(
            parse_service_directory(r#""D:\My Tools\SbieSvc.exe" -x"#),
            Some(r"D:\My Tools")
        );
        assert_eq!(parse_service_directory(r"C:\Sandboxie\sbiesvc.exe"), Some(r"C:\Sandboxie"));
        assert_eq!(parse_service_directory(r"C:\other.exe"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn missing_rule_is_detected_in_any_alphabet(
            names in prop::collection::vec("[ab, é日]{1,4}", 1..5),
            missing_index: prop::sample::Index,
        ) {
            let all_values: Vec<_> = names.iter().map(|name| format!(r"*,C:\{name}\*")).collect();
            prop_assert!(matches_values(&all_values, &[], &print_narrow(&all_values)));

            let mut fewer_values = all_values.clone();
            fewer_values.remove(missing_index.index(all_values.len()));
            prop_assert!(!matches_values(&all_values, &[], &print_narrow(&fewer_values)));
            prop_assert!(!matches_values(&fewer_values, &[], &print_narrow(&all_values)));
        }
    }
}
