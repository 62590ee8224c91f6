import type { Losses } from "../../../adapters/internal/losses.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import type { TextGenerator } from "../generation/text-generator.js"
import type { LoadedModelInfo } from "../model.js"
import type { Vocabulary } from "../prompt/vocabulary.js"
import type { Encoder } from "./embedded/encoder.js"
import type { RunnerContext } from "./runner.js"

/** A loaded model as its process sees it, on either runner. */
export interface RunnerModel {
  readonly vocabulary: Vocabulary
  readonly encoder: Encoder | Promise<Encoder>
  /** Absent for an embedding model or a reranker. */
  readonly generator: TextGenerator<RunnerContext> | undefined
  /** Throws an error for the client if this model generates no text. */
  requireGenerator(): TextGenerator<RunnerContext>
  /** Must be awaited before the generator gets a request. */
  prepare?(request: InternalRequest, losses: Losses): Promise<void>
  /** Evaluates a few tokens, which shows that the GPU works. */
  warmUp?(): Promise<void>
  info(): Promise<LoadedModelInfo>
}
