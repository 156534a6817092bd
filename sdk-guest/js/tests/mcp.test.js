import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, Part, prompt, resource, Stop, skill } from "skep";
import { Host } from "skep/testing";
import { cardToWire } from "../src/card.js";

/**
 * One user.
 * @param {number} id
 */
const user = async (id) => `user ${id + 1}`;

/**
 * Reviews code.
 * @param {string} code The source.
 * @param {number} [depth]
 */
function review(code, depth) {
  return [JSON.stringify([code, depth]), Part.assistant(Part.text("Gladly", { metadata: { kept: 1 } }))];
}

function roots(task) {
  const { inputResponses, clientCapabilities } = task.extra;
  if (!inputResponses) throw Stop.ask({ inputRequests: { where: { method: "roots/list" } } });
  return [inputResponses.where, clientCapabilities];
}

const full = agent("Test", {
  extra: { defaultInputModes: ["text/plain"] },
  skills: [skill(roots, { readOnly: true, openWorld: false, extra: { annotations: { title: "Roots" } } })],
  resources: [
    resource("app://users/{id}", user, { mediaType: "text/plain" }),
    resource("app://users/me", (task) => ({ caller: task.caller }), { name: "self", title: "You" }),
    resource("app://files/{+folder}/{name}.txt", (name, folder) => `${folder}|${name}`),
  ],
  prompts: [prompt(review, { title: "Review" })],
});

test("the card lists resources, prompts and annotations as MCP does", () => {
  const card = cardToWire(full.card);
  const args = [
    { name: "code", description: "The source.", required: true },
    { name: "depth", required: false },
  ];
  assert.deepEqual(JSON.parse(card.extra), {
    defaultInputModes: ["text/plain"],
    resources: [{ uri: "app://users/me", name: "self", title: "You" }],
    resourceTemplates: [
      { uriTemplate: "app://users/{id}", name: "user", description: "One user.", mimeType: "text/plain" },
      { uriTemplate: "app://files/{+folder}/{name}.txt", name: "app://files/{+folder}/{name}.txt" },
    ],
    prompts: [{ name: "review", title: "Review", description: "Reviews code.", arguments: args }],
  });
  const annotations = { title: "Roots", readOnlyHint: true, openWorldHint: false };
  assert.deepEqual(JSON.parse(card.skills[0].extra), { annotations });
});

test("a fixed URI beats a template, whose variables are decoded and typed", async () => {
  const host = new Host(full);
  assert.deepEqual((await host.read("app://users/me")).data, { caller: "anonymous" });
  assert.deepEqual((await host.read("app://users/7")).parts, [
    Part.text("user 8", { mediaType: "text/plain" }),
  ]);
  assert.equal((await host.read("app://files/a/é/b%20%C3%A9%.txt.txt")).text, "a/é|b é%.txt");
  assert.match((await host.read("app://users/ada")).error, /^the argument `id` is invalid/);
});

test("an unknown URI or prompt is rejected with the list", async () => {
  const host = new Host(full);
  const known = "app://users/{id}, app://users/me, app://files/{+folder}/{name}.txt";
  for (const uri of ["app://users/", "app://users/7/posts", "app://users/7?x", "app://files/a/bxtxt"]) {
    const { state, error } = await host.read(uri);
    assert.equal(
      `${state}: ${error}`,
      `rejected: there is no resource \`${uri}\`; this agent's resources are: ${known}`,
    );
  }
  assert.equal((await host.prompt("x")).error, "there is no prompt `x`; this agent's prompts are: review");
});

test("a prompt reads its arguments from text, and gives messages with roles", async () => {
  const host = new Host(full);
  const reply = Part.text("Gladly", { metadata: { kept: 1, role: "assistant" } });
  assert.deepEqual((await host.prompt("review", { code: "42", depth: "2" })).parts, [
    Part.text('["42",2]'),
    reply,
  ]);
  assert.equal((await host.prompt("review", { code: "", depth: "" })).parts[0].text, '["",null]');
  assert.equal((await host.prompt("review")).error, "the argument `code` is missing");
});

test("an agent may have only a prompt, whose array of texts is messages", async () => {
  const pair = () => ["a", "b"];
  const host = new Host(agent("Test", { prompts: [pair] }));
  assert.deepEqual((await host.prompt("pair")).parts, [Part.text("a"), Part.text("b")]);
  assert.match((await host.send("hi")).error, /use an MCP client/);
});

test("an agent without resources leaves them to its handler", async () => {
  const byHand = agent("Test", { onMessage: (task) => task.method });
  assert.equal((await new Host(byHand).read("app://x")).text, "resources/read");
  assert.equal(cardToWire(byHand.card).extra, null);
});

test("an input request gets its responses", async () => {
  const host = new Host(full);
  const asked = await host.send("", { clientCapabilities: { roots: {} } });
  assert.equal(asked.question, '{"inputRequests":{"where":{"method":"roots/list"}}}');
  assert.deepEqual((await host.respond({ where: { roots: [] } })).data, [{ roots: [] }, { roots: {} }]);
});

test("a resource or a prompt that can't work is told why", () => {
  assert.throws(() => resource("users/{id}", user), /must start with a scheme/);
  assert.throws(() => resource("a://{id", user), /must be written/);
  assert.throws(() => resource("a://x{?id}", user), /must be written/);
  assert.throws(() => resource("a://{name}", user), /parameters, which are \(id\)/);
  assert.throws(() => agent("Test", { resources: [user] }), /needs a URI/);
  assert.throws(() => agent("Test", { prompts: [review, review] }), /two prompts have the name `review`/);
  assert.throws(() => prompt(() => ""), /a prompt is a named function/);
});
