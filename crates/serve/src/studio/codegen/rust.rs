//! Generates code for the `belljar::desktop` module.
//!
//! `Debug` formats the literals and the names of enum variants.

use belljar_desktop::{ClickOptions, Filter, Runtime, Selector, SelectorStep, TextMatch};

use crate::studio::recorded_action::{RecordedAction, format_secret_variable};

pub fn format_locator(selector: &Selector) -> String {
    let calls: Vec<_> = selector.0.iter().map(format_step).collect();
    calls.join(".")
}

pub fn format_test(actions: &[RecordedAction], runtime: Runtime) -> String {
    let mut code = String::from("use belljar::desktop::*;\n\n");
    code += "#[test]\nfn recorded() -> Result<()> {\n";
    code += &format!("    let desktop = Desktop::create(Runtime::{runtime:?})?;\n");
    for action in actions {
        code += &format!("    {}?;\n", format_action(action));
    }
    code + "    desktop.dispose()\n}\n"
}

fn format_step(step: &SelectorStep) -> String {
    match step {
        SelectorStep::Role(role) => format!("get_by_role(Role::{role:?})"),
        SelectorStep::Text(text) => format!("get_by_text({})", format_text(text)),
        SelectorStep::Label(text) => format!("get_by_label({})", format_text(text)),
        SelectorStep::PixelText(text) => format!("get_by_pixel_text({})", format_text(text)),
        SelectorStep::TestId(test_id) => format!("get_by_test_id({test_id:?})"),
        SelectorStep::Ref(element_ref) => format!("get_by_ref({element_ref:?})"),
        SelectorStep::Nth(index) => format!("nth({index})"),
        SelectorStep::Filter(Filter::Name(name)) => format!("named({})", format_text(name)),
        SelectorStep::Filter(filter) if *filter == Filter::in_view() => "in_view()".into(),
        SelectorStep::Filter(filter) => format!("filter({})", format_filter(filter)),
    }
}

fn format_text(text: &TextMatch) -> String {
    match text {
        TextMatch::Contains(literal) => format!("{literal:?}"),
        TextMatch::Exact(literal) => format!("TextMatch::exact({literal:?})"),
        TextMatch::Regex(pattern) => format!("TextMatch::regex({pattern:?})"),
    }
}

fn format_filter(filter: &Filter) -> String {
    match filter {
        Filter::HasText(TextMatch::Contains(literal)) => {
            format!("Filter::HasText({literal:?}.into())")
        }
        Filter::HasText(text) => format!("Filter::HasText({})", format_text(text)),
        Filter::Not(negated) => format!("!{}", format_filter(negated)),
        _ => format!("Filter::{filter:?}"),
    }
}

fn format_action(action: &RecordedAction) -> String {
    match action {
        RecordedAction::Launch(command) => format_launch(command),
        RecordedAction::Click(target, options) => format_click(target, options),
        RecordedAction::SetChecked(target, true) => format!("{}.check()", format_target(target)),
        RecordedAction::SetChecked(target, false) => format!("{}.uncheck()", format_target(target)),
        RecordedAction::DragTo { source, target } => {
            format!("{}.drag_to(&{})", format_target(source), format_target(target))
        }
        RecordedAction::Drag { from, to } => format!("desktop.mouse().drag({from:?}, {to:?})"),
        RecordedAction::Type { field, text } => {
            format!("{}.type_text({text:?})", format_keyboard_target(field.as_ref()))
        }
        RecordedAction::Press { field, keys } => {
            format!("{}.press({keys:?})", format_keyboard_target(field.as_ref()))
        }
        RecordedAction::FillSecret { field, secret_number } => {
            let variable = format_secret_variable(*secret_number);
            let value = format!("std::env::var({variable:?}).expect(\"set {variable}\")");
            format!("{}.fill(&{value})", format_target(field))
        }
        RecordedAction::ExpectVisible(target) => {
            format!("expect(&{}).to_be_visible()", format_target(target))
        }
        RecordedAction::ExpectValue(target, value) => {
            format!("expect(&{}).to_have_value({value:?})", format_target(target))
        }
        RecordedAction::ExpectChecked(target, is_checked) => {
            let negation = if *is_checked { "" } else { ".not()" };
            format!("expect(&{}){negation}.to_be_checked()", format_target(target))
        }
    }
}

fn format_launch(command: &[String]) -> String {
    let executable = &command[0];
    match &command[1..] {
        [] => format!("desktop.launch({executable:?})"),
        args => format!("desktop.launch(LaunchOptions::executable({executable:?}).args({args:?}))"),
    }
}

fn format_click(target: &Selector, options: &ClickOptions) -> String {
    let target = format_target(target);
    if *options == ClickOptions::default() {
        return format!("{target}.click()");
    }
    let ClickOptions { button, count, modifiers, position } = options;
    let modifiers: Vec<_> = modifiers.iter().map(|key| format!("Modifier::{key:?}")).collect();
    let modifiers = modifiers.join(", ");
    format!(
        "{target}.click_with(&ClickOptions {{ button: Button::{button:?}, count: {count}, \
         modifiers: vec![{modifiers}], position: {position:?} }})"
    )
}

fn format_target(selector: &Selector) -> String {
    format!("desktop.{}", format_locator(selector))
}

fn format_keyboard_target(field: Option<&Selector>) -> String {
    field.map_or_else(|| "desktop.keyboard()".into(), format_target)
}
