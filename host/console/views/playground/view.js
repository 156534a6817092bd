// A chat with one agent.

import { get } from "../../gateway/api.js";
import { skillsOf } from "../../gateway/cards.js";
import { h, oncePerFrame } from "../../util/dom.js";
import { clip } from "../../util/format.js";
import { href, remember } from "../../util/links.js";
import { patch } from "../../util/patch.js";
import { poll } from "../../util/poll.js";
import { button, empty, heading, option } from "../../widgets/basics.js";
import { composer } from "./composer.js";
import { conversationWith, lastAgent, restartConversation } from "./conversations.js";
import { transcript } from "./transcript.js";

/** @import { Agent, View } from "../../types.js" */

const MOST_AGENTS = 1000;

/** @type {View} */
export function playgroundView({ item, query, signal }) {
  /** @type {Agent[]} */
  let agents = [];
  let name = item || lastAgent();
  /** @type {ReturnType<typeof openChat> | undefined} */
  let chat;
  const chooser = h("select", { "aria-label": "Agent" });
  chooser.onchange = () => open(chooser.value);
  const about = h("span", {}, "Each message is a real task.");
  const problem = h("div");
  const container = h("div");

  /** @type {(agent: string, skill?: string | null) => void} */
  function open(agent, skill) {
    chat?.close();
    name = agent;
    chat = openChat(name, skill ?? undefined, signal);
    container.replaceChildren(chat.element);
    remember(href("playground", name, { skill: skill ?? "" }));
    describe();
  }

  function describe() {
    const agent = agents.find((agent) => agent.agentName === name);
    const offline = agent?.status === "offline" && "It is offline. ";
    patch(
      about,
      offline,
      agent ? clip(agent.description, 300) : "There is no such agent, or you may not call it.",
    );
    if (agent) chat?.offer(skillsOf(agent));
  }

  function startOver() {
    if (!chat) return;
    restartConversation(name);
    open(name);
  }

  poll({ signal, every: 3000, problem }, async () => {
    agents = await get("a2a/agents", signal);
    name ||= firstToTry(agents)?.agentName ?? "";
    if (!name) return patch(container, empty("There is no agent that you may call."));
    const names = new Set([name, ...agents.slice(0, MOST_AGENTS).map((agent) => agent.agentName)]);
    patch(
      chooser,
      [...names].sort().map((name) => option(name)),
    );
    if (chooser.value !== name) chooser.value = name;
    if (chat) describe();
    else open(name, query.get("skill"));
  });

  return h(
    "div",
    { class: "stack playground" },
    heading("Playground", about, chooser, button("New conversation", startOver)),
    problem,
    container,
  );
}

/**
 * The likeliest to answer a newcomer: the starter that needs no setup, or else one that gives an example.
 * @param {Agent[]} agents
 */
function firstToTry(agents) {
  const online = agents.filter((agent) => agent.status === "online" && agent.agentName !== "registry");
  const starter = online.find((agent) => agent.agentName === "weather-agent");
  return (
    starter ?? online.find((agent) => skillsOf(agent)[0]?.examples.length) ?? online.at(0) ?? agents.at(0)
  );
}

/**
 * @param {string} agent
 * @param {string | undefined} skill
 * @param {AbortSignal} viewSignal
 */
function openChat(agent, skill, viewSignal) {
  const closing = new AbortController();
  const conversation = conversationWith(agent);
  const turns = transcript(conversation);
  const input = composer(conversation, skill);
  const draw = oncePerFrame(() => {
    input.draw();
    turns.draw();
  });
  conversation.watch(AbortSignal.any([viewSignal, closing.signal]), draw);
  return {
    element: h("div", { class: "panel chat" }, turns.element, input.element),
    offer: input.offer,
    close: () => closing.abort(),
  };
}
