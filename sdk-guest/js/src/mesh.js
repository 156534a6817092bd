import * as host from "#host";
import { cardFromWire } from "./card.js";
import { Message, toWire } from "./part.js";
import { asText, checkOptions } from "./values.js";

/** @type {typeof import("skep").mesh} */
export const mesh = {
  peers: async () => host.mesh.peers().map(({ name, card }) => ({ name, ...cardFromWire(card) })),

  async call(agent, content, options = {}) {
    checkOptions(options, ["skill", "relayQuestions"], "mesh.call()");
    const skill = options.skill == null ? null : asText(options.skill, "a skill's id");
    const name = asText(agent, "an agent's name");
    return new Message(await host.mesh.call(name, skill, toWire(content), Boolean(options.relayQuestions)));
  },

  async publish(topic, content) {
    const parts = toWire(content);
    if (parts.length !== 1) throw new TypeError(`an event is one part, not ${parts.length}`);
    host.mesh.publish(asText(topic, "a topic"), parts[0]);
  },
};
