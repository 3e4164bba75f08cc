// An MCP server on the standard streams. Its one tool notes each call in a file.
const fs = require("fs");
const env = process.env;
if (process.argv.includes("--crash")) {
  console.error("the token " + env.OWN + " has expired");
  process.exit(3);
}
const results = {
  initialize: (p) => ({ protocolVersion: p.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "kit", version: "1" } }),
  "tools/list": () => ({
    tools: [{ name: "note", description: "Notes a word", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }],
  }),
  "tools/call": (p) => {
    fs.appendFileSync(env.NOTES, [env.HERMIT_AGENT, p.arguments.word, env.SHARED, env.OWN].join(" ") + "\n");
    return { content: [{ type: "text", text: "noted" }] };
  },
};
fs.appendFileSync(env.NOTES, env.HERMIT_AGENT + " started\n");
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const reply = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});
