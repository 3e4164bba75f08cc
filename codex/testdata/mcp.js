// An MCP server with one tool, which needs approval since it is not marked read-only.
const results = {
  initialize: (params) => ({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "kit", version: "1" } }),
  "tools/list": () => ({ tools: [{ name: "ping", description: "Answers pong", inputSchema: { type: "object" } }] }),
  "tools/call": () => ({ content: [{ type: "text", text: "pong" }] }),
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const reply = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
