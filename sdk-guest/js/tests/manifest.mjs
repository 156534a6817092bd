// Prints the package.json of the tools that `check` needs.

import { PINS } from "../tools/toolchain.mjs";

const checkers = { "@biomejs/biome": "2.6.11", "@types/node": "20.19.0", zod: "4.2.1" };
console.log(JSON.stringify({ private: true, dependencies: { ...PINS, ...checkers } }));
