// The page's entry point. Text from a program is only ever inserted as text, never as markup.

import { StudioConnection } from "./connection.js";
import { ScreenView } from "./screen.js";
import { throttle } from "./throttle.js";
import { TreeView } from "./tree.js";

/** @import { Control, Modifier, Point, Rect } from "../../../../../sdk/node/src/protocol.js" */
/** @import { DesktopInfo, LocatorMatches, LocatorSuggestion, Recording } from "./connection.js" */

const MAX_QUERIES_PER_SECOND = 10;
const MAX_MOUSE_MOVES_PER_SECOND = 60;
const MAX_TREE_REFRESHES_PER_SECOND = 2;
const MAX_CLICK_COUNT = 3;
const MAX_LOCATOR_ERROR_LENGTH = 120;
/** In the order of their shortcuts, from Alt+1. */
const MODES = ["pick", "control", "assert"];
/** Indexed by `MouseEvent.button`. */
const MOUSE_BUTTONS = ["left", "middle", "right"];
/** @type {Modifier[]} */
const MODIFIERS = ["Control", "Alt", "Meta", "Shift"];
/** The keys that are not sent to the desktop on their own. */
const IGNORED_KEYS = [...MODIFIERS, "AltGraph", "CapsLock", "Dead", "Process"];
/** @type {Record<string, string>} */
const MODE_HINTS = {
  pick: "Point at a control to see its locator, and click to keep the locator.",
  control: "Mouse and keyboard input goes to the desktop. Shift+Escape leaves the view.",
  assert: "Click a control to record an assertion of its current state.",
};

const canvas = getElement("screen", HTMLCanvasElement);
const hintText = getElement("hint", HTMLElement);
const errorText = getElement("error", HTMLElement);
const locatorInput = getElement("locator", HTMLTextAreaElement);
const matchStatus = getElement("matches", HTMLOutputElement);
const recordButton = getElement("record", HTMLButtonElement);
const testCode = getElement("code", HTMLElement);
const screenView = new ScreenView(canvas, getElement("highlights", HTMLElement));
const treeView = new TreeView(getElement("tree", HTMLElement), (ref) => suggestLocatorForRef(ref));
const connection = new StudioConnection({
  onFrame(frame) {
    screenView.drawFrame(frame);
    refreshTree(null);
  },
  onRecordingChanged: showRecording,
  onClose() {
    errorText.textContent = "Studio has stopped.";
  },
});

/** @type {Recording} */
let recording = { isRecording: false, typescript: "", rust: "" };
/**
 * The matches of the locator in `locatorInput`. They are highlighted unless the pointer is over a control.
 * @type {Rect[]}
 */
let locatorHighlights = [];
/**
 * A throttled move reads this when it is sent, so that it cannot undo the move of a later click.
 * @type {Point}
 */
let pointerPosition = { x: 0, y: 0 };
let isMouseDown = false;

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} elementClass
 * @returns {T}
 */
function getElement(id, elementClass) {
  const element = document.getElementById(id);
  if (element instanceof elementClass) return element;
  throw new Error(`the page has no ${elementClass.name} with the id ${id}`);
}

/**
 * @param {"mode" | "language"} radioGroup
 * @returns {string}
 */
function getSelectedValue(radioGroup) {
  return document.querySelector(`[name=${radioGroup}]:checked`)?.getAttribute("value") ?? "";
}

/**
 * @param {MouseEvent | KeyboardEvent} event
 * @returns {Modifier[]}
 */
function getModifiers(event) {
  return MODIFIERS.filter((modifier) => event.getModifierState(modifier));
}

/**
 * @param {unknown} error
 * @returns {string}
 */
function getErrorMessage(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Sends a request that has no result, and shows the error if it fails.
 * @param {unknown} request
 * @returns {void}
 */
function sendAction(request) {
  errorText.textContent = "";
  connection.sendRequest(request).catch((/** @type {unknown} */ error) => {
    errorText.textContent = getErrorMessage(error);
  });
}

/**
 * @param {string} mode
 * @returns {void}
 */
function setMode(mode) {
  const radioButton = document.querySelector(`[name=mode][value=${mode}]`);
  if (radioButton instanceof HTMLInputElement) radioButton.checked = true;
  hintText.textContent = MODE_HINTS[mode] ?? "";
  screenView.setHighlights(mode === "control" ? [] : locatorHighlights);
}

/**
 * @param {string} code
 * @returns {void}
 */
function setLocator(code) {
  locatorInput.value = code;
  evaluateLocator(code);
}

/**
 * @param {Recording} newRecording
 * @returns {void}
 */
function showRecording(newRecording) {
  recording = newRecording;
  recordButton.ariaPressed = String(recording.isRecording);
  testCode.textContent = getSelectedValue("language") === "rust" ? recording.rust : recording.typescript;
  testCode.scrollTop = testCode.scrollHeight;
}

/** @returns {void} */
function downloadTest() {
  const link = document.createElement("a");
  link.download = getSelectedValue("language") === "rust" ? "recorded.rs" : "recorded.spec.ts";
  link.href = `data:text/plain;charset=utf-8,${encodeURIComponent(testCode.textContent)}`;
  link.click();
}

/**
 * @param {Point} position
 * @returns {Promise<LocatorSuggestion | null>}
 */
async function requestSuggestionAt(position) {
  return /** @type {LocatorSuggestion | null} */ (await connection.sendRequest({ suggestLocatorAt: position }));
}

const refreshTree = throttle(MAX_TREE_REFRESHES_PER_SECOND, async () => {
  treeView.setControls(/** @type {Control[]} */ (await connection.sendRequest("getTree")));
});

const evaluateLocator = throttle(MAX_QUERIES_PER_SECOND, async (/** @type {string} */ code) => {
  /** @type {LocatorMatches} */
  let matches = { count: 0, highlights: [], rust: "" };
  matchStatus.value = "";
  try {
    if (code.trim()) {
      matches = /** @type {LocatorMatches} */ (await connection.sendRequest({ evaluateLocator: code }));
      matchStatus.value = matches.count === 1 ? "1 match" : `${matches.count} matches`;
    }
  } catch (error) {
    matchStatus.value = getErrorMessage(error).slice(0, MAX_LOCATOR_ERROR_LENGTH);
  }
  matchStatus.classList.toggle("invalid", matches.count !== 1);
  getElement("rust-locator", HTMLElement).textContent = matches.rust;
  locatorHighlights = matches.highlights;
  screenView.setHighlights(locatorHighlights);
});

const suggestLocatorForRef = throttle(MAX_QUERIES_PER_SECOND, async (/** @type {string} */ ref) => {
  const suggestion = /** @type {LocatorSuggestion} */ (await connection.sendRequest({ suggestLocatorForRef: ref }));
  setLocator(suggestion.locator);
});

const previewControlAt = throttle(MAX_QUERIES_PER_SECOND, async (/** @type {Point | null} */ position) => {
  const suggestion = position ? await requestSuggestionAt(position) : null;
  const mode = getSelectedValue("mode");
  if (mode === "control") return;
  hintText.textContent = suggestion?.locator ?? MODE_HINTS[mode] ?? "";
  screenView.setHighlights(suggestion?.bounds ? [suggestion.bounds] : locatorHighlights);
});

const pickControlAt = throttle(MAX_QUERIES_PER_SECOND, async (/** @type {Point} */ position) => {
  const suggestion = await requestSuggestionAt(position);
  if (!suggestion) return;
  treeView.selectRow(suggestion.ref);
  setLocator(suggestion.locator);
});

const sendMouseMove = throttle(MAX_MOUSE_MOVES_PER_SECOND, () => connection.sendRequest({ mouseMove: pointerPosition }));

window.addEventListener("mousemove", (event) => {
  if (event.target !== canvas && !isMouseDown) return;
  pointerPosition = screenView.getDesktopPosition(event);
  if (getSelectedValue("mode") === "control") sendMouseMove(null);
  else previewControlAt(pointerPosition);
});
canvas.addEventListener("mouseleave", () => previewControlAt(null));
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener("mousedown", (event) => {
  pointerPosition = screenView.getDesktopPosition(event);
  const mode = getSelectedValue("mode");
  const button = MOUSE_BUTTONS[event.button];
  if (mode === "pick") {
    pickControlAt(pointerPosition);
  } else if (mode === "assert") {
    sendAction({ recordAssertion: pointerPosition });
  } else if (button) {
    isMouseDown = true;
    const count = Math.min(event.detail, MAX_CLICK_COUNT);
    sendAction({ mouseDown: { position: pointerPosition, button, modifiers: getModifiers(event), count } });
  }
});
window.addEventListener("mouseup", (event) => {
  if (isMouseDown) sendAction({ mouseUp: screenView.getDesktopPosition(event) });
  isMouseDown = false;
});
canvas.addEventListener("wheel", (event) => {
  if (getSelectedValue("mode") !== "control") return;
  event.preventDefault();
  const position = screenView.getDesktopPosition(event);
  sendAction({ mouseWheel: { position, right: Math.sign(event.deltaX), down: Math.sign(event.deltaY) } });
});
canvas.addEventListener("keydown", (event) => {
  if (getSelectedValue("mode") !== "control") return;
  event.preventDefault();
  event.stopPropagation();
  const modifiers = getModifiers(event);
  const isCharacter = Array.from(event.key).length === 1;
  const isShortcut = !event.getModifierState("AltGraph") && modifiers.some((modifier) => modifier !== "Shift");
  if (event.key === "Escape" && event.shiftKey) {
    recordButton.focus();
  } else if (isCharacter && !isShortcut) {
    sendAction({ typeText: event.key });
  } else if (!IGNORED_KEYS.includes(event.key)) {
    sendAction({ pressKeys: [...modifiers, event.key].join("+") });
  }
});

window.addEventListener("keydown", (event) => {
  if (!event.altKey) return;
  const mode = MODES.find((_, index) => event.code === `Digit${index + 1}`);
  if (mode) {
    event.preventDefault();
    setMode(mode);
  } else if (event.code === "KeyR") {
    event.preventDefault();
    recordButton.click();
  }
});
getElement("modes", HTMLElement).addEventListener("change", () => setMode(getSelectedValue("mode")));
getElement("languages", HTMLElement).addEventListener("change", () => showRecording(recording));
locatorInput.addEventListener("input", () => evaluateLocator(locatorInput.value));
recordButton.addEventListener("click", () => {
  if (!recording.isRecording) setMode("control");
  sendAction({ setRecording: !recording.isRecording });
});
getElement("launcher", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  sendAction({ launch: getElement("command", HTMLInputElement).value });
});
getElement("undo", HTMLElement).addEventListener("click", () => sendAction("removeLastAction"));
getElement("clear", HTMLElement).addEventListener("click", () => sendAction("clearActions"));
getElement("copy", HTMLElement).addEventListener("click", () => void navigator.clipboard.writeText(testCode.textContent));
getElement("save", HTMLElement).addEventListener("click", downloadTest);

setMode(getSelectedValue("mode"));
const desktopInfo = /** @type {DesktopInfo} */ (await connection.sendRequest("getDesktopInfo"));
getElement("backend", HTMLElement).textContent = `${desktopInfo.backendName} ${desktopInfo.sandboxId}`;
showRecording(desktopInfo.recording);
