//! Scrolling a control into view before it is clicked.

use std::time::Duration;

use super::fake_driver::{ScrollSupport, WINDOW_BOUNDS};
use super::fixture::{TestDesktop, expect_timeout};
use crate::protocol::{Rect, States};

const PANE_BOUNDS: Rect = Rect { height: 200, ..WINDOW_BOUNDS };
const SCROLL_BAR_WIDTH: i32 = 10;
const CONTENT_HEIGHT: i32 = 2000;

/// Creates a scroll pane with the button `Near` in view, and the button `Far` below the viewport.
fn create_scroll_pane(scroll_support: ScrollSupport) -> TestDesktop {
    let fixture = TestDesktop::new(
        "window Form\n scrollpane Pane\n  button Near\n  button Far\n  scrollbar Bar",
    );
    let mut driver = fixture.lock_driver();
    driver.scroll_support = scroll_support;
    driver.max_scroll_offset = CONTENT_HEIGHT - PANE_BOUNDS.height;
    driver.set_states("Pane", States::CLIPS);
    driver.get_control("Pane").bounds = PANE_BOUNDS;
    let x = PANE_BOUNDS.x + PANE_BOUNDS.width - SCROLL_BAR_WIDTH;
    driver.get_control("Bar").bounds = Rect { x, width: SCROLL_BAR_WIDTH, ..PANE_BOUNDS };
    driver.get_control("Near").is_scrolled = true;
    driver.get_control("Far").is_scrolled = true;
    driver.get_control("Far").bounds.y = PANE_BOUNDS.y + CONTENT_HEIGHT / 2;
    drop(driver);
    fixture
}

/// Asserts that a click on the button `name` lands on that button, inside the pane.
#[track_caller]
fn assert_click_reaches(fixture: &TestDesktop, name: &str) {
    fixture.get_button(name).click().unwrap();
    let mut driver = fixture.lock_driver();
    let id = driver.get_control(name).node.id;
    let [click_point] = driver.list_click_points()[..] else { panic!("expected one click") };
    assert!(driver.get_current_bounds(id).unwrap().contains(click_point));
    assert!(PANE_BOUNDS.contains(click_point));
}

#[test]
fn control_in_view_is_not_scrolled() {
    let fixture = create_scroll_pane(ScrollSupport::ScrollIntoView);
    assert_click_reaches(&fixture, "Near");
    assert_eq!(fixture.lock_driver().scroll_offset, 0);
}

#[test]
fn toolkit_scrolls_on_request() {
    assert_click_reaches(&create_scroll_pane(ScrollSupport::ScrollIntoView), "Far");
}

#[test]
fn scroll_bar_value_is_searched() {
    assert_click_reaches(&create_scroll_pane(ScrollSupport::SetValue), "Far");
}

#[test]
fn wheel_is_turned_if_the_scroll_bar_cannot_be_set() {
    assert_click_reaches(&create_scroll_pane(ScrollSupport::Wheel), "Far");
}

#[test]
fn control_above_the_viewport_is_scrolled_to() {
    for scroll_support in [ScrollSupport::SetValue, ScrollSupport::Wheel] {
        let fixture = create_scroll_pane(scroll_support);
        fixture.lock_driver().scroll_offset = CONTENT_HEIGHT / 2;
        assert_click_reaches(&fixture, "Near");
    }
}

#[test]
fn control_that_cannot_be_scrolled_to_is_not_clicked() {
    let fixture = create_scroll_pane(ScrollSupport::None);
    fixture.lock_driver().set_states("Bar", States::HIDDEN);

    let result = fixture.get_button("Far").timeout(Duration::ZERO).click();

    let expected = r#"button "Far" is out of view, and cannot be scrolled to"#;
    assert_eq!(expect_timeout(result), [expected]);
    assert_eq!(fixture.lock_driver().received_input, []);
}

#[test]
fn timeout_interrupts_scrolling() {
    let fixture = create_scroll_pane(ScrollSupport::Wheel);
    let result = fixture.get_button("Far").timeout(Duration::ZERO).click();
    assert_eq!(expect_timeout(result), [r#"button "Far" was still being scrolled into view"#]);
}
