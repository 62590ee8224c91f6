import { existsSync } from "node:fs"
import { messageOf } from "../../../adapters/internal/errors.js"
import { namesNothing } from "../../config/config.js"
import { addCatchAllModel } from "../../config/flags.js"
import { DEFAULT_MODEL } from "../../models/default-models.js"
import { inspectConfig } from "../../server/home.js"
import { lacksKey } from "../../server/open-store.js"
import { checkNames } from "../check-names.js"
import { type Finding, findingsAbout } from "./finding.js"

const { ok, warn, fail } = findingsAbout("configuration")

/** Finds what would stop `serve` before it loads a model. `read` is absent if the configuration is invalid. */
export async function checkConfiguration(
  file: string | undefined,
): Promise<{ read?: Awaited<ReturnType<typeof inspectConfig>>; findings: Finding[] }> {
  try {
    const read = await inspectConfig(file)
    const { config, unset } = read
    const { origin, server } = config
    if (namesNothing(config)) addCatchAllModel(config, DEFAULT_MODEL.source)
    checkNames(config)
    const findings = [
      existsSync(origin)
        ? ok(`${origin} is valid`)
        : warn(
            `there is no ${origin}, so the default model is served`,
            "For one that suits this machine, run: dragoman init",
          ),
      ...config.notices.map(({ meaning, edit }) => warn(meaning, edit)),
      ...[...unset].map((name) =>
        fail(`the environment variable ${name} is not set`, "Set it, or remove the table that uses it."),
      ),
    ]
    if (await lacksKey(config))
      findings.push(
        fail(
          `${server.host} is open to other machines, and no key is asked for`,
          "Add a [[keys]] table, or listen on 127.0.0.1.",
        ),
      )
    return { read, findings }
  } catch (error) {
    return {
      findings: [
        fail(messageOf(error), "Correct that. The models and providers can be checked once it is read."),
      ],
    }
  }
}
