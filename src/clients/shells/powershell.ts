import type { Script, ScriptWord, Shell } from "./shell.js"

// For Windows PowerShell 5.1, which comes with Windows, and for PowerShell 7.

/** Needs no quotes: an option, a name or a path. PowerShell would consume a lone `--`, and read `1kb` as 1024. */
const PLAIN_WORD = /^(--?[a-z][a-z-]*|[A-Za-z][\w:./\\-]*)$/

/** Before 7.3, PowerShell does not escape the double quotes in a program's arguments, so they would be lost. */
const ESCAPE_FOR_OLD_RELEASES = String.raw`if ($PSNativeCommandArgumentPassing -notin 'Standard', 'Windows') {
  $arguments = @($arguments | ForEach-Object { '"' + ($_ -replace '(\\*)"', '$1$1""' -replace '\\+$', '$0$0') + '"' })
}`

/** PowerShell ends a string at a curly quote too. */
function literal(text: string): string {
  return `'${text.replace(/['‘’‚‛]/g, "$&$&")}'`
}

function spell(value: ScriptWord): string {
  if (typeof value === "string") return literal(value)
  return "inHome" in value ? `"$HOME/${value.inHome}"` : `$env:${value.variable}`
}

function commandLines({ command, args }: Script): string[] {
  if (args.length === 0) return [command]
  const hasQuotes = args.some((arg) => typeof arg === "string" && arg.includes('"'))
  return [
    ...["$arguments = @(", ...args.map((arg) => `  ${spell(arg)}`), ")"],
    ...(hasQuotes ? [ESCAPE_FOR_OLD_RELEASES] : []),
    `${command} @arguments`,
  ]
}

export const powershell: Shell = {
  word: (text) => (PLAIN_WORD.test(text) ? text : literal(text)),
  post(url, json, keyVariable) {
    const key = keyVariable ? ` -Headers @{ authorization = "Bearer $env:${keyVariable}" }` : ""
    const body = `-ContentType 'application/json; charset=utf-8' -Body ${literal(json)}`
    return `Invoke-RestMethod ${literal(url)} -Method Post${key} ${body} | ConvertTo-Json -Depth 9`
  },
  script(script) {
    return [
      "# For PowerShell. The variables stay set until its window is closed.",
      // In 5.1, `>` would write UTF-16, and Set-Content a legacy code page or a byte order mark.
      ...script.files.map(
        ([inHome, text]) =>
          `$null = New-Item -Force -ItemType File ${spell({ inHome })} -Value ${literal(text)}`,
      ),
      ...script.env.map(([name, value]) => `$env:${name} = ${spell(value)}`),
      ...commandLines(script),
    ].join("\n")
  },
}
