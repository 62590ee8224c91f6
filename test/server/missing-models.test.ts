import { copyFileSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { modelsToml, scripted } from "../support/engine.js"
import { scriptedHub } from "../support/hub.js"
import { scratchFolder } from "../support/processes.js"
import { run, serve } from "../support/server.js"

const present = await scripted(["Present"])
const late = await scripted(["Late"])

describe("beside a model that is missing, one that is damaged and one that is downloading", async () => {
  const hub = await scriptedHub({ "o/m": { "m-Q4_K_M.gguf": readFileSync(late) } })
  let finishDownload = () => {}
  hub.tamper = (response, bytes, from) => {
    const half = Math.max(from, bytes.length >> 1)
    response.writeHead(from ? 206 : 200).write(bytes.subarray(from, half))
    finishDownload = () => response.end(bytes.subarray(half))
    return true
  }
  const home = scratchFolder()
  writeFileSync(join(home, "cut.gguf"), readFileSync(late).subarray(0, 100_000))
  const TOML =
    modelsToml({ coming: "hf:o/m", present, missing: "missing.gguf", refused: "hf:o/private" }) +
    modelsToml({ damaged: "cut.gguf" }, "pin = true") +
    modelsToml({ covered: "missing.gguf" }, 'fallback = "present"')
  const server = await serve(TOML, { home, env: { HF_ENDPOINT: hub.url } })
  async function ask(model) {
    const { status, body } = await server.json("/v1/completions", { model, prompt: "Hi" })
    return body.choices?.[0].text ?? `${status} ${body.error.message}`
  }

  test("the others serve, and each of those says why it does not", async () => {
    expect([await ask("present"), await ask("covered")]).toEqual(["Present", "Present"])
    expect(await ask("missing")).toMatch(
      /^503 The model missing is unavailable: .*models.missing.gguf: .*does not exist/,
    )
    expect(await ask("damaged")).toMatch(/^\d+ .*cut.gguf/)
    await expect.poll(() => ask("refused")).toMatch(/^503 The model refused is unavailable: .*o\/private/)
    await expect.poll(() => ask("coming")).toMatch(/^503 The model coming is still downloading: (49|50)% of/)
    expect(server.program.output).toMatch(/^The model missing is unavailable\. .*does not exist/m)
    const { stdout } = await run(["ps", "--url", server.url])
    expect(stdout).toMatch(/^coming is downloading: (49|50)% of .*^missing is unavailable: /ms)
  })

  test("an edit is applied, and the download goes on to serve its model", async () => {
    const downloads = () => hub.requests.filter(({ where }) => where === "storage").length
    expect(await server.edit(TOML.replace("threads", 'aliases = ["a"]\nthreads'))).toMatch(/^Applied/)
    await expect.poll(downloads).toBe(2)
    const loading = server.json("/api/generate", { model: "a" })
    finishDownload()
    expect([(await loading).body.done_reason, await ask("a")]).toEqual(["load", "Late"])
  })

  test("a file that appears is served without a restart", async () => {
    copyFileSync(late, join(home, "missing.gguf"))
    await expect.poll(() => ask("missing"), { interval: 300 }).toBe("Late")
  })
})

test("`run` shows the download of its model, and waits for no other's", async () => {
  const hub = await scriptedHub({
    "o/m": { "m-Q4_K_M.gguf": readFileSync(late) },
    "o/endless": { "e-Q4_K_M.gguf": "GGUF" },
  })
  hub.tamper = (_, bytes) => bytes.length === 4
  const home = scratchFolder()
  writeFileSync(
    join(home, "dragoman.toml"),
    `[server]\nport = 0\n${modelsToml({ endless: "hf:o/endless" })}${modelsToml({ wanted: "hf:o/m" }, 'aliases = ["an-alias"]')}`,
  )
  const { stdout, output } = await run(["run", "an-alias", "Hi"], { home, env: { HF_ENDPOINT: hub.url } })
  expect([stdout, output]).toEqual(["Late\n", expect.stringMatching(/Downloading hf:o\/m.* 100%/)])
})
