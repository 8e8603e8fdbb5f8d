//! The single entry point for every action on a control, a window or an input device.

use std::fmt::Display;
use std::time::Instant;

use serde::Serialize;

use super::ocr::PixelText;
use super::outline::Control;
use crate::error::Result;
use crate::protocol::{Node, Rect, Screenshot, WindowInfo};

/// An operation as serializable data.
pub trait Action: Serialize {
    /// The type of the object that the action applies to.
    type Subject: Display;

    /// Returns the name for logs. Logs omit the parameters, which can contain typed text.
    fn name(&self) -> &'static str;

    /// Executes the action. Only [`perform_action`] calls this.
    fn execute(&self, subject: &Self::Subject) -> Result<ActionOutput>;
}

/// Executes `action` on `subject` inside a tracing span.
pub fn perform_action<A: Action>(subject: &A::Subject, action: &A) -> Result<ActionOutput> {
    let _span = tracing::debug_span!("action", name = action.name(), %subject).entered();
    let start_time = Instant::now();
    let result = action.execute(subject);
    let elapsed = start_time.elapsed();
    match &result {
        Ok(_) => tracing::debug!(?elapsed, "action completed"),
        Err(error) => tracing::debug!(?elapsed, error_kind = error.kind_name(), "action failed"),
    }
    result
}

/// Calls [`perform_action`] for an action whose output is known to have the type `T`.
pub fn perform_typed<A: Action, T: FromActionOutput>(subject: &A::Subject, action: A) -> Result<T> {
    let output = perform_action(subject, &action)?;
    Ok(T::from_output(output).expect("each action has one output type"))
}

/// The result of an action. Each action always returns the same variant.
#[derive(Clone, Debug, PartialEq)]
pub enum ActionOutput {
    /// The action has no result.
    None,
    /// The result of a predicate.
    Bool(bool),
    /// The number of matches.
    Count(usize),
    /// A text, a value or an outline.
    Text(String),
    /// The text of each match.
    Texts(Vec<String>),
    /// The description of a control.
    Node(Node),
    /// The bounds of a control, if the toolkit reports them.
    Bounds(Option<Rect>),
    /// A screenshot.
    Screenshot(Screenshot),
    /// The lines that OCR has recognized.
    PixelTexts(Vec<PixelText>),
    /// An outline as data.
    Controls(Vec<Control>),
    /// The description of a window.
    Window(WindowInfo),
    /// A list of windows.
    Windows(Vec<WindowInfo>),
}

/// The payload of one variant of [`ActionOutput`].
pub trait FromActionOutput: Sized {
    fn from_output(output: ActionOutput) -> Option<Self>;
}

impl FromActionOutput for () {
    fn from_output(output: ActionOutput) -> Option<Self> {
        matches!(output, ActionOutput::None).then_some(())
    }
}

macro_rules! impl_from_action_output {
    ($($variant:ident($payload:ty)),+ $(,)?) => {$(
        impl FromActionOutput for $payload {
            fn from_output(output: ActionOutput) -> Option<Self> {
                match output {
                    ActionOutput::$variant(payload) => Some(payload),
                    _ => None,
                }
            }
        }
    )+};
}

impl_from_action_output! {
    Bool(bool),
    Count(usize),
    Text(String),
    Texts(Vec<String>),
    Node(Node),
    Bounds(Option<Rect>),
    Screenshot(Screenshot),
    PixelTexts(Vec<PixelText>),
    Controls(Vec<Control>),
    Window(WindowInfo),
    Windows(Vec<WindowInfo>),
}
