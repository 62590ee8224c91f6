import { createApp } from "dragoman"
import { describe, expect, test } from "vitest"
import { helpOf, runProgram } from "./observe.js"
import { sealingProvider } from "./provider.js"
import { RELEASES } from "./releases.js"

const provider = await sealingProvider()

describe.each(RELEASES)("written for release $name", (release) => {
  test("a program that uses the library compiles, and prints what it did then", async () => {
    expect(await runProgram(release, provider.url)).toMatchObject(release.json("program-output.json"))
  })

  test("a configuration may use every preset, quirk value and tool format", async () => {
    const config = release.config("every-value", provider.url)
    const app = createApp({ config, env: release.json("config/environment.json") })
    const { data } = await (await app.request("/v1/models")).json()
    expect(data).toHaveLength(config.match(/provider = /g).length)
  })

  test.each(release.json("commands.json"))(
    "dragoman $command keeps its arguments, flags and choices",
    async ({ command, required, subcommands, accepts }) => {
      const now = await helpOf(command)
      expect(now.subcommands).toEqual(expect.arrayContaining(subcommands))
      expect(now.accepts).toEqual(expect.arrayContaining(accepts))
      expect(now.required).toBeLessThanOrEqual(required)
    },
  )
})
