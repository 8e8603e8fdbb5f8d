//! The events that a program receives from the keyboard, mouse, touchscreen and pen.

use std::path::Path;
use std::time::Duration;

use belljar::desktop::{
    Application, Button, ClickOptions, Desktop, DesktopOptions, LaunchOptions, Modifier, Result,
    Role, TextMatch, expect,
};

use super::fixture::{
    SHORT_TIMEOUT, assert_error_contains, create_desktop, expect_status_text, get_button,
    long_timeout_options, options_for_id, python_launch_options, run_in_test_environment,
};
use super::toolkit::Toolkit;
use crate::support::{should_skip_without, should_skip_without_programs, wait_until};

/// Launches probe.py, whose window title describes the last event that the program received.
fn launch_probe(desktop: &Desktop) -> Result<Application> {
    let app = desktop.launch(python_launch_options("probe.py"))?;
    app.window().move_to((50, 30))?;
    Ok(app)
}

fn wait_for_event(probe: &Application, description: &str) -> Result<()> {
    probe.window_titled(TextMatch::exact(description)).wait_for()?;
    Ok(())
}

#[test]
fn program_receives_every_kind_of_mouse_event() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let probe = launch_probe(&desktop)?;
        let pad = probe.get_by_test_id("pad");
        pad.hover()?;
        wait_for_event(&probe, "hover")?;
        for _ in 0..4 {
            pad.click()?;
            let title = probe.window().title()?;
            assert_eq!(title, "button 1 x1 ", "consecutive clicks must not be a double click");
        }
        pad.right_click()?;
        wait_for_event(&probe, "button 3 x1")?;
        pad.double_click()?;
        wait_for_event(&probe, "button 1 x2")?;
        pad.click_with(&ClickOptions {
            button: Button::Middle,
            modifiers: vec![Modifier::Shift, Modifier::Alt],
            ..ClickOptions::default()
        })?;
        wait_for_event(&probe, "button 2 x1 <Shift><Alt>")?;
        pad.scroll(0, -1)?;
        wait_for_event(&probe, "wheel up")?;
        probe.window().mouse().wheel(1, 0)?;
        wait_for_event(&probe, "wheel right")?;
        get_button(&probe, "Source").drag_to(&probe.get_by_text("Target"))?;
        wait_for_event(&probe, "dropped cargo")?;
        assert_error_contains(pad.tap(), "this desktop has no touchscreen");
        Ok(())
    });
}

#[test]
fn click_waits_until_the_control_stops_moving() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let probe = launch_probe(&desktop)?;
        get_button(&probe, "Start").click()?;
        get_button(&probe, "Runner").click()?;
        probe.window_titled("caught at").wait_for()?;
        Ok(())
    });
}

#[test]
fn busy_program_without_ping_support_receives_the_typed_text() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let app = desktop.launch(python_launch_options("laggard.py"))?;
        // The keyboard has fewer than 60 unused keycodes.
        let text: String = ('\u{4e00}'..).take(60).collect();
        app.window().keyboard().type_text(&text)?;
        expect(&app.get_by_role(Role::Textbox)).to_have_value(&text)
    });
}

#[test]
fn program_receives_touch_gestures_and_pen_pressure() {
    let has_dummy_driver = Path::new("/usr/lib/xorg/modules/drivers/dummy_drv.so").exists();
    if should_skip_without("Xorg's dummy driver", has_dummy_driver) {
        return;
    }
    run_in_test_environment(|| {
        let desktop = Desktop::create(DesktopOptions {
            touch: true,
            screen: Some((1280, 800)),
            ..long_timeout_options()
        })?;
        let probe = launch_probe(&desktop)?;
        let touchscreen = probe.window().touchscreen();
        touchscreen.tap((120, 80))?;
        wait_for_event(&probe, "touch 120,80")?;
        touchscreen.pinch((300, 200), 100, 300)?;
        wait_for_event(&probe, "zoom 3.0")?;
        touchscreen.hold((200, 200), Duration::from_secs(2))?;
        wait_for_event(&probe, "held")?;

        let pen = probe.window().pen();
        let stroke = [((100, 100).into(), 0.2), ((150, 120).into(), 0.6), ((200, 140).into(), 1.0)];
        pen.stroke(&stroke)?;
        wait_for_event(&probe, "pen [0.2, 0.6, 1.0]")?;
        get_button(&probe, "Source").tap()?;
        wait_for_event(&probe, "pressed")?;
        assert_error_contains(pen.stroke(&[((1, 1).into(), 2.0)]), "from 0 to 1");

        // Xorg's input driver accepts only one connection, which all clients must share.
        let second_client = Desktop::create(options_for_id(desktop.sandbox_id()))?;
        second_client.window_titled("pressed").touchscreen().tap((30, 40))?;
        wait_for_event(&probe, "touch 30,40")?;
        assert_eq!(desktop.screenshot()?.area.width, 1280);
        Ok(())
    });
}

#[test]
fn covered_window_is_raised_before_input() {
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let lower = desktop.launch(Toolkit::Gtk3.form_options())?;
        let upper = desktop.launch(Toolkit::Gtk3.form_options())?;
        get_button(&lower, "Count").click()?;
        expect_status_text(&lower, "count 1")?;
        expect_status_text(&upper, "ready")?;
        upper.get_by_label("Name").type_text("upper")?;
        lower.window().keyboard().press("Space")?;
        expect_status_text(&lower, "count 2")?;
        assert_eq!(upper.get_by_label("Name").value()?, "upper");
        Ok(())
    });
}

#[test]
fn program_without_accessibility_is_automated_through_ocr() {
    if should_skip_without_programs(&["xterm", "tesseract"]) {
        return;
    }
    run_in_test_environment(|| {
        let desktop = create_desktop()?;
        let script =
            "echo; echo ' Greetings from below'; read line; echo \"$line\" > typed; sleep 600";
        let terminal = desktop.launch(
            LaunchOptions::executable("xterm")
                .args(["-fa", "DejaVu Sans Mono", "-fs", "12"])
                .args(["-e", "sh", "-c", script]),
        )?;
        let result = terminal.get_by_text("Greetings").timeout(SHORT_TIMEOUT).click();
        assert_error_contains(result, "text can be read from its pixels");
        terminal.get_by_pixel_text("from below").wait_for()?;
        let lines = terminal.window().read_text()?;
        assert!(lines.iter().any(|line| line.text == "Greetings from below"));
        terminal.window().keyboard().type_text("Hello, World!\n")?;
        wait_until("the script has written the typed line", || {
            std::fs::read("typed").is_ok_and(|contents| contents == b"Hello, World!\n")
        });

        let form = desktop.launch(Toolkit::Gtk3.form_options())?;
        form.window().get_by_pixel_text("Count").click()?;
        expect_status_text(&form, "count 1")
    });
}
