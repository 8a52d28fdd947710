/**
 * What the audit page shows. `since` is an age such as "24h", or a time.
 * @typedef {Record<typeof names[number], string>} Filter
 */

const names = /** @type {const} */ (["domain", "action", "user", "chat", "since", "until"]);
const defaultSince = "24h";

/** @returns {Filter} */
export function filterFromURL() {
  const query = new URLSearchParams(location.search);
  const filter = /** @type {Filter} */ (Object.fromEntries(names.map((name) => [name, query.get(name) ?? ""])));
  return { ...filter, since: filter.since || defaultSince };
}

/** @param {Record<string, string>} values */
function withoutBlanks(values) {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ""));
}

/**
 * The filter as the API takes it. Plain text finds every name that holds it, as
 * a search box is expected to; a wildcard or a final dot makes it a pattern.
 * @param {Filter} filter
 */
export function toQuery({ domain, ...rest }) {
  return withoutBlanks({ ...rest, [/^[\w.-]*[\w-]$/.test(domain) ? "search" : "domain"]: domain });
}

/**
 * The page's address for a filter.
 * @param {Filter} filter
 */
export function toURL(filter) {
  const since = filter.since === defaultSince ? "" : filter.since;
  const query = new URLSearchParams(withoutBlanks({ ...filter, since }));
  return String(query) ? `audit?${query}` : "audit";
}
