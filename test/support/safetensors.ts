/** A tiny Llama in Transformers' layout, as file names and contents. Each weight is its own position, scaled. */
export function llamaFiles({ config = {}, tokenizer = {}, dtype = "F32" } = {}) {
  const layer = (name, shape) => [`model.layers.0.${name}.weight`, shape]
  const shapes = [
    ["model.embed_tokens.weight", [260, 64]],
    ["model.norm.weight", [64]],
    ...["input_layernorm", "post_attention_layernorm"].map((name) => layer(name, [64])),
    ...["q", "k", "v", "o"].map((name) => layer(`self_attn.${name}_proj`, [64, 64])),
    ...["gate", "up", "down"].map((name) => layer(`mlp.${name}_proj`, [64, 64])),
  ]
  const header = {}
  const data = []
  let offset = 0
  for (const [name, shape] of shapes) {
    const floats = Float32Array.from({ length: shape.reduce((a, b) => a * b) }, (_, at) => at / 4096)
    const bytes = Buffer.from(
      dtype === "F32"
        ? floats.buffer
        : Uint16Array.from(new Uint32Array(floats.buffer), (bits) => bits >>> 16).buffer,
    )
    header[name] = { dtype, shape, data_offsets: [offset, offset + bytes.length] }
    data.push(bytes)
    offset += bytes.length
  }
  const json = Buffer.from(JSON.stringify(header))
  let shifted = 256
  const chars = Array.from({ length: 256 }, (_, byte) =>
    String.fromCharCode((byte > 32 && byte < 127) || (byte > 160 && byte !== 173) ? byte : shifted++),
  )
  return {
    "model.safetensors": Buffer.concat([
      Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer),
      json,
      ...data,
    ]),
    "config.json": JSON.stringify({
      ...{
        architectures: ["LlamaForCausalLM"],
        model_type: "llama",
        vocab_size: 260,
        hidden_size: 64,
        intermediate_size: 64,
      },
      ...{
        num_hidden_layers: 1,
        num_attention_heads: 2,
        tie_word_embeddings: true,
        eos_token_id: 257,
        ...config,
      },
    }),
    "tokenizer.json": JSON.stringify({
      added_tokens: ["<|im_start|>", "<|im_end|>"].map((content, at) => ({
        id: 256 + at,
        content,
        special: true,
      })),
      pre_tokenizer: { type: "ByteLevel", add_prefix_space: false },
      model: {
        type: "BPE",
        vocab: { ...Object.fromEntries(chars.map((char, id) => [char, id])), Hi: 258 },
        merges: [["H", "i"]],
      },
      ...tokenizer,
    }),
  }
}
