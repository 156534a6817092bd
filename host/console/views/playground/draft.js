// A message for one skill while it is being written. Changing its editor never loses any of it.

import { isObject, isSameJson, parseExactly, syntaxError } from "../../util/json.js";
import { exampleMessage, sampleMessage } from "../../util/sample.js";
import { mainField } from "../../util/schema.js";
import { formEditor, jsonEditor, laidOut, textEditor } from "./editors.js";
import { entryFor, shapeOf } from "./form/shape.js";

/** @import { Skill } from "../../types.js" */
/** @import { Editor } from "./editors.js" */
/** @import { Entry } from "./form/shape.js" */

/**
 * @typedef {object} SavedDraft
 * @property {Entry} entry What is in the form or the text box.
 * @property {string} [raw] The JSON, if that is what is being edited.
 */

export class Draft {
  #skill;
  #shape;
  /** @type {Editor} The form or the text box. It keeps its content while the JSON shows. */
  #form;
  /** @type {ReturnType<typeof jsonEditor> | undefined} */
  #raw;

  /**
   * @param {Skill | undefined} skill
   * @param {SavedDraft} [saved]
   */
  constructor(skill, saved) {
    this.#skill = skill;
    this.#shape = skill?.inputSchema && shapeOf(skill.inputSchema);
    /** False if its schema is one that only JSON can be written for. */
    this.hasForm = !this.#shape || this.#shape.kind === "object";
    this.#form = saved ? this.#formWith(saved.entry) : this.#formFor(this.#shape && exampleMessage(skill));
    if (saved?.raw !== undefined) this.#raw = jsonEditor(saved.raw);
    else if (!this.hasForm) this.#raw = jsonEditor(laidOut(JSON.stringify(sampleMessage(skill))));
  }

  /** @returns {Editor} */
  get editor() {
    return this.#raw ?? this.#form;
  }

  get isRaw() {
    return this.#raw !== undefined;
  }

  /** @returns {SavedDraft} */
  saved() {
    return { entry: this.#form.entry(), raw: this.#raw && String(this.#raw.entry()) };
  }

  showJson() {
    this.#raw ??= jsonEditor(laidOut(this.#form.json()));
  }

  /** Stays with the JSON, and says why, if the form can't hold all of it. */
  showForm() {
    if (!this.#raw) return;
    const json = this.#raw.json();
    if (json === "") {
      this.#form = this.#formFor(undefined);
    } else if (json !== laidOut(this.#form.json())) {
      if (!this.#raw.check()) return;
      const form = this.#formFor(parseExactly(json));
      if (!isSameJson(form.json(), json)) {
        this.#raw.complain("The form can't hold all of this. Send it as JSON, or empty it to go back.");
        return;
      }
      this.#form = form;
    }
    this.#raw = undefined;
  }

  /**
   * Takes what fits of another skill's message: the members of the same name, or a lone text.
   * Says whether anything did.
   * @param {Draft} other
   */
  adopt(other) {
    const json = other.editor.json();
    if (syntaxError(json) || !this.hasForm) return false;
    const value = this.#fitting(parseExactly(json));
    if (value !== undefined) this.#form = this.#formFor(value);
    return value !== undefined;
  }

  /** @param {unknown} value */
  #fitting(value) {
    const members = isObject(value) ? Object.entries(value) : [];
    const shared = members.filter(([name]) => this.#shape?.parts.some((part) => part.name === name));
    if (shared.length > 0) return Object.fromEntries(shared);
    const text = members.length === 1 ? members[0][1] : value;
    if (typeof text !== "string" || text === "") return undefined;
    if (!this.#skill?.inputSchema) return text;
    const main = mainField(this.#skill.inputSchema);
    return main?.schema.type === "string" ? { [main.name]: text } : undefined;
  }

  /** @param {unknown} value */
  #formFor(value) {
    return this.#formWith(this.#shape ? entryFor(this.#shape, value) : value);
  }

  /** @param {Entry} entry */
  #formWith(entry) {
    if (this.#shape?.kind === "object") return formEditor(this.#shape, entry);
    return textEditor("Message", entry, this.#skill?.examples[0]);
  }
}
