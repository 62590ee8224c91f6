import { describeMissingProgram, findProgram } from "../../commands/command-line.js"
import type { CommandModelConfig } from "../../config/schema.js"
import { type Finding, findingsAbout } from "./finding.js"

/** Starts nothing, so it is safe beside a running server. */
export async function checkCommand(
  name: string,
  config: CommandModelConfig,
  folder: string,
): Promise<Finding[]> {
  const { ok, warn, fail } = findingsAbout(`model ${name}`)
  const program = await findProgram(config, folder)
  if (!program) return [fail(...describeMissingProgram(config))]
  const findings = [ok(`its command runs ${program}`)]
  if (config.memory_gb === undefined && config.gguf === undefined)
    findings.push(
      warn("its size is unknown, so it is never loaded beside another model", "Set its memory_gb."),
    )
  return findings
}
