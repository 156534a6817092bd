// npm's @modelcontextprotocol/sdk, on the route that routes.py puts in ROUTE.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { url, key, command, flags, prefix } = JSON.parse(process.env.ROUTE);
const headers = key ? { Authorization: `Bearer ${key}` } : {};
const client = new Client({ name: "test", version: "1" });
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
    : new StdioClientTransport({ command, args: ["mcp", ...flags] }),
);
after(() => client.close());

// The client checks each later result against the output schemas that it sees here.
const { tools } = await client.listTools();
const call = (tool, args = {}, options = {}) =>
  client.callTool({ name: prefix + tool, arguments: args }, undefined, options);
const text = (result) => result.content.map((item) => item.text).join("");

test("tools have schemas and structured results", async () => {
  const add = tools.find((tool) => tool.name === `${prefix}add`);
  assert.deepEqual([add.inputSchema.required, add.outputSchema.required], [["a", "b"], ["sum"]]);
  assert.equal(add.annotations.readOnlyHint, true);
  assert.deepEqual((await call("add", { a: 2, b: 3 })).structuredContent, { sum: 5 });
  assert.deepEqual((await call("primes")).structuredContent, { value: [2, 3, 5] });
  assert.equal(text(await call("shout", { message: "größer\n東京" })), "GRÖSSER\n東京");
});

test("every kind of content is understood", async () => {
  const kinds = async (tool) => (await call(tool)).content.map((item) => item.type);
  assert.deepEqual(await kinds("test_multiple_content_types"), ["text", "image", "resource"]);
  assert.deepEqual(await kinds("test_audio_content"), ["audio"]);
  assert.deepEqual(await kinds("report"), ["text", "resource_link", "resource"]);
});

test("failures are results, and an unknown tool is an error", async () => {
  const refused = await call("refuse");
  assert.equal(refused.isError, true);
  assert.match(text(refused), /not today/);
  assert.equal((await call("add", { a: 1 })).isError, true);
  await assert.rejects(call("subtract"), { code: -32602 });
});

test("a call reports progress, and can be cancelled", async () => {
  const abort = new AbortController();
  const onprogress = ({ message }) => abort.abort(`task ${message}`);
  await assert.rejects(call("hang", {}, { onprogress, signal: abort.signal }), /task \S+/);
  assert.deepEqual(await client.ping(), {});
});

test("a question is answered by calling again", async () => {
  const question = await call("book", { city: "Oslo" });
  assert.match(text(question), /From which day\?/);
  const booked = await call("book", { _taskId: question._meta._taskId, message: "Monday" });
  assert.deepEqual(booked.structuredContent, { booked: "Oslo from Monday" });
});

test("a context id continues a conversation", async () => {
  const first = await call("whoami");
  const second = await call("whoami", { _contextId: first._meta._contextId });
  assert.equal(second.structuredContent.context, first.structuredContent.context);
});

test("resources, templates and prompts", async () => {
  const { resources } = await client.listResources();
  const { contents } = await client.readResource({ uri: resources[0].uri });
  assert.equal(contents[0].text, `Contents of ${resources[0].uri}`);

  const { resourceTemplates } = await client.listResourceTemplates();
  const record = await client.readResource({ uri: resourceTemplates[0].uriTemplate.replace("{id}", "42") });
  assert.deepEqual(JSON.parse(record.contents[0].text), { id: 42 });

  const name = `${prefix}test_prompt_with_arguments`;
  assert.ok((await client.listPrompts()).prompts.some((prompt) => prompt.name === name));
  const { messages } = await client.getPrompt({ name, arguments: { arg1: "Q", arg2: "A" } });
  assert.deepEqual(
    messages.map(({ role, content }) => `${role}: ${content.text}`),
    ["user: Q", "assistant: A"],
  );
});
