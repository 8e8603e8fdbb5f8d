//! Third-party programs.

use std::fs;

use belljar::desktop::{Filter, Role, States, TextMatch, expect};

use super::fixture::{create_desktop, run_in_test_environment, run_on_desktop};
use crate::support::should_skip_without_programs;

fn automate_widget_factory(program: &str) {
    if should_skip_without_programs(&[program]) {
        return;
    }
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let app = desktop.launch(program)?;
        let window = app.window();
        window.move_to((40, 30))?;
        let get_enabled = |role| window.get_by_role(role).filter(!Filter::Is(States::DISABLED));
        let field = get_enabled(Role::Textbox).first();
        field.fill("Hello")?;
        field.type_text(", wörld")?;
        expect(&field).to_have_value("Hello, wörld")?;
        get_enabled(Role::SpinButton).first().fill("77")?;

        let checkboxes =
            get_enabled(Role::Checkbox).named("checkbutton").filter(!Filter::Is(States::MIXED));
        let checked = checkboxes.filter(Filter::Is(States::CHECKED));
        checked.uncheck()?;
        for checkbox in checkboxes.all()? {
            checkbox.check()?;
        }
        window.get_by_text(TextMatch::exact("Page 2")).click()?;
        expect(&checkboxes).to_have_count(0)?;
        window.get_by_text(TextMatch::exact("Page 1")).click()?;
        expect(&checked).to_have_count(2)
    });
}

#[test]
fn gtk3_widget_factory_can_be_automated() {
    automate_widget_factory("gtk3-widget-factory");
}

#[test]
fn gtk4_widget_factory_can_be_automated() {
    automate_widget_factory("gtk4-widget-factory");
}

#[test]
fn featherpad_changes_only_the_project() {
    if should_skip_without_programs(&["featherpad"]) {
        return;
    }
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let app = desktop.launch("featherpad")?;
        let editor = app.window().get_by_role(Role::Textbox).filter(Filter::Is(States::MULTILINE));
        editor.type_text("Grüße\nfrom a box")?;
        app.get_by_role(Role::MenuItem).named(TextMatch::exact("File")).click()?;
        app.get_by_role(Role::MenuItem).named(TextMatch::exact("Save As")).click()?;
        let dialog = app.window_titled("Save as");
        let note_path = std::env::current_dir().unwrap().join("note.txt");
        dialog.get_by_label("File name").fill(note_path.to_str().unwrap())?;
        dialog.get_by_role(Role::Button).named("Save").click()?;
        app.window_titled("note.txt").close()?;
        assert_eq!(app.wait_for_exit()?, Some(0));
        assert_eq!(fs::read_to_string(note_path).unwrap().trim_end(), "Grüße\nfrom a box");

        run_on_desktop(&desktop, "test -s ~/.config/featherpad/fp.conf");
        let home = std::env::home_dir().unwrap();
        let mut names: Vec<_> =
            fs::read_dir(&home).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, [".gitconfig", ".local", "app"]);
        assert!(!home.join(".local/share").exists());
        Ok(())
    });
}
