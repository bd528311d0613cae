// Starts an MCP server as an agent's host does, with the protocol's own client library, and has it
// lint some files: node mcp-client.cjs FILE... -- SERVER [ARG]...
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main(words) {
  const split = words.indexOf("--");
  const [command, ...args] = words.slice(split + 1);
  const client = new Client({ name: "example", version: "1" });
  await client.connect(new StdioClientTransport({ command, args }));

  const { tools } = await client.listTools();
  console.log(`tools: ${tools.map((tool) => tool.name).join(", ")}`);
  for (const path of words.slice(0, split)) {
    const result = await client.callTool({ name: "lint", arguments: { path } });
    console.log(`${path}: ${result.isError ? "failed: " : ""}${result.content[0].text}`);
  }
  await client.close();
}

main(process.argv.slice(2));
