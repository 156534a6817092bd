import assert from "node:assert/strict";
import { test } from "node:test";
import { Host } from "skep/testing";
import agent from "./agent.js";

const peers = { "weather-agent": ({ text }) => `Rain in ${text}`, echo: ({ text }) => text };

test("asks where to go, then books there", async () => {
  const turn = await new Host(agent, { peers, answers: ["rome"] }).send("Oslo, Rome");
  assert.deepEqual(turn.asked, ["Rain in Oslo\nRain in Rome\nWhere shall I book: Oslo or Rome?"]);
  assert.equal(turn.text, "Book a trip to Rome");
});

test("asks again if the answer is not a candidate", async () => {
  const turn = await new Host(agent, { peers, answers: ["Paris", "Oslo"] }).send("Oslo, Rome");
  assert.equal(turn.asked.length, 2);
  assert.equal(turn.text, "Book a trip to Oslo");
});
