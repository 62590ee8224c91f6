import * as z from "zod"
import { asList, isObject, type JsonObject } from "../../util/json.js"
import { check, opt } from "../../util/validate.js"
import { choice, type Define, integer, list, object, text, withCommands } from "../definition.js"

const skillSchema = z.object({ name: z.string(), description: z.string(), path: z.string() })
const shellSchema = z.object({
  environment: opt(z.object({ type: z.string(), skills: opt(z.array(z.unknown())) })),
})
const TIMEOUT = integer("Stops a command after this many milliseconds.")

function describeSkills(skills: unknown[], path: string): string {
  if (skills.length === 0) return ""
  const lines = check(z.array(skillSchema), skills, path).map(
    (skill) => `\n- ${skill.name} (${skill.path}): ${skill.description}`,
  )
  return `\nThese folders hold skills. If one fits the task, read its SKILL.md and follow it.${lines.join("")}`
}

export const defineShell: Define = (tool, path) => {
  const { environment } = check(shellSchema, tool, path)
  if (environment && environment.type !== "local") return undefined
  const skills = describeSkills(environment?.skills ?? [], `${path}.environment.skills`)
  return [
    {
      name: "shell",
      description:
        "Runs shell commands on the user's machine, and returns each one's output and exit code. " +
        `Nobody can answer a prompt, so run nothing interactive.${skills}`,
      parameters: object(
        { commands: list(text(), 'Whole command lines, as in ["ls -l src", "cat README.md"].') },
        { timeout_ms: TIMEOUT, max_output_length: integer("Cuts the output after this many characters.") },
      ),
      item: (values) => ({
        type: "shell_call",
        action: { max_output_length: null, timeout_ms: null, ...values },
        environment: environment ? { type: "local" } : null,
      }),
    },
  ]
}

export const defineLocalShell: Define = () => [
  {
    name: "local_shell",
    description:
      "Runs one program on the user's machine, and returns its output. No shell reads the command, so for pipes " +
      'or wildcards write ["bash", "-c", "the command line"].',
    parameters: object(
      { command: list(text(), 'The program and its arguments, as in ["ls", "-l"].') },
      {
        working_directory: text(),
        timeout_ms: TIMEOUT,
        env: { type: "object", additionalProperties: text(), description: "Environment variables to add." },
        user: text("The account to run it as."),
      },
    ),
    item: (values) => ({ type: "local_shell_call", action: { type: "exec", env: {}, ...values } }),
  },
]

const DIFF = `For create_file: the file's lines, each with + before it, as in "+first\\n+second\\n".
For update_file: one block for each change. A block starts with the line @@. Then come a few unchanged lines with a \
space before each, the lines to remove with -, and the lines to add with +, as in "@@\\n def f():\\n-  return 1\\n+  \
return 2\\n". Write no file names and no line numbers.`

export const defineApplyPatch: Define = () => [
  {
    ...withCommands({
      name: "apply_patch",
      summary: "Creates, changes or deletes one file.",
      selector: "type",
      commands: {
        create_file: ["make a new file", ["path", "diff"]],
        update_file: ["change a file", ["path", "diff"]],
        delete_file: ["remove a file", ["path"]],
      },
      parameters: { path: text("The file."), diff: text(DIFF) },
    }),
    item: (operation) => ({ type: "apply_patch_call", operation }),
  },
]

function actionSchema(): JsonObject {
  const point = { x: integer(), y: integer() }
  const held = { keys: { type: "array", items: text(), description: "Keys to hold meanwhile." } }
  const action = (type: string, required?: JsonObject, optional?: JsonObject): JsonObject =>
    object({ type: choice([type]), ...required }, optional)
  const button = choice(["left", "right", "wheel", "back", "forward"])
  const distances = { scroll_x: integer("Pixels to the right."), scroll_y: integer("Pixels down.") }
  return {
    anyOf: [
      action("click", { ...point, button }, held),
      action("double_click", point, held),
      action("move", point, held),
      action("drag", { path: list(object(point), "The points that the pointer passes.") }, held),
      action("scroll", { ...point, ...distances }, held),
      action("type", { text: text() }),
      action("keypress", { keys: list(text(), 'Keys to press together, as in ["CTRL", "S"].') }),
      action("wait"),
      action("screenshot"),
    ],
  }
}

/** The API always gives a double click its `keys`. */
function asWireAction(action: unknown): unknown {
  return isObject(action) && action.type === "double_click" ? { keys: null, ...action } : action
}

const ABOUT_SCREEN =
  "Each call returns a screenshot, and x and y are pixels from its top left corner. Begin with a screenshot action."

export const defineComputer: Define = () => [
  {
    name: "computer",
    description: `Uses a computer's mouse and keyboard. ${ABOUT_SCREEN}`,
    parameters: object({ actions: list(actionSchema(), "They run in this order.") }),
    controlsScreen: true,
    item: ({ actions }) => ({
      type: "computer_call",
      actions: asList(actions).map(asWireAction),
      pending_safety_checks: [],
    }),
  },
]

const displaySchema = z.object({
  display_width: z.number(),
  display_height: z.number(),
  environment: z.string(),
})

export const defineComputerPreview: Define = (tool, path) => {
  const { display_width: width, display_height: height, environment } = check(displaySchema, tool, path)
  return [
    {
      name: "computer",
      description: `Uses the mouse and keyboard on a screen (${environment}) of ${width} by ${height} pixels. ${ABOUT_SCREEN}`,
      parameters: object({ action: actionSchema() }),
      controlsScreen: true,
      item: ({ action }) => ({
        type: "computer_call",
        action: asWireAction(action),
        pending_safety_checks: [],
      }),
    },
  ]
}
