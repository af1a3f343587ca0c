// Makes tool calls with the official TypeScript SDK, and prints each result.
// Usage: node agent.cjs CALLS (URL | COMMAND ARG...), with the token in FORGEGATE_TOKEN.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main(calls, target, ...args) {
  const { FORGEGATE_TOKEN, HOME } = process.env;
  const client = new Client({ name: "agent", version: "1" });
  await client.connect(target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${FORGEGATE_TOKEN}` } } })
    : new StdioClientTransport({ command: target, args, env: { FORGEGATE_TOKEN, HOME } }));
  await client.listTools();
  const results = [];
  for (const call of JSON.parse(calls)) {
    const { isError, content } = await client.callTool(call);
    results.push({ failed: Boolean(isError), text: content.map((block) => block.text).join("") });
  }
  console.log(JSON.stringify(results));
  await client.close();
}

main(...process.argv.slice(2));
