// The console's own addresses.

/** @typedef {Record<string, string | undefined>} Query Empty values are left out. */

/** @param {Query} query */
export function queryString(query) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return search.size > 0 ? `?${search}` : "";
}

/**
 * @param {"agents" | "playground" | "tasks" | "topics"} section
 * @param {string} item
 * @param {Query} query
 */
export function href(section, item = "", query = {}) {
  return `#/${section}${item && `/${encodeURIComponent(item)}`}${queryString(query)}`;
}

/**
 * Records a view's filters in the address, without opening the view again.
 * @param {string} address
 */
export function remember(address) {
  history.replaceState(null, "", address);
}

/**
 * The same, as a step that Back undoes.
 * @param {string} address
 * @param {unknown} state What `history.state` is whenever the tab is at this step.
 */
export function advance(address, state) {
  history.pushState(state, "", address);
}
