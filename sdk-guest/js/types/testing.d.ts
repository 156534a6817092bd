import type { Agent, ChatMessage, Content, Message, Part } from "./index.js";

/** Everything that an agent did in one turn. */
export interface Turn {
  readonly state: "completed" | "input-required" | "rejected" | "failed";
  /** The chunks of all the task's turns, then what the agent returned. */
  readonly parts: Part[];
  /** The result's text and data parts, joined. Reading it throws if the task did not complete. */
  readonly text: string;
  /** The value of the result's first data part. Reading it throws if the task did not complete. */
  readonly data: any;
  /** The text of the question, if the agent asked one. */
  readonly question: string | undefined;
  /** Why the task was rejected or failed. */
  readonly error: string | undefined;
  readonly statuses: string[];
  readonly chunks: Part[];
  readonly artifacts: { name: string; parts: Part[] }[];
  readonly details: Record<string, any>[];
  /** What went to `console`, and uncaught errors. */
  readonly logs: { level: "debug" | "info" | "warn" | "error"; text: string }[];
  readonly published: { topic: string; part: Part }[];
  /** The questions that `task.ask` had an answer to. */
  readonly asked: string[];
  /** The milliseconds that `sleep` and `task.sleep` skipped. */
  readonly slept: number;
}

/** What the agent can reach. Anything that is left out is denied. */
export interface HostOptions {
  config?: Record<string, string>;
  /** Answers `fetch`. */
  fetch?: (request: Request) => Response | Promise<Response>;
  /** The models, by name. A string is short for an assistant's message. */
  llm?: Record<string, (request: any) => ChatMessage | string | Promise<ChatMessage | string>>;
  /** The other agents, by name: real ones, or functions that return what a skill may. */
  peers?: Record<string, Agent | ((message: Message & { skill: string | undefined }) => unknown)>;
  /** The topics that the agent may publish to. */
  topics?: string[];
  /** What the caller answers to each `task.ask`, and to the questions of a model's tools. */
  answers?: Content[];
  /** Real folders, by the path at which the agent sees them. */
  dirs?: Record<string, string>;
}

export interface TaskOptions {
  contextId?: string;
  method?: string;
  caller?: string;
  metadata?: Record<string, unknown>;
  /** What an MCP client says that it can do. */
  clientCapabilities?: Record<string, unknown>;
}

/** Runs an agent in Node, with no wasm and no gateway. It enforces no limits. */
export class Host {
  constructor(agent: Agent, options?: HostOptions);
  /** The agent's store, which lasts as long as this host. */
  readonly state: Map<string, Uint8Array>;
  /** Starts a task that names no skill. */
  send(content?: Content, options?: TaskOptions): Promise<Turn>;
  /** Starts a task that names a skill. */
  call(skill: string, content?: Content, options?: TaskOptions): Promise<Turn>;
  /** Reads a resource, as an MCP client would. */
  read(uri: string, options?: TaskOptions): Promise<Turn>;
  /** Gets a prompt. Each part of the result is one message. */
  prompt(name: string, args?: Record<string, unknown>, options?: TaskOptions): Promise<Turn>;
  /** Answers an `{ inputRequests }` question with MCP's `inputResponses`. */
  respond(responses: Record<string, unknown>): Promise<Turn>;
  /** Answers the question that the last turn asked. */
  answer(content: Content): Promise<Turn>;
}
