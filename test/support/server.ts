import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { afterAll } from "vitest"
import { CLI, Program, scratchFolder } from "./processes.js"

const started: Program[] = []
const { DRAGOMAN_COVERAGE } = process.env
const coverage = DRAGOMAN_COVERAGE && { NODE_V8_COVERAGE: join(DRAGOMAN_COVERAGE, "processes") }

async function end(program: Program) {
  // Node writes its coverage as it exits, so it needs an orderly stop.
  if (coverage) await Promise.race([program.stop(), sleep(3000, undefined, { ref: false })])
  await program.stop("SIGKILL")
}
afterAll(() => Promise.all(started.map(end)))

/** Runs the built command line, as a user would. */
export function dragoman(args, { home = scratchFolder(), env = {}, cwd = undefined } = {}) {
  const program = new Program(
    process.execPath,
    [CLI, ...args],
    { DRAGOMAN_HOME: home, ...coverage, ...env },
    cwd,
  )
  started.push(program)
  return program
}

export async function run(args, { input = "", ...options } = {}) {
  const program = dragoman(args, options)
  let stdout = ""
  program.child.stdout.on("data", (text) => {
    stdout += text
  })
  program.child.stdin.end(input)
  return { code: await program.exited, output: program.output, stdout }
}

/** `dragoman serve` on a free port, with this configuration. */
export async function serve(toml = "", { args = [], home = scratchFolder(), env = {} } = {}) {
  if (toml) writeFileSync(join(home, "dragoman.toml"), toml)
  const program = dragoman(["serve", "--port", "0", ...args], { home, env })
  const [, url] = await program.until(() => /listening on (\S+)\n.*Try/s.exec(program.output))
  const request = (path, body, headers = {}, signal = undefined) =>
    fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: { "content-type": "application/json", ...headers },
      body: typeof body === "object" && !ArrayBuffer.isView(body) ? JSON.stringify(body) : body,
      signal,
    })
  return {
    url,
    home,
    program,
    request,
    /** The log's lines so far, one for each request. */
    log: () => [...program.output.matchAll(/^\{.*\}$/gm)].map(([line]) => JSON.parse(line)),
    /** Writes a new configuration, and gives what the server said to it. */
    async edit(next) {
      const from = program.output.length
      writeFileSync(join(home, "dragoman.toml"), next)
      return (
        await program.until(() => /^(Applied|The change is refused).*/m.exec(program.output.slice(from)))
      )[0]
    },
    async json(path, body = undefined, headers = {}) {
      const response = await request(path, body, headers)
      const losses = JSON.parse(response.headers.get("x-dragoman-losses") ?? "[]")
      return { status: response.status, headers: response.headers, losses, body: await response.json() }
    },
  }
}
