// `Promise`, on a job queue of our own. The engine runs its own queue only after an async export, and
// `handle-task` is not one. So the build rewrites `async` functions as generators, which await these.

/** @typedef {{ fulfilled: unknown, rejected: unknown, next: Promise }} Reaction */

/** @type {(() => void)[]} */
let jobs = [];
/** @type {Map<Promise, unknown>} */
const unhandled = new Map();

/** @param {() => void} job */
export function queueMicrotask(job) {
  jobs.push(job);
}

/** @param {(error: unknown) => void} report */
export function runJobs(report) {
  while (jobs.length > 0) {
    const batch = jobs;
    jobs = [];
    for (let index = 0; index < batch.length; index++) {
      try {
        batch[index]();
      } catch (error) {
        report(error);
      }
    }
  }
}

/** @param {(error: unknown) => void} report */
export function reportUnhandled(report) {
  if (unhandled.size === 0) return;
  for (const reason of unhandled.values()) report(reason);
  unhandled.clear();
}

/** Lets `then` skip the resolving functions. */
const INTERNAL = () => {};

export class Promise {
  /** @type {"pending" | "fulfilled" | "rejected"} */
  #state = "pending";
  /** @type {unknown} */
  #value;
  /** @type {Reaction[] | undefined} */
  #reactions;

  /** @param {(resolve: (value?: unknown) => void, reject: (reason?: unknown) => void) => void} executor */
  constructor(executor) {
    if (typeof executor !== "function") throw new TypeError("a promise's executor must be a function");
    if (executor !== INTERNAL) this.#execute(executor, undefined);
  }

  /**
   * @param {Function} executor
   * @param {unknown} receiver
   */
  #execute(executor, receiver) {
    let called = false;
    /** @param {unknown} value */
    const resolve = (value) => {
      if (called) return;
      called = true;
      this.#resolve(value);
    };
    /** @param {unknown} reason */
    const reject = (reason) => {
      if (called) return;
      called = true;
      this.#settle("rejected", reason);
    };
    try {
      executor.call(receiver, resolve, reject);
    } catch (error) {
      reject(error);
    }
  }

  /** @param {any} value */
  #resolve(value) {
    try {
      if (value === this) throw new TypeError("a promise can't resolve to itself");
      const then = typeof value === "object" || typeof value === "function" ? value?.then : undefined;
      if (typeof then === "function") jobs.push(() => this.#execute(then, value));
      else this.#settle("fulfilled", value);
    } catch (error) {
      this.#settle("rejected", error);
    }
  }

  /**
   * @param {"fulfilled" | "rejected"} state
   * @param {unknown} value
   */
  #settle(state, value) {
    this.#state = state;
    this.#value = value;
    if (this.#reactions) for (const reaction of this.#reactions) this.#react(reaction);
    else if (state === "rejected") unhandled.set(this, value);
    this.#reactions = undefined;
  }

  /** @param {Reaction} reaction */
  #react({ fulfilled, rejected, next }) {
    jobs.push(() => {
      const state = this.#state === "fulfilled" ? "fulfilled" : "rejected";
      const handler = state === "fulfilled" ? fulfilled : rejected;
      if (typeof handler !== "function") return next.#settle(state, this.#value);
      try {
        next.#resolve(handler(this.#value));
      } catch (error) {
        next.#settle("rejected", error);
      }
    });
  }

  /**
   * @param {((value: any) => unknown) | undefined} [fulfilled]
   * @param {(reason: unknown) => unknown} [rejected]
   */
  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  then(fulfilled, rejected) {
    const reaction = { fulfilled, rejected, next: new Promise(INTERNAL) };
    if (this.#state === "rejected") unhandled.delete(this);
    if (this.#state !== "pending") this.#react(reaction);
    else if (this.#reactions) this.#reactions.push(reaction);
    else this.#reactions = [reaction];
    return reaction.next;
  }

  /** @param {(reason: unknown) => unknown} rejected */
  catch(rejected) {
    return this.then(undefined, rejected);
  }

  /** @param {() => unknown} action */
  finally(action) {
    if (typeof action !== "function") return this.then();
    return this.then(
      (value) => Promise.resolve(action()).then(() => value),
      (reason) => Promise.resolve(action()).then(() => Promise.reject(reason)),
    );
  }

  get [Symbol.toStringTag]() {
    return "Promise";
  }

  /** @param {unknown} [value] */
  static resolve(value) {
    if (value instanceof Promise && value.constructor === Promise) return value;
    const promise = new Promise(INTERNAL);
    promise.#resolve(value);
    return promise;
  }

  /** @param {unknown} [reason] */
  static reject(reason) {
    return new Promise((_, reject) => reject(reason));
  }
}

// The engine's own combinators work with any class of promise.
for (const name of ["all", "allSettled", "any", "race", "try", "withResolvers"]) {
  const value = Reflect.get(globalThis.Promise, name);
  Object.defineProperty(Promise, name, { value, writable: true, configurable: true });
}
