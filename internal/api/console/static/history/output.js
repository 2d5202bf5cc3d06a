// Progress is not stored, so the console keeps the tail of what it has heard since it was opened.
/** @import { BatchRef, ToolProgress } from '../../wire' */
import { fill, h } from '../lib/dom.js';
import { bytes, number } from '../lib/format.js';
import { reveal } from '../lib/hidden.js';
import { on } from '../lib/live.js';

const mostCalls = 200;
const tailLength = 32_000;

/** @typedef {{text: string, message: string, count: number, total: number, offsets: Map<string, number>}} Output */

/** Least recently heard first. @type {Map<string, Output>} */
const outputs = new Map();

/**
 * @param {BatchRef} ref
 * @param {number} index
 */
const keyOf = ({ agent, session_id, batch_id }, index) => JSON.stringify([agent, session_id, batch_id, index]);

/** @param {AbortSignal} signal */
export function recordOutput(signal) {
  outputs.clear();
  on('tool.progress', record, signal);
}

/** @param {ToolProgress} progress */
function record(progress) {
  const { chunk, stream = '', offset, message, count, total } = progress;
  const key = keyOf(progress, progress.index);
  const output = outputs.get(key) ?? { text: '', message: '', count: 0, total: 0, offsets: new Map() };
  outputs.delete(key);
  outputs.set(key, Object.assign(output, { message: message ?? output.message, count: count ?? output.count, total: total ?? output.total }));
  for (const oldest of outputs.keys()) {
    if (outputs.size <= mostCalls) break;
    outputs.delete(oldest);
  }
  if (!chunk) return;
  if (offset !== undefined) {
    const missed = offset - (output.offsets.get(stream) ?? 0);
    if (missed > 0) output.text += `${output.text && '\n'}[${bytes(missed)} not received here]\n`;
    output.offsets.set(stream, offset + new TextEncoder().encode(chunk).length);
  }
  output.text = (output.text + chunk).slice(-tailLength);
}

/**
 * A running call's progress and output, kept up to date until the signal ends.
 * @param {BatchRef} ref
 * @param {number} index
 * @param {AbortSignal} signal
 */
export function liveOutput(ref, index, signal) {
  const key = keyOf(ref, index);
  const status = h('p', { class: 'row muted' });
  const terminal = h('pre', { class: 'terminal', tabindex: '0', role: 'log', 'aria-label': 'Live output' });
  const element = h('div', { class: 'stack' }, status, terminal);
  let frame = 0;

  function draw() {
    frame = 0;
    const { text = '', message = '', count = 0, total = 0 } = outputs.get(key) ?? {};
    const atEnd = terminal.scrollHeight - terminal.scrollTop - terminal.clientHeight < 24;
    fill(status,
      total > 0 && h('progress', { value: String(count), max: String(total), 'aria-label': 'Progress' }),
      count > 0 && h('span', {}, number(count), total > 0 && ` of ${number(total)}`),
      message || (!text && !count && 'Output appears here as the tool sends it.'));
    terminal.hidden = !text;
    fill(terminal, reveal(text, { block: true }));
    if (atEnd) terminal.scrollTop = terminal.scrollHeight;
  }

  on('tool.progress', (progress) => {
    if (element.isConnected && keyOf(progress, progress.index) === key) frame ||= requestAnimationFrame(draw);
  }, signal);
  draw();
  requestAnimationFrame(() => (terminal.scrollTop = terminal.scrollHeight));
  return element;
}
