// The engine has no locales and no time zones, and would ignore the arguments that name one.

/** The languages whose capital letters differ from everyone else's. */
const OWN_CASING = /^(az|lt|tr)\b/i;

/**
 * @param {any} prototype
 * @param {string} name
 * @param {(...args: unknown[]) => boolean} needsLocale
 */
function refuse(prototype, name, needsLocale) {
  const original = prototype[name];
  /**
   * @this {unknown}
   * @param {unknown[]} args
   */
  function guarded(...args) {
    if (!needsLocale(...args)) return original.apply(this, args);
    throw new RangeError(
      `${name}() can't take a locale or options, since an agent has no Intl; ` +
        "leave them out, or format the value yourself, as with toISOString() or toFixed()",
    );
  }
  Object.defineProperty(prototype, name, { value: guarded, writable: true, configurable: true });
}

/** @type {(...args: unknown[]) => boolean} */
const hasAny = (...args) => args.some((argument) => argument !== undefined);

export function refuseLocales() {
  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
    refuse(Date.prototype, name, hasAny);
  }
  for (const type of [Number, BigInt, Array, Object.getPrototypeOf(Uint8Array)]) {
    refuse(type.prototype, "toLocaleString", hasAny);
  }
  refuse(String.prototype, "localeCompare", (_, ...rest) => hasAny(...rest));
  for (const name of ["toLocaleLowerCase", "toLocaleUpperCase"]) {
    refuse(String.prototype, name, (locale) => OWN_CASING.test(String(locale)));
  }
}
