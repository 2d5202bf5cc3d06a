/** @import { BatchRef, Content, Result } from '../../wire' */
import { call, messageOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, statusTones, words } from '../lib/format.js';
import { excerpt } from '../parts/excerpt.js';
import { code, disclosure, note, quietButton } from '../parts/layout.js';
import { toast } from '../parts/toast.js';
import { jsonFields } from '../parts/values.js';

/**
 * @param {BatchRef} batch
 * @param {Result} result
 */
export function resultView(batch, result) {
  const { error, output, metadata, ref } = result;
  return h('div', { class: 'stack' },
    result.status === 'unknown' && note('warn', 'The worker never said how this call ended. It may or may not have had its effect: check before repeating it.'),
    error && h('div', { class: `note ${statusTones[result.status]} stack` }, h('b', {}, words(error.code)), excerpt(error.message, 12)),
    error?.details && jsonFields(error.details),
    result.summary && JSON.stringify(result.summary) !== output && h('p', {}, result.summary),
    output && jsonFields(output, 20),
    (result.content ?? []).map(contentView),
    result.truncated && note('quiet', 'This is the start and end of a larger result. ',
      ref && quietButton('Download all of it', () => download(batch, ref).catch((failure) => toast(messageOf(failure))))),
    metadata && disclosure('Metadata', () => jsonFields(metadata)),
    !error && !output && !result.summary && !result.content?.length && h('p', { class: 'muted' }, 'No output'));
}

/**
 * A link is shown as text, and media only from the result's own bytes, so that a tool cannot make the browser fetch.
 * @param {Content} block
 */
function contentView(block) {
  const { uri, mimeType = '', text, data } = { ...block, ...block.resource, data: block.data ?? block.resource?.blob };
  const source = `data:${mimeType};base64,${data}`;
  if (data && /^image\/[\w.+-]+$/.test(mimeType)) return h('img', { class: 'picture', src: source, alt: `An image from the tool, ${mimeType}` });
  if (data && /^audio\/[\w.+-]+$/.test(mimeType)) return h('audio', { src: source, controls: true });
  return h('div', { class: 'well' },
    (uri || !text) && h('p', { class: 'muted' }, words(block.type), ' ', uri && code(uri), data && ` ${mimeType}, ${bytes(Math.floor(data.length * 0.75))}`),
    text && excerpt(text, 20));
}

/**
 * @param {BatchRef} batch
 * @param {string} ref
 */
async function download({ session_id }, ref) {
  const parts = [];
  for (let offset = 0, eof = false; !eof; ) {
    const blob = await call('blob', { ref, session_id, offset });
    const part = Uint8Array.from(atob(blob.data ?? ''), (byte) => byte.charCodeAt(0));
    parts.push(part);
    offset += part.length;
    eof = blob.eof || part.length === 0;
  }
  const href = URL.createObjectURL(new Blob(parts, { type: 'application/json' }));
  h('a', { href, download: 'result.json' }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
