import { ASSISTANTS, type Assistant, type ClientHome, variablesOf } from "./assistants.js"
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

export const CLIENT_IDS = [...Object.keys(ASSISTANTS), ...Object.keys(EDITORS)]

function homeCommands({ folder, settings }: ClientHome, homePath: string): string[] {
  return [
    `mkdir -p ${homePath}/${folder}`,
    `printf '%s\\n' ${shellWord(JSON.stringify(settings))} > ${homePath}/${folder}/settings.json`,
  ]
}

/** A script for a POSIX shell that does what `launch` does. */
function assistantGuide(id: string, { keyVariable, setup }: Assistant, connection: Connection): string {
  const { args = [], home, ...rest } = setup(connection)
  const homePath = `"$HOME"/.${id}-dragoman`
  const command = [
    ...Object.entries(variablesOf(rest)).map(([name, value]) => `${name}=${shellWord(value)}`),
    `${keyVariable}=${connection.needsKey ? `"$${KEY_VARIABLE}"` : DUMMY_KEY}`,
    ...(home ? [`${home.variable}=${homePath}`] : []),
    [id, ...args.map((arg) => (arg.startsWith("-") ? `\\\n  ${arg}` : shellWord(arg)))].join(" "),
  ]
  return [
    `# What "dragoman launch ${id}" runs.${connection.needsKey ? ` Put your key in ${KEY_VARIABLE} first.` : ""}`,
    ...(home ? homeCommands(home, homePath) : []),
    command.join(" \\\n"),
  ].join("\n")
}

/** The settings that point each known client at a server. They never hold a real key. */
export function connectionGuides(server: Connection): Guide[] {
  const connection = { ...server, url: server.url.replace(/\/+$/, "") }
  return [
    ...Object.entries(ASSISTANTS).map(([id, assistant]) => ({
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
