/** @import { BatchRecord, BatchesRequest } from '../../wire' */
/** @import { Visit } from '../lib/route.js' */
/** @import { Filter } from '../parts/filters.js' */
import { call, collect } from '../lib/api.js';
import { h, reconcile, show } from '../lib/dom.js';
import { count, duration, moment } from '../lib/format.js';
import { keepFresh } from '../lib/refresh.js';
import { batchLink, sessionLink } from '../lib/route.js';
import { filterBar, pick } from '../parts/filters.js';
import { badge, code, emptyState, loading, pageHead, problemLine } from '../parts/layout.js';
import { pager } from '../parts/pager.js';
import { batchOutcome } from './outcome.js';

/** @type {Filter[]} */
const filters = [
  { name: 'agent', label: 'Agent' },
  { name: 'session_id', label: 'Session' },
  { name: 'principal', label: 'Principal' },
  { name: 'tool', label: 'Tool' },
  { name: 'state', label: 'State', choices: [['', 'Any state'], ['awaiting_permission', 'Waiting'], ['running', 'Running'], ['completed', 'Completed']] },
  {
    name: 'status', label: 'Result',
    choices: [['', 'Any result'], ['success', 'Success'], ['error', 'Error'], ['denied', 'Denied'], ['timeout', 'Timeout'], ['cancelled', 'Cancelled'], ['unknown', 'Unknown']],
  },
];

/** @typedef {[BatchRecord, ...BatchRecord[]]} Session */

/** @param {Visit} visit */
export function activityPage(visit) {
  const { query, signal } = visit;
  const list = h('div', { class: 'cards' });
  const placeholder = h('div', {}, loading());
  const problem = problemLine();
  const more = pager(50, () => refresh());
  let search = new AbortController();

  const refresh = keepFresh(async () => {
    search = new AbortController();
    const filter = /** @type {BatchesRequest} */ (pick(query, ...filters.map(({ name }) => name)));
    const stop = AbortSignal.any([signal, search.signal]);
    const found = await collect((cursor, limit) => call('batches', { ...filter, brief: true, cursor, limit }), (page) => page.batches, more.wanted, stop);
    const sessions = bySession(found.items);
    reconcile(list, sessions, sessionCard, keyOf);
    list.querySelectorAll('ul').forEach((rows, i) => reconcile(rows, sessions[i] ?? [], batchRow));
    more.button.hidden = !found.more;
    placeholder.hidden = sessions.length > 0;
    show(placeholder, { filtered: query.size > 0, more: found.more }, nothingFound);
  }, { every: 3000, signal, problem });

  return h('div', { class: 'page' },
    pageHead('Activity', 'Batches by session, newest first'),
    filterBar('activity', visit, filters, () => {
      search.abort();
      refresh();
    }),
    problem, list, placeholder, more.button);
}

/** @param {Session} session */
const keyOf = ([{ agent, session_id }]) => `${agent} ${session_id}`;

/** @param {BatchRecord[]} batches */
function bySession(batches) {
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  for (const batch of batches) {
    const session = sessions.get(keyOf([batch]));
    if (session) session.push(batch);
    else sessions.set(keyOf([batch]), [batch]);
  }
  return [...sessions.values()];
}

/** @param {Session} session */
const sessionCard = ([newest]) =>
  h('section', { class: 'card' },
    h('header', { class: 'compact' },
      h('h2', {}, h('a', { href: sessionLink(newest) }, newest.session_id)),
      h('span', { class: 'muted small' }, newest.agent)),
    h('ul', { class: 'rows' }));

/** @param {BatchRecord} batch */
function batchRow(batch) {
  const { label, tone } = batchOutcome(batch);
  const { calls, accepted_at, completed_at } = batch;
  const names = [...new Set(calls.map(({ name }) => name))].map((name) => {
    const times = calls.filter((other) => other.name === name).length;
    return times > 1 ? `${name} ×${times}` : name;
  });
  const failure = calls.find(({ result }) => result?.error)?.result?.error?.message;
  const summary = failure ?? (calls.length === 1 ? calls[0]?.result?.summary : count(calls.length, 'call'));
  return h('li', {},
    h('a', { class: 'batch-row', href: batchLink(batch) },
      badge(tone, label),
      h('span', { class: 'clip' }, code(names.join(', ') || 'no calls'),
        h('span', { class: 'muted' }, batch.principal && ` for ${batch.principal}`, summary && ` · ${summary.slice(0, 200).replace(/\n/g, ' ')}`)),
      h('span', { class: 'muted figure' }, completed_at && duration(Date.parse(completed_at) - Date.parse(accepted_at))),
      h('time', { class: 'muted figure', datetime: accepted_at, title: accepted_at }, moment(accepted_at))));
}

/** @param {{filtered: boolean, more: boolean}} search */
function nothingFound({ filtered, more }) {
  if (more) return emptyState('search', 'No match among the newest batches', 'Show more to search further back.');
  if (filtered) return emptyState('search', 'No batch matches', 'Filters take whole names, and history goes back only as far as the retention period.');
  return emptyState('activity', 'No calls yet', 'Each batch that an agent sends is recorded here. Connect one with ', code('toolbus mcp'), ', or try ', code('toolbus run'), '.');
}
