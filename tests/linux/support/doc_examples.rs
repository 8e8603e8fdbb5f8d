//! Extracting the examples from a page of the docs.

use super::assertions::assert_contains;

const CODE_FENCE: &str = "```";

/// The Markdown source of a page.
#[derive(Clone, Copy)]
pub struct DocPage(pub &'static str);

impl DocPage {
    /// Returns the indented lines that are outside fenced code blocks.
    pub fn commands(self) -> impl Iterator<Item = &'static str> {
        let unfenced_lines = self.0.split(CODE_FENCE).step_by(2).flat_map(str::lines);
        unfenced_lines.filter_map(|line| line.strip_prefix("    "))
    }

    /// Returns the contents of the fenced code blocks in `language`.
    pub fn code_blocks(self, language: &str) -> impl Iterator<Item = &'static str> {
        let blocks = self.0.split(CODE_FENCE).skip(1).step_by(2);
        blocks.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
    }

    /// Asserts that `test_source` contains each Rust example of the page, ignoring indentation.
    #[track_caller]
    pub fn assert_rust_examples_in(self, test_source: &str) {
        assert!(self.code_blocks("rust").next().is_some(), "the page has no Rust example");
        let test_source = remove_indentation(test_source);
        for example in self.code_blocks("rust") {
            assert_contains(&test_source, &remove_indentation(example));
        }
    }
}

fn remove_indentation(text: &str) -> String {
    text.lines().map(str::trim).collect::<Vec<_>>().join("\n")
}
