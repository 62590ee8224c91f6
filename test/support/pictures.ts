import { crc32, deflateSync } from "node:zlib"

const WHITE = [255, 255, 255]
const COLOURS: Record<string, number[]> = {
  red: [230, 20, 20],
  green: [20, 170, 40],
  blue: [20, 40, 230],
}
/** Whether a point is inside a shape that is centred on 0 and reaches to 1. */
const SHAPES: Record<string, (x: number, y: number) => boolean> = {
  circle: (x, y) => x * x + y * y < 1,
  square: (x, y) => Math.max(Math.abs(x), Math.abs(y)) < 1,
  triangle: (x, y) => y < 1 && Math.abs(x) < (y + 1) / 2,
}

function uint32(value: number) {
  const bytes = Buffer.alloc(4)
  bytes.writeUInt32BE(value)
  return bytes
}

function chunk(type: string, ...data: Buffer[]) {
  const body = Buffer.concat([Buffer.from(type), ...data])
  return Buffer.concat([uint32(body.length - 4), body, uint32(crc32(body))])
}

/** A PNG file. Each row is a zero and then three bytes for each pixel. */
export function png(width: number, height: number, rows: Buffer) {
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", uint32(width), uint32(height), Buffer.of(8, 2, 0, 0, 0)),
    chunk("IDAT", deflateSync(rows)),
    chunk("IEND"),
  ])
}

/** A PNG of one shape, such as "red circle", in the middle of a white ground. */
export function drawing(subject: string, width = 64, height = 64) {
  const [colour = "", shape = ""] = subject.split(" ")
  const [ink, covers] = [COLOURS[colour], SHAPES[shape]]
  if (!ink || !covers) throw new Error(`Cannot draw a ${subject}`)
  const radius = 0.4 * Math.min(width, height)
  const rows = Array.from({ length: height }, (_, y) => {
    const isInside = (x: number) => covers((x - width / 2) / radius, (y - height / 2) / radius)
    return [0, ...Array.from({ length: width }, (_, x) => (isInside(x) ? ink : WHITE)).flat()]
  })
  return png(width, height, Buffer.from(rows.flat()))
}

/** For each protocol, the history in which a user shows a PNG and says something. */
export function showing(protocol: string, file: Buffer, text: string) {
  const data = file.toString("base64")
  const url = `data:image/png;base64,${data}`
  const message = {
    "openai-chat": {
      content: [
        { type: "image_url", image_url: { url } },
        { type: "text", text },
      ],
    },
    "openai-responses": {
      content: [
        { type: "input_image", image_url: url },
        { type: "input_text", text },
      ],
    },
    anthropic: { content: [imageBlock(file), { type: "text", text }] },
    gemini: { parts: [{ inlineData: { mimeType: "image/png", data } }, { text }] },
    ollama: { content: text, images: [data] },
  }[protocol]
  return [{ role: "user", ...message }]
}

export function imageBlock(file: Buffer, media_type = "image/png") {
  return { type: "image", source: { type: "base64", media_type, data: file.toString("base64") } }
}
