//! One form, implemented in each toolkit and automated by the same calls.

use std::assert_matches;
use std::time::Duration;

use belljar::desktop::{
    Application, Desktop, Error, LaunchOptions, Result, Role, States, TextMatch, expect,
};

use super::fixture::{
    SHORT_TIMEOUT, assert_error_contains, create_desktop, expect_status_text, get_button,
    run_in_test_environment, shell_launch_options,
};
use super::toolkit::Toolkit;

/// Defines a module for each test function, with one test for each of the listed toolkits.
macro_rules! toolkit_tests {
    ($($test:ident: $($name:ident = $toolkit:ident),+;)+) => {$(
        mod $test {$(
            #[test]
            fn $name() {
                super::run_with_toolkit(super::Toolkit::$toolkit, super::$test);
            }
        )+}
    )+};
}

toolkit_tests! {
    click_waits_for_one_actionable_button:
        gtk3 = Gtk3, gtk4 = Gtk4, qt5 = Qt5, qt6 = Qt6, swing = Swing, chromium = Chromium;
    fields_report_their_edited_values:
        gtk3 = Gtk3, gtk4 = Gtk4, qt5 = Qt5, qt6 = Qt6, swing = Swing, chromium = Chromium;
    modal_dialog_blocks_its_owner_until_closed:
        gtk3 = Gtk3, gtk4 = Gtk4, qt6 = Qt6, swing = Swing, chromium = Chromium;
    closed_menu_or_inactive_tab_hides_its_controls:
        gtk3 = Gtk3, gtk4 = Gtk4, qt6 = Qt6, swing = Swing;
    unicode_text_is_typed_exactly_under_load:
        gtk3 = Gtk3, gtk4 = Gtk4, qt6 = Qt6, swing = Swing, chromium = Chromium;
    password_text_is_not_exposed:
        gtk3 = Gtk3, gtk4 = Gtk4;
    last_row_of_a_huge_list_is_reachable:
        gtk3 = Gtk3, qt6 = Qt6, swing = Swing;
}

fn run_with_toolkit(toolkit: Toolkit, test: fn(&Desktop, Toolkit) -> Result<()>) {
    if !toolkit.should_skip() {
        run_in_test_environment(|| test(&create_desktop()?, toolkit));
    }
}

fn launch_form(desktop: &Desktop, options: LaunchOptions) -> Result<Application> {
    let app = desktop.launch(options)?;
    expect_status_text(&app, "ready")?;
    Ok(app)
}

fn click_waits_for_one_actionable_button(desktop: &Desktop, toolkit: Toolkit) -> Result<()> {
    let app = launch_form(desktop, toolkit.form_options())?;
    app.window().move_to((300, 20))?;
    for click_count in 1..=3 {
        get_button(&app, "Count").click()?;
        expect_status_text(&app, &format!("count {click_count}"))?;
    }

    let ambiguous = get_button(&app, "Same");
    let error =
        assert_error_contains(ambiguous.click(), "matches 6 controls:\n  0) button \"Same\" [ref=");
    assert_matches!(error, Error::Ambiguous { count: 6, candidates, .. } if candidates.len() == 6);
    app.get_by_ref(ambiguous.nth(4).node()?.id.to_string()).click()?;
    expect_status_text(&app, "same 4")?;

    let locked = get_button(&app, "Locked");
    let error = assert_error_contains(locked.timeout(SHORT_TIMEOUT).click(), "] is disabled");
    assert_matches!(error, Error::Timeout(_));
    get_button(&app, "Unlock").click()?;
    locked.click()?;
    expect_status_text(&app, "unlocked")?;

    for index in [59, 27, 0] {
        get_button(&app, &format!("Item {index}")).click()?;
        expect_status_text(&app, &format!("item {index}"))?;
    }
    let misspelled = get_button(&app, "Cuont").timeout(SHORT_TIMEOUT);
    assert_error_contains(misspelled.click(), "nothing matches, of these");
    Ok(())
}

fn fields_report_their_edited_values(desktop: &Desktop, toolkit: Toolkit) -> Result<()> {
    let app = launch_form(desktop, toolkit.form_options())?;
    let name = app.get_by_label("Name");
    let secret = app.get_by_label("Secret");
    let notes = app.get_by_label("Notes");
    name.fill("first")?;
    name.fill("Zoë <b>")?;
    secret.fill("hunter2")?;
    notes.fill("one\ntwo")?;
    name.type_text("!")?;
    name.press("Backspace")?;
    name.press("Shift+1")?;
    expect(&name).to_have_value("Zoë <b>!")?;
    expect(&name).to_be_focused()?;
    notes.click()?;
    expect(&notes).to_be_focused()?;
    assert_eq!(notes.text()?, "one\ntwo");
    name.clear()?;
    assert_eq!(name.value()?, "");
    if matches!(toolkit, Toolkit::Gtk3 | Toolkit::Chromium) {
        assert_eq!(app.get_by_test_id("name-field").node()?.id, name.node()?.id);
    }

    let volume = app.get_by_label("Volume");
    volume.fill("42")?;
    assert_eq!(volume.value()?, "42");
    assert_error_contains(
        volume.timeout(SHORT_TIMEOUT).fill("500"),
        "accepts only values from 0 to 100",
    );

    let agree = app.get_by_label("Agree");
    agree.check()?;
    agree.check()?;
    assert!(agree.is_checked()?);
    agree.press("Space")?;
    expect(&agree).not().to_be_checked()?;

    let colour = app.get_by_label("Colour");
    for option in ["Green", "Red", "Blue"] {
        colour.select_option(option)?;
    }
    expect_status_text(&app, "colour Blue")?;
    assert_eq!(colour.value()?, "Blue");
    if toolkit == Toolkit::Chromium {
        let always_expanded = app.get_by_label("Extras");
        always_expanded.select_option("Olives")?;
        assert_eq!(always_expanded.value()?, "Olives");
    }

    let outline = app.outline(None)?;
    assert!(outline.contains(r#"]: "one\ntwo""#), "{outline}");
    assert!(!outline.contains("hunter2"), "{outline}");
    assert!(!secret.text()?.contains("hunter2"));
    let result = expect(&notes.timeout(SHORT_TIMEOUT)).to_have_text("three");
    let error = assert_error_contains(result, r#"its text is "one\ntwo""#);
    assert_matches!(error, Error::Assertion(_));
    Ok(())
}

fn modal_dialog_blocks_its_owner_until_closed(desktop: &Desktop, toolkit: Toolkit) -> Result<()> {
    let app = launch_form(desktop, toolkit.form_options())?;
    let expected_error = match toolkit {
        Toolkit::Chromium => "nothing matches",
        _ => "the modal window \"Question\" is open",
    };
    let complete_dialog = |answer: &str| {
        app.get_by_label("Answer").fill(answer)?;
        let blocked = get_button(&app, "Count").timeout(SHORT_TIMEOUT);
        assert_error_contains(blocked.click(), expected_error);
        app.get_by_role(Role::Dialog).get_by_role(Role::Button).named("OK").click()?;
        expect_status_text(&app, &format!("answer {answer}"))
    };
    get_button(&app, "Ask").click()?;
    complete_dialog("clicked")?;
    get_button(&app, "Ask").invoke()?;
    complete_dialog("invoked")
}

fn closed_menu_or_inactive_tab_hides_its_controls(
    desktop: &Desktop,
    toolkit: Toolkit,
) -> Result<()> {
    let app = launch_form(desktop, toolkit.form_options())?;
    app.window().move_to((200, 100))?;
    let menu_item = app.get_by_text(TextMatch::exact("Ping"));
    let expected_error = match toolkit {
        Toolkit::Gtk4 => "nothing matches",
        _ => "is hidden: menuitem \"File\"",
    };
    assert_error_contains(menu_item.timeout(SHORT_TIMEOUT).click(), expected_error);
    app.get_by_text(TextMatch::exact("File")).click()?;
    menu_item.click()?;
    expect_status_text(&app, "pinged")?;
    menu_item.wait_for_hidden()?;

    let tabs = app.get_by_role(Role::Tab);
    assert_eq!(tabs.all_texts()?, ["One", "Two"]);
    let second_tab_button = get_button(&app, "On Two");
    assert_error_contains(second_tab_button.timeout(SHORT_TIMEOUT).click(), "is hidden");
    tabs.named("Two").select()?;
    second_tab_button.click()?;
    expect_status_text(&app, "page Two")?;
    expect(&get_button(&app, "On One")).to_be_hidden()
}

fn unicode_text_is_typed_exactly_under_load(desktop: &Desktop, toolkit: Toolkit) -> Result<()> {
    let app = launch_form(desktop, toolkit.form_options())?;
    let busy_loop = desktop
        .launch(shell_launch_options("while :; do :; done").window_timeout(Duration::ZERO))?;
    // Swing's accessibility bridge corrupts characters outside the Basic Multilingual Plane.
    let word =
        if toolkit == Toolkit::Swing { "ÉÅÜ日本語 " } else { "ÉÅÜ日本語😀🦀 " };
    let notes = app.get_by_label("Notes");
    for _ in 0..100 {
        notes.type_text(word)?;
    }
    // The keyboard has fewer than 70 unused keycodes.
    let distinct_characters: String = ('一'..).take(70).collect();
    notes.type_text(&distinct_characters)?;
    busy_loop.close()?;
    expect(&notes).to_have_value(&(word.repeat(100) + &distinct_characters))
}

fn last_row_of_a_huge_list_is_reachable(desktop: &Desktop, toolkit: Toolkit) -> Result<()> {
    let app = launch_form(desktop, toolkit.form_options().args(["rows", "100000"]))?;
    get_button(&app, "Count").click()?;
    expect_status_text(&app, "count 1")?;
    assert!(app.tree()?.nodes().len() < 300);

    let rows = app.get_by_role(if toolkit == Toolkit::Gtk3 { Role::Cell } else { Role::ListItem });
    let unread_row = rows.named("Row 50000");
    let visible_row = rows.named(TextMatch::exact("Row 1"));
    let result = unread_row.timeout(SHORT_TIMEOUT).click();
    assert_error_contains(result, "rows that are out of view were not read");
    for result in [
        rows.count().map(drop),
        unread_row.count().map(drop),
        unread_row.is_visible().map(drop),
        unread_row.wait_for_hidden(),
        visible_row.click(),
        rows.named("Row 9999").first().click(),
    ] {
        assert_error_contains(result, "rows out of view that cannot be read");
    }
    assert_eq!(visible_row.in_view().count()?, 1);
    assert_eq!(unread_row.in_view().count()?, 0);
    rows.last().click()?;
    expect_status_text(&app, "row 99999")?;
    rows.named("Row 99985").in_view().select()?;
    expect_status_text(&app, "row 99985")
}

fn password_text_is_not_exposed(desktop: &Desktop, toolkit: Toolkit) -> Result<()> {
    let app = launch_form(desktop, toolkit.form_options().args(["pins", "1"]))?;
    let pin = app.get_by_label("PIN 0");
    pin.fill("hunter2")?;
    assert!(pin.node()?.is(States::PASSWORD));
    assert_eq!(pin.value()?, "●".repeat(7));
    assert!(!app.outline(None)?.contains("hunter2"));
    Ok(())
}
