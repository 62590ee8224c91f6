import { shellWord } from "../quote.js"
import type { ScriptWord, Shell } from "./shell.js"

function spell(value: ScriptWord): string {
  if (typeof value === "string") return shellWord(value)
  return "inHome" in value ? `"$HOME"/${value.inHome}` : `"$${value.variable}"`
}

export const posix: Shell = {
  word: shellWord,
  post(url, json, keyVariable) {
    const key = keyVariable ? ` -H "authorization: Bearer $${keyVariable}"` : ""
    return `curl ${shellWord(url)}${key} -H 'content-type: application/json' -d ${shellWord(json)}`
  },
  script({ files, env, command, args }) {
    const folders = new Set(files.map(([path]) => path.slice(0, path.lastIndexOf("/"))))
    const words = args.map(spell).map((word) => (word.startsWith("-") ? `\\\n  ${word}` : word))
    return [
      ...[...folders].map((inHome) => `mkdir -p ${spell({ inHome })}`),
      ...files.map(([inHome, text]) => `printf '%s\\n' ${shellWord(text)} > ${spell({ inHome })}`),
      ...env.map(([name, value]) => `${name}=${spell(value)} \\`),
      [command, ...words].join(" "),
    ].join("\n")
  },
}
