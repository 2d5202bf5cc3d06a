/** @import { Identity, Prompt } from '../../wire' */
import { fill, h } from '../lib/dom.js';
import { roughly } from '../lib/format.js';
import { batchLink, promptLink, sessionLink } from '../lib/route.js';
import { icon } from '../parts/icon.js';
import { badge } from '../parts/layout.js';
import { jsonFields } from '../parts/values.js';
import { answerForm } from './answer.js';
import { callSection } from './call.js';

/**
 * @param {Prompt} prompt
 * @param {Identity} me
 * @param {(place?: number) => void} answered After an answer by keyboard, is told where in its list the card stood.
 */
export function promptCard(prompt, me, answered) {
  const mayAnswer = me.role === 'approver' && (!prompt.approvers?.length || prompt.approvers.includes(me.name));
  const calls = prompt.calls.map((call) => callSection(prompt, call, mayAnswer));
  const deadline = h('time', { datetime: prompt.expires_at });
  showTimeLeft(deadline);
  const whoMay = prompt.approvers?.length ? `Only ${prompt.approvers.join(' or ')} may answer.` : 'An approver must answer.';

  return h('article', { class: 'card prompt', tabindex: '-1', 'data-prompt': prompt.prompt_id },
    h('header', {},
      h('div', {},
        h('h2', {}, h('b', {}, prompt.agent), ' asks', prompt.principal ? [' on behalf of ', h('b', {}, prompt.principal)] : ''),
        h('p', { class: 'muted small' },
          'Session ', h('a', { href: sessionLink(prompt) }, prompt.session_id),
          ' · batch ', h('a', { href: batchLink(prompt) }, prompt.batch_id))),
      prompt.mid_call && badge('busy', 'Already running'),
      h('a', { class: 'deadline', href: promptLink(prompt.prompt_id), title: 'Link to this prompt' }, icon('clock'), deadline)),
    prompt.context && h('section', { class: 'stack' }, h('h3', { class: 'label' }, 'Context, in the agent’s words'), jsonFields(prompt.context, 4)),
    calls.map(({ element }) => element),
    mayAnswer ? answerForm(prompt, calls, answered) : h('footer', { class: 'muted' }, whoMay));
}

/** @param {HTMLTimeElement} time */
export function showTimeLeft(time) {
  const left = Date.parse(time.dateTime) - Date.now();
  const text = left > 0 ? `${roughly(left)} left` : 'Expiring';
  if (time.textContent !== text) fill(time, text);
  time.classList.toggle('soon', left < 90_000);
}
