import { execFileSync, spawnSync } from "node:child_process"
import { join } from "node:path"
import koffi from "koffi"
import { ROOT, scratchFolder } from "../../support/processes.js"

// Turns what koffi was told into C++ assertions, and compiles them against llama.cpp's headers.

const HEADER_FOLDERS = ["include", "ggml/include", "ggml/src", "src", "common", "tools/mtmd"]

const PRELUDE = `
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

// A long has 32 bits on Windows and 64 elsewhere. Without it, a layout that is right here is right there.
#pragma GCC poison long

#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "llama.h"
#include "llama-ext.h"

using namespace std;

// Whether a value that we declare as Ours is stored and passed like the header's Theirs.
template <class Ours, class Theirs> constexpr bool fits() {
  if constexpr (is_array_v<Ours> && is_array_v<Theirs>)
    return extent_v<Ours> == extent_v<Theirs> && fits<remove_extent_t<Ours>, remove_extent_t<Theirs>>();
  else if constexpr (is_pointer_v<Ours> && is_pointer_v<Theirs>)
    return is_same_v<Ours, void *> || is_same_v<remove_pointer_t<Ours>, remove_cv_t<remove_pointer_t<Theirs>>>;
  else if constexpr (is_enum_v<Theirs>)
    return is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  else
    return is_same_v<Ours, Theirs>;
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool callsFit(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  if constexpr (sizeof...(Ours) != sizeof...(Theirs)) return false;
  else return fits<OurResult, TheirResult>() && (fits<Ours, Theirs>() && ...);
}
`

const assertion = (label, condition) => `static_assert(${condition}, "${label}");`

/** `layout` is a struct as `koffi.type` describes it. */
export function structChecks(name, layout) {
  const members = Object.values(layout.members)
  return [
    assertion(`size of ${name}`, `sizeof(${name}) == ${layout.size}`),
    assertion(`alignment of ${name}`, `alignof(${name}) == ${layout.alignment}`),
    ...members.flatMap(({ name: member, offset, type }) => [
      assertion(`offset of ${name}.${member}`, `offsetof(${name}, ${member}) == ${offset}`),
      assertion(`size of ${name}.${member}`, `sizeof(${name}::${member}) == ${type.size}`),
      assertion(`type of ${name}.${member}`, `fits<${type.name}, decltype(${name}::${member})>()`),
    ]),
    // A member that is left out can hide in the padding. This compiles only if every member gets a name.
    `void count_${name}(${name} &whole) { auto &[${members.map((member) => member.name)}] = whole; }`,
  ]
}

export const constantCheck = (name, value) => assertion(name, `${name} == ${value}`)

/** `name` is a function, or a member that points to one, such as `llama_sampler_i::apply`. */
export function functionCheck(name, { result, parameters }) {
  const spell = (type) => koffi.type(type).name
  const ours = `${spell(result)} (*)(${parameters.map(spell)})`
  return assertion(name, `callsFit((${ours}) nullptr, (decay_t<decltype(${name})>) nullptr)`)
}

/** Unpacks the headers from the git bundle of llama.cpp that node-llama-cpp ships. */
export function unpackHeaders() {
  const folder = scratchFolder()
  const bundle = join(ROOT, "node_modules/node-llama-cpp/llama/gitRelease.bundle")
  const git = (...args) => execFileSync("git", args, { cwd: folder, stdio: "pipe" })
  git("clone", "--no-checkout", bundle, ".")
  git("restore", "--source=HEAD", ...HEADER_FOLDERS.map((path) => `${path}/*.h`))
  return folder
}

/** The label of each assertion that fails, and the compiler's message for any other error. */
export function failuresOf(checks, headers) {
  const flags = ["-std=c++17", "-fsyntax-only", ...HEADER_FOLDERS.map((path) => `-I${path}`)]
  const { error, status, stderr } = spawnSync("g++", [...flags, "-xc++", "-"], {
    cwd: headers,
    input: [PRELUDE, ...checks].join("\n"),
    env: { ...process.env, LC_ALL: "C" },
    encoding: "utf8",
  })
  if (error) throw error
  const errors = stderr.matchAll(/error: (?:static assertion failed: )?(.*)/g)
  const failures = Array.from(errors, ([, message]) => message)
  if (status !== 0 && failures.length === 0) throw new Error(`g++ failed: ${stderr}`)
  return failures
}
