import type { Options, Part } from "./options.js"
import { AgentPerf } from "./race/agentperf.js"
import { contestantsOf, type Device, deviceOf } from "./race/contestants.js"
import { Entrant } from "./race/entrant.js"
import { Race } from "./race/race.js"
import { Scoreboard } from "./race/scoreboard.js"
import { standInFile } from "./stand-in/model.js"
import type { ShapeName } from "./stand-in/shapes.js"
import { Vocabulary } from "./stand-in/vocabulary.js"

const DEFAULTS: Record<Device, { shape: ShapeName; scale: number }> = {
  cpu: { shape: "0.8b", scale: 0.25 },
  gpu: { shape: "4b", scale: 1 },
}

/** Runs a part of the benchmark on each stand-in. */
export async function runOnStandIns(part: Part, options: Options): Promise<void> {
  const device = deviceOf(options)
  const { draftMisses, scale = DEFAULTS[device].scale } = options
  const vocabulary = new Vocabulary(options.vocabulary)
  for (const shape of options.shapes.length > 0 ? options.shapes : [DEFAULTS[device].shape]) {
    const model = await standInFile({ shape, vocabulary, draftMisses }, options.models)
    console.log(model)
    if (part === "stand-ins") continue
    const workload = part === "race" ? new Race(options, vocabulary, scale) : new AgentPerf(options)
    const servers = contestantsOf(options, device, model)
    const conditions = { part, device, shape, draftMisses, ...(part === "race" && { scale }) }
    const board = new Scoreboard(conditions, servers, options.results)
    const entrants = servers.map((server) => new Entrant(server, board, options))
    // A shared CPU's speed drifts, so there all take turns. On a GPU each server needs all of the memory.
    const heats = device === "cpu" ? [entrants] : entrants.map((entrant) => [entrant])
    for (const heat of heats)
      await workload.run(heat).finally(() => Promise.all(heat.map((entrant) => entrant.finish())))
    board.print()
    if (board.failures > 0) process.exitCode = 1
  }
}
