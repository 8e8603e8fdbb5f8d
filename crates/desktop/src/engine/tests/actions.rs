//! Actions as data.

use std::assert_matches;
use std::time::Duration;

use serde_json::json;

use super::fake_driver::WINDOW_BOUNDS;
use super::fixture::TestDesktop;
use crate::engine::action::ActionOutput;
use crate::engine::locator::LocatorAction;
use crate::engine::surface::SurfaceAction;
use crate::error::{Error, Result};
use crate::protocol::{InputEvent, Point};

const OUTLINE: &str = "window Form\n button Save\n button Trash";

#[test]
fn deserialized_actions_can_be_performed() {
    let fixture = TestDesktop::new(OUTLINE);
    let perform_json = |json| {
        let action: LocatorAction<String> = serde_json::from_value(json).unwrap();
        let action = action.try_map_target(|name| Result::<_>::Ok(fixture.get_button(&name)))?;
        fixture.get_button("Save").perform_action(&action)
    };
    assert_eq!(perform_json(json!("count")), Ok(ActionOutput::Count(1)));
    assert_eq!(perform_json(json!("text")), Ok(ActionOutput::Text("Save".into())));
    let assertion = json!({ "expect": { "condition": "visible", "wanted": true } });
    assert_eq!(perform_json(assertion), Ok(ActionOutput::None));

    assert_eq!(perform_json(json!({ "dragTo": "Trash" })), Ok(ActionOutput::None));
    let mut driver = fixture.lock_driver();
    let drop_point = driver.get_control("Trash").bounds.centre();
    assert!(driver.received_input.contains(&InputEvent::Move(drop_point)));
}

#[test]
fn surface_action_serializes_to_its_rpc_form() {
    let action = SurfaceAction::Hold { position: (1, 2).into(), duration: Duration::from_secs(3) };
    let expected = json!({ "hold": { "at": { "x": 1, "y": 2 }, "duration": 3000 } });
    assert_eq!(serde_json::to_value(&action).unwrap(), expected);
    assert_eq!(serde_json::from_value::<SurfaceAction>(expected).unwrap(), action);
}

#[test]
fn points_on_a_window_are_relative_to_its_origin() {
    let fixture = TestDesktop::new(OUTLINE);
    let point = Point { x: 5, y: 7 };
    fixture.desktop.mouse().move_to(point).unwrap();
    fixture.desktop.window_titled("Form").mouse().move_to(point).unwrap();

    let expected = [point, WINDOW_BOUNDS.origin().plus(point)].map(InputEvent::Move);
    assert_eq!(fixture.lock_driver().received_input, expected);
}

#[test]
fn touch_requires_a_window() {
    let fixture = TestDesktop::new(OUTLINE);
    let action = SurfaceAction::Tap(Point::default());
    assert_matches!(fixture.desktop.perform_surface_action(&action), Err(Error::Invalid(_)));
    fixture.desktop.window_titled("Form").perform_surface_action(&action).unwrap();
}
