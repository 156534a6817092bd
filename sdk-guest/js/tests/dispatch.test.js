import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, output, Part, Stop, skill } from "skep";
import { Host } from "skep/testing";

/**
 * @param {number} a
 * @param {number} b
 */
const add = (a, b) => a + b;

/** @param {string} name */
const greet = (name) => `Hello, ${name}!`;

/** @param {number} value */
const double = (value) => value * 2;

const host = (...skills) => new Host(agent("Test", { skills }));
const reply = (onMessage) => new Host(agent("Test", { onMessage })).send("hi");

test("with no skill named, the handler comes before the only skill", async () => {
  assert.equal((await host(greet).send("Ada")).text, "Hello, Ada!");
  const both = new Host(
    agent("Test", { skills: [greet], onMessage: (task) => `${task.skill} ${task.text}` }),
  );
  assert.equal((await both.send("Ada")).text, "undefined Ada");
  assert.equal((await both.call("other", "Ada")).text, "other Ada");
  assert.equal((await both.call("greet", "Ada")).text, "Hello, Ada!");
});

test("a task that fits no skill is rejected with the list of skills", async () => {
  const list = "this agent's skills are: add(a, b), greet(name)";
  const turn = await host(add, greet).send("hi");
  assert.deepEqual([turn.state, turn.error], ["rejected", `name a skill; ${list}`]);
  assert.equal((await host(add, greet).call("sub")).error, `there is no skill \`sub\`; ${list}`);
  assert.equal(
    (await host(add, greet).call("add", "1 2")).error,
    `\`add\` takes a JSON object of arguments; ${list}`,
  );
});

test("text fills a sole parameter as its type needs", async () => {
  assert.equal((await host(greet).send("42")).text, "Hello, 42!");
  assert.equal((await host(double).send("21")).data, 42);
  assert.equal((await host(double).send(21)).data, 42);
  assert.equal((await host(greet).send('{"name": "Ada"}')).text, "Hello, Ada!");
  assert.equal((await host(greet).send('{"x": 1}')).text, 'Hello, {"x": 1}!');
  assert.equal((await host(add).send('{"a": 1, "b": 2, "c": 3}')).data, 3);
});

test("a bad argument is named, down to its field", async () => {
  /** @param {{ items: { size: "s" | "m", count: import("skep").Integer }[] }} cart */
  const order = (cart) => cart;
  const error = async (run, args) => (await host(run).send(args)).error;
  assert.equal(await error(add, { a: 1 }), "the argument `b` is missing");
  assert.equal(await error(greet, ""), "the argument `name` is missing");
  assert.equal(await error(double, "two"), 'the argument `value` is invalid: expected a number, got "two"');
  assert.equal(
    await error(order, { cart: { items: [{ size: "l", count: 1 }] } }),
    'the argument `cart.items[0].size` is invalid: expected "s" or "m", got "l"',
  );
  assert.equal(
    await error(order, { cart: { items: [{ size: "s", count: 1.5 }] } }),
    "the argument `cart.items[0].count` is invalid: expected an integer, got 1.5",
  );
});

test("null leaves an optional argument at its default", async () => {
  const repeat = (text = "a", times = 2) => text.repeat(times);
  assert.equal((await host(repeat).send({ times: null })).text, "aa");
});

test("an explicit schema replaces the types, and its bounds hold", async () => {
  const input = { type: "object", properties: { n: { type: "integer", minimum: 1 } }, required: ["n"] };
  const next = host(skill(({ n }, task) => `${n + 1} ${task.id}`, { id: "next", input }));
  assert.equal((await next.send("1")).text, "2 task-1");
  assert.equal((await next.send("0")).error, "the argument `n` is invalid: expected at least 1, got 0");
});

test("each kind of value becomes its kind of part", async () => {
  const kinds = async (value) => (await reply(() => value)).parts.map((part) => part.kind);
  assert.deepEqual(await kinds("a"), ["text"]);
  assert.deepEqual(await kinds(undefined), []);
  assert.deepEqual(await kinds(new Uint8Array(1)), ["bytes"]);
  assert.deepEqual(await kinds([Part.url("https://example.com"), "a"]), ["url", "text"]);
  for (const data of [null, 0, [], ["a"], { text: "a" }])
    assert.deepEqual((await reply(() => data)).data, data);
});

test("half a surrogate pair is replaced, since the engine would trap on it", async () => {
  assert.equal((await reply(() => "😀".slice(0, 1))).text, "\ufffd");
});

test("a generator streams what it yields", async () => {
  const turn = await reply(async function* () {
    yield "a";
    yield "b";
    return "c";
  });
  assert.deepEqual([turn.chunks.length, turn.text], [2, "abc"]);
});

test("after an answer the skill runs again with its first arguments", async () => {
  /** @param {string} city */
  function book(city, task) {
    if (task.answer !== undefined) return `${city} ${task.answer} ${task.history.map((m) => m.role)}`;
    output.chunk("> ");
    throw Stop.ask("When?");
  }
  const booking = host(book);
  assert.equal((await booking.send("Oslo")).question, "When?");
  assert.equal((await booking.answer("Monday")).text, "> Oslo Monday user,agent");
});

test("an uncaught error fails the task and is logged, and a Stop is not logged", async () => {
  const thrown = await reply(async () => {
    throw new RangeError("too far");
  });
  assert.deepEqual([thrown.state, thrown.error], ["failed", "too far"]);
  assert.match(thrown.logs[0].text, /RangeError: too far\n.*dispatch\.test\.js:\d+/);
  assert.throws(() => thrown.text, /the task is failed, not completed: too far/);
  const stopped = await reply(() => Promise.reject(Stop.fail("no")));
  assert.deepEqual([stopped.state, stopped.error, stopped.logs], ["failed", "no", []]);
});

test("a mistake in the definition is named", () => {
  assert.throws(() => agent("Test", {}), /needs `skills` or `onMessage`/);
  assert.throws(() => agent("Test", { skill: [add] }), /no option `skill`; it takes skills/);
  assert.throws(() => host(add, add), /two skills have the id `add`/);
  assert.throws(() => agent("Test", { skills: [() => 1] }), /a skill needs a name/);
  assert.throws(() => host(Math.abs), /`abs` can't be a skill or a tool: its parameters are unknown/);
});
