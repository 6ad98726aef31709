// Holds each conversation on stdin with the TypeScript SDK, and prints what the client got.
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

const require = createRequire(`${process.argv[2]}/`);
const sdk = (name) => require(`@modelcontextprotocol/sdk/client/${name}.js`);

async function converse({ url, key, program, calls }) {
  const client = new (sdk("index").Client)({ name: "test", version: "1" });
  const requestInit = { headers: { Authorization: `Bearer ${key}` } };
  await client.connect(
    program
      ? new (sdk("stdio").StdioClientTransport)({ ...program, stderr: "ignore" })
      : new (sdk("streamableHttp").StreamableHTTPClientTransport)(new URL(url), { requestInit }),
  );
  // From here on, the client checks each result against its tool's outputSchema.
  const { tools } = await client.listTools();
  const results = [];
  const held = [];
  for (const [name, args] of calls) {
    let first;
    let result = await client.callTool({ name, arguments: args });
    while (result.isError && result.content.at(-1).text.includes("call this tool again")) {
      const { id } = result._meta["oncely/operation"];
      if ((first ??= id) !== id) throw new Error(`Asking for its result has repeated ${name}.`);
      if (!held.includes(name)) held.push(name);
      console.log(JSON.stringify({ waits: id }));
      await setTimeout(200);
      result = await client.callTool({ name, arguments: args });
    }
    results.push(result);
  }
  await client.close();
  return { tools, results, held };
}

const conversations = await json(process.stdin);
console.log(JSON.stringify({ heard: await Promise.all(conversations.map(converse)) }));
