// The WebSocket to Studio's server. The requests are defined in requests.rs.

/** @import { Rect } from "../../../../../sdk/node/src/protocol.js" */
/** @typedef {{ isRecording: boolean, typescript: string, rust: string }} Recording */
/** @typedef {{ backendName: string, sandboxId: string, recording: Recording }} DesktopInfo */
/** @typedef {{ ref: string, locator: string, bounds: Rect | null }} LocatorSuggestion */
/** @typedef {{ count: number, highlights: Rect[], rust: string }} LocatorMatches */
/** @typedef {{ id: number, result?: unknown, error?: string, recording?: Recording }} StudioResponse */
/**
 * @typedef {object} ConnectionListeners
 * @property {(frame: ArrayBuffer) => void} onFrame
 * @property {(recording: Recording) => void} onRecordingChanged
 * @property {() => void} onClose
 */

export class StudioConnection {
  #socket = new WebSocket(new URL("socket", location.href.replace("http", "ws")));
  #opened = new Promise((resolve) => this.#socket.addEventListener("open", resolve));
  /** @type {Map<number, (response: StudioResponse) => void>} */
  #pendingRequests = new Map();
  #lastRequestId = 0;
  #listeners;

  /** @param {ConnectionListeners} listeners */
  constructor(listeners) {
    this.#listeners = listeners;
    this.#socket.binaryType = "arraybuffer";
    this.#socket.addEventListener("close", listeners.onClose);
    this.#socket.addEventListener("message", (/** @type {MessageEvent<ArrayBuffer | string>} */ { data }) => {
      if (data instanceof ArrayBuffer) listeners.onFrame(data);
      else this.#handleResponse(data);
    });
  }

  /**
   * @param {unknown} request
   * @returns {Promise<unknown>} The result. The promise rejects if the response is an error.
   */
  async sendRequest(request) {
    await this.#opened;
    const id = ++this.#lastRequestId;
    this.#socket.send(JSON.stringify({ id, request }));
    /** @type {StudioResponse} */
    const response = await new Promise((resolve) => this.#pendingRequests.set(id, resolve));
    if (response.recording) this.#listeners.onRecordingChanged(response.recording);
    if (response.error !== undefined) throw new Error(response.error);
    return response.result;
  }

  /**
   * @param {string} json
   * @returns {void}
   */
  #handleResponse(json) {
    /** @type {unknown} */
    const message = JSON.parse(json);
    const response = /** @type {StudioResponse} */ (message);
    this.#pendingRequests.get(response.id)?.(response);
    this.#pendingRequests.delete(response.id);
  }
}
