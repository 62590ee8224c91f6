import { execFile } from "node:child_process"
import { readFileSync, writeFileSync } from "node:fs"
import { delimiter, join } from "node:path"
import { promisify } from "node:util"
import { describe, expect, test } from "vitest"
import which from "which"
import { variablesOf } from "../../src/clients/assistants/assistant.js"
import { ASSISTANTS } from "../../src/clients/assistants/index.js"
import { EDITORS } from "../../src/clients/editors.js"
import { connectionGuides } from "../../src/clients/index.js"
import { shellOn } from "../../src/clients/shells/index.js"
import { posix } from "../../src/clients/shells/posix.js"
import { powershell } from "../../src/clients/shells/powershell.js"
import { installProgram, ON_WINDOWS, scratchFolder } from "../support/processes.js"
import { scriptedProvider } from "../support/provider.js"

// Printed commands are run in each shell that this machine has. The shells that it lacks are skipped.

const TEXT = `it's ‘a’ $(echo x) \`y\` \\ #: {env:HOME} & %PATH% é\n\u007f- z`
const SHELLS = [
  { name: "sh", shell: posix, program: ON_WINDOWS ? undefined : "sh" },
  { name: "PowerShell 7", shell: powershell, program: "pwsh" },
  { name: "Windows PowerShell", shell: powershell, program: "powershell" },
  // This mode passes arguments as 5.1 does, except for those that hold a backslash and then a double quote.
  { name: "PowerShell 7 in its legacy mode", shell: powershell, program: "pwsh", isLegacy: true },
]
const provider = await scriptedProvider()

/** Prints its arguments and its environment, in ASCII, which every code page leaves alone. */
const REPORTER = `const report = JSON.stringify({ args: process.argv.slice(2), env: process.env })
console.log(encodeURIComponent(report))`

function installReporter(folder, name) {
  installProgram(folder, name, REPORTER)
  // PowerShell prefers the script that npm installs for it.
  writeFileSync(join(folder, `${name}.ps1`), `& '${process.execPath}' "$PSScriptRoot/${name}.cjs" $args`)
}

describe.each(SHELLS)("in $name", ({ shell, program, isLegacy }) => {
  const path = program && which.sync(program, { nothrow: true })
  const text = isLegacy ? TEXT : `"${TEXT}"`

  async function runIn(HOME, script) {
    const mode = isLegacy ? "$PSNativeCommandArgumentPassing = 'Legacy'\n" : ""
    const encoded = Buffer.from(mode + script, "utf16le").toString("base64")
    const args =
      shell === posix
        ? ["-c", script]
        : ["-NoProfile", "-ExecutionPolicy", "Bypass", "-EncodedCommand", encoded]
    const env = {
      ...{ HOME, USERPROFILE: HOME, PATH: HOME + delimiter + process.env.PATH, PATHEXT: process.env.PATHEXT },
      ...{ POWERSHELL_TELEMETRY_OPTOUT: "1", DRAGOMAN_API_KEY: "the key" },
    }
    return (await promisify(execFile)(path, args, { env })).stdout
  }

  async function reportOf(command, script) {
    const HOME = scratchFolder()
    installReporter(HOME, command)
    return { HOME, ...JSON.parse(decodeURIComponent(await runIn(HOME, script))) }
  }

  test.skipIf(!path).each(Object.keys(ASSISTANTS).filter((id) => !(id in EDITORS)))(
    "the printed script runs %s with launch's arguments, variables and files, whatever the model's name",
    async (id) => {
      const connection = { url: "http://127.0.0.1:1/a'b", model: text, contextSize: 40_000, needsKey: true }
      const { command, keyVariable } = ASSISTANTS[id]
      const guide = connectionGuides(connection, shell).find((one) => one.id === id)
      const { HOME, args, env } = await reportOf(command, guide.text)
      const setup = ASSISTANTS[id].setup(connection)
      const spell = (word) => (typeof word === "string" ? word : `${HOME}/.${id}-dragoman/${word.file}`)
      expect(args).toEqual((setup.args ?? []).map(spell))
      // Windows PowerShell removes a variable that is set to nothing.
      for (const [name, value] of variablesOf(setup))
        expect([name, env[name] ?? ""]).toEqual([name, spell(value)])
      expect(env[keyVariable]).toBe("the key")
      for (const [file, content] of Object.entries(setup.files ?? {}))
        expect(readFileSync(spell({ file }), "utf8").trimEnd()).toBe(content)
      if (setup.home) {
        const { variable, folder, settings } = setup.home
        expect(JSON.parse(readFileSync(join(env[variable], folder, "settings.json"), "utf8"))).toEqual(
          settings,
        )
      }
    },
  )

  test.skipIf(!path)("a path, a model's source and any other text each stay one argument", async () => {
    const words = ["--config", "C:\\Users\\O'Neil Jr\\a.toml", "hf:a/b-1.5:Q4_K_M", "--", "@a,b", "1kb", TEXT]
    const { args } = await reportOf("report", ["report", ...words.map(shell.word)].join(" "))
    expect(args).toEqual(words)
  })

  const canPost = path && (shell !== posix || which.sync("curl", { nothrow: true }))
  test.skipIf(!canPost)("a printed request arrives with its body and its key", async () => {
    provider.reply = { status: 200, body: { answer: "Paris" } }
    const body = { model: text, messages: [{ role: "user", content: "Hi" }] }
    const command = shell.post(
      `${provider.url}/v1/chat/completions`,
      JSON.stringify(body),
      "DRAGOMAN_API_KEY",
    )
    expect(await runIn(scratchFolder(), command)).toContain("Paris")
    expect(provider.last).toMatchObject({ body, headers: { authorization: "Bearer the key" } })
  })
})

test("commands are written for PowerShell on Windows, except in Git Bash", () => {
  const shells = [shellOn("win32"), shellOn("win32", { SHELL: "/usr/bin/bash" }), shellOn("darwin")]
  expect(shells).toEqual([powershell, posix, posix])
})
