//! Validates and normalizes the `.wsb` configuration of a new sandbox.
//!
//! Windows Sandbox silently ignores an unknown element. A setting that is misspelled, or in the
//! wrong letter case, would leave its feature enabled, so the document is parsed against a schema
//! and serialized again.

use std::fmt::Display;

use belljar_common::escape::escape_for_display;
use belljar_common::{Error, ErrorKind, Result};
use roxmltree::{Document, Node};

/// The document is passed on a command line, whose length is limited.
const MAX_CONFIG_BYTES: usize = 16_000;
const MAX_TAG_COUNT: usize = 500;
const NETWORKING: &str = "Networking";
/// The only element that may be repeated.
const MAPPED_FOLDER: &str = "MappedFolder";
/// Each of these features gives the guest access to the host.
const DISABLED_BY_DEFAULT: [&str; 4] =
    ["ClipboardRedirection", "AudioInput", "VideoInput", "PrinterRedirection"];

/// The names of the permitted elements, each with its permitted content.
type Schema = &'static [(&'static str, ContentType)];

#[derive(Clone, Copy)]
enum ContentType {
    /// Pairs of an accepted spelling and the spelling that Windows documents.
    Keyword(&'static [(&'static str, &'static str)]),
    Text,
    Elements(Schema),
}

const SWITCH: ContentType = ContentType::Keyword(&[
    ("Enable", "Enable"),
    ("Disable", "Disable"),
    ("Default", "Default"),
    ("Enabled", "Enable"),
    ("Disabled", "Disable"),
]);
const MAPPED_FOLDER_CONTENT: ContentType = ContentType::Elements(&[
    ("HostFolder", ContentType::Text),
    ("SandboxFolder", ContentType::Text),
    ("ReadOnly", ContentType::Keyword(&[("true", "true"), ("false", "false")])),
]);
const SETTINGS_SCHEMA: Schema = &[
    ("vGPU", SWITCH),
    (NETWORKING, SWITCH),
    ("ClipboardRedirection", SWITCH),
    ("AudioInput", SWITCH),
    ("VideoInput", SWITCH),
    ("PrinterRedirection", SWITCH),
    ("ProtectedClient", SWITCH),
    ("MemoryInMB", ContentType::Text),
    ("MappedFolders", ContentType::Elements(&[(MAPPED_FOLDER, MAPPED_FOLDER_CONTENT)])),
    ("LogonCommand", ContentType::Elements(&[("Command", ContentType::Text)])),
];
const DOCUMENT_SCHEMA: Schema = &[("Configuration", ContentType::Elements(SETTINGS_SCHEMA))];

/// The configuration that is passed to `wsb start`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SandboxConfig {
    /// The normalized document.
    pub xml: String,
    /// Whether the document disables networking.
    pub is_offline: bool,
}

struct NormalizedElement {
    name: &'static str,
    inner_xml: String,
}

impl SandboxConfig {
    /// Normalizes `user_xml`, and adds belljar's defaults for the settings that it omits.
    pub fn new(user_xml: Option<&str>, blocks_network: bool) -> Result<Self> {
        let mut settings = parse_settings(user_xml.unwrap_or("<Configuration/>"))?;
        for name in DISABLED_BY_DEFAULT {
            disable_if_unset(&mut settings, name);
        }
        if blocks_network {
            disable_if_unset(&mut settings, NETWORKING);
        }
        let is_offline = settings
            .iter()
            .any(|setting| setting.name == NETWORKING && setting.inner_xml == "Disable");
        if blocks_network && !is_offline {
            return Err(config_error("enables networking, but the policy blocks the network")
                .with_hint("remove either <Networking> or --net-block"));
        }
        let xml = format!("<Configuration>{}</Configuration>", serialize_elements(&settings));
        Ok(Self { xml, is_offline })
    }
}

fn parse_settings(xml: &str) -> Result<Vec<NormalizedElement>> {
    let xml = xml.trim_start_matches('\u{feff}').trim();
    if xml.len() > MAX_CONFIG_BYTES || xml.matches('<').count() > MAX_TAG_COUNT {
        return Err(config_error(format!(
            "exceeds {MAX_CONFIG_BYTES} bytes or {MAX_TAG_COUNT} tags"
        )));
    }
    let document = Document::parse(xml).map_err(|error| {
        config_error(format!("is not valid XML: {}", escape_for_display(&error.to_string())))
            .with_hint("pass the contents of a .wsb file, not its name")
    })?;
    let root = document.root_element();
    find_in_schema(root, DOCUMENT_SCHEMA)?;
    normalize_children(root, SETTINGS_SCHEMA)
}

fn disable_if_unset(settings: &mut Vec<NormalizedElement>, name: &'static str) {
    if settings.iter().all(|setting| setting.name != name) {
        settings.push(NormalizedElement { name, inner_xml: "Disable".into() });
    }
}

/// Returns the documented name and the content type of `element`, ignoring letter case.
fn find_in_schema(element: Node<'_, '_>, schema: Schema) -> Result<(&'static str, ContentType)> {
    let tag_name = element.tag_name().name();
    if let Some(entry) = schema.iter().find(|(name, _)| name.eq_ignore_ascii_case(tag_name)) {
        return Ok(*entry);
    }
    let tag_name = escape_for_display(tag_name);
    let valid_names: Vec<_> = schema.iter().map(|(name, _)| *name).collect();
    Err(config_error(format!("has <{tag_name}>, which Windows would ignore in that position"))
        .with_hint(format!("use {}", valid_names.join(", "))))
}

fn normalize_children(parent: Node<'_, '_>, schema: Schema) -> Result<Vec<NormalizedElement>> {
    let mut elements: Vec<NormalizedElement> = Vec::new();
    for child in parent.children().filter(Node::is_element) {
        let (name, content_type) = find_in_schema(child, schema)?;
        if name != MAPPED_FOLDER && elements.iter().any(|element| element.name == name) {
            return Err(config_error(format!("has <{name}> twice")));
        }
        let inner_xml = normalize_content(child, name, content_type)?;
        elements.push(NormalizedElement { name, inner_xml });
    }
    Ok(elements)
}

fn normalize_content(
    element: Node<'_, '_>,
    name: &str,
    content_type: ContentType,
) -> Result<String> {
    match content_type {
        ContentType::Elements(schema) => {
            Ok(serialize_elements(&normalize_children(element, schema)?))
        }
        ContentType::Text => {
            let text = collect_text(element, name)?;
            Ok(text.trim().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
        }
        ContentType::Keyword(keywords) => {
            let text = collect_text(element, name)?;
            for &(accepted, documented) in keywords {
                if accepted.eq_ignore_ascii_case(text.trim()) {
                    return Ok(documented.into());
                }
            }
            let text = escape_for_display(&text);
            Err(config_error(format!("has the invalid value '{text}' in <{name}>"))
                .with_hint(format!("use {} or {}", keywords[0].0, keywords[1].0)))
        }
    }
}

/// Returns the text of `element`, which must have no child elements.
fn collect_text(element: Node<'_, '_>, name: &str) -> Result<String> {
    if element.children().any(|child| child.is_element()) {
        return Err(config_error(format!("has a child element in <{name}>")));
    }
    Ok(element.children().filter(Node::is_text).filter_map(|child| child.text()).collect())
}

fn serialize_elements(elements: &[NormalizedElement]) -> String {
    elements
        .iter()
        .map(|NormalizedElement { name, inner_xml }| format!("<{name}>{inner_xml}</{name}>"))
        .collect()
}

fn config_error(problem: impl Display) -> Error {
    Error::new(ErrorKind::InvalidConfig, format!("the sandbox configuration {problem}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn config_with(settings: &str, blocks_network: bool) -> Result<SandboxConfig> {
        let xml = format!("<Configuration>{settings}</Configuration>");
        SandboxConfig::new(Some(&xml), blocks_network)
    }

    #[test]
    fn host_access_is_disabled_by_default() {
        let config = SandboxConfig::new(None, false).unwrap();
        for name in ["ClipboardRedirection", "AudioInput", "VideoInput", "PrinterRedirection"] {
            assert!(config.xml.contains(&format!("<{name}>Disable</{name}>")), "{name}");
        }
    }

    #[test]
    fn networking_is_disabled_only_if_the_network_is_blocked() {
        let open = SandboxConfig::new(None, false).unwrap();
        assert!(!open.is_offline);
        assert!(!open.xml.contains(NETWORKING));
        let blocked = SandboxConfig::new(None, true).unwrap();
        assert!(blocked.is_offline);
        assert!(blocked.xml.contains("<Networking>Disable<"));
    }

    #[test]
    fn explicit_setting_overrides_only_its_own_default() {
        let default_xml = SandboxConfig::new(None, false).unwrap().xml;
        let expected = default_xml
            .replace("<AudioInput>Disable</AudioInput>", "")
            .replace("<Configuration>", "<Configuration><AudioInput>Enable</AudioInput>");
        assert_eq!(config_with("<AudioInput>Enable</AudioInput>", false).unwrap().xml, expected);
    }

    #[test]
    fn formatting_and_letter_case_are_normalized() {
        let user_xml = "\u{feff}<?xml version=\"1.0\"?>\r\n<configuration>\r\n <!-- offline -->\r\n \
            <NETWORKING> disabled </NETWORKING>\r\n</configuration>\r\n";
        let expected = config_with("<Networking>Disable</Networking>", false).unwrap();
        assert!(expected.is_offline);
        assert_eq!(SandboxConfig::new(Some(user_xml), false).unwrap(), expected);
        assert_eq!(SandboxConfig::new(Some(user_xml), true).unwrap(), expected);
    }

    #[test]
    fn mapped_folder_element_can_be_repeated() {
        let mapping = "<mappedfolder><readonly>True</readonly></mappedfolder>";
        let settings = format!("<mappedfolders>{mapping}{mapping}</mappedfolders>");
        let config = config_with(&settings, false).unwrap();
        assert_eq!(config.xml.matches("<ReadOnly>true</ReadOnly>").count(), 2);
    }

    #[test]
    fn invalid_setting_is_named_in_the_error() {
        config_with("<Networking>Default</Networking>", false).unwrap();
        for (settings, blocks_network, expected) in [
            ("<Netwroking>Disable</Netwroking>", false, "<Netwroking>"),
            ("<Networking>off</Networking>", false, "'off' in <Networking>"),
            ("<Networking>Default</Networking>", true, "enables networking"),
            ("<vGPU>Enable</vGPU><VGPU>Disable</VGPU>", false, "<vGPU> twice"),
            ("<MemoryInMB><a/></MemoryInMB>", false, "a child element in <MemoryInMB>"),
            ("<a>", false, "is not valid XML"),
            (&"<a>".repeat(600), false, "500 tags"),
        ] {
            let error = config_with(settings, blocks_network).unwrap_err();
            assert_eq!(error.kind, ErrorKind::InvalidConfig);
            assert!(error.message.contains(expected), "{error}");
        }
    }

    #[test]
    fn file_name_in_place_of_xml_gets_a_hint() {
        let error = SandboxConfig::new(Some("my.wsb"), false).unwrap_err();
        assert!(error.to_string().contains("not its name"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn text_content_round_trips(command in "a[<>&\"'/a-z; é]{0,30}z") {
            let settings = format!("<LogonCommand><Command><![CDATA[{command}]]></Command></LogonCommand>");
            let xml = config_with(&settings, false).unwrap().xml;
            let document = Document::parse(&xml).unwrap();
            let element = document.descendants().find(|node| node.has_tag_name("Command")).unwrap();
            prop_assert_eq!(element.text(), Some(&*command));
        }
    }
}
