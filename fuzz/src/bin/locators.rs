//! Fuzzes Studio's locator parser, the JSON form of selectors, text matching and key names.

#![no_main]

#[expect(dead_code, reason = "only locator parsing and formatting are used")]
#[path = "../../../crates/serve/src/studio"]
mod studio {
    pub mod codegen;
    pub mod parse;
    mod recorded_action;
}

use belljar_desktop::{Filter, Role, Selector, SelectorStep, States, TextMatch, fuzz};
use belljar_fuzz::write_seeds;
use studio::codegen::Language;
use studio::parse::parse_locator;

libfuzzer_sys::fuzz_target!(init: write_seeds(generate_seeds()), |text: &str| check_input(text));

fn check_input(text: &str) {
    fuzz::check_text(text);
    if let Ok(selector) = parse_locator(text) {
        if selector.0.iter().all(is_recordable) {
            let source_code = Language::TypeScript.format_locator(&selector);
            assert_eq!(parse_locator(&source_code).as_ref(), Ok(&selector));
        }
        check_selector(&selector);
    } else if let Ok(selector) = serde_json::from_str(text) {
        check_selector(&selector);
    }
}

/// A selector round-trips through JSON, and its displayed form has no control character.
fn check_selector(selector: &Selector) {
    let json = serde_json::to_string(selector).unwrap();
    assert_eq!(&serde_json::from_str::<Selector>(&json).unwrap(), selector);
    assert!(!selector.to_string().contains(char::is_control));
    fuzz::check_selector(selector);
}

/// Returns whether Studio's recorder can generate `step`. Only such steps must round-trip.
fn is_recordable(step: &SelectorStep) -> bool {
    match step {
        SelectorStep::Text(text)
        | SelectorStep::Label(text)
        | SelectorStep::PixelText(text)
        | SelectorStep::Filter(Filter::Name(text)) => !matches!(text, TextMatch::Regex(_)),
        SelectorStep::Filter(filter) => matches!(filter, Filter::HasText(TextMatch::Contains(_))),
        _ => true,
    }
}

fn generate_seeds() -> Vec<Vec<u8>> {
    let focused_field = Selector(vec![
        SelectorStep::Label("name".into()),
        SelectorStep::Filter(Filter::Is(States::FOCUSED)),
    ]);
    let selectors = [
        vec![
            SelectorStep::Role(Role::Button),
            SelectorStep::Filter(Filter::Name(TextMatch::exact("Save"))),
            SelectorStep::Nth(-1),
        ],
        vec![SelectorStep::Role(Role::Group), SelectorStep::Filter(!Filter::Has(focused_field))],
        vec![
            SelectorStep::Text(TextMatch::regex("^S.v+e$")),
            SelectorStep::Filter(Filter::HasText("a\n".into())),
        ],
        vec![
            SelectorStep::TestId("id".into()),
            SelectorStep::Ref("abc123".into()),
            SelectorStep::PixelText("é".into()),
        ],
    ];
    let mut seeds = Vec::new();
    for selector in selectors.map(Selector) {
        seeds.push(Language::TypeScript.format_locator(&selector).into_bytes());
        seeds.push(serde_json::to_vec(&selector).unwrap());
    }
    let literal_seeds = [
        r"app.getByLabel(/a\/b/i).filter({ hasNotText: `y` }).first();",
        "Control+Shift+F5",
        "Straße ΟΔΟΣ İ",
    ];
    seeds.extend(literal_seeds.map(Vec::from));
    seeds
}
