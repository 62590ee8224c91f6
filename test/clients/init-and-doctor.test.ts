import { readFileSync, statSync, truncateSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { parseConfig } from "../../src/config/config.js"
import { modelsToml, random } from "../support/engine.js"
import { TOOLS_TEMPLATE } from "../support/models.js"
import { freePort, scratchFolder } from "../support/processes.js"
import { listen } from "../support/provider.js"
import { run } from "../support/server.js"

test("init replaces a configuration only when told to, keeps the old one, and writes no key", async () => {
  const options = { home: scratchFolder(), env: { GROQ_API_KEY: "secret-value", XAI_API_KEY: " " } }
  const path = join(options.home, "dragoman.toml")
  writeFileSync(path, "# mine")
  writeFileSync(`${path}.bak`, "# older")
  expect(await run(["init"], options)).toMatchObject({
    code: 1,
    output: expect.stringContaining("exists already"),
  })
  expect(await run(["init", "--force"], options)).toMatchObject({ code: 0 })
  const [written, ...kept] = ["", ".bak", ".bak2"].map((end) => readFileSync(path + end, "utf8"))
  expect([kept, written.includes("secret-value")]).toEqual([["# older", "# mine"], false])
  expect([...parseConfig(written, "", options.env).providers.keys()]).toEqual(["groq"])
})

test("doctor finds every fault in one run, says what to do about each, and shows no key", async () => {
  const url = await listen(({ headers }, response) => {
    const known = headers.authorization === "Bearer right-key"
    const body = known
      ? { data: [{ id: "there" }] }
      : { error: { message: `Bad key ${headers.authorization}` } }
    response.writeHead(known ? 200 : 401).end(JSON.stringify(body))
  })
  const provider = (name, base, variable) =>
    `[providers.${name}]\nprotocol = "openai-chat"\nbase_url = "${base}/v1"\napi_key_env = "${variable}"\n`
  const [good, plain, cut] = await Promise.all([random({ template: TOOLS_TEMPLATE }), random(), random()])
  truncateSync(cut, statSync(cut).size - 1000)
  const home = scratchFolder()
  const toml = [
    modelsToml({ good, cut, lost: "lost.gguf", later: "hf:owner/repo:Q4_K_M" }),
    modelsToml({ huge: plain }, "context = 100000000\nparallel = 64"),
    modelsToml({ undrafted: good }, 'draft = "gone.gguf"'),
    modelsToml({ misdrafted: good }, `draft = '${plain}'`),
    '[models.typo]\nprovider = "fine"\n',
    provider("fine", url, "RIGHT"),
    provider("locked", url, "WRONG"),
    provider("keyless", url, "UNSET"),
    provider("down", `http://127.0.0.1:${await freePort()}`, "RIGHT"),
  ]
  writeFileSync(join(home, "dragoman.toml"), toml.join(""))
  const { code, output } = await run(["doctor"], { home, env: { RIGHT: "right-key", WRONG: "wrong-key" } })
  for (const line of [
    /^ok +engine: llama.cpp/m,
    /^FAIL +configuration: the environment variable UNSET is not set\n +→ Set it/m,
    /^ok +model good: needs about .*\nok +model good: .* tool format is hermes/m,
    /^FAIL +model cut: .*\n +→ Correct its gguf/m,
    /^FAIL +model lost: .*lost.gguf does not exist/m,
    /^warn +model later: .*\n +→ .*dragoman pull hf:owner\/repo:Q4_K_M/m,
    /^FAIL +model huge: needs about .*\n +→ Lower its context/m,
    /^warn +model huge: was trained for 4096/m,
    /^warn +model huge: .* no known tool format.*\n +→ .*tool_format/m,
    /^FAIL +model undrafted: .*gone.gguf does not exist\n +→ Set its draft/m,
    /^FAIL +model misdrafted: .*holds no multi-token prediction.*\n +→ Set its draft/m,
    /^ok +provider fine .*lists 1 model\nwarn +model typo: .*\n +→ .*there/m,
    /^FAIL +provider locked .*\n +→ Put a valid key/m,
    /^FAIL +provider down .*\n +→ Check its base_url/m,
    /^Failures: 8\./m,
  ])
    expect(output).toMatch(line)
  expect([code, /right-key|wrong-key/.test(output)]).toEqual([1, false])
})
