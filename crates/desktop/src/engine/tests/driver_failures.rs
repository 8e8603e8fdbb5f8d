//! A driver, or a program, that fails or does not respond.

use std::assert_matches;
use std::time::Duration;

use super::fixture::{Fault, TestDesktop, expect_timeout};
use crate::driver_event::DriverEvent;
use crate::error::{Error, UnavailableReason};
use crate::protocol::DriverError;

const OUTLINE: &str = "window Form\n button Save";

#[test]
fn unresponsive_driver_causes_a_timeout() {
    let fixture = TestDesktop::new(OUTLINE);
    fixture.inject_fault("trees", Fault::Hang);
    let result = fixture.get_button("Save").timeout(Duration::ZERO).count();
    assert_eq!(expect_timeout(result), ["the desktop does not respond"]);
}

/// This test waits for the engine's hang threshold of two seconds.
#[test]
fn hung_driver_is_replaced() {
    let fixture = TestDesktop::new(OUTLINE);
    let button = fixture.get_button("Save");
    fixture.inject_fault("trees", Fault::Hang);
    expect_timeout(button.timeout(Duration::ZERO).count());

    assert_eq!(button.count(), Ok(1));
    assert_eq!(fixture.count_driver_starts(), 2);
}

#[test]
fn late_response_is_discarded() {
    let fixture = TestDesktop::new(OUTLINE);
    fixture.inject_fault("trees", Fault::RespondLate);
    assert_eq!(fixture.get_button("Save").count(), Ok(1));
    assert_eq!(fixture.count_driver_starts(), 1);
}

#[test]
fn unacknowledged_input_is_not_sent_again() {
    let fixture = TestDesktop::new(OUTLINE);
    fixture.inject_fault("input", Fault::RespondLate);
    assert_eq!(
        expect_timeout(fixture.get_button("Save").click()),
        ["the desktop does not respond"]
    );
    assert_eq!(fixture.lock_driver().list_click_points().len(), 1);
}

#[test]
fn query_is_repeated_after_a_crash() {
    let fixture = TestDesktop::new(OUTLINE);
    fixture.inject_fault("trees", Fault::Crash);
    assert_eq!(fixture.get_button("Save").count(), Ok(1));
    assert_eq!(fixture.count_driver_starts(), 2);
}

#[test]
fn input_is_not_repeated_after_a_crash() {
    let fixture = TestDesktop::new(OUTLINE);
    let button = fixture.get_button("Save");
    fixture.inject_fault("input", Fault::Crash);

    let result = button.click();

    assert_matches!(result, Err(Error::Backend { cause, .. }) if cause.contains("fake driver output"));
    assert_eq!(fixture.count_events(|event| *event == DriverEvent::RequestSent("input")), 1);
    button.click().unwrap();
}

#[test]
fn driver_is_restarted_at_most_three_times() {
    let fixture = TestDesktop::new(OUTLINE);
    let button = fixture.get_button("Save");
    for _ in 0..3 {
        fixture.inject_fault("trees", Fault::Crash);
    }
    assert_eq!(button.count(), Ok(1));

    fixture.inject_fault("trees", Fault::Crash);
    assert_matches!(button.count(), Err(Error::Backend { cause, .. }) if cause.contains("3 restarts"));
    assert_eq!(fixture.count_driver_starts(), 4);
}

#[test]
fn unresponsive_program_is_not_mistaken_for_an_absent_control() {
    let fixture = TestDesktop::new(OUTLINE);
    let button = fixture.get_button("Submit").timeout(Duration::ZERO);
    button.wait_for_hidden().unwrap();

    fixture.lock_driver().tree_error = Some(DriverError::NoResponse);
    assert_eq!(expect_timeout(button.wait_for_hidden()), [r#"window "Form" does not respond"#]);
}

#[test]
fn driver_failure_is_not_retried() {
    let fixture = TestDesktop::new(OUTLINE);
    fixture.lock_driver().tree_error = Some(DriverError::failed("bus closed"));
    assert_eq!(fixture.get_button("Save").click(), Err(Error::backend("bus closed")));
    assert_eq!(fixture.lock_driver().tree_read_count, 1);
}

#[test]
fn calls_fail_after_dispose() {
    let fixture = TestDesktop::new(OUTLINE);
    let button = fixture.get_button("Save");
    button.wait_for().unwrap();

    fixture.desktop.dispose().unwrap();

    assert_matches!(
        button.wait_for(),
        Err(Error::SandboxUnavailable { reason: UnavailableReason::Disposed, .. })
    );
}
