// A stub sends its A and AAAA queries together; one may be answered an upstream's delay later.
const pairMilliseconds = 3000;

/** @param {AuditRecord} record */
export function outcome({ action, would_block: wouldBlock }) {
  return wouldBlock ? "would_block" : action;
}

/**
 * Groups records into rows: a look-up's A and AAAA share one if they had the
 * same verdict, and every other record has its own. It pairs from the oldest,
 * so that new records leave the rows below them as they are.
 * @param {AuditRecord[]} records newest first
 * @returns {AuditRecord[][]} newest first, and the oldest first within a row
 */
export function toRows(records) {
  /** @type {AuditRecord[][]} */
  const rows = [];
  /** @type {Map<string, AuditRecord[][]>} rows that lack their other half, by what that half looks like */
  const waiting = new Map();
  for (const record of [...records].reverse()) {
    const isHalf = record.kind === "dns" && (record.type === "A" || record.type === "AAAA");
    const open = isHalf ? waiting.get(key(record, record.type)) ?? [] : [];
    while (open.length > 0 && Date.parse(record.time) - Date.parse(open[0][0].time) > pairMilliseconds) open.shift();
    const row = open.shift() ?? [];
    row.push(record);
    if (row.length > 1) continue;

    rows.push(row);
    if (isHalf) {
      const other = key(record, record.type === "A" ? "AAAA" : "A");
      waiting.set(other, [...(waiting.get(other) ?? []), row]);
    }
  }
  return rows.reverse();
}

/**
 * @param {AuditRecord} record
 * @param {string | undefined} type
 */
function key(record, type) {
  const { client, labels, domain, reason, rule } = record;
  return JSON.stringify([type, client, labels, domain, outcome(record), reason, rule]);
}
