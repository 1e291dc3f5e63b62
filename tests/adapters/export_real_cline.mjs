// Runs one prompt in the real Cline, in the current folder. The arguments: where it is installed, and the model's URL.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [prefix, baseUrl] = process.argv.slice(2);
const folder = `${prefix}/node_modules/@cline/core`;
const { exports } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
const { ClineCore } = await import(pathToFileURL(`${folder}/${exports["."].import}`));

const lines = [];
const keep = (line) => lines.push(line);
const logger = { debug() {}, log: keep, error: keep };
const cline = await ClineCore.create({ backendMode: "local", logger });
try {
  const { result } = await cline.start({
    prompt: "go",
    interactive: false,
    config: {
      providerId: "openai-compatible",
      modelId: "small",
      apiKey: "unused",
      baseUrl,
      cwd: process.cwd(),
      workspaceRoot: process.cwd(),
      systemPrompt: "You are being tested.",
      logger,
      enableTools: true,
      enableSpawnAgent: false,
      enableAgentTeams: false,
    },
  });
  console.log(JSON.stringify({ text: result?.text, log: lines }));
} finally {
  await cline.dispose();
}
process.exit(0);
