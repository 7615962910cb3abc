// Loads the installed plugin as OpenClaw would, and gives it the tool call on stdin.
const [file, config] = process.argv.slice(1);
const { pathToFileURL } = await import("node:url");
const { json } = await import("node:stream/consumers");
const { default: plugin } = await import(pathToFileURL(file));

const handlers = {};
plugin.register({ pluginConfig: JSON.parse(config), on: (name, handler) => (handlers[name] = handler) });
const { tool, input } = await json(process.stdin);
const result = await handlers.before_tool_call({ toolName: tool, params: input }, {});

const blocked = result?.block === true;
console.log(JSON.stringify({ allowed: !blocked, reason: result?.blockReason }));
process.exitCode = blocked ? 2 : 0;
