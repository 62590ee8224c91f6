import { asList, type JsonObject } from "../../../adapters/util/json.js"

// Some templates scan the whole conversation once for each message, to find a neighbour or a call. Rendering then
// takes time quadratic in the turns, on the thread that decodes everybody's tokens. Each row here makes one such
// scan short, with the help of the variable `scan`.

const REWRITES: [scan: string, shorter: string][] = [
  // Gemma 4 looks back past tool results, and forward through them.
  [
    "for j in range(loop.index0 - 1, -1, -1)",
    "for j in range(loop.index0 - 1, (loop.index0 - scan.reach if loop.index0 > scan.reach else 0) - 1, -1)",
  ],
  [
    "in range(loop.index0 + 1, loop_messages | length)",
    "in range(loop.index, loop.index + (scan.reach if loop.revindex0 > scan.reach else loop.revindex0))",
  ],
  // gpt-oss looks for any later answer.
  [
    "for future_message in loop_messages[loop.index:]",
    "for future_message in (scan.last_answer if loop.revindex0 > scan.after_last_answer else [])",
  ],
  // DeepSeek V3.2, Solar and Cohere look for the call that a result answers.
  [
    "set assistant_idx = namespace(value=-1)",
    "set assistant_idx = namespace(value=scan.last_caller[outer_index])",
  ],
  ["for prev_msg in messages", "for prev_msg in []"],
  [
    "get_tool_name(messages, message.tool_call_id)",
    "get_tool_name(scan.callers.get(message.tool_call_id, []), message.tool_call_id)",
  ],
  [
    "tool_call_id_to_int(messages, tool_msg.tool_call_id)",
    "scan.numbers.get(tool_msg.tool_call_id, '') if regen_tool_call_ids | default(true) else tool_msg.tool_call_id",
  ],
]

export function shortenScans(source: string): string {
  return REWRITES.reduce((text, [scan, shorter]) => text.replaceAll(scan, shorter), source)
}

/** What the scans would find, worked out in one pass. */
export function scanOf(messages: readonly JsonObject[]): JsonObject {
  const callers = new Map<unknown, JsonObject[]>()
  const numbers = new Map<unknown, number>()
  const lastCaller: number[] = []
  let [results, mostResults, lastAnswer, count] = [0, 0, -1, 0]
  for (const [at, { role, tool_calls: calls }] of messages.entries()) {
    results = role === "tool" ? results + 1 : 0
    mostResults = Math.max(mostResults, results)
    if (role === "assistant" && !calls) lastAnswer = at
    lastCaller.push(calls ? at : (lastCaller.at(-1) ?? -1))
    for (const call of asList(calls) as JsonObject[]) {
      if (!callers.has(call.id)) numbers.set(call.id, count)
      callers.set(call.id, [...(callers.get(call.id) ?? []), { role, tool_calls: [call] }])
      count++
    }
  }
  return {
    reach: mostResults + 1,
    last_answer: asList(messages[lastAnswer]),
    after_last_answer: messages.length - 1 - lastAnswer,
    last_caller: lastCaller,
    callers: Object.fromEntries(callers),
    numbers: Object.fromEntries(numbers),
  }
}

function toolTurn(...ids: string[]): JsonObject[] {
  const calls = ids.map((id) => ({ id, type: "function", function: { name: `tool_${id}`, arguments: {} } }))
  return [
    { role: "assistant", content: "", reasoning_content: "Hm.", thinking: "Hm.", tool_calls: calls },
    ...ids.map((id) => ({ role: "tool", tool_call_id: id, name: `tool_${id}`, content: `Result ${id}` })),
  ]
}

/** A conversation in which every scan has something to find, and something to pass over. */
export const SCANNED_SAMPLE = [
  { role: "system", content: "Rules" },
  { role: "user", content: "First" },
  ...toolTurn("a", "b"),
  ...toolTurn("c"),
  { role: "assistant", content: "Answer" },
  { role: "user", content: "Second" },
  ...toolTurn("d"),
  ...toolTurn("e", "f"),
]
