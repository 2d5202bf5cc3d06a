/** @import { BatchRecord } from '../../wire' */
import { statusTones } from '../lib/format.js';

/**
 * What happened in some batches. Times are in milliseconds.
 * @typedef {{calls: number, errors: number, denied: number, runTimes: number[], answerTimes: number[]}} Tally
 */

/**
 * @param {BatchRecord[]} batches
 * @returns {Tally}
 */
export function tally(batches) {
  const calls = batches.flatMap((batch) => batch.calls);
  const results = calls.flatMap(({ result }) => result ?? []);
  // Each call of a prompt repeats it.
  const answered = new Map(calls.flatMap(({ prompts = [] }) => prompts).filter(({ by }) => by === 'person')
    .map(({ prompt_id, asked_at, decided_at = asked_at }) => [prompt_id, Date.parse(decided_at) - Date.parse(asked_at)]));
  return {
    calls: calls.length,
    errors: results.filter(({ status }) => statusTones[status] === 'bad').length,
    denied: results.filter(({ status }) => status === 'denied').length,
    runTimes: results.filter(({ attempts }) => attempts > 0).map(({ duration_ms }) => duration_ms),
    answerTimes: [...answered.values()],
  };
}

/**
 * The nearest-rank percentile, if there are values.
 * @param {number[]} values
 * @param {number} share
 */
export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];

/**
 * Tallies batches by when they came, in equal slices of time.
 * @param {BatchRecord[]} batches
 * @param {number} start
 * @param {number} step
 * @param {number} slices
 */
export function tallyOverTime(batches, start, step, slices) {
  const bySlice = Map.groupBy(batches, ({ accepted_at }) => Math.min(slices - 1, Math.floor((Date.parse(accepted_at) - start) / step)));
  return Array.from({ length: slices }, (_, i) => ({ time: start + i * step, ...tally(bySlice.get(i) ?? []) }));
}

/**
 * Tallies each tool's calls, busiest first.
 * @param {BatchRecord[]} batches
 */
export function tallyByTool(batches) {
  const singles = batches.flatMap((batch) => batch.calls.map((call) => ({ ...batch, calls: [call] })));
  return [...Map.groupBy(singles, ({ calls }) => calls[0]?.name ?? '')]
    .map(([name, group]) => ({ name, ...tally(group) })).sort((a, b) => b.calls - a.calls);
}
