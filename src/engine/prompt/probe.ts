import { type JsonObject, tryParse } from "../../../adapters/util/json.js"
import {
  CALL_FORMAT_NAMES,
  CALL_FORMATS,
  type CallFormat,
  type CallFormatName,
} from "../../output/formats.js"
import { OutputParser } from "../../output/parser.js"
import {
  THINKING_FORMAT_NAMES,
  THINKING_FORMATS,
  type ThinkingFormatName,
} from "../../output/thinking-formats.js"
import { QUESTION, type Render, trySample } from "./template.js"
import { probeSwitches, type ThinkingSwitches } from "./thinking-switches.js"

/** What a chat template can do, as found by rendering it. */
export interface TemplateTraits {
  /** It renders a system message at the start. */
  system: boolean
  /** The roles after which it renders a later one, in its place. */
  systemAfter: readonly string[]
  /** It renders the tools' definitions. */
  showsTools: boolean
  /** It refuses or hides a parameter whose schema is a union or a reference. */
  plainTypes: boolean
  /** It renders earlier calls and their results. */
  showsCalls: boolean
  /** It renders more than one call of a turn. */
  severalCalls: boolean
  /** It renders the calls of a turn that has text too. */
  callsBesideText: boolean
  /** It refuses a conversation that does not open with a user's message. */
  userFirst: boolean
  /** It refuses a user's message straight after a tool's result. */
  noUserAfterResult: boolean
  /** It refuses or drops a result that answers no call, or a call without a result. */
  pairedCalls: boolean
  /** It refuses an empty message. */
  noBlankText: boolean
  /** It wants a call's arguments as JSON text, and not as an object. */
  textArguments: boolean
  /** The quote between which it puts a string argument, if it does so without escaping the string. */
  rawQuote?: string
  /** The format whose parser reads back the calls that it renders. */
  callFormat?: CallFormatName
  thinking?: ThinkingFormatName
  switches: ThinkingSwitches
}

const PARAMETERS = {
  type: "object",
  properties: {
    word: { type: "string", description: "A word." },
    count: { type: "integer", description: "A count." },
  },
  required: ["word"],
}
const UNION_PARAMETERS = {
  type: "object",
  properties: {
    listed: { type: ["string", "null"], description: "A list of types." },
    joined: { anyOf: [{ type: "string", description: "PROBE_BRANCH" }, { type: "null" }] },
    referred: { $ref: "#/$defs/Word" },
  },
  $defs: { Word: { type: "string", description: "PROBE_DEFINITION" } },
}
const toolsWith = (parameters: JsonObject): JsonObject[] => [
  { type: "function", function: { name: "probe_tool", description: "Probes.", parameters } },
]
const TOOLS = toolsWith(PARAMETERS)
const ARGUMENTS = [{ count: 7, word: "first" }, { word: "second\nline" }]

function toolTurn(count: number, asText: boolean, content = ""): JsonObject[] {
  const calls = ARGUMENTS.slice(0, count).map((values, at) => ({
    id: `probecal${at}`,
    type: "function",
    function: { name: "probe_tool", arguments: asText ? JSON.stringify(values) : values },
  }))
  const results = calls.map(({ id }) => ({
    role: "tool",
    tool_call_id: id,
    name: "probe_tool",
    content: "PROBE_RESULT",
  }))
  return [QUESTION, { role: "assistant", content, reasoning_content: "", tool_calls: calls }, ...results]
}

/** Whether a format's parser recovers the probe's call from the text that the template rendered. */
function parsesBack(turn: string, name: CallFormatName): boolean {
  const found: string[] = []
  // Several formats differ only in their outer tags.
  const format: CallFormat = { ...CALL_FORMATS[name], bareHead: undefined }
  const parser = new OutputParser(
    { calls: { formats: [format], tools: new Map([["probe_tool", PARAMETERS]]) } },
    {
      write() {},
      openCall: (tool) => found.push(tool, ""),
      appendCall: (json) => found.push(`${found.pop()}${json}`),
      closeCall() {},
    },
  )
  parser.push(format.anchored ? turn.slice(turn.indexOf("{")) : turn)
  parser.end(false)
  return (
    found[0] === "probe_tool" && JSON.stringify(tryParse(found[1] ?? "")) === JSON.stringify(ARGUMENTS[0])
  )
}

/** Renders small sample conversations, and looks at what comes out. */
export function probeTemplate(
  render: Render,
  source: string,
  hasToken: (text: string) => boolean,
): TemplateTraits {
  const tryRender = (messages: JsonObject[], tools?: JsonObject[]): string =>
    trySample(render, messages, { tools })
  const note = { role: "system", content: "PROBE_NOTE" }
  const reply = { role: "assistant", content: "PROBE_REPLY", reasoning_content: "" }
  const [found] = [false, true].flatMap((textArguments) => {
    const whole = tryRender(toolTurn(1, textArguments), TOOLS)
    const turn = whole.slice(whole.lastIndexOf("PROBE_ASK"), whole.lastIndexOf("PROBE_RESULT"))
    const callFormat = CALL_FORMAT_NAMES.find((name) => parsesBack(turn, name))
    return callFormat ? [{ textArguments, callFormat, showsCalls: whole.includes("PROBE_RESULT") }] : []
  })
  const { textArguments = false, callFormat, showsCalls = false } = found ?? {}
  const withTools = (messages: JsonObject[]): string => tryRender(messages, callFormat && TOOLS)
  const shows = (word: string, ...messages: JsonObject[]): boolean => withTools(messages).includes(word)
  const refuses = (...messages: JsonObject[]): boolean => withTools(messages) === ""
  const [, call = {}, result = {}] = toolTurn(1, textArguments)
  // Mistral Nemo's template shows it only when the last message is the user's.
  const system =
    tryRender([note, QUESTION]).includes("PROBE_NOTE") &&
    (!showsCalls || shows("PROBE_NOTE", note, QUESTION, call, result))
  const opening = system ? [note] : []
  // In each of these, the note follows a message of that role.
  const lateNotes = {
    user: [QUESTION, reply, { ...QUESTION, content: "PROBE_BEFORE" }, note, reply, QUESTION],
    assistant: [QUESTION, { ...reply, content: "PROBE_BEFORE" }, note, QUESTION],
    tool: [QUESTION, call, { ...result, content: "PROBE_BEFORE" }, note, reply, QUESTION],
  }
  const showsTools = tryRender([QUESTION], TOOLS).includes("probe_tool")
  const unions = tryRender([QUESTION], toolsWith(UNION_PARAMETERS))
  const twoCalls = tryRender(toolTurn(2, textArguments), TOOLS).split("PROBE_ASK").at(-1) ?? ""
  // Some templates build their tags from pieces, or only ever cut thinking out by its closing tag.
  const shown = `${source}${tryRender([QUESTION])}`
  const thinking = THINKING_FORMAT_NAMES.find((name) => {
    const { open, close, resume } = { resume: undefined, ...THINKING_FORMATS[name] }
    return shown.includes(open) || hasToken(open) || (!resume && shown.includes(close))
  })
  return {
    userFirst:
      refuses(reply) ||
      refuses(reply, QUESTION) ||
      refuses(...opening, reply, QUESTION) ||
      (system && !shows("PROBE_NOTE", note)) ||
      (showsCalls && refuses(...opening, call, result)),
    noUserAfterResult: showsCalls && refuses(QUESTION, call, result, QUESTION),
    pairedCalls:
      showsCalls &&
      (!shows("PROBE_RESULT", QUESTION, { ...result, name: "" }) || refuses(QUESTION, call, QUESTION)),
    noBlankText: refuses(QUESTION, { ...reply, content: "" }, { ...QUESTION, content: "" }),
    system,
    systemAfter: Object.entries(lateNotes)
      .filter(([, messages]) => /PROBE_BEFORE.*PROBE_NOTE/s.test(withTools(messages)))
      .map(([role]) => role),
    showsTools,
    plainTypes: showsTools && !(unions.includes("PROBE_BRANCH") && unions.includes("PROBE_DEFINITION")),
    showsCalls,
    severalCalls: /first.*second/s.test(twoCalls),
    rawQuote: /(['"])second\nline/.exec(twoCalls)?.[1],
    callsBesideText: /PROBE_ASK.*first/s.test(tryRender(toolTurn(1, textArguments, "Text."), TOOLS)),
    textArguments,
    callFormat,
    thinking,
    switches: probeSwitches(
      (variables) => trySample(render, [QUESTION], variables),
      thinking && THINKING_FORMATS[thinking].close,
    ),
  }
}
