// A remote agent, with no packages. Run it with `node agent.mjs`.

import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {{ id: string, params: { message: string } }} Task */

const url = (process.env.SKEP_URL ?? "http://127.0.0.1:10105").replace(/\/$/, "");
const key = process.env.SKEP_KEY;
const name = "remote-node";
const skill = { id: "shout", name: "Shout", description: "Repeats a message in capitals" };
const card = { name, description: "Shouts, from a Node.js process", skills: [skill] };

/**
 * Does one task, and returns its `result` or its `error`.
 * @param {Task} task
 */
async function work(task) {
  const words = task.params.message.match(/\S+/g);
  if (!words) return { error: { code: -32602, message: "there is nothing to shout" } };
  await progress(task, { status: `Shouting ${words.length} words` });
  for (const word of words) await progress(task, { chunk: `${word.toUpperCase()} ` });
  return { result: "!" }; // It follows the chunks.
}

/** @type {(task: Task, news: { status?: string, chunk?: string }) => Promise<void>} */
const progress = ({ id }, news) =>
  call("/a2a/rpc", { jsonrpc: "2.0", method: "task/progress", params: { id, ...news } });

/** @type {(path: string, body?: object) => Promise<any>} */
async function call(path, body) {
  const response = await fetch(url + path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(60_000),
  });
  const text = await response.text();
  if (!response.ok) throw Object.assign(new Error(`${response.status} ${text}`), { status: response.status });
  return JSON.parse(text || "null");
}

async function serve() {
  await call(`/a2a/cards/card/default/default/${name}`, card);
  while (true) {
    const task = await call(`/a2a/inbox/${name}?ack=true&timeout=30000`);
    if (!task) continue;
    await progress(task, {}) // Acknowledges the task. Until then, it may go to another worker.
      .then(() => work(task))
      .then((answer) => call("/a2a/rpc", { jsonrpc: "2.0", id: task.id, ...answer }))
      .catch((error) => {
        if (error.status !== 409) throw error; // 409: the task has ended, as when its caller cancels it.
      });
  }
}

while (true) {
  await serve().catch(({ status, message, cause }) => {
    if (status === 401 || status === 403) {
      console.error(`${url}: ${message}\n  Set SKEP_KEY to the key of a worker that may serve ${name}.`);
      process.exit(1);
    }
    console.error(`${url}: ${cause?.message ?? message}; trying again`);
  });
  await sleep(1000);
}
