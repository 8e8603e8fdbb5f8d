use belljar::desktop::*;

pub fn recorded() -> Result<()> {
    let desktop = Desktop::create(Runtime::Sandbox)?;
    desktop.launch(LaunchOptions::executable("/usr/bin/python3").args(["gtk_form.py", "3"]))?;
    desktop.get_by_test_id("name-field").click()?;
    desktop.get_by_test_id("name-field").type_text("Adaa")?;
    desktop.get_by_test_id("name-field").press("Backspace")?;
    desktop.get_by_role(Role::Textbox).named("Secret").click()?;
    desktop.get_by_role(Role::Textbox).named("Secret").fill(&std::env::var("SECRET_1").expect("set SECRET_1"))?;
    desktop.get_by_role(Role::Checkbox).named("Agree").check()?;
    desktop.get_by_role(Role::MenuItem).named("File").click()?;
    desktop.get_by_role(Role::MenuItem).named("Ping").click()?;
    desktop.get_by_role(Role::Button).named("Same").nth(3).click()?;
    expect(&desktop.get_by_test_id("name-field")).to_have_value("Ada")?;
    expect(&desktop.get_by_text("Status: same 3")).to_be_visible()?;
    desktop.dispose()
}
