// Server-sent events over fetch. EventSource can't send a key, except in the URL.

/** @typedef {{event?: string, id?: string, data?: string}} Message */

/**
 * Calls `take` with each frame's text, and returns when the stream ends, breaks or is aborted.
 * Frames are not parsed here, since a reader of a flood drops nearly all of them.
 * @param {Response} response
 * @param {(frame: string) => void} take
 */
export async function readFrames(response, take) {
  const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
  const decoder = new TextDecoder();
  let unfinished = "";
  let carried = "";
  for (;;) {
    const chunk = await reader.read().catch(() => undefined);
    if (!chunk?.value) return;
    // Only the new text is searched, or one huge frame would take quadratic time.
    const pieces = (carried + decoder.decode(chunk.value, { stream: true })).split("\n\n");
    const rest = pieces.pop() ?? "";
    for (const piece of pieces) {
      const frame = unfinished + piece;
      unfinished = "";
      if (!frame.startsWith(":")) take(frame);
    }
    carried = rest.endsWith("\n") ? "\n" : "";
    unfinished += carried ? rest.slice(0, -1) : rest;
  }
}

/**
 * @param {string} frame
 * @returns {Message}
 */
export function fieldsIn(frame) {
  /** @type {Message} */
  const message = {};
  for (const line of frame.split("\n")) {
    const [prefix = "", name] = /^(event|id|data): ?/.exec(line) ?? [];
    const value = line.slice(prefix.length);
    if (name === "data") message.data = message.data === undefined ? value : `${message.data}\n${value}`;
    else if (name === "event" || name === "id") message[name] = value;
  }
  return message;
}
