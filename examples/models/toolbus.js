// The two toolbus requests that a loop needs, over HTTP.
import { randomUUID } from "node:crypto";

const base = process.env.TOOLBUS_HTTP ?? "http://127.0.0.1:7420";
const session_id = randomUUID();

export const model = process.env.MODEL ?? "";
export const task = process.argv[2];
if (!model || !task || !process.env.TOOLBUS_TOKEN) {
  throw new Error("set MODEL and TOOLBUS_TOKEN, and give the task as an argument");
}

/**
 * @param {string} verb
 * @param {object} data
 * @returns {Promise<any>}
 */
async function request(verb, data) {
  const response = await fetch(`${base}/v1/${verb}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.TOOLBUS_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify({ session_id, ...data }),
  });
  if (!response.ok) throw new Error(`${verb}: ${await response.text()}`);
  return response.json();
}

/**
 * Lists the tools for the model's next turn.
 * @param {string} format
 */
export async function listTools(format) {
  const tools = [];
  let page;
  do {
    page = await request("tools", { format, cursor: page?.next_cursor });
    tools.push(...page.tools);
  } while (page.next_cursor);
  return { tools, instructions: `Do what the user asks.\n\n${page.instructions}` };
}

/**
 * Runs the calls in a model's response, and gives what to append after its message: nothing if it called no tool.
 * Pass the whole response, since only that says whether the model was cut off. If it was, no call runs and the
 * results tell the model so; or, if it had made no call, this throws.
 * @param {string} format
 * @param {unknown} response
 * @returns {Promise<any[]>}
 */
export async function run(format, response) {
  const batch_id = randomUUID();
  let batch = await request("run", { batch_id, format, message: response });
  while (batch.state !== "completed") batch = await request("get", { batch_id });
  return batch.messages;
}
