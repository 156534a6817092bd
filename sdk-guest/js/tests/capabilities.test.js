import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { agent, config, files, llm, mesh, output, Stop, sleep, state } from "skep";
import { Host } from "skep/testing";

const run = (onMessage, options) => new Host(agent("Test", { onMessage }), options).send("hi");

/**
 * Adds two numbers.
 * @param {number} a
 * @param {number} b
 */
const add = (a, b) => a + b;

const calls = (...pairs) => ({
  role: "assistant",
  tool_calls: pairs.map(([name, args], index) => ({ id: `c${index}`, function: { name, arguments: args } })),
});

test("state outlives a task, and swap compares", async () => {
  const count = async () => {
    const old = await state.get("n");
    return [
      await state.swap("n", "9", "9"),
      await state.swap("n", old, `${old ?? ""}1`),
      await state.getJson("n"),
    ];
  };
  const host = new Host(agent("Test", { onMessage: count }));
  assert.deepEqual((await host.send()).data, [false, true, 1]);
  assert.deepEqual((await host.send()).data, [false, true, 11]);
});

test("a value of the wrong type is named before it reaches the host", async () => {
  assert.match((await run(() => state.set("k", { a: 1 }))).error, /without setJson.* not an object/);
  assert.match((await run(() => output.chunk(state.get("k")))).error, /is an `await` missing/);
});

test("what a test doesn't set up is denied", async () => {
  const attempts = [
    () => fetch("https://example.com/"),
    () => llm.chat("default", "hi"),
    () => mesh.call("echo", "hi"),
    () => mesh.publish("alerts", "hi"),
    () => files.read("/docs/a"),
  ];
  for (const attempt of attempts)
    assert.equal((await run(() => attempt().catch((e) => e.code))).text, "denied");
});

test("turns that run side by side keep their own hosts", async () => {
  const speak = async () => {
    await sleep(60_000);
    output.status(config.get("word"));
    return (await fetch("https://example.com/x", { method: "PUT" })).text();
  };
  const fake = (request) => new Response(`${request.method} ${request.url}`);
  const turns = await Promise.all(["a", "b"].map((word) => run(speak, { config: { word }, fetch: fake })));
  assert.deepEqual([...turns[0].statuses, ...turns[1].statuses], ["a", "b"]);
  assert.deepEqual([turns[0].text, turns[0].slept], ["PUT https://example.com/x", 60_000]);
});

test("a peer may be a real agent", async () => {
  const ask = async () => {
    const [{ name, skills }] = await mesh.peers();
    const { data } = await mesh.call(name, { a: 1, b: 2 }, { skill: skills[0].id });
    return [skills[0].inputSchema.required, data];
  };
  assert.deepEqual((await run(ask, { peers: { sums: agent("Sums", { skills: [add] }) } })).data, [
    ["a", "b"],
    3,
  ]);
});

test("files stay inside their directory", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "skep-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const use = async () => {
    await files.mkdir("/docs/sub");
    await files.write("/docs/a.txt", "é");
    const seen = [await files.list("/docs"), await files.read("/docs/a.txt")];
    await files.remove("/docs/a.txt");
    const codes = ["/docs/a.txt", "/docs/../a.txt"].map((path) => files.read(path).catch((e) => e.code));
    return [...seen, ...(await Promise.all(codes))];
  };
  const turn = await run(use, { dirs: { "/docs": folder } });
  assert.deepEqual(turn.data, [["a.txt", "sub/"], "é", "not-found", "denied"]);
});

test("llm.run gives the model its tools' results and their errors", async () => {
  const requests = [];
  const model = (request) => {
    if (requests.push(request) > 1) return "It is 3";
    return calls(["add", '{"a": 1, "b": 2}'], ["add", '{"a": 1}'], ["add", "{"], ["sub", "{}"]);
  };
  const turn = await run(() => llm.run("default", "1+2?", { tools: [add] }), { llm: { default: model } });
  assert.equal(turn.text, "It is 3");
  assert.equal(requests[0].tools[0].function.description, "Adds two numbers.");
  assert.deepEqual(
    requests[1].messages.slice(2).map((message) => `${message.tool_call_id} ${message.content}`),
    [
      "c0 3",
      "c1 error: the argument `b` is missing",
      "c2 error: the arguments must be a JSON object",
      "c3 error: there is no tool `sub`; the tools are: add",
    ],
  );
});

test("a forced choice holds for one round, and the reply goes back whole", async () => {
  const requests = [];
  const reply = { ...calls(["add", '{"a": 1, "b": 2}']), extra_content: { signature: "s" } };
  const model = (request) => (requests.push(request) > 1 ? "It is 3" : reply);
  const request = { messages: [], tool_choice: "required" };
  await run(() => llm.run("default", request, { tools: [add] }), { llm: { default: model } });
  assert.deepEqual([requests[0].tool_choice, requests[1].tool_choice], ["required", undefined]);
  assert.deepEqual(requests[1].messages[0].extra_content, reply.extra_content);
  assert.equal(request.tool_choice, "required");
});

test("a model's refusal is its answer", async () => {
  for (const content of [null, ""]) {
    const options = { llm: { default: () => ({ role: "assistant", content, refusal: "I won't" }) } };
    assert.equal((await run(() => llm.run("default", "hi"), options)).text, "I won't");
  }
});

test("a model that never stops calling tools is stopped", async () => {
  const options = { llm: { default: () => calls(["add", '{"a": 1, "b": 2}']) } };
  const turn = await run(() => llm.run("default", "hi", { tools: [add], maxSteps: 3 }), options);
  assert.match(turn.error, /^over-limit: .* after 3 steps; `maxSteps` allows more/);
});

test("a tool may ask the caller", async () => {
  function confirm() {
    throw Stop.ask("Sure?");
  }
  const options = { llm: { default: () => calls(["confirm", ""]) } };
  assert.equal((await run(() => llm.run("default", "hi", { tools: [confirm] }), options)).question, "Sure?");
});

test("a tool's question is answered within the same run", async () => {
  function confirm(task) {
    if (task.answer === undefined) throw Stop.ask("Sure?");
    return task.answer;
  }
  const model = ({ messages }) => (messages.length === 1 ? calls(["confirm", ""]) : messages.at(-1).content);
  const options = { llm: { default: model }, answers: ["yes"] };
  const turn = await run(() => llm.run("default", "hi", { tools: [confirm] }), options);
  assert.deepEqual([turn.asked, turn.text], [["Sure?"], "yes"]);
});

test("a task asks and sleeps", async () => {
  async function wait(task) {
    await task.sleep(1.5);
    await assert.rejects(task.sleep("soon"), /takes seconds/);
    return task.ask("Which day?");
  }
  const turn = await run(wait, { answers: ["Monday"] });
  assert.deepEqual([turn.slept, turn.asked, turn.text], [1500, ["Which day?"], "Monday"]);
  assert.match((await run(wait)).error, /no answer is left/);
});
