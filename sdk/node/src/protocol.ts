// Generated from sdk/protocol.schema.json by `npm run generate`. Do not edit.

/**
 * The id of a JSON-RPC request.
 */
export type RequestId = number | string;
/**
 * The `data` of an error with the code -32000.
 */
export type Failure = {message: string} &
  /**
   * There is no desktop to use.
   */
  (
    | {kind: "sandboxUnavailable"; reason: UnavailableReason}
    /**
     * A program did not start, or showed no window.
     */
    | {kind: "launch"}
    /**
     * The desktop's helper failed.
     */
    | {hint: string | null; kind: "backend"}
    /**
     * A call timed out.
     */
    | {
        kind: "timeout";
        /**
         * Why the attempts failed, oldest first.
         */
        seen: string[];
      }
    /**
     * An expectation did not hold within its timeout.
     */
    | {
        kind: "assertion";
        /**
         * Why the attempts failed, oldest first.
         */
        seen: string[];
      }
    /**
     * A locator matches several controls, but the action requires one.
     */
    | {
        /**
         * The first matches.
         */
        candidates: string[];
        count: number;
        kind: "ambiguous";
      }
    /**
     * The parameters are well-formed, but invalid.
     */
    | {kind: "invalid"}
    /**
     * The steps of a clean-up that failed.
     */
    | {errors: Failure[]; kind: "aggregate"}
    /**
     * A command was not run, or an operation on the project or its box failed.
     */
    | {
        errorKind: ErrorKind;
        /**
         * How to fix the cause. `message` includes it.
         */
        hint: string | null;
        kind: "box";
        /**
         * The exit code of the command line for this error: 125, 126 or 127.
         */
        status: number;
      }
  );
/**
 * Why no desktop is available.
 */
export type UnavailableReason =
  /**
   * The Windows Sandbox command line tool is missing, or fails.
   */
  | "wsb-missing"
  /**
   * The desktop could not be started. Any part that had started has been stopped.
   */
  | "start-failed"
  /**
   * The desktop is running, but accepts no input.
   */
  | "not-ready"
  /**
   * The requested desktop is not running, or has stopped.
   */
  | "not-running"
  /**
   * The desktop has been disposed of.
   */
  | "disposed";
/**
 * The category of an error. Match on this instead of on the message.
 */
export type ErrorKind =
  /**
   * An argument, a policy option or an environment variable has an invalid value.
   */
  | "invalid-input"
  /**
   * A config file is malformed, or has a setting that is not permitted there.
   */
  | "invalid-config"
  /**
   * A path, run, snapshot or box does not exist.
   */
  | "not-found"
  /**
   * A path or snapshot already exists.
   */
  | "already-exists"
  /**
   * The operation would overwrite a newer change.
   */
  | "conflict"
  /**
   * A running command holds the box. The operation can succeed after that command exits.
   */
  | "busy"
  /**
   * The operating system denied access.
   */
  | "permission-denied"
  /**
   * The disk or the user's quota is full.
   */
  | "storage-full"
  /**
   * The host lacks a kernel feature or a program that the operation requires.
   */
  | "unsupported"
  /**
   * A rule cannot be enforced, so the command was not started or was terminated.
   */
  | "unenforceable"
  /**
   * The command does not exist.
   */
  | "command-not-found"
  /**
   * The command exists but cannot be executed.
   */
  | "command-not-executable"
  /**
   * Another version of belljar wrote the state, or is at the other end of a connection.
   */
  | "version-mismatch"
  /**
   * Stored state is corrupt.
   */
  | "corrupt-state"
  /**
   * An operation of belljar did not complete within its timeout.
   */
  | "timed-out"
  /**
   * A desktop action or command exceeded the timeout that the user can set.
   */
  | "deadline-exceeded"
  /**
   * Any other I/O error.
   */
  | "io"
  /**
   * A process of belljar exited unexpectedly, or violated its protocol.
   */
  | "internal";
export type ApplicationAction = "close" | "isRunning" | "waitForExit" | "leaveRunning";
/**
 * Selects one window.
 */
export type WindowSelector =
  /**
   * The application's main window.
   */
  "main" | {title: TextMatch; id?: never} | {id: WindowId; title?: never};
/**
 * A text pattern. Text is trimmed, and each run of whitespace counts as one space.
 *
 * A plain string converts to `Contains`.
 */
export type TextMatch =
  /**
   * Matches text that contains this substring, case-insensitively.
   */
  | {contains: string; exact?: never; regex?: never}
  /**
   * Matches only this text.
   */
  | {exact: string; contains?: never; regex?: never}
  /**
   * Matches text in which this regular expression finds a match.
   */
  | {regex: string; contains?: never; exact?: never};
/**
 * Identifies a window for its lifetime.
 */
export type WindowId = number;
export type ApplicationResult = null | boolean | number;
/**
 * Identifies a running program by one of its windows.
 */
export type Target =
  /**
   * The process with this id, or one of its descendants.
   */
  | {pid: number; program?: never; title?: never}
  /**
   * The executable's file name, case-insensitive, with or without `.exe`.
   */
  | {program: string; pid?: never; title?: never}
  /**
   * The title of one of the program's windows.
   */
  | {title: TextMatch; pid?: never; program?: never};
/**
 * How windows are captured on Windows.
 */
export type CaptureMode =
  /**
   * Copy from the screen, including the window's open menus.
   */
  | "screen"
  /**
   * Have the window render itself, without overlapping windows. If it renders nothing, copy
   * from the screen.
   */
  | "window";
/**
 * How key events are sent on Windows.
 */
export type KeyboardMode =
  /**
   * As real input if the session accepts it, and otherwise as posted messages.
   */
  | "auto"
  /**
   * As messages posted to the focused control. Chords with Alt or Meta are sent as real input.
   */
  | "posted"
  /**
   * Always as real input.
   */
  | "real";
/**
 * The Smart App Control setting of a Windows guest. The host's setting is never changed.
 */
export type AppControl =
  /**
   * Keep the setting. The guest may then block unsigned programs, including belljar.exe.
   */
  | "keep"
  /**
   * Disable Smart App Control until the guest stops.
   */
  | "off";
/**
 * Where programs run.
 */
export type Runtime =
  /**
   * On a private desktop, in a sandbox.
   */
  | "sandbox"
  /**
   * On the user's own desktop, without a sandbox, using the user's mouse and keyboard.
   */
  | "local";
export type HelperAction =
  /**
   * Starts the job with this name, and returns its id.
   */
  | {start: string; end?: never; nextLine?: never}
  /**
   * Waits for the next output line of the job with this id. Returns null after `end`.
   */
  | {nextLine: number; end?: never; start?: never}
  /**
   * Terminates the job with this id.
   */
  | {end: number; nextLine?: never; start?: never};
export type HelperResult = null | number | string;
/**
 * An action on the control that a locator matches, or a query about its matches.
 */
export type LocatorAction =
  /**
   * Clicks the control.
   */
  | {click: ClickOptions}
  /**
   * Moves the mouse over the control.
   */
  | "hover"
  /**
   * Taps the control with a finger.
   */
  | "tap"
  /**
   * Triggers the control's default action, without the mouse.
   */
  | "invoke"
  /**
   * Gives the control the keyboard focus.
   */
  | "focus"
  /**
   * Drags the control onto another.
   */
  | {dragTo: LocatorAddress}
  /**
   * Turns the mouse wheel over the control.
   */
  | {
      scroll: {
        /**
         * The number of notches down.
         */
        down: number;
        /**
         * The number of notches to the right.
         */
        right: number;
      };
    }
  /**
   * Scrolls the control's ancestors until it is in view.
   */
  | "scrollIntoView"
  /**
   * Replaces the control's text or number.
   */
  | {fill: string}
  /**
   * Focuses the control, and types text.
   */
  | {type: string}
  /**
   * Focuses the control, and presses a key or a chord.
   */
  | {press: string}
  /**
   * Checks or unchecks the control.
   */
  | {setChecked: boolean}
  /**
   * Selects a tab or a row.
   */
  | "select"
  /**
   * Selects the entry with exactly this text, in a combo box, a list or a tab list.
   */
  | {selectOption: string}
  /**
   * Returns the current number of matches.
   */
  | "count"
  /**
   * Returns whether a control currently matches and is not hidden.
   */
  | "isVisible"
  /**
   * Returns the control's role, name, ref and states.
   */
  | "describe"
  /**
   * Returns the control's text.
   */
  | "text"
  /**
   * Returns the text of each current match.
   */
  | "allTexts"
  /**
   * Returns the control's value.
   */
  | "value"
  /**
   * Returns the control's position and size.
   */
  | "bounds"
  /**
   * Takes a screenshot of the control.
   */
  | "screenshot"
  /**
   * Recognizes the lines of text in a screenshot of the control.
   */
  | "readText"
  /**
   * Returns the control and its descendants as text.
   */
  | {
      outline: {
        /**
         * The approximate maximum size, in bytes.
         */
        budget?: number | null;
      };
    }
  /**
   * Returns the control and its descendants as data.
   */
  | {
      controls: {
        /**
         * The approximate maximum size of the equivalent text, in bytes.
         */
        budget?: number | null;
      };
    }
  /**
   * Waits for a condition, and fails with a timeout error.
   */
  | {
      waitUntil: {
        /**
         * The condition to evaluate.
         */
        condition: Condition;
        /**
         * The value that the condition must have.
         */
        wanted: boolean;
      };
    }
  /**
   * Waits for a condition, and fails with an assertion error.
   */
  | {
      expect: {
        /**
         * The condition to evaluate.
         */
        condition: Condition;
        /**
         * The value that the condition must have.
         */
        wanted: boolean;
      };
    };
/**
 * A mouse button.
 */
export type Button = "left" | "middle" | "right";
/**
 * A modifier key.
 */
export type Modifier =
  /**
   * Shift.
   */
  | "Shift"
  /**
   * Ctrl.
   */
  | "Control"
  /**
   * Alt.
   */
  | "Alt"
  /**
   * The Windows or Super key.
   */
  | "Meta";
/**
 * One step of a selector. A filter or an index narrows the current matches; every other step
 * searches their descendants.
 */
export type SelectorStep =
  /**
   * The controls with this role.
   */
  | {
      role: Role;
      filter?: never;
      label?: never;
      nth?: never;
      pixelText?: never;
      ref?: never;
      testId?: never;
      text?: never;
    }
  /**
   * The innermost controls that display this text.
   */
  | {
      text: TextMatch;
      filter?: never;
      label?: never;
      nth?: never;
      pixelText?: never;
      ref?: never;
      role?: never;
      testId?: never;
    }
  /**
   * The controls with this label.
   */
  | {
      label: TextMatch;
      filter?: never;
      nth?: never;
      pixelText?: never;
      ref?: never;
      role?: never;
      testId?: never;
      text?: never;
    }
  /**
   * The controls with this test id.
   */
  | {
      testId: string;
      filter?: never;
      label?: never;
      nth?: never;
      pixelText?: never;
      ref?: never;
      role?: never;
      text?: never;
    }
  /**
   * The control with this ref.
   */
  | {
      ref: string;
      filter?: never;
      label?: never;
      nth?: never;
      pixelText?: never;
      role?: never;
      testId?: never;
      text?: never;
    }
  /**
   * The areas in which OCR recognizes this text.
   */
  | {
      pixelText: TextMatch;
      filter?: never;
      label?: never;
      nth?: never;
      ref?: never;
      role?: never;
      testId?: never;
      text?: never;
    }
  /**
   * The matches that pass this filter.
   */
  | {
      filter: Filter;
      label?: never;
      nth?: never;
      pixelText?: never;
      ref?: never;
      role?: never;
      testId?: never;
      text?: never;
    }
  /**
   * The match at this index. A negative index counts from the end.
   */
  | {
      nth: number;
      filter?: never;
      label?: never;
      pixelText?: never;
      ref?: never;
      role?: never;
      testId?: never;
      text?: never;
    };
/**
 * An ARIA role, or one of four desktop roles: `window`, `scrollpane`, `terminal` and `text`.
 */
export type Role =
  | "alert"
  | "alertdialog"
  | "article"
  | "blockquote"
  | "button"
  | "caption"
  | "cell"
  | "checkbox"
  | "columnheader"
  | "combobox"
  | "dialog"
  | "document"
  | "form"
  | "generic"
  | "group"
  | "heading"
  | "img"
  | "link"
  | "list"
  | "listbox"
  | "listitem"
  | "log"
  | "math"
  | "menu"
  | "menubar"
  | "menuitem"
  | "menuitemcheckbox"
  | "menuitemradio"
  | "meter"
  | "option"
  | "paragraph"
  | "progressbar"
  | "radio"
  | "region"
  | "row"
  | "rowheader"
  | "scrollbar"
  | "scrollpane"
  | "separator"
  | "slider"
  | "spinbutton"
  | "status"
  | "switch"
  | "tab"
  | "table"
  | "tablist"
  | "tabpanel"
  | "terminal"
  | "text"
  | "textbox"
  | "timer"
  | "toolbar"
  | "tooltip"
  | "tree"
  | "treegrid"
  | "treeitem"
  | "window";
/**
 * A predicate on the matches of a locator.
 */
export type Filter =
  /**
   * The control's name matches.
   */
  | {name: TextMatch; has?: never; hasText?: never; is?: never; not?: never}
  /**
   * The text of the control or of its descendants matches.
   */
  | {hasText: TextMatch; has?: never; is?: never; name?: never; not?: never}
  /**
   * The control has a descendant that matches this selector.
   */
  | {has: Selector; hasText?: never; is?: never; name?: never; not?: never}
  /**
   * The control has all of these states.
   */
  | {is: string; has?: never; hasText?: never; name?: never; not?: never}
  /**
   * The control does not pass this filter.
   */
  | {not: Filter; has?: never; hasText?: never; is?: never; name?: never};
/**
 * The steps of a locator. Each step is applied to the matches of the previous one.
 */
export type Selector = SelectorStep[];
/**
 * A predicate on a locator.
 */
export type Condition =
  /**
   * The locator matches a control that is not hidden.
   */
  | "visible"
  /**
   * The control has all of these states.
   */
  | {is: string; count?: never; text?: never; value?: never}
  /**
   * The control's text matches.
   */
  | {text: TextMatch; count?: never; is?: never; value?: never}
  /**
   * The control's value matches.
   */
  | {value: TextMatch; count?: never; is?: never; text?: never}
  /**
   * The locator has this number of matches.
   */
  | {count: number; is?: never; text?: never; value?: never};
/**
 * The result of a window, surface or locator action.
 */
export type ActionResult =
  | null
  | boolean
  | number
  | string
  | string[]
  | Description
  | Rect
  | Picture
  | PixelText[]
  | Control[]
  | WindowInfo
  | WindowInfo[];
/**
 * The type of a window.
 */
export type WindowKind =
  /**
   * A regular top-level window.
   */
  | "normal"
  /**
   * A dialog.
   */
  | "dialog"
  /**
   * An open menu or drop-down list, which receives the next click at any position.
   */
  | "menu"
  /**
   * Any other transient window, such as a splash screen.
   */
  | "popup";
export type ProjectAction =
  /**
   * Runs a command in the box, and waits for it to exit.
   */
  | {
      run: ProjectRun;
      apply?: never;
      changes?: never;
      createSnapshot?: never;
      deleteSnapshot?: never;
      diffSnapshot?: never;
      reset?: never;
      restoreSnapshot?: never;
      undo?: never;
    }
  /**
   * Lists the runs that changed the project, oldest first.
   */
  | "runs"
  /**
   * Lists the changes of a run, by default the newest, and those that the box holds.
   */
  | {
      changes: {run?: number | null};
      apply?: never;
      createSnapshot?: never;
      deleteSnapshot?: never;
      diffSnapshot?: never;
      reset?: never;
      restoreSnapshot?: never;
      run?: never;
      undo?: never;
    }
  /**
   * Reverts a run, by default the newest that is not undone.
   */
  | {
      undo: {
        /**
         * Also reverts git directories.
         */
        git: boolean;
        run?: number | null;
      };
      apply?: never;
      changes?: never;
      createSnapshot?: never;
      deleteSnapshot?: never;
      diffSnapshot?: never;
      reset?: never;
      restoreSnapshot?: never;
      run?: never;
    }
  /**
   * Saves the project as a snapshot with this name.
   */
  | {
      createSnapshot: string;
      apply?: never;
      changes?: never;
      deleteSnapshot?: never;
      diffSnapshot?: never;
      reset?: never;
      restoreSnapshot?: never;
      run?: never;
      undo?: never;
    }
  /**
   * Lists the snapshots, oldest first.
   */
  | "snapshots"
  /**
   * Restores a snapshot, after saving what that replaces.
   */
  | {
      restoreSnapshot: {
        /**
         * Also restores git directories.
         */
        git: boolean;
        name: string;
        /**
         * Empty means all paths.
         */
        paths: string[];
      };
      apply?: never;
      changes?: never;
      createSnapshot?: never;
      deleteSnapshot?: never;
      diffSnapshot?: never;
      reset?: never;
      run?: never;
      undo?: never;
    }
  /**
   * Compares the project with the snapshot with this name.
   */
  | {
      diffSnapshot: string;
      apply?: never;
      changes?: never;
      createSnapshot?: never;
      deleteSnapshot?: never;
      reset?: never;
      restoreSnapshot?: never;
      run?: never;
      undo?: never;
    }
  /**
   * Deletes the snapshot with this name.
   */
  | {
      deleteSnapshot: string;
      apply?: never;
      changes?: never;
      createSnapshot?: never;
      diffSnapshot?: never;
      reset?: never;
      restoreSnapshot?: never;
      run?: never;
      undo?: never;
    }
  /**
   * Moves the box's changes to the host. Requires either `paths` or `all`.
   */
  | {
      apply: {
        /**
         * @default false
         */
        all?: boolean;
        /**
         * Also deletes the paths that were deleted in the box.
         *
         * @default false
         */
        deletions?: boolean;
        /**
         * @default []
         */
        paths?: string[];
      };
      changes?: never;
      createSnapshot?: never;
      deleteSnapshot?: never;
      diffSnapshot?: never;
      reset?: never;
      restoreSnapshot?: never;
      run?: never;
      undo?: never;
    }
  /**
   * Discards the box's changes, which cannot be undone. Requires either `paths` or `all`.
   */
  | {
      reset: {
        /**
         * @default false
         */
        all?: boolean;
        /**
         * @default []
         */
        paths?: string[];
      };
      apply?: never;
      changes?: never;
      createSnapshot?: never;
      deleteSnapshot?: never;
      diffSnapshot?: never;
      restoreSnapshot?: never;
      run?: never;
      undo?: never;
    }
  /**
   * Lists the boxes of all projects.
   */
  | "boxes"
  /**
   * Removes the boxes of the projects that no longer exist, and lists them.
   */
  | "pruneBoxes";
export type ProjectResult =
  | null
  | CommandOutput
  | RunRecord[]
  | ChangesRecord
  | UndoRecord
  | SnapshotRecord
  | SnapshotRecord[]
  | EditsRecord
  | DiffRecord
  | ApplyRecord
  | BoxRecord[];
/**
 * What happened to a path.
 */
export type ChangeKindRecord =
  /**
   * The path did not exist before.
   */
  | "added"
  /**
   * The contents, mode or file type differ.
   */
  | "changed"
  /**
   * The path no longer exists.
   */
  | "deleted";
/**
 * Whether a box is in use.
 */
export type BoxStatus =
  /**
   * A command is running in the box.
   */
  | "running"
  /**
   * No command is running in the box.
   */
  | "idle"
  /**
   * No command is running in the box, and its project no longer exists.
   */
  | "orphaned";
/**
 * An action on a desktop or on a window. On a window, points are relative to its top left corner.
 */
export type SurfaceAction =
  /**
   * Lists the top-level windows, oldest first.
   */
  | "windows"
  /**
   * Takes a screenshot.
   */
  | "screenshot"
  /**
   * Recognizes the lines of text in a screenshot.
   */
  | "readText"
  /**
   * Moves the mouse to the point.
   */
  | {mouseMove: Point}
  /**
   * Moves the mouse and clicks.
   */
  | {
      mouseClick: {
        /**
         * The point to click.
         */
        at: Point;
        /**
         * The button, count and modifiers.
         */
        click: ClickOptions;
      };
    }
  /**
   * Presses a mouse button without releasing it.
   */
  | {mouseDown: Button}
  /**
   * Releases a mouse button.
   */
  | {mouseUp: Button}
  /**
   * Drags with the left button.
   */
  | {
      mouseDrag: {
        /**
         * The start point.
         */
        from: Point;
        /**
         * The end point.
         */
        to: Point;
      };
    }
  /**
   * Turns the mouse wheel.
   */
  | {
      mouseWheel: {
        /**
         * The number of notches down.
         */
        down: number;
        /**
         * The number of notches to the right.
         */
        right: number;
      };
    }
  /**
   * Presses and releases a key or a chord.
   */
  | {press: string}
  /**
   * Types text, one key at a time.
   */
  | {type: string}
  /**
   * Presses a key without releasing it.
   */
  | {keyDown: string}
  /**
   * Releases a key.
   */
  | {keyUp: string}
  /**
   * Taps with one finger.
   */
  | {tap: Point}
  /**
   * Touches one point for a duration.
   */
  | {
      hold: {
        /**
         * The point to touch.
         */
        at: Point;
        /**
         * The duration, serialized in milliseconds.
         */
        duration: number;
      };
    }
  /**
   * Moves one finger in a straight line.
   */
  | {
      swipe: {
        /**
         * The start point.
         */
        from: Point;
        /**
         * The end point.
         */
        to: Point;
      };
    }
  /**
   * Moves two fingers horizontally, towards or away from each other.
   */
  | {
      pinch: {
        /**
         * The point halfway between the fingers.
         */
        centre: Point;
        /**
         * The initial distance between the fingers.
         */
        from: number;
        /**
         * The final distance between the fingers.
         */
        to: number;
      };
    }
  /**
   * Moves several fingers simultaneously.
   */
  | {
      gesture: {
        /**
         * The duration, serialized in milliseconds.
         */
        duration: number;
        /**
         * The path of each finger.
         */
        paths: Point[][];
      };
    }
  /**
   * Taps with the pen.
   */
  | {penTap: Point}
  /**
   * Moves the pen through one point in each frame. Each has a pressure from 0 to 1.
   */
  | {penStroke: [Point, number][]};
/**
 * An action on a window.
 */
export type WindowAction =
  /**
   * Waits until the window exists, and returns its description.
   */
  | "waitFor"
  /**
   * Waits until no window matches.
   */
  | "waitForClose"
  /**
   * Raises and focuses the window.
   */
  | "focus"
  /**
   * Moves the top left corner to the point.
   */
  | {moveTo: Point; resize?: never}
  /**
   * Resizes the window.
   */
  | {resize: Size; moveTo?: never}
  /**
   * Requests that the window close, and waits until it has closed or has opened a dialog.
   */
  | "close";
/**
 * An output stream of a command.
 */
export type OutputStream = "stdout" | "stderr";
/**
 * An event of the connection to a desktop's helper.
 */
export type HostTraffic =
  /**
   * The helper has started, with this process id on the desktop.
   */
  | {event: "started"; pid: number}
  /**
   * A request was sent to the helper.
   */
  | {event: "asked"; question: string}
  /**
   * The helper has responded, after this time and with this many bytes.
   */
  | {bytes: number; event: "answered"; milliseconds: number}
  /**
   * The helper has exited unexpectedly.
   */
  | {
      /**
       * The end of the helper's standard error.
       */
      errors: string;
      event: "stopped";
    };

/**
 * The types of `belljar rpc`, indexed by method and notification name.
 */
export interface Protocol {
  clientNotifications: ClientNotifications;
  errorData: Failure;
  methods: Methods;
  serverNotifications: ServerNotifications;
  version: 1;
}
export interface ClientNotifications {
  cancel: CancelNotification;
}
/**
 * Cancels a call. Input that is being sent, a clean-up and an edit of the project still finish.
 */
export interface CancelNotification {
  /**
   * The id of the request.
   */
  id: RequestId;
}
export interface Methods {
  application: {
    params: ApplicationParams;
    result: ApplicationResult;
    resultByAction: {close: null; isRunning: boolean; leaveRunning: null; waitForExit: number | null};
  };
  attach: {params: AttachParams; result: Started};
  create: {params: CreateParams; result: Created};
  dispose: {params: DisposeParams; result: null};
  handshake: {params: HandshakeParams; result: HandshakeResult};
  helper: {
    params: HelperParams;
    result: HelperResult;
    resultByAction: {end: null; nextLine: string | null; start: number};
  };
  launch: {params: LaunchParams; result: Started};
  locator: {
    params: LocatorParams;
    result: ActionResult;
    resultByAction: {
      allTexts: string[];
      bounds: Rect | null;
      click: null;
      controls: Control[];
      count: number;
      describe: Description;
      dragTo: null;
      expect: null;
      fill: null;
      focus: null;
      hover: null;
      invoke: null;
      isVisible: boolean;
      outline: string;
      press: null;
      readText: PixelText[];
      screenshot: Picture;
      scroll: null;
      scrollIntoView: null;
      select: null;
      selectOption: null;
      setChecked: null;
      tap: null;
      text: string;
      type: null;
      value: string;
      waitUntil: null;
    };
  };
  project: {
    params: ProjectParams;
    result: ProjectResult;
    resultByAction: {
      apply: ApplyRecord;
      boxes: BoxRecord[];
      changes: ChangesRecord;
      createSnapshot: SnapshotRecord;
      deleteSnapshot: null;
      diffSnapshot: DiffRecord;
      pruneBoxes: BoxRecord[];
      reset: null;
      restoreSnapshot: EditsRecord;
      run: CommandOutput;
      runs: RunRecord[];
      snapshots: SnapshotRecord[];
      undo: UndoRecord;
    };
  };
  run: {params: RunParams; result: CommandOutput};
  surface: {
    params: SurfaceParams;
    result: ActionResult;
    resultByAction: {
      gesture: null;
      hold: null;
      keyDown: null;
      keyUp: null;
      mouseClick: null;
      mouseDown: null;
      mouseDrag: null;
      mouseMove: null;
      mouseUp: null;
      mouseWheel: null;
      penStroke: null;
      penTap: null;
      pinch: null;
      press: null;
      readText: PixelText[];
      screenshot: Picture;
      swipe: null;
      tap: null;
      type: null;
      windows: WindowInfo[];
    };
  };
  window: {
    params: WindowParams;
    result: ActionResult;
    resultByAction: {close: null; focus: null; moveTo: null; resize: null; waitFor: WindowInfo; waitForClose: null};
  };
}
/**
 * Performs an action on an application.
 */
export interface ApplicationParams {
  action: ApplicationAction;
  place: ScopeAddress;
}
/**
 * Addresses a desktop, one of its applications, or a window of either.
 */
export interface ScopeAddress {
  application?: number | null;
  desktop: number;
  /**
   * In milliseconds. Defaults to the desktop's timeout.
   */
  timeout?: number | null;
  window?: WindowSelector | null;
}
/**
 * Waits for a program that another client started.
 */
export interface AttachParams {
  desktop: number;
  target: Target;
}
/**
 * An application that the server holds.
 */
export interface Started {
  /**
   * The id by which later calls on this connection refer to the application.
   */
  application: number;
  /**
   * The process id on the desktop.
   */
  pid: number;
}
/**
 * Starts a desktop, or joins a running one.
 */
export interface CreateParams {
  /**
   * Whether the desktop's changes to the project can be undone.
   */
  checkpoint?: boolean | null;
  /**
   * For Windows Sandbox: the contents of a `.wsb` file.
   */
  config?: string | null;
  driver?: DriverParams | null;
  guestAppControl?: AppControl | null;
  /**
   * Leaves the desktop running when it is disposed of.
   */
  keepRunning?: boolean | null;
  policy?: PolicyOptions | null;
  /**
   * For Windows Sandbox: the TCP port of the guest agent.
   */
  port?: number | null;
  /**
   * The project directory, relative to the server's.
   */
  project?: string | null;
  runtime?: Runtime | null;
  /**
   * Joins the running desktop with this id.
   */
  sandboxId?: string | null;
  screen?: Size | null;
  /**
   * Uses the project's shared desktop, which the command line also uses.
   */
  shared?: boolean | null;
  /**
   * The timeout for starting the desktop, in milliseconds.
   */
  startTimeout?: number | null;
  /**
   * The default timeout of a call, in milliseconds.
   */
  timeout?: number | null;
  /**
   * Adds a touchscreen and a pen.
   */
  touch?: boolean | null;
  /**
   * Sends a `traffic` notification for each event of the desktop's helper.
   */
  traffic?: boolean | null;
  /**
   * For Windows Sandbox: the path of `wsb.exe`.
   */
  wsbExecutablePath?: string | null;
}
export interface DriverParams {
  captureMode?: CaptureMode | null;
  /**
   * The maximum depth to which trees are read.
   */
  inspectDepth?: number | null;
  keyboard?: KeyboardMode | null;
}
/**
 * The rules of a run, named like its flags. Durations are in milliseconds.
 */
export interface PolicyOptions {
  /**
   * If not empty, the only paths of the project whose writes reach the host.
   */
  allow?: string[] | null;
  /**
   * Paths or globs that cannot be read, written, renamed or removed.
   */
  deny?: string[] | null;
  /**
   * Environment variables to pass (`NAME`) or to set (`NAME=VALUE`).
   */
  env?: string[] | null;
  /**
   * Credential stores, or paths inside them, that stay readable.
   */
  expose?: string[] | null;
  /**
   * The maximum memory use of the command and its descendants together, in bytes.
   */
  memory?: number | null;
  /**
   * The only hosts that the command can connect to.
   */
  netAllow?: string[] | null;
  /**
   * Blocks the network, the host's loopback included.
   */
  netBlock?: boolean | null;
  /**
   * The maximum number of concurrent processes. Linux counts threads too.
   */
  pids?: number | null;
  /**
   * Ports of the box that the host's loopback reaches even if the network is not open.
   */
  publish?: number[] | null;
  /**
   * Redirects writes to the project into the box too.
   */
  readonly?: boolean | null;
  /**
   * Paths outside the project whose writes reach the host.
   */
  share?: string[] | null;
  /**
   * Makes the host's ssh-agent reachable.
   */
  sshAgent?: boolean | null;
  /**
   * The maximum duration of the command.
   */
  timeout?: number | null;
}
/**
 * A width and a height, in pixels.
 */
export interface Size {
  /**
   * The height.
   */
  height: number;
  /**
   * The width.
   */
  width: number;
}
/**
 * A desktop that the server holds.
 */
export interface Created {
  /**
   * The driver and where it runs, such as `atspi@sandbox`.
   */
  backendName: string;
  /**
   * The id by which later calls on this connection refer to the desktop.
   */
  desktop: number;
  /**
   * Whether this call started the desktop.
   */
  ownsSandbox: boolean;
  runtimeName: string;
  /**
   * The id by which any client can join the desktop.
   */
  sandboxId: string;
}
/**
 * Cleans up a desktop. An unknown or disposed desktop is not an error.
 */
export interface DisposeParams {
  desktop: number;
  /**
   * Stops the desktop even if another client started it.
   */
  stop: boolean;
}
/**
 * Exchanges protocol versions. Unknown fields are ignored, so that any client gets a result.
 */
export interface HandshakeParams {
  /**
   * The client's protocol version.
   */
  protocolVersion: number;
}
/**
 * The server's versions. A client with another protocol version should disconnect.
 */
export interface HandshakeResult {
  /**
   * The version of the belljar program, such as `0.1.0`.
   */
  belljarVersion: string;
  protocolVersion: number;
}
/**
 * Performs an action on a job of a desktop's helper.
 */
export interface HelperParams {
  action: HelperAction;
  desktop: number;
}
/**
 * Starts a program, and waits for its first window.
 */
export interface LaunchParams {
  desktop: number;
  launch: LaunchRequest;
}
/**
 * The program to start. It requires `executable`, `appId` or `uri`.
 */
export interface LaunchRequest {
  appId?: string | null;
  args?: string[] | null;
  cwd?: string | null;
  env?: {[k: string]: string} | null;
  executable?: string | null;
  java?: boolean | null;
  target?: Target | null;
  uri?: string | null;
  /**
   * The timeout for the first window, in milliseconds. With 0, the call does not wait for one.
   */
  windowTimeout?: number | null;
}
/**
 * Performs an action on the controls that a locator matches.
 */
export interface LocatorParams {
  action: LocatorAction;
  locator: LocatorAddress;
}
/**
 * The options of a click.
 */
export interface ClickOptions {
  /**
   * The mouse button.
   *
   * @default "left"
   */
  button?: Button;
  /**
   * The number of clicks.
   *
   * @default 1
   */
  count?: number;
  /**
   * The modifier keys that are held during the clicks.
   *
   * @default []
   */
  modifiers?: Modifier[];
  /**
   * The offset from the control's top left corner. The default is the centre of the control's
   * visible part.
   *
   * @default null
   */
  position?: Point | null;
}
/**
 * A position or an offset, in pixels.
 */
export interface Point {
  /**
   * The distance from the left edge.
   */
  x: number;
  /**
   * The distance from the top edge.
   */
  y: number;
}
/**
 * A locator: a selector, and the scope in which it is evaluated.
 */
export interface LocatorAddress {
  includeHidden?: boolean | null;
  place: ScopeAddress;
  selector: Selector;
}
/**
 * The properties of one control.
 */
export interface Description {
  name: string;
  ref: string;
  role: Role;
  /**
   * In lower case, such as `disabled` and `checked`.
   */
  states: string[];
}
/**
 * A rectangle, in pixels.
 */
export interface Rect {
  /**
   * The height.
   */
  height: number;
  /**
   * The width.
   */
  width: number;
  /**
   * The left edge.
   */
  x: number;
  /**
   * The top edge.
   */
  y: number;
}
/**
 * A screenshot.
 */
export interface Picture {
  /**
   * The captured area of the screen.
   */
  area: Rect;
  /**
   * In base64.
   */
  png: string;
}
/**
 * Text that OCR has recognized.
 */
export interface PixelText {
  /**
   * The position and size on the screen.
   */
  bounds: Rect;
  /**
   * The recognized text, which can differ from the displayed text.
   */
  text: string;
}
/**
 * One control of an outline.
 */
export interface Control {
  /**
   * The child controls.
   */
  children?: Control[];
  /**
   * The accessible name.
   */
  name: string;
  /**
   * The number of descendants that exceeded the budget, or are unread rows.
   */
  omitted?: number;
  /**
   * The ref, for `get_by_ref`.
   */
  ref: string;
  /**
   * The kind of control.
   */
  role: Role;
  /**
   * The names of the states, such as `disabled`.
   */
  states?: string[];
  /**
   * The text or number that the control contains.
   */
  value?: string | null;
}
/**
 * A snapshot of one window.
 */
export interface WindowInfo {
  /**
   * The position and size on the screen.
   */
  bounds: Rect;
  /**
   * The window's id.
   */
  id: WindowId;
  /**
   * Whether the window has the keyboard focus.
   */
  isActive: boolean;
  /**
   * Whether the window is minimized.
   */
  isMinimized: boolean;
  /**
   * Whether the window blocks input to its owner.
   */
  isModal: boolean;
  /**
   * The window's type.
   */
  kind: WindowKind;
  /**
   * The position in the stacking order. A window with a higher layer is in front.
   */
  layer: number;
  /**
   * The ids, on the desktop, of the window's process and then of that process's ancestors.
   */
  lineage: number[];
  /**
   * The owner window, such as the parent of a dialog.
   */
  owner: WindowId | null;
  /**
   * The file name of the process's executable.
   */
  program: string;
  /**
   * The window's title.
   */
  title: string;
}
/**
 * Performs an action on a project, without asking for confirmation.
 */
export interface ProjectParams {
  action: ProjectAction;
  /**
   * The project directory, relative to the server's. Defaults to the server's.
   */
  project?: string | null;
}
/**
 * A command to run in a project's box.
 */
export interface ProjectRun {
  /**
   * Whether the run can be undone. Defaults to true.
   */
  checkpoint?: boolean | null;
  /**
   * The program and its arguments.
   */
  command: string[];
  /**
   * Standard input, in base64.
   */
  input?: string | null;
  policy?: PolicyOptions | null;
  /**
   * Sends the output in `output` notifications as it arrives, instead of in the result.
   */
  stream?: boolean | null;
}
/**
 * The result of a command that has exited.
 */
export interface CommandOutput {
  /**
   * The hosts to which the policy blocked a connection.
   */
  refused: string[];
  status: number;
  stderr: string;
  stdout: string;
  timedOut: boolean;
}
/**
 * A run that changed the project.
 */
export interface RunRecord {
  /**
   * The number of paths added outside git directories.
   */
  added: number;
  /**
   * The number of paths changed outside git directories.
   */
  changed: number;
  /**
   * The command line, or the restore, undo or apply that the run was.
   */
  command: string;
  /**
   * The number of paths deleted outside git directories.
   */
  deleted: number;
  /**
   * The number of paths added, changed or deleted in git directories.
   */
  git: number;
  /**
   * The run's number.
   */
  id: number;
  /**
   * The start time, in RFC 3339 format.
   */
  started: string;
  /**
   * The exit code, or null if the run was killed.
   */
  status: number | null;
  /**
   * Whether the run has been undone.
   */
  undone: boolean;
}
/**
 * What a run changed in the project, and what the box holds.
 */
export interface ChangesRecord {
  /**
   * The writes of all runs that were redirected into the box.
   */
  box: ChangeRecord[];
  /**
   * The settings and hooks that the run added, and that make git run a program.
   */
  git_settings: GitSettingRecord[];
  /**
   * What the run changed in the project.
   */
  project: ChangeRecord[];
  /**
   * The run, or null if no run has changed the project.
   */
  run: RunRecord | null;
}
/**
 * One changed path.
 */
export interface ChangeRecord {
  /**
   * What happened to the path.
   */
  change: ChangeKindRecord;
  /**
   * Whether the path is a directory.
   */
  folder: boolean;
  /**
   * Whether the path is in a git directory.
   */
  git: boolean;
  /**
   * Whether the host has changed the path since the box did.
   */
  hides_newer: boolean;
  /**
   * The path, relative to the project if it is inside the project.
   */
  path: string;
  /**
   * The bytes of the path. Present only if the path is not UTF-8.
   */
  path_bytes?: number[] | null;
}
/**
 * A setting or a hook that makes git run a program.
 */
export interface GitSettingRecord {
  /**
   * The config file, or the directory of the hook.
   */
  file: string;
  /**
   * The setting's name, or `hook`.
   */
  key: string;
  /**
   * The setting's value.
   */
  value: string;
}
/**
 * The result of an undo.
 */
export interface UndoRecord {
  /**
   * What the undo did.
   */
  edits: EditsRecord;
  /**
   * The run that was undone, as it was before the undo.
   */
  undone_run: RunRecord;
}
/**
 * What an undo, a restore or an apply did on the host.
 */
export interface EditsRecord {
  /**
   * The paths that were written or deleted.
   */
  changes: ChangeRecord[];
  /**
   * The settings and hooks that made git run a program, and were removed or reverted.
   */
  reverted_git_settings: GitSettingRecord[];
  /**
   * The run that records these edits, so that they can be undone. Null if there were none.
   */
  run: number | null;
  /**
   * The paths that were not changed although they differ.
   */
  skipped: SkippedEditRecord[];
  /**
   * The git directories that differ, and were not changed because `git` was not requested.
   */
  skipped_git_directories: string[];
}
/**
 * A path that was not changed although it differs.
 */
export interface SkippedEditRecord {
  /**
   * The path, relative to the project if it is inside the project.
   */
  path: string;
  /**
   * Why the path was not changed.
   */
  reason: string;
}
/**
 * A named snapshot.
 */
export interface SnapshotRecord {
  /**
   * The total size of the files.
   */
  bytes: number;
  /**
   * The creation time, in RFC 3339 format.
   */
  created: string;
  /**
   * The number of regular files.
   */
  files: number;
  /**
   * The snapshot's name.
   */
  name: string;
}
/**
 * How the project differs from a snapshot.
 */
export interface DiffRecord {
  /**
   * The paths that differ.
   */
  changes: ChangeRecord[];
  /**
   * A unified diff of the paths outside git directories. Invalid UTF-8 is replaced by U+FFFD.
   */
  patch: string;
}
/**
 * The result of an apply.
 */
export interface ApplyRecord {
  /**
   * The changes that stay in the box, because the host has changed their paths since.
   */
  conflicts: ChangeRecord[];
  /**
   * The deletions that stay in the box, because deletions were not requested.
   */
  deletions: ChangeRecord[];
  /**
   * What was done on the host.
   */
  edits: EditsRecord;
}
/**
 * One project's box.
 */
export interface BoxRecord {
  /**
   * The size of the files that the box holds.
   */
  bytes: number;
  /**
   * The box's name.
   */
  name: string;
  /**
   * The project directory.
   */
  project: string;
  /**
   * Whether the box is in use.
   */
  status: BoxStatus;
}
/**
 * Runs a command on a desktop, and waits for it to exit.
 */
export interface RunParams {
  desktop: number;
  run: DesktopRun;
}
/**
 * A command to run on a desktop.
 */
export interface DesktopRun {
  /**
   * The program and its arguments.
   */
  command: string[];
  cwd?: string | null;
  env?: {[k: string]: string} | null;
  /**
   * Standard input, in base64.
   */
  input?: string | null;
  /**
   * In milliseconds.
   */
  timeout?: number | null;
}
/**
 * Performs an action on a window, or else on the whole screen.
 */
export interface SurfaceParams {
  action: SurfaceAction;
  place: ScopeAddress;
}
/**
 * Performs an action on a window.
 */
export interface WindowParams {
  action: WindowAction;
  place: ScopeAddress;
}
export interface ServerNotifications {
  output: OutputNotification;
  traffic: TrafficNotification;
}
/**
 * A chunk of the output of a command that was started with `stream`.
 */
export interface OutputNotification {
  /**
   * In base64.
   */
  bytes: string;
  /**
   * The id of the request that started the command.
   */
  id: RequestId;
  stream: OutputStream;
}
/**
 * An event of the helper of a desktop that was created with `traffic`.
 */
export interface TrafficNotification {
  desktop: number;
  traffic: HostTraffic;
}
