import type { Locator } from "./locator.js";
import type { CallOptions } from "./scope.js";
import { type Text, toTextMatch } from "./text.js";

/** Assertions that retry until their timeout, and then throw an `AssertionError`. */
export class LocatorAssertions {
  constructor(
    private readonly locator: Locator,
    private readonly expected = true,
  ) {}

  /** Negates the assertion. Except for visibility and counts, the control must still exist. */
  get not(): LocatorAssertions {
    return new LocatorAssertions(this.locator, !this.expected);
  }

  async toBeVisible(options?: CallOptions): Promise<void> {
    await this.locator.assert("visible", this.expected, options);
  }

  /** The control is hidden, or does not exist. */
  async toBeHidden(options?: CallOptions): Promise<void> {
    await this.not.toBeVisible(options);
  }

  async toBeEnabled(options?: CallOptions): Promise<void> {
    await this.not.toBeDisabled(options);
  }

  async toBeDisabled(options?: CallOptions): Promise<void> {
    await this.locator.assert({ is: "DISABLED" }, this.expected, options);
  }

  async toBeChecked(options?: CallOptions): Promise<void> {
    await this.locator.assert({ is: "CHECKED" }, this.expected, options);
  }

  async toBeFocused(options?: CallOptions): Promise<void> {
    await this.locator.assert({ is: "FOCUSED" }, this.expected, options);
  }

  async toBeEditable(options?: CallOptions): Promise<void> {
    await this.locator.assert({ is: "EDITABLE" }, this.expected, options);
  }

  async toBeSelected(options?: CallOptions): Promise<void> {
    await this.locator.assert({ is: "SELECTED" }, this.expected, options);
  }

  /** The control's whole text is `text`, after white space is normalized. */
  async toHaveText(text: Text, options?: CallOptions): Promise<void> {
    await this.locator.assert({ text: toTextMatch(text, { exact: true }) }, this.expected, options);
  }

  async toContainText(text: Text, options?: CallOptions): Promise<void> {
    await this.locator.assert({ text: toTextMatch(text) }, this.expected, options);
  }

  async toHaveValue(value: Text, options?: CallOptions): Promise<void> {
    await this.locator.assert({ value: toTextMatch(value, { exact: true }) }, this.expected, options);
  }

  async toHaveCount(count: number, options?: CallOptions): Promise<void> {
    await this.locator.assert({ count }, this.expected, options);
  }
}

export function expect(locator: Locator): LocatorAssertions {
  return new LocatorAssertions(locator);
}
