import assert from "node:assert/strict";
import { test } from "node:test";
import { Host } from "skep/testing";
import agent from "./agent.js";

const peers = { "weather-agent": ({ text }) => `Rain in ${text}`, echo: ({ text }) => text };

test("asks where to go, then books there", async () => {
  const host = new Host(agent, { peers });
  const { question } = await host.send("Oslo, Rome");
  assert.equal(question, "Rain in Oslo\nRain in Rome\nWhere shall I book: Oslo or Rome?");
  assert.equal((await host.answer("rome")).text, "Book a trip to Rome");
});

test("asks again if the answer is not a candidate", async () => {
  const host = new Host(agent, { peers });
  await host.send("Oslo, Rome");
  assert.equal((await host.answer("Paris")).state, "input-required");
});
