import type {
  History,
  ListedTurn,
  OpenTurn,
  Turn,
  TurnQuery,
  TurnReply,
  Turns,
} from "../../adapters/histories/turns.js"
import { owningResponse } from "../../adapters/openai/responses/inbound/ids.js"
import { asList, isObject, type JsonObject, tryParseWire } from "../../adapters/util/json.js"
import { parseWireJson, stringifyJson } from "../../adapters/util/json-numbers.js"
import type { RecordStore } from "./store.js"

// A turn is one record, whose parent is the turn that it continues. In format 3 a record has three lines. The first
// two are the turn, as one JSON object. The second has only its id and output, which an item reference reads alone. The
// third is the rest of the reply, which later turns do not read: a response repeats all its tools there.
//
// Formats 1 and 2 are one line, `{version, input, response}`, and only for responses. In format 1 `input` is the whole
// history. In format 2 it is what follows the parent's `input`, so it begins with the parent's output.

const FORMAT = 3
const EARLIER_KIND = "response"

type TurnRecord = Turn & { version: number; kind: string; response?: JsonObject }

function fromEarlierFormat({ version, input, response }: JsonObject): TurnRecord | undefined {
  if ((version !== 1 && version !== 2) || !Array.isArray(input) || !isObject(response)) return undefined
  const { id, output, previous_response_id } = response
  const continuesProviders = previous_response_id && !owningResponse(previous_response_id)
  const settings = continuesProviders ? { previous_response_id } : undefined
  return { version, kind: EARLIER_KIND, id: String(id), input, output: asList(output), settings, response }
}

/** `undefined` if the text is damaged, or in a later release's format. */
function parseRecord(line: string): TurnRecord | undefined {
  const record = tryParseWire(line)
  if (!isObject(record)) return undefined
  return record.version === FORMAT ? (record as unknown as TurnRecord) : fromEarlierFormat(record)
}

/** The stored turns of one caller. */
export class StoredTurns implements Turns {
  constructor(
    private readonly records: RecordStore,
    private readonly caller: string,
  ) {}

  async history(kind: string, id: string): Promise<History | undefined> {
    const [own = "", ...ancestors] = await this.records.read(this.#recordKey(id))
    const [first = "", second = "", replyLine] = own.split("\n")
    const turns: TurnRecord[] = []
    let bytes = 0
    for (const text of [first + second, ...ancestors]) {
      const turn = parseRecord(text)
      if (turn?.kind !== kind) return undefined
      if (turns.at(-1)?.version === 2) turn.output = []
      turns.push(turn)
      bytes += turn.response ? stringifyJson(turn.input).length : text.length
    }
    const reply = replyLine === undefined ? turns[0]?.response : tryParseWire(replyLine)
    return isObject(reply) ? { turns: turns.reverse(), reply, bytes } : undefined
  }

  async find(ids: readonly string[]): Promise<Turn[]> {
    const lines = await this.records.readHeads(this.#recordKeys(ids), { whole: true })
    return lines.flatMap((line) => parseRecord(line) ?? [])
  }

  async outputs(ids: readonly string[]): Promise<Pick<Turn, "id" | "output">[]> {
    const ends = await this.records.readHeads(this.#recordKeys(ids), { whole: false })
    return ends.flatMap((end) => {
      const start = end.lastIndexOf("\n")
      return start < 0 ? [] : (parseWireJson(`{${end.slice(start)}`) as Turn)
    })
  }

  list(query: TurnQuery): Promise<ListedTurn[]> {
    return this.records.list(this.caller, query)
  }

  /** Resolves to false, and stores nothing, if the turn's parent is gone. */
  put(
    kind: string,
    { id, parent, input, settings }: OpenTurn,
    { response, output }: TurnReply,
  ): Promise<boolean> {
    const opening = `${stringifyJson({ version: FORMAT, kind, settings, input }).slice(0, -1)},`
    const closing = `\n${stringifyJson({ id, output }).slice(1)}`
    const label = { kind, id, closing, tail: `\n${stringifyJson(response)}` }
    const parentKey = parent && this.#recordKey(parent)
    return this.records.write(this.#recordKey(id), opening, this.caller, parentKey, label)
  }

  delete(id: string): Promise<void> {
    return this.records.delete(this.#recordKey(id))
  }

  #recordKeys(ids: readonly string[]): string[] {
    return ids.map((id) => this.#recordKey(id))
  }

  #recordKey(id: string): string {
    return JSON.stringify([this.caller, id])
  }
}
