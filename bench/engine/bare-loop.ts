import { getLlama, type LlamaContextSequence, LlamaLogLevel, type LlamaModel } from "node-llama-cpp"
import { Notifier } from "../../src/util/notifier.js"
import type { Contestant, Message, Setup, Timed } from "./contestant.js"
import { LIBRARY } from "./servers.js"

/** The library's own loop with its defaults, in this process: no HTTP, no template engine, no grammar, no parsing. */
export class BareLoop implements Contestant {
  readonly name = "bare loop"
  #model?: LlamaModel
  #sequences: LlamaContextSequence[] = []
  readonly #busy = new Set<LlamaContextSequence>()
  /** Running answers take their steps together, which the library batches better than free-running ones. */
  readonly #nextStep = new Notifier()
  #waiting = 0

  constructor(private readonly setup: Setup) {}

  build(): string {
    return LIBRARY
  }

  async start(): Promise<void> {
    const { models, threads, context: contextSize } = this.setup
    const llama = await getLlama({ build: "never", maxThreads: threads, logLevel: LlamaLogLevel.error })
    this.#model = await llama.loadModel({ modelPath: Object.values(models)[0] ?? "" })
    const context = await this.#model.createContext({ contextSize, sequences: 4, threads })
    this.#sequences = Array.from({ length: 4 }, () => context.getSequence())
  }

  async stop(): Promise<void> {
    await this.#model?.dispose()
  }

  async ask(_: string, messages: Message[], maxTokens: number): Promise<Timed> {
    const began = performance.now()
    const model = this.#model as LlamaModel
    const text = messages.map(({ role, content }) => `<|im_start|>${role}\n${content}<|im_end|>\n`).join("")
    const prompt = model.tokenize(`${text}<|im_start|>assistant\n`, true)
    const idle = this.#sequences.filter((one) => !this.#busy.has(one))
    const sequence = idle.find((one) => one.compareContextTokens(prompt).firstDifferentIndex > 64) ?? idle[0]
    if (!sequence) throw new Error("The bare loop has only four sequences")
    this.#busy.add(sequence)
    await sequence.adaptStateToTokens(prompt.slice(0, -1), false)
    const timed = { firstMs: 0, lastMs: 0, tokens: 0, text: "" }
    await this.#waitForOthers()
    for await (const token of sequence.evaluate(prompt.slice(sequence.nextTokenIndex))) {
      timed.lastMs = performance.now() - began
      timed.firstMs ||= timed.lastMs
      timed.text += model.detokenize([token])
      if (++timed.tokens === maxTokens) break
      await this.#waitForOthers()
    }
    this.#busy.delete(sequence)
    this.#releaseIfAllWait()
    return timed
  }

  #waitForOthers(): Promise<void> {
    const released = this.#nextStep.wait()
    this.#waiting++
    this.#releaseIfAllWait()
    return released
  }

  #releaseIfAllWait(): void {
    if (this.#waiting < this.#busy.size) return
    this.#waiting = 0
    this.#nextStep.notify()
  }
}
