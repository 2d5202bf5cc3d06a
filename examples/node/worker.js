// A worker with one tool, which needs a person's approval.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { join, open } from "./bus.js";

const source = {
  id: "post",
  name: "Post",
  description: "Sends postcards.",
  tools: [
    {
      name: "send_postcard",
      description: "Send a postcard to an address.",
      input_schema: {
        type: "object",
        properties: { to: { type: "string" }, text: { type: "string" } },
        required: ["to", "text"],
      },
    },
  ],
};

/** @param {{name: string, arguments: {to: string, text: string}, start_by: string}} call */
function answer(call) {
  if (Date.now() > Date.parse(call.start_by)) return { refused: "expired" };
  if (call.name !== "send_postcard") return { refused: "unknown_tool" };
  const { to, text } = call.arguments;
  if (text.length > 200) return { error: { code: "too_long", message: "A postcard holds 200 characters." } };
  console.log(`sent ${JSON.stringify(text)} to ${JSON.stringify(to)}`);
  return { output: { sent_to: to } };
}

const { nc, name, request } = await join();
const instance = randomUUID();
nc.subscribe(`toolbus.call.${name}.${instance}.invoke`, {
  callback: (error, msg) => {
    if (error) throw error;
    msg.respond(JSON.stringify(answer(open(msg).data)));
  },
});

await request("worker", "announce", { instance, source });
console.log("ready");
while (!nc.isClosed()) {
  await sleep(2000);
  // Not awaited, so that a daemon that is away cannot hold up the next one.
  request("worker", "announce", { instance, source }).catch((error) => console.error(error.message));
}
