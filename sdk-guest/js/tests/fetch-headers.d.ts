// The package's own declarations don't compile in strict mode.
export const Headers: typeof globalThis.Headers;
