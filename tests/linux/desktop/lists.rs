//! Lists and containers that the driver does not read completely for every request.

use belljar::desktop::{Role, States, TextMatch, expect};

use super::fixture::{
    assert_error_contains, create_desktop, expect_status_text, get_button, run_in_test_environment,
};
use super::toolkit::Toolkit;

#[test]
fn strict_locator_detects_a_second_match_outside_the_viewport() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let app = desktop.launch(Toolkit::Gtk3.form_options().args(["rows", "1000"]))?;
        let rows = app.get_by_role(Role::Cell);
        let ambiguous = rows.named(TextMatch::regex("^Row (1|500)$"));
        assert_error_contains(ambiguous.click(), "matches 2 controls");
        assert_eq!(rows.named(TextMatch::regex("(500|999)")).first().text()?, "Row 500");
        rows.named(TextMatch::exact("Row 1")).click()?;
        expect_status_text(&app, "row 1")
    });
}

#[test]
fn virtualized_list_is_counted_only_if_complete() {
    if Toolkit::Gtk4.should_skip() {
        return;
    }
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let short_list = desktop.launch(Toolkit::Gtk4.form_options().args(["rows", "150"]))?;
        expect(&short_list.get_by_role(Role::ListItem)).to_have_count(150)?;
        short_list.get_by_text("Row 140").click()?;
        expect_status_text(&short_list, "row 140")?;

        let long_list = desktop.launch(Toolkit::Gtk4.form_options().args(["rows", "1000"]))?;
        let rows = long_list.get_by_role(Role::ListItem);
        rows.in_view().nth(3).click()?;
        expect_status_text(&long_list, "row 3")?;
        assert!(long_list.get_by_role(Role::List).node()?.is(States::PARTIAL));
        assert_error_contains(rows.count(), "rows out of view that cannot be read");
        assert_error_contains(rows.last().click(), "rows out of view that cannot be read");
        Ok(())
    });
}

/// The driver caches the children of a large container, because GTK 3 lists them slowly.
#[test]
fn changes_in_a_large_container_are_detected() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let app = desktop.launch(Toolkit::Gtk3.form_options().args(["crowd", "2200"]))?;
        let apply_change = |button_name| {
            get_button(&app, button_name).invoke()?;
            expect_status_text(&app, button_name)
        };

        apply_change("Rename")?;
        assert!(get_button(&app, "Renamed").is_visible()?);
        assert!(!get_button(&app, "B1").is_visible()?);

        apply_change("Reorder")?;
        let first_and_last = app.get_by_text(TextMatch::regex("^B(0|2199)$"));
        assert_error_contains(first_and_last.click(), "0) button \"B2199\"");

        apply_change("Replace")?;
        assert!(get_button(&app, "New").is_visible()?);
        assert!(!get_button(&app, "B2").is_visible()?);
        Ok(())
    });
}
