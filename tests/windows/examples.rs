//! Extracting the examples from a page of the docs.

/// Returns the arguments of each `belljar` command in `page`, indented or in backticks, in order.
pub fn list_command_lines(page: &str) -> impl Iterator<Item = &str> {
    let examples = page.lines().flat_map(|line| {
        let indented_code = line.strip_prefix("    ");
        let inline_code = line.split('`').skip(1).step_by(2);
        indented_code.into_iter().chain(inline_code)
    });
    examples.filter_map(|example| example.strip_prefix("belljar "))
}
