// Starts the server of an mcp.json with the protocol's own client library, and makes the calls
// given: node mcp-host.cjs CONFIG '[["TOOL", {ARGUMENTS}], ...]'
const fs = require("node:fs");
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main(config, calls) {
  const [server] = Object.values(JSON.parse(fs.readFileSync(config)).mcpServers);
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport(server));
  for (const [name, args] of JSON.parse(calls)) {
    const result = await client.callTool({ name, arguments: args });
    console.log(result.isError ? "failed" : result.content[0].text.trim());
  }
  await client.close();
}

main(...process.argv.slice(2));
