/** @import { ListedTool } from '../../wire' */
import { h } from '../lib/dom.js';
import { duration, words } from '../lib/format.js';
import { indent } from '../lib/json.js';
import { link } from '../lib/route.js';
import { excerpt } from '../parts/excerpt.js';
import { badge, code, disclosure, facts } from '../parts/layout.js';
import { permissionLabel } from '../parts/values.js';

/** @param {ListedTool} tool */
export function toolRow(tool) {
  const { name, source, description, hints, unavailable, shadowed_by, deferred } = tool;
  const summary = h('span', { class: 'tool-summary' },
    h('span', { class: 'row' },
      code(name),
      hints?.destructive && badge('bad', 'Destructive'),
      hints?.readonly && badge('quiet', 'Read-only'),
      deferred && badge('quiet', 'Deferred'),
      shadowed_by && badge('warn', `Shadowed by ${shadowed_by}`),
      unavailable && badge('warn', unavailable === 'temporarily_unavailable' ? 'Temporarily unavailable' : `Unavailable: ${words(unavailable)}`),
      h('span', { class: 'muted small end' }, source)),
    h('span', { class: 'muted clip' }, description.slice(0, 300).replace(/\s+/g, ' ')));
  return h('li', { class: 'tool' }, disclosure(summary, () => toolDetail(tool)));
}

/** @param {ListedTool} tool */
function toolDetail(tool) {
  const { hints = {}, timeout_ms } = tool;
  /** @param {string | undefined} json */
  const schema = (json) => json && h('div', { class: 'well' }, excerpt(indent(json), 40));
  const traits = Object.entries(hints).filter(([, value]) => value === true).map(([hint]) => words(hint));
  return facts([
    ['Description', h('div', { class: 'prose' }, excerpt(tool.description, 20))],
    ['Not listed', tool.hidden],
    ['Permissions', needs(tool)],
    ['Hints', traits.join(', ')],
    ['Runs in order with', hints.concurrency_class && code(hints.concurrency_class)],
    ['Timeout', timeout_ms !== undefined && (timeout_ms === 0 ? 'None' : duration(timeout_ms))],
    ['Input schema', schema(tool.input_schema)],
    ['Output schema', schema(tool.output_schema)],
    ['History', h('a', { href: link('activity', { tool: tool.name }) }, 'Calls of this tool')],
  ]);
}

/** @param {ListedTool} tool */
function needs({ name, asks, plans, permissions = [{ kind: 'tool', level: 'execute', target: name }] }) {
  if (asks) return 'What it asks for while it runs';
  if (plans) return 'What its worker works out for each call';
  if (permissions.length === 0) return 'None needed';
  return permissions.map((permission) =>
    h('p', {}, 'To ', permissionLabel({ ...permission, target: permission.target ?? `the argument at ${permission.target_from}` })));
}
