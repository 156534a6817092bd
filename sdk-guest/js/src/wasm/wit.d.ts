// The modules that the engine makes of the component's imports. A `result` returns its value or throws an
// error whose `payload` is the other case.

declare module "skep:agent/*" {
  const functions: any;
  export default functions;
}

declare module "wasi:*" {
  const functions: any;
  export default functions;
}

/** Set by tools/lines.mjs. */
declare var __skepLines: string | undefined;
/** Set by tools/annotate.mjs where a literal is thrown, since only an `Error` has a stack. */
declare var __skepThrow: Error | undefined;
declare var __cqjs: { runGc(): void };
