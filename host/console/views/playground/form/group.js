// The controls that hold others: an object's members, and a list's items.

import { focusFirstControl, h } from "../../../util/dom.js";
import { clip } from "../../../util/format.js";
import { objectText } from "../../../util/json.js";
import { button } from "../../../widgets/basics.js";
import { inputControl } from "./input.js";
import { helpFor, MOST_ITEMS, memberOf } from "./shape.js";

/** @import { Child } from "../../../util/dom.js" */
/** @import { Control, Entry, Shape } from "./shape.js" */

/**
 * @param {Shape} shape
 * @param {Entry} given
 * @returns {Control}
 */
function controlFor(shape, given) {
  if (shape.kind === "list") return listControl(shape, given);
  if (shape.kind !== "object") return inputControl(shape, given);
  const members = membersControl(shape, given);
  return { ...members, element: group(shape, members.element) };
}

/**
 * @param {Shape} shape
 * @param {Child[]} children
 */
function group(shape, ...children) {
  const legend = h("legend", {}, clip(shape.name, 120), " ", h("small", {}, helpFor(shape)));
  return h("fieldset", { class: "group" }, legend, ...children);
}

/**
 * @param {Shape} shape
 * @param {Entry} given
 * @returns {Control}
 */
export function membersControl({ parts, required }, given) {
  const members = parts.map((part) => ({ name: part.name, ...controlFor(part, memberOf(given, part.name)) }));
  const elements = members.map((member) => member.element);
  const isEmpty = () => members.every((member) => member.isEmpty());
  const isLeftOut = () => !required && isEmpty();
  return {
    element: h("div", { class: "fields" }, elements),
    entry: () => Object.fromEntries(members.map(({ name, entry }) => [name, entry()])),
    isEmpty,
    json: () => (isLeftOut() ? undefined : objectText(members.map(({ name, json }) => [name, json()]))),
    check: () => isLeftOut() || members.every((member) => member.check()),
  };
}

/**
 * @param {Shape} shape
 * @param {Entry} given
 * @returns {Control}
 */
function listControl(shape, given) {
  const name = clip(shape.name, 100);
  const rows = h("ol");
  const add = button("Add", append, "small");
  add.ariaLabel = `Add to ${name}`;
  add.dataset.repeats = "";
  /** @type {Control[]} */
  let items = [];
  const entry = () => items.map((item) => item.entry());

  /**
   * All rows are made anew, since their labels are numbered.
   * @param {Entry[]} entries
   */
  function fill(entries) {
    items = entries.map((entry, index) =>
      controlFor({ ...shape.parts[0], name: `${name} ${index + 1}` }, entry),
    );
    rows.replaceChildren(...items.map(row));
    const { maxItems } = shape.schema;
    add.disabled = items.length >= Math.min(MOST_ITEMS, typeof maxItems === "number" ? maxItems : Infinity);
  }

  /** @type {(item: Control, index: number) => HTMLElement} */
  function row(item, index) {
    const onclick = () => {
      change(entry().toSpliced(index, 1));
      add.focus();
    };
    const remove = button("Remove", onclick, "small quiet");
    remove.ariaLabel = `Remove ${name} ${index + 1}`;
    return h("li", {}, item.element, remove);
  }

  /** @param {Entry[]} entries */
  function change(entries) {
    fill(entries);
    rows.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function append() {
    change([...entry(), undefined]);
    focusFirstControl(items[items.length - 1].element);
  }

  function json() {
    if (items.length === 0 && !shape.required) return undefined;
    return `[${items.flatMap((item) => item.json() ?? []).join(",")}]`;
  }

  fill(Array.isArray(given) ? given : []);
  return {
    element: group(shape, rows, add),
    entry,
    isEmpty: () => items.length === 0,
    json,
    check: () => items.every((item) => item.check()),
  };
}
