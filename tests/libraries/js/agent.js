// Code as it would be written for Node or a browser. Each skill's argument is the origin of a web API.
import { createOpenAI } from "@ai-sdk/openai";
import { embed, generateText, stepCountIs, streamText, tool } from "ai";
import * as jose from "jose";
import OpenAI from "openai";
import { agent, llm, output } from "skep";
import { z } from "zod";

const MODELS = { baseURL: "http://llm.skep.internal/v1", apiKey: "unused" };
const TEN = [...Array(10).keys()];

const textAt = async (url, init) => (await fetch(url, init)).text();
const failureOf = (promise) => promise.then(String, (error) => `${error.name}: ${error.message}`);

async function together(origin) {
  return (await Promise.all(TEN.map((n) => textAt(`${origin}/together/${n}`)))).join("");
}

async function modelsTogether() {
  const replies = await Promise.all(TEN.map((n) => llm.chat("default", `together ${n}`)));
  return replies.map((reply) => reply.content).join("");
}

async function drip(origin) {
  const pieces = [];
  for await (const piece of (await fetch(`${origin}/drip`)).body.pipeThrough(new TextDecoderStream())) {
    pieces.push(piece);
    if (pieces.length === 1) await fetch(`${origin}/more`);
  }
  return pieces.join("+");
}

async function giveUp(origin, task) {
  const failure = await failureOf(fetch(`${origin}/silent`, { signal: AbortSignal.timeout(50) }));
  return `${failure.split(":")[0]} ${await task.ask("Go on?")}`;
}

async function redirects(origin) {
  const to = (url) => `${origin}/redirect?to=${encodeURIComponent(url)}`;
  const followed = await fetch(to("/echo"), { method: "POST", body: "lost" });
  return [
    `${followed.redirected} ${followed.url.slice(origin.length)} ${await followed.text()}`,
    (await fetch(to("/echo"), { redirect: "manual" })).status,
    await failureOf(fetch(to("http://localhost:1/"))),
  ].join("\n");
}

async function bodies(origin) {
  const form = new FormData();
  form.append("note", new Blob(["é"], { type: "text/plain" }), "note.txt");
  const sent = await textAt(`${origin}/echo`, { method: "POST", body: form });
  return `${await textAt(`${origin}/gzip`)} ${/filename="note.txt".*é/s.test(sent)}`;
}

function unawaited(origin) {
  fetch(`${origin}/echo`, { method: "POST", body: "sent all the same" });
  return process.env.GREETING;
}

function race(origin) {
  return Promise.any([textAt(`${origin}/silent`), textAt(`${origin}/echo`)]);
}

/** The timer is overdue when the task wakes, but the body had arrived before. */
async function readLater(origin, task) {
  const controller = new AbortController();
  const response = await fetch(`${origin}/echo`, { signal: controller.signal });
  setTimeout(() => controller.abort(), 1000);
  await task.sleep(1.1);
  return response.text();
}

async function openai(prompt) {
  const client = new OpenAI(MODELS);
  const request = { model: "default", messages: [{ role: "user", content: prompt }] };
  const whole = await client.chat.completions.create(request);
  let streamed = "";
  for await (const chunk of await client.chat.completions.create({ ...request, stream: true })) {
    streamed += chunk.choices[0].delta.content ?? "";
  }
  const { data } = await client.embeddings.create({
    model: "default",
    input: prompt,
    encoding_format: "float",
  });
  const refusal = await failureOf(client.chat.completions.create({ ...request, model: "other" }));
  return [whole.choices[0].message.content, streamed, data[0].embedding, refusal].join("\n");
}

async function aiTools(prompt) {
  const provider = createOpenAI(MODELS);
  const add = tool({ inputSchema: z.object({ a: z.number(), b: z.number() }), execute: ({ a, b }) => a + b });
  const model = provider.chat("default");
  const { text } = await generateText({ model, prompt, tools: { add }, stopWhen: stepCountIs(3) });
  const { embedding } = await embed({ model: provider.embedding("default"), value: prompt });
  return `${text} ${embedding}`;
}

async function aiStream(prompt) {
  const { textStream } = streamText({ model: createOpenAI(MODELS).chat("default"), prompt });
  for await (const piece of textStream) output.chunk(piece);
}

/** Verifies a token that was signed outside, and signs and encrypts its own. */
async function tokens(token, secret) {
  const key = new TextEncoder().encode(secret);
  const { payload } = await jose.jwtVerify(token, key);
  const subjects = [payload.sub];
  for (const alg of ["ES256", "EdDSA"]) {
    const { publicKey, privateKey } = await jose.generateKeyPair(alg);
    const signed = await new jose.SignJWT(payload).setProtectedHeader({ alg }).sign(privateKey);
    const imported = await jose.importSPKI(await jose.exportSPKI(publicKey), alg);
    subjects.push((await jose.jwtVerify(signed, imported)).payload.sub);
  }
  const sealed = await new jose.EncryptJWT(payload)
    .setProtectedHeader({ alg: "A256KW", enc: "A256GCM" })
    .encrypt(key);
  subjects.push((await jose.jwtDecrypt(sealed, key)).payload.sub);
  return new jose.SignJWT({ sub: subjects.join() }).setProtectedHeader({ alg: "HS256" }).sign(key);
}

function tokyo() {
  return new Date(0).toLocaleString("de-DE", { timeZone: "Asia/Tokyo" });
}

export default agent("Uses ordinary libraries", {
  skills: [
    together,
    modelsTogether,
    drip,
    giveUp,
    redirects,
    bodies,
    unawaited,
    race,
    readLater,
    openai,
    aiTools,
    aiStream,
    tokens,
    tokyo,
  ],
});
