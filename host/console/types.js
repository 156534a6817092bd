// The shapes of the gateway's replies, for the type checker. No page loads this file.

/**
 * @typedef {object} Route
 * @property {string} item The agent or the task that the address names, or "".
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborts when the view closes.
 *
 * @typedef {(route: Route) => HTMLElement} View
 */

/**
 * @typedef {object} Caller
 * @property {string} id
 * @property {"caller" | "worker" | "admin"} role
 * @property {boolean} auth
 * @property {string[]} agents
 * @property {boolean} deploy
 * @property {string[]} subscribe
 * @property {string} version
 * @property {string} url
 * @property {{count: number, periodMillis: number} | null} rate
 */

/**
 * An agent wrote it, so no keyword can be relied on to have its proper type.
 * @typedef {Record<string, unknown>} Schema
 */

/**
 * @typedef {object} Skill
 * @property {string} id
 * @property {string} name
 * @property {string} description
 * @property {string[]} tags
 * @property {string[]} examples
 * @property {Schema} [inputSchema]
 * @property {Schema} [outputSchema]
 */

/**
 * @typedef {object} Agent
 * @property {string} agentName
 * @property {string} name
 * @property {string} version
 * @property {string} description
 * @property {"online" | "offline"} status
 * @property {string} [reason] Why an outside server is offline.
 * @property {{skills?: Partial<Skill>[] | null}} card
 *
 * @typedef {{name: string, error: string}} LoadError
 *
 * @typedef {{file: string, agent?: string, error?: string}} UnappliedFile
 */

/**
 * @typedef {object} ClusterNode
 * @property {string} id
 * @property {string} name
 * @property {string} version
 * @property {number} startedAt
 * @property {"up" | "stopping" | "silent"} status
 * @property {boolean} self
 * @property {string[]} agents
 * @property {number} running
 * @property {number} waiting
 */

/**
 * @typedef {object} BrokerLink
 * @property {string} broker
 * @property {"source" | "sink" | "replies"} role
 * @property {string} name
 * @property {string} topic
 * @property {"connecting" | "online" | "offline" | "standby"} status
 * @property {string} [reason]
 * @property {number} [lag]
 * @property {number} records
 * @property {number} errors
 */

/**
 * @typedef {object} Grants
 * @property {string[]} [http]
 * @property {string[]} [agents]
 * @property {string[]} [publish]
 * @property {string[]} [llm]
 * @property {{host: string, guest: string, write: boolean}[]} [dirs]
 */

/**
 * @typedef {object} Settings
 * @property {string} kind
 * @property {string | null} sha256
 * @property {string[]} imports
 * @property {string[]} subscribe
 * @property {boolean} idempotent
 * @property {{skills: string[], by: string[]}[]} [approvals]
 * @property {boolean} reuse
 * @property {Record<string, string | number | null>} limits
 * @property {Grants} allow
 * @property {{origin: string, header: string}[]} secrets
 * @property {string[]} config
 */

/**
 * @typedef {object} Part
 * @property {string} [text]
 * @property {unknown} [data]
 * @property {string} [raw]
 * @property {string} [url]
 * @property {string} [mediaType]
 * @property {string} [filename]
 */

/**
 * @typedef {object} Outcome
 * @property {Part[]} [parts]
 * @property {{name: string, parts: Part[]}[]} [artifacts]
 * @property {unknown} [metadata]
 * @property {string} [error]
 * @property {string} [errorCode]
 */

/**
 * @typedef {object} Summary
 * @property {string} taskId
 * @property {string} state
 * @property {string} targetAgent
 * @property {string | null} parentTaskId
 * @property {string} contextId
 * @property {number} createdAt
 * @property {number} updatedAt
 * @property {string} [result]
 * @property {Outcome & {text: string}} [partialOutput]
 * @property {Usage} [usage]
 * @property {"pending" | "approved" | "denied"} [approval]
 * @property {number} [sleepsUntil]
 *
 * @typedef {Summary & Outcome} Task
 * @typedef {{total: number, hasMore: boolean, nextCursor?: string, tasks: Task[]}} TaskPage
 * @typedef {Outcome & {taskId: string, state: string, kind: string, data?: string}} Frame
 */

/**
 * @typedef {object} Details
 * @property {Task} task
 * @property {string} caller
 * @property {string} method
 * @property {string | null} skill
 * @property {string | null} traceId
 * @property {{role: "user" | "agent", text: string, parts?: Part[]}[]} messages
 * @property {{time: number, event: string, text?: string, by?: string}[]} timeline
 * @property {{time: number, level: string, text: string}[] | null} logs
 * @property {number} logsDropped
 * @property {Call[] | null} calls
 * @property {boolean} journalFull
 * @property {Task[]} children
 * @property {boolean} moreChildren
 */

/**
 * @typedef {{time: number, tasks: number, failed: number, p50: number | null, p99: number | null}} Point
 *
 * @typedef {object} AgentStats
 * @property {string} name
 * @property {number} running
 * @property {number} waiting
 * @property {number} completed
 * @property {number} failed
 * @property {number} cancelled
 * @property {Point[]} points
 *
 * @typedef {object} Stats
 * @property {number} now
 * @property {number} since When this node began to count.
 * @property {number} step
 * @property {number} window
 * @property {boolean} enabled
 * @property {AgentStats[]} agents
 */

/** @typedef {{inputTokens: number, outputTokens: number}} Usage */

/**
 * @typedef {object} Call
 * @property {string} kind
 * @property {string} target
 * @property {number} startedAt
 * @property {number | null} millis
 * @property {string} outcome
 * @property {number} [status]
 * @property {Usage} [usage]
 * @property {string} [request]
 * @property {string} [response]
 */

/**
 * @typedef {object} Approval
 * @property {string} taskId
 * @property {string} agent
 * @property {string | null} skill
 * @property {string} caller
 * @property {number} createdAt
 * @property {Part[]} parts
 * @property {object} [metadata]
 */

/**
 * @typedef {object} Schedule
 * @property {string} agent
 * @property {string} name
 * @property {string} times
 * @property {number | null} nextRun
 * @property {string | null} lastTaskId
 */

/**
 * @typedef {object} Version
 * @property {number} version
 * @property {string} sha256
 * @property {number} size
 * @property {string | null} deployedBy Null for a file that was copied into the folder.
 * @property {number} deployedAt
 * @property {string | null} restoredBy
 * @property {number | null} restoredAt
 * @property {boolean} current
 *
 * @typedef {{grants: string[], stateKeys: number}} Inheritance
 */

/** @typedef {{name: string, count: number, reason: string | null, time: number}} DeadLetters */

export {};
