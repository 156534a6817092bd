// The tab's chats. They outlive the view and the page, so that one can leave or reload and come back.

import { load, save } from "../../util/storage.js";
import { Conversation } from "./conversation.js";

const MOST_CONVERSATIONS = 10;
const STORED = "conversations";

/** @type {Map<string, Conversation>} The most recently opened is last. */
const conversations = new Map();
for (const saved of load(STORED) ?? []) conversations.set(saved.agent, Conversation.restored(saved));

export const lastAgent = () => [...conversations.keys()].at(-1) ?? "";
export const forgetConversations = () => conversations.clear();

/** @param {string} agent */
export function conversationWith(agent) {
  const conversation = conversations.get(agent) ?? new Conversation(agent);
  conversations.delete(agent);
  conversations.set(agent, conversation);
  if (conversations.size > MOST_CONVERSATIONS) conversations.delete([...conversations.keys()][0]);
  return conversation;
}

/**
 * What is typed but not yet sent stays.
 * @param {string} agent
 */
export function restartConversation(agent) {
  const { skill, drafts } = conversationWith(agent);
  conversations.set(agent, Object.assign(new Conversation(agent), { skill, drafts }));
}

/** If storage is too small, it is the oldest turns that are left out. */
function saveAll() {
  const all = [...conversations.values()];
  let turns = Math.max(0, ...all.map((conversation) => conversation.turns.length));
  const saved = () => (all.length > 0 ? all.map((conversation) => conversation.saved(turns)) : undefined);
  while (!save(STORED, saved()) && turns > 0) turns = Math.floor(turns / 2);
}

addEventListener("pagehide", saveAll);
// A browser may discard a hidden tab with no further event.
document.addEventListener("visibilitychange", () => document.hidden && saveAll());
