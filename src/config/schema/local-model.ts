import * as z from "zod"
import { CALL_FORMAT_NAMES } from "../../output/formats.js"
import { anyModel, count, name } from "./fields.js"
import { modelSettings } from "./model-settings.js"

/** A batch must hold one step of every sequence: `MAX_ROWS` in src/engine/model/context-params.ts. */
const MIN_MICRO_BATCH = 64

export const localModelSchema = z.strictObject({
  gguf: name,
  ...anyModel,
  ...modelSettings,
  parallel: count.max(64).optional(),
  kv_type: z.enum(["f16", "q8_0", "q4_0"]).optional(),
  gpu: z.enum(["cuda", "rocm", "vulkan", "metal"]).optional(),
  gpu_layers: z.int().min(0).optional(),
  gpu_split: z.array(z.number().min(0)).min(1).max(16).optional(),
  cpu_experts: z.union([z.boolean(), z.int().min(0)]).optional(),
  micro_batch: z.int().min(MIN_MICRO_BATCH, `must be at least ${MIN_MICRO_BATCH}`).optional(),
  tool_format: z.enum(CALL_FORMAT_NAMES).optional(),
  chat_template: z.string().min(1).optional(),
  thinking: z.boolean().optional(),
  draft: z.union([z.boolean(), name]).optional(),
  pin: z.boolean().optional(),
  mmproj: z.union([z.literal(false), name]).optional(),
  threads: count.max(512).optional(),
  temperature: z.number().min(0).optional(),
  top_p: z.number().min(0).max(1).optional(),
  top_k: z.int().min(0).optional(),
  min_p: z.number().min(0).max(1).optional(),
  repeat_penalty: z.number().positive().optional(),
  presence_penalty: z.number().optional(),
  frequency_penalty: z.number().optional(),
})

export type LocalModelConfig = z.infer<typeof localModelSchema>
