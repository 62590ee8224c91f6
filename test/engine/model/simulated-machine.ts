import { execFileSync } from "node:child_process"
import { existsSync, readFileSync, rmSync } from "node:fs"
import { dirname, join } from "node:path"
import { libraryPath } from "../../../src/models/llama-server/library-files.js"
import { user } from "../../support/engine.js"
import { scratchFolder } from "../../support/processes.js"
import { PULLED_SERVER, withPulledLibraries } from "../../support/pulled.js"
import { serve } from "../../support/server.js"
import { unpackHeaders } from "../llama/headers.js"

// Runs the real server and the real llama.cpp on a machine whose GPUs and memory are made up.

export const GIB = 2 ** 30

const headers = unpackHeaders()

function compile(name, ...libraries) {
  const output = join(scratchFolder(), `${name}.so`)
  const includes = ["include", "src"].map((folder) => `-I${headers}/ggml/${folder}`)
  const source = join(import.meta.dirname, `${name}.cpp`)
  execFileSync("g++", ["-shared", "-fPIC", ...includes, "-o", output, source, ...libraries])
  return output
}

const BACKEND = compile("simulated-gpus", libraryPath(dirname(PULLED_SERVER), "ggml"))
const ALLOCATE_ONLY = compile("allocate-only")

/** A desktop and the driver hold half a gibibyte of it. */
export const card = (gib, others = 0.5) => ({ kind: "discrete", total: gib * GIB, others: others * GIB })
export const integrated = (gib) => ({ kind: "integrated", total: gib * GIB, others: 0 })

/** Other programs hold 4 GiB of its main memory. */
export const pc = (gpus, gib = 32) => ({ backend: "CUDA", gpus, memory: gib * GIB, free: (gib - 4) * GIB })

/** Metal offers two thirds of a small Mac's memory, as a GPU of the ordinary kind. */
export function mac(gib) {
  const gpu = { kind: "discrete", total: Math.floor((gib * GIB * 2) / 3), others: 0 }
  return { backend: "MTL", gpus: [gpu], memory: gib * GIB, free: GIB / 4 }
}

/** Without `computes`, models only take their memory. */
export function environmentOf({ backend, gpus, memory, free }, { computes = false } = {}) {
  const setMemory = `
    import os from "node:os"
    import { syncBuiltinESMExports } from "node:module"
    os.totalmem = process.constrainedMemory = () => ${memory}
    os.freemem = () => ${free}
    syncBuiltinESMExports()`
  return {
    NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(setMemory)}`,
    GGML_BACKEND_PATH: BACKEND,
    SIMULATED_GPUS: [backend, ...gpus.flatMap(({ kind, total, others }) => [kind, total, others])].join(" "),
    SIMULATED_PEAKS: join(scratchFolder(), "peaks"),
    ...(!computes && { LD_PRELOAD: ALLOCATE_ONLY }),
  }
}

const LOADED =
  /on (?<device>.*?)(?:, (?<layers>\d+) of (?<allLayers>\d+) layers(?:, with the experts of (?<cpuExperts>\d+) on the CPU)?)?; (?<sequences>\d+) × (?<window>\d+) tokens(?:, (?<capacity>\d+) in all)?(?<draftLayers>; draft layers)?/

function readLoadedLine(line) {
  const { device, draftLayers, ...counts } = LOADED.exec(line).groups
  const numbers = Object.entries(counts).map(([name, count = 0]) => [name, Number(count)])
  return { device, drafts: draftLayers !== undefined, ...Object.fromEntries(numbers) }
}

/** A server that holds one of these models at a time. Each is the lines of its table. */
export async function serveOn(machine, models, options = {}) {
  const env = environmentOf(machine, options)
  const tables = Object.entries(models).map(([name, lines]) => `[models.${name}]\nthreads = 1\n${lines}\n`)
  // A server loads its default model as it starts, unless that is a provider's.
  const toml = `[server]\ndefault_model = "none"\nmax_loaded = 1\n[cache]\ndisk = false
    [providers.none]\nprotocol = "openai-chat"\nbase_url = "http://127.0.0.1:1"\n[models.none]\nprovider = "none"
    ${tables.join("")}`
  const server = await serve(toml, { home: withPulledLibraries(), env })

  /** Has a model answer. Gives its `error`, or else what the log says of it, its plan's bytes and the GPUs' `peaks`. */
  async function load(model, messages = [user("Hi")], more = {}) {
    rmSync(env.SIMULATED_PEAKS, { force: true })
    const from = server.program.output.length
    const request = { model, messages, max_tokens: 2, temperature: 0, ...more }
    const { body } = await server.json("/v1/chat/completions", request)
    if (body.error) return { error: body.error.message }
    const logged = (pattern) => pattern.exec(server.program.output.slice(from))?.[0]
    const [{ size_vram }] = (await server.json("/api/ps")).body.models
    const [{ memoryBytes }] = (await server.json("/admin/status")).body.models
    const peaks = existsSync(env.SIMULATED_PEAKS) ? readFileSync(env.SIMULATED_PEAKS, "utf8") : "0"
    return {
      ...readLoadedLine(await server.program.until(() => logged(/^Loaded .*/m))),
      warning: logged(/(?<=\.gguf )(has|needs) .*/),
      planned: { gpus: size_vram, ram: memoryBytes - size_vram },
      peaks: peaks.trim().split(" ").map(Number),
      reply: body,
    }
  }
  return { load, stop: () => server.program.stop() }
}

/** Loads one model on a server of its own. */
export async function loadOn(machine, lines, messages = undefined) {
  const server = await serveOn(machine, { m: lines })
  return server.load("m", messages).finally(server.stop)
}
