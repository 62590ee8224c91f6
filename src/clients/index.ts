import { type Assistant, type Setup, variablesOf, type Word } from "./assistants/assistant.js"
import { ASSISTANTS } from "./assistants/index.js"
import { type Connection, DUMMY_KEY, KEY_VARIABLE } from "./connection.js"
import { EDITORS, editorGuide } from "./editors.js"
import { shellWord } from "./quote.js"

export type { Connection }

/** One client's settings, ready to copy. */
export interface Guide {
  id: string
  title: string
  text: string
}

export const CLIENT_IDS = Object.keys({ ...ASSISTANTS, ...EDITORS })

function fileCommands({ files = {}, home }: Setup, folder: string): string[] {
  const target = home?.folder ? `${folder}/${home.folder}` : folder
  const writes = Object.entries(home ? { "settings.json": JSON.stringify(home.settings) } : files).map(
    ([name, text]) => `printf '%s\\n' ${shellWord(text)} > ${target}/${name}`,
  )
  return writes.length > 0 ? [`mkdir -p ${target}`, ...writes] : []
}

/** A script for a POSIX shell that does what `launch` does. */
function assistantGuide(id: string, assistant: Assistant, connection: Connection): string {
  const setup = assistant.setup(connection)
  const folder = `"$HOME"/.${id}-dragoman`
  const spell = (word: Word): string =>
    typeof word === "string" ? shellWord(word) : `${folder}/${word.file}`
  const args = (setup.args ?? []).map(spell).map((arg) => (arg.startsWith("-") ? `\\\n  ${arg}` : arg))
  const command = [
    ...variablesOf(setup).map(([name, value]) => `${name}=${spell(value)}`),
    `${assistant.keyVariable}=${connection.needsKey ? `"$${KEY_VARIABLE}"` : DUMMY_KEY}`,
    [assistant.command, ...args].join(" "),
  ]
  return [
    `# What "dragoman launch ${id}" runs.${connection.needsKey ? ` Put your key in ${KEY_VARIABLE} first.` : ""}`,
    ...fileCommands(setup, folder),
    command.join(" \\\n"),
  ].join("\n")
}

/**
 * The settings that point each known client at a server. They never hold a real key. Cline and Continue are
 * both editors and commands, and get the editor's settings.
 */
export function connectionGuides(server: Connection): Guide[] {
  const connection = { ...server, url: server.url.replace(/\/+$/, "") }
  return [
    ...Object.entries(ASSISTANTS)
      .filter(([id]) => !(id in EDITORS))
      .map(([id, assistant]) => ({
        id,
        title: assistant.title,
        text: assistantGuide(id, assistant, connection),
      })),
    ...Object.entries(EDITORS).map(([id, editor]) => ({
      id,
      title: editor.title,
      text: editorGuide(editor, connection),
    })),
  ]
}
