import { isEngineModel } from "../../config/schema.js"
import { say } from "../../server/terminal.js"
import { checkCommand } from "./command.js"
import { checkConfiguration } from "./configuration.js"
import { checkEngine } from "./engine.js"
import type { Finding } from "./finding.js"
import { checkLocalModel } from "./local-model.js"
import { checkProvider, withEachKey } from "./provider.js"

const LABELS = { ok: "ok", warn: "warn", fail: "FAIL" }

async function* runChecks(file: string | undefined): AsyncIterable<Finding[]> {
  const { read, findings } = await checkConfiguration(file)
  yield findings
  const local = [...(read?.config.models ?? [])].flatMap(([name, model]) =>
    isEngineModel(model) ? [{ name, model }] : [],
  )
  const engine = await checkEngine(local.length > 0)
  yield engine.findings
  if (!read) return
  const { config, folder, unset } = read
  for (const { name, model } of local) yield checkLocalModel(name, model, folder, engine.hardware)
  for (const [name, model] of config.models) if ("command" in model) yield checkCommand(name, model, folder)
  // A provider whose key is not set has been reported already.
  const providers = [...config.providers.values()]
    .flatMap(withEachKey)
    .filter(({ apiKey = "" }) => !unset.has(apiKey))
  yield* providers.map((provider) => checkProvider(provider, config))
}

export async function doctor({ config }: { config?: string }): Promise<void> {
  const counts = { ok: 0, warn: 0, fail: 0 }
  for await (const findings of runChecks(config)) {
    for (const finding of findings) {
      counts[finding.level]++
      say(`${LABELS[finding.level].padEnd(6)}${finding.subject}: ${finding.text}`)
      if (finding.level !== "ok") say(`      → ${finding.advice}`)
    }
  }
  say(`Failures: ${counts.fail}. Warnings: ${counts.warn}.`)
  if (counts.fail > 0) process.exitCode = 1
}
