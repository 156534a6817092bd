import { agent, sleep } from "skep";

/** @param {import("skep").Task} task */
async function echo(task) {
  if (task.text === "sleep") await sleep(500_000);
  return task.text;
}

export default agent("Returns its message, but `sleep` only after a long time", { onMessage: echo });
