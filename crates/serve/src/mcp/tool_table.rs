//! The list of tools.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use super::desktop_tools::{
    ClickTool, LaunchTool, PressTool, ScreenshotTool, StopTool, TreeTool, TypeTool,
};
use super::project_tools::{ChangesTool, RunTool, UndoTool};
use super::tool::{Tool, ToolContext, ToolResult};

pub const TOOLS: &[ToolEntry] = &[
    ToolEntry::new::<RunTool>(),
    ToolEntry::new::<ChangesTool>(),
    ToolEntry::new::<UndoTool>(),
    ToolEntry::new::<LaunchTool>(),
    ToolEntry::new::<TreeTool>(),
    ToolEntry::new::<ClickTool>(),
    ToolEntry::new::<TypeTool>(),
    ToolEntry::new::<PressTool>(),
    ToolEntry::new::<ScreenshotTool>(),
    ToolEntry::new::<StopTool>(),
];

/// A [`Tool`] with its type erased.
pub struct ToolEntry {
    pub name: &'static str,
    pub description: &'static str,
    pub is_read_only: bool,
    pub build_input_schema: fn() -> Map<String, Value>,
    pub execute: fn(&ToolContext, Value) -> ToolResult,
}

impl ToolEntry {
    const fn new<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            description: T::DESCRIPTION,
            is_read_only: T::IS_READ_ONLY,
            build_input_schema: build_input_schema::<T>,
            execute: execute_tool::<T>,
        }
    }
}

fn build_input_schema<T: Tool>() -> Map<String, Value> {
    let mut settings = SchemaSettings::draft07();
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    std::mem::take(schema.ensure_object())
}

fn execute_tool<T: Tool>(context: &ToolContext, arguments: Value) -> ToolResult {
    let tool: T =
        serde_json::from_value(arguments).map_err(|error| format!("invalid arguments: {error}"))?;
    tool.execute(context)
}
