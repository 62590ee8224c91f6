import sharp from "sharp"
import { answerAny } from "../support/held.js"

/** The images in a request to a Chat or an Anthropic provider, each with its label and what its bytes are. */
export function imagesIn({ text }) {
  const found = text.matchAll(/(?:data:|"media_type":")(image\/\w+)(?:;base64,|","data":")([^"]*)/g)
  return Promise.all(
    [...found].map(async ([, label, data]) => {
      const bytes = Buffer.from(data, "base64")
      const { format, width, height } = await sharp(bytes)
        .metadata()
        .catch(() => ({}))
      return { label, data, bytes, format, width, height }
    }),
  )
}

async function claudeRefusal(request) {
  const images = await imagesIn(request)
  if (images.length > 100) return `too many images and documents: ${images.length} + 0 > 100`
  const [side, many] = images.length > 20 ? [2000, " for many-image requests"] : [8000, ""]
  for (const { label, data, bytes, format, width, height } of images) {
    if (data.length > 5 * 2 ** 20) return `image exceeds 5 MB maximum: ${data.length} bytes > 5242880 bytes`
    if (Math.max(width, height) > side)
      return `At least one of the image dimensions exceed max allowed size${many}: ${side} pixels`
    if (
      !(await sharp(bytes)
        .raw()
        .toBuffer()
        .catch(() => false))
    )
      return "Could not process image"
    if (label !== `image/${format}`) return `Image does not match the provided media type ${label}`
  }
}

/** As LM Studio. */
function localServerRefusal({ text }) {
  if (text.includes('"type":"file"'))
    return "Invalid 'content': 'content' objects must have a 'type' field that is either 'text' or 'image_url'."
  if (/"url":"(?!data:image\/(png|jpeg|gif);)/.test(text))
    return "'url' field must be a base64 encoded image."
}

/** A scripted provider's reply. It refuses the media that Claude does, or for any other model what LM Studio does. */
export async function answerPickily(response, request) {
  const message = request.body.model.includes("claude")
    ? await claudeRefusal(request)
    : localServerRefusal(request)
  request.refusal = message
  if (message)
    response.writeHead(400).end(JSON.stringify({ error: { type: "invalid_request_error", message } }))
  else if (request.path.includes("count_tokens")) response.end('{"input_tokens": 9}')
  else answerAny(response, request)
}
