import { copyFileSync, mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect } from "vitest"
import { Program, ROOT, scratchFolder } from "../support/processes.js"
import { run } from "../support/server.js"

// What a user's script can see of a build. The recorder saves it, and the tests look for it in later builds.

/** A command's flags, subcommands and choices, and how many arguments it requires, from its `--help`. */
export async function helpOf(command) {
  const { stdout } = await run([...command, "--help"])
  const [own, subcommands = ""] = stdout.split("\nCommands:")
  const all = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found)
  const entries = own.split(/\n {2}(?=\S)/).slice(1)
  return {
    required: own.split("\n")[0].split("<").length - 1,
    subcommands: all(subcommands, /^ {2}(?!help)(\w+)/gm),
    accepts: entries.flatMap((entry) => {
      const [, short, name, value] = /^(?:(-\w), )?(\S+)( <)?/.exec(entry)
      const flags = name.startsWith("-") ? [short, value ? `${name} VALUE` : name].filter(Boolean) : []
      const choices = all(entry.split("(choices:")[1] ?? "", /"(.+?)"/g)
      return [...flags, ...choices.map((choice) => (flags.length > 0 ? `${name} ${choice}` : choice))]
    }),
  }
}

/** The dotted paths of a JSON value's fields, as in `choices.0.message.content`. */
export function fieldsOf(value, path = []) {
  if (typeof value !== "object" || value === null) return [path.join(".")]
  const entries = Array.isArray(value) ? Object.entries(value.slice(0, 1)) : Object.entries(value)
  return entries.flatMap(([key, member]) => fieldsOf(member, [...path, key]))
}

const PROMISED_HEADERS =
  /^(content-type|retry-after|request-id|x-request-id|x-dragoman-.*|access-control-allow-origin)$/

/** Sends a request, and gives the reply's status, headers and field names. */
export async function replyTo(url, { method, path, headers, body }) {
  const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) })
  const text = await response.text()
  const promised = [...response.headers].filter(([name]) => PROMISED_HEADERS.test(name))
  const varies = (name) => /request-id|retry-after/.test(name)
  return {
    status: response.status,
    headers: Object.fromEntries(promised.map(([name, value]) => [name, varies(name) ? "any" : value])),
    fields: response.headers.get("content-type") === "application/json" ? fieldsOf(JSON.parse(text)) : [],
  }
}

export async function metricNames(server, headers) {
  const text = await (await server.request("/metrics", undefined, headers)).text()
  return [...text.matchAll(/^# TYPE (.*)/gm)].map(([, nameAndType]) => nameAndType)
}

async function getAs(key, url) {
  return fetch(url, { headers: { authorization: `Bearer ${key}` } })
}

/** Keys that a release added at run time are listed as they were, and get the status that they got. */
export async function expectKeys(url, keys = []) {
  const { keys: now } = await (await getAs("dummy", `${url}/admin/keys`)).json()
  for (const { secret, status, listed } of keys) {
    expect(now.find(({ name }) => name === listed.name)).toMatchObject(listed)
    expect((await getAs(secret, `${url}/v1/models`)).status).toBe(status)
  }
}

/** A chain of responses that a release stored for the admin's key reads as it did. */
export async function expectResponses(url, { responses, items }) {
  const get = async (path) => (await getAs("dummy", `${url}/v1/responses/${path}`)).json()
  for (const response of responses) expect(await get(response.id)).toMatchObject(response)
  expect(await get(`${responses.at(-1).id}/input_items`)).toMatchObject(items)
}

async function node(args, folder) {
  const program = new Program(process.execPath, args, {}, folder)
  if ((await program.exited) !== 0) throw new Error(program.output)
  return program.output
}

/** Compiles a release's program against this build's declarations, runs it, and gives what it printed. */
export async function runProgram(release, providerUrl) {
  const folder = scratchFolder()
  mkdirSync(join(folder, "node_modules"))
  symlinkSync(ROOT, join(folder, "node_modules/dragoman"), "junction")
  symlinkSync(join(ROOT, "node_modules/hono"), join(folder, "node_modules/hono"), "junction")
  copyFileSync(release.path("program.ts"), join(folder, "program.mts"))
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc")
  await node([tsc, "program.mts", "--strict", "--module", "nodenext", "--target", "es2022"], folder)
  return JSON.parse(await node(["program.mjs", providerUrl], folder))
}
