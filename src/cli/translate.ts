import { readFile } from "node:fs/promises"
import { buffer } from "node:stream/consumers"
import { messageOf, ProxyError } from "../../adapters/internal/errors.js"
import { Losses } from "../../adapters/internal/losses.js"
import { adapters, type ProviderProtocol } from "../../adapters/registry.js"
import { lookup } from "../../adapters/util/json.js"
import { parseWireJson, stringifyJson } from "../../adapters/util/json-numbers.js"
import { configError } from "../config/errors.js"
import { PRESETS } from "../config/presets.js"
import { adapterFor } from "../providers/adapter-for.js"
import { decodeText } from "../server/home.js"
import { printable } from "../server/terminal.js"

interface TranslateFlags {
  from: string
  to: ProviderProtocol
  provider?: string
  model?: string
  strict?: boolean
}

export async function translate(file: string | undefined, flags: TranslateFlags): Promise<void> {
  const path = file === "-" ? undefined : file
  const origin = path ?? "standard input"
  const text = decodeText(await (path ? readFile(path) : buffer(process.stdin)), origin)
  const losses = new Losses()
  const { issuer = flags.provider, quirks, cloud } = lookup(PRESETS, flags.provider) ?? {}
  try {
    const request = adapters
      .find(({ name }) => name === flags.from)
      ?.parseRequest({ body: parseWireJson(text) }, losses)
    if (!request) return
    const { body } = adapterFor(flags.to, cloud).formatRequest(
      request,
      { model: flags.model ?? request.model ?? "default", issuer, quirks },
      losses,
    )
    if (flags.strict) losses.assertFaithful()
    console.log(stringifyJson(body, 2))
  } catch (error) {
    if (error instanceof SyntaxError) throw configError(origin, "", `is not valid JSON (${error.message})`)
    throw error instanceof ProxyError ? configError(origin, "", messageOf(error)) : error
  }
  for (const { path, action, code } of losses.list()) console.error(printable(`${action} ${path} (${code})`))
}
