import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { Hub } from "../../src/models/hub.js"
import { dispatcherFor } from "../../src/server/dispatchers.js"
import { scripted } from "../support/engine.js"
import { scriptedHub, writeTree } from "../support/hub.js"
import { scratchFolder } from "../support/processes.js"
import { run } from "../support/server.js"

const files = { "m-Q4_K_M.gguf": readFileSync(await scripted(["Hello"])) }
const LOGIN = ".cache/huggingface/token"

/** `dragoman pull`, for a user whose home folder holds `stored`. In `env`, `~` stands for that folder. */
async function pull(repo, { stored = {}, env = {}, refusals = [] } = {}) {
  const hub = await scriptedHub({ "o/public": files, "o/gated": files }, { gated: ["o/gated"] })
  hub.refusals = refusals
  const home = scratchFolder()
  writeTree(home, stored)
  const variables = Object.entries({ HOME: "~", USERPROFILE: "~", HF_ENDPOINT: hub.url, ...env })
  const expanded = variables.map(([name, value]) => [
    name,
    value.replace(/^~(.*)/, (_, rest) => join(home, rest)),
  ])
  const { code, output } = await run(["pull", `hf:${repo}`], { env: Object.fromEntries(expanded) })
  return { code, output, requests: hub.requests }
}

describe.concurrent("a gated repository", () => {
  test.each([
    ["hf auth login", { [LOGIN]: "token" }, {}],
    ["a file that Windows PowerShell wrote", { [LOGIN]: Buffer.from("\ufefftoken\r\n", "utf16le") }, {}],
    ["HF_HOME", { "hf/token": "token\n" }, { HF_HOME: "~/hf" }],
    ["HF_TOKEN_PATH", { [LOGIN]: "expired", mine: "token" }, { HF_TOKEN_PATH: "~/mine" }],
    ["HF_TOKEN, before the login's", { [LOGIN]: "expired" }, { HF_TOKEN: "token" }],
  ])("is pulled with the token of %s, which goes to the hub alone", async (_, stored, env) => {
    const { code, requests } = await pull("o/gated", { stored, env })
    const sent = new Set(requests.map(({ where, token }) => `${where} ${token}`))
    expect([code, ...sent]).toEqual([0, "hub Bearer token", "storage undefined"])
  })

  test.each([
    [{}, {}, /gated\. Accept its terms at http\S+\/o\/gated\. To log in/],
    [{ [LOGIN]: "token" }, { HF_HUB_DISABLE_IMPLICIT_TOKEN: "1" }, /gated\..*To log in/],
    [{ [LOGIN]: "stale-secret" }, {}, /gated\..*The token in .*token is wrong or has expired/],
  ])("is refused with %j and %j, and the message says what to do", async (stored, env, message) => {
    const { code, output } = await pull("o/gated", { stored, env })
    expect([code, output]).toEqual([1, expect.stringMatching(message)])
    expect(output).not.toContain("stale-secret")
  })
})

test("a login that has expired does not keep a public repository from being pulled", async () => {
  const { code, requests } = await pull("o/public", { stored: { [LOGIN]: "expired" } })
  expect([code, requests.filter(({ token }) => token).length]).toEqual([0, 1])
})

test.each([{}, { HF_TOKEN: "token" }])(
  "a mistyped repository is not found, or private, with %j",
  async (env) => {
    expect(await pull("o/pubilc", { env })).toMatchObject({
      code: 1,
      output: expect.stringMatching(/o\/pubilc \(HTTP 40[14]\): not found, or private/),
    })
  },
)

describe.concurrent("a busy hub", () => {
  test.each([
    [429, { ratelimit: '"api";r=0;t=2' }, 2],
    [429, { "retry-after": "2" }, 2],
    [503, { ratelimit: '"api";r=499;t=290' }, 1],
  ])("that answers %i with %j is waited for", async (status, headers, seconds) => {
    expect(await pull("o/public", { refusals: [[status, headers]] })).toMatchObject({
      code: 0,
      output: expect.stringContaining(`(HTTP ${status}). Trying again in ${seconds} s.`),
    })
  })

  test.each([
    ["goes on refusing", "0.01", 5],
    ["asks for an hour", "3600", 1],
  ])("that %s ends the pull", async (_, wait, tries) => {
    const refusals = Array(9).fill([429, { "retry-after": wait }])
    const { code, output, requests } = await pull("o/public", { refusals })
    expect([code, output, requests.length]).toEqual([1, expect.stringContaining("too many requests"), tries])
  })

  test("is not waited for once the download is cancelled", async () => {
    const [{ url, refusals }, cancel] = [await scriptedHub({}), new AbortController()]
    refusals.push([429, { "retry-after": "300" }])
    const hub = new Hub(
      { HF_ENDPOINT: url, HF_HOME: scratchFolder() },
      {
        dispatcherFor: (origin) => dispatcherFor(origin, 1000),
        signal: cancel.signal,
        onBusy: () => cancel.abort(),
      },
    )
    await expect(hub.list("o/m")).rejects.toThrow("cancelled")
  })
})
