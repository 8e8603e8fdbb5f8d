import { type ClickOptions, toRpcClickOptions } from "./locator.js";
import type { Button, Point, SurfaceAction } from "./protocol.js";
import { type CallOptions, performSurfaceAction, type Scope } from "./scope.js";

const DEFAULT_PEN_PRESSURE = 0.5;

/** Coordinates are relative to the top left corner of the device's window, or else of the screen. */
abstract class InputDevice {
  constructor(private readonly scope: Scope) {}

  protected async sendInput(action: SurfaceAction, options?: CallOptions): Promise<void> {
    await performSurfaceAction(this.scope, action, options);
  }
}

export class Mouse extends InputDevice {
  async move(x: number, y: number): Promise<void> {
    await this.sendInput({ mouseMove: { x, y } });
  }

  async click(x: number, y: number, options?: Omit<ClickOptions, "position">): Promise<void> {
    await this.sendInput({ mouseClick: { at: { x, y }, click: toRpcClickOptions(options) } }, options);
  }

  async down({ button = "left" }: { button?: Button } = {}): Promise<void> {
    await this.sendInput({ mouseDown: button });
  }

  async up({ button = "left" }: { button?: Button } = {}): Promise<void> {
    await this.sendInput({ mouseUp: button });
  }

  async drag(from: Point, to: Point): Promise<void> {
    await this.sendInput({ mouseDrag: { from, to } });
  }

  /** Scrolls by `right` and `down` wheel notches. */
  async wheel(right: number, down: number): Promise<void> {
    await this.sendInput({ mouseWheel: { right, down } });
  }
}

export class Keyboard extends InputDevice {
  /** Presses and releases a key, or a chord such as `Control+s`. */
  async press(keys: string): Promise<void> {
    await this.sendInput({ press: keys });
  }

  async type(text: string): Promise<void> {
    await this.sendInput({ type: text });
  }

  async down(key: string): Promise<void> {
    await this.sendInput({ keyDown: key });
  }

  async up(key: string): Promise<void> {
    await this.sendInput({ keyUp: key });
  }
}

/** Durations are in milliseconds. */
export class Touchscreen extends InputDevice {
  async tap(x: number, y: number): Promise<void> {
    await this.sendInput({ tap: { x, y } });
  }

  async hold(position: Point, duration: number): Promise<void> {
    await this.sendInput({ hold: { at: position, duration } });
  }

  async swipe(from: Point, to: Point): Promise<void> {
    await this.sendInput({ swipe: { from, to } });
  }

  /** Moves two fingers around `centre`, from `startDistance` to `endDistance` pixels apart. */
  async pinch(centre: Point, startDistance: number, endDistance: number): Promise<void> {
    await this.sendInput({ pinch: { centre, from: startDistance, to: endDistance } });
  }

  /** Moves one finger along each of `paths`, simultaneously. */
  async gesture(paths: Point[][], duration: number): Promise<void> {
    await this.sendInput({ gesture: { paths, duration } });
  }
}

export class Pen extends InputDevice {
  async tap(x: number, y: number): Promise<void> {
    await this.sendInput({ penTap: { x, y } });
  }

  /** Draws a stroke through `points`. `pressure` is from 0 to 1. */
  async stroke(points: (Point & { pressure?: number })[]): Promise<void> {
    await this.sendInput({ penStroke: points.map(({ x, y, pressure = DEFAULT_PEN_PRESSURE }) => [{ x, y }, pressure]) });
  }
}
