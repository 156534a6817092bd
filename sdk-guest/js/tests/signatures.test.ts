import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { agent, type Integer, Part, Stop, skill, type Task } from "skep";
import { Host } from "skep/testing";

const { z } = createRequire(new URL("../../../target/js-sdk/", import.meta.url))("zod");

interface Place {
  /** In degrees. */
  at: [number, number];
  tags?: Record<string, boolean>;
  near: Place[] | null;
}

test("a skill is described by its name, its comment and its types", () => {
  const { id, description, inputSchema, outputSchema } = skill(forecast);
  assert.deepEqual([id, description], ["forecast", "Gives the forecast."]);
  assert.deepEqual(inputSchema, {
    type: "object",
    properties: {
      city: { type: "string", description: "The city's name." },
      days: { type: "integer", default: 3 },
      unit: { type: "string", enum: ["F", "C"] },
    },
    required: ["city"],
  });
  assert.deepEqual(outputSchema, { type: "array", items: { type: "number" } });

  /**
   * Gives the forecast.
   * @param city - The city's name.
   */
  async function forecast(city: string, task: Task, days: Integer = 3, unit?: "F" | "C") {
    return task.answer ? Stop.ask(`${city} ${unit}?`) : [days + 0.5];
  }
});

test("interfaces, tuples and records are spelt out, and recursion ends", () => {
  const find = (place: Place) => place;
  assert.deepEqual(skill(find).outputSchema, {
    type: "object",
    properties: {
      at: {
        type: "array",
        prefixItems: [{ type: "number" }, { type: "number" }],
        minItems: 2,
        maxItems: 2,
        description: "In degrees.",
      },
      tags: { type: "object", properties: {}, additionalProperties: { type: "boolean" } },
      near: { anyOf: [{ type: "null" }, { type: "array", items: {} }] },
    },
    required: ["at", "near"],
  });
});

test("a destructured parameter's fields are the arguments", async () => {
  const pad = ({ text, width = 4 }: { text: string; width?: number }) => text.padStart(width);
  assert.deepEqual(skill(pad).inputSchema, {
    type: "object",
    properties: { text: { type: "string" }, width: { type: "number", default: 4 } },
    required: ["text"],
  });
  assert.equal((await new Host(agent("Test", { skills: [pad] })).send({ text: "ab" })).text, "  ab");
});

test("only data has an output schema", () => {
  const runs = [
    () => "text",
    () => {},
    () => Part.text(""),
    () => [Part.text("")],
    () => new Uint8Array(),
    (task: Task) => task.answer ?? 1,
    function* () {},
  ];
  for (const run of runs) assert.equal(skill(run, { id: "a" }).outputSchema, undefined, String(run));
});

test("a parameter that JSON can't carry is named", () => {
  const since = (day: Date) => day;
  assert.throws(() => skill(since), /`since` can't be a skill .* `day` .* JSON can't carry the type Date/);
  const sum = (...terms: number[]) => terms;
  assert.throws(() => skill(sum), /`terms` .* take an array/);
});

test("a Zod schema describes, checks and converts the arguments", async () => {
  const input = z.object({ email: z.email(), copies: z.number().default(1) });
  const send = skill(({ email, copies }) => `${copies} to ${email}`, { id: "send", input });
  assert.deepEqual(send.inputSchema?.required, ["email"]);
  const host = new Host(agent("Test", { skills: [send] }));
  assert.equal((await host.send({ email: "a@example.com" })).text, "1 to a@example.com");
  assert.match(
    (await host.send({ email: "a" })).error ?? "",
    /^the argument `email` is invalid: Invalid email/,
  );
});
