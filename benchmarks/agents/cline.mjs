// The loop and stream benchmarks in Cline's AgentRuntime. See cline.py.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { AgentRuntime } from "@cline/agents";

const WARM_UP_MS = 1000;
const NOTE = "Checked.";

const echo = {
  name: "echo",
  description: "Return the text.",
  inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
  execute: async ({ text }) => text,
};

const noop = () => {};
const guard = ({ input }) => (input.text.includes("git push") ? { skip: true, reason: "Refused." } : undefined);
const annotate = () => ({ appendContext: NOTE });

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

// The last plugins each have one of `overrides` on top of `hooks`.
function pluginsWith(count, hooks, overrides = []) {
  const all = [...Array(count - overrides.length).fill(hooks), ...overrides.map((own) => ({ ...hooks, ...own }))];
  return all.map((hooks, index) => ({ name: `plugin-${index}`, setup: () => ({ hooks }) }));
}

// Each returns the CPU seconds for one piece of work. With `counting`, twins that count stand in for the no-op hooks.
const works = {
  async iteration({ plugins, iterations, busy }, counting) {
    let calls = 0;
    let left = iterations;
    const hook = counting ? () => void calls++ : noop;
    let events = 0;
    const counted = (work) => (counting ? (context) => (calls++, work(context)) : work);
    const working = [
      { beforeTool: counted(guard) },
      { afterTool: counted(annotate) },
      { onEvent: () => void events++ },
    ];
    const hooks = { beforeModel: hook, afterModel: hook, beforeTool: hook, afterTool: hook };
    const runtime = new AgentRuntime({
      tools: [echo],
      plugins: pluginsWith(plugins, hooks, busy ? working : []),
      model: {
        async *stream() {
          left -= 1;
          yield left
            ? { type: "tool-call-delta", toolCallId: `call_${left}`, toolName: "echo", input: { text: "hi" } }
            : { type: "text-delta", text: "Done." };
          yield { type: "finish", reason: left ? "tool-calls" : "stop" };
        },
      },
    });
    const start = cpuSeconds();
    const result = await runtime.run("Go.");
    const seconds = cpuSeconds() - start;
    const parts = result.messages.flatMap(({ content }) => content);
    const results = parts.filter(({ type }) => type === "tool-result");
    assert.deepEqual(results.map(({ output }) => output), Array(iterations - 1).fill("hi"));
    assert.equal(result.outputText, "Done.");
    if (busy) {
      assert.equal(parts.filter(({ text }) => text?.includes(NOTE)).length, iterations - 1);
      assert.ok(events >= iterations);
    }
    if (counting) assert.equal(calls, plugins * (2 * iterations + 2 * results.length));
    return seconds / iterations;
  },

  async delta({ plugins, history, deltas }, counting) {
    let calls = 0;
    let seconds;
    const count = ({ type }) => void (calls += type === "assistant-text-delta");
    const runtime = new AgentRuntime({
      plugins: pluginsWith(plugins, { onEvent: counting ? count : noop }),
      initialMessages: Array.from({ length: history }, (_, index) => ({
        id: `message_${index}`,
        role: index % 2 ? "assistant" : "user",
        content: [{ type: "text", text: `Message ${index}.` }],
        createdAt: 0,
      })),
      model: {
        async *stream() {
          const start = cpuSeconds();
          for (let sent = 0; sent < deltas; sent++) yield { type: "text-delta", text: "x" };
          seconds = cpuSeconds() - start;
          yield { type: "finish", reason: "stop" };
        },
      },
    });
    const result = await runtime.run("Go.");
    assert.deepEqual([result.outputText.length, result.messages.length], [deltas, history + 2]);
    if (counting) assert.equal(calls, plugins * deltas);
    return seconds / deltas;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { work, prepare, ...sizes } = JSON.parse(line);
  if (prepare) {
    await works[work](sizes, true);
    for (const end = performance.now() + WARM_UP_MS; performance.now() < end; ) await works[work](sizes, false);
  }
  console.log(await works[work](sizes, false));
}
