import koffi from "koffi"
import { invalid } from "../../../adapters/internal/errors.js"
import type { ImageFile, ImageLayout, ImageReader, ImageTile, PlacedImage } from "../runner.js"
import type { Context } from "./context.js"
import { forgetLoggedErrors, llamaFailure } from "./failures.js"
import { inBackground } from "./library.js"
import { type Bitmap, type Chunk, type Chunks, MTMD_CONSTANTS, type Mtmd, type MtmdContext } from "./mtmd.js"
import type { CpuThreads } from "./threads.js"

/** Large enough to get the most tokens from any projector. */
const LARGE_IMAGE: ImageFile = { width: 4096, height: 4096, bytes: Buffer.alloc(0), path: "" }
/** mtmd is given a text's length modulo this number, which is a multiple of every projector's alignment. */
const TEXT_MODULUS = 16
/** mtmd hands a file that it cannot decode to ffmpeg. This C string names a folder in which there is none. */
const NO_FFMPEG = Buffer.from("/dev/null\0")

export interface ProjectorParts {
  mtmd: Mtmd
  /** The model's context, which reads what the projector encodes. */
  context: Context
  threads: CpuThreads
  onGpu: boolean
}

/** A model's image encoder. It needs only an image's size to lay it out, so a cached image is never decoded. */
export class Projector implements ImageReader {
  /** The image whose tiles are being evaluated, decoded and cut up. */
  #current?: { image: PlacedImage; chunks: Chunks }

  private constructor(
    private readonly parts: ProjectorParts,
    private readonly pointer: MtmdContext,
  ) {}

  static async load(path: string, parts: ProjectorParts, maxTokens = -1): Promise<Projector> {
    const { mtmd, context, threads, onGpu } = parts
    forgetLoggedErrors()
    const pointer = await inBackground(mtmd.mtmd_init_from_file, path, context.model.pointer, {
      ...mtmd.mtmd_context_params_default(),
      use_gpu: onGpu,
      warmup: onGpu,
      print_timings: false,
      n_threads: threads.count,
      image_max_tokens: maxTokens,
    })
    if (!pointer) throw await llamaFailure("llama.cpp cannot load it")
    if (!mtmd.mtmd_support_vision(pointer)) throw new Error("it has no encoder for images")
    const projector = new Projector(parts, pointer)
    const needed = projector.#batchSizeNeeded()
    if (needed <= context.batchSize) return projector
    mtmd.mtmd_free(pointer)
    if (maxTokens > 0) throw new Error(`it needs a micro_batch and a context of at least ${needed}`)
    return Projector.load(path, parts, context.batchSize)
  }

  layOut(images: readonly PlacedImage[]): ImageLayout[] {
    const { mtmd } = this.parts
    const layouts: ImageLayout[] = []
    const chunks = mtmd.mtmd_input_chunks_init()
    const bitmaps = this.#blankBitmaps(images)
    try {
      if (mtmd.mtmd_tokenize(...this.#tokenizing(images, bitmaps, chunks)) !== 0)
        throw invalid("messages", "hold an image of a size that this model cannot read")
      let isInText = false
      for (let index = 0; index < mtmd.mtmd_input_chunks_size(chunks); index++) {
        const chunk = mtmd.mtmd_input_chunks_get(chunks, index)
        for (const piece of this.#tokensOf(chunk) ?? [
          this.#tileOf(chunk, images, layouts.length - 1, index),
        ]) {
          const wasInText = isInText
          isInText = piece === this.#filler
          if (!isInText) layouts.at(-1)?.push(piece)
          else if (!wasInText) layouts.push([])
        }
      }
      return layouts
    } finally {
      mtmd.mtmd_input_chunks_free(chunks)
      for (const bitmap of bitmaps) mtmd.mtmd_bitmap_free(bitmap)
    }
  }

  /** In some models, such as Gemma's, all of a tile's tokens attend to each other, so they must be in one batch. */
  #batchSizeNeeded(): number {
    if (!this.parts.mtmd.mtmd_decode_use_non_causal(this.pointer, null)) return 0
    const pieces = this.layOut([{ file: LARGE_IMAGE, textLength: 0 }]).flat()
    return Math.max(...pieces.map((piece) => (typeof piece === "number" ? 0 : piece.length)))
  }

  /** The token that stands in for the text before an image. No projector uses it. */
  get #filler(): number {
    return this.parts.context.model.tokenizer.special.eos ?? 0
  }

  #blankBitmaps(images: readonly PlacedImage[]): Bitmap[] {
    return images.map(({ file }) => this.parts.mtmd.mtmd_bitmap_init(file.width, file.height, null))
  }

  /**
   * The arguments of `mtmd_tokenize`. It gets no text of a user's, in which it would find control tokens. But it gets
   * all the images, and fillers for the texts, since some projectors number an image or align it in the prompt.
   */
  #tokenizing(
    images: readonly PlacedImage[],
    bitmaps: readonly Bitmap[],
    output: Chunks,
  ): Parameters<Mtmd["mtmd_tokenize"]> {
    const { mtmd, context } = this.parts
    const [filler, marker] = [context.model.tokenizer.spellingOf(this.#filler), mtmd.mtmd_default_marker()]
    const text = Buffer.from(
      images
        .map(({ textLength }) => filler.repeat(TEXT_MODULUS + (textLength % TEXT_MODULUS)) + marker)
        .join(""),
    )
    const input = { text, text_len: text.length, add_special: false, parse_special: true }
    return [this.pointer, output, input, BigUint64Array.from(bitmaps), bitmaps.length]
  }

  /** Undefined if the chunk is a tile. */
  #tokensOf(chunk: Chunk): number[] | undefined {
    const { mtmd } = this.parts
    if (mtmd.mtmd_input_chunk_get_type(chunk) !== MTMD_CONSTANTS.MTMD_INPUT_CHUNK_TYPE_TEXT) return undefined
    const count = new BigUint64Array(1)
    const tokens = mtmd.mtmd_input_chunk_get_tokens_text(chunk, count)
    return Array.from(koffi.decode(tokens, "int32_t", Number(count[0])))
  }

  /** `index` is the chunk's place among those of all the images. */
  #tileOf(chunk: Chunk, images: readonly PlacedImage[], imageIndex: number, index: number): ImageTile {
    const { mtmd } = this.parts
    return {
      length: mtmd.mtmd_input_chunk_get_n_tokens(chunk),
      positions: mtmd.mtmd_input_chunk_get_n_pos(chunk),
      evaluate: async (sequenceId, position) => {
        const chunks = await this.#preprocess(images, imageIndex)
        await this.#evaluate(mtmd.mtmd_input_chunks_get(chunks, index), sequenceId, position)
      },
    }
  }

  /** The chunks of the images up to this one. Only its own have pixels. */
  async #preprocess(images: readonly PlacedImage[], imageIndex: number): Promise<Chunks> {
    const { mtmd } = this.parts
    const image = images[imageIndex] as PlacedImage
    if (this.#current?.image === image) return this.#current.chunks
    if (this.#current) mtmd.mtmd_input_chunks_free(this.#current.chunks)
    this.#current = undefined
    const decoded = await this.#decode(image.file)
    const bitmaps = [...this.#blankBitmaps(images.slice(0, imageIndex)), decoded]
    const chunks = mtmd.mtmd_input_chunks_init()
    forgetLoggedErrors()
    const status = await inBackground(
      mtmd.mtmd_tokenize,
      ...this.#tokenizing(images.slice(0, imageIndex + 1), bitmaps, chunks),
    )
    for (const bitmap of bitmaps) mtmd.mtmd_bitmap_free(bitmap)
    if (status === 0) {
      this.#current = { image, chunks }
      return chunks
    }
    mtmd.mtmd_input_chunks_free(chunks)
    throw await llamaFailure("llama.cpp could not prepare an image")
  }

  async #decode({ bytes, width, height, path }: ImageFile): Promise<Bitmap> {
    const { mtmd } = this.parts
    const options = mtmd.mtmd_helper_init_opt_default()
    options.video_params.ffmpeg_bin_dir = NO_FFMPEG
    const { bitmap } = await inBackground(
      mtmd.mtmd_helper_bitmap_init_from_buf,
      this.pointer,
      bytes,
      bytes.length,
      false,
      options,
    )
    if (bitmap && mtmd.mtmd_bitmap_get_nx(bitmap) === width && mtmd.mtmd_bitmap_get_ny(bitmap) === height)
      return bitmap
    if (bitmap) mtmd.mtmd_bitmap_free(bitmap)
    throw invalid(path, "an image is damaged")
  }

  async #evaluate(chunk: Chunk, sequenceId: number, position: number): Promise<void> {
    const { mtmd, context, threads } = this.parts
    forgetLoggedErrors()
    if ((await threads.use(() => inBackground(mtmd.mtmd_encode_chunk, this.pointer, chunk))) !== 0)
      throw await llamaFailure("llama.cpp failed to encode an image")
    const embeddings = mtmd.mtmd_get_output_embd(this.pointer)
    const place = [position, sequenceId, context.batchSize, new Int32Array(1)] as const
    const status = await threads.use(() =>
      inBackground(
        mtmd.mtmd_helper_decode_image_chunk,
        this.pointer,
        context.pointer,
        chunk,
        embeddings,
        ...place,
        null,
        null,
      ),
    )
    if (status !== 0) throw await llamaFailure(`llama.cpp failed to evaluate an image (status ${status})`)
  }
}
