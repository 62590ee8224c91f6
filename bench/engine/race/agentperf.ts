import { execFile } from "node:child_process"
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { promisify } from "node:util"
import { scratchFolder } from "../../../test/support/processes.js"
import type { Options } from "../options.js"
import type { Entrant } from "./entrant.js"

const RECORDING = "agentperf_local/data/replays/agentperf-default-v1"

interface Manifest {
  tasks: { task_id: string; trace: string }[]
}

interface RecordedTurn {
  simulated_tool_delay_ms_after: number
  recorded_tool_calls_after: unknown[]
}

interface Summary {
  output_tokens_per_second: number
  latency_distributions_ms: { time_to_first_token: { p50: number } }
  totals: {
    turns: number
    total_inference_latency_ms: number
    total_server_output_tokens: number
    total_server_prompt_tokens: number
    total_server_cached_prompt_tokens: number | null
  }
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0)

/** AgentPerf has no limit of its own and reports only at its end, so it is given a shorter recording. */
function writeExcerpt({ agentperf, tasks: starts, turns }: Options): string {
  const [source, excerpt] = [join(agentperf, RECORDING), scratchFolder()]
  const manifest: Manifest = JSON.parse(readFileSync(join(source, "manifest-x86_64.json"), "utf8"))
  const chosen = manifest.tasks.filter(({ task_id }) => starts.some((start) => task_id.startsWith(start)))
  if (chosen.length === 0)
    throw new Error(`The tasks are ${manifest.tasks.map(({ task_id }) => task_id).join(", ")}`)
  const tasks = chosen.map((task) => {
    const lines = readFileSync(join(source, task.trace), "utf8").trim().split("\n").slice(0, turns)
    mkdirSync(dirname(join(excerpt, task.trace)), { recursive: true })
    writeFileSync(join(excerpt, task.trace), `${lines.join("\n")}\n`)
    const recorded = lines.map((line): RecordedTurn => JSON.parse(line))
    return {
      ...task,
      model_calls: recorded.length,
      tool_calls: sum(recorded.map((turn) => turn.recorded_tool_calls_after.length)),
      total_recorded_tool_delay_ms: sum(recorded.map((turn) => turn.simulated_tool_delay_ms_after)),
    }
  })
  const path = join(excerpt, "manifest.json")
  writeFileSync(path, JSON.stringify({ ...manifest, tasks }))
  return path
}

/** Artificial Analysis's replay of recorded agents, from scripts/fetch-agentperf. Only its `run` is used, which uploads nothing. */
export class AgentPerf {
  readonly #manifest: string

  constructor(private readonly options: Options) {
    this.#manifest = writeExcerpt(options)
  }

  async run(entrants: Entrant[]): Promise<void> {
    for (const entrant of entrants) await this.#measure(entrant).finally(() => entrant.finish())
  }

  #measure(entrant: Entrant): Promise<void> {
    return entrant.attempt("replay", async () => {
      const summary = await this.#replay(entrant.server.url)
      const { totals } = summary
      const firstTokenMs = summary.latency_distributions_ms.time_to_first_token.p50
      entrant.record({
        row: `all ${totals.turns} turns`,
        unit: "s",
        round: 0,
        value: totals.total_inference_latency_ms / 1000,
        tokens: totals.total_server_output_tokens,
        promptTokens: totals.total_server_prompt_tokens,
        cachedTokens: totals.total_server_cached_prompt_tokens ?? undefined,
      })
      entrant.record({ row: "median first token", unit: "ms", round: 0, value: firstTokenMs })
      entrant.record({ row: "output", unit: "tokens/s", round: 0, value: summary.output_tokens_per_second })
    })
  }

  async #replay(url: string): Promise<Summary> {
    const { python, agentperf, timeoutSeconds } = this.options
    const home = scratchFolder()
    const reports = join(home, "reports")
    const args = [
      ...["-m", "agentperf_local", "run", this.#manifest, "--base-url", `${url}/v1`, "--model", "main"],
      ...[
        "--output-dir",
        reports,
        "--timeout-seconds",
        String(timeoutSeconds),
        "--no-power",
        "--no-progress",
      ],
      // Without the tools' recorded time between turns, the client reuses a connection that llama-server is closing.
      ...["--tool-mode", "fixed_delay"],
      // A stand-in never ends its turn, so it writes the recorded length without `ignore_eos`. The default policy
      // would first spend 1,024 tokens on probing for that field.
      ...["--output-token-policy", "recorded", "--output-token-margin", "0"],
    ]
    const env = { HOME: home, PYTHONPATH: agentperf, TIKTOKEN_CACHE_DIR: join(agentperf, "tiktoken-cache") }
    await promisify(execFile)(python, args, { env })
    return JSON.parse(readFileSync(join(reports, "summary.json"), "utf8"))
  }
}
