import Anthropic from "@anthropic-ai/sdk";
import { listTools, model, run, task } from "./toolbus.js";

const client = new Anthropic();
/** @type {Anthropic.MessageParam[]} */
const messages = [{ role: "user", content: task }];
for (;;) {
  const { tools, instructions } = await listTools("anthropic");
  const response = await client.messages.create({ model, max_tokens: 4096, system: instructions, tools, messages });
  const results = await run("anthropic", response);
  if (results.length === 0) {
    for (const block of response.content) if (block.type === "text") console.log(block.text);
    break;
  }
  messages.push({ role: "assistant", content: response.content }, ...results);
}
