/** @import { BatchRecord, DaemonStatus } from '../../wire' */
/** @import { Visit } from '../lib/route.js' */
/** @import { Tally } from './statistics.js' */
import { call, collect } from '../lib/api.js';
import { fill, h, show } from '../lib/dom.js';
import { bytes, count, dayAndMinute, duration, moment, number } from '../lib/format.js';
import { keepFresh } from '../lib/refresh.js';
import { link } from '../lib/route.js';
import { filterBar } from '../parts/filters.js';
import { badge, code, emptyState, loading, note, pageHead, problemLine, table, tableRow } from '../parts/layout.js';
import { plot } from './plot.js';
import { percentile, tally, tallyByTool, tallyOverTime } from './statistics.js';

const mostBatches = 5000;
const slices = 48;
const minute = 60_000;

/** @type {Record<string, number>} */
const periods = { day: 24 * 60 * minute, week: 7 * 24 * 60 * minute };

/** @param {Visit} visit */
export function overviewPage(visit) {
  const { query, signal } = visit;
  const health = h('div', {});
  const history = h('div', { class: 'stack wide' }, loading());
  const [healthProblem, historyProblem] = [problemLine(), problemLine()];

  keepFresh(async () => show(health, await call('status', {}), healthView), { every: 3000, signal, problem: healthProblem });
  const refresh = keepFresh(async () => {
    const period = periods[query.get('period') ?? ''] || 60 * minute;
    const now = Date.now();
    const since = new Date(now - period).toISOString();
    const found = await collect((cursor, limit) => call('batches', { since, brief: true, cursor, limit }), (page) => page.batches, mostBatches, signal);
    // Plots begin with the oldest batch, so that a young daemon's calls do not all share the last column.
    const oldest = Math.min(now, ...found.items.map(({ accepted_at }) => Date.parse(accepted_at)));
    const start = found.more ? oldest : Math.min(oldest, now - 2 * minute);
    fill(history,
      found.more && note('quiet', `These are the newest ${count(found.items.length, 'batch', 'batches')}, which go back to ${dayAndMinute(start)}. For more, point Prometheus at /metrics.`),
      found.items.length > 0 ? [plots(found.items, start, now), busiestTools(found.items)]
        : emptyState('overview', 'No calls in this period', 'Choose a longer one, or make a call with ', code('toolbus run'), '.'));
  }, { every: 15_000, signal, problem: historyProblem });

  const period = filterBar('overview', visit, [
    { name: 'period', label: 'Period', choices: [['', 'Last hour'], ['day', 'Last 24 hours'], ['week', 'Last 7 days']] },
  ], refresh);
  return h('div', { class: 'page' }, pageHead('Overview', 'Health now, and calls over time', period), healthProblem, health, historyProblem, history);
}

/** @param {DaemonStatus} status */
function healthView({ daemons, sources, waiting_prompts, storage }) {
  /** @param {'running_calls' | 'queued_calls'} load */
  const sum = (load) => daemons.reduce((total, daemon) => total + daemon[load], 0);
  const ready = sources.filter(({ state }) => state === 'ready').length;
  const [first] = daemons;
  /** @type {[label: string, value: string, detail: Node | string][]} */
  const tiles = [
    ['Waiting', number(waiting_prompts), h('a', { href: link('inbox') }, 'Open the inbox')],
    ['Running', number(sum('running_calls')), `${number(sum('queued_calls'))} queued`],
    ['Sources ready', `${ready} of ${sources.length}`, h('a', { href: link('catalog') }, ready < sources.length ? 'See why' : 'Open the catalog')],
    ['Daemons', number(daemons.length), first ? `since ${moment(first.started_at)}` : ''],
    ['Stored', bytes(storage.used_bytes), storage.full ? badge('bad', 'Full: refusing batches') : storage.free_bytes === undefined ? '' : `${bytes(storage.free_bytes)} free`],
  ];
  return h('dl', { class: 'card tiles' }, tiles.map(([label, value, detail]) =>
    h('div', {}, h('dt', { class: 'label' }, label), h('dd', { class: 'headline' }, value), h('dd', { class: 'muted small' }, detail))));
}

/** @param {number | undefined} ms */
const time = (ms) => (ms === undefined ? '–' : ms === 0 ? '<1 ms' : duration(ms));

/**
 * @param {BatchRecord[]} batches
 * @param {number} start
 * @param {number} end
 */
function plots(batches, start, end) {
  const whole = tally(batches);
  const parts = tallyOverTime(batches, start, Math.max(1, end - start) / slices, slices);
  const times = parts.map((part) => part.time);

  /** @param {'calls' | 'errors'} field */
  const counts = (field) => ({
    times, format: number, headline: number(whole[field]), series: [{ label: field, values: parts.map((part) => part[field] || undefined) }],
  });
  /** @param {'runTimes' | 'answerTimes'} field */
  const spread = (field) => ({
    times, format: time, headline: time(percentile(whole[field], 0.5)),
    caption: whole[field].length > 0 ? `median · 95% within ${time(percentile(whole[field], 0.95))}` : '',
    series: [{ label: '95th percentile', share: 0.95 }, { label: 'median', share: 0.5 }]
      .map(({ label, share }) => ({ label, values: parts.map((part) => percentile(part[field], share)) })),
  });

  return h('div', { class: 'plots' },
    plot({ title: 'Calls', tone: 'good', caption: `in ${count(batches.length, 'batch', 'batches')} · ${number(whole.denied)} denied`, ...counts('calls') }),
    plot({ title: 'Errors', tone: 'bad', caption: `${((100 * whole.errors) / (whole.calls || 1)).toFixed(1)}% of calls`, ...counts('errors') }),
    plot({ title: 'Tool latency', tone: 'busy', ...spread('runTimes') }),
    plot({ title: 'Time to approval', tone: 'warn', ...spread('answerTimes') }));
}

/** @param {BatchRecord[]} batches */
function busiestTools(batches) {
  const columns = ['Busiest tools', 'Calls', 'Errors', 'Denied', 'Median', '95th percentile'];
  /** @param {Tally & {name: string}} tool */
  const row = ({ name, calls, errors, denied, runTimes }) => tableRow(columns, [
    h('a', { href: link('activity', { tool: name }) }, code(name || '(no name)')),
    number(calls), number(errors), number(denied), time(percentile(runTimes, 0.5)), time(percentile(runTimes, 0.95)),
  ]);
  return h('div', { class: 'card figures' }, table(columns, h('tbody', {}, tallyByTool(batches).slice(0, 8).map(row))));
}
