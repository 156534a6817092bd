// The URL standard, except that a host is only lower-cased: no Punycode, and no rewriting of IP addresses.

import { owners, percentEncode, URLSearchParams } from "./search-params.js";

/** @type {Map<string, string>} */
const DEFAULT_PORTS = new Map(
  Object.entries({ "http:": "80", "https:": "443", "ws:": "80", "wss:": "443", "ftp:": "21", "file:": "" }),
);

// The bytes that each component escapes.
const FRAGMENT = /[^!-~]|["<>`]/g;
const QUERY = /[^!-~]|["#<>]/g;
const PATH = /[^!-~]|["#<>?`{}]/g;
const USER = /[^!-~]|["#<>?`{}/:;=@[\\\]^|]/g;

const REFERENCE = /^([a-z][a-z\d+.-]*:)?([^?#]*)(\?[^#]*)?(#.*)?$/is;
const AUTHORITY = /^(?:([^:]*)(?::(.*))?@)?(\[[\da-f:.]+\]|[^\s#/:<>?@[\\\]^|]*)(?::(\d*))?$/i;

/** @param {string} path */
function removeDots(path) {
  const steps = path.split("/").slice(1);
  const kept = [];
  for (const [index, step] of steps.entries()) {
    const dots = step.replace(/%2e/gi, ".");
    if (dots === "..") kept.pop();
    if (dots !== "." && dots !== "..") kept.push(step);
    else if (index === steps.length - 1) kept.push("");
  }
  return `/${kept.join("/")}`;
}

export class URL {
  #protocol = "";
  #username = "";
  #password = "";
  /** @type {string | undefined} */
  #hostname;
  #port = "";
  #path = "";
  #query = "";
  #fragment = "";
  /** @type {URLSearchParams | undefined} */
  #params;

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  constructor(input, base) {
    this.#parse(String(input), base === undefined ? undefined : new URL(base));
  }

  /** @type {(input: unknown, base?: unknown) => URL | null} */
  static parse(input, base) {
    try {
      return new URL(input, base);
    } catch {
      return null;
    }
  }

  /** @type {(input: unknown, base?: unknown) => boolean} */
  static canParse(input, base) {
    return URL.parse(input, base) !== null;
  }

  /** @type {(input: string, base?: URL) => void} */
  #parse(input, base) {
    const invalid = () => new TypeError(`Invalid URL: ${input}`);
    const [, scheme, location = "", query, fragment] =
      REFERENCE.exec(input.trim().replace(/[\t\n\r]/g, "")) ?? [];
    this.#protocol = scheme?.toLowerCase() ?? base?.protocol ?? "";
    if (!this.#protocol) throw invalid();
    const rest = this.#isSpecial ? location.replaceAll("\\", "/") : location;
    const needsHost = this.#isSpecial && this.#protocol !== "file:";
    const parent = !scheme || (this.#isSpecial && base?.protocol === this.#protocol) ? base : undefined;
    this.#query = query === undefined ? "" : this.#escapeQuery(query);
    this.#fragment = percentEncode(fragment ?? "", FRAGMENT);

    if (rest.startsWith("//") || (needsHost && !parent)) {
      const [, authority = "", path = ""] =
        (needsHost ? /^\/*([^/]*)(.*)/s : /^..([^/]*)(.*)/s).exec(rest) ?? [];
      const [valid, username = "", password = "", hostname, port = ""] = AUTHORITY.exec(authority) ?? [];
      if (valid === undefined || (needsHost && !hostname) || Number(port) > 65535) throw invalid();
      this.#hostname = "";
      this.#port = "";
      Object.assign(this, { username, password, hostname, port, pathname: path });
    } else if (parent) {
      if (parent.#isOpaque && (rest || query !== undefined || fragment === undefined)) throw invalid();
      [this.#username, this.#password] = [parent.#username, parent.#password];
      [this.#hostname, this.#port, this.#path] = [parent.#hostname, parent.#port, parent.#path];
      if (rest) this.pathname = rest[0] === "/" ? rest : parent.#path.replace(/[^/]*$/, "") + rest;
      else if (query === undefined) this.#query = parent.#query;
    } else {
      [this.#username, this.#password, this.#port] = ["", "", ""];
      this.#hostname = this.#isSpecial ? "" : undefined;
      this.#path = percentEncode(rest, /[^ -~]/g);
      this.pathname = rest;
    }
  }

  get #isSpecial() {
    return DEFAULT_PORTS.has(this.#protocol);
  }

  /** As in `mailto:` and `data:`. */
  get #isOpaque() {
    return this.#hostname === undefined && this.#path[0] !== "/";
  }

  /** @param {string} query */
  #escapeQuery(query) {
    const escaped = percentEncode(query, QUERY);
    return this.#isSpecial ? escaped.replaceAll("'", "%27") : escaped;
  }

  get href() {
    const user = this.#username + (this.#password && `:${this.#password}`);
    const authority = this.#hostname === undefined ? "" : `//${user && `${user}@`}${this.host}`;
    return this.#protocol + authority + this.#path + this.#query + this.#fragment;
  }

  set href(href) {
    this.#parse(new URL(href).href);
  }

  get origin() {
    return DEFAULT_PORTS.get(this.#protocol) ? `${this.#protocol}//${this.host}` : "null";
  }

  get protocol() {
    return this.#protocol;
  }

  set protocol(protocol) {
    const next = `${String(protocol).toLowerCase().split(":")[0]}:`;
    if (!/^[a-z][a-z\d+.-]*:$/.test(next) || DEFAULT_PORTS.has(next) !== this.#isSpecial) return;
    this.#protocol = next;
    this.port = this.#port;
  }

  get username() {
    return this.#username;
  }

  set username(username) {
    this.#username = percentEncode(String(username), USER);
  }

  get password() {
    return this.#password;
  }

  set password(password) {
    this.#password = percentEncode(String(password), USER);
  }

  get host() {
    return this.hostname + (this.#port && `:${this.#port}`);
  }

  set host(host) {
    const [valid, , , hostname, port] = AUTHORITY.exec(host) ?? [];
    if (valid) Object.assign(this, { hostname, port: port || this.#port });
  }

  get hostname() {
    return this.#hostname ?? "";
  }

  set hostname(hostname) {
    if (this.#isOpaque || AUTHORITY.exec(hostname)?.[3] !== hostname) return;
    this.#hostname = this.#isSpecial ? hostname.toLowerCase() : hostname;
  }

  get port() {
    return this.#port;
  }

  set port(port) {
    const number = Number.parseInt(port, 10);
    if (port === "" || String(number) === DEFAULT_PORTS.get(this.#protocol)) this.#port = "";
    else if (number >= 0 && number <= 65535) this.#port = String(number);
  }

  get pathname() {
    return this.#path;
  }

  set pathname(pathname) {
    if (this.#isOpaque) return;
    const path = percentEncode(String(pathname), PATH);
    this.#path = path || this.#isSpecial ? removeDots(path.replace(/^\/?/, "/")) : "";
  }

  get search() {
    return this.#query === "?" ? "" : this.#query;
  }

  set search(search) {
    this.#query = this.#escapeQuery(search === "" ? "" : String(search).replace(/^\??/, "?"));
  }

  get searchParams() {
    this.#params ??= new URLSearchParams();
    owners.set(this.#params, this);
    return this.#params;
  }

  get hash() {
    return this.#fragment === "#" ? "" : this.#fragment;
  }

  set hash(hash) {
    this.#fragment = percentEncode(hash === "" ? "" : String(hash).replace(/^#?/, "#"), FRAGMENT);
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }

  get [Symbol.toStringTag]() {
    return "URL";
  }
}
