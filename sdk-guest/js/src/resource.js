// What MCP clients read by its URI.

/** @import * as Api from "skep" */

import { fromTexts } from "./arguments.js";
import { Stop } from "./errors.js";
import { Message, toWire } from "./part.js";
import { isGenerator } from "./reply.js";
import { nameOf, Skill } from "./skill.js";
import { asText, checkOptions, optionalText } from "./values.js";

/** @implements {Api.Resource} */
export class Resource {
  #function;
  #pattern;
  #title;
  #mediaType;
  /** @type {string[]} */
  variables = [];

  /**
   * @param {string} uri
   * @param {Api.SkillFunction} run
   * @param {Api.ResourceOptions} options
   */
  constructor(uri, run, options) {
    this.uri = asText(uri, "a resource's URI");
    checkOptions(options, ["name", "title", "description", "mediaType", "input"], "resource()");
    const { name, title, description, mediaType, input } = options;
    this.#function = new Skill(run, { id: name ?? (nameOf(run) || uri), description, input });
    this.name = this.#function.id;
    this.#title = optionalText(title, "a resource's title");
    this.#mediaType = optionalText(mediaType, "a media type");
    this.#pattern = compile(uri, this.variables);
    const parameters = Object.keys(this.#function.inputSchema.properties ?? {});
    if (String([...parameters].sort()) !== String([...this.variables].sort())) {
      throw new TypeError(
        `the variables of \`${uri}\` must be its function's parameters, which are (${parameters.join(", ")})`,
      );
    }
  }

  describe() {
    return {
      [this.variables.length > 0 ? "uriTemplate" : "uri"]: this.uri,
      name: this.name,
      title: this.#title,
      description: this.#function.description || undefined,
      mimeType: this.#mediaType,
    };
  }

  /**
   * The variables' values, or `undefined` if the URI doesn't fit.
   * @param {string} uri
   */
  match(uri) {
    return this.#pattern.exec(uri)?.slice(1).map(decode);
  }

  /** @type {(values: string[], task: Api.Task) => Promise<unknown>} */
  async run(values, task) {
    const given = Object.fromEntries(this.variables.map((name, index) => [name, values[index]]));
    const result = await this.#function.invoke(fromTexts(given, this.#function.inputSchema), task);
    if (!this.#mediaType || result instanceof Stop || isGenerator(result)) return result;
    const usual = this.#mediaType;
    return new Message(toWire(result).map((part) => ({ ...part, mediaType: part.mediaType ?? usual })));
  }
}

/**
 * Adds the URI's variables to `variables`, in the order of the pattern's groups.
 * @type {(uri: string, variables: string[]) => RegExp}
 */
function compile(uri, variables) {
  if (!/^[^{]+:/.test(uri))
    throw new TypeError(`the URI \`${uri}\` must start with a scheme, as in \`notes://today\``);
  const source = uri.replace(/\{(\+?)(\w+)\}|[\\^$.*+?()[\]{}|]/g, (special, plus, name) => {
    if (name) {
      variables.push(name);
      return plus ? "(.+)" : "([^/?#]+)";
    }
    if (special !== "{" && special !== "}") return `\\${special}`;
    throw new TypeError(
      `the variables of \`${uri}\` must be written \`{name}\`, or \`{+name}\` for one that may hold \`/\``,
    );
  });
  return new RegExp(`^${source}$`, "s");
}

/**
 * Unlike `decodeURIComponent`, it leaves a stray `%` as it is.
 * @param {string} text
 */
const decode = (text) =>
  text.replace(/(?:%[\da-f]{2})+/gi, (run) => {
    const bytes = Uint8Array.from(run.slice(1).split("%"), (hex) => Number.parseInt(hex, 16));
    return new TextDecoder().decode(bytes);
  });

/** @type {(uri: string, run: Api.SkillFunction, options?: Api.ResourceOptions) => Api.Resource} */
export const resource = (uri, run, options = {}) => new Resource(uri, run, options);

/** @param {unknown} item */
export function asResource(item) {
  if (item instanceof Resource) return item;
  throw new TypeError('a resource needs a URI: list it as resource("notes://today", fn)');
}

/**
 * Answers `resources/read`. A fixed URI comes before any template.
 * @type {(resources: Map<string, Resource>, task: Api.Task) => unknown}
 */
export function readResource(resources, task) {
  const uri = String(task.request.data?.uri ?? "");
  const exact = resources.get(uri);
  for (const candidate of exact?.variables.length === 0 ? [exact] : resources.values()) {
    const values = candidate.match(uri);
    if (values) return candidate.run(values, task);
  }
  const known = [...resources.keys()].join(", ");
  throw Stop.reject(`there is no resource \`${uri}\`; this agent's resources are: ${known}`);
}
