import type { OutputPart } from "../../adapters/internal/parts.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import type { PartEnding, StreamChunk } from "../../adapters/internal/response.js"
import type { ChoiceWriter, OpenPart } from "../../adapters/stream/choice-writer.js"
import { ReplyWriter } from "../../adapters/stream/reply-writer.js"
import { type NameRules, ToolNames } from "../../adapters/transform/tool-names.js"
import { lookup } from "../../adapters/util/json.js"
import type { RemoteModelConfig } from "../config/schema.js"
import { CallsInThinking } from "../output/calls-in-thinking.js"
import { answerHeaderOf, CALL_FORMATS, type CallFormat } from "../output/formats.js"
import { OutputParser, type Syntax } from "../output/parser.js"
import { sinkInto } from "../output/sink.js"
import { THINKING_FORMATS, type ThinkingFormat } from "../output/thinking-formats.js"

type Flags = Pick<RemoteModelConfig, "extract" | "starts_thinking">

/** Where no format is named: every one that has a marker of its own, and so cannot be mistaken for an answer. */
const MARKED = Object.values<CallFormat>(CALL_FORMATS).filter(({ section, heads }) =>
  /^[<[\]]/.test(section?.open ?? heads[0] ?? ""),
)

function syntaxFor(request: InternalRequest, rules: NameRules, { extract, starts_thinking }: Flags): Syntax {
  const names = new ToolNames(request.tools, rules)
  const offered =
    request.toolChoice?.type === "none" ? [] : request.tools.filter((tool) => tool.type !== "native")
  const tools = new Map(
    offered.map((tool) => [
      names.toWire(tool.name, tool.namespace?.name),
      (tool.type === "function" && tool.parameters) || {},
    ]),
  )
  const named = typeof extract === "string" ? extract : undefined
  return {
    thinking:
      lookup<ThinkingFormat>(THINKING_FORMATS, named?.replace(/-(small|nemo)$/, "")) ??
      THINKING_FORMATS.think,
    startsThinking: starts_thinking,
    answerHeader: named && answerHeaderOf(CALL_FORMATS[named]),
    calls: extract && tools.size > 0 ? { formats: named ? [CALL_FORMATS[named]] : MARKED, tools } : undefined,
  }
}

/** Writes one choice again, with its text run through the parser. */
class ChoiceExtractor {
  #parser?: OutputParser
  #reasoned = false
  /** The parts that pass as they are, by their old index. */
  readonly #passing = new Map<number, OpenPart>()
  /** The server's thinking, while no other part has followed it. Its end waits with it. */
  #thinking?: { index: number; part: OpenPart; filter: CallsInThinking; ending?: PartEnding }

  constructor(
    private readonly choice: ChoiceWriter,
    private readonly syntax: Syntax,
  ) {}

  push(chunk: Extract<StreamChunk, { choice: number }>): void {
    const { choice } = this
    if ("logprobs" in chunk) choice.addLogprobs(chunk.logprobs)
    if (chunk.type === "finish") {
      choice.finish = chunk.finish
      this.#endThinking(chunk.finish.reason === "stop" && !this.#parser)
      return this.#parser?.end(chunk.finish.reason === "length")
    }
    const thinking = this.#thinking
    if (thinking?.index === chunk.index && chunk.type === "part-delta")
      return thinking.filter.push(chunk.delta)
    if (thinking?.index === chunk.index && chunk.type === "part-end") {
      thinking.ending = { seal: chunk.seal, extra: chunk.extra }
      return
    }
    // White space after the thinking is no answer yet.
    if (thinking && chunk.type === "part-start" && chunk.part.type === "text") return
    if (thinking && chunk.type === "part-delta" && chunk.delta.trim() === "") return
    if (chunk.type === "part-start" || chunk.type === "part-delta") this.#endThinking(false)
    if (chunk.type === "part-start" && chunk.part.type !== "text") this.#startPart(chunk.index, chunk.part)
    const open = this.#passing.get(chunk.index)
    if (chunk.type === "part-delta" && !open) {
      // A server that has split the thinking off already sends text that starts with the answer.
      this.#parser ??= new OutputParser(
        { ...this.syntax, startsThinking: this.syntax.startsThinking && !this.#reasoned },
        sinkInto(choice),
      )
      this.#parser.push(chunk.delta)
    }
    if (!open) return
    if (chunk.type === "part-delta") choice.append(open, chunk.delta)
    if (chunk.type === "part-event") choice.event(open, chunk.protocol, chunk.event)
    if (chunk.type === "part-end")
      choice.close(open, { seal: chunk.seal, extra: chunk.extra, value: chunk.value })
  }

  #startPart(index: number, start: OutputPart): void {
    const { choice, syntax } = this
    const part = choice.openPart(start)
    this.#passing.set(index, part)
    if (start.type !== "reasoning") return
    this.#reasoned = true
    if (!syntax.calls) return
    this.#thinking = {
      index,
      part,
      filter: new CallsInThinking(syntax.calls, (text) => choice.append(part, text)),
    }
  }

  /** Calls at the end of the thinking count only if the model then stopped, with no answer. */
  #endThinking(isLast: boolean): void {
    if (!this.#thinking) return
    const { part, filter, ending } = this.#thinking
    this.#thinking = undefined
    const calls = filter.end(isLast)
    if (ending) this.choice.close(part, ending)
    if (!calls) return
    const parser = new OutputParser({ calls: this.syntax.calls }, sinkInto(this.choice))
    parser.push(calls)
    parser.end(false)
  }
}

/** Finds the thinking and the tool calls that a server has left in its text. */
export async function* extractMarkup(
  batches: AsyncIterable<StreamChunk[]>,
  request: InternalRequest,
  rules: NameRules,
  flags: Flags,
): AsyncIterable<StreamChunk[]> {
  const syntax = syntaxFor(request, rules, flags)
  const reply = new ReplyWriter(request, rules)
  const choices: ChoiceExtractor[] = []
  for await (const batch of batches) {
    for (const chunk of batch) {
      if (chunk.type === "start") reply.start(chunk)
      else if (chunk.type === "annotation") reply.emit(chunk)
      else if (chunk.type === "end") Object.assign(reply, { usage: chunk.usage, extra: chunk.extra }).end()
      else {
        const extractor = choices[chunk.choice] ?? new ChoiceExtractor(reply.choice(chunk.choice), syntax)
        choices[chunk.choice] = extractor
        extractor.push(chunk)
      }
    }
    yield reply.take()
  }
}
