export { Application } from "./application.js";
export type { Abortable, ServerOptions } from "./connection.js";
export { Desktop, type DesktopOptions, type DesktopRunOptions, type LaunchOptions, type Target } from "./desktop.js";
export type { Keyboard, Mouse, Pen, Touchscreen } from "./devices.js";
export {
  AssertionError,
  BackendError,
  BelljarError,
  type BelljarErrorKind,
  BoxError,
  type BoxErrorKind,
  InvalidCallError,
  LaunchError,
  SandboxUnavailableError,
  type SandboxUnavailableReason,
  StrictModeViolationError,
  TimeoutError,
  VersionMismatchError,
} from "./errors.js";
export { expect, type LocatorAssertions } from "./expect.js";
export type { HelperJob, HelperLauncher } from "./helper.js";
export { type ClickOptions, type FilterOptions, Locator, type RoleOptions } from "./locator.js";
export type { RunResult } from "./output.js";
export {
  type ApplyOptions,
  type ChangeSelection,
  Project,
  type ProjectOptions,
  type RestoreOptions,
  type RunOptions,
  type UndoOptions,
} from "./project.js";
export type {
  ApplyRecord,
  BoxRecord,
  ChangeRecord as Change,
  ChangesRecord as Changes,
  Control,
  DiffRecord,
  EditsRecord,
  HostTraffic,
  PixelText,
  Point,
  PolicyOptions,
  Rect,
  Role,
  RunRecord,
  SnapshotRecord as Snapshot,
  UndoRecord,
  WindowInfo,
} from "./protocol.js";
export { createSandboxRuntime, type SandboxOptions, type SandboxRuntime } from "./runtime.js";
export type { CallOptions } from "./scope.js";
export type { ScreenshotOptions } from "./screenshot.js";
export type { Text, TextOptions } from "./text.js";
export { Window, type WindowOptions } from "./window.js";
