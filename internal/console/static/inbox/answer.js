/** @import { CallDecision, PermissionDecided, Prompt, ReplyRequest } from '../../wire' */
/** @import { CallSection } from './call.js' */
import { ApiError, call, messageOf } from '../lib/api.js';
import { fill, h, singleClick } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { batchLink } from '../lib/route.js';
import { icon } from '../parts/icon.js';
import { problemLine } from '../parts/layout.js';
import { toast } from '../parts/toast.js';
import { rememberChoice } from './remember.js';

/**
 * @param {Prompt} prompt
 * @param {CallSection[]} sections
 * @param {(place?: number) => void} answered
 */
export function answerForm(prompt, sections, answered) {
  const all = sections.length > 1 ? ' all' : '';
  const remember = rememberChoice(prompt);
  const reason = h('input', { type: 'text', placeholder: 'Reason (optional)', 'aria-label': 'Reason', 'aria-keyshortcuts': 'r', autocomplete: 'off' });
  const allow = h('button', { type: 'button', class: 'primary', 'aria-keyshortcuts': 'a', onclick: singleClick(() => submit(allowing)) });
  const deny = h('button', { type: 'button', class: 'danger', 'aria-keyshortcuts': 'd', onclick: singleClick(() => submit(denying)) }, icon('cross'), 'Deny' + all);
  const consequence = h('p', { class: 'note warn' });
  const problem = problemLine();
  const form = h('footer', { class: 'stack' }, remember.grants, consequence, problem,
    h('div', { class: 'answer' }, reason, remember.select, h('div', { class: 'row' }, deny, allow)));
  let sending = false;

  function update() {
    const allowed = sections.filter((section) => !section.denied());
    const partly = allowed.length < sections.length;
    const edited = allowed.some(isEdited) ? ' as edited' : '';
    const sinksAll = partly && prompt.on_denial === 'all';
    fill(allow, icon('check'), `Allow${partly ? ` ${allowed.length} of ${sections.length}` : all}${edited}`);
    allow.disabled = allowed.length === 0 || sinksAll;
    fill(consequence, sinksAll && 'The agent sent these calls as all or nothing, so denying one denies them all.');
    fill(problem);
    remember.narrowTo(allowed.filter((section) => !isEdited(section)).map((section) => section.call));
  }

  /** @returns {ReplyRequest} */
  const denying = () => ({ prompt_id: prompt.prompt_id, decision: 'deny', reason: reason.value.trim() || undefined });

  /** @returns {ReplyRequest} */
  const allowing = () => ({ ...denying(), decision: 'allow', calls: sections.flatMap(overrideOf), ...remember.chosen() });

  /** @param {() => ReplyRequest} compose */
  async function submit(compose) {
    if (sending) return;
    sending = true;
    const card = form.closest('article');
    const place = [...(card?.parentElement?.children ?? [])].findIndex((sibling) => sibling === card);
    const byKeyboard = form.querySelector('button:focus-visible') !== null;
    form.setAttribute('aria-busy', 'true');
    try {
      const decided = await call('reply', compose());
      toast(outcomeOf(prompt, decided), h('a', { href: batchLink(prompt) }, 'View batch'));
      answered(byKeyboard ? place : undefined);
    } catch (error) {
      const unsure = error instanceof ApiError && error.daemonAway;
      const message = unsure ? 'The daemon did not confirm your answer. It is safe to send it again.' : messageOf(error);
      // If someone else answered first, the card is about to go.
      if (form.isConnected && !(error instanceof ApiError && [404, 409].includes(error.status))) fill(problem, message);
      else toast(`Your answer did not count: ${message}`, h('a', { href: batchLink(prompt) }, 'View batch'));
    }
    form.removeAttribute('aria-busy');
    sending = false;
  }

  for (const { element } of sections) element.addEventListener('input', update);
  update();
  return form;
}

/** @param {CallSection} section */
function isEdited(section) {
  try {
    return section.edit() !== undefined;
  } catch {
    return true;
  }
}

/**
 * @param {CallSection} section
 * @returns {CallDecision[]}
 */
function overrideOf({ call: { index }, denied, edit }) {
  if (denied()) return [{ index, decision: 'deny' }];
  const edited = edit();
  return edited ? [{ index, decision: 'allow', arguments: edited }] : [];
}

/**
 * @param {Prompt} prompt
 * @param {PermissionDecided} decided
 */
function outcomeOf({ calls }, decided) {
  const allowed = decided.calls.filter(({ decision }) => (decision ?? decided.decision) === 'allow').length;
  const what = calls.length === 1 && calls[0] ? calls[0].name : count(calls.length, 'call');
  if (allowed === 0) return `Denied ${what}.`;
  const remembered = decided.grants?.length ? `, and stored ${count(decided.grants.length, 'grant')}` : '';
  return `Allowed ${allowed < calls.length ? `${allowed} of ` : ''}${what}${remembered}.`;
}
