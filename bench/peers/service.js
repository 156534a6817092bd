// A service for Restate: an echo, and a handler that takes a number of journaled steps.
import { createServer } from "node:http2";
import { createEndpointHandler, service } from "@restatedev/restate-sdk";

/** @typedef {import("@restatedev/restate-sdk").Context} Context */

const handlers = {
  /** @param {Context} _context @param {{ message: string }} task */
  async echo(_context, task) {
    return { state: "COMPLETED", data: task.message };
  },

  /** @param {Context} context @param {{ steps: number }} task */
  async steps(context, task) {
    for (let number = 1; number <= task.steps; number++) {
      await context.run(() => number);
    }
    return { state: "COMPLETED", data: String(task.steps) };
  },
};

const server = createServer(createEndpointHandler({ services: [service({ name: "bench", handlers })] }));
server.listen(0, "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${server.address().port}`));
