import type { Setup } from "../contestant.js"
import type { Options } from "../options.js"
import { Dragoman, LlamaServer, outputOf, type Server } from "../servers.js"

export type Device = "cpu" | "gpu"

/** llama-server with its defaults. */
export const DEFAULT_PEER = "llama-server"

/** Sampling on the backend, and larger batches for the prompt. */
const FOR_A_GPU = "-bs -ub 2048"
/** On a CPU all the servers are in memory together, and the model's whole window would take each 3 GB. */
const WINDOW_ON_A_CPU = "--ctx-size 65536"
const BOTH_DRAFTERS = "--spec-type draft-mtp,ngram-mod"

function peerFlags(device: Device): Record<string, string> {
  // A GPU checks a fourth drafted token almost for free. A CPU pays for each one, so there the default of three stays.
  // This contestant samples on the CPU, since the other two try sampling on the backend.
  const forDevice = device === "gpu" ? "-ub 2048 --spec-draft-n-max 4" : ""
  return {
    [DEFAULT_PEER]: "",
    ngram: `${FOR_A_GPU} --spec-type ngram-mod`,
    mtp: `${FOR_A_GPU} ${BOTH_DRAFTERS}`,
    tuned: `${forDevice} ${BOTH_DRAFTERS} --spec-draft-sampling probabilistic --parallel 8 --kv-unified`,
  }
}

export function deviceOf({ device, llamaServer, env }: Options): Device {
  return (
    device ?? (/^\s+\w+\d: .* MiB free/m.test(outputOf(llamaServer, ["--list-devices"], env)) ? "gpu" : "cpu")
  )
}

/**
 * A server for each `--contestant`, or for every kind. A colon adds lines of TOML to Dragoman's model, as in
 * `dragoman:draft = false; parallel = 8`, or flags to llama-server, as in `ngram:--parallel 8 --kv-unified`.
 */
export function contestantsOf(options: Options, device: Device, model: string): Server[] {
  const { threads, dragoman, env } = options
  const setup: Setup = { models: { main: model }, threads, dragoman, env }
  const peers = peerFlags(device)
  const kinds = ["dragoman", ...Object.keys(peers)]
  const asked = options.contestants.flatMap((text) => (text.includes(":") ? text : text.split(",")))
  return (asked.length > 0 ? asked : kinds).map((name) => {
    const [, kind = "", extra = ""] = /^([^:]*):?(.*)$/s.exec(name) ?? []
    if (!kinds.includes(kind)) throw new Error(`--contestant takes ${kinds.join(", ")}, and not ${kind}`)
    if (kind === "dragoman")
      return new Dragoman({ ...setup, settings: extra.replaceAll(";", "\n") }, undefined, name)
    const flags = `${peers[kind]} ${device === "cpu" ? WINDOW_ON_A_CPU : ""} ${extra}`
      .split(" ")
      .filter(Boolean)
    const hugePages = kind === "tuned" && device === "cpu"
    return new LlamaServer(setup, options.llamaServer, { name, flags, hugePages })
  })
}
