// An approver that shows each prompt and asks on the terminal.
import { createInterface } from "node:readline";
import { join } from "./bus.js";

const { nc, request } = await join();
const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

/**
 * Escapes whatever could rewrite the terminal, since a model wrote this.
 * @param {unknown} value
 */
const visible = (value) => JSON.stringify(value).replace(/\p{C}/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);

// The cursor is taken before the prompts are listed, so that none can arrive unseen between the two.
let { cursor } = await request("query", "events", { cursor: "now" });
asking: for (;;) {
  for (const prompt of (await request("permission", "pending", {})).prompts) {
    for (const call of prompt.calls) console.log(`${prompt.agent} wants ${call.name} ${visible(call.arguments)}`);
    console.log("Allow? [y/n]");
    const answer = await answers.next();
    if (answer.done) break asking;
    const decision = answer.value.trim() === "y" ? "allow" : "deny";
    // Someone else may have answered first.
    await request("permission", "reply", { prompt_id: prompt.prompt_id, decision }).catch((error) => console.error(error.message));
  }
  ({ cursor } = await request("query", "events", { cursor, types: ["toolbus.permission.requested.v1"], wait_ms: 30_000 }));
}
await nc.close();
