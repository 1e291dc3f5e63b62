// A small agent loop that obeys its one plugin as Cline does. It plays the turns on stdin, and prints its requests.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { default: plugin } = await import(pathToFileURL(`${process.argv[2]}/index.js`));
const turns = JSON.parse(readFileSync(0, "utf8"));
const [tools, rules, builders, disposers, messages, requests] = [[], [], [], [], [], []];
await plugin.setup(
  { registerTool: (t) => tools.push(t), registerRule: (r) => rules.push(r), registerMessageBuilder: (b) => builders.push(b) },
  { workspaceInfo: { rootPath: process.cwd() }, onDispose: (disposer) => disposers.push(disposer) },
);
// A rule may take 55 s, so this also waits for a child that is slow to start.
const systemPrompt = await (rules[0]?.content() ?? "");

class Stopped extends Error {}
let notes = [];
const snapshot = () => ({ agentId: "a", runId: "r", status: "running", iteration: requests.length, messages });
const say = (text) => messages.push({ role: "user", content: [{ type: "text", text }] });

async function fire(hook, context = {}) {
  const answer = (await plugin.hooks[hook]?.({ snapshot: snapshot(), ...context })) ?? {};
  if (answer.stop) throw new Stopped(answer.reason);
  if (answer.appendContext) notes.push(answer.appendContext);
  return answer;
}

async function serve(toolCall) {
  const tool = tools.find(({ name }) => name === toolCall.toolName);
  const { skip, reason, policy, input = toolCall.input } = await fire("beforeTool", { tool, toolCall, input: toolCall.input });
  const refusal = skip ? reason : policy?.autoApprove === false && "The call was not approved.";
  const given = refusal ? { output: { error: refusal }, isError: true } : { output: await tool.execute(input, toolCall) };
  const timing = { startedAt: new Date(), endedAt: new Date(), durationMs: 0 };
  const { result = given } = await fire("afterTool", { tool, toolCall, input, result: given, ...timing });
  messages.push({ role: "tool", content: [{ ...toolCall, type: "tool-result", ...result }] });
}

let status = "completed";
try {
  await fire("beforeRun");
  say("go");
  for (const { text, toolCalls = [] } of turns) {
    notes.splice(0).forEach(say);
    const request = { systemPrompt, messages, tools };
    const sent = { ...request, ...(await fire("beforeModel", { request })) };
    // Builders get another dialect, in which results and texts happen to be enough for these tests.
    const plain = sent.messages.map(({ content }) => ({ role: "user", content: JSON.stringify(content) }));
    requests.push({ ...sent, messages: (await builders[0]?.build(plain)) ?? plain });
    const content = toolCalls.map(({ id, name, input }) => ({ type: "tool-call", toolCallId: id, toolName: name, input }));
    const assistantMessage = { role: "assistant", content: text ? [{ type: "text", text }] : content };
    await fire("afterModel", { assistantMessage, finishReason: text ? "stop" : "tool-calls" });
    messages.push(assistantMessage);
    for (const call of content) await serve(call);
    if (text) break;
  }
} catch (error) {
  if (!(error instanceof Stopped)) throw error;
  console.error(error.message);
  status = "aborted";
}
await fire("afterRun", { result: { status, iterations: requests.length } });
for (const dispose of disposers) await dispose();
console.log(JSON.stringify(requests));
