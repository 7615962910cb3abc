// Written by `sequester wire openclaw`. It asks Sequester before each tool, and
// gives the model the permitted memory. Change it, and `wire --check` says so.
import { execFile } from "node:child_process";

// ask resolves to the hook's answer. It never rejects, and only exit code 0
// with a whole answer can allow.
async function ask({ hook: [program, ...args], timeoutMs }, event, signal) {
  try {
    const input = JSON.stringify(event);
    const { error, stdout } = await new Promise((resolve) => {
      const options = { timeout: timeoutMs, killSignal: "SIGKILL", signal };
      const child = execFile(program, args, options, (error, stdout) => resolve({ error, stdout }));
      child.stdin.on("error", () => {}).end(input); // The exit code tells of it.
    });
    const answer = JSON.parse(stdout);
    return error ? { reason: answer.reason } : { ...answer };
  } catch {
    return {};
  }
}

const broken = "The hook of Sequester did not run. Repair it with: sequester wire openclaw";

export default {
  id: "sequester",
  register(api) {
    const config = api.pluginConfig;
    const timeoutMs = config.timeoutMs + 5000;

    // It comes last, so that nothing is charged for a call that another plugin blocks.
    api.on("before_tool_call", async ({ toolCallId: id, toolName: tool, params: input }, context) => {
      const answer = await ask(config, { event: "before_tool_call", id, tool, input }, context?.abortSignal);
      return answer.allowed === true ? undefined : { block: true, blockReason: String(answer.reason || broken) };
    }, { timeoutMs, priority: -1000 });

    // The system prompt is made anew for each turn, so nothing piles up or outlives its grant.
    api.on("before_prompt_build", async () => {
      const { context } = await ask(config, { event: "before_prompt_build" });
      return context ? { appendSystemContext: context } : undefined;
    }, { timeoutMs });
  },
};
