// Drives the gateway at the given URL with the official TypeScript SDK, and prints what it saw.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main() {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
  const { tools } = await client.listTools();
  const read = await client.callTool({ name: "get_issue", arguments: { repo: "acme/app", issue_number: 7 } });
  const refused = await client.callTool({ name: "commit_files", arguments: { repo: "acme/app", branch: "main" } });
  const { content } = await client.callTool({ name: "read_files", arguments: { repo: "acme/app", paths: ["a.go", "b.bat"] } });
  const textOf = (tag) => content[tag.split("-").at(-1)].text.split("\n").slice(1, -2).join("\n");
  console.log(JSON.stringify({
    server: client.getServerVersion(),
    tools: tools.length,
    title: JSON.parse(read.content[0].text).issue.title,
    files: JSON.parse(content[0].text).files.map((file) => [file.path, textOf(file.content_block)]),
    refused: refused.isError && refused.content[0].text,
  }));
  await client.close();
}

main();
