import { KEY_VARIABLE } from "../../../clients/connection.js"
import { shellWord } from "../../../clients/quote.js"
import type { RequestSummary } from "../../api.js"

/** A command for a POSIX shell. The body goes through a pipe, since an argument may hold only 128 KB. */
export function curlCommand(
  { method, target, headers }: RequestSummary["replay"],
  body: string,
  { address, needsKey }: { address: string; needsKey: boolean },
): string {
  const sent = Object.entries({ "content-type": "application/json", ...headers })
  const lines = [
    `curl --globoff --no-buffer -X ${shellWord(method)} ${shellWord(address + target)}`,
    ...sent.map(([name, value]) => `-H ${shellWord(`${name}: ${value}`)}`),
    ...(needsKey ? [`-H "authorization: Bearer $${KEY_VARIABLE}"`] : []),
    ...(body ? ["--data-binary @-"] : []),
  ]
  return (body && `printf '%s' ${shellWord(body)} |\n`) + lines.join(" \\\n  ")
}
