// All that a toolbus client needs from NATS and CloudEvents.
import { connect } from "@nats-io/transport-node";
import { CloudEvent } from "cloudevents";

/** Connects as the identity in TOOLBUS_URL, which is nats://NAME:TOKEN@host:port. */
export async function join() {
  if (!process.env.TOOLBUS_URL) throw new Error("set TOOLBUS_URL to nats://NAME:TOKEN@host:port");
  const { host, username: name, password } = new URL(process.env.TOOLBUS_URL);
  const nc = await connect({ servers: host, user: name, pass: password, maxReconnectAttempts: -1 });

  /**
   * Sends a request and gives its reply's data. A refusal is thrown.
   * @param {string} family
   * @param {string} verb
   * @param {object} data
   */
  async function request(family, verb, data) {
    const event = new CloudEvent({ source: `/${name}`, type: `toolbus.${family}.${verb}.v1`, data });
    const reply = open(await nc.request(`toolbus.${family}.${name}.${verb}`, event.toString(), { timeout: 70_000 }));
    if (reply.type === "toolbus.request.rejected.v1") {
      throw new Error(`${reply.data.error.code}: ${reply.data.error.message}`);
    }
    return reply.data;
  }
  return { nc, name, request };
}

/**
 * Reads and validates a CloudEvent from the daemon.
 * @param {import("@nats-io/transport-node").Msg} msg
 * @returns {{type: string, data?: any}}
 */
export function open(msg) {
  return new CloudEvent(msg.json());
}
