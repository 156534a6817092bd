// The records of agent.wit, as the engine presents them.

export type Content = { tag: "text" | "data" | "url"; val: string } | { tag: "bytes"; val: Uint8Array };

export interface Part {
  content: Content;
  mediaType: string | null;
  name: string | null;
  extra: string | null;
}

export interface Message {
  role: "user" | "agent";
  parts: Part[];
  extra: string | null;
}

export interface Skill {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples: string[];
  inputSchema: string | null;
  outputSchema: string | null;
  extra: string | null;
}

export interface Card {
  description: string;
  version: string;
  skills: Skill[];
  extra: string | null;
}

export interface Task {
  id: string;
  contextId: string;
  method: string;
  skill: string | null;
  parts: Part[];
  history: Message[];
  extra: string | null;
}

/** `failed` stands for the error of `handle-task`. */
export type Outcome =
  | { tag: "completed"; val: Part[] }
  | { tag: "input-required"; val: Part[] }
  | { tag: "rejected"; val: string }
  | { tag: "failed"; val: string };

export type Level = "debug" | "info" | "warn" | "error";

export interface Request {
  method: string;
  url: string;
  headers: [string, string][];
  body: Uint8Array;
}

export interface Head {
  status: number;
  headers: [string, string][];
}

export type CallEvent =
  | { tag: "head"; val: Head }
  | { tag: "chunk"; val: Uint8Array }
  | { tag: "end" }
  | { tag: "reply"; val: string }
  | { tag: "failed"; val: { tag: "denied" | "not-found" | "over-limit" | "failed"; val: string } };

// What `#host` exports. The sandbox and the fake host each implement it.

export interface Output {
  status(text: string): void;
  chunk(part: Part): void;
  artifact(name: string, parts: Part[]): void;
  detail(json: string): void;
  log(level: Level, text: string): void;
}

export interface Config {
  get(key: string): string | null;
}

export interface State {
  get(key: string): Uint8Array | null;
  set(key: string, value: Uint8Array): void;
  delete(key: string): void;
  keys(prefix: string): string[];
  swap(key: string, expected: Uint8Array | null, value: Uint8Array): boolean;
  setFor(key: string, value: Uint8Array, millis: bigint): void;
  swapFor(key: string, expected: Uint8Array | null, value: Uint8Array, millis: bigint): boolean;
}

export interface Mesh {
  peers(): { name: string; card: Card }[];
  call(agent: string, skill: string | null, parts: Part[], relaysQuestions: boolean): Promise<Part[]>;
  publish(topic: string, part: Part): void;
}

export interface Pause {
  ask(question: Part[]): Part[];
  sleep(millis: bigint): void;
}

export interface Llm {
  chat(model: string, request: string, relay: boolean, signal?: AbortSignal): string | Promise<string>;
}

export interface Files {
  read(path: string): Uint8Array;
  write(path: string, bytes: Uint8Array): void;
  list(path: string): string[];
  mkdir(path: string): void;
  remove(path: string): void;
}

export interface Runtime {
  task(): Task;
  sleep(milliseconds: number): Promise<void>;
  /** Logs an error that nothing caught. */
  report(error: unknown): void;
}

/** What the build learns from a function's source. */
export interface Signature {
  name: string;
  description: string;
  /** How each parameter is filled: with one argument, with all of them as an object, or with the task. */
  parameters: ({ argument: string } | "arguments" | "task")[];
  input: Schema;
  output?: Schema;
  /** Why the function can't be a skill. */
  problem?: string;
}

export type Schema = Record<string, any>;
