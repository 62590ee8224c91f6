import { lookup } from "../../../adapters/util/json.js"
import { architectureCount, parseGgufKeys, readStart } from "../../models/gguf-header.js"
import { LLAMA_CPP_RELEASE } from "../../models/llama-server/installed.js"
import type { LoadOptions, ModelNeeds, ServerBuild } from "../model.js"
import { findPassthroughFlag } from "./llama-server/arguments.js"
import type { ServerProgram } from "./llama-server/program.js"

export type RunnerChoice = {
  /** Why the model has this runner. It completes "…, because". */
  reason: string
  /** What the model does without, and how to get it. */
  advice?: string
} & (
  | { runner: "embedded" }
  | { runner: "llama-server"; build: ServerBuild }
  /** llama-server gets whole requests, and uses its own templates, tool calls and cache. */
  | { runner: "passthrough"; program: string }
)

/** The questions that the choice may ask. Each starts a process, so it asks only those that it must. */
export interface Probes {
  /** Undefined if the embedded llama.cpp is not installed, or cannot read the model. */
  readNeeds(options: LoadOptions): Promise<ModelNeeds | undefined>
  findProgram(serverPath: string | undefined): Promise<ServerProgram | undefined>
  hasGpu(program: string): Promise<boolean>
}

interface Want {
  applies(options: LoadOptions, needs: ModelNeeds): boolean
  reason: string
  /** What the embedded runner does instead. */
  without: string
}

const WANTS: Want[] = [
  {
    applies: ({ projector }) => projector !== undefined,
    reason: "it has a vision projector",
    without: "it cannot read images",
  },
  {
    // A Mac's GPU has the main memory, so nothing is gained there. `gpu_layers` places the weights by hand.
    applies: ({ config }, { isMixture, bytes, gpu }) =>
      isMixture && config.gpu_layers === undefined && !!gpu?.memory && !gpu.unified && bytes > gpu.memory,
    reason: "it is a mixture of experts that does not fit the GPU",
    without: "whole layers run on the CPU, and not only their experts",
  },
  {
    applies: ({ config }) => Boolean(config.server_args?.length),
    reason: "it has server_args",
    without: "its server_args have no effect",
  },
]

const PLAIN: RunnerChoice = { runner: "embedded", reason: "it needs nothing that only llama-server has" }
const PASSTHROUGH_LACKS =
  "It gets llama-server's own templates, tool calls and cache: API keys share that cache, " +
  "it is lost at a restart, and users' text can become control tokens."

function howToGet({ config }: LoadOptions): string {
  return `Run "dragoman pull llama-server"${config.server_path ? ", remove server_path" : ""}, and restart.`
}

function whyUnfit(program: ServerProgram | undefined): string {
  if (!program) return "llama-server is not installed"
  if (program.state === "broken") return `${program.path} does not run (${program.reason})`
  return `${program.path} is older than ${LLAMA_CPP_RELEASE}`
}

/** Whether the header, which is quick to read, leaves any reason for llama-server open. */
async function mayWantServer({ path, projector, config }: LoadOptions): Promise<boolean> {
  if (projector || config.server_args?.length) return true
  const keys = parseGgufKeys(await readStart(path))
  return architectureCount(keys, "expert_count") > 0
}

async function chooseUnasked(options: LoadOptions, probes: Probes): Promise<RunnerChoice> {
  const needs = (await mayWantServer(options)) ? await probes.readNeeds(options) : undefined
  const wants = needs && !needs.isEncoder ? WANTS.filter(({ applies }) => applies(options, needs)) : []
  if (wants.length === 0) return PLAIN
  const program = await probes.findProgram(options.config.server_path)
  const advice = `Without llama-server, ${wants.map(({ without }) => without).join(", and ")}. ${howToGet(options)}`
  if (program?.state !== "current") return { runner: "embedded", reason: whyUnfit(program), advice }
  if (needs?.gpu?.memory && !(await probes.hasGpu(program.path)))
    return { runner: "embedded", reason: `${program.path} cannot use the GPU`, advice }
  const { path, version } = program
  return {
    runner: "llama-server",
    build: { path, version },
    reason: wants.map(({ reason }) => reason).join(", and "),
  }
}

async function chooseServerMode(options: LoadOptions, probes: Probes): Promise<RunnerChoice> {
  const { server_path: serverPath, server_args: serverArgs } = options.config
  const program = await probes.findProgram(serverPath)
  const passthrough = (reason: string, advice?: string): RunnerChoice => ({
    runner: "passthrough",
    program: program?.path ?? "llama-server",
    reason,
    advice,
  })
  if (program?.state === "older")
    return passthrough(whyUnfit(program), `${PASSTHROUGH_LACKS} ${howToGet(options)}`)
  if (program?.state !== "current") return passthrough(whyUnfit(program), howToGet(options))
  const needs = await probes.readNeeds(options)
  if (!needs) return passthrough("the embedded llama.cpp cannot read its tokenizer", PASSTHROUGH_LACKS)
  if (needs.isEncoder) return passthrough("it is an encoder")
  const flag = findPassthroughFlag(serverArgs)
  if (flag) return passthrough(`its server_args have ${flag}`, PASSTHROUGH_LACKS)
  const { path, version } = program
  return { runner: "llama-server", build: { path, version }, reason: 'it has engine = "llama-server"' }
}

export async function chooseRunner(options: LoadOptions, probes: Probes): Promise<RunnerChoice> {
  const { engine, server_args: serverArgs } = options.config
  if (engine === "embedded") return { runner: "embedded", reason: 'it has engine = "embedded"' }
  if (engine === "llama-server" || findPassthroughFlag(serverArgs)) return chooseServerMode(options, probes)
  return chooseUnasked(options, probes)
}

const NAMES = {
  embedded: "the embedded runner",
  "llama-server": "llama-server",
  passthrough: "llama-server in passthrough mode",
}

/** Completes a sentence that starts with the model's name. */
export function describeRunner(runner: string, reason: string): string {
  return `runs on ${lookup(NAMES, runner) ?? runner}, because ${reason}`
}
