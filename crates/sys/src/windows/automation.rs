//! The UI Automation client. Properties are identified by id, and are not interpreted here.

use std::io::{self, ErrorKind};
use std::time::Duration;

use windows::Win32::Foundation::{E_POINTER, HWND, POINT};
use windows::Win32::System::Com::{
    CLSCTX_INPROC_SERVER, CoCreateInstance, CoIncrementMTAUsage, SAFEARRAY,
};
use windows::Win32::System::Variant::{VARENUM, VARIANT, VT_ARRAY, VT_BOOL, VT_BSTR, VT_I4, VT_R8};
use windows::Win32::UI::Accessibility::*;
use windows::core::{BSTR, Error as ComError, Interface};

use super::ffi::com_error_to_io;
use super::window::WindowHandle;

const MIN_TIMEOUT_MS: u32 = 50;
const VT_I4_ARRAY: VARENUM = VARENUM(VT_ARRAY.0 | VT_I4.0);
const VT_R8_ARRAY: VARENUM = VARENUM(VT_ARRAY.0 | VT_R8.0);

/// Maps a destroyed element to `NotFound`, and an unresponsive program to `TimedOut`.
fn uia_error_to_io(error: ComError) -> io::Error {
    match error.code().0.cast_unsigned() {
        UIA_E_ELEMENTNOTAVAILABLE => ErrorKind::NotFound.into(),
        UIA_E_TIMEOUT => ErrorKind::TimedOut.into(),
        _ => com_error_to_io(error),
    }
}

/// A UI Automation client, with a cache request for the whole tree of a window.
pub struct AutomationClient {
    client: IUIAutomation2,
    cache_request: IUIAutomationCacheRequest,
}

impl AutomationClient {
    /// Creates a client that fetches `property_ids` with each tree.
    ///
    /// Fails on a system that does not implement cache requests.
    pub fn new(property_ids: &[i32]) -> io::Result<Self> {
        Self::create(property_ids).map_err(uia_error_to_io)
    }

    fn create(property_ids: &[i32]) -> Result<Self, ComError> {
        // SAFETY: COM is initialized. After `CoIncrementMTAUsage`, every thread that has joined no
        // apartment is in the multithreaded apartment. The other calls take only owned interfaces.
        unsafe {
            CoIncrementMTAUsage()?;
            let client: IUIAutomation2 =
                CoCreateInstance(&CUIAutomation8, None, CLSCTX_INPROC_SERVER)?;
            let cache_request = client.CreateCacheRequest()?;
            cache_request.SetTreeScope(TreeScope_Subtree)?;
            for &property_id in property_ids {
                cache_request.AddProperty(UIA_PROPERTY_ID(property_id))?;
            }
            // By default, each action first moves the keyboard focus to its element.
            client.SetAutoSetFocus(false)?;
            Ok(Self { client, cache_request })
        }
    }

    /// Sets how long each later call waits for the target program.
    pub fn set_timeout(&self, timeout: Duration) {
        let timeout_ms = u32::try_from(timeout.as_millis()).unwrap_or(u32::MAX).max(MIN_TIMEOUT_MS);
        // SAFETY: `self` owns a reference to the interface, and the calls take no pointer.
        let results = unsafe {
            [
                self.client.SetConnectionTimeout(timeout_ms),
                self.client.SetTransactionTimeout(timeout_ms),
            ]
        };
        for error in results.into_iter().filter_map(Result::err) {
            tracing::debug!(timeout_ms, %error, "cannot set a UI Automation timeout");
        }
    }

    /// Fetches the element of `window` and all its descendants in one request.
    pub fn fetch_tree(&self, window: WindowHandle) -> io::Result<AutomationElement> {
        let handle = HWND(window.as_raw());
        // SAFETY: `self` owns references to both interfaces, and Windows validates `handle`.
        let root = unsafe { self.client.ElementFromHandleBuildCache(handle, &self.cache_request) };
        root.map(AutomationElement).map_err(uia_error_to_io)
    }

    /// Returns the element at a point in screen coordinates. The element has no cached properties.
    pub fn element_at(&self, x: i32, y: i32) -> io::Result<AutomationElement> {
        // SAFETY: `self` owns a reference to the interface, and the call takes no pointer.
        let element = unsafe { self.client.ElementFromPoint(POINT { x, y }) };
        element.map(AutomationElement).map_err(uia_error_to_io)
    }
}

/// The value of a property. The value is empty if the element does not have the property.
pub struct PropertyValue(VARIANT);

impl PropertyValue {
    /// Returns the value if it is a string.
    pub fn to_text(&self) -> Option<String> {
        if self.0.vt() != VT_BSTR {
            return None;
        }
        // SAFETY: the tag `VT_BSTR` means that `bstrVal` is the active member of the union.
        Some(unsafe { String::from_utf16_lossy(&self.0.Anonymous.Anonymous.Anonymous.bstrVal) })
    }

    /// Returns a scalar as one number, and an array as its elements. `true` is nonzero.
    pub fn to_numbers(&self) -> Vec<f64> {
        // SAFETY: the tag identifies the active member of the union, and an array's element type.
        unsafe {
            let value = &self.0.Anonymous.Anonymous.Anonymous;
            match self.0.vt() {
                VT_BOOL => vec![value.boolVal.0.into()],
                VT_I4 => vec![value.lVal.into()],
                VT_R8 => vec![value.dblVal],
                VT_I4_ARRAY => read_array::<i32>(value.parray),
                VT_R8_ARRAY => read_array::<f64>(value.parray),
                _ => Vec::new(),
            }
        }
    }
}

/// Returns the elements of `array`, or none unless `array` has exactly one dimension.
///
/// # Safety
///
/// `array` must be null or point to a valid array of `T`.
unsafe fn read_array<T: Copy + Into<f64>>(array: *const SAFEARRAY) -> Vec<f64> {
    // SAFETY: the caller guarantees that a non-null `array` is valid.
    let Some(array) = (unsafe { array.as_ref() }) else { return Vec::new() };
    if array.cDims != 1 || array.pvData.is_null() {
        return Vec::new();
    }
    let element_count = array.rgsabound[0].cElements as usize;
    // SAFETY: the only bound of a one-dimensional array is the number of elements at `pvData`.
    let elements = unsafe { std::slice::from_raw_parts(array.pvData.cast::<T>(), element_count) };
    elements.iter().map(|&element| element.into()).collect()
}

/// An action on an element. Each action requires a control pattern, which the element may lack.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant calls the UI Automation method of the same name")]
pub enum ElementAction {
    Invoke,
    Toggle,
    Select,
    Expand,
    DoDefaultAction,
    ScrollIntoView,
    SetFocus,
    SetText(String),
    SetNumber(f64),
}

/// An element of the UI Automation tree.
#[derive(Clone)]
pub struct AutomationElement(IUIAutomationElement);

// SAFETY: the interface belongs to the multithreaded apartment, which `AutomationClient::new` keeps
// alive. Every thread of this process is in that apartment unless it has joined another.
unsafe impl Send for AutomationElement {}

impl AutomationElement {
    /// Returns the value that a property had when the tree was fetched.
    pub fn get_cached_property(&self, property_id: i32) -> PropertyValue {
        // SAFETY: `self` owns a reference to the interface, and the call takes no pointer.
        let value = unsafe { self.0.GetCachedPropertyValueEx(UIA_PROPERTY_ID(property_id), true) };
        PropertyValue(value.unwrap_or_default())
    }

    /// Requests the current value of a property from the target program.
    pub fn get_current_property(&self, property_id: i32) -> io::Result<PropertyValue> {
        // SAFETY: `self` owns a reference to the interface, and the call takes no pointer.
        let value = unsafe { self.0.GetCurrentPropertyValueEx(UIA_PROPERTY_ID(property_id), true) };
        value.map(PropertyValue).map_err(uia_error_to_io)
    }

    /// The children that the element had when the tree was fetched.
    pub fn cached_children(&self) -> Vec<Self> {
        // SAFETY: both interfaces are owned references, and `GetElement` checks the index.
        unsafe {
            // An element without children has no array, which the bindings report as an error.
            let Ok(children) = self.0.GetCachedChildren() else { return Vec::new() };
            let indices = 0..children.Length().unwrap_or(0);
            indices.filter_map(|index| children.GetElement(index).ok()).map(Self).collect()
        }
    }

    /// The element that labels this element, if the `LabeledBy` property was fetched.
    pub fn cached_label(&self) -> Option<Self> {
        // SAFETY: `self` owns a reference to the interface, and the call takes no argument.
        unsafe { self.0.CachedLabeledBy() }.ok().map(Self)
    }

    /// Passes a control pattern to `call`. Returns `None` if the element does not support the call.
    fn with_pattern<P: Interface, T>(
        &self,
        pattern_id: UIA_PATTERN_ID,
        call: impl FnOnce(P) -> Result<T, ComError>,
    ) -> io::Result<Option<T>> {
        // SAFETY: `self` owns a reference to the interface, and the result is queried for `P`.
        let result = unsafe { self.0.GetCurrentPatternAs(pattern_id) }.and_then(call);
        match result {
            Ok(value) => Ok(Some(value)),
            // For a missing pattern, the call returns a success code and a null interface.
            Err(error) if error.code().is_ok() || error.code() == E_POINTER => Ok(None),
            Err(error) => match error.code().0.cast_unsigned() {
                UIA_E_NOTSUPPORTED | UIA_E_INVALIDOPERATION => Ok(None),
                _ => Err(uia_error_to_io(error)),
            },
        }
    }

    /// Returns the element's whole text, or `None` if the element lacks the text pattern.
    pub fn get_document_text(&self) -> io::Result<Option<String>> {
        // SAFETY: both interfaces are owned references, and the calls take no pointer.
        self.with_pattern(UIA_TextPatternId, |pattern: IUIAutomationTextPattern| unsafe {
            Ok(String::from_utf16_lossy(&pattern.DocumentRange()?.GetText(-1)?))
        })
    }

    /// Performs `action`, and returns whether the element supports it.
    pub fn perform_action(&self, action: &ElementAction) -> io::Result<bool> {
        // SAFETY: each interface is an owned reference, and the only pointer argument is a `BSTR`
        // that outlives its call.
        let result = unsafe {
            match action {
                ElementAction::Invoke => self
                    .with_pattern(UIA_InvokePatternId, |pattern: IUIAutomationInvokePattern| {
                        pattern.Invoke()
                    }),
                ElementAction::Toggle => self
                    .with_pattern(UIA_TogglePatternId, |pattern: IUIAutomationTogglePattern| {
                        pattern.Toggle()
                    }),
                ElementAction::Select => self.with_pattern(
                    UIA_SelectionItemPatternId,
                    |pattern: IUIAutomationSelectionItemPattern| pattern.Select(),
                ),
                ElementAction::Expand => self.with_pattern(
                    UIA_ExpandCollapsePatternId,
                    |pattern: IUIAutomationExpandCollapsePattern| pattern.Expand(),
                ),
                ElementAction::DoDefaultAction => self.with_pattern(
                    UIA_LegacyIAccessiblePatternId,
                    |pattern: IUIAutomationLegacyIAccessiblePattern| pattern.DoDefaultAction(),
                ),
                ElementAction::ScrollIntoView => self.with_pattern(
                    UIA_ScrollItemPatternId,
                    |pattern: IUIAutomationScrollItemPattern| pattern.ScrollIntoView(),
                ),
                ElementAction::SetText(text) => self
                    .with_pattern(UIA_ValuePatternId, |pattern: IUIAutomationValuePattern| {
                        pattern.SetValue(&BSTR::from(text))
                    }),
                ElementAction::SetNumber(number) => self.with_pattern(
                    UIA_RangeValuePatternId,
                    |pattern: IUIAutomationRangeValuePattern| pattern.SetValue(*number),
                ),
                ElementAction::SetFocus => return self.set_focus(),
            }
        };
        Ok(result?.is_some())
    }

    fn set_focus(&self) -> io::Result<bool> {
        // SAFETY: `self` owns a reference to the interface, and the call takes no argument.
        match unsafe { self.0.SetFocus() }.map_err(uia_error_to_io) {
            Ok(()) => Ok(true),
            // Toolkits have no common error code for an element that cannot be focused.
            Err(error) if error.kind() == ErrorKind::Other => {
                tracing::debug!(%error, "the element did not accept the focus");
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use windows::Win32::System::Ole::SafeArrayCreateVector;

    use super::*;

    fn to_numbers(variant: impl Into<VARIANT>) -> Vec<f64> {
        PropertyValue(variant.into()).to_numbers()
    }

    #[test]
    fn scalar_converts_to_one_number() {
        assert_eq!(to_numbers(7), [7.0]);
        assert_eq!(to_numbers(true), [-1.0]);
        assert_eq!(to_numbers(0.5), [0.5]);
    }

    #[test]
    fn non_numeric_value_converts_to_no_numbers() {
        assert!(to_numbers("7").is_empty());
        assert!(to_numbers(VARIANT::default()).is_empty());
    }

    #[test]
    fn only_a_string_converts_to_text() {
        assert_eq!(PropertyValue("é".into()).to_text().as_deref(), Some("é"));
        assert_eq!(PropertyValue(7.into()).to_text(), None);
    }

    #[test]
    fn integer_array_converts_to_its_elements() {
        let mut runtime_id = VARIANT::default();
        // SAFETY: the array has two `i32` elements, and `runtime_id` becomes its only owner.
        unsafe {
            let array = SafeArrayCreateVector(VT_I4, 0, 2);
            (*array).pvData.cast::<[i32; 2]>().write([42, -1]);
            let tagged_union = &mut *runtime_id.Anonymous.Anonymous;
            tagged_union.vt = VT_I4_ARRAY;
            tagged_union.Anonymous.parray = array;
        }
        assert_eq!(to_numbers(runtime_id), [42.0, -1.0]);
    }
}
