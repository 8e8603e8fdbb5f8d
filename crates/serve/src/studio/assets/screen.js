// The live view: frames from the desktop, with highlights on top of them.

/** @import { Point, Rect } from "../../../../../sdk/node/src/protocol.js" */

// The layout of a frame, as `encode_frame` in frames.rs writes it.
const X_OFFSET = 0;
const Y_OFFSET = 4;
const IS_FULL_FRAME_OFFSET = 8;
const PNG_OFFSET = 9;

export class ScreenView {
  #canvas;
  #highlightLayer;
  /** Frames are decoded concurrently, and drawn in the order of their arrival. */
  #lastFrameDrawn = Promise.resolve();

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {HTMLElement} highlightLayer
   */
  constructor(canvas, highlightLayer) {
    this.#canvas = canvas;
    this.#highlightLayer = highlightLayer;
  }

  /**
   * @param {ArrayBuffer} frame
   * @returns {void}
   */
  drawFrame(frame) {
    const header = new DataView(frame);
    const decoding = createImageBitmap(new Blob([frame.slice(PNG_OFFSET)], { type: "image/png" }));
    this.#lastFrameDrawn = Promise.allSettled([decoding, this.#lastFrameDrawn]).then(([decoded]) => {
      if (decoded.status === "rejected") {
        console.warn("cannot decode a frame", decoded.reason);
        return;
      }
      const image = decoded.value;
      if (header.getUint8(IS_FULL_FRAME_OFFSET)) this.#resizeCanvas(image.width, image.height);
      this.#canvas.getContext("2d")?.drawImage(image, header.getInt32(X_OFFSET, true), header.getInt32(Y_OFFSET, true));
      image.close();
    });
  }

  /**
   * @param {Rect[]} areas In desktop pixels.
   * @returns {void}
   */
  setHighlights(areas) {
    const { width, height } = this.#canvas;
    const highlights = areas.map((area) => {
      const highlight = document.createElement("div");
      highlight.style.left = `${(100 * area.x) / width}%`;
      highlight.style.top = `${(100 * area.y) / height}%`;
      highlight.style.width = `${(100 * area.width) / width}%`;
      highlight.style.height = `${(100 * area.height) / height}%`;
      return highlight;
    });
    this.#highlightLayer.replaceChildren(...highlights);
  }

  /**
   * Converts the position of `event` to desktop pixels.
   * @param {MouseEvent} event
   * @returns {Point}
   */
  getDesktopPosition(event) {
    const canvasBounds = this.#canvas.getBoundingClientRect();
    const scale = this.#canvas.width / canvasBounds.width;
    return {
      x: Math.floor((event.clientX - canvasBounds.x) * scale),
      y: Math.floor((event.clientY - canvasBounds.y) * scale),
    };
  }

  /**
   * @param {number} width
   * @param {number} height
   * @returns {void}
   */
  #resizeCanvas(width, height) {
    const canvas = this.#canvas;
    if (canvas.width === width && canvas.height === height) return;
    canvas.width = width;
    canvas.height = height;
    canvas.parentElement?.style.setProperty("--width", String(width));
    canvas.parentElement?.style.setProperty("--height", String(height));
  }
}
