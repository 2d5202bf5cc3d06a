import OpenAI from "openai";
import { listTools, model, run, task } from "./toolbus.js";

const client = new OpenAI();
/** @type {OpenAI.ChatCompletionMessageParam[]} */
const messages = [{ role: "user", content: task }];
for (;;) {
  const { tools, instructions } = await listTools("openai");
  const response = await client.chat.completions.create({
    model,
    tools,
    messages: [{ role: "system", content: instructions }, ...messages],
  });
  const { message } = response.choices[0];
  const results = await run("openai", response);
  if (results.length === 0) {
    console.log(message.content);
    break;
  }
  messages.push(message, ...results);
}
