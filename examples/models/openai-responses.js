import OpenAI from "openai";
import { listTools, model, run, task } from "./toolbus.js";

const client = new OpenAI();
/** @type {any[]} */
const input = [{ role: "user", content: task }];
for (;;) {
  const { tools, instructions } = await listTools("openai-responses");
  const response = await client.responses.create({ model, instructions, tools, input });
  const results = await run("openai-responses", response);
  if (results.length === 0) {
    console.log(response.output_text);
    break;
  }
  input.push(...response.output, ...results);
}
