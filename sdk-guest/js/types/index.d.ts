/** A number that a skill's schema and its argument check require to be whole. */
export type Integer = number & { readonly __skepInteger?: never };

export type JsonSchema = { readonly [keyword: string]: unknown };

/** A Zod, ArkType or other schema that follows Standard Schema and can write itself as JSON Schema. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly validate: (value: unknown) => unknown;
    readonly jsonSchema: Record<"input" | "output", (options: { target: "draft-2020-12" }) => JsonSchema>;
  };
}

/**
 * What is sent as parts. A string is text, a `Uint8Array` is bytes, a `Part` or a non-empty array of them is
 * itself, `undefined` is nothing, and anything else is JSON data.
 */
export type Content = unknown;

export interface PartOptions {
  /** Such as `image/png`. */
  mediaType?: string;
  /** A file name. */
  name?: string;
  metadata?: Record<string, unknown>;
}

/** One piece of a message or of a result. Exactly one of `text`, `data`, `bytes` and `url` is defined. */
export class Part {
  private constructor();
  static text(text: string, options?: PartOptions): Part;
  static data(data: unknown, options?: PartOptions): Part;
  static bytes(bytes: Uint8Array, options?: PartOptions): Part;
  /** A link to content that lives elsewhere. The gateway never fetches it. */
  static url(url: string | URL, options?: PartOptions): Part;
  /** A message of a prompt that is the assistant's, not the user's. */
  static assistant(content: string | Part): Part;

  readonly kind: "text" | "data" | "bytes" | "url";
  readonly text: string | undefined;
  readonly data: any;
  readonly bytes: Uint8Array | undefined;
  readonly url: string | undefined;
  readonly mediaType: string | undefined;
  readonly name: string | undefined;
  readonly metadata: Record<string, any> | undefined;
}

export interface Message {
  readonly parts: Part[];
  /** The text parts, joined. */
  readonly text: string;
  /** The value of the first data part. */
  readonly data: any;
}

/** One turn of work. Its `parts`, `text` and `data` are this turn's message. */
export interface Task extends Message {
  readonly id: string;
  /** Shared by the tasks of one conversation. Two callers never share one. */
  readonly contextId: string;
  /** `message/send`, `tools/call`, another JSON-RPC method, or the type of a CloudEvent. */
  readonly method: string;
  /** The skill that the caller named. */
  readonly skill: string | undefined;
  /** The earlier turns, oldest first. Empty until the agent has asked a question. */
  readonly history: (Message & { readonly role: "user" | "agent" })[];
  /** The message that started the task, however many questions have been asked since. */
  readonly request: Message;
  /** The text of the reply to the latest question, or `undefined` on the first turn. */
  readonly answer: string | undefined;
  /** Who sent the task, such as `key:ci` or `anonymous`. */
  readonly caller: string | undefined;
  /** What the caller attached. */
  readonly metadata: Record<string, any>;
  /** All that the gateway says beside the message, such as `topic`, `inputResponses` and `clientCapabilities`. */
  readonly extra: Record<string, any>;
  /**
   * Asks the caller, and gives the answer's text. The agent holds no instance meanwhile. It fails in an agent
   * that has `reuse` or a writable folder; throw `Stop.ask` there.
   */
  ask(question: Content): Promise<string>;
  /** Like `ask`, and gives all the answer's parts. */
  askMessage(question: Content): Promise<Message>;
  /** Waits with no instance and no slot. The time doesn't count towards the deadline. */
  sleep(seconds: number): Promise<void>;
}

/** Thrown to end a turn without completing the task. */
export class Stop extends Error {
  private constructor();
  /** Asks the caller a question. The agent then runs again from the top, with `task.answer` set. */
  static ask(question: Content): Stop;
  /** Declines the task. */
  static reject(reason: string): Stop;
  /** Fails the task. Unlike any other error, it writes nothing to the log. */
  static fail(reason: string): Stop;

  readonly kind: "ask" | "reject" | "fail";
  /** The question. */
  readonly parts: Part[];
}

/** Why a call to the host did not succeed. Its message reads `denied: TEXT`, `failed: TEXT` and so on. */
export class HostError extends Error {
  constructor(code: HostError["code"], text: string);
  readonly code: "denied" | "not-found" | "over-limit" | "failed";
}

/** A function whose name, doc comment and parameter types describe it. It may be async, or a generator. */
export type SkillFunction = (...args: any[]) => unknown;

export interface SkillOptions {
  /** The default is the function's name. */
  id?: string;
  /** A title for people. The default is the id. */
  name?: string;
  /** The default is the function's doc comment. */
  description?: string;
  tags?: string[];
  examples?: string[];
  /** Replaces the parameters' types. The function then takes the arguments as one object, and the task. */
  input?: JsonSchema | StandardSchema;
  /** Replaces the return type. */
  output?: JsonSchema | StandardSchema;
  /** Tells MCP clients that it changes nothing. */
  readOnly?: boolean;
  /** `false` tells MCP clients that it only ever adds. */
  destructive?: boolean;
  /** Tells MCP clients that a repeated call has no further effect. */
  idempotent?: boolean;
  /** `false` tells MCP clients that it reaches nothing outside its own domain. */
  openWorld?: boolean;
  /** Further fields of the card's skill. */
  extra?: Record<string, unknown>;
}

export interface Skill {
  readonly id: string;
  readonly name: string;
  readonly description: string;
  readonly tags: string[];
  readonly examples: string[];
  /** Without one, the skill takes plain text. */
  readonly inputSchema: JsonSchema | undefined;
  readonly outputSchema: JsonSchema | undefined;
  /** Further A2A fields, and MCP `annotations`. */
  readonly extra?: Record<string, any>;
}

/** Says more about a skill or a tool than its function does. */
export function skill<Arguments>(
  run: (args: Arguments, task: Task) => unknown,
  options: Omit<SkillOptions, "input"> & { input: StandardSchema<any, Arguments> },
): Skill;
export function skill(run: SkillFunction, options?: SkillOptions): Skill;

export interface PromptOptions {
  /** The default is the function's name. */
  name?: string;
  /** A name for people. */
  title?: string;
  /** The default is the function's doc comment. */
  description?: string;
  /** Replaces the parameters' types, as for a skill. */
  input?: JsonSchema | StandardSchema;
}

export interface Prompt {
  readonly name: string;
}

/**
 * Says more about an MCP prompt than its function does. The function returns a message or an array of them.
 * Each is the user's, unless `Part.assistant` made it.
 */
export function prompt(run: SkillFunction, options?: PromptOptions): Prompt;

export interface ResourceOptions extends PromptOptions {
  /** Such as `text/markdown`. */
  mediaType?: string;
}

export interface Resource {
  readonly uri: string;
  readonly name: string;
}

/**
 * Makes a function an MCP resource. It returns what a skill may. A URI with variables is a template, and each
 * fills the parameter of its name. `{name}` ends before any `/`, `?` or `#`, and `{+name}` may hold them.
 */
export function resource(uri: string, run: SkillFunction, options?: ResourceOptions): Resource;

export interface AgentOptions {
  skills?: (SkillFunction | Skill)[];
  resources?: Resource[];
  prompts?: (SkillFunction | Prompt)[];
  /** Gets every task that names none of the skills. */
  onMessage?: (task: Task) => unknown;
  /** The default is the version in package.json. */
  version?: string;
  /** Further fields of the A2A card, such as `defaultInputModes`. */
  extra?: Record<string, unknown>;
}

export interface AgentCard {
  readonly description: string;
  readonly version: string;
  readonly skills: Skill[];
  /** Further A2A fields, and MCP `resources`, `resourceTemplates` and `prompts`. */
  readonly extra?: Record<string, any>;
}

export interface Agent {
  readonly card: AgentCard;
}

/** Defines an agent. Make it the default export of the project's entry file. */
export function agent(description: string, options: AgentOptions): Agent;

/** Reports on the running task. Watchers see each call as it is made. */
export const output: {
  /** Says how the work is going. It is not part of the result. */
  status(text: string): void;
  /** Appends to the result. */
  chunk(content: Content): void;
  /** Adds a named output beside the result. */
  artifact(name: string, content: Content): void;
  /** Says more about how this turn ends, such as `{ metadata: { cost: 3 } }`. */
  detail(detail: Record<string, unknown>): void;
};

/** The `[config]` table of the agent's settings file. */
export const config: {
  get(key: string): string | undefined;
};

/** The agent's own key-value store. It outlives tasks, reloads and restarts. */
export const state: {
  get(key: string): Promise<string | undefined>;
  getBytes(key: string): Promise<Uint8Array | undefined>;
  getJson<T = any>(key: string): Promise<T | undefined>;
  set(key: string, value: string | Uint8Array, options?: StateOptions): Promise<void>;
  setJson(key: string, value: unknown, options?: StateOptions): Promise<void>;
  delete(key: string): Promise<void>;
  keys(prefix?: string): Promise<string[]>;
  /** Sets `key` only if it still holds `expected` (`undefined` for nothing), and says whether it did. */
  swap(
    key: string,
    expected: string | Uint8Array | undefined,
    value: string | Uint8Array,
    options?: StateOptions,
  ): Promise<boolean>;
};

export interface StateOptions {
  /** The key is gone after this many seconds, unless it is set again before. */
  ttl?: number;
}

export interface Peer extends AgentCard {
  readonly name: string;
}

/** Other agents and the event bus, granted by `allow.agents` and `allow.publish`. */
export const mesh: {
  /** The agents that this one may call. */
  peers(): Promise<Peer[]>;
  /**
   * Runs a child task and gives its result. Calls that are awaited together run side by side. A child is
   * cancelled when this turn ends, and one that asks a question counts as failed, unless `relayQuestions` has
   * this task's caller answer it.
   */
  call(
    agent: string,
    content?: Content,
    options?: { skill?: string; relayQuestions?: boolean },
  ): Promise<Message>;
  publish(topic: string, content: Content): Promise<void>;
};

/** A message of the chat-completions API. */
export interface ChatMessage {
  role: string;
  content?: any;
  /** Why the model declined, in place of `content`. */
  refusal?: string | null;
  tool_calls?: { id: string; type?: string; function: { name: string; arguments: string } }[];
  [field: string]: unknown;
}

/** One user message, a conversation, or a chat-completions body without `model` and `stream`. */
export type ChatRequest = string | ChatMessage[] | { messages: ChatMessage[]; [field: string]: unknown };

export interface ChatOptions {
  /** Appends the model's text to the task's result as it arrives. */
  relay?: boolean;
  /** Cancels the call. One with `relay` is not cancelled once it has begun. */
  signal?: AbortSignal;
}

export interface RunOptions extends ChatOptions {
  tools?: (SkillFunction | Skill)[];
  /** The most requests to the model. The default is 10. */
  maxSteps?: number;
  /** Continues the conversation of the task's context, and adds this exchange to it. */
  remember?: boolean;
}

/** Language models that the operator has configured, granted by `allow.llm`. */
export const llm: {
  /** Sends one request and gives the reply's message, tool calls included. */
  chat(model: string, request: ChatRequest, options?: ChatOptions): Promise<ChatMessage>;
  /** Runs the tools that the model calls until it answers, and gives its final text or its refusal. */
  run(model: string, request: ChatRequest, options?: RunOptions): Promise<string>;
};

/** The directories that `allow.dirs` grants. A path starts with one's `guest` name. */
export const files: {
  read(path: string): Promise<string>;
  readBytes(path: string): Promise<Uint8Array>;
  /** Creates or replaces a file. */
  write(path: string, content: string | Uint8Array): Promise<void>;
  /** The names in a directory, sorted. A directory's name ends in `/`. */
  list(path: string): Promise<string[]>;
  /** Creates a directory, unless it exists. */
  mkdir(path: string): Promise<void>;
  /** Removes a file or an empty directory. */
  remove(path: string): Promise<void>;
};

/** Waits without using the CPU. Under the fake host it returns at once. */
export function sleep(milliseconds: number): Promise<void>;
