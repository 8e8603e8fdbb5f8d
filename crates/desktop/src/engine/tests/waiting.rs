//! Retries, timeouts, strictness and cancellation.

use std::assert_matches;
use std::time::{Duration, Instant};

use super::fixture::{TestDesktop, expect_timeout};
use crate::cancellation::Cancellation;
use crate::engine::locator::expect;
use crate::error::Error;
use crate::protocol::{Role, States};

const OUTLINE: &str = "window Form\n button Save\n button Cancel";

#[test]
fn click_retries_until_the_control_appears() {
    let fixture = TestDesktop::new(OUTLINE);
    fixture.add_idle_steps(2);
    fixture.add_step(|driver| driver.get_control("Save").node.name = "Submit".into());

    fixture.get_button("Submit").click().unwrap();

    let driver = fixture.lock_driver();
    assert_eq!(driver.tree_read_count, 3);
    assert_eq!(driver.list_click_points().len(), 1);
}

#[test]
fn timeout_error_names_the_operation() {
    let fixture = TestDesktop::new(OUTLINE);
    let timeout = Duration::from_millis(30);
    let start_time = Instant::now();

    let error = fixture.get_button("Submit").timeout(timeout).click().unwrap_err();

    assert!(start_time.elapsed() >= timeout);
    let expected = r#"waited 30ms to click button named "Submit"
  - nothing matches, of these 2: "Save", "Cancel""#;
    assert_eq!(error.to_string(), expected);
}

#[test]
fn call_log_lists_each_distinct_reason_in_order() {
    let fixture = TestDesktop::new(OUTLINE);
    fixture.add_step(|driver| driver.set_states("Save", States::HIDDEN));
    fixture.add_idle_steps(1);
    fixture.add_step(|driver| driver.set_states("Save", States::DISABLED));

    let result = fixture.run_until_script_ends(|| fixture.get_button("Save").click());

    let expected = [r#"button "Save" is hidden"#, r#"button "Save" is disabled"#];
    assert_eq!(expect_timeout(result), expected);
}

#[test]
fn zero_timeout_makes_one_attempt() {
    let fixture = TestDesktop::new(OUTLINE);
    expect_timeout(fixture.get_button("Submit").timeout(Duration::ZERO).wait_for());
    assert_eq!(fixture.lock_driver().tree_read_count, 1);
    fixture.get_button("Save").timeout(Duration::ZERO).wait_for().unwrap();
}

#[test]
fn missing_window_is_reported_with_the_existing_titles() {
    let fixture = TestDesktop::new(OUTLINE);
    let result = fixture.desktop.window_titled("Settings").timeout(Duration::ZERO).wait_for();
    assert_eq!(expect_timeout(result), [r#"there is no such window, only "Form""#]);
    fixture.desktop.window_titled("Form").wait_for().unwrap();
}

#[test]
fn ambiguous_locator_fails_without_a_retry() {
    let fixture = TestDesktop::new(OUTLINE);
    let buttons = fixture.desktop.get_by_role(Role::Button);

    let result = buttons.click();

    assert_matches!(result, Err(Error::Ambiguous { count: 2, candidates, .. }) if candidates.len() == 2);
    assert_eq!(fixture.lock_driver().tree_read_count, 1);
    assert_eq!(fixture.lock_driver().received_input, []);
    buttons.first().click().unwrap();
}

#[test]
fn hidden_duplicate_is_not_ambiguous() {
    let fixture = TestDesktop::new("window Form\n button Save !HIDDEN\n button Save");
    let button = fixture.get_button("Save");
    button.click().unwrap();
    assert_matches!(button.including_hidden().click(), Err(Error::Ambiguous { .. }));
}

#[test]
fn count_does_not_wait_for_a_match() {
    let fixture = TestDesktop::new(OUTLINE);
    assert_eq!(fixture.get_button("Submit").count(), Ok(0));
    assert_eq!(fixture.lock_driver().tree_read_count, 1);
}

#[test]
fn assertion_retries_until_it_is_true() {
    let fixture = TestDesktop::new(OUTLINE);
    fixture.add_idle_steps(2);
    fixture.add_step(|driver| driver.set_states("Save", States::DISABLED));

    expect(&fixture.get_button("Save")).to_be_disabled().unwrap();

    assert_eq!(fixture.lock_driver().tree_read_count, 3);
}

#[test]
fn failed_assertion_is_not_reported_as_a_timeout() {
    let fixture = TestDesktop::new(OUTLINE);
    let button = fixture.get_button("Save").timeout(Duration::ZERO);
    assert_matches!(expect(&button).to_be_hidden(), Err(Error::Assertion(_)));
    assert_matches!(button.wait_for_hidden(), Err(Error::Timeout(_)));
}

#[test]
fn cancellation_stops_the_retries() {
    let fixture = TestDesktop::new(OUTLINE);
    fixture.add_idle_steps(2);

    let result = fixture.run_until_script_ends(|| fixture.get_button("Submit").wait_for());

    expect_timeout(result);
    assert_eq!(fixture.lock_driver().tree_read_count, 3);
}

#[test]
fn cancellation_applies_only_inside_its_scope() {
    let fixture = TestDesktop::new(OUTLINE);
    let cancellation = Cancellation::default();
    cancellation.cancel();
    expect_timeout(cancellation.scope(|| fixture.get_button("Submit").wait_for()));

    fixture.add_idle_steps(1);
    fixture.add_step(|driver| driver.get_control("Save").node.name = "Submit".into());
    fixture.get_button("Submit").wait_for().unwrap();
}
