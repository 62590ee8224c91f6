import { execFile } from "node:child_process"
import { existsSync, writeFileSync } from "node:fs"
import { delimiter, dirname, join } from "node:path"
import { promisify } from "node:util"
import { afterAll, expect } from "vitest"
import { modelsToml, scripted, user } from "../support/engine.js"
import { PEERS, Program, ROOT, scratchFolder } from "../support/processes.js"
import { chatAnswer, scriptedProvider } from "../support/provider.js"

export const NODES = { "this Node": dirname(process.execPath), "Node 24": join(PEERS, "node/bin") }
export const INSTALL_MS = 600_000

const provider = await scriptedProvider()
provider.reply = chatAnswer()
export const PROVIDER = `[providers.p]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"\n`
export const LOCAL_MODEL = modelsToml({ local: await scripted(["Local", " answer"]) })

const programs = []
afterAll(() => Promise.all(programs.map((program) => program.stop("SIGKILL"))))

/** npm keeps the environment, since that is where its registry is set. What it installs gets none of it. */
export function npmEnvironment(bin) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_(local_)?prefix)/.test(name),
  )
  return { ...Object.fromEntries(inherited), PATH: bin + delimiter + process.env.PATH }
}

export async function npm(args, cwd, bin = NODES["this Node"]) {
  return (await promisify(execFile)("npm", args, { cwd, env: npmEnvironment(bin) })).stdout
}

/** Installs the package in an empty folder. */
export async function install(source, bin, ...flags) {
  const folder = scratchFolder()
  writeFileSync(join(folder, "package.json"), '{"type": "module"}')
  await npm(["install", "--no-audit", "--no-fund", "--prefer-offline", ...flags, source], folder, bin)
  function start(command, args, toml = "") {
    const home = scratchFolder()
    writeFileSync(join(home, "dragoman.toml"), toml)
    programs.push(new Program(command, args, { PATH: bin, DRAGOMAN_HOME: home }, folder))
    return programs.at(-1)
  }
  return {
    folder,
    start,
    serve: (toml) => start(join(folder, "node_modules/.bin/dragoman"), ["serve", "--port", "0"], toml),
  }
}

export async function answerOf(program, model) {
  const [, url] = await program.until(() => /listening on (\S+)\n/.exec(program.output))
  const reply = await fetch(`${url}/v1/messages`, {
    method: "POST",
    body: JSON.stringify({ model, messages: [user("Hi")] }),
  })
  return { url, text: (await reply.json()).content[0].text }
}

const USER_CODE = `
import { AnthropicAdapter, BaseAdapter, createApp, fold, GeminiAdapter, type InternalRequest, Losses } from "dragoman"
import { OllamaAdapter, OpenAIChatAdapter, OpenAIResponsesAdapter, ProxyError, type Route } from "dragoman"
import { Hono } from "hono"

abstract class Mine extends BaseAdapter {
  readonly routes: Route[] = [{ method: "POST", path: "/mine", action: "generate" }]
}
const body = { model: "p/m", messages: [{ role: "user", content: "Hi" }] }
const request: InternalRequest = new AnthropicAdapter().parseRequest({ body })
// @ts-expect-error The types are real ones, and no any.
const wrong: number = new Losses().list()
// Bodies are plain JSON objects: a program may read any field, and needs no vendor's SDK.
const losses = new Losses()
const response = fold([{ type: "start" }, { type: "end" }])
for (const Adapter of [AnthropicAdapter, GeminiAdapter, OllamaAdapter, OpenAIChatAdapter, OpenAIResponsesAdapter]) {
  const adapter = new Adapter()
  const fields: unknown[] = [
    adapter.formatRequest(request, { model: "m" }, losses).body.anyField,
    adapter.formatResponse(response, request, { losses }).anyField,
    adapter.createErrorResponse(new ProxyError("internal", "Broken")).body.anyField,
  ]
}
const app = new Hono().route("/llm", createApp({ config: ${JSON.stringify(PROVIDER)} }))
const reply = await app.request("/llm/v1/messages", { method: "POST", body: JSON.stringify(body) })
console.log(Mine.name, request.model, wrong, await reply.text())
`

/** Checks a full install: a local model, the inspector, and a TypeScript program that uses the library. */
export async function checkInstall(source, bin) {
  const { folder, start, serve } = await install(source, bin)
  const { url, text } = await answerOf(serve(LOCAL_MODEL), "local")
  expect(text).toBe("Local answer")
  expect(await (await fetch(url)).text()).toMatch(/<title>Dragoman<\/title>.*<script>.*Playground/s)

  writeFileSync(join(folder, "user.ts"), USER_CODE)
  const compiler = [
    join(ROOT, "node_modules/typescript/bin/tsc"),
    "user.ts",
    "--strict",
    "--skipLibCheck",
    "false",
    "--module",
    "nodenext",
    "--target",
    "es2022",
  ]
  const tsc = start(process.execPath, compiler)
  expect([await tsc.exited, tsc.output]).toEqual([0, ""])
  const run = start(join(bin, "node"), ["user.js"])
  expect([await run.exited, run.output]).toEqual([
    0,
    expect.stringMatching(/^Mine p\/m \[\] .*"text":"Hello"/),
  ])
  for (const devDependency of ["wrangler", "openai", "@anthropic-ai/sdk", "@google/genai", "ollama"])
    expect(existsSync(join(folder, "node_modules", devDependency)), devDependency).toBe(false)
}
