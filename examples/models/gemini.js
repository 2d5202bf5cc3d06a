import { GoogleGenAI } from "@google/genai";
import { listTools, model, run, task } from "./toolbus.js";

const client = new GoogleGenAI({});
/** @type {import("@google/genai").Content[]} */
const contents = [{ role: "user", parts: [{ text: task }] }];
for (;;) {
  const { tools, instructions } = await listTools("gemini");
  const response = await client.models.generateContent({ model, contents, config: { tools, systemInstruction: instructions } });
  const results = await run("gemini", response);
  if (results.length === 0) {
    console.log(response.text);
    break;
  }
  contents.push(response.candidates?.[0].content ?? {}, ...results);
}
