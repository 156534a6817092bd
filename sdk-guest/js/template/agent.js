import { agent } from "skep";

/**
 * Greets someone by name.
 * @param {string} name Who to greet.
 */
function greet(name) {
  return `Hello, ${name}!`;
}

export default agent("Greets people", { skills: [greet] });
