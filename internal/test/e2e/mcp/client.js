// Drives toolbus with the official TypeScript SDK. It reads a plan on stdin, and prints what the SDK made of each answer.
import { json } from "node:stream/consumers";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/**
 * @typedef {object} Plan
 * @property {{url: string, headers: Record<string, string>} | {command: string, args: string[], env: Record<string, string>}} server
 * @property {{name: string, arguments?: Record<string, unknown>}[][]} turns The calls of a turn are made at once.
 */

const { server, turns } = /** @type {Plan} */ (await json(process.stdin));
const client = new Client({ name: "toolbus-tests", version: "1" });
await client.connect(
  "url" in server
    ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
    : new StdioClientTransport(server),
);

// Listing first makes the SDK check each result against its tool's output schema.
const { tools } = await client.listTools();
const results = [];
for (const turn of turns) {
  const answers = turn.map(async (call) => {
    /** @type {number[]} */
    const progress = [];
    const result = await client.callTool(call, undefined, { onprogress: (news) => progress.push(news.progress) });
    return { ...result, progress };
  });
  results.push(...(await Promise.all(answers)));
}
await client.close();
console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), results }));
