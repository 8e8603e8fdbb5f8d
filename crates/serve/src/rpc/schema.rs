//! Generates `sdk/protocol.schema.json` from the Rust types, and checks that the file is current.

use std::collections::BTreeSet;
use std::path::Path;

use belljar_desktop::{Control, PixelText, Rect, WindowInfo};
use belljar_project::records::{
    ApplyRecord, BoxRecord, ChangesRecord, DiffRecord, EditsRecord, RunRecord, SnapshotRecord,
    UndoRecord,
};
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::actions::{ElementInfo, EncodedScreenshot};
use super::commands::CommandOutput;
use super::error::RpcError;
use super::handshake::PROTOCOL_VERSION;
use super::method_table::METHODS;
use super::notifications::{
    CancelNotification, Notification, OutputNotification, TrafficNotification,
};

const SCHEMA_PATH: &str = "../../sdk/protocol.schema.json";
const UPDATE_VARIABLE: &str = "UPDATE_SCHEMA";

/// Builds an object with the schema of each action's result type.
macro_rules! action_results {
    ($generator:expr, { $($($action:literal)|+ => $result_type:ty,)+ }) => {{
        let mut results = Map::new();
        $(for action in [$($action),+] {
            results.insert(action.into(), $generator.subschema_for::<$result_type>().into());
        })+
        results
    }};
}

/// Returns the result type of each action of `method_name`, or `None` if it has no actions.
///
/// sdk/node/test/schema.test.ts checks these types against the server's responses.
fn describe_action_results(
    method_name: &str,
    generator: &mut SchemaGenerator,
) -> Option<Map<String, Value>> {
    let results = match method_name {
        "helper" => action_results!(generator, {
            "start" => usize,
            "nextLine" => Option<String>,
            "end" => (),
        }),
        "application" => action_results!(generator, {
            "close" | "leaveRunning" => (),
            "isRunning" => bool,
            "waitForExit" => Option<u32>,
        }),
        "window" => action_results!(generator, {
            "waitFor" => WindowInfo,
            "waitForClose" | "focus" | "moveTo" | "resize" | "close" => (),
        }),
        "surface" => action_results!(generator, {
            "windows" => Vec<WindowInfo>,
            "screenshot" => EncodedScreenshot,
            "readText" => Vec<PixelText>,
            "mouseMove" | "mouseClick" | "mouseDown" | "mouseUp" | "mouseDrag" | "mouseWheel" => (),
            "press" | "type" | "keyDown" | "keyUp" => (),
            "tap" | "hold" | "swipe" | "pinch" | "gesture" | "penTap" | "penStroke" => (),
        }),
        "locator" => action_results!(generator, {
            "click" | "hover" | "tap" | "invoke" | "focus" | "dragTo" => (),
            "scroll" | "scrollIntoView" | "waitUntil" | "expect" => (),
            "fill" | "type" | "press" | "setChecked" | "select" | "selectOption" => (),
            "count" => usize,
            "isVisible" => bool,
            "describe" => ElementInfo,
            "text" | "value" | "outline" => String,
            "allTexts" => Vec<String>,
            "bounds" => Option<Rect>,
            "screenshot" => EncodedScreenshot,
            "readText" => Vec<PixelText>,
            "controls" => Vec<Control>,
        }),
        "project" => action_results!(generator, {
            "run" => CommandOutput,
            "runs" => Vec<RunRecord>,
            "changes" => ChangesRecord,
            "undo" => UndoRecord,
            "createSnapshot" => SnapshotRecord,
            "snapshots" => Vec<SnapshotRecord>,
            "restoreSnapshot" => EditsRecord,
            "diffSnapshot" => DiffRecord,
            "apply" => ApplyRecord,
            "boxes" | "pruneBoxes" => Vec<BoxRecord>,
            "deleteSnapshot" | "reset" => (),
        }),
        _ => return None,
    };
    Some(results)
}

fn build_schema() -> Value {
    // An `Option` field may be absent from what the server reads, but is in all that it writes.
    let mut input_generator = SchemaSettings::draft07().for_deserialize().into_generator();
    let mut output_generator = SchemaSettings::draft07().for_serialize().into_generator();

    let mut methods = Map::new();
    for method in METHODS {
        let mut properties = Map::new();
        properties.insert("params".into(), (method.params_schema)(&mut input_generator).into());
        properties.insert("result".into(), (method.result_schema)(&mut output_generator).into());
        if let Some(results) = describe_action_results(method.name, &mut output_generator) {
            properties.insert("resultByAction".into(), describe_object(results));
        }
        methods.insert(method.name.into(), describe_object(properties));
    }
    let client_notifications = [describe_notification::<CancelNotification>(&mut input_generator)];
    let server_notifications = [
        describe_notification::<OutputNotification>(&mut output_generator),
        describe_notification::<TrafficNotification>(&mut output_generator),
    ];
    let error_data = output_generator.subschema_for::<RpcError>();

    let mut definitions = input_generator.take_definitions(true);
    for (name, definition) in output_generator.take_definitions(true) {
        let merged_definition = definitions.entry(&name).or_insert_with(|| definition.clone());
        assert_eq!(*merged_definition, definition, "{name} differs between input and output");
    }
    definitions.insert("Methods".into(), describe_object(methods));
    definitions.insert("ClientNotifications".into(), describe_object(client_notifications));
    definitions.insert("ServerNotifications".into(), describe_object(server_notifications));

    let mut schema = json!({
        "$schema": schemars::consts::meta_schemas::DRAFT07,
        "title": "Protocol",
        "description": "The types of `belljar rpc`, indexed by method and notification name.",
        "type": "object",
        "properties": {
            "version": { "const": PROTOCOL_VERSION },
            "methods": { "$ref": "#/definitions/Methods" },
            "clientNotifications": { "$ref": "#/definitions/ClientNotifications" },
            "serverNotifications": { "$ref": "#/definitions/ServerNotifications" },
            "errorData": error_data,
        },
        "required": ["version", "methods", "clientNotifications", "serverNotifications", "errorData"],
        "definitions": definitions,
    });
    // The order must not depend on whether another crate enables serde_json's `preserve_order`.
    schema.sort_all_objects();
    schema
}

fn describe_notification<N: Notification>(generator: &mut SchemaGenerator) -> (String, Value) {
    (N::METHOD.into(), generator.subschema_for::<N>().into())
}

/// Returns the schema of an object in which all of `properties` are required.
fn describe_object(properties: impl IntoIterator<Item = (String, Value)>) -> Value {
    let properties: Map<_, _> = properties.into_iter().collect();
    let required: BTreeSet<_> = properties.keys().collect();
    json!({ "type": "object", "properties": properties, "required": required })
}

/// Follows `reference`, which may be wrapped in `allOf`.
fn resolve_reference<'a>(schema: &'a Value, reference: &Value) -> &'a Value {
    let target = reference["$ref"].as_str().or(reference["allOf"][0]["$ref"].as_str()).unwrap();
    schema.pointer(target.trim_start_matches('#')).unwrap()
}

/// Lists the variants in the schema of an externally tagged enum.
fn list_variant_names(schema: &Value) -> BTreeSet<&str> {
    if let Some(alternatives) = schema["oneOf"].as_array() {
        return alternatives.iter().flat_map(list_variant_names).collect();
    }
    if let Some(name) = schema["const"].as_str() {
        return BTreeSet::from([name]);
    }
    let names = schema["enum"].as_array().or(schema["required"].as_array()).unwrap();
    names.iter().map(|name| name.as_str().unwrap()).collect()
}

#[test]
fn committed_schema_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(SCHEMA_PATH);
    let expected = format!("{:#}\n", build_schema());
    if std::env::var_os(UPDATE_VARIABLE).is_some() {
        std::fs::write(path, expected).unwrap();
        return;
    }
    // The file is embedded, because the test may run as a user who cannot read the checkout.
    let committed = include_str!("../../../../sdk/protocol.schema.json").replace("\r\n", "\n");
    assert!(
        committed == expected,
        "sdk/protocol.schema.json is stale. Run `{UPDATE_VARIABLE}=1 cargo test -p belljar-serve \
         schema`, and then `npm run generate` in sdk/node."
    );
}

#[test]
fn every_action_has_a_result_type() {
    let schema = build_schema();
    for method in METHODS {
        let properties = &schema["definitions"]["Methods"]["properties"][method.name]["properties"];
        let params = resolve_reference(&schema, &properties["params"]);
        let mut action_names = BTreeSet::new();
        if let Some(action) = params["properties"].get("action") {
            action_names = list_variant_names(resolve_reference(&schema, action));
        }
        let mut typed_action_names = BTreeSet::new();
        if let Some(results) = properties.get("resultByAction") {
            typed_action_names = list_variant_names(results);
        }
        assert_eq!(action_names, typed_action_names, "the actions of `{}`", method.name);
    }
}
