// The behaviours that every guest SDK must show. The conformance suite drives them.

import type { Integer, Task } from "skep";
import {
  agent,
  config,
  files,
  HostError,
  llm,
  mesh,
  output,
  resource,
  Stop,
  skill,
  sleep,
  state,
} from "skep";

/** Adds two numbers. */
function add(a: Integer, b: Integer): Integer {
  return a + b;
}

/** Greets someone. */
function greet(name: string): string {
  return `Hello, ${name}!`;
}

/** Gives its arguments back. */
function shelve(
  title: string,
  copies: Integer = 1,
  price = 0,
  signed = false,
  at: [number, number] = [0, 0],
) {
  return { title, copies, price, signed, at };
}

/** A greeting. */
function greeting(): string {
  return "hello";
}

/** One user. */
function user(id: string): string {
  return `user ${id}`;
}

/** Asks for a review. */
function review(code: string): string {
  return `Review: ${code}`;
}

let count = 0;

/** The first word, and the rest. */
function split(text: string): [string, string] {
  const space = text.indexOf(" ");
  return space < 0 ? [text, ""] : [text.slice(0, space), text.slice(space + 1)];
}

const done = () => "done";
const failed = (error: Error) => `failed: ${error.message}`;

const commands: Record<string, (rest: string, task: Task) => unknown> = {
  echo: (text) => text,
  fail(text) {
    throw Stop.fail(text);
  },
  reject(text) {
    throw Stop.reject(text);
  },
  throw(text) {
    throw new Error(text); // conformance-throw
  },
  *stream(chunks) {
    output.status("streaming");
    for (let index = 0; index < Number(chunks); index++) yield String(index);
  },
  ask() {
    throw Stop.ask("Which city?");
  },
  async pauses(peer, task) {
    const answer = await task.ask("Sure?");
    await task.sleep(0.01);
    const result = await mesh.call(peer, "ask", { relayQuestions: true });
    return `${answer}, ${result.text}`;
  },
  artifact(name) {
    output.artifact(name, "content");
    return done();
  },
  parts(_, { parts }) {
    const others = parts.toSpliced(
      parts.findIndex((part) => part.kind === "text"),
      1,
    );
    return others.length > 0 ? others : undefined;
  },
  whoami: (_, task) => `${task.id} ${task.contextId} ${task.method} ${task.caller}`,
  config: (key) => config.get(key) ?? "unset",
  log(text) {
    console.warn(text);
    return done();
  },
  random: () => String(Math.random()),
  now: () => String(Math.floor(Date.now() / 1000)),
  sleep: (milliseconds) => sleep(Number(milliseconds)).then(done),
  count: () => String(++count),
  set: (rest) => state.set(...split(rest)).then(done),
  delete: (key) => state.delete(key).then(done),
  get: async (key) => (await state.get(key)) ?? "unset",
  keys: async (prefix) => (await state.keys(prefix)).join(","),
  async swap(rest) {
    const [key, values] = split(rest);
    const [expected, value] = split(values);
    return String(await state.swap(key, expected === "-" ? undefined : expected, value));
  },
  peers: async () => (await mesh.peers()).map((peer) => peer.name).join(","),
  async call(rest) {
    const replies = await Promise.all([mesh.call(...split(rest)), mesh.call(...split(rest))]);
    return replies.map((reply) => reply.text).join("+");
  },
  publish: (rest) => mesh.publish(...split(rest)).then(done),
  async fetch(rest) {
    const [method, target] = split(rest);
    const [url, body] = split(target);
    const response = await fetch(url, { method, headers: { "x-test": "1" }, body: body || undefined });
    return `${response.status} ${await response.text()}`;
  },
  async together(origin) {
    const requests = [0, 1, 2, 3, 4].map(async (n) => (await fetch(`${origin}/together/${n}`)).text());
    const chats = [5, 6, 7, 8, 9].map((n) => llm.run("default", `together ${n}`));
    return (await Promise.all([...requests, ...chats])).join("");
  },
  async stalls(origin) {
    const controller = new AbortController();
    const reader = (await fetch(`${origin}/drip`, { signal: controller.signal })).body?.getReader();
    const chunk = new TextDecoder().decode((await reader?.read())?.value);
    setTimeout(() => controller.abort(), 10);
    return `${chunk}, ${await reader?.read().then(
      () => "more",
      () => "gave up",
    )}`;
  },
  async expire() {
    await state.set("brief", "1", { ttl: 0.001 });
    return state.swap("long", undefined, "2", { ttl: 3600 }).then(done);
  },
  recall(rest) {
    const [model, content] = split(rest);
    const messages = [
      { role: "system", content: "Be brief." },
      { role: "user", content },
    ];
    return llm.run(model, messages, { remember: true });
  },
  chat: (rest) => llm.run(...split(rest)),
  async relay(rest) {
    await llm.chat(...split(rest), { relay: true });
  },
  tools: (rest) => llm.run(...split(rest), { tools: [add] }),
  read: (path) => files.read(path).catch(failed),
  write: (rest) => files.write(...split(rest)).then(done, failed),
};

function describeHostError(error: unknown): string {
  if (error instanceof HostError) return error.message;
  throw error;
}

function onMessage(task: Task): unknown {
  if (task.history.length > 0) return `${task.answer} after ${task.history.length}`;
  const [name, rest] = split(task.parts.find((part) => part.kind === "text")?.text ?? "");
  if (!Object.hasOwn(commands, name)) throw Stop.reject(`there is no command \`${name}\``);
  const result = commands[name](rest, task);
  return result instanceof Promise ? result.catch(describeHostError) : result;
}

export default agent("Conformance agent", {
  skills: [skill(add, { readOnly: true }), greet, shelve],
  resources: [
    resource("test://greeting", greeting, { mediaType: "text/plain" }),
    resource("test://users/{id}", user),
  ],
  prompts: [review],
  onMessage,
});
