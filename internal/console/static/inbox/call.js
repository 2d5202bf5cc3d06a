/** @import { Prompt, PromptCall, RawJson } from '../../wire' */
import { messageOf } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { indent } from '../lib/json.js';
import { icon } from '../parts/icon.js';
import { badge, code, note } from '../parts/layout.js';
import { previewView } from '../parts/preview.js';
import { jsonFields, permissionLabel } from '../parts/values.js';

/**
 * One call of a card, and what the person has chosen for it so far. A change of either fires "input" on the element.
 * @typedef {object} CallSection
 * @property {PromptCall} call
 * @property {HTMLElement} element
 * @property {() => boolean} denied
 * @property {() => RawJson | undefined} edit The new arguments, if they differ. Throws if they are not a JSON object.
 */

/**
 * @param {Prompt} prompt
 * @param {PromptCall} call
 * @param {boolean} mayAnswer
 * @returns {CallSection}
 */
export function callSection(prompt, call, mayAnswer) {
  const choice = mayAnswer && prompt.calls.length > 1 ? callChoice(prompt, call) : undefined;
  const editor = argumentEditor(call);
  const element = h('section', { class: 'call stack' },
    h('div', { class: 'row' },
      h('h3', {}, call.display_name || call.name),
      h('span', { class: 'muted small' }, call.display_name ? [code(call.name), ' '] : '', `from ${call.source}`),
      call.hints?.destructive && badge('bad', icon('alert'), 'Destructive'),
      call.hints?.readonly && badge('quiet', 'Read-only'),
      h('div', { class: 'row end' }, mayAnswer && !prompt.mid_call && editor.button, choice?.element)),
    h('p', { class: 'why' },
      call.permissions.length > 0 && ['Asks to ', ...call.permissions.flatMap((needed, i) => [i > 0 && ', ', permissionLabel(needed)]), ' · '],
      h('span', { class: 'muted' }, call.reason)),
    call.warning && note('warn', icon('alert'), call.warning),
    editor.element,
    call.preview && previewView(call.preview));
  return { call, element, denied: () => choice?.denied() ?? false, edit: editor.edit };
}

/**
 * @param {Prompt} prompt
 * @param {PromptCall} call
 */
function callChoice(prompt, call) {
  const name = `${prompt.prompt_id}/${call.index}`;
  const deny = h('input', { type: 'radio', name, value: 'deny' });
  const element = h('div', { class: 'segments', role: 'radiogroup', 'aria-label': `Answer for ${call.name}` },
    h('label', {}, h('input', { type: 'radio', name, value: 'allow', checked: true }), 'Allow'),
    h('label', {}, deny, 'Deny'));
  return { element, denied: () => deny.checked };
}

/**
 * The arguments are edited as text, and sent as that text, so that no number passes through a float.
 * @param {PromptCall} call
 */
function argumentEditor(call) {
  const fields = jsonFields(call.arguments, call.preview?.kind === 'diff' ? 1 : 12);
  const element = h('div', { class: 'stack' }, fields);
  const button = h('button', { type: 'button', class: 'text-button', 'aria-keyshortcuts': 'e', onclick: toggle }, 'Edit');
  /** @type {HTMLTextAreaElement | undefined} */
  let area;

  function toggle() {
    area = area ? undefined : h('textarea', { 'aria-label': `Arguments of ${call.name}, as JSON`, spellcheck: 'false' });
    fill(button, area ? 'Discard edit' : 'Edit');
    fill(element, area ?? fields, area && call.preview && h('p', { class: 'muted small' }, 'The preview shows the call as it was before your edit.'));
    if (area) {
      area.value = indent(call.arguments);
      area.rows = Math.min(18, area.value.split('\n').length + 1);
      area.focus();
    }
    element.dispatchEvent(new Event('input', { bubbles: true }));
  }

  function edit() {
    if (!area) return undefined;
    const text = area.value.trim();
    try {
      JSON.parse(text);
    } catch (error) {
      throw new Error(`The arguments of ${call.name} are not valid JSON: ${messageOf(error)}`);
    }
    if (!text.startsWith('{')) throw new Error(`The arguments of ${call.name} must be a JSON object.`);
    return indent(text) === indent(call.arguments) ? undefined : text;
  }

  return { element, button, edit };
}
