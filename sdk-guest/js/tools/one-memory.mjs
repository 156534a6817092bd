// componentize-qjs plugs its build-time module loader with a stub that has a memory of its own. A slot of the
// gateway's instance pool holds one memory, and outside the pool a task costs several times as much.
//
// The stub needs that memory only because its functions take strings, and nothing ever calls them. So this
// declares them with as many `u32`s, which lower to the same core signatures, and supplies a stub without memory.

import { BuildError } from "./project.mjs";

/** @typedef {{ id: number, body: Buffer }} Section */
/** @typedef {number | Uint8Array | unknown[]} Bytes An array holds more of the same. */

const LOADER = "local:init/module-loader";
/** Each string is a pointer and a length, and one more pointer receives the result. */
const FUNCTIONS = Object.entries({ resolve: 5, load: 3 });

const CORE = { preamble: [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0], type: 1, function: 3, export: 7, code: 10 };
const PREAMBLE = [0, 0x61, 0x73, 0x6d, 0x0d, 0, 1, 0];
const ID = {
  module: 1,
  coreInstance: 2,
  component: 4,
  instance: 5,
  alias: 6,
  type: 7,
  canon: 8,
  import: 10,
  export: 11,
};
const SORT = { coreFunction: [0, 0], function: 1, instance: 5 };
const [I32, U32, UNREACHABLE, END] = [0x7f, 0x79, 0x00, 0x0b];

/** @type {(item: any) => Buffer} */
function bytes(item) {
  if (typeof item === "number") return Buffer.of(item);
  return Array.isArray(item) ? Buffer.concat(item.map(bytes)) : Buffer.from(item);
}

/** @type {(value: number) => number[]} */
const leb128 = (value) => (value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...leb128(value >>> 7)]);
/** @type {(body: Bytes) => Bytes} */
const sized = (body) => [leb128(bytes(body).length), body];
/** @type {(items: Bytes[]) => Bytes} */
const vector = (items) => [leb128(items.length), items];
/** @type {(text: string) => Bytes} */
const name = (text) => sized(Buffer.from(text));
/** @type {(id: number, items: Bytes[]) => Bytes} */
const section = (id, items) => [id, sized(vector(items))];
/** @type {(make: (name: string, count: number, index: number) => Bytes) => Bytes[]} */
const each = (make) => FUNCTIONS.map(([name, count], index) => make(name, count, index));

/** @type {(count: number) => Bytes} */
function functionType(count) {
  const parameters = Array.from({ length: count }, (_, index) => [name(`p${index}`), U32]);
  return [0x40, vector(parameters), [1, 0]];
}

function loaderType() {
  const types = each((_, count) => [1, functionType(count)]);
  const exports = each((text, _, index) => [4, 0, name(text), SORT.function, index]);
  return bytes(vector([[0x42, vector([...types, ...exports])]]));
}

function stub() {
  const coreTypes = each((_, count) => [0x60, vector(Array(count).fill(I32)), vector([])]);
  const indexes = each((_, __, index) => index);
  const coreExports = each((text, _, index) => [name(text), 0, index]);
  const bodies = each(() => sized([vector([]), UNREACHABLE, END]));
  const module = [
    CORE.preamble,
    section(CORE.type, coreTypes),
    section(CORE.function, indexes),
    section(CORE.export, coreExports),
    section(CORE.code, bodies),
  ];
  const aliases = each((text) => [SORT.coreFunction, 1, 0, name(text)]);
  const types = each((_, count) => functionType(count));
  const lifts = each((_, __, index) => [0, 0, index, vector([]), index]);
  const members = each((text, _, index) => [0, name(text), SORT.function, index]);
  return bytes([
    PREAMBLE,
    [ID.module, sized(module)],
    section(ID.coreInstance, [[0, 0, vector([])]]),
    section(ID.alias, aliases),
    section(ID.type, types),
    section(ID.canon, lifts),
    section(ID.instance, [[1, vector(members)]]),
    section(ID.export, [[0, name(LOADER), SORT.instance, 0, 0]]),
  ]);
}

/** @type {(component: Buffer) => Section[]} */
function split(component) {
  const sections = [];
  for (let at = PREAMBLE.length; at < component.length; ) {
    const id = component[at++];
    let size = 0;
    for (let shift = 0, more = true; more; shift += 7) {
      size |= (component[at] & 0x7f) << shift;
      more = component[at++] >= 0x80;
    }
    sections.push({ id, body: component.subarray(at, at + size) });
    at += size;
  }
  return sections;
}

/** @type {(sections: Section[]) => Buffer} */
const join = (sections) => bytes([PREAMBLE, sections.map(({ id, body }) => [id, sized(body)])]);

/** @type {(component: Buffer) => Buffer} */
export function withOneMemory(component) {
  const outer = split(component);
  const [agent, plug] = outer.filter(({ id }) => id === ID.component);
  const inner = agent ? split(agent.body) : [];
  const type = inner[inner.findIndex(({ id, body }) => id === ID.import && body.includes(LOADER)) - 1];
  if (!plug?.body.includes(LOADER) || type?.id !== ID.type || type.body[0] !== 1) {
    throw new BuildError(
      "componentize-qjs wrote a component of a shape that tools/one-memory.mjs doesn't know",
    );
  }
  type.body = loaderType();
  agent.body = join(inner);
  plug.body = stub();
  return join(outer);
}
