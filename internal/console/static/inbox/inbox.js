/** @import { Prompt } from '../../wire' */
/** @import { Visit } from '../lib/route.js' */
import { call, collect } from '../lib/api.js';
import { fill, h, reconcile, show } from '../lib/dom.js';
import { count, number } from '../lib/format.js';
import { on } from '../lib/live.js';
import { keepFresh } from '../lib/refresh.js';
import { link } from '../lib/route.js';
import { filterBar, pick } from '../parts/filters.js';
import { backLink, code, emptyState, loading, pageHead, problemLine } from '../parts/layout.js';
import { pager } from '../parts/pager.js';
import { promptCard, showTimeLeft } from './card.js';
import { notificationSwitch } from './notifications.js';
import { listenForShortcuts, shortcutHints } from './shortcuts.js';

const pageSize = 20;
// When cards move, clicks and keys are ignored this long, so that none lands on a card that it was not meant for.
const settleTime = 500;

/** @param {Visit} visit */
export function inboxPage(visit) {
  const { id, query, me, signal } = visit;
  const list = h('div', { class: 'cards' });
  const summary = h('span', {}, 'Calls that wait for a person');
  const problem = problemLine();
  const placeholder = h('div', {}, loading());
  const more = pager(pageSize, () => refresh());
  const filters = filterBar('inbox', visit, [{ name: 'agent', label: 'Agent' }, { name: 'session_id', label: 'Session' }], () => refresh());
  filters.hidden = true;
  /** @type {Prompt[]} */
  let prompts = [];
  /** Prompts known to be over, which a list that was already on its way may still hold. @type {Set<string>} */
  const decided = new Set();
  let settling = 0;

  function draw() {
    const waiting = prompts.filter(({ prompt_id }) => !decided.has(prompt_id));
    if (reconcile(list, waiting, (prompt) => promptCard(prompt, me, (place) => answered(prompt, place)), keyOf)) {
      list.classList.add('settling');
      clearTimeout(settling);
      settling = setTimeout(() => list.classList.remove('settling'), settleTime);
    }
    placeholder.hidden = waiting.length > 0;
    show(placeholder, String(query), () => nothingWaiting(visit));
  }

  /**
   * @param {Prompt} prompt
   * @param {number} [place] Where the keyboard's focus goes on.
   */
  function answered(prompt, place) {
    decided.add(prompt.prompt_id);
    draw();
    const next = place !== undefined && (list.children[place] ?? list.lastElementChild);
    if (next instanceof HTMLElement && document.activeElement === document.body) next.focus();
    refresh();
  }

  const refresh = keepFresh(async () => {
    const over = [...decided];
    const filter = { ...pick(query, 'agent', 'session_id'), prompt_id: id || undefined };
    const found = await collect((cursor, limit) => call('prompts', { ...filter, cursor, limit }), (page) => page.prompts, more.wanted, signal);
    prompts = found.items;
    for (const done of over) if (!prompts.some(({ prompt_id }) => prompt_id === done)) decided.delete(done);
    more.button.hidden = !found.more;
    filters.hidden &&= Boolean(id) || (found.first.total <= 5 && !String(query));
    if (!id) fill(summary, summarise(found.first.total, prompts.length));
    draw();
  }, { every: 5000, signal, problem });

  on('permission.requested', refresh, signal);
  on('permission.decided', ({ prompt_id }) => {
    decided.add(prompt_id);
    if (prompts.some((prompt) => prompt.prompt_id === prompt_id)) draw();
    refresh();
  }, signal);
  const clock = setInterval(() => list.querySelectorAll('time').forEach(showTimeLeft), 1000);
  signal.addEventListener('abort', () => clearInterval(clock));
  listenForShortcuts(list, signal);

  return h('div', { class: 'page narrow' },
    id && backLink(link('inbox'), 'All prompts'),
    pageHead('Inbox', summary, me.role === 'approver' && shortcutHints(), notificationSwitch()),
    filters, problem, list, placeholder, more.button);
}

/** @param {Prompt} prompt A prompt loses the calls that are cancelled while it waits. */
const keyOf = (prompt) => `${prompt.prompt_id} ${prompt.expires_at} ${prompt.calls.map(({ index }) => index)}`;

/**
 * @param {number} total
 * @param {number} shown
 */
function summarise(total, shown) {
  if (total === 0) return 'Calls that wait for a person';
  return `${count(total, 'prompt')} waiting${shown < total ? `, showing the oldest ${number(shown)}` : ''}`;
}

/** @param {Visit} visit */
function nothingWaiting({ id, query }) {
  const activity = h('a', { href: link('activity') }, 'Activity');
  if (id) return emptyState('check', 'This prompt is not waiting', 'It was answered, withdrawn or has expired, or it is not yours to see. ', activity, ' has the outcome.');
  if (String(query)) return emptyState('search', 'No prompt matches', 'Filters take the whole name of an agent or session.');
  return emptyState('check', 'Nothing is waiting', 'When an agent makes a call that no rule or grant allows, it appears here. To try it, make one with ', code('toolbus run'), '.');
}
