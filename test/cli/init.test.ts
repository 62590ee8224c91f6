import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test, vi } from "vitest"
import { findModel, isCatalogued } from "../../src/catalog/index.js"
import { checkNames } from "../../src/cli/check-names.js"
import { chooseDefault, recommend } from "../../src/cli/init/choose-default.js"
import { draftConfig } from "../../src/cli/init/draft.js"
import { PROVIDER_MODELS } from "../../src/cli/init/provider-models.js"
import { summarizeInit } from "../../src/cli/init/summary.js"
import { parseConfig } from "../../src/config/config.js"
import { PRESETS } from "../../src/config/presets.js"
import { DEFAULT_MODEL, STARTER_MODEL } from "../../src/models/default-models.js"
import { random, scripted, user } from "../support/engine.js"
import { ollamaModel, scriptedHub, writeTree } from "../support/hub.js"
import { TOOLS_TEMPLATE } from "../support/models.js"
import { scratchFolder } from "../support/processes.js"
import { pathWithNvidia } from "../support/releases.js"
import { run, serve } from "../support/server.js"

// The engine's process is the one of the build.
vi.mock("../../src/built.js", () => ({
  builtFile: (name) => new URL(`../../dist/src/cli/${name}`, import.meta.url),
}))

const GIB = 2 ** 30
const card = (gib) => ({ kind: "cuda", names: [], memory: gib * GIB, unified: false })
const shared = (kind, gib) => ({ kind, names: [], memory: gib * GIB, unified: true })
const machineWith = (cores, gib, gpu = undefined) => ({ cores, memory: gib * GIB, gpu })

test.each([
  ["a 24 GB card", machineWith(16, 32, card(24)), "Qwen3.8-27B"],
  ["a 16 GB card, and memory for the experts", machineWith(16, 32, card(16)), "Qwen3.6-35B-A3B-MTP"],
  ["an 8 GB card, and memory for the experts", machineWith(8, 32, card(8)), "Qwen3.6-35B-A3B-MTP"],
  ["a 12 GB card", machineWith(8, 16, card(12)), "Qwen3.5-9B-MTP"],
  ["a 6 GB card", machineWith(12, 16, card(6)), "Qwen3.5-4B-MTP"],
  ["a Mac of 64 GB", machineWith(12, 64, shared("metal", 48)), "Qwen3.6-35B-A3B-MTP"],
  ["a Mac of 16 GB", machineWith(8, 16, shared("metal", 10.67)), "Qwen3.5-9B-MTP"],
  ["a Mac of 8 GB", machineWith(8, 8, shared("metal", 5.33)), "Qwen3.5-4B-MTP"],
  ["an integrated GPU", machineWith(16, 24, shared("vulkan", 12)), "Qwen3.5-4B-MTP"],
  ["16 cores and 64 GB", machineWith(16, 64), "Qwen3.6-35B-A3B-MTP"],
  ["16 cores and 16 GB, where the 9B fits and crawls", machineWith(16, 16), "Qwen3.5-4B-MTP"],
  ["2 cores and 64 GB, where all crawl", machineWith(2, 64), "Qwen3.5-4B-MTP"],
  ["6 GB", machineWith(4, 6), "Qwen3.5-4B-MTP"],
  ["4 GB", machineWith(4, 4, card(2)), undefined],
])("for %s, the download is the right one", (_, machine, name) => {
  expect(recommend(machine)?.source).toBe(name && `hf:unsloth/${name}-GGUF:Q4_K_M`)
})

describe("among the models on the disk, the default is", async () => {
  const agent = await random({ template: TOOLS_TEMPLATE, context: 32_768 })
  const [chat, short] = [await random({ context: 32_768 }), await random({ template: TOOLS_TEMPLATE })]
  const broken = await random({ metadata: { "general.architecture": "too-new" } })
  const model = (source, path, gb, more = {}) => ({
    source,
    label: source,
    path,
    fileBytes: gb * 1e9,
    ...more,
  })
  const [slow, desktop, gamer] = [machineWith(2, 24), machineWith(16, 64), machineWith(16, 32, card(24))]

  test.each([
    [
      "the largest that calls tools",
      gamer,
      [model("a", agent, 3), model("b", agent, 9), model("c", chat, 12)],
      "b",
    ],
    [
      "none that is tiny or has a short window",
      gamer,
      [model("a", agent, 1), model("b", short, 9)],
      undefined,
    ],
    ["none that cannot load", gamer, [model("a", broken, 9), model("b", agent, 5)], "b"],
    ["none that does not fit", gamer, [model("a", agent, 80, { activeExperts: 0.01 })], undefined],
    ["no large dense one on a CPU", desktop, [model("a", agent, 19)], undefined],
    ["a large mixture on a CPU", desktop, [model("a", agent, 19, { activeExperts: 8 / 128 })], "a"],
    ["any that chats, on two cores", slow, [model("a", chat, 1), model("b", agent, 19)], "a"],
    ["one that calls tools, on two cores", slow, [model("a", chat, 4), model("b", agent, 1)], "b"],
    ["never the starter", slow, [model(STARTER_MODEL.source, chat, 0.1)], undefined],
    [
      "the one that serve downloaded",
      slow,
      [model("a", agent, 4), model(DEFAULT_MODEL.source, chat, 3.4)],
      DEFAULT_MODEL.source,
    ],
  ])("%s", async (_, machine, onDisk, source) => {
    expect((await chooseDefault(machine, onDisk)).found?.source).toBe(source)
  })

  test("named with the reason, and with a stronger download", async () => {
    const loadable = [model("ollama:small", agent, 3, { place: "in Ollama's folder" })]
    const choice = await chooseDefault(gamer, loadable)
    expect(summarizeInit({ machine: "", choice, providers: [], unusable: [] }, ["small"]).join("\n")).toMatch(
      /small, your largest model that calls tools.*Ollama's folder.\nFor a stronger one.*27B.*17\.4 GB/,
    )
  })
})

describe("the file", () => {
  const providers = Object.entries(PRESETS).filter(([, preset]) => preset.api_key_env)
  const usable = providers.filter(([name]) => name !== "azure")
  const env = Object.fromEntries(providers.map(([, preset]) => [preset.api_key_env, "k"]))
  const configFor = (detected) => {
    const config = parseConfig(
      draftConfig({ loadable: [], atOllama: [], providers: [], ...detected }).text,
      "",
      env,
    )
    checkNames(config)
    return config
  }

  test.each(usable)("has models of %s, whose windows and prices are known", (preset, { protocol }) => {
    expect(PROVIDER_MODELS[preset]).not.toHaveLength(0)
    for (const id of PROVIDER_MODELS[preset]) {
      expect(isCatalogued({ preset, protocol }, id), id).toBe(true)
      expect(findModel({ preset, protocol }, id), id).toMatchObject({
        context: expect.any(Number),
        price: { input: expect.any(Number), output: expect.any(Number) },
      })
    }
  })

  test("is valid with every preset, and gives no provider a name that was not meant for it", () => {
    const { providers: written, models } = configFor({ providers })
    expect([...written.keys()]).toEqual(usable.map(([name]) => name))
    for (const [name, { provider, model, aliases }] of models)
      expect([name, aliases]).toEqual([`${provider}/${model}`, []])
  })

  test("keeps the default on this machine, and gives each model a name of its own", () => {
    const labels = ["ollama:coder", "hf:o/m-GGUF:Q4_K_M", "hf:o/m-GGUF:Q8_0", 'C:\\a "b"\n\\7']
    const { server, models } = configFor({
      choice: { recommended: recommend(machineWith(2, 8)) },
      loadable: labels.map((label) => ({ label, source: label, place: "two\nlines", fileBytes: 1 })),
      atOllama: ["ollama:gemma3:4b"],
      providers,
    })
    expect([server.default_model, models.get("coder").aliases]).toEqual(["coder", ["*"]])
    expect(["ollama:coder", "m", "hf:o/m-GGUF:Q8_0", "7"].map((name) => models.get(name).gguf)).toEqual(
      labels,
    )
    expect(models.get("gemma3:4b")).toMatchObject({ provider: "ollama", model: "gemma3:4b" })
  })
})

describe("dragoman init", async () => {
  const saying = async (text, options) => readFileSync(await scripted([text], options))
  const [agent, chat] = [
    await saying("Agent", { template: TOOLS_TEMPLATE, context: 32_768 }),
    await saying("Chat"),
  ]
  const LIBRARY = "registry.ollama.ai/library"

  /** A machine too small for any download, so that the choice is the same whatever GPU runs the test. */
  function userWith(files, variables = {}) {
    const HOME = scratchFolder()
    writeTree(HOME, files)
    const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent("process.constrainedMemory=()=>5e9")}`
    return { home: scratchFolder(), env: { HOME, USERPROFILE: HOME, NODE_OPTIONS, ...variables } }
  }

  test("adopts the models and keys that are there, which are then served and in a client's picker", async () => {
    const hub = await scriptedHub({ "o/pulled": { "p-Q8_0.gguf": chat, "mtp-p-Q8_0.gguf": chat } })
    const options = userWith(
      {
        ...ollamaModel(`${LIBRARY}/agent/8b`, { model: agent }),
        ".lmstudio/models/o/my studio/s-Q4_K_M.gguf": chat,
        ".lmstudio/models/o/pictures/flux-Q4_K_M.gguf": "GGUF",
      },
      { HF_ENDPOINT: hub.url, DEEPSEEK_API_KEY: "dummy", XAI_API_KEY: "dummy" },
    )
    for (const source of ["hf:o/pulled", "hf:o/pulled:Q8_0", "hf:o/pulled/mtp-p-Q8_0.gguf"])
      expect((await run(["pull", source], options)).code).toBe(0)
    hub.requests.length = 0

    const { stdout } = await run(["init"], options)
    expect(stdout).toContain("Default model: agent:8b, your largest model that calls tools")
    const remote = ["deepseek", "xai"].flatMap((name) => PROVIDER_MODELS[name].map((id) => `${name}/${id}`))
    const names = ["agent:8b", "pulled", "my studio", ...remote]
    const picker = await run(["launch", "opencode", "--print"], options)
    for (const name of names) expect(picker.stdout).toContain(`"${name}"`)

    const server = await serve("", { ...options, args: ["--threads", "1"] })
    expect((await server.json("/v1/models")).body.data.map(({ id }) => id)).toEqual(names)
    const answerOf = async (model) =>
      (await server.json("/v1/messages", { model, messages: [user("Hi")] })).body.content[0].text
    expect([await answerOf("grok-4.7"), await answerOf("my studio")]).toEqual(["Agent", "Chat"])
    expect(hub.requests).toEqual([])
  })

  test.each([
    ["sees", { model: chat, projector: "eyes" }, true],
    ["does not see", { model: chat }, false],
  ])(
    "for a model that %s, downloads nothing, and names the libraries if it needs them",
    async (_, layers, offers) => {
      const options = userWith(ollamaModel(`${LIBRARY}/m/latest`, layers))
      const { code, stdout } = await run(["init"], { ...options, input: "y\n" })
      expect([code, /To read images.*dragoman pull llama-server/.test(stdout)]).toEqual([0, offers])
      expect(readdirSync(options.home)).toEqual(["dragoman.toml"])
    },
  )

  // The archives for CUDA need glibc, and this nvidia-smi is a shell script.
  test.runIf(process.platform === "linux" && process.arch === "x64").each([
    ["13.0", "8.6", true],
    ["11.4", "3.5", false],
  ])(
    "with a driver for CUDA %s and a card of %s, names the libraries if a build suits",
    async (cuda, card, offers) => {
      const variables = { PATH: pathWithNvidia(cuda, [card]), CUDA_VISIBLE_DEVICES: "" }
      const { code, stdout } = await run(["init"], userWith({}, variables))
      expect([code, /To run this GPU on CUDA.*dragoman pull llama-server$/m.test(stdout)]).toEqual([
        0,
        offers,
      ])
    },
  )

  test("leaves to Ollama what only it can run, but not a model in its cloud", async () => {
    const options = userWith({
      ...ollamaModel(`${LIBRARY}/patched/latest`, {
        model: await saying("", { metadata: { "llama.vision.block_count": 2 } }),
      }),
      ...ollamaModel(`${LIBRARY}/big/cloud`, {}),
    })
    expect((await run(["init"], options)).stdout).toContain("Left out: ollama:big:cloud (has no GGUF file")
    const { models } = parseConfig(readFileSync(join(options.home, "dragoman.toml"), "utf8"), "", {})
    expect([...models]).toMatchObject([["patched", { provider: "ollama" }]])
  })
})
