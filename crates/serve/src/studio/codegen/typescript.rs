//! Generates code for the Node SDK and Playwright Test.
//!
//! `json!` formats the literals, because JSON is a subset of TypeScript.

use belljar_desktop::{
    Button, ClickOptions, Filter, Point, Role, Runtime, Selector, SelectorStep, TextMatch,
};
use serde_json::json;

use crate::studio::recorded_action::{RecordedAction, format_secret_variable};

pub fn format_locator(selector: &Selector) -> String {
    let mut calls = Vec::new();
    let mut steps = selector.0.iter().peekable();
    while let Some(step) = steps.next() {
        // The SDK has one call for a role and its name.
        if let SelectorStep::Role(role) = step
            && let Some(SelectorStep::Filter(Filter::Name(name))) = steps.peek()
        {
            calls.push(format_named_role(*role, name));
            steps.next();
        } else {
            calls.push(format_step(step));
        }
    }
    calls.join(".")
}

pub fn format_test(actions: &[RecordedAction], runtime: Runtime) -> String {
    let has_secret =
        actions.iter().any(|action| matches!(action, RecordedAction::FillSecret { .. }));
    let imports = if has_secret { "expect, secret, test" } else { "expect, test" };
    let mut code = format!("import {{ {imports} }} from \"belljar/playwright\";\n\n");
    if runtime == Runtime::Local {
        code += "test.use({ desktopOptions: { runtime: \"local\" } });\n\n";
    }
    code += "test(\"recorded\", async ({ desktop }) => {\n";
    for action in actions {
        code += &format!("  await {};\n", format_action(action));
    }
    code + "});\n"
}

fn format_step(step: &SelectorStep) -> String {
    match step {
        SelectorStep::Role(role) => format!("getByRole(\"{role}\")"),
        SelectorStep::Text(text) => format_text_call("getByText", text),
        SelectorStep::Label(text) => format_text_call("getByLabel", text),
        SelectorStep::PixelText(text) => format_text_call("getByPixelText", text),
        SelectorStep::TestId(test_id) => format!("getByTestId({})", json!(test_id)),
        SelectorStep::Ref(element_ref) => format!("getByRef({})", json!(element_ref)),
        SelectorStep::Nth(index) => format!("nth({index})"),
        SelectorStep::Filter(Filter::HasText(text)) => {
            format!("filter({{ hasText: {} }})", format_text(text))
        }
        SelectorStep::Filter(filter) if *filter == Filter::in_view() => "inView()".into(),
        SelectorStep::Filter(_) => format!("locator({})", json!(step)),
    }
}

fn format_named_role(role: Role, name: &TextMatch) -> String {
    let exact_option = if matches!(name, TextMatch::Exact(_)) { ", exact: true" } else { "" };
    format!("getByRole(\"{role}\", {{ name: {}{exact_option} }})", format_text(name))
}

fn format_text_call(method: &str, text: &TextMatch) -> String {
    let options = if matches!(text, TextMatch::Exact(_)) { ", { exact: true }" } else { "" };
    format!("{method}({}{options})", format_text(text))
}

/// Formats a string or a `RegExp`. The caller adds the `exact` option.
fn format_text(text: &TextMatch) -> String {
    match text {
        TextMatch::Contains(literal) | TextMatch::Exact(literal) => json!(literal).to_string(),
        TextMatch::Regex(pattern) => format!("new RegExp({})", json!(pattern)),
    }
}

fn format_action(action: &RecordedAction) -> String {
    match action {
        RecordedAction::Launch(command) => format_launch(command),
        RecordedAction::Click(target, options) => {
            format!("{}.click({})", format_target(target), format_click_options(options))
        }
        RecordedAction::SetChecked(target, true) => format!("{}.check()", format_target(target)),
        RecordedAction::SetChecked(target, false) => format!("{}.uncheck()", format_target(target)),
        RecordedAction::DragTo { source, target } => {
            format!("{}.dragTo({})", format_target(source), format_target(target))
        }
        RecordedAction::Drag { from, to } => {
            format!("desktop.mouse.drag({}, {})", format_point(*from), format_point(*to))
        }
        RecordedAction::Type { field, text } => {
            format!("{}.type({})", format_keyboard_target(field.as_ref()), json!(text))
        }
        RecordedAction::Press { field, keys } => {
            format!("{}.press({})", format_keyboard_target(field.as_ref()), json!(keys))
        }
        RecordedAction::FillSecret { field, secret_number } => {
            let variable = format_secret_variable(*secret_number);
            format!("{}.fill(secret({}))", format_target(field), json!(variable))
        }
        RecordedAction::ExpectVisible(target) => {
            format!("expect({}).toBeVisible()", format_target(target))
        }
        RecordedAction::ExpectValue(target, value) => {
            format!("expect({}).toHaveValue({})", format_target(target), json!(value))
        }
        RecordedAction::ExpectChecked(target, is_checked) => {
            let negation = if *is_checked { "" } else { ".not" };
            format!("expect({}){negation}.toBeChecked()", format_target(target))
        }
    }
}

fn format_launch(command: &[String]) -> String {
    let executable = json!(command[0]);
    match &command[1..] {
        [] => format!("desktop.launch({{ executable: {executable} }})"),
        args => format!("desktop.launch({{ executable: {executable}, args: {} }})", json!(args)),
    }
}

/// Formats the options that differ from the defaults, or nothing if none does.
fn format_click_options(options: &ClickOptions) -> String {
    let mut properties = Vec::new();
    if options.button != Button::Left {
        properties.push(format!("button: {}", json!(options.button)));
    }
    if options.count > 1 {
        properties.push(format!("clickCount: {}", options.count));
    }
    if !options.modifiers.is_empty() {
        properties.push(format!("modifiers: {}", json!(options.modifiers)));
    }
    if let Some(position) = options.position {
        properties.push(format!("position: {}", format_point(position)));
    }
    if properties.is_empty() { String::new() } else { format!("{{ {} }}", properties.join(", ")) }
}

fn format_target(selector: &Selector) -> String {
    format!("desktop.{}", format_locator(selector))
}

fn format_keyboard_target(field: Option<&Selector>) -> String {
    field.map_or_else(|| "desktop.keyboard".into(), format_target)
}

fn format_point(Point { x, y }: Point) -> String {
    format!("{{ x: {x}, y: {y} }}")
}
