// Stands in for Cline: loads the package named by the argument, takes the steps on stdin, and prints what came of them.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { default: plugin } = await import(pathToFileURL(`${process.argv[2]}/index.js`));
const seen = { hooks: Object.keys(plugin.hooks), answers: [], log: [], emitted: [] };
const calls = { ...plugin.hooks };
const disposers = [];

await plugin.setup(
  {
    registerTool: ({ name, execute }) =>
      (calls[name] = (input) => execute(input, { toolCallId: "c1", emitUpdate: (item) => seen.emitted.push(item) })),
    registerCommand: ({ name, handler }) => (calls[`/${name}`] = handler),
    registerRule: ({ content }) => (calls.rules = content),
    registerMessageBuilder: ({ build }) => (calls.build = build),
  },
  {
    session: { sessionId: "s1" },
    logger: { log: (line) => seen.log.push(line) },
    emitEvent: (...event) => seen.emitted.push(event),
    onDispose: (disposer) => disposers.push(disposer),
  },
);

// On a busy machine a child may need longer to start than one hook may wait.
calls.untilServed = async (context) => {
  let answer;
  for (let tries = 0; tries < 20 && (!answer || answer.skip); tries++) answer = await calls.beforeTool(context);
  return answer;
};

for (const [name, argument] of JSON.parse(readFileSync(0, "utf8"))) seen.answers.push(await calls[name](argument));
for (const dispose of disposers) await dispose();
console.log(JSON.stringify(seen));
