// What `llm.run` remembers of a context: the user's messages and the model's answers. Each SDK keeps it alike.

/** @import { ChatMessage } from "skep" */

import { state } from "./state.js";

/** In seconds, from the last exchange. */
const LIFE = 7 * 24 * 60 * 60;
const MAX_BYTES = 32 << 10;

/** @type {(context: string) => string} */
const keyOf = (context) => `conversation/${context}`;

/** @type {(message: ChatMessage) => boolean} */
const isInstruction = ({ role }) => role === "system" || role === "developer";

/**
 * The messages, with the earlier ones after their instructions.
 * @type {(context: string, messages: ChatMessage[]) => Promise<ChatMessage[]>}
 */
export async function recall(context, messages) {
  const earlier = (await state.getJson(keyOf(context))) ?? [];
  return [...messages.filter(isInstruction), ...earlier, ...messages.filter((it) => !isInstruction(it))];
}

/** @type {(context: string, messages: ChatMessage[], answer: string) => Promise<void>} */
export async function remember(context, messages, answer) {
  const question = messages.filter(({ role }) => role === "user").map(textOf);
  const exchange = [
    { role: "user", content: shortened(question.join("\n\n")) },
    { role: "assistant", content: shortened(answer) },
  ];
  // Another task of the same context may write first.
  for (;;) {
    const stored = await state.get(keyOf(context));
    const all = [...JSON.parse(stored ?? "[]"), ...exchange];
    while (all.length > 2 && new TextEncoder().encode(JSON.stringify(all)).length > MAX_BYTES)
      all.splice(0, 2);
    if (await state.swap(keyOf(context), stored, JSON.stringify(all), { ttl: LIFE })) return;
  }
}

/** @type {(message: ChatMessage) => string} */
const textOf = ({ content }) =>
  Array.isArray(content) ? content.map((block) => block.text ?? "").join("") : String(content ?? "");

/**
 * One long message shouldn't push out all the others.
 * @param {string} text
 */
function shortened(text) {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(MAX_BYTES / 4));
  return text.slice(0, read);
}
