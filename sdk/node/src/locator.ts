import type { ActionOf, ActionResultOf } from "./methods.js";
import type * as rpc from "./protocol.js";
import { type CallOptions, getCallAddress, type Scope } from "./scope.js";
import { decodeScreenshot, type ScreenshotOptions } from "./screenshot.js";
import { type Text, type TextOptions, toTextMatch } from "./text.js";

export interface RoleOptions extends TextOptions {
  name?: Text;
  checked?: boolean;
  disabled?: boolean;
  expanded?: boolean;
  selected?: boolean;
  /** Also matches hidden controls, such as the items of a closed menu. */
  includeHidden?: boolean;
}

export interface FilterOptions {
  hasText?: Text;
  hasNotText?: Text;
  has?: Locator;
  hasNot?: Locator;
}

export interface ClickOptions extends CallOptions {
  button?: rpc.Button;
  clickCount?: number;
  modifiers?: rpc.Modifier[];
  /** Relative to the control's top left corner. */
  position?: rpc.Point;
}

export interface TreeOptions extends CallOptions {
  /** The approximate maximum size in bytes. By default the tree is not truncated. */
  budget?: number;
}

export function toRpcClickOptions({ button, clickCount, modifiers, position }: ClickOptions = {}): rpc.ClickOptions {
  return { button, count: clickCount, modifiers, position };
}

/** The base class of everything in which locators search: a desktop, an application, a window or another locator. */
export abstract class SearchRoot {
  constructor(
    protected readonly scope: Scope,
    protected readonly selector: rpc.Selector = [],
    protected readonly includeHidden = false,
  ) {}

  /** Locates the controls with this ARIA role. */
  getByRole(role: rpc.Role, options: RoleOptions = {}): Locator {
    const filters: rpc.Filter[] = [];
    if (options.name !== undefined) filters.push({ name: toTextMatch(options.name, options) });
    for (const state of ["checked", "disabled", "expanded", "selected"] as const) {
      const filter = { is: state.toUpperCase() };
      if (options[state] !== undefined) filters.push(options[state] ? filter : { not: filter });
    }
    const selector = [...this.selector, { role }, ...filters.map((filter) => ({ filter }))];
    return new Locator(this.scope, selector, options.includeHidden ?? this.includeHidden);
  }

  /** Locates the innermost controls that show `text`. The value of a field does not count as its text. */
  getByText(text: Text, options?: TextOptions): Locator {
    return this.locator({ text: toTextMatch(text, options) });
  }

  /** Locates the fields, lists and check boxes with this label. */
  getByLabel(text: Text, options?: TextOptions): Locator {
    return this.locator({ label: toTextMatch(text, options) });
  }

  /** Locates the controls to which the program assigns `testId`. */
  getByTestId(testId: string): Locator {
    return this.locator({ testId });
  }

  /** Locates the control with a `ref` from a tree or an error message. */
  getByRef(ref: string): Locator {
    return this.locator({ ref });
  }

  /** Locates the areas in which OCR finds `text`. Requires tesseract. */
  getByPixelText(text: Text, options?: TextOptions): Locator {
    return this.locator({ pixelText: toTextMatch(text, options) });
  }

  /** Appends `steps` to the selector. */
  locator(...steps: rpc.SelectorStep[]): Locator {
    return new Locator(this.scope, [...this.selector, ...steps], this.includeHidden);
  }

  /** Returns the tree of controls as text, with their refs. */
  async outline(options: TreeOptions = {}): Promise<string> {
    return await this.performAction({ outline: { budget: options.budget } }, options);
  }

  /** Returns the tree of `outline` as data. */
  async tree(options: TreeOptions = {}): Promise<rpc.Control[]> {
    return await this.performAction({ controls: { budget: options.budget } }, options);
  }

  protected getAddress(options?: CallOptions): rpc.LocatorAddress {
    return { place: getCallAddress(this.scope, options), selector: this.selector, includeHidden: this.includeHidden };
  }

  protected async performAction<A extends ActionOf<"locator">>(
    action: A,
    options?: CallOptions,
  ): Promise<ActionResultOf<"locator", A>> {
    return await this.scope.connection.call("locator", { locator: this.getAddress(options), action }, options);
  }
}

/**
 * A query for controls, which is evaluated again on each use.
 * A call that requires one control waits until there is a match, and fails immediately if there are several.
 */
export class Locator extends SearchRoot {
  filter({ hasText, hasNotText, has, hasNot }: FilterOptions): Locator {
    const filters: rpc.Filter[] = [];
    if (hasText !== undefined) filters.push({ hasText: toTextMatch(hasText) });
    if (hasNotText !== undefined) filters.push({ not: { hasText: toTextMatch(hasNotText) } });
    if (has) filters.push({ has: has.selector });
    if (hasNot) filters.push({ not: { has: hasNot.selector } });
    return this.locator(...filters.map((filter) => ({ filter })));
  }

  /** Keeps the matches that are not scrolled out of view. A very large list exposes only those. */
  inView(): Locator {
    return this.locator({ filter: { not: { is: "OFFSCREEN" } } });
  }

  /** Keeps the match at the zero-based `index`. A negative index counts from the end. */
  nth(index: number): Locator {
    return this.locator({ nth: index });
  }

  first(): Locator {
    return this.nth(0);
  }

  last(): Locator {
    return this.nth(-1);
  }

  /** Returns one locator for each current match. */
  async all(options?: CallOptions): Promise<Locator[]> {
    return Array.from({ length: await this.count(options) }, (_, index) => this.nth(index));
  }

  /** Clicks with the mouse, once the control is visible, enabled, stable and not covered. */
  async click(options?: ClickOptions): Promise<void> {
    await this.performAction({ click: toRpcClickOptions(options) }, options);
  }

  async dblclick(options?: Omit<ClickOptions, "clickCount">): Promise<void> {
    await this.click({ ...options, clickCount: 2 });
  }

  async hover(options?: CallOptions): Promise<void> {
    await this.performAction("hover", options);
  }

  async tap(options?: CallOptions): Promise<void> {
    await this.performAction("tap", options);
  }

  /** Invokes the control's default action through the accessibility API, without the mouse. */
  async invoke(options?: CallOptions): Promise<void> {
    await this.performAction("invoke", options);
  }

  async focus(options?: CallOptions): Promise<void> {
    await this.performAction("focus", options);
  }

  async dragTo(target: Locator, options?: CallOptions): Promise<void> {
    await this.performAction({ dragTo: target.getAddress(options) }, options);
  }

  /** Scrolls by `right` and `down` wheel notches, with the pointer over the control. */
  async scroll({ right = 0, down = 0 }: { right?: number; down?: number }, options?: CallOptions): Promise<void> {
    await this.performAction({ scroll: { right, down } }, options);
  }

  async scrollIntoViewIfNeeded(options?: CallOptions): Promise<void> {
    await this.performAction("scrollIntoView", options);
  }

  /** Replaces the control's text, or sets a slider's value, and verifies the result. */
  async fill(value: string, options?: CallOptions): Promise<void> {
    await this.performAction({ fill: value }, options);
  }

  async clear(options?: CallOptions): Promise<void> {
    await this.fill("", options);
  }

  /** Types `text` key by key: at the end of the control's text, or at the caret if the control already has focus. */
  async type(text: string, options?: CallOptions): Promise<void> {
    await this.performAction({ type: text }, options);
  }

  /** Playwright's name for `type`. */
  async pressSequentially(text: string, options?: CallOptions): Promise<void> {
    await this.type(text, options);
  }

  /** Presses a key or a chord, such as `Control+s`. */
  async press(keys: string, options?: CallOptions): Promise<void> {
    await this.performAction({ press: keys }, options);
  }

  async check(options?: CallOptions): Promise<void> {
    await this.setChecked(true, options);
  }

  async uncheck(options?: CallOptions): Promise<void> {
    await this.setChecked(false, options);
  }

  async setChecked(checked: boolean, options?: CallOptions): Promise<void> {
    await this.performAction({ setChecked: checked }, options);
  }

  /** Selects a tab, a row or a similar item. */
  async select(options?: CallOptions): Promise<void> {
    await this.performAction("select", options);
  }

  /** Selects the option of a combo box or a list whose text is exactly `text`. */
  async selectOption(text: string, options?: CallOptions): Promise<void> {
    await this.performAction({ selectOption: text }, options);
  }

  /** Returns the current number of matches, without waiting for one. */
  async count(options?: CallOptions): Promise<number> {
    return await this.performAction("count", options);
  }

  /** Returns whether the control is visible now, without waiting for it. */
  async isVisible(options?: CallOptions): Promise<boolean> {
    return await this.performAction("isVisible", options);
  }

  async isEnabled(options?: CallOptions): Promise<boolean> {
    return !(await this.describe(options)).states.includes("disabled");
  }

  async isChecked(options?: CallOptions): Promise<boolean> {
    return (await this.describe(options)).states.includes("checked");
  }

  /** Returns the control's role, name, ref and states. */
  async describe(options?: CallOptions): Promise<rpc.Description> {
    return await this.performAction("describe", options);
  }

  /** Returns the text of the control, or else that of its descendants. */
  async textContent(options?: CallOptions): Promise<string> {
    return await this.performAction("text", options);
  }

  async allTextContents(options?: CallOptions): Promise<string[]> {
    return await this.performAction("allTexts", options);
  }

  /** Returns the text of a field, the selected option of a combo box, or the value of a slider. */
  async inputValue(options?: CallOptions): Promise<string> {
    return await this.performAction("value", options);
  }

  /** Returns the control's bounds on the screen, or `null` if the toolkit does not report them. */
  async boundingBox(options?: CallOptions): Promise<rpc.Rect | null> {
    return await this.performAction("bounds", options);
  }

  async screenshot(options?: ScreenshotOptions): Promise<Buffer> {
    return await decodeScreenshot(await this.performAction("screenshot", options), options);
  }

  /** Returns the lines of text that OCR finds in the control. Requires tesseract. */
  async readText(options?: CallOptions): Promise<rpc.PixelText[]> {
    return await this.performAction("readText", options);
  }

  async waitFor(options: CallOptions & { state?: "visible" | "hidden" } = {}): Promise<void> {
    await this.performAction({ waitUntil: { condition: "visible", wanted: options.state !== "hidden" } }, options);
  }

  /** Retries until the value of `condition` is `expected`. The assertions of `expect` call this. */
  async assert(condition: rpc.Condition, expected: boolean, options?: CallOptions): Promise<void> {
    await this.performAction({ expect: { condition, wanted: expected } }, options);
  }
}
