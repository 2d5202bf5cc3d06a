/** @import { InstanceStatus, SourceState, SourceStatus } from '../../wire' */
/** @import { Tone } from '../lib/format.js' */
/** @import { Visit } from '../lib/route.js' */
import { call, collect } from '../lib/api.js';
import { h, reconcile, show } from '../lib/dom.js';
import { count, number, words } from '../lib/format.js';
import { on } from '../lib/live.js';
import { keepFresh } from '../lib/refresh.js';
import { link } from '../lib/route.js';
import { filterBar, pick } from '../parts/filters.js';
import { badge, code, emptyState, loading, note, pageHead, problemLine } from '../parts/layout.js';
import { pager } from '../parts/pager.js';
import { toolRow } from './tool.js';

/** @type {Record<SourceState, Tone>} */
const stateTones = { ready: 'good', pending: 'warn', failed: 'bad', no_workers: 'bad' };

/** @param {Visit} visit */
export function catalogPage(visit) {
  const { query, signal } = visit;
  const sources = h('div', { class: 'sources' });
  const tools = h('ul', { class: 'card rows', hidden: true });
  const placeholder = h('div', {}, loading());
  const problem = problemLine();
  const more = pager(100, () => refresh());

  const refresh = keepFresh(async () => {
    const filter = pick(query, 'source', 'query');
    const found = await collect((cursor, limit) => call('catalog', { ...filter, cursor, limit }), (page) => page.tools, more.wanted, signal);
    reconcile(sources, found.first.sources, (source) => sourceCard(source, source.id === filter.source), keyOf);
    reconcile(tools, found.items, toolRow);
    more.button.hidden = !found.more;
    tools.hidden = found.items.length === 0;
    placeholder.hidden = !tools.hidden;
    show(placeholder, found.first.sources.length > 0, nothingFound);
  }, { every: 10_000, signal, problem });
  on('catalog.changed', refresh, signal);

  const source = query.get('source');
  return h('div', { class: 'page' },
    pageHead('Catalog', 'Sources in order of precedence, and their tools'),
    problem, sources,
    h('div', { class: 'row' },
      h('h2', {}, source ? `Tools of ${source}` : 'Tools'), source && h('a', { href: link('catalog') }, 'Show all'),
      h('div', { class: 'end' }, filterBar('catalog', visit, [{ name: 'query', label: 'Search tools' }], refresh))),
    tools, placeholder, more.button);
}

/** @param {SourceStatus} source Heartbeats alone are no reason to redraw. */
const keyOf = (source) => JSON.stringify(source, (key, value) => (key === 'last_seen' ? undefined : value));

/**
 * @param {SourceStatus} source
 * @param {boolean} chosen
 */
const sourceCard = ({ id, name, description, worker, state, failure, notices = [], tool_count, instances }, chosen) =>
  h('section', { class: `card stack source${chosen ? ' chosen' : ''}` },
    h('div', { class: 'row' }, h('h2', {}, name), h('span', { class: 'end' }, badge(stateTones[state], words(state)))),
    h('p', { class: 'muted clamp', title: description }, description.replace(/\s*\n\s*/g, ' ')),
    failure && note('bad', failure),
    notices.map((notice) => note('warn', notice)),
    h('div', { class: 'source-foot small' },
      h('p', {}, h('a', { href: link('catalog', { source: id }) }, count(tool_count, 'tool')), h('span', { class: 'muted' }, ' · ', code(id), ` · run by ${worker}`)),
      instances.length > 0 ? instances.map(instanceLine) : h('p', { class: 'muted' }, 'No instance is running.')));

/** @param {InstanceStatus} status */
const instanceLine = ({ instance, max_concurrency, resumable, draining, current }) =>
  h('p', { class: 'muted' }, h('i', { class: `dot ${draining || !current ? 'warn' : 'good'}` }), code(instance),
    [max_concurrency > 0 && `${number(max_concurrency)} at once`, resumable && 'resumable', draining && 'draining', !current && 'older definition']
      .map((trait) => trait && ` · ${trait}`));

/** @param {boolean} anySource */
const nothingFound = (anySource) => anySource
  ? emptyState('search', 'No tool matches', 'Search looks at names, descriptions and examples. A source that is not ready may have no tools yet.')
  : emptyState('catalog', 'No sources yet', 'Start the daemon with ', code('--workspace DIR'), ' for file and command tools, or ', code('--config FILE'), ' to mount MCP servers.');
