// Runs Python plugins inside Cline. Written by `cline-hooks plugin export`; its settings are in package.json.
//
// Cline goes on without a plugin that throws or is late. So nothing here throws at it, every wait ends before
// Cline's own would, and a failure becomes the answer that lets the least through.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const here = (path) => fileURLToPath(new URL(".", import.meta.url)) + path;
const { name, clineHooks: settings } = JSON.parse(readFileSync(here("package.json"), "utf8"));
const can = (capability) => settings.capabilities.includes(capability);

// In milliseconds. Cline allows 4 s for setup, 3 s for a hook, and 60 s for a command, rule or builder.
const LIMITS = { setup: 3500, hook: 2500, contribution: 55_000, close: 1000, margin: 2000 };

class Late extends Error {}

function within(milliseconds, promise) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Late(`Python gave no answer within ${milliseconds / 1000} s.`)), milliseconds);
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

function encode(message) {
  return JSON.stringify(message, function (key, value) {
    const raw = this[key];
    if (raw instanceof Error) return { name: raw.name, message: raw.message };
    return raw instanceof Uint8Array || raw instanceof ArrayBuffer ? Buffer.from(raw).toString("base64") : value;
  });
}

/** One Python process, spoken to in JSON Lines. */
class Child {
  isReady = false;
  lost;
  #process;
  #open = new Map();
  #count = 0;
  #sent = {};

  constructor(ctx) {
    const python = process.env.CLINE_HOOKS_PYTHON || settings.python;
    const workspace = { ...ctx.workspaceInfo, rootPath: ctx.workspaceInfo?.rootPath ?? ctx.cwd ?? process.cwd() };
    const sessionId = ctx.session?.sessionId ?? "";
    // The fourth pipe carries nothing: the child dies when it closes, however this process ends.
    this.#process = spawn(python, ["-P", "-u", "-m", "cline_hooks.external.export.guest"], {
      cwd: workspace.rootPath,
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    });
    this.ended = new Promise((resolve) => {
      const end = (why) => resolve(this.kill(why));
      this.#process.on("error", (error) => end(`Python did not start (${error.message}). Set CLINE_HOOKS_PYTHON.`));
      this.#process.on("exit", (code, signal) => end(`${python} ended with ${signal ?? `status ${code}`}.`));
    });
    for (const pipe of this.#process.stdio) pipe.on("error", () => {}); // The exit says more.
    createInterface(this.#process.stderr).on("line", (line) => ctx.logger?.log(line));
    createInterface(this.#process.stdout).on("line", (line) => {
      try {
        const message = JSON.parse(line);
        if (message.method === "steer") ctx.emitEvent?.("steer_message", { sessionId, prompt: message.params.text });
        else this.#take(message);
      } catch (error) {
        this.kill(`Python wrote something that is not a message (${error.message}).`);
      }
    });
    // A bundled plugin goes by its name.
    const paths = settings.paths.map((path) => (path.includes("/") ? here(path) : path));
    const facts = { paths, session_id: sessionId, client: ctx.client ?? null, workspace };
    this.ready = this.request("setup", facts).then(
      () => (this.isReady = true),
      (error) => this.kill(error.message),
    );
  }

  /** `lanes` are lists of messages, each sent as how much of the last one to keep and what to add. */
  request(method, params, { lanes = {}, onItem, signal } = {}) {
    const id = ++this.#count;
    const cancel = () => this.#send({ method: "cancel", params: { id } });
    return new Promise((resolve, reject) => {
      if (this.lost) throw new Error(this.lost);
      if (signal?.aborted) throw new Error("The call was aborted.");
      const sent = { ...this.#sent };
      const growths = {};
      for (const [lane, messages] of Object.entries(lanes)) {
        sent[lane] = messages.map(encode);
        let keep = 0;
        while (keep < messages.length && sent[lane][keep] === this.#sent[lane]?.[keep]) keep++;
        growths[lane] = { keep, add: messages.slice(keep) };
      }
      this.#send({ id, method, params: { ...params, lanes: growths } });
      this.#sent = sent;
      this.#open.set(id, { resolve, reject, onItem });
      signal?.addEventListener?.("abort", cancel);
    }).finally(() => signal?.removeEventListener?.("abort", cancel));
  }

  /** End the process with its own children, and fail all that it has not answered. */
  kill(why) {
    if (this.lost) return;
    this.lost = why;
    for (const { reject } of this.#open.values()) reject(new Error(why));
    this.#open.clear();
    try {
      process.kill(-this.#process.pid, "SIGKILL");
    } catch {
      // It has gone already, or never started.
    }
    this.#process.stdio[3].destroy();
  }

  #send(message) {
    this.#process.stdin.write(`${encode(message)}\n`);
  }

  #take(message) {
    const request = this.#open.get(message.id);
    if ("item" in message) return request?.onItem?.(message.item);
    this.#open.delete(message.id);
    if (!message.error) return request?.resolve(message.result);
    this.#sent = {}; // Its messages may not have been read, so the next ones cannot build on them.
    request?.reject(new Error(message.error.problem));
  }
}

/** The Python side of a session, through however many children that takes. */
class Guest {
  #child;
  #isClosed = false;

  constructor(ctx) {
    this.ctx = ctx;
  }

  child() {
    if (this.#isClosed) throw new Error("The session has ended.");
    if (this.#child?.lost) this.ctx.logger?.log(`${this.#child.lost} Starting anew, without the plugins' state.`);
    if (!this.#child || this.#child.lost) this.#child = new Child(this.ctx);
    return this.#child;
  }

  async ask(limit, method, params, options) {
    const child = this.child();
    let isLate = false;
    try {
      return await within(limit, child.ready.then(() => isLate || child.request(method, params, options)));
    } catch (error) {
      isLate = error instanceof Late;
      // One that is still starting may yet serve the next call.
      if (isLate && child.isReady) child.kill(error.message);
      throw error;
    }
  }

  async close() {
    this.#isClosed = true;
    const child = this.#child;
    if (child?.isReady) await within(LIMITS.close, child.request("close", {})).catch(() => {});
    child?.kill("The session has ended.");
    await child?.ended;
  }
}

let guest;
/** Why a rule or builder failed. Neither can stop a run, so the next model hook does. */
let unreported;
/** The calls of our tools that failed. Throwing would say so too, but Cline disables a plugin for five throws. */
const failedCalls = new Set();

/** The result of `work`, or else what `fallback` makes of the reason that there is none. */
async function orElse(fallback, work) {
  try {
    return (await work()) ?? undefined;
  } catch (error) {
    const reason = `The plugin package "${name}" failed: ${error.message}`;
    guest?.ctx.logger?.log(reason);
    return fallback(reason);
  }
}

const wants = (hook, parameter) => settings.hooks[hook].includes(parameter);
const failure = (error) => ({ output: { error }, isError: true });
const stop = (reason) => ({ stop: true, reason });
const ignore = () => undefined;

/** Ask the plugins' `hook`, if they have it. The history goes along only if one of them can look at it. */
function fire(hook, { messages, ...snapshot }, params = {}, lanes = {}) {
  if (!settings.hooks[hook]) return undefined;
  if (wants(hook, "snapshot") || hook === "after_run" || settings.hooks.on_event) lanes.history = messages;
  return guest.ask(LIMITS.hook, hook, { snapshot, ...params }, { lanes });
}

function callOf(hook, { tool, toolCall, input = null }) {
  const definition = settings.hooks[hook] && wants(hook, "tool") ? tool : {};
  return { tool: { ...definition, name: toolCall.toolName }, call_id: toolCall.toolCallId, input };
}

function stopIfUnreported() {
  const reason = unreported;
  unreported = undefined;
  return reason && stop(reason);
}

const isShaped = can("rules") || can("messageBuilders");
const { hooks: has } = settings;
const hooks = {
  beforeRun: has.before_run && (({ snapshot }) => orElse(stop, () => fire("before_run", snapshot))),

  beforeModel:
    (has.before_model || isShaped) &&
    (({ snapshot, request: { messages, systemPrompt, tools, options } }) =>
      stopIfUnreported() ??
      orElse(stop, () =>
        fire("before_model", snapshot, { request: { systemPrompt, tools, options } }, { request: messages }),
      )),

  afterModel:
    (has.after_model || isShaped) &&
    (({ snapshot, assistantMessage: message, finishReason: reason }) =>
      stopIfUnreported() ?? orElse(stop, () => fire("after_model", snapshot, { message, reason }))),

  beforeTool:
    has.before_tool &&
    ((context) =>
      orElse(
        (reason) => ({ skip: true, reason }),
        () => fire("before_tool", context.snapshot, callOf("before_tool", context)),
      )),

  afterTool:
    (has.after_tool || can("tools")) &&
    ((context) =>
      orElse(
        (reason) => ({ result: failure(`The tool's output was withheld. ${reason}`) }),
        async () => {
          const { snapshot, toolCall, startedAt, endedAt, durationMs } = context;
          const hasFailed = failedCalls.delete(toolCall.toolCallId);
          const result = hasFailed ? { ...context.result, isError: true } : context.result;
          const params = { ...callOf("after_tool", context), result, timing: { startedAt, endedAt, durationMs } };
          return { ...(hasFailed && { result }), ...(await fire("after_tool", snapshot, params)) };
        },
      )),

  afterRun:
    has.after_run &&
    (({ snapshot, result }) => orElse(ignore, () => fire("after_run", snapshot, { result: bare(result) }))),

  onEvent:
    has.on_event &&
    (({ snapshot, accumulatedText, result, ...event }) =>
      settings.events?.includes(event.type) === false
        ? undefined
        : orElse(ignore, () => fire("on_event", snapshot, { event: { ...event, result: bare(result) } }))),
};

/** A run's result without its messages, which are the snapshot's. */
const bare = (result) => result && { ...result, messages: undefined };

function toolOf({ seconds, ...definition }) {
  const limit = seconds * 1000 + LIMITS.margin;
  async function execute(input = null, { toolCallId = "", runId, snapshot: whole, emitUpdate, signal } = {}) {
    const { messages = [], ...snapshot } = whole ?? { runId };
    const params = { snapshot, name: definition.name, call_id: toolCallId, input };
    const options = { lanes: { history: messages }, onItem: emitUpdate, signal };
    const { output, isError } = await orElse(failure, () => guest.ask(limit, "tool", params, options));
    if (isError) failedCalls.add(toolCallId);
    return output;
  }
  return { ...definition, timeoutMs: limit + LIMITS.margin, retryable: false, execute };
}

function commandOf(command) {
  const ask = (text) => guest.ask(LIMITS.contribution, "command", { name: command.name, text });
  return { ...command, handler: (text) => orElse(String, () => ask(text ?? "")) };
}

function renderRules() {
  const omit = (reason) => {
    unreported = reason;
    return "";
  };
  return orElse(omit, () => guest.ask(LIMITS.contribution, "rules", {}));
}

async function build(messages) {
  const withhold = (reason) => {
    unreported = reason;
    return [{ role: "user", content: "The conversation was withheld, because a plugin failed." }];
  };
  const ask = () => guest.ask(LIMITS.contribution, "build", {}, { lanes: { builder: messages } });
  return (await orElse(withhold, ask)) ?? messages;
}

export default {
  name,
  manifest: { capabilities: settings.capabilities },
  hooks: Object.fromEntries(Object.entries(hooks).filter(([, hook]) => hook)),

  async setup(api, ctx = {}) {
    const own = (guest = new Guest(ctx));
    ctx.onDispose?.(() => own.close());
    for (const tool of settings.tools) api.registerTool(toolOf(tool));
    for (const command of settings.commands) api.registerCommand(commandOf(command));
    if (can("rules")) api.registerRule({ id: name, content: renderRules });
    if (can("messageBuilders")) api.registerMessageBuilder({ name, build });
    await orElse(ignore, async () => void (await within(LIMITS.setup, own.child().ready)));
  },
};
