import assert from 'node:assert/strict';
import { test } from 'node:test';
import { indent, members, parse, stringify } from '../../../api/console/static/lib/json.js';

const exact = '{"parcel":9007199254740995,"kg":1.10,"n":1E400,"n":-0,"arguments":{"output":[]},"s":"\\\\\\":}"}';

test('free-form fields stay text, both ways', () => {
  const wire = `{"reason":"\\"arguments\\":1","calls":[{"index":1,"arguments":${exact}},{"output":null}],"name":"output"}`;
  const parsed = { reason: '"arguments":1', calls: [{ index: 1, arguments: exact }, { output: 'null' }], name: 'output' };
  assert.deepEqual(parse(wire), parsed);
  assert.equal(stringify(parsed), wire);
});

test('members keep their order, digits and repeats', () => {
  assert.deepEqual(members(exact).map((member) => member.join('=')),
    ['parcel=9007199254740995', 'kg=1.10', 'n=1E400', 'n=-0', 'arguments={"output":[]}', 's="\\\\\\":}"']);
});

test('hidden characters become escapes of the same value', () => {
  const text = 'a\u202e\u200b\u00a0\u007f\u009b\u{e0041} é会';
  assert.equal(indent('"\\u0072m \\u003c"'), '"rm <"');
  assert.equal(indent(JSON.stringify(text)), '"a\\u202e\\u200b\\u00a0\\u007f\\u009b\\udb40\\udc41 é会"');
});

test('random values indent as JSON.stringify does, and survive a round trip', () => {
  let seed = 1;
  const below = (/** @type {number} */ n) => (seed = (seed * 48271) % 2147483647) % n;
  const some = (/** @type {() => unknown} */ make) => Array.from({ length: below(4) }, make);
  const text = () => some(() => ['"', '\\', ':', ',', '{', ']', ' ', '\n', 'output', '会'][below(10)]).join('');
  /** @type {(depth: number) => unknown} */
  const value = (depth) => [
    text, () => below(2000) / 8 - 99, () => null, () => true,
    () => some(() => value(depth - 1)), () => Object.fromEntries(some(text).map((key) => [key, value(depth - 1)])),
  ][below(depth > 0 ? 6 : 4)]?.();
  for (let i = 0; i < 5000; i++) {
    const made = value(4);
    const compact = JSON.stringify(made);
    assert.equal(indent(compact), JSON.stringify(made, null, 2));
    assert.deepEqual(parse(`{ "output" : ${compact} , "n": 1}`), { output: compact, n: 1 });
    assert.equal(stringify({ output: compact }), `{"output":${compact}}`);
  }
});
