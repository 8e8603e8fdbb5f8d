//! The conditions that a control must meet before it receives input.

use std::time::Duration;

use super::fake_driver::{FakeDriver, MAIN_WINDOW, build_window};
use super::fixture::{TestDesktop, expect_timeout};
use crate::protocol::{InputEvent, Point, Role, States, WindowId, WindowInfo, WindowKind};

const OUTLINE: &str = "window Form\n button Save\n  text Caption\n img Overlay\n textbox Name";
const OTHER_WINDOW: WindowId = WindowId(2);

/// Asserts that a click sends no input and logs `expected_reason` after `block`, and that it
/// succeeds after `unblock`.
#[track_caller]
fn assert_click_is_blocked(
    block: impl FnOnce(&mut FakeDriver),
    expected_reason: &str,
    unblock: impl FnOnce(&mut FakeDriver),
) {
    let fixture = TestDesktop::new(OUTLINE);
    let button = fixture.get_button("Save");

    block(&mut fixture.lock_driver());
    assert_eq!(expect_timeout(button.timeout(Duration::ZERO).click()), [expected_reason]);
    assert_eq!(fixture.lock_driver().received_input, []);

    unblock(&mut fixture.lock_driver());
    button.click().unwrap();
    let mut driver = fixture.lock_driver();
    let centre = driver.get_control("Save").bounds.centre();
    assert_eq!(driver.list_click_points(), [centre]);
}

fn close_other_windows(driver: &mut FakeDriver) {
    driver.windows.retain(|window| window.id == MAIN_WINDOW);
}

#[test]
fn hidden_control_is_not_clicked() {
    assert_click_is_blocked(
        |driver| driver.set_states("Save", States::HIDDEN),
        r#"button "Save" is hidden"#,
        |driver| driver.set_states("Save", States::empty()),
    );
}

#[test]
fn disabled_control_is_not_clicked() {
    assert_click_is_blocked(
        |driver| driver.set_states("Save", States::DISABLED),
        r#"button "Save" is disabled"#,
        |driver| driver.set_states("Save", States::empty()),
    );
}

#[test]
fn moving_control_is_not_clicked() {
    assert_click_is_blocked(
        |driver| driver.drift = Point { x: 1, y: 0 },
        r#"button "Save" is moving"#,
        |driver| driver.drift = Point::default(),
    );
}

#[test]
fn control_under_an_unrelated_control_is_not_clicked() {
    assert_click_is_blocked(
        |driver| driver.hit_node = Some(driver.get_control("Overlay").node.id),
        r#"button "Save" is under img "Overlay""#,
        |driver| driver.hit_node = Some(driver.get_control("Caption").node.id),
    );
}

#[test]
fn control_under_another_window_is_not_clicked() {
    assert_click_is_blocked(
        |driver| driver.windows.push(build_window(OTHER_WINDOW, "Clock")),
        r#"button "Save" is under window "Clock""#,
        close_other_windows,
    );
}

#[test]
fn modal_dialog_blocks_a_click() {
    let dialog = WindowInfo {
        kind: WindowKind::Dialog,
        owner: Some(MAIN_WINDOW),
        is_modal: true,
        ..build_window(OTHER_WINDOW, "Question")
    };
    assert_click_is_blocked(
        |driver| driver.windows.push(dialog),
        r#"the modal window "Question" is open"#,
        close_other_windows,
    );
}

#[test]
fn open_menu_blocks_a_click() {
    let menu = WindowInfo { kind: WindowKind::Menu, ..build_window(OTHER_WINDOW, "") };
    assert_click_is_blocked(
        |driver| driver.windows.push(menu),
        "an open menu would receive the click; Escape closes it",
        close_other_windows,
    );
}

#[test]
fn inactive_window_is_raised_before_a_click() {
    assert_click_is_blocked(
        |driver| driver.windows[0].is_active = false,
        r#"window "Form" had to be raised"#,
        |driver| assert!(driver.windows[0].is_active),
    );
}

#[test]
fn disabled_control_can_be_hovered_over() {
    let fixture = TestDesktop::new("window Form\n button Save !DISABLED");
    fixture.get_button("Save").hover().unwrap();

    let mut driver = fixture.lock_driver();
    let centre = driver.get_control("Save").bounds.centre();
    assert_eq!(driver.received_input, [InputEvent::Move(centre)]);
}

#[test]
fn read_only_field_is_not_filled() {
    let fixture = TestDesktop::new(OUTLINE);
    let field = fixture.desktop.get_by_role(Role::Textbox);
    let result = field.timeout(Duration::ZERO).fill("Ada");
    assert_eq!(expect_timeout(result), [r#"textbox "Name" is read-only"#]);
    assert_eq!(field.value().unwrap(), "");

    fixture.lock_driver().set_states("Name", States::EDITABLE);
    field.fill("Ada").unwrap();
    assert_eq!(field.value().unwrap(), "Ada");
}

#[test]
fn check_waits_for_the_state_to_change() {
    let fixture = TestDesktop::new("window Form\n checkbox Agree");
    fixture.add_idle_steps(4);
    fixture.add_step(|driver| driver.set_states("Agree", States::CHECKED));

    fixture.desktop.get_by_role(Role::Checkbox).check().unwrap();

    let driver = fixture.lock_driver();
    assert_eq!(driver.tree_read_count, 5);
    assert_eq!(driver.list_click_points().len(), 1);
}
