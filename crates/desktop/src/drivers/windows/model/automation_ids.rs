//! The numeric identifiers of UI Automation, from `UIAutomationClient.h`.

/// The `UIA_*PropertyId` constants.
pub mod property {
    pub const RUNTIME_ID: i32 = 30000;
    pub const BOUNDS: i32 = 30001;
    pub const CONTROL_TYPE: i32 = 30003;
    pub const NAME: i32 = 30005;
    pub const HAS_FOCUS: i32 = 30008;
    pub const IS_ENABLED: i32 = 30010;
    pub const AUTOMATION_ID: i32 = 30011;
    pub const CLASS_NAME: i32 = 30012;
    pub const LABELED_BY: i32 = 30018;
    pub const IS_PASSWORD: i32 = 30019;
    pub const WINDOW_HANDLE: i32 = 30020;
    pub const IS_OFFSCREEN: i32 = 30022;
    pub const ORIENTATION: i32 = 30023;
    pub const HAS_SCROLL_PATTERN: i32 = 30034;
    pub const HAS_SELECTION_PATTERN: i32 = 30037;
    pub const VALUE: i32 = 30045;
    pub const IS_READ_ONLY: i32 = 30046;
    pub const RANGE_VALUE: i32 = 30047;
    pub const RANGE_MINIMUM: i32 = 30049;
    pub const RANGE_MAXIMUM: i32 = 30050;
    pub const IS_HORIZONTALLY_SCROLLABLE: i32 = 30057;
    pub const IS_VERTICALLY_SCROLLABLE: i32 = 30058;
    pub const ROW_COUNT: i32 = 30062;
    pub const EXPAND_COLLAPSE_STATE: i32 = 30070;
    pub const IS_SELECTED: i32 = 30079;
    pub const TOGGLE_STATE: i32 = 30086;
    pub const LEGACY_STATE: i32 = 30096;
    pub const ARIA_ROLE: i32 = 30101;
    pub const HAS_ITEM_CONTAINER_PATTERN: i32 = 30108;
    pub const SIZE_OF_SET: i32 = 30153;

    /// The properties that the cache request fetches with each tree.
    #[rustfmt::skip]
    pub const CACHED: &[i32] = &[
        RUNTIME_ID, BOUNDS, CONTROL_TYPE, NAME, HAS_FOCUS, IS_ENABLED, AUTOMATION_ID, CLASS_NAME,
        LABELED_BY, IS_PASSWORD, WINDOW_HANDLE, IS_OFFSCREEN, ORIENTATION, HAS_SCROLL_PATTERN,
        HAS_SELECTION_PATTERN, IS_READ_ONLY, EXPAND_COLLAPSE_STATE, IS_SELECTED, TOGGLE_STATE,
        LEGACY_STATE, ARIA_ROLE, IS_HORIZONTALLY_SCROLLABLE, IS_VERTICALLY_SCROLLABLE, ROW_COUNT,
        HAS_ITEM_CONTAINER_PATTERN, SIZE_OF_SET,
    ];
}

/// The `UIA_*ControlTypeId` constants.
pub mod control_type {
    pub const BUTTON: i64 = 50_000;
    pub const CALENDAR: i64 = 50_001;
    pub const CHECK_BOX: i64 = 50_002;
    pub const COMBO_BOX: i64 = 50_003;
    pub const EDIT: i64 = 50_004;
    pub const HYPERLINK: i64 = 50_005;
    pub const IMAGE: i64 = 50_006;
    pub const LIST_ITEM: i64 = 50_007;
    pub const LIST: i64 = 50_008;
    pub const MENU: i64 = 50_009;
    pub const MENU_BAR: i64 = 50_010;
    pub const MENU_ITEM: i64 = 50_011;
    pub const PROGRESS_BAR: i64 = 50_012;
    pub const RADIO_BUTTON: i64 = 50_013;
    pub const SCROLL_BAR: i64 = 50_014;
    pub const SLIDER: i64 = 50_015;
    pub const SPINNER: i64 = 50_016;
    pub const STATUS_BAR: i64 = 50_017;
    pub const TAB: i64 = 50_018;
    pub const TAB_ITEM: i64 = 50_019;
    pub const TEXT: i64 = 50_020;
    pub const TOOL_BAR: i64 = 50_021;
    pub const TOOL_TIP: i64 = 50_022;
    pub const TREE: i64 = 50_023;
    pub const TREE_ITEM: i64 = 50_024;
    pub const CUSTOM: i64 = 50_025;
    pub const GROUP: i64 = 50_026;
    pub const THUMB: i64 = 50_027;
    pub const DATA_GRID: i64 = 50_028;
    pub const DATA_ITEM: i64 = 50_029;
    pub const DOCUMENT: i64 = 50_030;
    pub const SPLIT_BUTTON: i64 = 50_031;
    pub const WINDOW: i64 = 50_032;
    pub const PANE: i64 = 50_033;
    pub const HEADER: i64 = 50_034;
    pub const HEADER_ITEM: i64 = 50_035;
    pub const TABLE: i64 = 50_036;
    pub const TITLE_BAR: i64 = 50_037;
    pub const SEPARATOR: i64 = 50_038;
    pub const SEMANTIC_ZOOM: i64 = 50_039;
    pub const APP_BAR: i64 = 50_040;
}
