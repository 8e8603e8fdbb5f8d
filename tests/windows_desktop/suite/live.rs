//! The tests that Wine cannot run.
//!
//! They use the real desktop, or a real Windows Sandbox if `BELLJAR_TEST_SANDBOX` is `1`.

use std::path::Path;
use std::time::Duration;
use std::{assert_matches, env, fs};

use belljar::desktop::{
    AppControl, Desktop, DesktopOptions, Error, LaunchOptions, Role, Runtime, Target, expect,
};
use belljar::{Network, Policy};

use super::fixture::{assert_contains, long_timeout_options, system_program_path, write_file};
use super::test_app;

crate::tests![
    wpf_window_is_operated_through_ui_automation,
    virtualized_list_can_be_counted_only_in_view,
    button_receives_touch_or_pen_input,
    packaged_application_is_activated,
    swing_window_is_operated_through_the_access_bridge,
];

const FORM_SCRIPT: &str = include_str!("../programs/form.ps1");
const LISTS_SCRIPT: &str = include_str!("../programs/lists.ps1");

/// `network` applies only in Windows Sandbox.
fn create_desktop(network: Network) -> Desktop {
    let options = if env::var_os("BELLJAR_TEST_SANDBOX").is_some_and(|value| value == "1") {
        let policy = Policy { network, ..Policy::default() };
        DesktopOptions { guest_app_control: AppControl::Off, policy, ..long_timeout_options() }
    } else {
        DesktopOptions { runtime: Runtime::Local, ..long_timeout_options() }
    };
    Desktop::create(options).unwrap()
}

/// A script in an environment variable needs no file in the guest, and no execution policy.
fn build_powershell_launch(script: &str) -> LaunchOptions {
    let powershell = system_program_path(r"WindowsPowerShell\v1.0\powershell.exe");
    LaunchOptions::from(powershell)
        .args(["-NoProfile", "-Sta", "-Command", "Invoke-Expression $env:FORM"])
        .env("FORM", script)
}

/// Copies a JDK without its `jmods` directory, which is large and unused at run time.
fn copy_jdk(source: &Path, destination: &Path) {
    fs::create_dir_all(destination).unwrap();
    for entry in fs::read_dir(source).unwrap() {
        let name = entry.unwrap().file_name();
        let source_path = source.join(&name);
        if source_path.is_file() {
            fs::copy(source_path, destination.join(name)).unwrap();
        } else if source_path.is_dir() && name != "jmods" {
            copy_jdk(&source_path, &destination.join(name));
        }
    }
}

fn wpf_window_is_operated_through_ui_automation() {
    let desktop = create_desktop(Network::Open);
    let form = desktop.launch(build_powershell_launch(FORM_SCRIPT)).unwrap();
    form.get_by_label("Name").fill("Ada é").unwrap();
    form.get_by_role(Role::Checkbox).named("Subscribe").check().unwrap();
    form.get_by_role(Role::Combobox).select_option("Green").unwrap();
    form.get_by_role(Role::Slider).fill("7").unwrap();
    form.get_by_test_id("Save").click().unwrap();
    expect(&form.get_by_test_id("Status")).to_have_text("Ada é True Green 7").unwrap();
    form.get_by_role(Role::Button).named("Ask").invoke().unwrap();
    form.window_titled("Question").get_by_role(Role::Button).named("OK").click().unwrap();
    expect(&form.get_by_test_id("Status")).to_have_text("answered").unwrap();
}

fn virtualized_list_can_be_counted_only_in_view() {
    let desktop = create_desktop(Network::Open);
    let application = desktop.launch(build_powershell_launch(LISTS_SCRIPT)).unwrap();
    let locate_rows = |list_id| application.get_by_test_id(list_id).get_by_role(Role::Option);
    expect(&locate_rows("Whole")).to_have_count(100).unwrap();
    assert_matches!(locate_rows("Virtual").count(), Err(Error::Invalid(_)));
    assert_matches!(locate_rows("Virtual").in_view().count(), Ok(1..100));
}

fn button_receives_touch_or_pen_input() {
    let desktop = create_desktop(Network::Blocked);
    let form = desktop.launch(build_powershell_launch(FORM_SCRIPT)).unwrap();
    let button = form.get_by_test_id("Pad");
    let status = form.get_by_test_id("Status");
    button.tap().unwrap();
    expect(&status).to_have_text("Touch").unwrap();

    let centre = button.bounds().unwrap().unwrap().centre();
    let window_bounds = form.window().bounds().unwrap();
    form.window().pen().tap((centre.x - window_bounds.x, centre.y - window_bounds.y)).unwrap();
    expect(&status).to_have_text("Stylus").unwrap();
}

fn packaged_application_is_activated() {
    const SETTINGS_APP_ID: &str =
        "windows.immersivecontrolpanel_cw5n1h2txyewy!microsoft.windows.immersivecontrolpanel";
    let desktop = create_desktop(Network::Open);
    let error = desktop.launch(LaunchOptions::app_id("Absent_8wekyb3d8bbwe!App")).err().unwrap();
    assert_contains(&error.to_string(), "0x80073CF1");

    let by_app_id = LaunchOptions::app_id(SETTINGS_APP_ID);
    let by_uri =
        LaunchOptions::uri("ms-settings:about").target(Target::Program("SystemSettings".into()));
    for options in [by_app_id, by_uri] {
        let settings = desktop.launch(options).unwrap();
        expect(&settings.get_by_role(Role::Textbox).first()).to_be_visible().unwrap();
        settings.close().unwrap();
    }
}

/// The application has the layout of jpackage: a launcher that starts the JVM as a second process.
fn swing_window_is_operated_through_the_access_bridge() {
    let jdk = env::var_os("JAVA_HOME").expect("JAVA_HOME must be a JDK of version 11 or later");
    copy_jdk(Path::new(&jdk), Path::new(r"app\runtime"));
    test_app::install_at(r"app\form.exe");
    write_file(r"app\Form.java", include_str!("../programs/Form.java"));
    let desktop = create_desktop(Network::Open);
    let options =
        test_app::build_launch(r"app\form.exe", &["spawn", r"runtime\bin\javaw.exe", "Form.java"]);
    let form = desktop.launch(options.cwd("app").window_timeout(Duration::from_secs(120))).unwrap();

    form.get_by_label("Name").fill("Ada é").unwrap();
    form.get_by_role(Role::Checkbox).named("Subscribe").check().unwrap();
    form.get_by_role(Role::Combobox).select_option("Green").unwrap();
    assert_eq!(form.get_by_role(Role::Slider).value().unwrap(), "7");
    form.get_by_role(Role::Button).named("Save").click().unwrap();
    expect(&form.get_by_text("Ada é true Green")).to_be_visible().unwrap();
    form.get_by_role(Role::Button).named("Ask").invoke().unwrap();
    form.window_titled("Question").get_by_role(Role::Button).named("OK").click().unwrap();
    expect(&form.get_by_text("answered")).to_be_visible().unwrap();
}
