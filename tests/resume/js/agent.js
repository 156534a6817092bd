// The agent of the tests of replay. The Rust and Python ones beside it do the same.
import { agent, llm, mesh, Stop, state } from "skep";

const ROUND = ["CHAT", "POST", "GET", "SWAP", "CHILD", "CHAT", "GET", "PUBLISH", "POST", "SWAP"];

async function call(kind, text, task) {
  switch (kind) {
    case "CHAT":
      return (await llm.chat("default", { messages: [{ role: "user", content: text }] })).content;
    case "SWAP":
      return state.swap(text, undefined, "taken");
    case "CHILD":
      return (await mesh.call("echo", text)).text;
    case "PUBLISH":
      return mesh.publish(`errands.${task.id}`, text);
    default:
      return (await fetch(task.text + text, { method: kind })).text();
  }
}

/** Makes 20 calls, and reports each. The message is the origin of a web API. */
async function errands(task) {
  const lines = [];
  for (const kind of [...ROUND, ...ROUND]) {
    const text = `/${task.id}/${Date.now()}/${Math.random()}/${crypto.randomUUID()}`;
    lines.push(`${kind} ${text}=${await call(kind, text, task)}`);
  }
  return lines.join("\n");
}

async function record(line) {
  await state.set("ledger", `${(await state.get("ledger")) ?? ""}${line};`);
  return "done";
}

/** Adds a note to the ticket. */
function annotate(note) {
  return record(`note ${note}`);
}

/** Refunds an amount. */
async function refund(amount, task) {
  const question = `Approve $${amount}?`;
  const answer = task.request.text === "asks" ? await task.ask(question) : task.answer;
  if (answer === undefined) throw Stop.ask(question);
  return answer === "yes" ? record(`refund ${amount}`) : "declined";
}

export default agent("Is replayed", {
  async onMessage(task) {
    if (task.text.startsWith("http")) return errands(task);
    await llm.run("default", "Settle the ticket.", { tools: [annotate, refund] });
    return state.get("ledger");
  },
});
