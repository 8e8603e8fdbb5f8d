// The tree of controls, with keyboard navigation.

/** @import { Control } from "../../../../../sdk/node/src/protocol.js" */
/** @typedef {{ control: Control, depth: number, parentRef?: string }} TreeRow */

const MAX_TEXT_LENGTH = 100;

export class TreeView {
  #element;
  #onSelect;
  /** @type {Control[]} */
  #controls = [];
  /** @type {TreeRow[]} */
  #visibleRows = [];
  /** @type {Set<string>} */
  #collapsedRefs = new Set();
  #selectedRef = "";

  /**
   * @param {HTMLElement} element
   * @param {(ref: string) => void} onSelect Called when the user selects a row.
   */
  constructor(element, onSelect) {
    this.#element = element;
    this.#onSelect = onSelect;
    element.addEventListener("keydown", (event) => {
      if (this.#handleKey(event.key)) event.preventDefault();
    });
  }

  /**
   * @param {Control[]} controls
   * @returns {void}
   */
  setControls(controls) {
    if (JSON.stringify(controls) === JSON.stringify(this.#controls)) return;
    this.#controls = controls;
    this.#renderRows();
  }

  /**
   * Selects a row without calling `onSelect`.
   * @param {string} ref
   * @returns {void}
   */
  selectRow(ref) {
    this.#selectedRef = ref;
    this.#element.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", "false");
    const rowElement = document.getElementById(`ref-${ref}`);
    rowElement?.setAttribute("aria-selected", "true");
    rowElement?.scrollIntoView({ block: "nearest" });
    this.#element.setAttribute("aria-activedescendant", rowElement?.id ?? "");
  }

  /**
   * @param {string} key
   * @returns {boolean} Whether `key` is a navigation key.
   */
  #handleKey(key) {
    const index = this.#visibleRows.findIndex((row) => row.control.ref === this.#selectedRef);
    const row = this.#visibleRows[index];
    const toggleKey = this.#collapsedRefs.has(this.#selectedRef) ? "ArrowRight" : "ArrowLeft";
    if (row?.control.children && key === toggleKey) {
      this.#toggleCollapsed(this.#selectedRef);
      return true;
    }
    /** @type {Record<string, string | undefined>} */
    const targetRefs = {
      ArrowDown: this.#visibleRows[index + 1]?.control.ref,
      ArrowUp: this.#visibleRows[index - 1]?.control.ref,
      ArrowRight: row?.control.children?.[0]?.ref,
      ArrowLeft: row?.parentRef,
      Home: this.#visibleRows[0]?.control.ref,
      End: this.#visibleRows.at(-1)?.control.ref,
    };
    const targetRef = targetRefs[key];
    if (targetRef) this.#handleUserSelection(targetRef);
    return key in targetRefs;
  }

  /**
   * @param {string} ref
   * @returns {void}
   */
  #handleUserSelection(ref) {
    this.selectRow(ref);
    this.#onSelect(ref);
  }

  /**
   * @param {string} ref
   * @returns {void}
   */
  #toggleCollapsed(ref) {
    if (this.#collapsedRefs.has(ref)) this.#collapsedRefs.delete(ref);
    else this.#collapsedRefs.add(ref);
    this.#renderRows();
  }

  /** @returns {void} */
  #renderRows() {
    this.#visibleRows = this.#controls.flatMap((control) => this.#listVisibleRows({ control, depth: 0 }));
    this.#element.replaceChildren(...this.#visibleRows.map((row) => this.#createRowElement(row)));
  }

  /**
   * @param {TreeRow} row
   * @returns {TreeRow[]} `row` and its visible descendants.
   */
  #listVisibleRows(row) {
    const { ref, children = [] } = row.control;
    if (this.#collapsedRefs.has(ref)) return [row];
    const depth = row.depth + 1;
    return [row, ...children.flatMap((control) => this.#listVisibleRows({ control, depth, parentRef: ref }))];
  }

  /**
   * @param {TreeRow} row
   * @returns {HTMLElement}
   */
  #createRowElement({ control, depth }) {
    const element = document.createElement("div");
    element.id = `ref-${control.ref}`;
    element.role = "treeitem";
    element.ariaLevel = String(depth + 1);
    element.ariaSelected = String(control.ref === this.#selectedRef);
    element.ariaExpanded = control.children ? String(!this.#collapsedRefs.has(control.ref)) : null;
    element.style.setProperty("--depth", String(depth));

    const details = [...(control.states ?? [])];
    if (control.value) details.push(JSON.stringify(control.value.slice(0, MAX_TEXT_LENGTH)));
    if (control.omitted) details.push(`${control.omitted} more`);
    const name = control.name.slice(0, MAX_TEXT_LENGTH).replaceAll("\n", " ");
    element.append(createSpan("role", control.role), ` ${name} `, createSpan("detail", details.join(", ")));

    element.addEventListener("click", () => this.#handleUserSelection(control.ref));
    element.addEventListener("dblclick", () => this.#toggleCollapsed(control.ref));
    return element;
  }
}

/**
 * @param {string} className
 * @param {string} textContent
 * @returns {HTMLElement}
 */
function createSpan(className, textContent) {
  return Object.assign(document.createElement("span"), { className, textContent });
}
