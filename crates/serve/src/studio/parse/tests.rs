use belljar_desktop::{Filter, Role, Selector, SelectorStep, TextMatch};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{ParseError, parse_locator};
use crate::studio::codegen::Language;

/// Text with every character that a string literal escapes or that ends one.
const TEXT_PATTERN: &str = r#"[\\"'`/a\n\x00é😀 ().]{0,8}"#;

fn parse_error_message(code: &str) -> String {
    parse_locator(code).unwrap_err().to_string()
}

#[test]
fn parses_a_regex_with_flags_after_a_receiver() {
    let selector = parse_locator(" app.getByRole('button', {name: /a\\/b/i,}) .last();").unwrap();
    assert_eq!(selector.to_string(), r#"button named regex "(?i)a/b" nth(-1)"#);
}

#[test]
fn parses_each_kind_of_quote() {
    let selector = parse_locator(r#"getByText('it\'s "x"').filter({ hasNotText: `y` })"#).unwrap();
    assert_eq!(selector.to_string(), r#"text "it's \"x\"" not with text "y""#);
}

#[test]
fn rejects_an_unclosed_string() {
    assert_eq!(parse_error_message("getByText('a"), "missing closing '");
    parse_locator("getByText('a')").unwrap();
}

#[test]
fn rejects_an_invalid_escape_sequence() {
    assert_eq!(parse_error_message(r"getByText('\q')"), r#"invalid escape sequence in "\\q""#);
    parse_locator(r"getByText('\n')").unwrap();
}

#[test]
fn rejects_an_action() {
    assert_eq!(
        parse_error_message("getByText('a').click()"),
        "click with these arguments does not return a locator"
    );
    parse_locator("getByText('a').first()").unwrap();
}

#[test]
fn rejects_an_unsupported_option() {
    assert_eq!(
        parse_error_message("getByRole('tab', { level: 1 })"),
        "Studio does not support the option level of getByRole"
    );
    parse_locator("getByRole('tab', { name: 'a' })").unwrap();
}

#[test]
fn rejects_an_identifier_without_a_call() {
    assert_eq!(
        parse_error_message("button"),
        "expected a call such as getByRole(...) at the end of the input"
    );
    parse_locator("button.first()").unwrap();
}

/// Generates the steps of one call.
fn arbitrary_call() -> impl Strategy<Value = Vec<SelectorStep>> {
    let text_match = prop_oneof![
        TEXT_PATTERN.prop_map(TextMatch::Contains),
        TEXT_PATTERN.prop_map(TextMatch::exact),
    ]
    .boxed();
    let named_role = text_match.clone().prop_map(|name| {
        vec![SelectorStep::Role(Role::Tab), SelectorStep::Filter(Filter::Name(name))]
    });
    let single_step = prop_oneof![
        Just(SelectorStep::Role(Role::Button)),
        Just(SelectorStep::Filter(Filter::in_view())),
        text_match.clone().prop_map(SelectorStep::Text),
        text_match.clone().prop_map(SelectorStep::Label),
        text_match.prop_map(SelectorStep::PixelText),
        TEXT_PATTERN.prop_map(SelectorStep::TestId),
        TEXT_PATTERN.prop_map(SelectorStep::Ref),
        TEXT_PATTERN.prop_map(|text| SelectorStep::Filter(Filter::HasText(text.into()))),
        any::<i32>().prop_map(SelectorStep::Nth),
    ];
    prop_oneof![1 => named_role, 4 => single_step.prop_map(|step| vec![step])]
}

fn arbitrary_selector() -> impl Strategy<Value = Selector> {
    prop::collection::vec(arbitrary_call(), 1..5).prop_map(|calls| Selector(calls.concat()))
}

fn format_locator(selector: &Selector) -> String {
    Language::TypeScript.format_locator(selector)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn generated_code_parses_to_the_same_selector(selector in arbitrary_selector()) {
        prop_assert_eq!(parse_locator(&format_locator(&selector)), Ok(selector));
    }

    #[test]
    fn truncated_call_is_a_syntax_error(
        selector in arbitrary_selector(),
        last_call in arbitrary_call(),
        cut: Index,
    ) {
        let last_call = format_locator(&Selector(last_call));
        let kept_length = last_call.floor_char_boundary(cut.index(last_call.len()));
        let code = format!("{}.{}", format_locator(&selector), &last_call[..kept_length]);
        let result = parse_locator(&code);
        let is_syntax_error = matches!(
            result,
            Err(ParseError::UnexpectedInput { .. } | ParseError::UnclosedLiteral { .. })
        );
        prop_assert!(is_syntax_error, "{code} gave {result:?}");
    }

    #[test]
    fn trailing_garbage_is_quoted_in_the_error(
        selector in arbitrary_selector(),
        garbage in r#"[(){},:'"/\\é1a]{1,12}"#,
    ) {
        let code = format!("{} {garbage}", format_locator(&selector));
        let expected = "a call such as getByRole(...)";
        prop_assert_eq!(
            parse_locator(&code),
            Err(ParseError::UnexpectedInput { expected, found: garbage })
        );
    }

    #[test]
    fn garbage_gives_steps_or_an_error_that_quotes_the_input(
        code in r#"(getByText|nth|[(){}.,:'"/\\é1 a]){0,12}"#,
    ) {
        let quoted_input = match parse_locator(&code) {
            Ok(selector) => {
                prop_assert!(!selector.0.is_empty());
                return Ok(());
            }
            Err(ParseError::UnexpectedInput { found, .. }) => found,
            Err(ParseError::UnclosedLiteral { delimiter }) => delimiter.to_string(),
            Err(ParseError::InvalidEscape { literal }) => literal,
            Err(ParseError::UnsupportedOption { option, .. }) => option,
            Err(ParseError::UnsupportedCall { method } | ParseError::ExpectedText { method }) => {
                method
            }
            Err(error @ ParseError::UnknownRole(_)) => panic!("{code} has no role: {error}"),
        };
        prop_assert!(code.contains(&quoted_input), "{quoted_input:?} is not in {code:?}");
    }
}
