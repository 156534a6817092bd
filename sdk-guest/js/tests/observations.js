// What the globals do, as data. This runs both in Node and in the sandbox's engine.

function attempt(action) {
  try {
    return action();
  } catch (error) {
    return error.name;
  }
}

function urls() {
  const base = "https://u:p@example.com:8443/a/b/c?q=1#f";
  const inputs = `
    HTTP://Example.COM:80 | http://a/b/../../c/./d/.. | https://a/é x?é 'x#é x | http:\\\\a\\b | http://[::1]:81/
    | //other/x | /x | x | ../x/%2e%2E/y | ?z | #z | | https:x | http:x | http://a:99999 | http:// | http://a b
    | mailto:a@b?x=1 | data:text/plain,a b | file:///a/../b | redis://h:1/0 | http://a@b@c/ | http://a/?#`;
  const fields = ["href", "origin", "host", "username", "pathname", "search", "hash"];
  const parse = (...args) => attempt(() => fields.map((field) => new URL(...args)[field]));
  const url = new URL(base);
  const { searchParams } = url;
  searchParams.append("a b", "é&=+");
  const appended = url.href;
  Object.assign(url, {
    protocol: "http",
    host: "x.org:80",
    pathname: "p?",
    search: "b=2&a=%zz%e9&b",
    hash: "",
  });
  const read = [...searchParams];
  searchParams.sort();
  searchParams.set("b", "3");
  const parsed = inputs.split("|").map((input) => [input, parse(input), parse(input, base)]);
  return [parsed, appended, read, url, String(new URLSearchParams({ a: 1, "~": "*" }))];
}

function encodings() {
  const samples = [
    [0xef, 0xbb, 0xbf, 0x25, 0x2b, 0, 0xf0, 0x9f, 0x98, 0x80, 0xe2, 0x82, 0xac],
    [0xf0, 0x9f, 0x98, 0x41, 0xc0, 0x80, 0xed, 0xa0, 0x80, 0xf4, 0x90, 0xc3, 0xa9, 0xe2, 0x82],
  ].map((bytes) => new Uint8Array(bytes));
  const stream = (bytes, decoder = new TextDecoder()) =>
    [...bytes].map((byte) => decoder.decode(Uint8Array.of(byte), { stream: true })).join("") +
    decoder.decode();
  const strictly = (bytes) => attempt(() => new TextDecoder("utf8", { fatal: true }).decode(bytes));
  return [
    samples.map((bytes) => [new TextDecoder().decode(bytes.buffer), stream(bytes), strictly(bytes)]),
    [...new TextEncoder().encode("aé€😀\ud800%")],
    new TextEncoder().encodeInto("a😀€", new Uint8Array(7)),
  ];
}

async function promises() {
  const order = [];
  const note = (value) => order.push(value);
  async function* numbers() {
    try {
      yield await 1;
      yield 2;
    } finally {
      note("closed");
    }
  }
  Promise.resolve(Promise.resolve("a")).then(note);
  new Promise((resolve) => resolve(Promise.resolve("b"))).then(note);
  queueMicrotask(() => note("c"));
  await Promise.reject("d")
    .finally(() => note("e"))
    .catch(note);
  for await (const number of numbers()) if (note(number)) break;
  return [
    order,
    await Promise.all([1, Promise.resolve(2)]),
    await Promise.allSettled([Promise.reject(1), 2]),
    await Promise.any([Promise.reject(1)]).catch((error) => error.errors),
    await Promise.race([new Promise(() => {}), 2]),
  ];
}

async function http() {
  const headers = new Headers([
    ["B", " 1 "],
    ["a", "2"],
    ["b", "3"],
  ]);
  const request = new Request("https://a/b", {
    method: "post",
    headers,
    body: new URLSearchParams({ a: "é" }),
  });
  const response = Response.json({ a: "é" }, { status: 404 });
  return [
    [[...request.headers], request.method, await new Request(request).text()],
    [response.ok, await response.clone().json(), (await response.arrayBuffer()).byteLength],
    attempt(() => headers.set("a b", "")),
  ];
}

async function compression() {
  const through = (transform, ...chunks) =>
    new Response(ReadableStream.from(chunks).pipeThrough(transform)).bytes().then(
      (bytes) => [...bytes],
      () => "refused",
    );
  const seen = [];
  for (const format of ["gzip", "deflate", "deflate-raw"]) {
    const plain = Uint8Array.from({ length: 300 }, (_, index) => index * index);
    const packed = Uint8Array.from(await through(new CompressionStream(format), plain));
    const unpack = (...chunks) => through(new DecompressionStream(format), ...chunks);
    seen.push(await unpack(packed.slice(0, 9), packed.slice(9)));
    for (const missing of [1, 4, 20]) seen.push(await unpack(packed.slice(0, -missing)));
    if (format === "gzip") seen.push(await unpack(packed, packed));
    if (format !== "deflate-raw") seen.push(await unpack(packed.with(-4, packed.at(-4) ^ 1)));
  }
  return seen;
}

async function readTwice() {
  const response = new Response("once");
  for await (const _ of response.body);
  return [response.bodyUsed, await response.text().catch((error) => error.name)];
}

async function streams() {
  const chunks = (...texts) => ReadableStream.from(texts).pipeThrough(new TextEncoderStream());
  const packed = chunks("é", "😀".repeat(999)).pipeThrough(new CompressionStream("gzip"));
  const response = new Response(packed.pipeThrough(new DecompressionStream("gzip")));
  const blob = new Blob(["ab", Uint8Array.of(0xc3, 0xa9), new Blob(["c"])], { type: "text/plain" });
  const form = new FormData();
  form.append("a", "1\n2");
  form.append("é", blob, "b.txt");
  const read = await new Response(form).formData();
  const nameOf = (promise) => promise.catch((error) => error.name);
  return [
    [await response.clone().text(), response.bodyUsed, (await response.blob()).size, response.bodyUsed],
    [await nameOf(response.text()), await nameOf(new Response("{").json()), new Response().body],
    [await compression(), await readTwice()],
    [blob.size, await blob.slice(1, 4).text(), new Response(blob).headers.get("content-type")],
    [read.get("a"), read.get("é").name, read.get("é").type, await read.get("é").text()],
  ];
}

function others() {
  const original = { map: new Map([[1, new Set([new Date(5)])]]), bytes: Uint16Array.of(1, 2).subarray(1) };
  original.self = original;
  const copy = structuredClone(original);
  const controller = new AbortController();
  const heard = [];
  controller.signal.addEventListener("abort", (event) => heard.push(event.type));
  controller.abort();
  controller.abort();
  const draws = Array.from({ length: 4000 }, Math.random);
  return [
    [copy !== original, copy.self === copy, [...copy.map.get(1)], [...copy.bytes]],
    [attempt(() => structuredClone(attempt)), heard, controller.signal.reason.name],
    /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()),
    [new Set(draws).size, [...new Set(draws.map((draw) => Math.floor(draw * 10)))].sort()],
  ];
}

export const observe = async () => [
  urls(),
  encodings(),
  await promises(),
  await http(),
  await streams(),
  others(),
];
