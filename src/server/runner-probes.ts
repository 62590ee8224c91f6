import { EngineProcess } from "../engine/process/engine-process.js"
import type { Probes } from "../engine/runners/choose-runner.js"
import { findProgram } from "../engine/runners/llama-server/program.js"
import { listGpus } from "../engine/runners/llama-server/query.js"
import { pulledProgram } from "../models/llama-server/installed.js"
import { folders } from "./home.js"

/** Answers the questions behind the choice of a runner, for this machine. */
export const runnerProbes: Probes = {
  readNeeds: (options) =>
    EngineProcess.use((child) => child.call("readNeeds", options)).catch(() => undefined),
  findProgram: (serverPath) => findProgram(serverPath, pulledProgram(folders.programs())),
  hasGpu: async (program) => (await listGpus(program).catch(() => [])).length > 0,
}
