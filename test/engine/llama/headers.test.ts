import koffi from "koffi"
import { afterEach, beforeAll, describe, expect, test, vi } from "vitest"
// Declares the types to koffi, before the modules that name them.
import "../../../src/engine/llama/structs.js"
import { FUNCTIONS, typesOf } from "../../../src/engine/llama/functions.js"
import { GpuShortlists } from "../../../src/engine/llama/shortlist.js"
import { CONSTANTS, STRUCTS } from "../../../src/engine/llama/structs.js"
import { CpuThreads } from "../../../src/engine/llama/threads.js"
import { constantCheck, failuresOf, functionCheck, structChecks, unpackHeaders } from "./headers.js"

let headers
beforeAll(() => {
  headers = unpackHeaders()
})
afterEach(() => vi.restoreAllMocks())

const failures = (checks) => failuresOf(checks, headers)

function typesOfPrototype(prototype) {
  const { proto } = koffi.type(prototype)
  return { result: proto.result, parameters: proto.arguments.map(({ type }) => type) }
}

describe("the headers agree with", () => {
  test("every struct", () => {
    expect(failures(Object.keys(STRUCTS).flatMap((name) => structChecks(name, koffi.type(name))))).toEqual([])
  })

  test("every constant", () => {
    expect(failures(Object.entries(CONSTANTS).map(([name, value]) => constantCheck(name, value)))).toEqual([])
  })

  test("every function", () => {
    const declarations = Object.values(FUNCTIONS).flatMap(Object.entries)
    expect(failures(declarations.map(([name, declared]) => functionCheck(name, typesOf(declared))))).toEqual(
      [],
    )
  })

  test("the callbacks of the sampler that makes shortlists", () => {
    // Each member then holds its prototype in place of an address.
    vi.spyOn(koffi, "register").mockImplementation((_, prototype) => prototype)
    const encode = vi.spyOn(koffi, "encode").mockImplementation(() => {})
    new GpuShortlists({}, 100)
    const [, struct, callbacks] = encode.mock.lastCall
    const checks = Object.entries(callbacks).map(([member, prototype]) =>
      functionCheck(`${struct}::${member}`, typesOfPrototype(prototype)),
    )
    expect(checks).not.toEqual([])
    expect(failures(checks)).toEqual([])
  })

  test("the function that makes the CPU's threads", () => {
    const call = vi.spyOn(koffi, "call").mockImplementation(() => {})
    // The address of a function is then its name.
    const library = { ggml_backend_reg_get_proc_address: (_, name) => name }
    new CpuThreads(new Proxy(library, { get: (known, name) => known[name] ?? (() => {}) }), 1)
    const [name, prototype] = call.mock.lastCall
    expect(name).toBe("ggml_threadpool_new")
    expect(failures([functionCheck(name, typesOfPrototype(prototype))])).toEqual([])
  })
})

describe("the checks notice", () => {
  const struct = (name, members) => structChecks(name, koffi.type(koffi.struct(members)))
  const declared = (name, type) => functionCheck(name, typesOf({ type }))

  test("a wrong offset, size or type in a struct", () => {
    const checks = [
      ...struct("llama_embd", { data: "float *", n_embd: "size_t", n_rows: "size_t" }),
      ...struct("llama_token_data", { id: "float", logit: "float", p: "float" }),
      ...struct("ggml_threadpool_params", { ...STRUCTS.ggml_threadpool_params, paused: "int32_t" }),
    ]
    expect(failures(checks)).toEqual([
      "offset of llama_embd.n_embd",
      "offset of llama_embd.n_rows",
      "type of llama_token_data.id",
      "size of ggml_threadpool_params",
      "offset of ggml_threadpool_params.paused",
      "size of ggml_threadpool_params.paused",
      "type of ggml_threadpool_params.paused",
    ])
  })

  test("a missing member that changes no size or offset", () => {
    const { paused: _, ...others } = STRUCTS.ggml_threadpool_params
    expect(failures(struct("ggml_threadpool_params", others))).toEqual([
      expect.stringContaining("structured binding"),
    ])
  })

  test("a wrong constant, and one that is gone", () => {
    expect(failures([constantCheck("GGML_TYPE_F16", 2), constantCheck("GGML_ABSENT", 0)])).toEqual([
      "GGML_TYPE_F16",
      expect.stringContaining("GGML_ABSENT"),
    ])
  })

  test("a wrong result or parameter, in a function or a callback", () => {
    const wrong = {
      ggml_nrows: "int32_t(ggml_tensor *)",
      llama_n_ctx: "int32_t(llama_context *)",
      llama_vocab_bos: "int32_t(llama_model *)",
      llama_vocab_is_eog: "bool(llama_vocab *, float)",
      llama_model_is_hybrid: "uint8_t(llama_model *)",
      llama_set_n_threads: "void(llama_context *, int32_t)",
      llama_sampler_chain_init: "llama_sampler *(llama_sampler_chain_params *)",
      "llama_sampler_i::backend_init": "bool(void *, void *)",
    }
    const checks = Object.entries(wrong).map(([name, type]) => declared(name, type))
    expect(failures(checks)).toEqual(Object.keys(wrong))
  })

  test("a long, which would fit here but not on Windows", () => {
    expect(failures([declared("ggml_nrows", "long(ggml_tensor *)")])).toEqual([
      expect.stringMatching(/poisoned .long./),
    ])
  })
})
