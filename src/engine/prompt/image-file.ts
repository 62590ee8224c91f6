import { imageDimensionsFromData } from "image-dimensions"
import { invalid, ProxyError } from "../../../adapters/internal/errors.js"
import type { MediaPart } from "../../../adapters/internal/parts.js"
import { PLAIN_IMAGES } from "../../../adapters/shared/image-limits.js"
import type { MediaRules } from "../../../adapters/transform/quirks.js"
import type { ImageFile } from "../runner.js"

const LIMITS = { count: 100, bytes: 20e6, pixels: 50e6, aspectRatio: 200 }

/** The part's type must come from its bytes, as it does after `withTrueType`. */
export function isReadableImage({ kind, source }: MediaPart): boolean {
  return kind === "image" && source.type === "base64" && PLAIN_IMAGES.includes(source.mediaType)
}

/** What the gateway converts a local model's media to. */
export function engineMediaRules(hasProjector: boolean): MediaRules {
  return {
    hasFormatFor: (part) => hasProjector && isReadableImage(part),
    max_media: LIMITS.count,
    max_image_bytes: Math.floor(LIMITS.bytes / 3) * 4,
    max_image_pixels: LIMITS.pixels,
    max_image_ratio: LIMITS.aspectRatio,
    // The engine fails a whole request for a damaged image, even one in an old turn.
    check_images: true,
  }
}

/** Reads only the header. A small file can claim billions of pixels, for which the decoder would allocate memory. */
export function readImageFile(base64: string, path: string): ImageFile {
  const bytes = Buffer.from(base64, "base64")
  const tooLarge = (reason: string): ProxyError =>
    new ProxyError("too-large", `${path}: an image ${reason}`, { param: path })
  if (bytes.length > LIMITS.bytes)
    throw tooLarge(`has ${bytes.length} bytes, and a local model takes at most ${LIMITS.bytes / 1e6} MB`)
  const { width = 0, height = 0 } = imageDimensionsFromData(bytes) ?? {}
  if (width * height === 0) throw invalid(path, "an image is damaged: its size cannot be read")
  const size = `has ${width} × ${height} pixels`
  if (width * height > LIMITS.pixels)
    throw tooLarge(`${size}, and a local model takes at most ${LIMITS.pixels / 1e6} million`)
  if (Math.max(width / height, height / width) > LIMITS.aspectRatio)
    throw invalid(
      path,
      `an image ${size}, and may be at most ${LIMITS.aspectRatio} times as long as it is wide`,
    )
  return { bytes, width, height, path }
}
