/** @import { Grant, Prompt, PromptCall, Remember, ReplyRequest } from '../../wire' */
import { fill, h } from '../lib/dom.js';
import { code } from '../parts/layout.js';
import { permissionLabel } from '../parts/values.js';

/**
 * The choice to remember a yes. The reply names the grants that are ticked, so what is shown is what is stored.
 * @param {Prompt} prompt
 */
export function rememberChoice(prompt) {
  const offers = prompt.suggested_grants.map((grant) => {
    const offer = { grant, touched: false, box: h('input', { type: 'checkbox', checked: true }) };
    offer.box.addEventListener('change', () => (offer.touched = true));
    return offer;
  });
  const heading = h('legend', {});
  const grants = h('fieldset', { class: 'grant-offers', hidden: true }, heading,
    offers.map(({ grant, box }) => h('label', {}, box,
      h('span', {}, permissionLabel(grant), grant.source && ` through ${grant.source}`, grant.when ? [', when ', code(grant.when)] : ''))),
    offers.some(({ grant }) => grant.kind === 'path') && h('p', { class: 'muted small' }, 'A folder includes all below it, and writing includes reading.'));
  const select = h('select', { 'aria-label': 'Remember', hidden: offers.length === 0, onchange: describe },
    h('option', { value: '' }, 'Just this once'),
    h('option', { value: 'session' }, 'Remember for this session'),
    h('option', { value: 'always' }, 'Remember always'));

  function describe() {
    grants.hidden = !select.value;
    fill(heading, h('b', {}, prompt.agent), prompt.principal ? [', acting for ', h('b', {}, prompt.principal), ','] : '',
      ` may do this without asking, ${select.value === 'session' ? 'for the rest of this session' : 'until it is revoked'}:`);
  }

  return {
    select,
    grants,

    /**
     * Keeps ticked only what is plainly for a call that is allowed as it came. A suggestion does not name its call.
     * @param {PromptCall[]} accepted
     */
    narrowTo(accepted) {
      const others = prompt.calls.filter((call) => !accepted.includes(call));
      for (const { grant, box, touched } of offers) {
        const fits = others.length === 0 || (accepted.some((call) => isFor(grant, call)) && !others.some((call) => isFor(grant, call)));
        box.checked = fits && (box.checked || !touched);
      }
    },

    /** @returns {Pick<ReplyRequest, 'remember' | 'grants'>} */
    chosen() {
      const ticked = offers.filter(({ box }) => box.checked).map(({ grant }) => grant);
      return select.value && ticked.length > 0 ? { remember: /** @type {Remember} */ (select.value), grants: ticked } : {};
    },
  };
}

/**
 * @param {Grant} grant
 * @param {PromptCall} call
 */
const isFor = (grant, call) =>
  grant.source === call.source && call.permissions.some(({ kind, target }) => kind === grant.kind && target === grant.target);
