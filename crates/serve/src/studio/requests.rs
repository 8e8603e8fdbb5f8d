//! The requests of a page. `assets/connection.js` declares the same types for the page.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use belljar_desktop::{Button, ClickOptions, LocatorSuggestion, Modifier, Point, Selector};
use serde::Deserialize;
use serde_json::{Value, json};

use super::codegen::Language;
use super::mouse_press::MousePress;
use super::parse::parse_locator;
use super::state::StudioState;

/// Short, because the user is waiting and can repeat the request.
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
const TREE_BUDGET_BYTES: usize = 60_000;
const MAX_HIGHLIGHTS: usize = 200;

type RequestResult = Result<Value, Box<dyn Error>>;

#[derive(Deserialize)]
struct RequestEnvelope {
    id: u64,
    /// Parsed separately, so that the response to an invalid request has its `id`.
    request: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum PageRequest {
    GetDesktopInfo,
    GetTree,
    /// Suggests a locator for the control at this position.
    SuggestLocatorAt(Point),
    /// Suggests a locator for the control with this ref.
    SuggestLocatorForRef(String),
    /// Finds the matches of a locator in the SDK's syntax.
    EvaluateLocator(String),
    /// Launches this command line.
    Launch(String),
    MouseMove(Point),
    MouseDown {
        position: Point,
        button: Button,
        modifiers: Vec<Modifier>,
        count: u8,
    },
    MouseUp(Point),
    MouseWheel {
        position: Point,
        right: i32,
        down: i32,
    },
    TypeText(String),
    PressKeys(String),
    /// Records an assertion of the current state of the control at this position.
    RecordAssertion(Point),
    SetRecording(bool),
    RemoveLastAction,
    /// Removes all recorded actions except launches.
    ClearActions,
}

/// Executes the requests of one page.
pub struct RequestHandler {
    state: Arc<StudioState>,
    mouse_press: Option<MousePress>,
}

impl RequestHandler {
    pub fn new(state: Arc<StudioState>) -> Self {
        Self { state, mouse_press: None }
    }

    /// Executes the request in `message`. The response includes the recording if that has changed.
    pub fn handle_message(&mut self, message: &str) -> String {
        let RequestEnvelope { id, request } = match serde_json::from_str(message) {
            Ok(envelope) => envelope,
            Err(error) => {
                return json!({ "error": format!("invalid request: {error}") }).to_string();
            }
        };
        let previous_recorder = self.state.recorder.lock().clone();
        let mut response = match self.execute_request(request) {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(error) => json!({ "id": id, "error": error.to_string() }),
        };
        if *self.state.recorder.lock() != previous_recorder {
            response["recording"] = self.serialize_recording();
        }
        response.to_string()
    }

    /// Releases the mouse button, if the page holds one down, without recording anything.
    pub fn release_mouse_button(&mut self) -> belljar_desktop::Result<()> {
        match self.mouse_press.take() {
            Some(mouse_press) => mouse_press.send_up(&self.state.desktop),
            None => Ok(()),
        }
    }

    fn execute_request(&mut self, request: Value) -> RequestResult {
        let state = Arc::clone(&self.state);
        let StudioState { desktop, recorder, frames, .. } = &*state;
        match serde_json::from_value(request)? {
            PageRequest::GetDesktopInfo => {
                return Ok(json!({
                    "backendName": desktop.backend_name(),
                    "sandboxId": desktop.sandbox_id(),
                    "recording": self.serialize_recording(),
                }));
            }
            PageRequest::GetTree => {
                let root = desktop.locator(Selector::default()).timeout(QUERY_TIMEOUT);
                return Ok(json!(root.controls(Some(TREE_BUDGET_BYTES))?));
            }
            PageRequest::SuggestLocatorAt(position) => {
                return Ok(desktop.control_at(position)?.map_or(Value::Null, serialize_suggestion));
            }
            PageRequest::SuggestLocatorForRef(element_ref) => {
                let locator = desktop.get_by_ref(element_ref).timeout(QUERY_TIMEOUT);
                return Ok(serialize_suggestion(locator.suggest_locator()?));
            }
            PageRequest::EvaluateLocator(code) => return self.evaluate_locator(&code),
            PageRequest::Launch(command_line) => {
                let command =
                    shlex::split(&command_line).ok_or("the command line has an unclosed quote")?;
                state.launch_application(command)?;
            }
            PageRequest::MouseMove(position) => desktop.mouse().move_to(position)?,
            PageRequest::MouseDown { position, button, modifiers, count } => {
                let options =
                    ClickOptions { button, modifiers, count: count.max(1), position: None };
                self.press_mouse_button(position, options)?;
            }
            PageRequest::MouseUp(position) => {
                if let Some(mouse_press) = self.mouse_press.take() {
                    mouse_press.finish_at(position, desktop, recorder)?;
                }
            }
            PageRequest::MouseWheel { position, right, down } => {
                desktop.mouse().move_to(position)?;
                desktop.mouse().wheel(right, down)?;
            }
            PageRequest::TypeText(text) => recorder.lock().type_text(desktop, &text)?,
            PageRequest::PressKeys(keys) => recorder.lock().press_keys(desktop, &keys)?,
            PageRequest::RecordAssertion(position) => {
                recorder.lock().record_assertion(desktop, position)?;
            }
            PageRequest::SetRecording(is_recording) => recorder.lock().is_recording = is_recording,
            PageRequest::RemoveLastAction => recorder.lock().remove_last_action(),
            PageRequest::ClearActions => recorder.lock().clear_actions(),
        }
        frames.request_frame();
        Ok(Value::Null)
    }

    fn evaluate_locator(&self, code: &str) -> RequestResult {
        let selector = parse_locator(code)?;
        let rust_code = Language::Rust.format_locator(&selector);
        let all_bounds =
            self.state.desktop.locator(selector).timeout(QUERY_TIMEOUT).all_bounds()?;
        let highlights: Vec<_> = all_bounds.iter().flatten().take(MAX_HIGHLIGHTS).collect();
        Ok(json!({ "count": all_bounds.len(), "highlights": highlights, "rust": rust_code }))
    }

    fn press_mouse_button(
        &mut self,
        position: Point,
        options: ClickOptions,
    ) -> belljar_desktop::Result<()> {
        self.release_mouse_button()?;
        let desktop = &self.state.desktop;
        let is_recording = self.state.recorder.lock().is_recording;
        let target = if is_recording { desktop.control_at(position)? } else { None };
        // The press is stored first, so that its keys are released even if sending it fails.
        let mouse_press = MousePress { start_position: position, options, target };
        self.mouse_press.insert(mouse_press).send_down(desktop)
    }

    fn serialize_recording(&self) -> Value {
        let recorder = self.state.recorder.lock();
        let runtime = self.state.desktop.runtime();
        json!({
            "isRecording": recorder.is_recording,
            "typescript": Language::TypeScript.format_test(&recorder.actions, runtime),
            "rust": Language::Rust.format_test(&recorder.actions, runtime),
        })
    }
}

fn serialize_suggestion(suggestion: LocatorSuggestion) -> Value {
    json!({
        "ref": suggestion.node.id.to_string(),
        "locator": Language::TypeScript.format_locator(&suggestion.selector),
        "bounds": suggestion.bounds,
    })
}
