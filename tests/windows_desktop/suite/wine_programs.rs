//! Driving the Win32 programs that come with Wine, in the guest and on the user's desktop.

use std::sync::Arc;
use std::time::Duration;
use std::{assert_matches, fs};

use belljar::desktop::{
    CaptureMode, Desktop, DesktopOptions, DriverEvent, DriverOptions, Error, KeyboardMode,
    LaunchOptions, Rect, Role, Runtime, Target, TextMatch, expect,
};
use belljar_sys::windows::process::ProcessHandle;
use parking_lot::Mutex;

use super::fixture::{
    assert_contains, fake_wsb, long_timeout_options, run_belljar, run_belljar_expecting_success,
    system_program_path, wait_until,
};
use super::test_app;
use crate::examples::list_command_lines;

crate::tests![
    notepad_saves_typed_text_in_the_guest,
    notepad_saves_typed_text_locally,
    common_controls_of_winecfg_can_be_operated,
    posted_keys_appear_in_a_window_screenshot,
    window_belongs_to_its_application_after_the_launchers_exit,
    uri_is_opened_by_its_registered_handler,
    element_refs_stay_valid_between_cli_commands,
    driver_is_restarted_after_it_is_killed,
    documented_commands_run,
];

fn local_options() -> DesktopOptions {
    DesktopOptions { runtime: Runtime::Local, ..long_timeout_options() }
}

fn notepad_saves_typed_text_in_the_guest() {
    let desktop = Desktop::create(long_timeout_options()).unwrap();
    edit_file_in_notepad(&desktop);
    assert!(!fake_wsb().guest_root().join("apps").exists(), "a system program must not be copied");

    let notepad = desktop.launch("notepad").unwrap();
    let Err(Error::Backend { cause, hint }) = notepad.get_by_role(Role::Textbox).tap() else {
        panic!("the tap should have failed, because Wine has no touchscreen");
    };
    assert_contains(&cause, "no touchscreen");
    assert_contains(&hint.unwrap(), &format!("wsb connect --id {}", desktop.sandbox_id()));
}

fn notepad_saves_typed_text_locally() {
    let desktop = Desktop::create(local_options()).unwrap();
    assert_eq!(desktop.backend_name(), "windows@local");
    assert_eq!(fake_wsb().count_calls(""), 0);
    edit_file_in_notepad(&desktop);
}

fn edit_file_in_notepad(desktop: &Desktop) {
    let path = std::path::absolute("note.txt").unwrap();
    fs::write(&path, "\u{feff}old").unwrap();
    let notepad = desktop
        .launch(LaunchOptions::from(system_program_path("notepad.exe")).args([&path]))
        .unwrap();
    let window = notepad.window();
    let editor = window.get_by_role(Role::Textbox);
    expect(&editor).to_have_value("old").unwrap();
    editor.fill("one\ntwo ").unwrap();
    editor.type_text("Three, é日!").unwrap();
    expect(&editor).to_have_value("one\ntwo Three, é日!").unwrap();

    window.close().unwrap();
    let save_dialog = notepad.get_by_role(Role::Dialog);
    expect(&save_dialog.get_by_text("has been modified")).to_be_visible().unwrap();
    assert!(notepad.windows().unwrap()[1].is_modal);
    save_dialog.get_by_role(Role::Button).named("Cancel").invoke().unwrap();
    save_dialog.wait_for_hidden().unwrap();
    window.close().unwrap();
    save_dialog.get_by_role(Role::Button).named("Yes").click().unwrap();
    assert_eq!(notepad.wait_for_exit(), Ok(Some(0)));
    assert_eq!(fs::read_to_string(path).unwrap(), "\u{feff}one\r\ntwo Three, é日!");
}

/// winecfg saves nothing unless OK or Apply is pressed.
fn common_controls_of_winecfg_can_be_operated() {
    let desktop = Desktop::create(long_timeout_options()).unwrap();
    let winecfg = desktop.launch("winecfg").unwrap();
    let locate = |role, name: &str| winecfg.get_by_role(role).named(name);
    expect(&locate(Role::Button, "Apply")).to_be_disabled().unwrap();
    expect(&locate(Role::Option, "Default Settings")).to_be_visible().unwrap();
    let version_combo_box = winecfg.get_by_label("Windows Version:");
    version_combo_box.select_option("Windows 2000").unwrap();
    assert_eq!(version_combo_box.value().unwrap(), "Windows 2000");
    expect(&locate(Role::Button, "Apply")).to_be_enabled().unwrap();

    locate(Role::Tab, "Graphics").select().unwrap();
    expect(&version_combo_box).to_be_hidden().unwrap();
    let width_field = winecfg.get_by_role(Role::Textbox).first();
    expect(&width_field).to_be_disabled().unwrap();
    locate(Role::Checkbox, "Emulate a virtual desktop").check().unwrap();
    width_field.fill("777").unwrap();
    let resolution_slider = winecfg.get_by_role(Role::Slider);
    resolution_slider.fill("1").unwrap();
    expect(&winecfg.get_by_role(Role::Textbox).last()).to_have_value("120").unwrap();

    locate(Role::Tab, "Drives").invoke().unwrap();
    locate(Role::Option, "Z:").select().unwrap();
    expect(&winecfg.get_by_label("Path:")).to_have_value("/").unwrap();
    winecfg.get_by_test_id("2").named("Cancel").click().unwrap();
    winecfg.wait_for_exit().unwrap();
}

fn posted_keys_appear_in_a_window_screenshot() {
    let driver = DriverOptions {
        keyboard: KeyboardMode::Posted,
        capture_mode: CaptureMode::Window,
        ..DriverOptions::default()
    };
    let desktop = Desktop::create(DesktopOptions { driver, ..local_options() }).unwrap();
    let window = desktop.launch("notepad").unwrap().window();
    window.move_to((40, 50)).unwrap();
    window.resize(400, 300).unwrap();
    let blank_screenshot = window.screenshot().unwrap();
    assert_eq!(blank_screenshot.area, Rect { x: 40, y: 50, width: 400, height: 300 });

    let editor = window.get_by_role(Role::Textbox);
    editor.type_text("Posted é\nlinex").unwrap();
    editor.press("Backspace").unwrap();
    editor.press("Control+Home").unwrap();
    editor.type_text(">").unwrap();
    expect(&editor).to_have_value(">Posted é\nline").unwrap();
    wait_until("the screenshot shows the text", || {
        window.screenshot().unwrap() != blank_screenshot
    });
    assert!(desktop.screenshot().unwrap().area.contains((439, 349).into()));
}

fn window_belongs_to_its_application_after_the_launchers_exit() {
    test_app::install_at(r"out\launcher.exe");
    let notepad_path = system_program_path("notepad.exe");
    let desktop = Desktop::create(long_timeout_options()).unwrap();
    let options =
        test_app::build_indirect_launch(r"out\launcher.exe", &[notepad_path.to_str().unwrap()]);
    let first = desktop.launch(options.clone()).unwrap();
    let second = desktop.launch(options).unwrap();
    let [window] = &first.windows().unwrap()[..] else {
        panic!("each application should have one window");
    };
    assert_eq!(window.program, "notepad.exe");
    assert_ne!(window.pid(), Some(first.pid()));
    first.get_by_role(Role::Textbox).type_text("behind").unwrap();
    assert_eq!(first.get_by_role(Role::Textbox).value().unwrap(), "behind");
    assert_eq!(second.get_by_role(Role::Textbox).value().unwrap(), "");

    desktop.attach(Target::Pid(window.pid().unwrap())).unwrap().close().unwrap();
    first.wait_for_exit().unwrap();
    assert_eq!(second.windows().unwrap().len(), 1);
}

fn uri_is_opened_by_its_registered_handler() {
    let desktop = Desktop::create(long_timeout_options()).unwrap();
    // All test runs share Wine's registry, so the scheme has a unique name.
    let scheme = format!("belljar-test-{}", desktop.sandbox_id());
    let options = LaunchOptions::uri(format!("{scheme}:page"));
    let key = windows_registry::CLASSES_ROOT.create(&scheme).unwrap();
    key.set_string("URL Protocol", "").unwrap();
    key.create(r"shell\open\command").unwrap().set_string("", "winver.exe").unwrap();
    let result =
        desktop.launch(options.clone().target(Target::Title(TextMatch::from("About Wine"))));
    windows_registry::CLASSES_ROOT.remove_tree(&scheme).unwrap();

    assert_eq!(result.unwrap().windows().unwrap()[0].program, "winver.exe");
    assert_matches!(desktop.launch(options).err(), Some(Error::Launch { .. }));
}

fn element_refs_stay_valid_between_cli_commands() {
    for (runtime, policy_flags) in [("sandbox", &["--net-block"][..]), ("local", &[])] {
        let run_subcommand = |arguments: &[&str]| {
            run_belljar_expecting_success(&[&["desktop", "--runtime", runtime], arguments].concat())
        };
        assert_contains(
            &run_subcommand(&[&["launch"], policy_flags, &["notepad"]].concat()),
            "Notepad",
        );
        let tree = run_subcommand(&["tree"]);
        let textbox_line = tree.lines().find(|line| line.contains("textbox")).unwrap();
        let (_, line_suffix) = textbox_line.split_once("ref=").unwrap();
        let element_ref = &line_suffix[..6];
        run_subcommand(&["fill", "--ref", element_ref, "kept"]);
        assert_eq!(run_subcommand(&["value", "--ref", element_ref]), "kept");
        run_subcommand(&["stop"]);
        assert!(!run_belljar(&["desktop", "--runtime", runtime, "tree"]).status.success());
    }
}

fn driver_is_restarted_after_it_is_killed() {
    let events = Arc::new(Mutex::new(Vec::new()));
    let handler_events = Arc::clone(&events);
    let handler = Arc::new(move |event: &DriverEvent| handler_events.lock().push(event.clone()));
    let desktop =
        Desktop::create(DesktopOptions { on_traffic: Some(handler), ..long_timeout_options() })
            .unwrap();
    let editor = desktop.launch("notepad").unwrap().get_by_role(Role::Textbox);
    let first_event = events.lock()[0].clone();
    let DriverEvent::Started(driver_pid) = first_event else {
        panic!("the first event is {first_event:?}");
    };
    ProcessHandle::open_for_terminate(driver_pid).unwrap().terminate().unwrap();
    wait_until("the driver's exit is reported", || {
        events.lock().iter().any(|event| matches!(event, DriverEvent::Stopped(_)))
    });
    editor.hover().unwrap();

    // The picker, which is the only helper job that callers may start, sees the same control.
    assert_matches!(desktop.guest_helper().start("mirror").err(), Some(Error::Invalid(_)));
    let picker = desktop.guest_helper().start("picker").unwrap();
    let line = picker.next_line(Duration::from_secs(60)).unwrap().unwrap();
    drop(picker);
    let report: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!(report["control"]["ref"], editor.node().unwrap().id.to_string());
}

fn documented_commands_run() {
    fs::create_dir("build").unwrap();
    fs::copy(system_program_path("winver.exe"), r"build\MyApp.exe").unwrap();
    let page = include_str!("../../../docs/windows-desktop.md");
    let mut outputs = Vec::new();
    for command_line in list_command_lines(page) {
        let arguments: Vec<_> = command_line.split(' ').collect();
        // `doctor` fails here, because Sandboxie is not installed.
        outputs.push(if arguments[0] == "doctor" {
            String::from_utf8(run_belljar(&arguments).stdout).unwrap()
        } else {
            run_belljar_expecting_success(&arguments)
        });
    }
    assert_contains(&outputs[0], "of MyApp.exe");
    assert!(outputs[1].starts_with("clicked"), "{outputs:?}");
    assert!(!run_belljar(&["desktop", "tree"]).status.success());
    assert_contains(&outputs[3], "Windows edition");
    assert_contains(&fs::read_to_string("FILE").unwrap(), "wsb < start");
}
